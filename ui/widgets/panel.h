#pragma once

#include "ui/model/selection.h"

#include <QWidget>

namespace fusescope::ui {

/// A view of the selection that does its work only while it can be seen.
class Panel : public QWidget {
    Q_OBJECT

public:
    explicit Panel(Selection& selection);

protected:
    /// Fills the panel anew: the document or the theme changed, or `invalidate` was called. `follow` is next.
    virtual void rebuild() {}
    /// Catches up with the selection.
    virtual void follow() {}
    void invalidate();
    void refresh();
    void showEvent(QShowEvent* event) override;

    /// In `rebuild` and `follow` there always is one.
    const Document& document() const { return *document_; }
    const ir::Program& program() const { return document_->program(); }
    Selection& selection() const { return selection_; }
    /// For clicks that select several nodes in turn: the one after the selected node, or else the first.
    void selectNextOf(const std::vector<ir::NodeId>& nodes);

private:
    void catchUp();

    Selection& selection_;
    DocumentPtr document_; ///< The one that the contents were built from.
    bool built_ = false;
    bool followed_ = false;
};

} // namespace fusescope::ui
