#pragma once

#include "ui/panels/pass_choice.h"

#include <QSplitter>

class QComboBox;

namespace fusescope::ui {

class GraphPane;

/// The two compared passes side by side, each under the list that chooses it.
class GraphPair : public QSplitter {
    Q_OBJECT

public:
    GraphPair(Selection& selection, PassChoice& passes);
    ~GraphPair() override;

    GraphPane& before() { return *before_.pane; }
    GraphPane& after() { return *after_.pane; }
    /// The one that last had the keyboard.
    GraphPane& active() { return *active_; }
    bool isBusy() const;
    void revealModule(ir::ModuleId module);

signals:
    void activeChanged();

private:
    struct Side {
        GraphPane* pane = nullptr;
        QComboBox* pass = nullptr;
    };

    Side addSide(const QString& name, QWidget* extra);
    void showPasses();
    void fill(QComboBox* combo, ir::PassId current) const;

    Selection& selection_;
    PassChoice& passes_;
    QComboBox* plan_;
    Side before_;
    Side after_;
    GraphPane* active_;
};

} // namespace fusescope::ui
