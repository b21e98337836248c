#pragma once

#include "ui/graph/graph_pane.h"

#include <functional>

namespace fusescope::ui {

/// A pane's commands, as actions of the pane.
class GraphActions : public QObject {
    Q_OBJECT

public:
    explicit GraphActions(GraphPane& pane);

    /// Enables and checks them to match the pane.
    void update();

private:
    using Test = std::function<bool()>;
    struct Entry {
        QAction* action;
        Test enabled;
        Test checked;
    };

    /// Without `enabled`, it is enabled whenever there is a graph. With `checked`, it is checkable.
    QAction* add(const char* name, const QString& text, std::initializer_list<QKeySequence> keys,
                 const std::function<void()>& run, Test enabled = {}, Test checked = {});
    void addSeparator();
    void addCamera();
    void addStructure();
    void addFocus();
    void addCosts();
    void addExports();
    void openLevels(int levels);
    void openOneLevel(int direction);
    void focus(layout::Focus::Reach reach);
    void link();
    GraphSettings& settings() const { return *pane_.settings_; }

    GraphPane& pane_;
    std::vector<Entry> entries_;
};

} // namespace fusescope::ui
