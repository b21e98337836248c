#pragma once

#include "core/profiler/run.h"

#include <array>
#include <string_view>

/// How a session spells each enumeration, in the order of its values.
namespace fusescope::sessions::format {

constexpr auto spellings(profiler::Device) {
    return std::array{"cuda", "preview", "cpu", "imported"};
}
constexpr auto spellings(profiler::Outcome) {
    return std::array{"running", "completed", "raised", "crashed", "timed-out", "cancelled"};
}
constexpr auto spellings(profiler::TrackKind) {
    return std::array{"thread", "stream"};
}
constexpr auto spellings(ir::PlanKind) {
    return std::array{"top", "fallback", "forward", "backward", "fork", "function"};
}
constexpr auto spellings(ir::Stage) {
    return std::array{"step", "saved", "inlined", "profiling", "profiled", "optimized"};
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
const char* spell(Enum value) {
    return spellings(value).at(static_cast<std::size_t>(value));
}

} // namespace fusescope::sessions::format
