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

/// A capture, a variant or an imported rank.
struct Run {
    std::string name; ///< The model's or trace's file name.
    Device device = Device::Preview;
    bool gpuMeasured = false;
    Outcome outcome = Outcome::Running;
    std::string error;         ///< Why it did not complete.
    ir::NodeId failedNode = 0; ///< The node that was running then.
    /// "fusescope", "torch", "cuda", "gpu", "cpu", "model_path", "model_hash", "method", "strategy",
    /// "profiled_runs", "executor", "backward", "seed", "traced", and "inputs_chosen" (why, when inferred).
    std::map<std::string, std::string> environment;
    Table<std::string> warnings; ///< What makes the record less than whole, such as dropped events.
    Table<Method> methods;
    ir::Program program;
    Trace trace;
    bool operator==(const Run&) const = default;
};

} // namespace fusescope::profiler
