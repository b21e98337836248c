#pragma once

#include "ui/model/document.h"

#include <QObject>

#include <optional>

namespace fusescope::ui {

/// Half-open, in the trace's nanoseconds.
struct TimeRange {
    std::int64_t start = 0;
    std::int64_t end = 0;
    bool operator==(const TimeRange&) const = default;
};

/// What is open and what is selected in it. Every view takes the window's one Selection, reads the
/// document from it, and follows its signals; views never talk to each other.
class Selection : public QObject {
    Q_OBJECT

public:
    enum Change { Node = 1, Event = 2, Call = 4, Range = 8, Plan = 16 };
    Q_DECLARE_FLAGS(Changes, Change)

    using QObject::QObject;

    const DocumentPtr& document() const { return document_; }
    /// Clears the selection and its history, and emits documentChanged alone.
    void setDocument(DocumentPtr document);

    ir::NodeId node() const { return state_.node; }
    /// The selected node with those it was made from and those made from it, sorted.
    const std::vector<ir::NodeId>& related() const { return related_; }
    bool isRelated(ir::NodeId other) const;
    run::EventId eventId() const { return state_.event; }
    run::CallId call() const { return state_.call; }
    const std::optional<TimeRange>& range() const { return state_.range; }
    /// The plan whose graphs are shown; 0 only when the run has none.
    ir::PlanId plan() const { return state_.plan; }
    /// Which of node, event and call the user chose last.
    Change latest() const { return state_.latest; }

    /// Drops the event, and moves to the node's plan if the current one never held it. 0 deselects.
    void selectNode(ir::NodeId chosen);
    /// Selects the event's node and call too.
    void selectEvent(run::EventId chosen);
    /// Drops the range, and an event of another call.
    void selectCall(run::CallId chosen);
    void selectRange(std::optional<TimeRange> chosen);
    void selectPlan(ir::PlanId chosen);
    /// Everything but the plan.
    void clear();

    bool canGoBack() const { return !back_.empty(); }
    bool canGoForward() const { return !forward_.empty(); }
    void back();
    void forward();

signals:
    void documentChanged();
    /// `what` is empty when only latest() changed.
    void changed(fusescope::ui::Selection::Changes what);

private:
    struct State {
        ir::NodeId node = 0;
        run::EventId event = 0;
        run::CallId call = 0;
        std::optional<TimeRange> range;
        ir::PlanId plan = 0;
        Change latest = Node;
        bool operator==(const State&) const = default;
    };

    State withNode(ir::NodeId chosen) const;
    void go(const State& next);
    void travel(std::vector<State>& from, std::vector<State>& to);
    void apply(const State& next);

    DocumentPtr document_;
    State state_;
    std::vector<ir::NodeId> related_;
    std::vector<State> back_;
    std::vector<State> forward_;
};

Q_DECLARE_OPERATORS_FOR_FLAGS(Selection::Changes)

} // namespace fusescope::ui
