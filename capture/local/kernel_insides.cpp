// What needs a run of its own, since the profiler that records the timeline holds CUPTI.

#include "capture/local/machine_code.h"
#include "capture/local/recording.h"
#include "capture/protocol/protocol.h"
#include "core/analysis/names/kernels.h"
#include "core/analysis/sums/cache.h"
#include "core/support/error.h"
#include "core/support/text.h"
#include "importers/nsight_counters.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <set>
#include <string>

namespace fusescope::capture {
namespace {

constexpr std::size_t mostKernelsCounted = 8;

/// Takes a fresh worker to where the model has settled, and makes one more call.
void runUntilSettled(const Job& job, const run::Run& run) {
    Worker worker(job);
    worker.open("time");
    const auto call = [&](const std::string& spec, bool isCounted) {
        worker.ask({{"request", "time"},
                    {"inputs", protocol::inputsToJson(spec)},
                    {"calls", 1},
                    {"settled", false},
                    {"counted", isCounted}});
    };
    for (const std::string& spec : warmUpCalls(run))
        call(spec, false);
    call(run.trace.calls[run.trace.calls.size()].inputs, true);
    worker.close(std::chrono::minutes(1));
}

std::string patternOfLongestKernels(const run::Run& run) {
    std::set<std::string> names;
    for (const analysis::Statistics& row :
         analysis::sumsOver(run, analysis::usualScope(run)).of(analysis::Subject::Kernels)) {
        const std::string name = analysis::kernelFunction(run.trace.names[row.name]);
        if (row.kind == run::EventKind::Kernel && names.size() < mostKernelsCounted && !name.empty())
            names.insert(name);
    }
    // Only whole names: cuBLAS has one that is just "kernel", which ends most others and is CUTLASS's
    // namespace.
    return concat("regex:(^|[^A-Za-z0-9_])(", join(names, "|"), ")([^A-Za-z0-9_:]|$)");
}

void readCounters(Job job, run::Run& run) {
    job.report("Reading hardware counters");
    std::filesystem::remove_all(job.scratch /
                                "modules"); // Or the worker would ask for CUPTI, which Nsight Compute holds.
    const std::filesystem::path file = job.scratch / "counters.csv";
    job.commandPrefix = {"ncu",
                         "--csv",
                         "--page",
                         "raw",
                         "--log-file",
                         file,
                         "--metrics",
                         importers::countersWanted(),
                         "--profile-from-start",
                         "off",
                         "--kernel-name-base",
                         "demangled",
                         "--kernel-name",
                         patternOfLongestKernels(run),
                         "--launch-count",
                         "200"};
    std::string failure;
    try {
        runUntilSettled(job, run);
    } catch (const CaptureEnded& ended) {
        failure = ended.what(); // Nsight Compute's own log says more, if it has anything.
    }
    try {
        if (importers::addCounters(importers::importCounters(file), run) == 0)
            throw UserError("Nsight Compute saw none of this run's kernels");
    } catch (const UserError& error) {
        run.warnings.add(concat("No counters were read: ", error.what(), ". ", failure));
        job.print(run.warnings[run.warnings.size()] + '\n');
    }
}

} // namespace

void lookInsideKernels(const Job& job, run::Run& run) {
    if (run.outcome != run::Outcome::Completed || run.trace.calls.empty())
        return;
    if (!run.gpuMeasured) {
        if (job.request.counters)
            run.warnings.add("No counters were read, since the model did not run on a GPU.");
        return;
    }
    try {
        if (usesCompile(job) && hasUnknownMatrixKernel(run)) {
            job.report("Reading the libraries' machine code");
            runUntilSettled(job, run);
        }
    } catch (const CaptureEnded&) { // NOLINT(bugprone-empty-catch): what their instructions would tell stays
                                    // unknown.
    }
    readLibraryInstructions(job.scratch / "modules", findTorch(), run);
    if (job.request.counters)
        readCounters(job, run);
}

} // namespace fusescope::capture
