#pragma once

#include "core/support/temporary_folder.h"

#include <filesystem>
#include <functional>
#include <memory>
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

    std::shared_ptr<const TemporaryFolder> folder; ///< Of a file that was made for the bundle.
    /// If set, it makes text that is too large to keep, each time that it is needed.
    std::function<void(std::ostream&)> write;
    mutable std::int64_t writtenBytes = 0;

    /// For one that has `write`, it is known only after writeBundle() or packedSize().
    std::int64_t size() const;
    /// Its bytes or its file.
    void copyTo(std::ostream& out) const;
};

/// Stops early if `out` fails, which is the caller's to report.
void writeBundle(const std::vector<BundleEntry>& entries, std::ostream& out);
/// What writeBundle() would write, to within its headers, without reading the entries' files.
std::int64_t packedSize(const std::vector<BundleEntry>& entries);

} // namespace fusescope::reports
