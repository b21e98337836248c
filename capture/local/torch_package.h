#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace fusescope::capture {

/// An installed `torch` package, whose LibTorch runs the models.
struct TorchPackage {
    std::filesystem::path folder;
    std::string version; ///< "2.11.0+cu130"
    /// Its version.py, which also tells apart builds of one version.
    std::string description;
    std::string python; ///< An interpreter that imports it.

    /// Whether the worker beside this program was built against it.
    bool isBuiltIn() const;
    /// "PyTorch 2.11.0+cu130 in FOLDER"
    std::string label() const;
    /// What a worker needs in LD_LIBRARY_PATH.
    std::vector<std::filesystem::path> libraryFolders() const;
};

/// The one that the user named, or else the first of the checkout's, python3's and the build's. Throws
/// UserError if there is none, or it is too old.
TorchPackage findTorch();

} // namespace fusescope::capture
