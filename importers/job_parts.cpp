#include "importers/job_parts.h"

#include "core/support/error.h"
#include "core/support/text.h"
#include "importers/bundle.h"

#include <algorithm>
#include <map>

namespace fusescope::importers {

std::filesystem::path pathOfPart(const sessions::Session& part, const std::filesystem::path& output) {
    int first = INT32_MAX;
    for (const run::Run& run : part.runs)
        first = run.worldSize > 1 && run.rank >= 0 ? std::min(first, run.rank) : first;
    return first == 0 || first == INT32_MAX
               ? output
               : output.parent_path() /
                     concat(output.stem().string(), ".rank", first, output.extension().string());
}

sessions::Session joinParts(const std::vector<std::filesystem::path>& files) {
    sessions::Session job;
    std::map<int, const std::filesystem::path*> owners;
    for (const std::filesystem::path& file : files) {
        sessions::Session part = openSession(file);
        if (std::ranges::none_of(part.runs, [](const run::Run& run) { return run.rank >= 0; }))
            throw UserError(
                concat(file.string(),
                       " has no ranks, so it is no part of a job. `fusescope diff` compares two sessions."));
        for (run::Run& run : part.runs) {
            if (const auto [owner, isNew] = owners.emplace(run.rank, &file);
                run.rank >= 0 && owner->second != &file)
                throw UserError(concat(owner->second->string(), " and ", file.string(), " both have rank ",
                                       run.rank, ". Name each machine's part once."));
            if (const int other = job.runs.empty() ? 0 : job.runs.front().worldSize;
                other > 0 && run.worldSize > 0 && other != run.worldSize)
                throw UserError(concat(file.string(), " is of a job of ", run.worldSize, " ranks, and ",
                                       files.front().string(), " of one of ", other, '.'));
            run.label =
                run.label.empty() && run.rank >= 0 ? concat(run.name, ", rank ", run.rank) : run.label;
            job.runs.push_back(std::move(run));
        }
    }
    std::ranges::stable_sort(job.runs, {},
                             [](const run::Run& run) { return std::pair(run.setup.isTry, run.rank); });
    return job;
}

} // namespace fusescope::importers
