#pragma once

#include "core/analysis/gate.h"

#include <filesystem>
#include <ostream>

/// A Footprint as a small file for a repository: see docs/ci.md.
namespace fusescope::reports {

void writeBaseline(const analysis::Footprint& footprint, std::ostream& out);
/// Nothing for a file of another kind. Throws UserError for one that is damaged.
std::optional<analysis::Footprint> readBaseline(const std::filesystem::path& file);

/// What `diff` prints where a side is a baseline, and for a pull request.
struct FootprintDiff {
    const analysis::Footprint& a;
    const analysis::Footprint& b;
    const analysis::Ruling& ruling;

    void printText(std::ostream& out) const;
    void printJson(std::ostream& out) const;
    void printMarkdown(bool isJudged, std::ostream& out) const;
};

} // namespace fusescope::reports
