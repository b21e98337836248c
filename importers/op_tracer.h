#pragma once

#include "importers/graph_captures.h"
#include "importers/spool.h"
#include "importers/traced_nodes.h"

#include <deque>

namespace fusescope::importers {

/// What a profiler's trace tells of its ops beside their events.
struct OpRecords {
    ArgumentTable arguments;
    bool makesNodes = false;
    std::vector<std::shared_ptr<GraphCaptures>> capturedElsewhere;
    std::shared_ptr<GraphCaptures> captured; ///< Set once the events are poured, if it has any.
};

/// Gives a trace's events their nodes, on their way to the sink.
class OpTracer {
public:
    OpTracer(run::Run& run, OpRecords& records, Spool<run::Event>& sink);

    /// Takes the host's events in the order of their ids. An op comes with its row of the arguments as its
    /// `launch`, and with its sequence number plus one as its `node`, negated for a derivative. Returns the
    /// node of any work that the event launches.
    ir::NodeId add(run::Event event);
    void finishHost();
    /// The work of one launch of a CUDA graph, in order of time.
    void linkReplay(const run::Event& launch, std::span<run::Event> work);
    void finish();

private:
    enum class Role { Other, Module, Frame, Region, Graph, Engine, Op, Launch, Begin, End, Capture };
    struct Open {
        run::EventId id = 0;
        run::NameId name = 0;
        Role role = Role::Other;
        Id arguments = 0;
        Id sequence = 0;
        ir::NodeId node = 0;
        std::optional<OpPlace> place; ///< Worked out when an op inside it needs it.
    };
    struct Listed {
        std::string kind;
        run::CallId call = 0;
        std::vector<std::pair<std::int64_t, ir::NodeId>> nodes;
    };

    Role roleOf(const run::Event& event);
    void chooseSteps();
    const OpPlace& placeAt(std::size_t depth);
    void followSequence(Id sequence);
    ir::NodeId nodeOfLaunch(const run::Event& launch);
    ir::NodeId makeNode(std::size_t depth, std::string_view kind, const run::Event& work);
    void markEvents(std::size_t depth, ir::NodeId node);
    void followCapture(const run::Event& event, Role role);
    CapturedGraph* captureAt(std::int64_t time);
    std::vector<ir::NodeId> nodesOfReplay(std::span<const std::string_view> names, std::int64_t tokens);
    void list(const run::Event& event, ir::NodeId node);
    void release();

    run::Run& run_;
    OpRecords& records_;
    Spool<run::Event>& sink_;
    TracedNodes nodes_;
    std::vector<std::optional<Role>> roles_; ///< By NameId.
    std::vector<Open> open_;
    std::deque<run::Event> waiting_;
    run::EventId released_ = 0;
    std::vector<std::pair<run::EventId, ir::NodeId>> releasedChain_;
    std::unordered_map<std::int64_t, ir::LocationId> frames_; ///< By caller and name.
    std::deque<OpPlace> forwards_;                            ///< By sequence number, from the first.
    Id firstSequence_ = 0;
    std::vector<int> families_; ///< By CallId: its place in `steps_`.
    std::vector<Listed> steps_; ///< One of each kind.
    std::vector<CapturedGraph> captures_;
    std::map<std::pair<const GraphCaptures*, ir::NodeId>, ir::NodeId> copies_;
    std::map<std::pair<std::vector<run::NameId>, std::int64_t>, std::vector<ir::NodeId>> replays_;
};

} // namespace fusescope::importers
