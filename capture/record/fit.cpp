#include "capture/record/fit.h"

#include "core/profiler/memory_log.h"
#include "core/run/gpu_models.h"
#include "core/support/temporary_folder.h"
#include "core/support/text.h"
#include "importers/recorded_log.h"

#include <sched.h>

#include <algorithm>
#include <future>

namespace fusescope::capture {
namespace {

/// Adam makes its state in the first, and the second is the first that holds all of it.
constexpr int optimizerStepsTried = 3;
constexpr int mostTriesAtOnce = 4;

struct Try {
    std::shared_ptr<TemporaryFolder> folder = std::make_shared<TemporaryFolder>();
    std::filesystem::path log; ///< Of the process that ran out of memory, or else that took the most.
    std::int64_t peakBytes = 0;
    std::int64_t reservedBytes = 0;
    bool ranOut = false;
};

std::vector<std::string> withValue(std::vector<std::string> command, std::int64_t value) {
    for (std::string& word : command)
        for (std::size_t at = word.find("{}"); at != std::string::npos; at = word.find("{}", at))
            word.replace(at, 2, concat(value));
    return command;
}

std::int64_t peakOf(const profiler::MemoryLog& log) {
    std::int64_t peak = 0;
    for (const run::MemorySpan& moment : log.spans) {
        std::map<int, std::int64_t> inUse;
        for (const profiler::Block& block : log.blocks)
            if (block.start <= moment.end && moment.end < block.end)
                peak = std::max(peak, inUse[block.device] += block.bytes);
    }
    return peak;
}

Try tryValue(const std::vector<std::string>& command, std::int64_t value, const RecordOptions& options,
             const std::atomic<bool>& cancel) {
    constexpr std::size_t keptBytes = 1500;
    Try result;
    const std::filesystem::path folder = *result.folder / "";
    std::string said;
    ChildProcess program(recordedCommandLine(withValue(command, value), folder, options),
                         recordingEnvironment(folder, options), [&](std::string_view text) {
                             said += text;
                             said.erase(0, said.size() - std::min(said.size(), keptBytes));
                         });
    program.closeInput();
    while (!program.exit() && !cancel)
        program.readLine(ChildProcess::Clock::now() + std::chrono::milliseconds(100));
    if (cancel)
        throw UserError("The search was interrupted.");
    for (const std::filesystem::directory_entry& entry : std::filesystem::directory_iterator(folder)) {
        const profiler::MemoryLog log = profiler::MemoryLog::read(entry.path() / "memory.bin");
        if (const std::pair own(!log.refusals.empty(), peakOf(log));
            own > std::pair(result.ranOut, result.peakBytes)) {
            std::tie(result.ranOut, result.peakBytes) = own;
            result.log = entry.path();
        }
        for (const run::Reservation& reservation : log.reservations)
            result.reservedBytes = std::max(result.reservedBytes, reservation.bytes);
    }
    const CaptureResult ending = resultOf(program.exit().value_or(ChildProcess::Exit()));
    if (!result.ranOut && ending.outcome != run::Outcome::Completed)
        throw ProgramFailed(concat("With ", value,
                                   " for {}, the program failed, and not for want of GPU memory. ",
                                   ending.error, " It last printed:\n", trim(said)));
    if (result.log.empty())
        throw UserError(
            "The program ran no module and no optimizer on the GPU, so there is nothing to fit. Any "
            "other loop can mark its steps with fusescope.step().");
    return result;
}

int triesAtOnce() {
    cpu_set_t cores;
    return ::sched_getaffinity(0, sizeof cores, &cores) == 0
               ? std::clamp(CPU_COUNT(&cores), 1, mostTriesAtOnce)
               : 1;
}

} // namespace

std::vector<Allowance> allowancesFor(const VirtualGpu& gpu) {
    std::vector<Allowance> allowances{{"context", "CUDA's context and the libraries' kernels", 768},
                                      {"workspaces", "cuDNN's workspaces", 256}};
    if (gpu.worldSize > 1)
        allowances.push_back({"nccl", "NCCL's buffers", 1024});
    return allowances;
}

Fit findLargestFit(const std::vector<std::string>& command, std::int64_t first, std::int64_t last,
                   RecordOptions options, const CaptureCallbacks& callbacks,
                   const std::atomic<bool>& cancel) {
    for (const Allowance& allowance : allowancesFor(options.gpu))
        options.gpu.withheldMebibytes += allowance.mebibytes;
    options.mostOptimizerSteps = options.mostSteps == 0 ? optimizerStepsTried : 0;
    const run::GpuModel* named = run::findGpuModel(options.gpu.name);
    const int room =
        (named != nullptr ? *named : run::gpuModels.front()).memoryMebibytes - options.gpu.withheldMebibytes;
    FitSearch search(first, last, std::int64_t{room} << 20);
    RecordOptions unlimited = options;
    unlimited.gpu.withheldMebibytes = -1'000'000;
    std::map<std::int64_t, Try> tries;
    for (std::vector<std::int64_t> values; !(values = search.next(triesAtOnce())).empty();) {
        callbacks.progress(concat("Trying ", join(values, ", ")));
        const bool isScouting = search.isScouting();
        std::vector<std::future<Try>> running;
        running.reserve(values.size());
        for (const std::int64_t value : values)
            running.push_back(std::async(std::launch::async, [&, value] {
                return tryValue(command, value, isScouting ? unlimited : options, cancel);
            }));
        for (std::size_t at = 0; at < values.size(); ++at) {
            const Try& done = tries[values[at]] = running[at].get();
            const std::optional<std::int64_t> peak =
                done.ranOut ? std::nullopt : std::optional(done.peakBytes);
            isScouting ? search.noteScout(values[at], peak, done.reservedBytes)
                       : search.note(values[at], peak);
        }
    }
    const Try& shown = tries.at(search.largestFitting().value_or(first));
    run::Run run = importers::readRecordedLog(shown.log).value_or(run::Run());
    run.outcome = shown.ranOut ? run::Outcome::Raised : run::Outcome::Completed;
    addNotices(*shown.folder / "", run);
    return {std::move(search), std::move(run)};
}

} // namespace fusescope::capture
