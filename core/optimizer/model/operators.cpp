#include "core/optimizer/model/operators.h"

#include "core/codegen/interpose.h"
#include "core/ir/kinds.h"
#include "core/support/error.h"
#include "core/support/text.h"

#include <cstdlib>
#include <dlfcn.h>

namespace fusescope::optimizer {
namespace fs = std::filesystem;

void loadLibrary(const std::string& path) {
    if (!fs::exists(path))
        throw UserError(concat("--load-library: there is no file ", path, '.'));
    // Lazily, because extensions often refer to Python functions that their operators never call.
    if (dlopen(fs::absolute(path).c_str(), RTLD_LAZY | RTLD_GLOBAL) == nullptr)
        throw UserError(concat("The library ", path, " could not be loaded: ", dlerror(),
                               ". It must be built against this PyTorch, and must not need Python."));
}

std::string missingOperator(std::string_view error) {
    constexpr std::string_view lead = "Unknown builtin op: ";
    const auto start = error.find(lead);
    if (start == std::string_view::npos)
        return {};
    error.remove_prefix(start + lead.size());
    return std::string(error.substr(0, error.find_first_of(". \n")));
}

bool loadPackageOf(std::string_view name) {
    if (!name.starts_with("torchvision::"))
        return false;
    std::vector<fs::path> folders{codegen::torchFolder().parent_path()};
    if (const char* extra = std::getenv("PYTHONPATH"))
        for (const std::string_view folder : split(extra, ':'))
            folders.emplace_back(folder);
    for (const fs::path& folder : folders) {
        if (const fs::path library = folder / "torchvision" / "_C.so";
            folder.is_absolute() && fs::exists(library)) {
            loadLibrary(library);
            return true;
        }
    }
    return false;
}

std::string missingOperatorAdvice(std::string_view name) {
    if (ir::isBuiltIn(name))
        return concat("needs the operator ", name,
                      ", which this PyTorch does not have. It was probably saved by a "
                      "newer one: set FUSESCOPE_PYTHON to a Python that has that version.");
    if (name.starts_with("torchvision::"))
        return concat("needs the operator ", name,
                      ". Install torchvision beside PyTorch (pip install torchvision), "
                      "or name its _C.so with --load-library.");
    return concat("needs the custom operator ", name,
                  ". Name the library that registers it with --load-library PATH.");
}

} // namespace fusescope::optimizer
