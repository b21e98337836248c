#include "core/analysis/gains.h"

#include "core/analysis/names/kernels.h"
#include "core/analysis/names/work_kinds.h"
#include "core/analysis/sums/scope.h"
#include "core/ir/source.h"
#include "core/support/text.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <string>
#include <utility>
#include <vector>

namespace fusescope::analysis {
namespace {

enum WorkKind { Convolutions, Products, OtherWork, Between, WorkKinds };

struct KindTime {
    double ns = 0;
    std::map<std::string, double> byModule; ///< The model's own children.
    std::map<std::string, double> byKernel;
};
using KindTimes = std::array<KindTime, WorkKinds>;

std::string outerModuleOf(const ir::Program& program, ir::NodeId node) {
    const std::string path = node == 0 ? "" : ir::modulePath(program, ir::moduleOf(program, node));
    return path.substr(0, path.find('.'));
}

KindTimes timesByKind(const run::Run& run, double callNs) {
    const run::Trace& trace = run.trace;
    const Scope last{{trace.calls.size()}};
    KindTimes times;
    double total = 0;
    const auto add = [&](const Seen& seen) {
        const run::Event& event = seen.event;
        if (!last.holds(seen))
            return;
        const Seen* outermost = nullptr;
        for (const Seen* outer = &seen; outer != nullptr; outer = outer->parent)
            if (outer->event.kind == run::EventKind::Op && partOfOp(trace.names[outer->event.name]))
                outermost = outer;
        if (run.gpuMeasured ? !event.onGpu() : outermost != &seen)
            return;
        const std::string& name = trace.names[event.name];
        const std::string& op = outermost != nullptr ? trace.names[outermost->event.name] : name;
        const bool isMatrix =
            outermost != nullptr ? partOfOp(op) == Part::Matrix : partOfKernel(name) == Part::Matrix;
        KindTime& kind = times.at(!isMatrix                                    ? OtherWork
                                  : isConvolution(op) || contains(op, "cudnn") ? Convolutions
                                                                               : Products);
        const auto time = static_cast<double>(event.durationNs());
        kind.ns += time;
        kind.byModule[outerModuleOf(run.program, event.node)] += time;
        kind.byKernel[shortKernelName(name)] += time;
        total += time;
    };
    walkEvents(run, add, pagesOf(run, last));
    // On the CPU a profiled op is slower than a timed one, and the whole call is in proportion.
    const double scale =
        run.gpuMeasured
            ? std::min(1.0, callNs / std::max(total, 1.0))
            : callNs /
                  std::max({static_cast<double>(trace.calls[trace.calls.size()].durationNs()), total, 1.0});
    for (KindTime& kind : times) {
        kind.ns *= scale;
        for (auto* shares : {&kind.byModule, &kind.byKernel})
            for (auto& entry : *shares)
                entry.second *= scale;
    }
    times[Between].ns = callNs - total * scale;
    return times;
}

/// ", most of it in the module layer1", where the time fell from the first of these to the second.
std::string placeOfChange(KindTime more, KindTime less) {
    more.byModule.erase("");
    const bool haveModules = !more.byModule.empty() && less.byModule[""] < less.ns / 2 + 1;
    auto& places = haveModules ? more.byModule : more.byKernel;
    auto& others = haveModules ? less.byModule : less.byKernel;
    const auto top = std::ranges::max_element(
        places, {}, [&](const auto& entry) { return entry.second - others[entry.first]; });
    return top == places.end() ? ""
                               : concat(", most of it in ", haveModules ? "the module " : "", top->first);
}

} // namespace

std::string whereTimeMoved(const run::Run& baseline, double baselineNs, const run::Run& variant,
                           double variantNs) {
    if (baseline.trace.calls.empty() || variant.trace.calls.empty())
        return {};
    KindTimes before = timesByKind(baseline, baselineNs);
    KindTimes after = timesByKind(variant, variantNs);
    if (after[Between].ns > 0.95 * variantNs && !variant.gpuMeasured &&
        after[Convolutions].ns + after[Products].ns == 0)
        return {};
    std::array names{"in convolutions", "in matmuls and attention", "in other ops and generated kernels",
                     variant.gpuMeasured ? "while the GPU waits for the host"
                                         : "between ops, in Python, guards and dispatch"};
    // AOTInductor's kernels for the CPU make no events, so they look like time between ops.
    if (variant.setup.compiler == "aoti" && !variant.gpuMeasured) {
        for (KindTimes* times : {&before, &after})
            (*times)[Between].ns += std::exchange((*times)[OtherWork], {}).ns;
        names[Between] = "outside the library calls";
    }
    const auto gainIn = [&](int kind) { return before.at(kind).ns - after.at(kind).ns; };
    const auto [worst, best] = std::ranges::minmax(std::array{0, 1, 2, 3}, {}, gainIn);
    std::vector<std::string> clauses;
    if (gainIn(best) > 0.03 * baselineNs)
        clauses.push_back(concat("gains ", formatDuration(std::llround(gainIn(best))), ' ', names.at(best),
                                 placeOfChange(before.at(best), after.at(best))));
    if (-gainIn(worst) > 0.03 * baselineNs)
        clauses.push_back(concat("loses ", formatDuration(std::llround(-gainIn(worst))), ' ', names.at(worst),
                                 placeOfChange(after.at(worst), before.at(worst))));
    if (variantNs > baselineNs)
        std::ranges::reverse(clauses);
    return clauses.empty() ? "" : concat("It ", join(clauses, "; it "), '.');
}

} // namespace fusescope::analysis
