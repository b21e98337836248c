#pragma once

#include "core/analysis/common/finding.h"
#include "core/run/request.h"
#include "core/run/run.h"

#include <span>
#include <string>

namespace fusescope::analysis {

using run::Setting;

/// "the fusion strategy dynamic:20", "a frozen model"
std::string settingInWords(const Setting& setting);
/// The request with that setting too. Throws UserError if they do not combine.
run::Request withSetting(run::Request request, const Setting& setting);

/// Each different setting that the findings advise, with the position of the first run that does.
std::vector<std::pair<Setting, std::size_t>> advisedSettings(std::span<const run::Run> runs);
/// Of a second recording's runs, the one that is the same process as `before`, marked as a try. Throws
/// UserError if it has none.
run::Run tryOf(const run::Run& before, std::vector<run::Run> again, const Setting& setting);

/// What came of running a model again, with another setting or after an edit.
struct Trial {
    Trial(const run::Run& before, const run::Run& after);

    std::string change;   ///< "With dynamic shapes", "After the edit"
    std::string sentence; ///< That, whether the findings went, and whether the results still agree.
    std::string python;   ///< The lines that apply the settings which differ.
};

/// The earlier run that this one is a second try of, or null: the latest that differs in at most one setting,
/// or else the closest.
const run::Run* runBefore(std::span<const run::Run> runs, const run::Run& run);

} // namespace fusescope::analysis
