#pragma once

#include "importers/import.h"
#include "importers/named_kernels.h"

namespace fusescope::importers {

/// One process's TORCH_TRACE log.
struct TorchTrace {
    run::Run run; ///< It has no plans if the process compiled nothing.
    PlansByKey plansByCacheKey;

    /// Takes the timeline of a profiler's trace of the same process.
    void join(run::Run trace);
};

bool startsAsTorchTrace(std::string_view text);

/// The logs directly in a folder, or the file itself.
std::vector<std::filesystem::path> torchTraceLogsAt(const std::filesystem::path& path);

TorchTrace importTorchTrace(const std::filesystem::path& file, const ImportProgress& progress);

} // namespace fusescope::importers
