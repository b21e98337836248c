#include "core/support/temporary_folder.h"

#include "core/support/error.h"
#include "core/support/text.h"

namespace fusescope {

TemporaryFolder::TemporaryFolder() {
    const char* chosen = std::getenv("TMPDIR");
    const std::filesystem::path parent = std::filesystem::absolute(chosen && *chosen ? chosen : "/tmp");
    std::string name = parent / "fusescope-XXXXXX";
    if (!::mkdtemp(name.data()))
        throw UserError(concat("Cannot make a temporary folder in ", parent.string(), ": ",
                               std::generic_category().message(errno), ". Set TMPDIR to another."));
    path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
    std::error_code ignored;
    if (!isKept_)
        std::filesystem::remove_all(path_, ignored);
}

} // namespace fusescope
