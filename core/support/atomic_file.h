#pragma once

#include "core/support/error.h"

#include <filesystem>
#include <functional>
#include <ostream>

namespace fusescope {

struct BeingWritten : UserError {
    using UserError::UserError;
};

/// `TARGET.partial`, which replaces the target on commit() and is removed otherwise. Throws UserError if the
/// target cannot or may not be written, or if another process is writing it.
class PartialFile {
public:
    /// `requireReplaceable` may throw. It is called at the start, and again just before the target is
    /// replaced.
    PartialFile(const std::filesystem::path& target, std::function<void()> requireReplaceable);
    ~PartialFile();
    PartialFile(const PartialFile&) = delete;
    PartialFile& operator=(const PartialFile&) = delete;

    /// Beside the file that `target` links to, if it is a link.
    static std::filesystem::path pathFor(const std::filesystem::path& target);

    const std::filesystem::path& path() const { return path_; }
    void commit();

private:
    std::function<void()> requireReplaceable_;
    std::filesystem::path target_;
    std::filesystem::path path_;
    int descriptor_ = -1;
    bool committed_ = false;
};

} // namespace fusescope
