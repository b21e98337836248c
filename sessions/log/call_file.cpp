#include "sessions/log/call_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <chrono>
#include <fstream>
#include <system_error>

namespace fusescope::sessions {
namespace {

constexpr std::size_t callsInAPage = 32768;
constexpr std::size_t pageBytes = callsInAPage * sizeof(CallRecord);

std::shared_ptr<CallRecord> mapPage(const std::filesystem::path& path, off_t offset) {
    const int file = ::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    // With its blocks allocated now, a full disk cannot become a SIGBUS later.
    int error = file < 0 ? errno : ::posix_fallocate(file, offset, pageBytes);
    void* page = error != 0 ? MAP_FAILED
                            : ::mmap(nullptr, pageBytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, offset);
    error = error != 0 ? error : errno;
    ::close(file);
    if (page == MAP_FAILED)
        throw std::system_error(error, std::generic_category(), path);
    return {static_cast<CallRecord*>(page), [](CallRecord* first) { ::munmap(first, pageBytes); }};
}

CallRecord recordAt(std::ifstream& file, std::int64_t index) {
    CallRecord record;
    file.seekg(index * std::int64_t{sizeof record}).read(reinterpret_cast<char*>(&record), sizeof record);
    return record;
}

} // namespace

CallFile::Slot CallFile::add(Id inputs) {
    const std::lock_guard lock(mutex_);
    if (count_ % callsInAPage == 0)
        page_ = mapPage(path_, static_cast<off_t>(count_ * sizeof(CallRecord)));
    const std::shared_ptr<CallRecord> record(page_, page_.get() + count_ % callsInAPage);
    *record = {.start = unixNs(), .inputs = inputs};
    return {++count_, record};
}

std::int64_t unixNs() {
    return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

std::int64_t countCalls(const std::filesystem::path& path) {
    std::ifstream file(path, std::ios::binary | std::ios::ate);
    std::int64_t low = 0;
    for (std::int64_t high = std::max<std::int64_t>(file.tellg(), 0) / std::int64_t{sizeof(CallRecord)};
         low < high;) {
        const std::int64_t middle = (low + high) / 2;
        recordAt(file, middle).start != 0 ? low = middle + 1 : high = middle;
    }
    return low;
}

std::vector<CallRecord> readCalls(const std::filesystem::path& path) {
    std::vector<CallRecord> records(countCalls(path));
    std::ifstream(path, std::ios::binary)
        .read(reinterpret_cast<char*>(records.data()),
              std::ssize(records) * std::int64_t{sizeof(CallRecord)});
    return records;
}

} // namespace fusescope::sessions
