#include "core/support/zip_archive.h"

#include <minizip/unzip.h>

#include <algorithm>
#include <array>
#include <sstream>

namespace fusescope {

ZipArchive::ZipArchive(const std::filesystem::path& path) : handle_(unzOpen64(path.c_str()), unzClose) {
    if (!handle_)
        return;
    unzFile zip = handle_.get();
    for (int status = unzGoToFirstFile(zip); status == UNZ_OK; status = unzGoToNextFile(zip)) {
        std::array<char, 1024> name{};
        unzGetCurrentFileInfo64(zip, nullptr, name.data(), name.size() - 1, nullptr, 0, nullptr, 0);
        names_.emplace_back(name.data());
    }
}

std::string ZipArchive::head(const std::string& name, unsigned bytes) {
    unzFile zip = handle_.get();
    if (unzLocateFile(zip, name.c_str(), 1) != UNZ_OK || unzOpenCurrentFile(zip) != UNZ_OK)
        return {};
    std::string text(bytes, '\0');
    text.resize(static_cast<std::size_t>(std::max(0, unzReadCurrentFile(zip, text.data(), bytes))));
    unzCloseCurrentFile(zip);
    return text;
}

std::uint64_t ZipArchive::sizeOf(const std::string& name) {
    unz_file_info64 info{};
    if (unzLocateFile(handle_.get(), name.c_str(), 1) == UNZ_OK)
        unzGetCurrentFileInfo64(handle_.get(), &info, nullptr, 0, nullptr, 0, nullptr, 0);
    return info.uncompressed_size;
}

bool ZipArchive::extract(const std::string& name, std::ostream& out) {
    const std::uint64_t size = sizeOf(name);
    unzFile zip = handle_.get();
    if (unzLocateFile(zip, name.c_str(), 1) != UNZ_OK || unzOpenCurrentFile(zip) != UNZ_OK)
        return false;
    std::uint64_t done = 0;
    std::vector<char> chunk(1 << 16);
    for (int got = 0; done < size && (got = unzReadCurrentFile(zip, chunk.data(), chunk.size())) > 0;
         done += got)
        out.write(chunk.data(), got);
    const bool matchesChecksum = unzCloseCurrentFile(zip) == UNZ_OK;
    return matchesChecksum && done == size;
}

std::optional<std::string> ZipArchive::whole(const std::string& name) {
    std::ostringstream bytes;
    return extract(name, bytes) ? std::optional(std::move(bytes).str()) : std::nullopt;
}

} // namespace fusescope
