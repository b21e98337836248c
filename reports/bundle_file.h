#pragma once

#include <filesystem>
#include <ostream>
#include <string>
#include <vector>

/// A bundle as a zip archive. Everything here throws UserError.
namespace fusescope::reports {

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

} // namespace fusescope::reports
