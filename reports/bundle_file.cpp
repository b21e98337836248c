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

/// Whatever is written to it goes into the zip's open entry.
class EntryBuffer : public std::streambuf {
public:
    explicit EntryBuffer(zipFile zip) : zip_(zip), chunk_(chunkBytes) {
        setp(chunk_.data(), chunk_.data() + chunkBytes);
    }
    std::int64_t written() const { return written_; }

protected:
    int sync() override {
        const auto size = static_cast<unsigned>(pptr() - pbase());
        setp(pbase(), epptr());
        written_ += size;
        return zipWriteInFileInZip(zip_, pbase(), size) == ZIP_OK ? 0 : -1;
    }
    int_type overflow(int_type letter) override {
        return sync() == 0 ? sputc(traits_type::to_char_type(letter)) : traits_type::eof();
    }

private:
    zipFile zip_;
    std::vector<char> chunk_;
    std::int64_t written_ = 0;
};

/// Weights hardly shrink, so a user's files are stored as they are.
bool isStoredAsItIs(const BundleEntry& entry) {
    return !entry.file.empty() && !entry.folder;
}

bool addContents(zipFile zip, const BundleEntry& entry) {
    EntryBuffer buffer(zip);
    std::ostream out(&buffer);
    entry.write ? entry.write(out) : entry.copyTo(out);
    const bool isWritten = out.flush().good();
    entry.writtenBytes = buffer.written();
    return isWritten;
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
        const bool isStored = isStoredAsItIs(entry);
        const bool isWritten =
            zipOpenNewFileInZip64(zip.get(), entry.name.c_str(), &info, nullptr, 0, nullptr, 0, nullptr,
                                  isStored ? 0 : Z_DEFLATED,
                                  isStored      ? 0
                                  : entry.write ? Z_BEST_SPEED
                                                : Z_DEFAULT_COMPRESSION,
                                  entry.write || entry.size() >= UINT32_MAX ? 1 : 0) == ZIP_OK &&
            ((isStored && !withFiles) || addContents(zip.get(), entry)) &&
            zipCloseFileInZip(zip.get()) == ZIP_OK;
        if (!isWritten)
            return out.setstate(std::ios::failbit);
    }
}

/// A zip's headers are filled in afterwards, so it needs a file.
BundleEntry zipInFile(const std::vector<BundleEntry>& entries, bool withFiles) {
    BundleEntry zip{.folder = std::make_shared<const TemporaryFolder>()};
    zip.file = *zip.folder / "bundle.zip";
    std::ofstream out(zip.file, std::ios::binary);
    writeZip(entries, withFiles, out);
    if (!out.flush())
        throw UserError(concat("Cannot write ", zip.file.string(), ": ",
                               std::generic_category().message(errno),
                               ". Set TMPDIR to a folder with more room."));
    return zip;
}

} // namespace

std::int64_t BundleEntry::size() const {
    return write          ? writtenBytes
           : file.empty() ? std::ssize(bytes)
                          : static_cast<std::int64_t>(std::filesystem::file_size(file));
}

void BundleEntry::copyTo(std::ostream& out) const {
    if (file.empty()) {
        out << bytes;
        return;
    }
    std::ifstream in(file, std::ios::binary);
    for (std::string chunk(chunkBytes, '\0'); in.read(chunk.data(), chunkBytes) || in.gcount() > 0;)
        out.write(chunk.data(), in.gcount());
    if (!in.eof())
        throw UserError(
            concat("Cannot read ", file.string(), ": ", std::generic_category().message(errno), '.'));
}

void writeBundle(const std::vector<BundleEntry>& entries, std::ostream& out) {
    // A pipe cannot seek, and standard output may have been opened for appending.
    if (&out != &std::cout && out.tellp() == 0)
        return writeZip(entries, true, out);
    zipInFile(entries, true).copyTo(out);
}

std::int64_t packedSize(const std::vector<BundleEntry>& entries) {
    std::int64_t bytes = zipInFile(entries, false).size();
    for (const BundleEntry& entry : entries)
        bytes += isStoredAsItIs(entry) ? entry.size() : 0;
    return bytes;
}

} // namespace fusescope::reports
