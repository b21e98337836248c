#include "core/analysis/common/op_places.h"

#include "core/ir/passes.h"
#include "core/ir/source.h"
#include "core/support/text.h"

namespace fusescope::analysis::rules {

void OpPlaces::add(ir::NodeId node, std::int64_t saving) {
    const ir::Program& program = evidence_.program;
    const OpCosts& costs = evidence_.opCosts();
    const OpCosts::Node& cost = costs.nodes.at(node);
    saving = std::clamp<std::int64_t>(saving, 0, cost.ns);
    if (cost.ns == 0 ||
        !shares_.emplace(node, static_cast<double>(saving) / static_cast<double>(cost.ns)).second)
        return;
    const ir::LocationId frame = ir::userFrame(program, node);
    const ir::ModuleId module = program.nodes[node].module;
    std::string name =
        frame == 0 ? std::string(cost.outerOp)
                   : concat(program.locations[frame].function, " at ", ir::locationLabel(program, frame));
    Place& place = places_[name];
    const std::string_view type =
        module > 1 && frame != 0 ? program.modules[module].type : std::string_view();
    place.type = place.costliest == 0 || place.type == type ? type : "";
    place.name = std::move(name);
    if (place.costliest == 0 || cost.ns > costs.nodes.at(place.costliest).ns)
        place.costliest = node;
    place.ns += cost.ns;
    place.savingNs += saving;
    ns += cost.ns;
    savingNs += saving;
    launches += cost.launches;
}

double OpPlaces::shareOn(const Breakdown::Device& device) const {
    // Work from before the trace began has no op, and warm-up is in the ops' times.
    const OpCosts& costs = evidence_.opCosts();
    const Shares& shares = device.judged;
    const std::int64_t busyNs = shares.computingNs() + shares[Part::Communication] + shares[Part::Copies];
    return shares.shareOf(busyNs) * static_cast<double>(ns) /
           static_cast<double>(std::max<std::int64_t>(costs.totalNs - costs.withoutOpNs, 1));
}

std::vector<const OpPlaces::Place*> OpPlaces::ranked() const {
    std::vector<const Place*> places;
    for (const auto& [name, place] : places_)
        places.push_back(&place);
    std::ranges::stable_sort(places, std::greater(), &Place::savingNs);
    return places;
}

std::string OpPlaces::inWords() const {
    constexpr std::size_t mostNamed = 3;
    std::vector<std::string> words;
    for (const Place* place : ranked())
        if (words.size() < mostNamed && (words.empty() || place->savingNs > savingNs / 20))
            words.push_back(concat(place->name, place->type.empty() ? "" : concat(", in ", place->type), " (",
                                   formatDuration(place->ns),
                                   place->savingNs < place->ns
                                       ? concat(", of which ", formatDuration(place->savingNs), " could go")
                                       : "",
                                   ')'));
    return join(words, "; ");
}

void OpPlaces::complete(Finding& finding, const Breakdown::Device& device, bool savesLaunches) const {
    constexpr std::size_t mostNodes = 12;
    for (const Place* place : ranked())
        if (finding.nodes.size() < mostNodes)
            finding.nodes.push_back(place->costliest);
    finding.event = evidence_.opCosts().nodes.at(finding.nodes.front()).example;
    finding.plan = ir::planOf(evidence_.program, finding.nodes.front());
    finding.stakeNs = savingNs;
    finding.remedy = {.device = device.index, .ofNodes = shares_, .savesLaunches = savesLaunches};
}

std::vector<std::vector<ir::NodeId>> opsInOrder(const Evidence& evidence) {
    const ir::Program& program = evidence.program;
    std::vector<std::vector<ir::NodeId>> orders;
    for (const ir::Pass& pass : program.passes) {
        if (pass.stage != ir::Stage::Eager)
            continue;
        std::vector<ir::NodeId>& order = orders.emplace_back();
        for (const ir::VersionId version : program.graphs[pass.graph])
            if (const ir::NodeId node = program.versions[version].id; evidence.opCosts().nodes.contains(node))
                order.push_back(node);
    }
    return orders;
}

} // namespace fusescope::analysis::rules
