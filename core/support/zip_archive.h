#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <ostream>
#include <string>
#include <vector>

namespace fusescope {

class ZipArchive {
public:
    explicit ZipArchive(const std::filesystem::path& path);

    /// False if the file has no directory of entries, as when it was cut short.
    bool isWhole() const { return handle_ != nullptr; }
    const std::vector<std::string>& names() const { return names_; }
    /// The first bytes of an entry; none if it is absent or damaged.
    std::string head(const std::string& name, unsigned bytes);
    /// What the archive says that an entry unpacks to; 0 if it is absent.
    std::uint64_t sizeOf(const std::string& name);
    /// Never more than sizeOf() bytes. Empty if the entry is absent or damaged.
    std::optional<std::string> whole(const std::string& name);
    /// The same into a stream. False if the entry is absent or damaged.
    bool extract(const std::string& name, std::ostream& out);

private:
    std::unique_ptr<void, int (*)(void*)> handle_;
    std::vector<std::string> names_;
};

} // namespace fusescope
