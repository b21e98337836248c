#pragma once

#include "core/ir/program.h"
#include "core/run/long_table.h"
#include "core/run/memory.h"
#include "core/run/sums_cache.h"

#include <array>
#include <functional>

/// What happened while a run ran. Times are nanoseconds from the run's start, on one clock.
namespace fusescope::run {

using CallId = Id; ///< Also the call's number, from 1.
using StepId = Id; ///< Also the step's number.
using EventId = Id;
using TrackId = Id;
using NameId = Id;

/// Sessions store these numbers.
enum class EventKind : std::uint8_t {
    Phase = 1, ///< The executor at work, named by one of `phase`'s constants.
    Node = 2,  ///< A graph node, named by its kind. A group that ran op by op holds its members'.
    Op = 3,    ///< A dispatcher op, an autograd function, or a group's launch under its kernel's name.
    Api = 4,   ///< A CUDA runtime or driver call.
    Kernel = 5,
    Memcpy = 6,
    Memset = 7,
    Range = 8, ///< An annotation from an imported trace.
};

namespace phase {
inline constexpr auto passes = "passes";
inline constexpr auto compilation = "kernel compilation";
inline constexpr auto recording = "recording by Fusescope"; ///< Nested in the other two.
} // namespace phase

struct Event {
    std::int64_t start = 0;
    std::int64_t end = 0;
    /// Always an earlier row: node, op, nested op, API call, then kernel, copy or memset.
    EventId parent = 0;
    ir::NodeId node = 0; ///< The innermost node responsible, for events of every kind.
    CallId call = 0;
    NameId name = 0;
    TrackId track = 0;
    Id launch = 0; ///< A row of Trace::launches, for kernels, copies and memsets.
    EventKind kind = EventKind::Op;

    std::int64_t durationNs() const { return end - start; }
    bool onGpu() const { return kind >= EventKind::Kernel && kind <= EventKind::Memset; }
    void widen(Stretch& stretch) const {
        stretch.start = std::min(stretch.start, start);
        stretch.end = std::max(stretch.end, end);
        if (call != 0 && (stretch.firstCall == 0 || call < stretch.firstCall))
            stretch.firstCall = call;
        stretch.lastCall = std::max(stretch.lastCall, call);
    }
    bool operator==(const Event&) const = default;
};

using Events = LongTable<Event>;
/// Events, and blocks, modules, plans or Python frames, that are nested deeper than this are refused.
inline constexpr int maxNesting = 1000;

enum class TrackKind { Thread, Stream };

struct Track {
    TrackKind kind = TrackKind::Thread;
    std::int64_t owner = 0;  ///< The process, or the device.
    std::int64_t number = 0; ///< The system's thread id, or the stream.
    std::string name;
    bool operator==(const Track&) const = default;
};

/// The innermost op around a kernel of the virtual GPU's, with what it was given and gave.
struct LaunchedOp {
    NameId name = 0;
    std::vector<ir::Attribute> attributes; ///< As those of a node that was read from a trace.
    bool operator==(const LaunchedOp&) const = default;
};

/// The shape of GPU work. Events with equal shapes share a row.
struct Launch {
    std::array<int, 3> grid{};
    std::array<int, 3> block{};
    int registers = 0;
    int sharedBytes = 0;
    std::int64_t bytes = 0;                          ///< Copied or set.
    bool inGraph = false;                            ///< Part of a CUDA graph launch.
    Id op = 0;                                       ///< A row of Trace::launchedOps.
    auto operator<=>(const Launch&) const = default; // NOLINT(modernize-use-nullptr): a false alarm.
};

/// A device's limits, for estimating occupancy. Zero means unknown.
struct Gpu {
    int index = 0; ///< The owner of its streams' tracks.
    std::string name;
    int computeMajor = 0;
    int computeMinor = 0;
    int multiprocessors = 0;
    int maxThreads = 0; ///< These three are for each multiprocessor.
    int registers = 0;
    int sharedBytes = 0;
    std::int64_t memoryBytes = 0;
    bool operator==(const Gpu&) const = default;
};

/// The memory in use from this moment on. Where only changes were recorded, their running sum.
struct MemorySample {
    std::int64_t time = 0;
    int device = -1; ///< A GPU's index, or -1 for the host.
    std::int64_t bytes = 0;
    void widen(Stretch& stretch) const {
        stretch.start = std::min(stretch.start, time);
        stretch.end = std::max(stretch.end, time);
    }
    bool operator==(const MemorySample&) const = default;
};

struct Call {
    std::string inputs; ///< As an input spec.
    std::int64_t start = 0;
    std::int64_t end = 0;
    std::int64_t passesNs = 0; ///< These three do not overlap; the rest of the call is running.
    std::int64_t compilationNs = 0;
    std::int64_t recordingNs = 0;
    bool profiled = false;  ///< It ran some plan's profiling graph.
    bool optimized = false; ///< It made some plan's optimized graph.
    int groupsCompiled = 0;
    int groupsRun = 0;            ///< Distinct groups.
    std::string error;            ///< Empty unless the model raised.
    int plansCompiled = 0;        ///< Graphs that Dynamo compiled.
    int graphsRecorded = 0;       ///< CUDA graphs.
    bool timelineLeftOut = false; ///< A long recording keeps the events of only some calls.
    bool opsLeftOut = false;      ///< A long capture keeps only the nodes of most calls.

    bool isWarmUp() const { return profiled || optimized || groupsCompiled != 0 || graphsRecorded != 0; }
    bool isInFull() const { return !timelineLeftOut && !opsLeftOut; }
    /// Without the time that Fusescope spent recording graphs.
    std::int64_t durationNs() const { return end - start - recordingNs; }
    std::int64_t runningNs() const { return durationNs() - passesNs - compilationNs; }
    bool operator==(const Call&) const = default;
};

/// One turn of a recorded program's loop, with the calls that began in it.
struct Step {
    std::string kind;       ///< "training", "evaluation", "prefill", "decode", or what it calls.
    std::int64_t start = 0; ///< These two are the host's.
    std::int64_t end = 0;
    std::int64_t finish = 0; ///< When its last kernel ended, if that is known and later.
    std::int64_t callNs = 0; ///< Where only its outermost call marks it: that call's time.
    bool warmUp = false; ///< It is the first of its kind, it compiled, or its ops were noted for their graph.
    bool unfinished = false; ///< No step followed, so it lacks whatever comes between two.
    bool timelineLeftOut = false;
    bool operator==(const Step&) const = default;
};

/// How one guard fared in one call. A call's failing guards come first, in the order they failed.
struct GuardOutcome {
    CallId call = 0;
    ir::GuardId guard = 0;
    std::int64_t passes = 0;
    std::int64_t failures = 0;
    int input = 0;        ///< From here on, the first failure: which of the guard's inputs, from 0.
    std::string property; ///< "device", "dtype", "shape", "strides", "requires_grad", or for Dynamo also
                          ///< "value", "identity" or "state".
    std::string expected; ///< That property alone: "[2, 4]".
    std::string actual;
    std::string actualType;    ///< The whole tensor type.
    ir::PlanId recompiled = 0; ///< The plan that Dynamo made because of the failure.
    bool operator==(const GuardOutcome&) const = default;
};

/// What is known of a kernel's insides, for all launches under its name.
struct KernelFacts {
    std::string kernel;
    /// The matrix instruction in its machine code, such as "HMMA.16816.F32"; "none"; or empty if that was not
    /// read.
    std::string instruction;
    int profiled = 0; ///< Launches whose hardware counters were read. The rest are their means.
    std::int64_t durationNs = 0;
    double tensorPercent =
        -1; ///< These four are of the hardware's peak, or negative where they were not collected.
    double memoryPercent = -1;
    double computePercent = -1;
    double occupancyPercent = -1;
    bool countsTensorInstructions = false; ///< Of every kind that the kernel could have used, or it has some.
    std::int64_t tensorInstructions = 0;
    bool operator==(const KernelFacts&) const = default;
};

/// The best rate that a short measurement reached on the device that the run used.
struct Peak {
    std::string of; ///< "memory" in bytes, or a dtype such as "f32" in floating-point operations.
    double perSecond = 0;
    bool operator==(const Peak&) const = default;
};

/// With more events and memory samples than this, a session leaves them in its file and caches their sums,
/// and a timeline reads only those of the range in view.
inline constexpr std::int64_t mostRowsHeld = 500'000;

struct Trace {
    Table<Call> calls;
    Table<Step> steps; ///< Only a recorded Python program has any. Elsewhere each call is one.
    Table<GuardOutcome> guardOutcomes;
    Events events; ///< In no particular order of time.
    Table<std::string> names;
    Table<Track> tracks;
    Table<LaunchedOp> launchedOps;
    Table<Launch> launches;
    Table<Gpu> gpus;
    Table<KernelFacts> kernels;
    Table<Peak> peaks;
    LongTable<MemorySample> memory; ///< In no particular order of time.
    Allocations allocations;
    SumsCache sums;

    std::int64_t longRows() const { return std::int64_t{events.size()} + memory.size(); }
    bool isLong() const { return longRows() > mostRowsHeld; }
    bool operator==(const Trace&) const = default;
};

/// A thread's process or a stream's GPU; 0 for no track.
inline std::int64_t ownerOf(const Trace& trace, TrackId track) {
    return trace.tracks.has(track) ? trace.tracks[track].owner : 0;
}

} // namespace fusescope::run
