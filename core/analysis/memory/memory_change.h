#pragma once

#include "core/run/run.h"

#include <optional>

namespace fusescope::analysis {

/// The peaks of two runs, and the tensors that make the difference.
struct MemoryChange {
    /// The blocks of one kind from one line.
    struct Row {
        run::MemoryKind kind = run::MemoryKind::Other;
        std::string source; ///< Or else their op.
        std::string module;
        std::int64_t a = 0;
        std::int64_t b = 0;
        std::int64_t tensorsA = 0;
        std::int64_t tensorsB = 0;
    };

    std::int64_t peakA = 0;
    std::int64_t peakB = 0;
    std::vector<Row> rows; ///< Those that differ, the largest change in the peak's direction first.

    /// By a twentieth or more.
    bool isMarked() const;
    /// "It raises the peak from 2.0 MiB to 9.0 MiB. Most of that is ...", with that subject.
    std::string inWords(std::string_view subject) const;
};

/// Empty unless both have allocations, on GPUs or else on the CPU.
std::optional<MemoryChange> memoryChangeBetween(const run::Run& a, const run::Run& b);

} // namespace fusescope::analysis
