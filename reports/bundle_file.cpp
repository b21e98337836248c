#include "reports/bundle_file.h"

#include "core/support/error.h"
#include "core/support/text.h"

#include <minizip/zip.h>

#include <algorithm>
#include <fstream>
#include <iostream>

namespace fusescope::reports {
namespace {

constexpr std::size_t chunkBytes = 1 << 20;

std::ostream& streamOf(void* opaque) {
    return *static_cast<std::ostream*>(opaque);
}

zlib_filefunc64_def writingTo(std::ostream& out) {
    zlib_filefunc64_def functions{};
    functions.opaque = &out;
    functions.zopen64_file = [](void* opaque, const void*, int) { return opaque; };
    functions.zwrite_file = [](void* opaque, void*, const void* bytes, uLong size) -> uLong {
        return streamOf(opaque).write(static_cast<const char*>(bytes), static_cast<std::streamsize>(size))
                   ? size
                   : 0;
    };
    functions.ztell64_file = [](void* opaque, void*) -> ZPOS64_T { return streamOf(opaque).tellp(); };
    functions.zseek64_file = [](void* opaque, void*, ZPOS64_T offset, int origin) -> long {
        const auto from = origin == ZLIB_FILEFUNC_SEEK_SET   ? std::ios::beg
                          : origin == ZLIB_FILEFUNC_SEEK_CUR ? std::ios::cur
                                                             : std::ios::end;
        return streamOf(opaque).seekp(static_cast<std::streamoff>(offset), from) ? 0 : -1;
    };
    functions.zclose_file = [](void*, void*) { return 0; };
    functions.zerror_file = [](void* opaque, void*) { return streamOf(opaque) ? 0 : 1; };
    return functions;
}

bool addBytes(zipFile zip, std::string_view bytes) {
    for (std::size_t at = 0; at < bytes.size(); at += chunkBytes)
        if (zipWriteInFileInZip(zip, &bytes[at], std::min(chunkBytes, bytes.size() - at)) != ZIP_OK)
            return false;
    return true;
}

bool addFile(zipFile zip, const std::filesystem::path& path) {
    std::ifstream file(path, std::ios::binary);
    for (std::string chunk(chunkBytes, '\0'); file.read(chunk.data(), chunkBytes) || file.gcount() > 0;)
        if (!addBytes(zip, std::string_view(chunk).substr(0, file.gcount())))
            return false;
    if (!file.eof())
        throw UserError(
            concat("Cannot read ", path.string(), ": ", std::generic_category().message(errno), '.'));
    return true;
}

/// `out` must be able to seek.
void writeZip(const std::vector<BundleEntry>& entries, bool withFiles, std::ostream& out) {
    zlib_filefunc64_def functions = writingTo(out);
    const std::unique_ptr<void, void (*)(void*)> zip(
        zipOpen2_64("", APPEND_STATUS_CREATE, nullptr, &functions),
        [](void* handle) { zipClose(handle, nullptr); });
    // The earliest date that a zip can hold: when a bundle was made is not for it to tell.
    const zip_fileinfo info{.tmz_date = {.tm_mday = 1, .tm_year = 1980}};
    for (const BundleEntry& entry : entries) {
        const bool isFile = !entry.file.empty(); // Weights hardly shrink, so files are stored as they are.
        const bool isWritten =
            zipOpenNewFileInZip64(zip.get(), entry.name.c_str(), &info, nullptr, 0, nullptr, 0, nullptr,
                                  isFile ? 0 : Z_DEFLATED, isFile ? 0 : Z_DEFAULT_COMPRESSION,
                                  entry.size() >= UINT32_MAX ? 1 : 0) == ZIP_OK &&
            (isFile && withFiles ? addFile(zip.get(), entry.file) : addBytes(zip.get(), entry.bytes)) &&
            zipCloseFileInZip(zip.get()) == ZIP_OK;
        if (!isWritten)
            return out.setstate(std::ios::failbit);
    }
}

} // namespace

std::int64_t BundleEntry::size() const {
    return file.empty() ? std::ssize(bytes) : static_cast<std::int64_t>(std::filesystem::file_size(file));
}

void writeBundle(const std::vector<BundleEntry>& entries, std::ostream& out) {
    // A pipe cannot seek, and standard output may have been opened for appending.
    if (&out != &std::cout && out.tellp() == 0)
        return writeZip(entries, true, out);
    std::ostringstream whole;
    writeZip(entries, true, whole);
    out << whole.view();
}

std::int64_t packedSize(const std::vector<BundleEntry>& entries) {
    std::ostringstream packed;
    writeZip(entries, false, packed);
    std::int64_t bytes = std::ssize(packed.view());
    for (const BundleEntry& entry : entries)
        bytes += entry.file.empty() ? 0 : entry.size();
    return bytes;
}

} // namespace fusescope::reports
