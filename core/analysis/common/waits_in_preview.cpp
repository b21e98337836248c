#include "core/analysis/common/rules.h"

#include "core/analysis/common/data_dependence.h"
#include "core/analysis/facts/fusion_summary.h"
#include "core/ir/kinds.h"
#include "core/ir/passes.h"
#include "core/ir/source.h"
#include "core/support/text.h"

#include <algorithm>

namespace fusescope::analysis::rules {
namespace {

/// A training loop that sends its batch and its labels, and logs its loss, waits this often and is none the
/// worse for it.
constexpr std::int64_t usualWaitsBetweenCalls = 3;

struct WaitingPlace {
    ir::NodeId node = 0;
    std::string op;
    std::int64_t count = 0; ///< Over the steady calls.
    run::EventId example = 0;
    bool readsOnlySizes = false;
};

/// A preview that ran on the CPU has only its graph to tell by.
std::vector<WaitingPlace> foreseenWaits(const Evidence& evidence) {
    std::map<ir::Graph::Index, std::int64_t> runs;
    const std::vector<std::int64_t> runsByNode = countRuns(evidence.run, evidence.steady);
    for (ir::NodeId node = 1; node <= evidence.program.nodes.size(); ++node)
        if (const ir::Graph::Index origin = evidence.saved.originOf(node);
            runsByNode[node] > 0 && origin != ir::Graph::none &&
            evidence.kindOf(node) == evidence.saved[origin].kind)
            runs[origin] += runsByNode[node];
    const DataDependence dependence(evidence);
    std::vector<WaitingPlace> places;
    for (const auto& [index, count] : runs)
        if (dependence.waits(index))
            places.push_back({evidence.saved[index].id, dependence.nameOf(index), count});
    return places;
}

std::vector<WaitingPlace> countedWaits(const Evidence& evidence) {
    const run::Trace& trace = evidence.trace;
    const bool hasSavedGraph = evidence.run.frontend == run::Frontend::TorchScript;
    const std::optional<DataDependence> dependence =
        hasSavedGraph ? std::optional(DataDependence(evidence)) : std::nullopt;
    std::map<std::pair<ir::NodeId, std::string>, WaitingPlace> byPlace;
    std::map<std::string, ir::NodeId> firstOnLine;
    std::int64_t betweenCalls = 0;
    const StepNodes& nodes = evidence.stepNodes;
    const auto isLoops = [&](ir::NodeId node) {
        return !nodes.isCompiled(node) && !nodes.isModels(node) && !nodes.isLeftOut(node);
    };
    for (const Sums::Row& wait : evidence.sums.rows) {
        if (!wait.isWaitOfProgram)
            continue;
        WaitingPlace place{wait.node, trace.names[wait.outerOp], 0, wait.first};
        // A fallback or an unrolled loop holds copies of one op.
        if (const ir::Graph::Index origin =
                hasSavedGraph ? evidence.saved.originOf(wait.node) : ir::Graph::none;
            origin != ir::Graph::none) {
            place.node = evidence.saved[origin].id;
            place.op = dependence->nameOf(origin);
            place.readsOnlySizes =
                ir::isAten(evidence.saved[origin].kind, "Int") && !dependence->waits(origin);
        }
        // So has an eager step, for each turn of a loop and each layer.
        if (nodes.isEager(wait.node))
            place.node = firstOnLine.try_emplace(ir::sourceLabel(evidence.program, wait.node), wait.node)
                             .first->second;
        byPlace.try_emplace({place.node, place.op}, place).first->second.count += wait.count;
        betweenCalls += isLoops(wait.node) ? wait.count : 0;
    }
    const bool areUsual = evidence.run.origin == run::Origin::Record &&
                          betweenCalls <= usualWaitsBetweenCalls * evidence.callCount();
    std::vector<WaitingPlace> places;
    for (const auto& [key, place] : byPlace)
        if (!isLoops(place.node) || !areUsual)
            places.push_back(place);
    return places;
}

} // namespace

void waitsInPreview(const Evidence& evidence, Findings& findings) {
    const run::Run& run = evidence.run;
    if (run.device != run::Device::Preview || run.outcome != run::Outcome::Completed ||
        (run.frontend != run::Frontend::TorchScript && (!run.isVirtual() || evidence.steadyNs() == 0)))
        return;
    std::vector<WaitingPlace> places = run.isVirtual() ? countedWaits(evidence) : foreseenWaits(evidence);
    if (places.empty())
        return;
    std::ranges::stable_sort(places, std::greater(), &WaitingPlace::count);

    const WaitingPlace& worst = places.front();
    Finding finding{
        .code = "host-sync",
        .advice =
            "Keep values on the GPU. Select with torch.where, or multiply by the mask, so that sizes stay "
            "fixed. Read numbers and test conditions once, outside loops.",
        .event = worst.example};
    std::int64_t total = 0;
    for (const WaitingPlace& place : places) {
        if (place.node != 0 && worst.node != 0)
            finding.nodes.push_back(place.node);
        total += place.count;
    }
    finding.plan = finding.nodes.empty() ? 0 : ir::topPlan;
    const auto timesEach = [&](std::int64_t count) {
        const double each = static_cast<double>(count) / static_cast<double>(evidence.callCount());
        return each == 1 ? "once" : formatAverage(each) + " times";
    };
    const bool sends =
        ir::isAten(worst.op, "to") || ir::isAten(worst.op, "copy_") || ir::isAten(worst.op, "tensor");
    if (sends)
        finding.advice =
            "Make the tensor on the GPU, or once outside the loop. Send it from pinned memory with "
            "non_blocking=True, and fetch results once, at the end.";
    if (worst.readsOnlySizes)
        finding.advice =
            "Tracing made a tensor of a number in this arithmetic on sizes, and loading onto the GPU "
            "moves it there. Script this code, or load the model on the CPU and call .cuda().";
    finding.title =
        concat("On a GPU, the host would synchronize ", timesEach(total),
               total % evidence.callCount() == 0 ? " in each " : " in an average ", evidence.steady.unit());
    finding.message = concat(
        worst.op, worst.node != 0 ? evidence.at(worst.node) : ", outside the compiled graphs,",
        sends ? " copies between the host and the GPU, and waits for all work before it, "
              : " needs values from the GPU before the host can go on, ",
        timesEach(worst.count), " in a ", evidence.steady.unit(), '.',
        places.size() > 1 ? concat(" The rest are in ", plural(std::ssize(places) - 1, "other place"), '.')
                          : "",
        " Only a capture on a GPU can time the waits.");
    findings.push_back(std::move(finding));
}

} // namespace fusescope::analysis::rules
