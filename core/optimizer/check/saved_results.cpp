#include "core/optimizer/check/saved_results.h"

#include "core/optimizer/model/error_text.h"
#include "core/optimizer/model/tensors.h"
#include "core/support/text.h"

#include <filesystem>

namespace fusescope::optimizer {
namespace {

namespace fs = std::filesystem;

fs::path numbered(const std::string& folder, std::string_view stem, std::size_t index) {
    return fs::path(folder) / concat(stem, '_', index, ".npy");
}

} // namespace

Leaves loadOutputs(const std::string& path) try {
    Leaves leaves;
    if (!fs::is_directory(path))
        flatten(loadValue(path), "output", leaves);
    else
        while (fs::exists(numbered(path, "output", leaves.size())))
            flatten(loadValue(numbered(path, "output", leaves.size())), {}, leaves);
    if (leaves.empty())
        throw std::runtime_error(fs::is_directory(path) ? "it has no output_0.npy" : "it holds no values");
    return leaves;
} catch (const std::exception& error) {
    throw UserError(concat("Cannot read the expected outputs in ", path, ": ", errorText(error), '.'));
}

void saveLeaves(const Leaves& leaves, const std::string& folder, std::string_view stem) try {
    fs::create_directories(folder);
    std::size_t count = 0;
    for (const Leaf& leaf : leaves)
        if (leaf.tensor.defined())
            saveNpy(leaf.tensor, numbered(folder, stem, count++));
    while (fs::remove(numbered(folder, stem, count++))) { // They would pass for this model's.
    }
} catch (const std::exception& error) {
    throw UserError(concat("Cannot write to ", folder, ": ", errorText(error), '.'));
}

} // namespace fusescope::optimizer
