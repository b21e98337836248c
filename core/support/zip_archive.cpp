#include "core/support/zip_archive.h"

#include <minizip/unzip.h>

#include <algorithm>
#include <array>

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

std::optional<std::string> ZipArchive::whole(const std::string& name) {
    const std::uint64_t size = sizeOf(name);
    unzFile zip = handle_.get();
    if (unzLocateFile(zip, name.c_str(), 1) != UNZ_OK || unzOpenCurrentFile(zip) != UNZ_OK)
        return std::nullopt;
    std::string bytes;
    bytes.reserve(size);
    std::vector<char> chunk(1 << 16);
    for (int got = 0; bytes.size() < size && (got = unzReadCurrentFile(zip, chunk.data(), chunk.size())) > 0;)
        bytes.append(chunk.data(), got);
    const bool matchesChecksum = unzCloseCurrentFile(zip) == UNZ_OK;
    if (!matchesChecksum || bytes.size() != size)
        return std::nullopt;
    return bytes;
}

} // namespace fusescope
