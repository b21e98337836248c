#pragma once

#include <string>
#include <string_view>
#include <vector>

/// Nsight Compute's CSV, in its long layout with a row for each metric, or its raw one with a row for each
/// launch. A spreadsheet may have moved its columns, sorted its rows and rewritten its numbers.
namespace fusescope::importers {

bool holdsCounters(std::string_view text);

struct ProfiledLaunch {
    struct Reading {
        std::string metric;
        std::string unit;
        double value = 0;
    };

    std::string kernel;
    int computeMajor = 0; ///< 0 where the file does not say.
    std::vector<Reading> readings;
};

struct CounterTable {
    std::vector<ProfiledLaunch> launches;
    std::string doubt; ///< A sentence, if its numbers could be read in two ways.
};

/// Keeps the metrics that are wanted. Throws UserError, with a clause that says why.
CounterTable readCounterTable(std::string_view text, bool (*isWanted)(std::string_view metric));

} // namespace fusescope::importers
