#pragma once

#include "ui/model/selection.h"

namespace fusescope::ui {

/// What each pass did to the graph of the pass before it. A Document's index.
class PassChanges {
public:
    struct Counts {
        int added = 0;
        int removed = 0;
        int changed = 0; ///< Moved nodes too.
    };

    explicit PassChanges(const ir::Program& program);
    const Counts& of(ir::PassId pass) const { return counts_[pass]; }

private:
    Table<Counts> counts_;
};

/// The two passes being compared, both of the selected plan.
class PassChoice : public QObject {
    Q_OBJECT

public:
    /// Make it before any view of the same selection, so that it is the first to follow a change.
    explicit PassChoice(Selection& selection);

    /// 0 when `after` is shown alone.
    ir::PassId before() const { return before_; }
    /// 0 only in a run without graphs.
    ir::PassId after() const { return after_; }
    ir::GraphId graphOf(ir::PassId pass) const;
    /// The plan's passes that the user can step through.
    std::vector<ir::PassId> listed() const;
    bool listsUnchanged() const { return unchanged_; }
    /// Whether the plan's whole optimization is being compared, rather than one step.
    bool isOverview() const;

    void compare(ir::PassId first, ir::PassId second);
    /// Compares it with the pass before it, moving to its plan.
    void choose(ir::PassId pass);
    void chooseOverview();
    void step(int direction);
    void setListsUnchanged(bool listed);
    /// Selects the next node that differs between the two, or with -1 the previous one.
    void selectChange(int direction);
    /// Whether the selection is changing because of that.
    bool isSelectingChange() const { return selectingChange_; }

signals:
    void changed();

private:
    std::pair<ir::PassId, ir::PassId> overview() const;
    const ir::Program& program() const { return selection_.document()->program(); }

    Selection& selection_;
    ir::PassId before_ = 0;
    ir::PassId after_ = 0;
    bool unchanged_ = false;
    bool selectingChange_ = false;
};

} // namespace fusescope::ui
