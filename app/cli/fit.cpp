#include "capture/record/fit.h"

#include "app/cli/commands.h"
#include "app/cli/terminal.h"
#include "core/run/gpu_models.h"
#include "core/support/text.h"
#include "reports/data/memory_json.h"
#include "reports/text/memory.h"
#include "reports/text/report.h"

#include <iostream>

namespace fusescope::app {
namespace {

using reports::Json;

const run::GpuModel& gpuOf(const CommandLine& line) {
    const run::GpuModel* named = run::findGpuModel(line.recording.gpu.name);
    return named != nullptr ? *named : run::gpuModels.front();
}

void printFitAsJson(const capture::Fit& found, const CommandLine& line) {
    const auto numberOrNull = [](std::optional<std::int64_t> number) {
        return number ? Json(*number) : Json();
    };
    Json allowances = Json::object();
    for (const capture::Allowance& allowance : capture::allowancesFor(line.recording.gpu))
        allowances[allowance.key] = std::int64_t{allowance.mebibytes} << 20;
    Json tried = Json::array();
    for (const auto& [value, result] : found.search.tried())
        tried.push_back({{"value", value},
                         {"fits", result.fits},
                         {"peak_allocated_bytes", numberOrNull(result.peakBytes)}});
    const Json all{{"largest", numberOrNull(found.search.largestFitting())},
                   {"smallest_failing", numberOrNull(found.search.smallestFailing())},
                   {"gpu", gpuOf(line).name},
                   {"allowance_bytes", allowances},
                   {"tried", tried},
                   {"warnings", std::vector(found.run.warnings.begin(), found.run.warnings.end())},
                   {"memory", reports::memoryOf(found.run)}};
    std::cout << all.dump(2, ' ', false, Json::error_handler_t::replace) << '\n';
}

void printFit(const capture::Fit& found, const CommandLine& line) {
    const std::optional<std::int64_t> largest = found.search.largestFitting();
    const std::optional<std::int64_t> failing = found.search.smallestFailing();
    std::vector<std::string> allowances;
    for (const capture::Allowance& allowance : capture::allowancesFor(line.recording.gpu))
        allowances.push_back(
            concat(formatMemory(std::int64_t{allowance.mebibytes} << 20), " for ", allowance.words));
    const std::string answer =
        !largest  ? concat("Not even ", line.fitFrom, " fits on the ", gpuOf(line).title, '.')
        : failing ? concat("The largest that fits on the ", gpuOf(line).title, " is ", *largest, ". With ",
                           *failing, " it runs out of memory.")
                  : concat("Even ", *largest, ", the end of the range, fits on the ", gpuOf(line).title, '.');
    std::cout << answer << '\n';
    reports::printWrapped(
        concat("This ran on a virtual GPU. It keeps headroom for what only a real one uses: ",
               join(allowances, "; "), '.'),
        std::cout, 0);
    for (const std::string& warning : found.run.warnings)
        reports::printWrapped("Warning: " + warning, std::cout, 0);
    if (!largest)
        reports::printFailures(found.run, std::cout << '\n');
    reports::printMemory(found.run, std::cout);
}

} // namespace

ExitStatus fit(const CommandLine& line) try {
    StatusLine status;
    const capture::Fit found = capture::findLargestFit(
        line.recorded, line.fitFrom, line.fitTo, line.recording,
        {.progress = [&](const std::string& text) { status.show(text); }}, catchInterrupts());
    status.clear();
    line.json ? printFitAsJson(found, line) : printFit(found, line);
    return found.search.largestFitting() ? Done : ModelFailed;
} catch (const capture::ProgramFailed& failure) {
    std::cerr << "fusescope: " << printable(failure.what()) << '\n';
    return ModelFailed;
}

} // namespace fusescope::app
