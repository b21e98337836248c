#include "core/analysis/time_changes.h"

#include "core/analysis/facts/kernel_labels.h"
#include "core/analysis/facts/saved_graph.h"
#include "core/analysis/sums/cache.h"
#include "core/ir/source.h"
#include "core/support/text.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

namespace fusescope::analysis {
namespace {

using namespace run;

/// What makes two rows the same in both runs, and how many such came before.
using Key = std::pair<std::string, int>;
/// Each row has only its `a`.
using Times = std::map<Key, TimeChange>;

Times nodeTimes(const Run& run, const std::vector<UsualStep::Time>& nodes) {
    const SavedGraph saved(run.program);
    // Fallbacks and unrolled loops copy an op, differently in each run, so its copies share a row.
    std::map<std::pair<std::string, ir::NodeId>, int> numbers;
    std::map<std::string, int> earlier;
    Times times;
    for (const UsualStep::Time& time : nodes) {
        const std::string& kind = run.trace.names[time.name];
        const std::string identity = kind + '\n' + identityOf(run.program, time.node);
        const ir::Graph::Index origin = saved.originOf(time.node);
        const auto [number, isNew] =
            numbers.try_emplace({identity, origin == ir::Graph::none ? time.node : saved[origin].id});
        if (isNew) {
            number->second = earlier[identity]++;
            times[{identity, number->second}] = {
                kind, kind, placeOf(run.program, time.node), {0, time.node, time.example}};
        }
        times[{identity, number->second}].a.ns += time.ns;
    }
    return times;
}

Times namedTimes(const Run& run, const std::vector<UsualStep::Time>& named) {
    Times times;
    for (const UsualStep::Time& time : named) {
        const std::string& name = run.trace.names[time.name];
        times[{name, 0}] = {name, name, "", {time.ns, 0, time.example}};
    }
    return times;
}

/// Takes out of `a` the row that ran first among those of the same kind and module, whose line has been
/// edited.
Times::node_type takeEdited(Times& a, const Times& b, const Key& key) {
    const std::string stem = key.first.substr(0, key.first.rfind('\n') + 1);
    auto best = a.end();
    for (auto each = a.lower_bound({stem, 0});
         !stem.empty() && each != a.end() && each->first.first.starts_with(stem); ++each)
        if (!b.contains(each->first) && (best == a.end() || each->second.a.event < best->second.a.event))
            best = each;
    return best == a.end() ? Times::node_type() : a.extract(best);
}

std::vector<TimeChange> diffTimes(Times a, const Times& b) {
    std::vector<const Times::value_type*> inOrder;
    for (const auto& entry : b)
        inOrder.push_back(&entry);
    std::ranges::stable_sort(inOrder, {}, [](const auto* entry) { return entry->second.a.event; });
    std::vector<TimeChange> rows;
    for (const auto* entry : inOrder) {
        const auto& [key, row] = *entry;
        const auto match = a.contains(key) ? a.extract(key) : takeEdited(a, b, key);
        rows.push_back({row.name, row.label, row.place, match ? match.mapped().a : Spent(), row.a});
    }
    for (const auto& entry : a)
        rows.push_back(entry.second);
    std::erase_if(rows, [](const TimeChange& row) { return row.a.ns == 0 && row.b.ns == 0; });
    std::ranges::stable_sort(rows, std::greater(),
                             [](const TimeChange& row) { return std::abs(row.changeNs()); });
    return rows;
}

void shortenLabels(std::vector<TimeChange>& kernels) {
    std::vector<std::string_view> names;
    names.reserve(kernels.size());
    for (const TimeChange& row : kernels)
        names.emplace_back(row.name);
    for (std::size_t index = 0; std::string & label : labelKernels(names))
        kernels[index++].label = std::move(label);
}

} // namespace

void diffTimeSpent(const Run& a, const Run& b, SessionDiff& diff) {
    const bool gpuTime = diff.gpuBusy.has_value();
    const auto changesIn = [&](std::vector<UsualStep::Time> UsualStep::*times, auto keyed) {
        return diffTimes(keyed(a, usualStepOf(a).*times), keyed(b, usualStepOf(b).*times));
    };
    if (diff.graphs)
        diff.nodes = changesIn(gpuTime ? &UsualStep::nodesOnGpu : &UsualStep::nodes, nodeTimes);
    diff.ops = changesIn(gpuTime ? &UsualStep::opsOnGpu : &UsualStep::ops, namedTimes);
    diff.kernels = changesIn(&UsualStep::kernels, namedTimes);
    shortenLabels(diff.kernels);
}

std::string identityOf(const ir::Program& program, ir::NodeId node) {
    if (node == 0)
        return {};
    return concat(ir::modulePath(program, ir::moduleOf(program, node)), '\n',
                  ir::sourceLine(program, ir::userFrame(program, node)));
}

std::string placeOf(const ir::Program& program, ir::NodeId node) {
    if (node == 0)
        return {};
    const std::string module = ir::modulePath(program, ir::moduleOf(program, node));
    return std::string(trim(module + ' ' + ir::sourceLabel(program, node)));
}

std::string formatChange(double nanoseconds) {
    const std::int64_t whole = std::llround(nanoseconds);
    return (whole > 0 ? "+" : whole < 0 ? "-" : "") + formatDuration(std::abs(whole));
}

std::string formatRelativeChange(const TimeChange& row) {
    if (row.a.ns == 0)
        return "new";
    if (row.b.event == 0)
        return "gone";
    return formatFactor(row.b.ns / row.a.ns);
}

std::string formatFactor(double factor) {
    const double share = factor - 1;
    if (share >= 9)
        return formatCount(std::llround(share + 1)) + "×";
    return (share > 0 ? "+" : share < 0 ? "-" : "") + formatShare(std::abs(share));
}

std::string formatSpent(const Spent& spent) {
    return spent.event == 0 ? "–" : formatDuration(std::llround(spent.ns));
}

} // namespace fusescope::analysis
