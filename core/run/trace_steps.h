#pragma once

#include "core/run/trace.h"

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

/// What a trace's call has as its inputs, where the profiler did not mark it as a step.
namespace fusescope::run {

/// A step that was told from what repeats in the trace.
inline constexpr std::string_view foundStep = "found step";

/// What one step of a model that generates text worked on.
struct Batch {
    std::string_view kind; ///< "prefill", "decode", or "mixed" for some requests of each.
    std::int64_t requests = 0;
    std::int64_t tokens = 0; ///< 0 where the trace does not say.

    /// "prefill: 15 requests, 15,360 tokens"
    std::string inWords() const;
    /// Reads what inWords() wrote.
    static std::optional<Batch> parse(std::string_view words);
    /// Reads the range that vLLM or SGLang puts around a step.
    static std::optional<Batch> ofRange(std::string_view name);
};

/// Nothing for any other call, or for one that the trace does not have.
inline std::optional<Batch> batchOf(const Trace& trace, CallId call) {
    return trace.calls.has(call) ? Batch::parse(trace.calls[call].inputs) : std::nullopt;
}

inline bool isFoundStep(std::string_view inputs) {
    return inputs == foundStep || Batch::parse(inputs);
}

} // namespace fusescope::run
