#include "importers/nsight_counters.h"

#include "core/support/byte_stream.h"
#include "core/support/error.h"
#include "core/support/text.h"
#include "core/support/unicode.h"
#include "importers/run_assembler.h"
#include "importers/trace_event.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <filesystem>
#include <iomanip>
#include <map>
#include <numeric>
#include <regex>
#include <set>
#include <sstream>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace fusescope::importers {
namespace {

constexpr std::size_t mostCounterBytes = 500'000'000;

enum Metric { Duration, TensorPipe, MemoryThroughput, ComputeThroughput, AchievedOccupancy, Metrics };

/// A metric's names over the versions and pages, the one to ask for first.
const std::array<std::vector<std::string_view>, Metrics> metricNames{{
    {"gpu__time_duration.sum", "Duration", "gpu__time_duration.avg"},
    {"sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_active"},
    {"gpu__compute_memory_throughput.avg.pct_of_peak_sustained_elapsed", "Memory Throughput", "Memory [%]"},
    {"sm__throughput.avg.pct_of_peak_sustained_elapsed", "Compute (SM) Throughput", "Compute (SM) [%]",
     "SM [%]"},
    {"sm__warps_active.avg.pct_of_peak_sustained_active", "Achieved Occupancy"},
}};

using Cells = std::vector<std::string>;

/// Nsight Compute quotes every cell, and a spreadsheet only those that need it.
Cells cellsOf(std::string_view line, char separator) {
    std::istringstream in{std::string(line)};
    Cells cells;
    do {
        std::string& cell = cells.emplace_back();
        for (std::string piece; in.peek() == '"' && in >> std::quoted(piece, '"', '\0');)
            cell += piece + (in.peek() == '"' ? "\"" : "");
        std::string rest;
        std::getline(in, rest, separator);
        cell += trim(rest);
    } while (in.good());
    return cells;
}

struct Reading {
    Metric metric;
    std::string unit;
    std::string value;
};

struct ProfiledLaunch {
    std::string kernel;
    std::vector<Reading> readings;
};

void note(ProfiledLaunch& launch, std::string_view name, const std::string& unit, const std::string& value) {
    // Each architecture has its own tensor pipes, and any of them will do.
    const bool isTensorPipe =
        (contains(name, "pipe_tensor") && contains(name, ".avg.pct_of_peak")) || name.starts_with("Tensor (");
    for (int metric = 0; metric < Metrics; ++metric)
        if ((std::ranges::count(metricNames.at(metric), name) > 0 ||
             (metric == TensorPipe && isTensorPipe)) &&
            (metric == Duration || unit == "%") && std::ranges::any_of(value, isDigit))
            launch.readings.push_back({static_cast<Metric>(metric), unit, value});
}

std::vector<ProfiledLaunch> readLaunches(std::string_view text) {
    std::vector<ProfiledLaunch> launches;
    Cells header;
    Cells units;
    char separator = ',';
    std::string previous;
    for (const std::string_view line : split(text, '\n')) {
        if (holdsCounters(line)) {
            separator = line[line.find_first_of(",;\t")];
            header = cellsOf(line, separator);
            previous.clear();
            continue;
        }
        const Cells cells = header.empty() || line.starts_with("==") ? Cells() : cellsOf(line, separator);
        const auto cell = [&](std::string_view name) {
            const auto at = static_cast<std::size_t>(std::ranges::find(header, name) - header.begin());
            return at < std::min(header.size(), cells.size()) ? cells[at] : std::string();
        };
        if (cells.size() > 1 && cell("Kernel Name").empty() && cell("ID").empty())
            units = cells;
        // The program's own output may lie between the rows, and the last may be cut short.
        if (cell("Kernel Name").empty() || !wholeNumber(cell("ID")) || std::ranges::count(line, '"') % 2 == 1)
            continue;
        if (std::exchange(previous, cell("ID")) != cell("ID"))
            launches.push_back({cell("Kernel Name")});
        note(launches.back(), cell("Metric Name"), cell("Metric Unit"), cell("Metric Value"));
        for (std::size_t at = 0; at < std::min({header.size(), cells.size(), units.size()}); ++at)
            note(launches.back(), header[at], units[at], cells[at]);
    }
    return launches;
}

/// Numbers are in the user's locale. A percentage has no thousands, so it shows which mark is the decimal
/// one.
char decimalMarkOf(const std::vector<ProfiledLaunch>& launches) {
    for (const ProfiledLaunch& launch : launches)
        for (const Reading& reading : launch.readings)
            if (const std::size_t mark = reading.value.find_last_of(".,");
                mark != std::string::npos && (reading.metric != Duration || reading.value.size() - mark != 4))
                return reading.value[mark];
    return '.';
}

double valueOf(const Reading& reading, char decimalMark) {
    std::string digits;
    for (const char letter : reading.value)
        if (isDigit(letter) || letter == decimalMark || contains("eE+-", std::string_view(&letter, 1)))
            digits += letter == decimalMark ? '.' : letter;
    double value = 0;
    std::from_chars(digits.data(), digits.data() + digits.size(), value);
    const std::string& unit = reading.unit;
    const double scale = reading.metric != Duration || unit.starts_with('n') ? 1
                         : unit.starts_with('s')                             ? 1e9
                         : unit.starts_with('m')                             ? 1e6
                                                                             : 1e3;
    return std::clamp(value * scale, 0.0, 1e13);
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

bool holdsCounters(std::string_view text) {
    for (std::size_t at = text.find("Kernel Name"); at != text.npos; at = text.find("Kernel Name", at + 1)) {
        const std::string_view line = text.substr(text.rfind('\n', at) + 1);
        if ((line.starts_with("\"ID\"") || line.starts_with("ID")) && line.find_first_of(",;\t") < 5)
            return true;
    }
    return false;
}

run::Run importCounters(const std::filesystem::path& file) {
    std::string text;
    ByteStream stream(file);
    for (std::array<char, 1 << 16> piece{}; const std::size_t size = stream.read(piece.data(), piece.size());)
        if (text.append(piece.data(), size).size() > mostCounterBytes)
            throw UserError(concat("it is over the limit of ", formatBytes(mostCounterBytes),
                                   ". Profile fewer launches"));
    text = isUtf16(text) ? utf8OfUtf16(text) : std::string(withoutByteOrderMark(text));
    if (contains(text, "ERR_NVGPUCTRPERM"))
        throw UserError("the driver lets only administrators read the GPU's counters. Run ncu with sudo, or "
                        "have the nvidia "
                        "module loaded with NVreg_RestrictProfilingToAdminUsers=0");
    const std::vector<ProfiledLaunch> launches = readLaunches(text);
    const char decimalMark = decimalMarkOf(launches);
    RunAssembler assembler(file);
    std::map<std::string, std::array<std::vector<double>, Metrics>> samples;
    std::int64_t clock = 0;
    for (const ProfiledLaunch& launch : launches) {
        std::array<double, Metrics> values{-1, -1, -1, -1, -1};
        for (const Reading& reading : launch.readings)
            values.at(reading.metric) = std::max(values.at(reading.metric), valueOf(reading, decimalMark));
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
    run::Run run = assembler.finish(0).whole();
    run.environment["source"] = "Nsight Compute";
    run.warnings.add(
        "Nsight Compute runs each kernel alone and does not say when, so they are shown end to end.");
    for (const auto& [kernel, lists] : samples) {
        std::array<double, Metrics> means{};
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
             means[ComputeThroughput], means[AchievedOccupancy]});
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
