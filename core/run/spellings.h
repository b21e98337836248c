#pragma once

#include "core/run/run.h"

#include <array>
#include <string_view>

/// How sessions and reports spell each enumeration, in the order of its values.
namespace fusescope::run {

constexpr auto spellings(Frontend) {
    return std::array{"", "torchscript", "compile", "export", "eager"};
}
constexpr auto spellings(Origin) {
    return std::array{"capture", "record", "text", "log", "trace", "snapshot", "flight-recorder"};
}
constexpr auto spellings(Device) {
    return std::array{"cuda", "preview", "cpu", "imported"};
}
constexpr auto spellings(Outcome) {
    return std::array{"running", "completed", "raised", "crashed", "timed-out", "cancelled"};
}
constexpr auto spellings(Check::Against) {
    return std::array{"eager", "unoptimized", "file"};
}
constexpr auto spellings(TrackKind) {
    return std::array{"thread", "stream"};
}
constexpr auto spellings(MemoryKind) {
    return std::array{"parameters", "optimizer", "other", "gradients", "activations", "temporaries"};
}
constexpr auto spellings(ir::TensorRole) {
    return std::array{"saved", "recomputed", "buffer"};
}
constexpr auto spellings(ir::PlanKind) {
    return std::array{"top",      "fallback", "forward", "backward", "fork",
                      "function", "frame",    "eager",   "step",     "step-backward"};
}
constexpr auto spellings(ir::Stage) {
    return std::array{"step",      "saved",  "inlined",  "profiling", "profiled",
                      "optimized", "dynamo", "autograd", "scheduled", "eager"};
}
constexpr auto spellings(ir::GuardCause) {
    return std::array{"", "instance", "new-class", "specialized", "closure"};
}
constexpr auto spellings(ir::CompileStage) {
    return std::array{"tracing", "aot_autograd", "inductor",        "triton",
                      "cpp",     "autotuning",   "graph_recording", "backend"};
}
constexpr auto spellings(ir::Cache) {
    return std::array{"aot_autograd", "inductor"};
}
constexpr auto spellings(ir::CacheResult) {
    return std::array{"hit", "ignored", "miss", "bypass"};
}
constexpr auto spellings(ir::Language) {
    return std::array{"cuda", "triton", "cpp"};
}
constexpr auto spellings(ir::SourceKind) {
    return std::array{"saved", "disk", "serialized", "missing"};
}

/// Events are many, so their kinds are stored as numbers, from 1.
inline constexpr std::array eventKinds{"phase", "node", "op", "api", "kernel", "memcpy", "memset", "range"};

template <class Enum>
concept Spelled = requires(Enum value) {
    spellings(value);
};

template <Spelled Enum>
const char* nameOf(Enum value) {
    return spellings(value).at(static_cast<std::size_t>(value));
}

inline const char* nameOf(EventKind kind) {
    return eventKinds.at(static_cast<std::size_t>(kind) - 1);
}

} // namespace fusescope::run
