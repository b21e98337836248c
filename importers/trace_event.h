#pragma once

#include "core/run/trace.h"

#include <memory>
#include <optional>
#include <string_view>

namespace fusescope::importers {

/// What Fusescope reads of one entry of `traceEvents`. The views last until the next entry is parsed.
struct TraceEvent {
    std::string_view phase;
    std::string_view category;
    std::string_view name;
    std::string_view process; ///< A number's digits, or a string's content.
    std::string_view thread;
    std::optional<std::int64_t> startNs;
    std::int64_t durationNs = 0;

    // From its `args`.
    std::string_view label; ///< A thread's name, or a call's inputs.
    std::uint64_t correlation = 0;
    std::optional<std::int64_t> device;
    std::optional<std::int64_t> stream;
    run::Launch launch;
    std::string_view inputSizes; ///< These four are lists in JSON, with an entry for each argument of an op.
    std::string_view inputTypes;
    std::string_view inputStrides;
    std::string_view inputValues;
    std::string_view callStack;           ///< Before PyTorch 1.11 or so, an op had its Python frames.
    std::optional<std::int64_t> sequence; ///< Autograd's number for an op, and for its derivative.
    std::int64_t forwardThread = 0;       ///< Only a derivative has one.
    /// What a kernel of NCCL's says of its collective.
    struct {
        std::string_view op, group, dtype;
        std::int64_t elements = 0;
        std::int64_t sequence = 0;
    } collective;
    bool onHost = false; ///< From here on, they describe memory.
    std::optional<std::int64_t> bytesChanged;
    std::optional<std::int64_t> bytesAllocated;
    std::optional<std::int64_t> bytesReserved;
    std::uint64_t address = 0;
};

class TraceEventParser {
public:
    TraceEventParser();
    ~TraceEventParser();

    /// None if it is malformed. JsonSplitter::padding bytes must follow the text.
    std::optional<TraceEvent> parse(std::string_view json);

private:
    struct State;
    std::unique_ptr<State> state_;
};

/// Exact, where a double would lose the last digits.
std::optional<std::int64_t> microsecondsToNs(std::string_view number);

} // namespace fusescope::importers
