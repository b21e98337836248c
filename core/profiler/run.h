#pragma once

#include "core/ir/program.h"
#include "core/profiler/trace.h"

#include <map>

namespace fusescope::profiler {

enum class Device { Cuda, Preview, Cpu, Imported };
enum class Outcome { Running, Completed, Raised, Crashed, TimedOut, Cancelled };

struct Parameter {
    std::string name;
    std::string type;         ///< As annotated in Python: "Tensor", "Dict[str, Tensor]", "Optional[int]".
    std::string defaultValue; ///< Empty when it has none.
    bool operator==(const Parameter&) const = default;
};

struct Method {
    std::string name;
    std::vector<Parameter> parameters; ///< Without `self`.
    std::string returns;
    bool operator==(const Method&) const = default;
};

/// A result that differs from its reference by more than rounding explains.
struct Mismatch {
    CallId call = 0;
    bool gradient = false;
    std::string value; ///< "output[0]", "the gradient of 0.weight"
    /// What is to blame: "fusion group", "autodiff", "graph passes", "CUDA graph", "unknown", or "expected"
    /// where the reference was a file.
    std::string stage;
    ir::GroupId group = 0;
    std::string difference; ///< In words, with the first elements that differ.
    bool operator==(const Mismatch&) const = default;
};

/// How a run fared as one variant of a comparison. A variant that could not run has only Run::error.
struct Measurement {
    std::int64_t warmUpNs = 0; ///< The calls before the plan settled, with recording off. 0: not timed.
    /// One call's time in each round, with recording off. Every variant has the same rounds. Empty in
    /// preview.
    std::vector<std::int64_t> roundsNs;
    /// The largest absolute difference from the unoptimized model's results; infinite where only one side is
    /// finite. Negative where they could not be compared.
    double largestError = -1;
    bool operator==(const Measurement&) const = default;
};

/// What the user wrote about a node or, without one, about a range of time.
struct Note {
    ir::NodeId node = 0;
    std::int64_t start = 0;
    std::int64_t end = 0;
    std::string text;
    bool operator==(const Note&) const = default;
};

/// What was selected when the session was saved. 0 is none, and so is an empty range.
struct SavedSelection {
    ir::PlanId plan = 0;
    ir::NodeId node = 0;
    EventId event = 0;
    CallId call = 0;
    std::int64_t start = 0;
    std::int64_t end = 0;
    bool operator==(const SavedSelection&) const = default;
};

/// A capture, a variant or an imported rank.
struct Run {
    std::string name; ///< The model's or trace's file name.
    Device device = Device::Preview;
    bool gpuMeasured = false;
    Outcome outcome = Outcome::Running;
    std::string error;         ///< Why it did not complete.
    ir::NodeId failedNode = 0; ///< The node that was running then.
    /// "fusescope", "torch", "cuda", "gpu", "cpu", "model_path", "model_hash", "method", "strategy",
    /// "profiled_runs", "executor", "backward", "seed", "traced", "inputs_chosen" (why, when inferred),
    /// "variant" (in a comparison), and "verified" and "expected" (what was checked, when it was).
    std::map<std::string, std::string> environment;
    Table<std::string> warnings; ///< What makes the record less than whole, such as dropped events.
    Table<Method> methods;
    Table<Mismatch> mismatches;
    Table<Measurement> measurements; ///< At most one.
    Table<Note> notes;
    Table<SavedSelection> selections; ///< At most one, in the run that was shown.
    ir::Program program;
    Trace trace;
    bool operator==(const Run&) const = default;
};

} // namespace fusescope::profiler
