#include "core/support/byte_stream.h"

#include "core/support/error.h"
#include "core/support/text.h"

#include <zlib.h>

namespace fusescope {

ByteStream::ByteStream(const std::filesystem::path& path) : file_(gzopen(path.c_str(), "rbe"), gzclose) {
    if (!file_)
        throw UserError(
            concat("Cannot read ", path.string(), ": ", std::generic_category().message(errno), '.'));
    gzbuffer(file_.get(), 1 << 16);
}

std::size_t ByteStream::read(char* buffer, std::size_t size) {
    return gzfread(buffer, 1, size, file_.get());
}

bool ByteStream::isPacked() const {
    return gzdirect(file_.get()) == 0;
}

bool ByteStream::isDamaged() const {
    int status = Z_OK;
    gzerror(file_.get(), &status);
    return status != Z_OK && status != Z_BUF_ERROR;
}

std::int64_t ByteStream::position() const {
    return gzoffset(file_.get());
}

} // namespace fusescope
