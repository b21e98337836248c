#pragma once

#include "importers/import.h"

#include <nlohmann/json.hpp>

#include <set>

namespace fusescope::importers {

struct TraceRecord {
    std::string kind; ///< An artifact's is its name.
    nlohmann::json line;
    std::string payload;

    /// What is under its kind's key. It is empty for an artifact.
    const nlohmann::json& body() const { return line.at(line.contains(kind) ? kind : "artifact"); }
};

struct RecordsRead {
    bool isCutShort = false;
    std::int64_t unreadable = 0;
};

/// Gives `take` each record of a TORCH_TRACE log that is of one of these kinds. Others are not even parsed.
/// `take` may throw nlohmann's exceptions for a record that is not as it should be.
RecordsRead readTraceRecords(const std::filesystem::path& file,
                             const std::set<std::string, std::less<>>& kinds,
                             const std::function<void(const TraceRecord&)>& take,
                             const ImportProgress& progress);

} // namespace fusescope::importers
