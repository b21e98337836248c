#pragma once

#include "sessions/output.h"

#include <functional>
#include <ostream>

namespace fusescope::sessions {

/// `TARGET.partial`, which replaces the target on commit() and is removed otherwise. Throws UserError if the
/// target cannot or may not be written, or if another process is writing it.
class PartialFile {
public:
    explicit PartialFile(Output output);
    ~PartialFile();
    PartialFile(const PartialFile&) = delete;
    PartialFile& operator=(const PartialFile&) = delete;

    /// Beside the file that `target` links to, if it is a link.
    static std::filesystem::path pathFor(const std::filesystem::path& target);

    const std::filesystem::path& path() const { return path_; }
    void commit();

private:
    Output output_;
    std::filesystem::path target_;
    std::filesystem::path path_;
    int descriptor_ = -1;
    bool committed_ = false;
};

/// A failure, or an exception from `write`, leaves an existing file as it was.
void writeAtomically(const Output& output, const std::function<void(std::ostream&)>& write);

} // namespace fusescope::sessions
