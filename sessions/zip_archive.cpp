#include "sessions/zip_archive.h"

#include <minizip/unzip.h>

#include <algorithm>
#include <array>

namespace fusescope::sessions {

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

} // namespace fusescope::sessions
