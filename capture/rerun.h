#pragma once

#include "core/run/request.h"
#include "core/run/run.h"

#include <filesystem>
#include <optional>

namespace fusescope::capture {

/// The request that makes this run again, here and with the same settings. Nothing if it is no capture of a
/// model that it names.
///
/// A session may be a stranger's, so this takes no host or launcher from it. The caller must ask before
/// running the model.
std::optional<run::Request> requestOf(const run::Run& run);

/// Points the request at the model: where it was, or else unpacked from the bundle `session` into `folder`,
/// or beside the session. Returns false if it is in none of those places.
bool findModel(run::Request& request, const run::Run& run, const std::filesystem::path& session,
               const std::filesystem::path& folder);

} // namespace fusescope::capture
