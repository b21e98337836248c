#pragma once

#include <string_view>

/// What the profiler's ranges mean to the graph of an eager step. The tracer in the program and the importer
/// of its timeline must list the same ones.
namespace fusescope::run {

/// Each takes memory until its timeline is written.
inline constexpr int mostRangesInTimeline = 300'000;

/// Each is followed by a node's id.
inline constexpr std::string_view nodeMark = "fusescope node ";
inline constexpr std::string_view scriptMark = "fusescope script ";
inline constexpr std::string_view graphMark = "fusescope graph ";

enum class RangeRole {
    Other,
    Op,
    Function, ///< One of autograd's or of the program's own, whose ops are listed too.
    Graph,    ///< A run of one of Dynamo's graphs.
    Own,      ///< Any other range of Fusescope's.
    Engine,   ///< Autograd's range around a backward function and the summing of its gradients.
};

inline RangeRole roleOfRange(std::string_view name) {
    if (name.starts_with("fusescope "))
        return name.starts_with(graphMark) ? RangeRole::Graph : RangeRole::Own;
    if (name.starts_with("autograd::engine::"))
        return RangeRole::Engine;
    if (name.find(' ') != std::string_view::npos || name.starts_with("profiler::"))
        return RangeRole::Other;
    return name.find("::") != std::string_view::npos ? RangeRole::Op : RangeRole::Function;
}

inline bool isListed(RangeRole role) {
    return role == RangeRole::Op || role == RangeRole::Function || role == RangeRole::Graph;
}

inline bool hidesOps(RangeRole role) {
    return role == RangeRole::Op || role == RangeRole::Graph || role == RangeRole::Own;
}

enum OpFlag { InBackward = 1, Recomputes = 2, InCompiledCall = 4 };

} // namespace fusescope::run
