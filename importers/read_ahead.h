#pragma once

#include "core/support/byte_stream.h"

#include <future>
#include <string>

namespace fusescope::importers {

/// A ByteStream that another thread keeps one chunk ahead: unpacking a trace takes as long as parsing it.
class ReadAhead {
public:
    explicit ReadAhead(const std::filesystem::path& path);

    std::size_t read(char* buffer, std::size_t size);
    /// These two are the stream's, as of the chunk being read.
    const std::string& damage() const { return current_.damage; }
    std::int64_t position() const { return current_.position; }

private:
    struct Chunk {
        std::string bytes;
        std::int64_t position = 0;
        std::string damage;
    };

    void fetch(std::string storage);

    ByteStream stream_;
    Chunk current_;
    std::size_t used_ = 0;
    std::future<Chunk> next_; ///< Invalid once the end has been reached.
};

} // namespace fusescope::importers
