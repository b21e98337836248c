#pragma once

#include "core/ir/program.h"
#include "core/run/collectives.h"
#include "core/run/setup.h"
#include "core/run/trace.h"

#include <map>
#include <span>

namespace fusescope::run {

/// The compiler that was watched. A bare trace has none, and Eager is a program that used none.
enum class Frontend { None, TorchScript, Compile, Export, Eager };
/// Fusescope ran the model, watched someone's program, or read printed graphs, a log, a profiler's trace, a
/// memory snapshot or a flight recorder's dump.
enum class Origin { Capture, Record, Text, Log, Trace, Snapshot, FlightRecorder };
/// Imported: Fusescope did not choose it.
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
    /// What is to blame: see docs/session-format.md.
    std::string stage;
    ir::GroupId group = 0;
    std::string difference;      ///< In words, with the first elements that differ.
    ir::NodeId node = 0;         ///< The op whose result is the first to differ.
    ir::LocationId location = 0; ///< The line, where no node stands for it.
    std::string pass;            ///< The first after which the graph gives something else.
    std::int64_t differing = 0;  ///< Of `elements`, where it is elements that differ.
    std::int64_t elements = 0;
    bool operator==(const Mismatch&) const = default;
};

/// What makes a program's answer wrong or useless, other than a compiler.
struct Defect {
    /// "nan", "infinity", "nan-gradient", "infinite-gradient", "nan-input", "skipped-hook", "wrong-fake",
    /// "unused-wrapper" or "unused-compile"
    std::string kind;
    CallId call = 0;
    ir::NodeId node = 0;
    ir::GroupId group = 0; ///< Only where a kernel makes a value that eager PyTorch does not.
    ir::LocationId location = 0;
    std::string subject; ///< The custom op, or the module's class.
    std::string detail;  ///< A sentence with what was seen.
    bool operator==(const Defect&) const = default;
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

/// A capture, a variant, one process of a recording, or an imported rank.
struct Run {
    std::string name; ///< The model's or trace's file name.
    Frontend frontend = Frontend::None;
    Origin origin = Origin::Capture;
    Device device = Device::Preview;
    bool gpuMeasured = false;
    Outcome outcome = Outcome::Running;
    std::string error;             ///< Why it did not complete.
    ir::NodeId failedNode = 0;     ///< The node that was running then.
    std::int64_t process = 0;      ///< Its id, where a session holds several of one program.
    int rank = -1;                 ///< In its job, if it says.
    int worldSize = 0;             ///< That job's ranks, likewise.
    std::int64_t clockStartNs = 0; ///< A trace's time 0, on its own clock.
    Setup setup;
    std::int64_t startupNs = 0; ///< PyTorch's work once in a process, which is in no call.
    std::string workingVariant; ///< The variant under which a run that raised does not.
    bool redacted = false;
    std::string label; ///< What tells it from other runs of the same model: "With --dynamic true".
    /// Versions, devices and settings in words, only to be shown. See showInEnvironment().
    std::map<std::string, std::string> environment;
    Table<std::string> warnings; ///< What makes the record less than whole, such as dropped events.
    Table<Method> methods;
    Table<Check> checks;
    Table<Mismatch> mismatches;
    Table<Defect> defects;
    Table<Measurement> measurements; ///< At most one.
    Table<Note> notes;
    Table<SavedSelection> selections; ///< At most one, in the run that was shown.
    ir::Program program;
    Trace trace;
    Communication communication;

    bool isImported() const { return origin != Origin::Capture && origin != Origin::Record; }
    /// A preview that ran on the virtual GPU, whose kernels are on the timeline in order and have no length.
    /// Any other preview ran on the CPU, and has only the GPU's plans.
    bool isVirtual() const { return device == Device::Preview && !trace.gpus.empty(); }
    /// Its timeline has the GPU's work, timed or not.
    bool hasLaunches() const { return gpuMeasured || isVirtual(); }
    /// Its plans are Dynamo's.
    bool isCompiled() const { return frontend == Frontend::Compile || frontend == Frontend::Export; }
    /// Its results were set beside eager PyTorch's or an unoptimized run's.
    bool isVerified() const {
        return std::ranges::any_of(checks,
                                   [](const Check& check) { return check.against != Check::Against::File; });
    }
    bool hasRun() const { return !trace.calls.empty() || !trace.steps.empty(); }
    /// It has graphs, and knows nothing of calls, times or settings.
    bool isText() const { return (origin == Origin::Text || origin == Origin::Log) && trace.events.empty(); }
    bool operator==(const Run&) const = default;
};

/// Whether they have too many events to hold, together.
inline bool areLong(std::span<const Run> runs) {
    std::int64_t rows = 0;
    for (const Run& run : runs)
        rows += run.trace.longRows();
    return rows > mostRowsHeld;
}

/// Copies the rank, the setup and the checks into the environment, where people and scripts look for them.
/// Whoever makes a run calls it last.
void showInEnvironment(Run& run);

/// An entry of the run's environment, to show it; empty when it has none.
inline std::string fact(const Run& run, const std::string& key) {
    const auto found = run.environment.find(key);
    return found == run.environment.end() ? "" : found->second;
}

} // namespace fusescope::run
