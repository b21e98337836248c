#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <ctime>
#include <memory>
#include <string>
#include <system_error>

namespace fusescope::sessions {

inline std::int64_t unixNs() {
    timespec time{};
    ::clock_gettime(CLOCK_REALTIME, &time);
    return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

/// A file of records that is mapped into memory, so that one costs no system call, and a kill loses none.
template <class Record>
class MappedRecords {
public:
    explicit MappedRecords(std::string path) : path_(std::move(path)) {}

    /// The record keeps its page mapped. Throws std::system_error.
    std::shared_ptr<Record> add() {
        if (count_ % inAPage == 0)
            page_ = mapPage(static_cast<off_t>(count_ * sizeof(Record)));
        return {page_, page_.get() + count_++ % inAPage};
    }
    std::size_t size() const { return count_; }

private:
    static constexpr std::size_t inAPage = 32768;
    static constexpr std::size_t pageBytes = inAPage * sizeof(Record);

    std::shared_ptr<Record> mapPage(off_t offset) const {
        const int file = ::open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
        // With its blocks allocated now, a full disk cannot become a SIGBUS later.
        int error = file < 0 ? errno : ::posix_fallocate(file, offset, pageBytes);
        void* page = error != 0
                         ? MAP_FAILED
                         : ::mmap(nullptr, pageBytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, offset);
        error = error != 0 ? error : errno;
        ::close(file);
        if (page == MAP_FAILED)
            throw std::system_error(error, std::generic_category(), path_);
        return {static_cast<Record*>(page), [](Record* first) { ::munmap(first, pageBytes); }};
    }

    std::string path_;
    std::shared_ptr<Record> page_;
    std::size_t count_ = 0;
};

} // namespace fusescope::sessions
