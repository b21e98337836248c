#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>

struct gzFile_s;

namespace fusescope {

/// A file's bytes, unpacked if it is gzipped.
class ByteStream {
public:
    /// Throws UserError.
    explicit ByteStream(const std::filesystem::path& path);

    /// Returns 0 at the end, and where packed data is cut short or damaged.
    std::size_t read(char* buffer, std::size_t size);
    bool isPacked() const;
    /// Whether unpacking has met data that is damaged, as opposed to cut short.
    bool isDamaged() const;
    /// How far into the file on disk it has read.
    std::int64_t position() const;

private:
    std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
};

} // namespace fusescope
