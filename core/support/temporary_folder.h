#pragma once

#include <filesystem>

namespace fusescope {

/// A new folder that only this user can enter, removed with its contents. Throws UserError.
class TemporaryFolder {
public:
    TemporaryFolder();
    ~TemporaryFolder();
    TemporaryFolder(const TemporaryFolder&) = delete;
    TemporaryFolder& operator=(const TemporaryFolder&) = delete;

    std::filesystem::path operator/(const std::filesystem::path& name) const { return path_ / name; }
    /// Leaves the folder where it is.
    void keep() { isKept_ = true; }

private:
    bool isKept_ = false;
    std::filesystem::path path_;
};

} // namespace fusescope
