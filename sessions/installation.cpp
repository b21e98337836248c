#include "sessions/installation.h"

#include "build_info.h"
#include "core/support/error.h"
#include "core/support/text.h"
#include "sessions/child_process.h"

#include <algorithm>
#include <fstream>

namespace fusescope::sessions {
namespace {

namespace fs = std::filesystem;

std::string variable(const char* name) {
    const char* value = std::getenv(name);
    return value ? value : "";
}

std::vector<fs::path> subfolders(const fs::path& folder) {
    std::error_code ignored;
    std::vector<fs::path> found(fs::directory_iterator(folder, ignored), fs::directory_iterator());
    std::ranges::sort(found);
    return found;
}

/// Empty if the folder is not a torch package.
std::string versionIn(const fs::path& torch) {
    if (torch.empty())
        return {};
    std::ifstream file(torch / "version.py");
    for (std::string line; std::getline(file, line);) {
        std::ranges::replace(line, '"', '\'');
        const auto pieces = split(line, '\'');
        if (line.starts_with("__version__") && pieces.size() >= 3)
            return std::string(pieces[1]);
    }
    return {};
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

fs::path torchOfCheckout() {
    for (fs::path folder = programFolder(); folder.has_relative_path(); folder = folder.parent_path()) {
        std::error_code ignored;
        if (!fs::exists(folder / "scripts/setup", ignored))
            continue;
        for (const fs::path& python : subfolders(folder / ".venv/lib"))
            if (fs::exists(python / "site-packages/torch", ignored))
                return python / "site-packages/torch";
    }
    return {};
}

/// The first torch of the right version. One that the user named is the only one tried.
fs::path findTorch() {
    const std::string wanted = build::torchVersion;
    std::string tried;
    const auto suits = [&](const std::string& origin, const fs::path& torch) {
        const std::string found = versionIn(torch);
        tried +=
            concat("\n    ", origin, ": ",
                   found.empty() ? "no torch package" : concat("PyTorch ", found, " in ", torch.string()));
        return !found.empty() && (wanted.empty() || found == wanted);
    };
    const std::string folder = variable("FUSESCOPE_TORCH_DIR");
    const std::string python = variable("FUSESCOPE_PYTHON");
    if (!folder.empty()) {
        if (suits("FUSESCOPE_TORCH_DIR=" + folder, folder))
            return folder;
    } else if (!python.empty()) {
        if (fs::path torch = torchOfPython(python); suits("FUSESCOPE_PYTHON=" + python, torch))
            return torch;
    } else {
        if (fs::path torch = torchOfCheckout(); suits("the checkout's .venv", torch))
            return torch;
        if (fs::path torch = torchOfPython("python3"); suits("python3", torch))
            return torch;
        if (suits("where it was at build time", build::torchFolder))
            return build::torchFolder;
    }
    throw UserError(concat(
        "Opening a model needs PyTorch ", wanted, ", which this Fusescope was built for. Tried:", tried,
        "\nSet FUSESCOPE_PYTHON to a Python that has that version. To use another version, build "
        "Fusescope again with FUSESCOPE_PYTHON set to its Python."));
}

} // namespace

std::string version() {
    return build::version;
}

fs::path programFolder() {
    return fs::read_symlink("/proc/self/exe").parent_path();
}

fs::path workerPath() {
    const std::string named = variable("FUSESCOPE_WORKER");
    return named.empty() ? programFolder() / "fusescope-capture" : fs::absolute(named);
}

std::vector<fs::path> torchLibraryFolders() {
    const fs::path torch = fs::canonical(findTorch());
    std::vector<fs::path> folders{torch / "lib"};
    std::error_code ignored;
    for (const fs::path& package : subfolders(torch.parent_path() / "nvidia"))
        if (fs::is_directory(package / "lib", ignored))
            folders.push_back(package / "lib");
    return folders;
}

} // namespace fusescope::sessions
