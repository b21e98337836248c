#include "core/analysis/job.h"
#include "core/support/error.h"
#include "core/support/text.h"
#include "importers/importers.h"
#include "tests/fuzz/target.h"
#include "tests/fuzz/use_run.h"

namespace fusescope::fuzz {

/// The flight recorder's dumps of a job's ranks, with a record separator between them.
void tryInput(std::string_view input) {
    constexpr std::size_t mostRanks = 4;
    std::vector<run::Run> ranks;
    for (const std::string_view dump : split(input, '\x1e')) {
        try {
            ranks.push_back(importers::importFlightDump(scratchFile(dump)));
        } catch (const UserError&) {
            break;
        }
        ranks.back().rank = static_cast<int>(ranks.size()) - 1;
        useRun(ranks.back());
        if (ranks.size() == mostRanks)
            break;
    }
    const analysis::Job job(ranks);
    require(job.places().size() <= ranks.size(), "no rank is in two places");
}

} // namespace fusescope::fuzz
