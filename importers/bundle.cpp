#include "importers/bundle.h"

#include "core/support/error.h"
#include "core/support/text.h"
#include "importers/file_kind.h"

#include <algorithm>
#include <fstream>

namespace fusescope::importers {

sessions::Session openSession(const std::filesystem::path& path) {
    requireKind(path, FileKind::Session);
    return sessions::readSession(SessionFile(path).path(), path);
}

const std::string* findSessionEntry(const ZipArchive& zip) {
    const auto found = std::ranges::find_if(
        zip.names(), [](std::string_view name) { return name.substr(name.find('/') + 1) == sessionEntry; });
    return found == zip.names().end() ? nullptr : &*found;
}

SessionFile::SessionFile(const std::filesystem::path& bundle) : path_(bundle) {
    if (std::ifstream(bundle, std::ios::binary).get() != 'P')
        return;
    ZipArchive zip(bundle);
    if (zip.names().size() > maxBundleEntries)
        throw UserError(concat(bundle.string(), " has ", formatCount(std::ssize(zip.names())),
                               " entries, and the limit for a bundle is ", formatCount(maxBundleEntries),
                               '.'));
    const std::string* name = findSessionEntry(zip);
    const std::uint64_t size = name ? zip.sizeOf(*name) : 0;
    if (size > maxBundledSessionBytes)
        throw UserError(
            concat(bundle.string(), " holds a session of ",
                   formatBytes(static_cast<std::int64_t>(std::min<std::uint64_t>(size, INT64_MAX))),
                   ", and the limit in a bundle is ", formatBytes(maxBundledSessionBytes),
                   ". If you trust it, unzip it and open ", sessionEntry, '.'));
    path_ = folder_.emplace() / sessionEntry;
    std::ofstream unpacked(path_, std::ios::binary);
    const bool isWhole = name != nullptr && zip.extract(*name, unpacked);
    if (!unpacked.flush())
        throw UserError(concat("Cannot unpack ", bundle.string(), ": ",
                               std::generic_category().message(errno),
                               ". Set TMPDIR to a folder with more room."));
    if (!isWhole)
        throw UserError(concat(bundle.string(),
                               " is a bundle whose session cannot be unpacked: it is damaged or "
                               "has a password. Copy it again from where it was made."));
}

} // namespace fusescope::importers
