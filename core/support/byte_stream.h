#pragma once

#include "core/support/unicode.h"

#include <cstdint>
#include <filesystem>
#include <memory>

struct gzFile_s;

namespace fusescope {

/// A file's bytes, unpacked if it is gzipped, and as UTF-8 if it is text with a byte-order mark.
class ByteStream {
public:
    /// Throws UserError.
    explicit ByteStream(const std::filesystem::path& path);

    /// Returns 0 at the end, and where packed data is cut short or damaged.
    std::size_t read(char* buffer, std::size_t size);
    bool isPacked() const;
    /// At the end: a clause that says what is damaged, if anything is. Packed data that is only cut short is
    /// not.
    std::string damage() const;
    /// How far into the file on disk it has read.
    std::int64_t position() const;

private:
    std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
    TextDecoder decoder_;
    std::string decoded_; ///< And not yet read.
};

} // namespace fusescope
