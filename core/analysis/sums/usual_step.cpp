// Each step is added up by itself, as any scope is. The census says how many events it has, so its sums are
// closed with its last event, and only the few steps that the GPU lags behind are open at once.

#include "core/analysis/sums/usual_step.h"

#include "core/analysis/sums/cache.h"

namespace fusescope::analysis {
namespace {

enum Measure : std::size_t { OfOps, OfOpsOnGpu, OfKernels, OfNodes, OfNodesOnGpu, MeasureCount };
using TimesById = std::map<Id, UsualStep::Time>;

std::array<TimesById, MeasureCount> timesIn(const Sums& sums) {
    std::array<TimesById, MeasureCount> times;
    for (const auto& [measure, subject] : {std::pair(OfOps, Subject::Ops), {OfKernels, Subject::Kernels}})
        for (const Statistics& row : sums.of(subject))
            times.at(measure)[row.name] = {row.name, 0, static_cast<double>(row.selfNs), row.longest};
    for (const Sums::Row& row : sums.rows)
        if (row.kind == run::EventKind::Node && row.node != 0)
            for (const Measure measure : {OfNodes, OfNodesOnGpu})
                times.at(measure).try_emplace(row.node, UsualStep::Time{row.name, row.node, 0, row.first});
    for (const Sums::Row& row : sums.rows) {
        if (row.onGpu() && row.op != 0)
            times[OfOpsOnGpu]
                .try_emplace(row.op, UsualStep::Time{row.op, 0, 0, row.longest})
                .first->second.ns += static_cast<double>(row.ns);
        if (TimesById& nodes = times.at(row.onGpu() ? OfNodesOnGpu : OfNodes); nodes.contains(row.node))
            nodes[row.node].ns += static_cast<double>(row.onGpu() ? row.ns : row.ownNs);
    }
    return times;
}

class Medians {
public:
    Medians(const run::Trace& trace, std::vector<std::int64_t> sizes)
        : trace_(trace), sizes_(std::move(sizes)), sets_(sizes_.size()) {}

    void add(std::size_t set, Id turn, const Sums& sums) {
        busy_.push_back({turn, sums.gpu.busyNs});
        for (std::size_t measure = 0; const TimesById& times : timesIn(sums)) {
            for (const auto& [id, time] : times) {
                results_.at(measure).try_emplace(id, UsualStep::Time{time.name, time.node, 0, time.example});
                sets_[set].times.try_emplace({measure, id}, trace_).first->second.add(std::llround(time.ns));
            }
            ++measure;
        }
        if (++sets_[set].added < sizes_[set])
            return;
        for (auto& [key, times] : std::exchange(sets_[set].times, {}))
            results_.at(key.first)[key.second].ns +=
                static_cast<double>(times.median(sizes_[set] - times.count())) *
                static_cast<double>(sizes_[set]);
    }

    UsualStep finish() {
        UsualStep usual;
        for (std::size_t measure = 0;
             std::vector<UsualStep::Time> * times :
             {&usual.ops, &usual.opsOnGpu, &usual.kernels, &usual.nodes, &usual.nodesOnGpu}) {
            for (const auto& entry : results_.at(measure++))
                times->emplace_back(entry.second).ns /= static_cast<double>(busy_.size());
            std::ranges::sort(*times, {}, &UsualStep::Time::example);
        }
        // The example of an op is the op, and not its kernel.
        for (UsualStep::Time& time : usual.opsOnGpu)
            while (trace_.events[time.example].kind != run::EventKind::Op &&
                   trace_.events[time.example].kind != run::EventKind::Node)
                time.example = trace_.events[time.example].parent;
        std::ranges::sort(busy_, {}, &UsualStep::Busy::turn);
        usual.busy = std::move(busy_);
        return usual;
    }

private:
    struct Set {
        std::int64_t added = 0;
        std::map<std::pair<std::size_t, Id>, Durations> times;
    };
    const run::Trace& trace_;
    std::vector<std::int64_t> sizes_;
    std::vector<Set> sets_;
    std::array<TimesById, MeasureCount> results_;
    std::vector<UsualStep::Busy> busy_;
};

} // namespace

UsualStep measureUsualStep(const run::Run& run) {
    const bool bySteps = !run.trace.steps.empty();
    const std::vector<Census::Count>& counts = bySteps ? censusOf(run).steps : censusOf(run).calls;
    std::vector<std::optional<std::size_t>> setOf(counts.size());
    std::vector<std::int64_t> sizes;
    for (const auto& [name, scope] : alikeSteps(run)) {
        for (const Id turn : bySteps ? scope.steps : scope.calls)
            setOf[turn] = sizes.size();
        sizes.push_back(scope.count(run.trace));
    }
    Medians medians(run.trace, sizes);
    if (counts.size() == 1) {
        medians.add(0, 0, sumsOver(run, {}));
        return medians.finish();
    }

    for (Id turn = 1; turn < std::ssize(counts); ++turn)
        if (const std::optional<std::size_t> set = setOf[turn]; set && counts[turn].events == 0)
            medians.add(*set, turn, {});
    struct Open {
        Adder adder;
        std::int64_t events = 0;
    };
    const std::vector<bool> blocks = Adder::blockingNames(run.trace);
    std::map<Id, Open> open;
    walkEvents(run, [&](const Seen& seen) {
        const Id turn = bySteps ? seen.step : seen.event.call;
        const std::optional<std::size_t> set = setOf[turn];
        if (!set)
            return;
        auto own = open.find(turn);
        if (own == open.end())
            own = open.emplace(turn, Open{{run, blocks, bySteps ? Scope{.steps = {turn}} : Scope{{turn}}}})
                      .first;
        own->second.adder.add(seen);
        if (++own->second.events == counts[turn].events) {
            medians.add(*set, turn, own->second.adder.finish());
            open.erase(own);
        }
    });
    return medians.finish();
}

} // namespace fusescope::analysis
