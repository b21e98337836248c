#include "importers/read_ahead.h"

#include <utility>

namespace fusescope::importers {

ReadAhead::ReadAhead(const std::filesystem::path& path) : stream_(path) {
    fetch({});
}

void ReadAhead::fetch(std::string storage) {
    next_ = std::async(std::launch::async, [this, bytes = std::move(storage)]() mutable {
        bytes.resize(1 << 20);
        bytes.resize(stream_.read(bytes.data(), bytes.size()));
        return Chunk{std::move(bytes), stream_.position(), stream_.damage()};
    });
}

std::size_t ReadAhead::read(char* buffer, std::size_t size) {
    std::size_t done = 0;
    while (done < size && (used_ < current_.bytes.size() || next_.valid())) {
        if (used_ == current_.bytes.size()) {
            Chunk spent = std::exchange(current_, next_.get());
            used_ = 0;
            if (!current_.bytes.empty())
                fetch(std::move(spent.bytes));
        }
        const std::size_t copied = current_.bytes.copy(buffer + done, size - done, used_);
        used_ += copied;
        done += copied;
    }
    return done;
}

} // namespace fusescope::importers
