#pragma once

#include "core/ir/program.h"

/// What one rank of a job did together with others.
namespace fusescope::run {

struct ProcessGroup {
    std::string name; ///< PyTorch's, which is the same on all of its ranks: "0".
    std::string description;
    std::vector<int> ranks;        ///< In the job. Empty where the file does not say.
    std::int64_t lastSequence = 0; ///< Of the last collective that this rank began in it, if that is known.
    bool operator==(const ProcessGroup&) const = default;
};

/// What a collective has in common with its repeats in other steps.
struct CollectiveKind {
    Id group = 0;           ///< 0 where the file does not say.
    std::string op;         ///< As collectiveOp() spells it.
    std::string tensors;    ///< Its inputs: "bf16[2048,5120]".
    std::int64_t bytes = 0; ///< The larger of its input and its output.
    int peer = -1;          ///< Of a send or a receive, as a rank in the job.
    ir::LocationId location = 0;
    auto operator<=>(const CollectiveKind&) const = default; // NOLINT(modernize-use-nullptr): a false alarm.
};

struct Collective {
    Id kind = 0;
    std::int64_t sequence = 0; ///< In its group, from 1. 0 where the file does not say.
    std::int64_t start = 0;    ///< That of its event, if it has one, and otherwise when it was issued.
    bool isPending = false;    ///< It had not ended when the rank did.
    bool operator==(const Collective&) const = default;
};

/// Where a rank's main thread was when it stalled or ended.
struct LastPlace {
    ir::LocationId location = 0;
    std::string ending; ///< "stalled", "exited", "raised", "aborted" or "terminated"
    bool operator==(const LastPlace&) const = default;
};

/// What Inductor expected a graph to take, where a log has that.
struct GraphEstimate {
    ir::PlanId plan = 0;
    std::int64_t ns = 0;
    bool operator==(const GraphEstimate&) const = default;
};

struct Communication {
    Table<ProcessGroup> groups;
    Table<CollectiveKind> kinds;
    Table<Collective> collectives; ///< A flight recorder's are in the order in which they were issued.
    Table<LastPlace> lastPlaces;   ///< At most one.
    Table<GraphEstimate> graphEstimates;
    Table<ir::PlanId> graphRuns; ///< In the order in which they ran, where a log has that.
    bool operator==(const Communication&) const = default;
};

/// "all_gather" for "nccl:_all_gather_base", "_allgather_base" or a kernel of that. "collective" for any
/// unknown.
std::string_view collectiveOp(std::string_view name);
inline bool isPointToPoint(std::string_view op) {
    return op == "send" || op == "recv" || op == "send_recv";
}
/// One rank sends to the others or hears from them, so that some can finish before the last has begun.
inline bool hasRoot(std::string_view op) {
    return op == "broadcast" || op == "reduce" || op == "scatter" || op == "gather";
}
/// Every rank must give it tensors of the same size.
inline bool needsEqualSizes(std::string_view op) {
    return op == "all_reduce" || op == "broadcast" || op == "reduce";
}
/// It is one of NCCL's or RCCL's kernels, or the range in which Gloo does the same.
bool isCollectiveEvent(std::string_view name, bool onGpu);

} // namespace fusescope::run
