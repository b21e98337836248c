#include "core/support/atomic_file.h"

#include "core/support/error.h"
#include "core/support/text.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

namespace fusescope {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void refuse(const fs::path& target, const std::string& why) {
    throw UserError(concat("Cannot write ", target.string(), ": ", why, '.'));
}

std::string lastError() {
    return std::generic_category().message(errno);
}

} // namespace

fs::path PartialFile::pathFor(const fs::path& target) {
    std::error_code error;
    const fs::path resolved = fs::canonical(target, error);
    return (error ? fs::absolute(target) : resolved).string() + ".partial";
}

PartialFile::PartialFile(const fs::path& target, std::function<void()> requireReplaceable)
    : requireReplaceable_(std::move(requireReplaceable)), path_(pathFor(target)) {
    std::error_code ignored;
    const fs::file_status status = fs::status(target, ignored);
    if (fs::is_directory(status) || !target.has_filename())
        refuse(target, "it is a folder. Name a file");
    if (fs::exists(status) && !fs::is_regular_file(status))
        refuse(target, "it is not a regular file");
    requireReplaceable_();
    target_ = fs::path(path_).replace_extension();

    descriptor_ = ::open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
    if (descriptor_ < 0)
        refuse(target, errno == ENOENT ? "its folder does not exist" : lastError());
    // Where the file system has no locks, writing goes ahead without one.
    const bool taken = ::flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    if (taken || ::ftruncate(descriptor_, 0) != 0) {
        const std::string why = lastError();
        ::close(descriptor_);
        if (taken)
            throw BeingWritten(concat("Cannot write ", target.string(), ": another process is writing it."));
        refuse(target, why);
    }
    if (fs::exists(status))
        fs::permissions(path_, status.permissions(), ignored);
}

PartialFile::~PartialFile() {
    if (!committed_) {
        std::error_code ignored;
        fs::remove(path_.string() + "-journal", ignored);
        fs::remove(path_, ignored);
    }
    ::close(descriptor_);
}

void PartialFile::commit() {
    requireReplaceable_(); // Notes may have been saved to it during a long capture.
    // A journal that is still here is one that SQLite found empty.
    std::error_code ignored;
    fs::remove(path_.string() + "-journal", ignored);
    if (::fsync(descriptor_) != 0 || ::rename(path_.c_str(), target_.c_str()) != 0)
        refuse(target_, lastError());
    committed_ = true;
}

} // namespace fusescope
