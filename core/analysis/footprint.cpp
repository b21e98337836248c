#include "core/analysis/footprint.h"

#include "core/analysis/estimate/gpu_estimate.h"
#include "core/analysis/facts/fusion_summary.h"
#include "core/analysis/facts/launches.h"
#include "core/analysis/facts/recompilations.h"
#include "core/analysis/memory/memory_use.h"
#include "core/analysis/sums/cache.h"
#include "core/ir/source.h"
#include "core/support/text.h"

#include <cmath>
#include <set>

namespace fusescope::analysis {
namespace {

using Measure = Footprint::Measure;

/// An edit above a line changes its number, so it is known by its file and its text.
std::string keyOfLine(const Footprint::Line& line) {
    return line.code.empty() ? line.place
                             : concat(line.place.substr(0, line.place.rfind(':')), '\n', line.code);
}

class LineCounter {
public:
    explicit LineCounter(const ir::Program& program) : program_(program) {
        for (const ir::Group& group : program.groups)
            groups_.insert(group.node);
    }

    void add(Measure measure, double amount, ir::LocationId frame, std::string_view otherwise) {
        Footprint::Line line{frame != 0 ? ir::locationLabel(program_, frame) : std::string(otherwise),
                             std::string(ir::sourceLine(program_, frame))};
        lines_.try_emplace(keyOfLine(line), line).first->second.figures.at(measure) += amount;
    }

    /// The lines that a fusion group came from share it equally.
    void addOnNode(Measure measure, double amount, ir::NodeId node, std::string_view otherwise) {
        const auto [known, isNew] = frames_.try_emplace(node);
        std::map<std::string, ir::LocationId>& frames = known->second;
        for (const ir::NodeId part : !isNew || node == 0      ? std::vector<ir::NodeId>()
                                     : groups_.contains(node) ? program_.nodes[node].origins
                                                              : std::vector{node})
            if (const ir::LocationId frame = ir::userFrame(program_, part))
                frames.emplace(ir::locationLabel(program_, frame), frame);
        if (frames.empty())
            add(measure, amount, 0, otherwise);
        for (const auto& [label, frame] : frames)
            add(measure, amount / static_cast<double>(frames.size()), frame, otherwise);
    }

    std::vector<Footprint::Line> finish() && {
        std::vector<Footprint::Line> lines;
        for (auto& entry : lines_)
            lines.push_back(std::move(entry.second));
        std::ranges::stable_sort(lines, {}, [](const Footprint::Line& line) {
            const std::size_t colon = line.place.rfind(':');
            return std::tuple(line.place.substr(0, colon), line.place.size(), line.place);
        });
        return lines;
    }

private:
    const ir::Program& program_;
    std::set<ir::NodeId> groups_;
    std::map<ir::NodeId, std::map<std::string, ir::LocationId>> frames_;
    std::map<std::string, Footprint::Line> lines_;
};

/// One step or call, and the share of those of its kind that it stands for.
struct Sample {
    Scope scope;
    double weight = 1;
};

/// Work that only some steps do, such as logging, counts by how often they do it.
std::vector<Sample> samplesOfSteps(const run::Run& run) {
    const std::vector<Census::Count>& counts = censusOf(run).steps;
    std::vector<Sample> samples;
    for (const std::string_view kind : kindsOfSteps(run.trace)) {
        const std::vector<run::StepId> steps = settledSteps(run, kind).steps;
        std::map<std::array<std::int64_t, 3>, std::vector<run::StepId>> alike;
        for (const run::StepId step : steps)
            if (!run.trace.steps[step].timelineLeftOut)
                alike[{counts[step].kernels, counts[step].waits, counts[step].ops}].push_back(step);
        for (const auto& [sizes, like] : alike)
            samples.push_back({{.steps = {like[(like.size() - 1) / 2]}},
                               static_cast<double>(like.size()) / static_cast<double>(steps.size())});
    }
    return samples;
}

void countLaunches(const run::Run& run, Footprint& footprint, LineCounter& lines) {
    const auto add = [&](Measure measure, double amount) {
        footprint.totals.at(measure) = footprint.totals.at(measure).value_or(0) + amount;
    };
    const auto addLaunches = [&](const auto& counted, double weight) {
        add(Measure::Launches, weight * static_cast<double>(counted.kernels));
        add(Measure::Waits, weight * static_cast<double>(counted.waits));
    };
    if (!run.hasLaunches())
        return;
    const std::vector<Sample> samples =
        footprint.isBySteps ? samplesOfSteps(run) : std::vector{Sample{settledScope(run)}};
    if (footprint.isBySteps) {
        for (const auto& [scope, weight] : samples)
            addLaunches(censusOf(run).steps[scope.steps.front()], weight);
    } else if (run.origin == run::Origin::Record) {
        for (const auto& [name, launches] : launchesByFunction(run))
            addLaunches(launches, 1);
    } else if (const auto settled = settledLaunches(run)) {
        addLaunches(*settled, 1);
    }
    for (const auto& [scope, weight] :
         footprint.totals[Measure::Launches] ? samples : std::vector<Sample>()) {
        for (const Sums::Row& row : sumsOver(run, scope).rows)
            if (row.isWaitOfProgram || row.kind == run::EventKind::Kernel)
                lines.addOnNode(row.isWaitOfProgram ? Measure::Waits : Measure::Launches,
                                weight * static_cast<double>(row.count), row.node,
                                row.inOp ? run.trace.names[row.outerOp] : "no known line");
        const auto estimate = estimateOfPreview(run, scope);
        if (!estimate)
            continue;
        add(Measure::Time, std::round(weight * estimate->busy.ns));
        footprint.unjudged += estimate->count(GpuEstimate::Basis::Unjudged);
        for (const GpuEstimate::Kernel& kernel : estimate->kernels)
            lines.addOnNode(Measure::Time, weight * kernel.time.ns, kernel.event.node,
                            kernel.event.node == 0 ? estimate->labelOf(kernel) : "no known line");
    }
    // A mean must equal its own figure in a baseline, which has three decimals.
    for (std::optional<double>& total : footprint.totals)
        if (total)
            total = std::round(*total * 1000) / 1000;
}

void countCompilations(const run::Run& run, Footprint& footprint, LineCounter& lines) {
    const ir::Program& program = run.program;
    // Each plan that reaches a break has a row for it.
    std::set<std::string> broken;
    for (const ir::GraphBreak& each : program.breaks)
        if (const ir::LocationId frame = ir::userFrameAt(program, each.location);
            broken.insert(ir::locationLabel(program, frame)).second)
            lines.add(Measure::Breaks, 1, frame, "no known line");
    const std::vector<Recompilation> recompilations = recompilationsOf(run);
    for (const Recompilation& each : recompilations) {
        const ir::LocationId ofGuard =
            program.guards.has(each.failure.guard) ? program.guards[each.failure.guard].location : 0;
        lines.add(Measure::Recompilations, 1,
                  ir::userFrameAt(program, ofGuard != 0 ? ofGuard : program.plans[each.plan].location),
                  program.plans[each.plan].name);
    }
    footprint.totals[Measure::Breaks] = broken.size();
    footprint.totals[Measure::Recompilations] = recompilations.size();
}

} // namespace

Footprint::Footprint(const run::Run& run)
    : gpu(run.setup.virtualGpu), torch(run.setup.torch), isBySteps(!run.trace.steps.empty()),
      isComplete(run.outcome == run::Outcome::Completed) {
    LineCounter counter(run.program);
    countLaunches(run, *this, counter);
    if (run.isCompiled() || run.frontend == run::Frontend::Eager)
        countCompilations(run, *this, counter);
    if (const std::optional<MemoryUse> use = memoryUseOf(run)) {
        totals[Memory] = use->peak.bytes;
        for (const Holder& holder : holdersOf(run, use->peak.alive))
            counter.add(Memory, static_cast<double>(holder.bytes),
                        ir::userFrameAt(run.program, holder.blocks.front()->location),
                        holder.op.empty() ? lowerCase(wordsFor(holder.kind).label) : holder.op);
    }
    lines = std::move(counter).finish();
}

std::vector<Footprint::Change> Footprint::growthSince(const Footprint& earlier, Measure measure) const {
    std::map<std::string, double> before;
    for (const Line& line : earlier.lines)
        before[keyOfLine(line)] += line.figures.at(measure);
    std::vector<Change> changes;
    // A baseline has its figures rounded.
    const double least = measure >= Memory ? 1 : 0.01;
    for (const Line& line : lines)
        if (const auto known = before.find(keyOfLine(line));
            line.figures.at(measure) >= (known != before.end() ? known->second : 0) + least)
            changes.push_back({&line, known != before.end() ? known->second : 0, line.figures.at(measure)});
    const auto growthOf = [](const Change& change) { return change.after - change.before; };
    std::ranges::stable_sort(changes, std::greater(), growthOf);
    // A line that was edited or added is the likelier cause, unless it adds next to nothing.
    std::ranges::stable_partition(
        changes, [&, most = changes.empty() ? 0 : growthOf(changes.front())](const Change& change) {
            return !change.line->code.empty() && !before.contains(keyOfLine(*change.line)) &&
                   growthOf(change) >= most / 10;
        });
    return changes;
}

std::string formatFigure(Measure measure, double figure) {
    return measure == Measure::Time       ? '~' + formatDuration(std::llround(figure))
           : measure == Measure::Memory   ? formatMemory(std::llround(figure))
           : figure == std::round(figure) ? formatCount(std::llround(figure))
                                          : formatAverage(figure);
}

} // namespace fusescope::analysis
