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
    while (!decoder_.passesBytes() && decoded_.size() < size) {
        std::string piece(1 << 14, '\0');
        piece.resize(gzfread(piece.data(), 1, piece.size(), file_.get()));
        if (piece.empty())
            break;
        decoded_ += decoder_.decode(piece);
    }
    const std::size_t given = decoded_.copy(buffer, size);
    decoded_.erase(0, given);
    return given + gzfread(buffer + given, 1, size - given, file_.get());
}

bool ByteStream::isPacked() const {
    return gzdirect(file_.get()) == 0;
}

std::string ByteStream::damage() const {
    int status = Z_OK;
    gzerror(file_.get(), &status);
    return status != Z_OK && status != Z_BUF_ERROR ? "its packed data is damaged. Copy it again"
                                                   : decoder_.damage();
}

std::int64_t ByteStream::position() const {
    return gzoffset(file_.get());
}

} // namespace fusescope
