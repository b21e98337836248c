#include "importers/nsight_counters.h"

#include "core/support/byte_stream.h"
#include "core/support/error.h"
#include "core/support/text.h"
#include "importers/nsight_csv.h"
#include "importers/run_assembler.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <filesystem>
#include <map>
#include <numeric>
#include <regex>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace fusescope::importers {
namespace {

constexpr std::size_t mostCounterBytes = 500'000'000;

enum Metric {
    Duration,
    TensorPipe,
    MemoryThroughput,
    ComputeThroughput,
    AchievedOccupancy,
    TensorInstructions,
    Metrics
};
using Values = std::array<double, Metrics>; ///< Negative where one was not collected.

/// A metric's names over the versions and pages, the one to ask for first.
const std::array<std::vector<std::string_view>, TensorInstructions> metricNames{{
    {"gpu__time_duration.sum", "Duration", "gpu__time_duration.avg"},
    {"sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_active"},
    {"gpu__compute_memory_throughput.avg.pct_of_peak_sustained_elapsed", "Memory Throughput", "Memory [%]"},
    {"sm__throughput.avg.pct_of_peak_sustained_elapsed", "Compute (SM) Throughput", "Compute (SM) [%]",
     "SM [%]"},
    {"sm__warps_active.avg.pct_of_peak_sustained_active", "Achieved Occupancy"},
}};

/// Metrics if it is none of them.
Metric metricOf(std::string_view name) {
    // Each architecture has its own tensor pipes, and any of them will do.
    if ((contains(name, "pipe_tensor") && contains(name, ".avg.pct_of_peak")) || name.starts_with("Tensor ("))
        return TensorPipe;
    if (contains(name, "__inst_executed_pipe_tensor") && !contains(name, "pct") && !contains(name, ".per_") &&
        !contains(name, "peak"))
        return TensorInstructions;
    const auto isIt = [&](const auto& names) { return std::ranges::count(names, name) > 0; };
    const auto found = std::ranges::find_if(metricNames, isIt);
    return found == metricNames.end() ? Metrics : static_cast<Metric>(found - metricNames.begin());
}

/// A count of one kind of instruction says nothing of a kernel that would use another kind.
bool countsItsKind(std::string_view metric, const ProfiledLaunch& launch) {
    const std::string kernel = lowerCase(launch.kernel);
    const auto has = [&](std::initializer_list<std::string_view> words) {
        return std::ranges::any_of(words, [&](std::string_view word) { return contains(kernel, word); });
    };
    const char* kind = has({"gmma", "nvjet", "warpgroup"}) || launch.computeMajor >= 9 ? "gmma"
                       : has({"i8", "imma", "int8", "s8_"})                            ? "imma"
                       : has({"dgemm", "d884", "f64", "dmma"})                         ? "dmma"
                                                                                       : "hmma";
    const std::string_view name = metric.substr(0, metric.find('.'));
    return name.ends_with("pipe_tensor") || name.ends_with(kind);
}

Values valuesOf(const ProfiledLaunch& launch) {
    Values values{};
    values.fill(-1);
    for (const auto& [name, unit, value] : launch.readings) {
        const Metric metric = metricOf(name);
        const double scale = metric != Duration || unit.starts_with('n') ? 1
                             : unit.starts_with('s')                     ? 1e9
                             : unit.starts_with('m')                     ? 1e6
                                                                         : 1e3;
        const bool counts = metric == TensorInstructions ? value > 0 || countsItsKind(name, launch)
                                                         : metric == Duration || unit == "%";
        if (counts)
            values.at(metric) = std::max(values.at(metric), std::clamp(value * scale, 0.0, 1e13));
    }
    return values;
}

/// Tools print one kernel differently: with or without namespaces, casts and parameters, and true as 1.
std::string spellingOf(std::string_view kernel) {
    static const std::regex noise(
        R"(\(anonymous namespace\)::|<?unnamed>::|\w+::|\((int|bool|unsigned int|unsigned long|long)\)|\bvoid\b|\s)");
    static const std::regex truth(R"(\btrue\b)");
    static const std::regex falsehood(R"(\bfalse\b)");
    std::string text = std::regex_replace(std::string(kernel.substr(0, 4000)), noise, "");
    text = std::regex_replace(std::regex_replace(text, truth, "1"), falsehood, "0");
    int depth = 0;
    return {text.begin(), std::ranges::find_if(text, [&](char letter) {
                depth += letter == '<' ? 1 : letter == '>' ? -1 : 0;
                return letter == '(' && depth == 0;
            })};
}

} // namespace

run::Run importCounters(const std::filesystem::path& file) {
    std::string text;
    ByteStream stream(file);
    for (std::array<char, 1 << 16> piece{}; const std::size_t size = stream.read(piece.data(), piece.size());)
        if (text.append(piece.data(), size).size() > mostCounterBytes)
            throw UserError(concat("it is over the limit of ", formatBytes(mostCounterBytes),
                                   ". Profile fewer launches"));
    if (!stream.damage().empty())
        throw UserError(stream.damage());
    if (contains(text, "ERR_NVGPUCTRPERM"))
        throw UserError("the driver lets only administrators read the GPU's counters. Run ncu with sudo, or "
                        "have the nvidia "
                        "module loaded with NVreg_RestrictProfilingToAdminUsers=0");
    const auto [launches, doubt] =
        readCounterTable(text, [](std::string_view name) { return metricOf(name) != Metrics; });
    RunAssembler assembler(file);
    std::map<std::string, std::array<std::vector<double>, Metrics>> samples;
    std::int64_t clock = 0;
    for (const ProfiledLaunch& launch : launches) {
        const Values values = valuesOf(launch);
        if (launch.readings.empty())
            continue;
        for (int metric = 0; metric < Metrics; ++metric)
            if (values.at(metric) >= 0)
                samples[launch.kernel].at(metric).push_back(values.at(metric));
        const std::int64_t start =
            std::exchange(clock, clock + std::llround(std::max(values[Duration], 0.0)));
        assembler.add({{.start = start,
                        .end = clock,
                        .name = assembler.builder().name(launch.kernel),
                        .track = assembler.stream(0, 0),
                        .launch = assembler.builder().launch({}),
                        .kind = run::EventKind::Kernel}});
    }
    if (assembler.empty())
        throw UserError("it holds no kernel with a time or a counter that Fusescope reads. Write it with: "
                        "ncu --csv --metrics " +
                        countersWanted());
    run::Run run = assembler.finish(0).finish();
    run.environment["source"] = "Nsight Compute";
    run.warnings.add(
        "Nsight Compute runs each kernel alone and does not say when, so they are shown end to end.");
    if (!doubt.empty())
        run.warnings.add(doubt);
    for (const auto& [kernel, lists] : samples) {
        Values means{};
        std::ranges::transform(lists, means.begin(), [](const std::vector<double>& list) {
            return list.empty()
                       ? -1
                       : std::accumulate(list.begin(), list.end(), 0.0) / static_cast<double>(list.size());
        });
        run.trace.kernels.add(
            {kernel, "",
             static_cast<int>(
                 std::ranges::max(lists, {}, [](const auto& list) { return list.size(); }).size()),
             std::llround(std::max(means[Duration], 0.0)), means[TensorPipe], means[MemoryThroughput],
             means[ComputeThroughput], means[AchievedOccupancy], means[TensorInstructions] >= 0,
             std::llround(std::ceil(std::max(means[TensorInstructions], 0.0)))});
    }
    return run;
}

int addCounters(const run::Run& counters, run::Run& run) {
    std::set<std::string> kernels;
    for (const run::Event& event : run.trace.events)
        if (event.kind == run::EventKind::Kernel)
            kernels.insert(run.trace.names[event.name]);
    for (const ir::Group& group : run.program.groups)
        kernels.insert(group.kernel);

    int matched = 0;
    // A name that says less counts only where it fits one kernel on each side.
    const std::array<std::string (*)(std::string_view), 3> spellings{
        [](std::string_view name) { return std::string(name); }, spellingOf,
        [](std::string_view name) { return std::string(split(spellingOf(name), '<').front()); }};
    std::set<const run::KernelFacts*> used;
    for (const auto spell : spellings) {
        std::map<std::string, std::pair<std::vector<std::string>, std::vector<const run::KernelFacts*>>>
            bySpelling;
        for (const std::string& kernel : kernels)
            bySpelling[spell(kernel)].first.push_back(kernel);
        // A name with its template's arguments has said which instance it is, and stands for no other.
        for (const run::KernelFacts& facts : counters.trace.kernels)
            if (!used.contains(&facts) &&
                (spell != spellings.back() || !contains(spellingOf(facts.kernel), "<")))
                bySpelling[spell(facts.kernel)].second.push_back(&facts);
        for (const auto& [spelling, sides] : bySpelling) {
            if (sides.first.size() != 1 || sides.second.size() != 1)
                continue;
            Table<run::KernelFacts>& known = run.trace.kernels;
            const Id old =
                static_cast<Id>(std::ranges::find(known, sides.first[0], &run::KernelFacts::kernel) -
                                known.begin()) +
                1;
            run::KernelFacts& row = known[known.has(old) ? old : known.add({})];
            const std::string instruction = row.instruction;
            row = *sides.second[0];
            std::tie(row.kernel, row.instruction) = std::pair(sides.first[0], instruction);
            used.insert(sides.second[0]);
            kernels.erase(row.kernel);
            ++matched;
        }
    }
    return matched;
}

std::string countersWanted() {
    std::vector<std::string_view> names;
    std::ranges::transform(metricNames, std::back_inserter(names),
                           [](const auto& each) { return each.front(); });
    return join(names, ",");
}

} // namespace fusescope::importers
