#include "core/support/installation.h"

#include "build_info.h"

namespace fusescope {

namespace fs = std::filesystem;

std::string version() {
    return build::version;
}

fs::path programFolder() {
    return fs::read_symlink("/proc/self/exe").parent_path();
}

fs::path installedFile(const fs::path& relative) {
    for (fs::path folder = programFolder(); folder.has_relative_path(); folder = folder.parent_path())
        if (std::error_code ignored; fs::exists(folder / relative, ignored))
            return folder / relative;
    return {};
}

std::string environmentVariable(const char* name) {
    const char* value = std::getenv(name);
    return value ? value : "";
}

} // namespace fusescope
