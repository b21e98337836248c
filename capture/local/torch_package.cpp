#include "capture/local/torch_package.h"

#include "build_info.h"
#include "core/support/child_process.h"
#include "core/support/error.h"
#include "core/support/installation.h"
#include "core/support/text.h"

#include <algorithm>
#include <fstream>

namespace fusescope::capture {
namespace {

namespace fs = std::filesystem;

/// Wheels before it use another ABI of the C++ library.
constexpr std::pair oldestVersion{2, 7};

std::vector<fs::path> subfolders(const fs::path& folder) {
    std::error_code ignored;
    std::vector<fs::path> found(fs::directory_iterator(folder, ignored), fs::directory_iterator());
    std::ranges::sort(found);
    return found;
}

/// Its version is empty if the folder is not a torch package.
TorchPackage packageIn(const fs::path& folder) {
    std::ifstream file(folder / "version.py");
    if (folder.empty() || !file)
        return {};
    TorchPackage package{.folder = fs::canonical(folder), .description = concat(file.rdbuf())};
    std::string text = package.description;
    std::ranges::replace(text, '"', '\'');
    for (const std::string_view line : split(text, '\n'))
        if (const auto pieces = split(line, '\''); line.starts_with("__version__") && pieces.size() >= 3)
            package.version = pieces[1];
    return package;
}

fs::path torchOfPython(const std::string& python) {
    // Importing torch takes seconds; finding it does not. The current folder is kept off the search path.
    constexpr auto script = "import sys; sys.path = [p for p in sys.path if p]; import importlib.util; "
                            "print(importlib.util.find_spec('torch').submodule_search_locations[0])";
    ChildProcess process({python, "-c", script}, {}, {});
    std::string last;
    while (auto line = process.readLine(ChildProcess::Clock::now() + std::chrono::seconds(30)))
        last = *line;
    return last;
}

/// The interpreter of the environment that has PREFIX/lib/python3.N/site-packages/torch.
std::string pythonAround(const fs::path& torch) {
    const fs::path python = (torch / "../../../../bin/python").lexically_normal();
    std::error_code ignored;
    return fs::exists(python, ignored) ? python.string() : "python3";
}

fs::path torchOfCheckout() {
    const fs::path setup = installedFile("scripts/setup");
    if (!setup.empty())
        for (const fs::path& python : subfolders(setup.parent_path().parent_path() / ".venv/lib"))
            if (std::error_code ignored; fs::exists(python / "site-packages/torch", ignored))
                return python / "site-packages/torch";
    return {};
}

TorchPackage firstFound() {
    TorchPackage package;
    std::vector<std::string> tried;
    const auto has = [&](const std::string& origin, const fs::path& folder, const std::string& python = {}) {
        tried.push_back(origin);
        package = packageIn(folder);
        package.python = python.empty() ? pythonAround(folder) : python;
        return !package.version.empty();
    };
    const std::string folder = environmentVariable("FUSESCOPE_TORCH_DIR");
    const std::string python = environmentVariable("FUSESCOPE_PYTHON");
    if (!folder.empty()   ? has("FUSESCOPE_TORCH_DIR=" + folder, folder)
        : !python.empty() ? has("FUSESCOPE_PYTHON=" + python, torchOfPython(python), python)
                          : has("the checkout's .venv", torchOfCheckout()) ||
                                has("python3", torchOfPython("python3"), "python3") ||
                                has("where it was at build time", build::torchFolder))
        return package;
    throw UserError(
        concat("Opening a model needs PyTorch, and there is no torch package in: ", join(tried, ", "),
               ". Run `pip install torch`, or set FUSESCOPE_PYTHON to a Python that has it."));
}

} // namespace

bool TorchPackage::isBuiltIn() const {
    return description == build::torchDescription || *build::torchDescription == '\0';
}

std::string TorchPackage::label() const {
    return concat("PyTorch ", version, " in ", folder.string());
}

std::vector<fs::path> TorchPackage::libraryFolders() const {
    std::vector<fs::path> folders{folder / "lib"};
    std::error_code ignored;
    for (const fs::path& package : subfolders(folder.parent_path() / "nvidia"))
        if (fs::is_directory(package / "lib", ignored))
            folders.push_back(package / "lib");
    // conda's package holds links into its environment, which also has a C++ runtime that suits them.
    const fs::path linked = fs::canonical(folder / "lib/libtorch_cpu.so", ignored).parent_path();
    if (fs::exists(linked / "../conda-meta", ignored))
        folders.push_back(linked);
    return folders;
}

TorchPackage findTorch() {
    TorchPackage package = firstFound();
    std::pair number{0, 0};
    char dot = 0;
    std::istringstream(package.version) >> number.first >> dot >> number.second;
    if (number < oldestVersion)
        throw UserError(concat("Fusescope needs PyTorch ", oldestVersion.first, '.', oldestVersion.second,
                               " or later, and found ", package.label(),
                               ". Set FUSESCOPE_PYTHON to a Python that has a later one."));
    return package;
}

} // namespace fusescope::capture
