#pragma once

#include "core/support/temporary_folder.h"
#include "core/support/zip_archive.h"
#include "sessions/session.h"

/// Sessions, on their own or inside a bundle. Everything here throws UserError.
namespace fusescope::importers {

inline constexpr auto sessionEntry = "session.fscope";
inline constexpr std::int64_t maxBundledSessionBytes = 1'000'000'000;
inline constexpr std::size_t maxBundleEntries = 50'000;

/// Reads either. Any other file is refused by its kind.
sessions::Session openSession(const std::filesystem::path& path);

/// The session's entry, also in a bundle that was unpacked and zipped again with its folder. Null if none.
const std::string* findSessionEntry(const ZipArchive& zip);
/// A session's file: the path itself, or a bundle's session in a temporary folder. No other entry is
/// unpacked.
class SessionFile {
public:
    explicit SessionFile(const std::filesystem::path& bundle);
    const std::filesystem::path& path() const { return path_; }

private:
    std::optional<TemporaryFolder> folder_;
    std::filesystem::path path_;
};

} // namespace fusescope::importers
