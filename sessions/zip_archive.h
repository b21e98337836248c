#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

namespace fusescope::sessions {

class ZipArchive {
public:
    explicit ZipArchive(const std::filesystem::path& path);

    /// False if the file has no directory of entries, as when it was cut short.
    bool isWhole() const { return handle_ != nullptr; }
    const std::vector<std::string>& names() const { return names_; }
    /// The first bytes of an entry; none if it is absent or damaged.
    std::string head(const std::string& name, unsigned bytes);

private:
    std::unique_ptr<void, int (*)(void*)> handle_;
    std::vector<std::string> names_;
};

} // namespace fusescope::sessions
