#pragma once

#include "sessions/session.h"

/// A job on several machines is recorded as a session for each.
namespace fusescope::importers {

/// Where a machine's session goes, when all were given one path: "run.rank8.fscope" for the one whose first
/// rank is
/// 8. That of the first machine, and of a whole job, goes to the path itself.
std::filesystem::path pathOfPart(const sessions::Session& part, const std::filesystem::path& output);

/// Throws UserError unless they are different ranks of one job.
sessions::Session joinParts(const std::vector<std::filesystem::path>& files);

} // namespace fusescope::importers
