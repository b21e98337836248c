#pragma once

#include <filesystem>
#include <optional>
#include <ostream>
#include <string>
#include <vector>

/// A bundle as a zip archive. Everything here throws UserError.
namespace fusescope::sessions {

class ZipArchive;

inline constexpr auto sessionEntry = "session.fscope";
inline constexpr std::int64_t maxBundledSessionBytes = 1'000'000'000;
inline constexpr std::size_t maxBundleEntries = 50'000;

struct BundleEntry {
    std::string name;
    std::string about; ///< What it gives away, in a few words.
    std::string bytes;
    std::filesystem::path file; ///< If set, it is copied in place of `bytes`.

    std::int64_t size() const;
};

/// Stops early if `out` fails, which is the caller's to report.
void writeBundle(const std::vector<BundleEntry>& entries, std::ostream& out);
/// What writeBundle() would write, to within its headers, without reading the entries' files.
std::int64_t packedSize(const std::vector<BundleEntry>& entries);

/// The session's entry, also in a bundle that was unpacked and zipped again with its folder. Null if none.
const std::string* findSessionEntry(const ZipArchive& zip);
/// That entry's bytes, or nothing if the file is no zip. No other entry is unpacked, and nothing is written.
std::optional<std::string> unpackSession(const std::filesystem::path& bundle);

} // namespace fusescope::sessions
