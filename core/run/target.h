#pragma once

#include <string>

namespace fusescope::run {

/// What is captured.
struct Target {
    std::string path;  ///< A model's file, or with an entry a Python module: "torchvision.models".
    std::string entry; ///< What follows the colon in "model.py:Net(width=64)".

    /// As it is typed. A file whose whole name this is comes first.
    static Target parse(const std::string& text);
    std::string text() const;
    /// What a run of it is called.
    std::string title() const;
    /// For naming its session: "model", "resnet18".
    std::string stem() const;
    bool isModule() const { return !entry.empty() && !path.ends_with(".py"); }
    bool operator==(const Target&) const = default;
};

} // namespace fusescope::run
