#include "importers/bundle.h"

#include "core/support/error.h"
#include "core/support/text.h"
#include "importers/file_kind.h"

#include <algorithm>
#include <fstream>

namespace fusescope::importers {

sessions::Session openSession(const std::filesystem::path& path) {
    requireKind(path, FileKind::Session);
    return sessions::readSession(path, unpackSession(path));
}

sessions::SessionInPart openExcerpts(const std::filesystem::path& path) {
    requireKind(path, FileKind::Session);
    std::optional<std::string> bundled = unpackSession(path);
    return bundled ? sessions::SessionInPart{sessions::readSession(path, std::move(bundled))}
                   : sessions::readExcerpts(path, {});
}

const std::string* findSessionEntry(const ZipArchive& zip) {
    const auto found = std::ranges::find_if(
        zip.names(), [](std::string_view name) { return name.substr(name.find('/') + 1) == sessionEntry; });
    return found == zip.names().end() ? nullptr : &*found;
}

std::optional<std::string> unpackSession(const std::filesystem::path& bundle) {
    if (std::ifstream(bundle, std::ios::binary).get() != 'P')
        return std::nullopt;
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
    std::optional<std::string> bytes = name ? zip.whole(*name) : std::nullopt;
    if (!bytes)
        throw UserError(concat(bundle.string(),
                               " is a bundle whose session cannot be unpacked: it is damaged or "
                               "has a password. Copy it again from where it was made."));
    return bytes;
}

} // namespace fusescope::importers
