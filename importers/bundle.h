#pragma once

#include "core/support/zip_archive.h"
#include "sessions/excerpt.h"

/// Sessions, on their own or inside a bundle. Everything here throws UserError.
namespace fusescope::importers {

inline constexpr auto sessionEntry = "session.fscope";
inline constexpr std::int64_t maxBundledSessionBytes = 1'000'000'000;
inline constexpr std::size_t maxBundleEntries = 50'000;

/// Reads either. Any other file is refused by its kind.
sessions::Session openSession(const std::filesystem::path& path);
/// The same, with only a part of each very large run. A bundle is read whole.
sessions::SessionInPart openExcerpts(const std::filesystem::path& path);

/// The session's entry, also in a bundle that was unpacked and zipped again with its folder. Null if none.
const std::string* findSessionEntry(const ZipArchive& zip);
/// That entry's bytes, or nothing if the file is no zip. No other entry is unpacked, and nothing is written.
std::optional<std::string> unpackSession(const std::filesystem::path& bundle);

} // namespace fusescope::importers
