#include "core/ir/torchscript/program_builder.h"

#include "core/ir/kinds.h"
#include "core/ir/torchscript/fusion.h"
#include "core/ir/torchscript/parser.h"
#include "core/support/text.h"

#include <charconv>
#include <unordered_set>
#include <utility>

namespace fusescope::ir::text {
namespace {

/// Origins must be older rows, so members come before their group, and it before its guard and branch.
int rankOf(const WrittenNode& node) {
    const Role role = roleOf(node.kind);
    if (role == Role::Group || role == Role::Fallback)
        return 1;
    return role == Role::Guard || (role == Role::Control && node.place.empty()) ? 2 : 0;
}

/// Takes ":14" off the end of `place`.
std::optional<int> takeNumber(std::string_view& place) {
    const std::size_t colon = place.rfind(':');
    int number = 0;
    const char* end = place.data() + place.size();
    if (colon == std::string_view::npos || colon + 1 == place.size() ||
        std::from_chars(place.data() + colon + 1, end, number).ptr != end)
        return std::nullopt;
    place = place.substr(0, colon);
    return number;
}

} // namespace

Recorded ProgramBuilder::record(const WrittenGraph& written, PlanId plan, Ancestry ancestry) {
    const NodeId firstNew = program_.nodes.size() + 1;
    Recorded now{&written, std::vector<NodeId>(written.nodes.size())};
    identify(now, plan, ancestry);
    latest_.resize(program_.nodes.size() + 1);
    const std::vector<ValueId> values = nameValues(now);

    Snapshot snapshot;
    bool hasNewGuards = false;
    for (const WrittenNode& node : written.nodes) {
        Node version{.id = now.ids[snapshot.size()],
                     .parent = node.parent == none ? 0 : now.ids[node.parent],
                     .block = node.block,
                     .kind = std::string(node.kind),
                     .blocks = std::vector<std::string>(node.blocks)};
        if (node.hasSubgraph)
            version.blocks.emplace_back("Subgraph");
        for (const auto& [name, value] : node.attributes)
            version.attributes.push_back({std::string(name), std::string(value)});
        for (const WrittenValue& input : node.inputs)
            version.inputs.push_back(values[input.number]);
        for (const WrittenValue& output : node.outputs) {
            TypeId& type = types_[output.type];
            if (type == 0)
                type = program_.types.add(std::string(output.type));
            version.outputs.push_back({values[output.number], type});
        }
        hasNewGuards = hasNewGuards || (version.id >= firstNew && isGuard(node.kind));
        VersionId& latest = latest_[version.id];
        if (latest == 0 || program_.versions[latest] != version)
            latest = program_.versions.add(std::move(version));
        snapshot.push_back(latest);
    }
    const GraphId previous = ancestry.recorded && ancestry.owner == none ? ancestry.recorded->graph : 0;
    now.graph = previous != 0 && program_.graphs[previous] == snapshot
                    ? previous
                    : program_.graphs.add(std::move(snapshot));
    if (hasNewGuards)
        tieGuardsToGroups(program_, now.graph, firstNew);
    return now;
}

void ProgramBuilder::identify(Recorded& now, PlanId plan, Ancestry ancestry) {
    const std::vector<WrittenNode>& nodes = now.written->nodes;
    const std::vector<Match> matches =
        matchNodes({ancestry.recorded ? ancestry.recorded->written : nullptr, ancestry.owner}, *now.written);
    for (int index = 0; index < std::ssize(nodes); ++index)
        if (matches[index].node != none && !matches[index].isCopy && !ancestry.isCopy)
            now.ids[index] = ancestry.recorded->ids[matches[index].node];

    const std::vector<int> originals = fallbackOriginals(*now.written);
    const auto originsOf = [&](int index) {
        std::vector<NodeId> origins;
        if (rankOf(nodes[index]) == 1) {
            for (int member = index + 1; member < nodes[index].end; ++member)
                if (now.ids[member] != 0 && nodes[member].kind != kind::constant &&
                    rankOf(nodes[member]) == 0 && !isProfile(nodes[member].kind))
                    origins.push_back(now.ids[member]);
        } else if (originals[index] != none && now.ids[originals[index]] != 0) {
            origins = {now.ids[originals[index]]};
        } else if (matches[index].node != none) {
            origins = {ancestry.recorded->ids[matches[index].node]};
        }
        return origins;
    };
    for (const int rank : {0, 1, 2})
        for (int index = 0; index < std::ssize(nodes); ++index)
            if (now.ids[index] == 0 && !isBoundary(nodes[index].kind) && rankOf(nodes[index]) == rank)
                now.ids[index] = admit(nodes[index], originsOf(index));

    for (int index = 0; index < std::ssize(nodes); ++index) {
        if (const WrittenNode& node = nodes[index]; isBoundary(node.kind)) {
            const NodeId owner = node.parent == none ? 0 : now.ids[node.parent];
            NodeId& id = boundaries_[{owner == 0 ? plan : 0, owner, node.block, node.kind == kind::result}];
            now.ids[index] = id = id != 0 ? id : program_.nodes.add({});
        }
    }
}

NodeId ProgramBuilder::admit(const WrittenNode& node, std::vector<NodeId> origins) {
    return program_.nodes.add({std::move(origins), locationOf(node.place), moduleOf(node.scope)});
}

void ProgramBuilder::inheritValues(const WrittenNode& node, NodeId id, std::vector<ValueId>& values) const {
    if (latest_[id] == 0)
        return;
    const std::vector<Output>& old = program_.versions[latest_[id]].outputs;
    if (old.size() == node.outputs.size()) {
        for (std::size_t slot = 0; slot < old.size(); ++slot)
            values[node.outputs[slot].number] = old[slot].value;
        return;
    }
    std::unordered_map<std::string_view, ValueId> byName;
    for (const Output& output : old)
        byName[program_.values[output.value]] = output.value;
    for (const WrittenValue& output : node.outputs)
        values[output.number] = byName[output.name];
}

/// By each value's number. Within one graph, nested graphs apart, no two values may have one name.
std::vector<ValueId> ProgramBuilder::nameValues(const Recorded& now) {
    const std::vector<WrittenNode>& nodes = now.written->nodes;
    std::vector<ValueId> values(now.written->values);
    std::vector<int> homes; // The node whose subgraph each is in.
    std::unordered_map<int, std::unordered_set<std::string_view>> taken;
    for (const WrittenNode& node : nodes) {
        inheritValues(node, now.ids[homes.size()], values);
        homes.push_back(node.parent == none || node.block == nodes[node.parent].blocks ? node.parent
                                                                                       : homes[node.parent]);
        for (const WrittenValue& output : node.outputs)
            if (ValueId& value = values[output.number];
                value != 0 && !taken[homes.back()].insert(program_.values[value]).second)
                value = 0;
    }
    std::unordered_map<std::string_view, int> lastSuffixes;
    // Every name that is free goes to its own value before any is made up.
    for (const bool mayRename : {false, true}) {
        for (int index = 0; index < std::ssize(nodes); ++index) {
            std::unordered_set<std::string_view>& names = taken[homes[index]];
            for (const WrittenValue& output : nodes[index].outputs) {
                if (values[output.number] != 0 || (!mayRename && names.contains(output.name)))
                    continue;
                std::string name(output.name);
                for (const std::string_view base = baseName(output.name); names.contains(name);)
                    name = concat(base, base.empty() ? "" : ".", ++lastSuffixes[base]);
                values[output.number] = program_.values.add(std::move(name));
                names.insert(program_.values[values[output.number]]);
            }
        }
    }
    return values;
}

/// From "model.py:14:8" or "model.py:14". Any other comment is not a place.
LocationId ProgramBuilder::locationOf(std::string_view place) {
    const std::optional<int> last = takeNumber(place);
    if (!last)
        return 0;
    const int line = takeNumber(place).value_or(*last);
    if (line < 0)
        return 0;
    SourceId& source = sources_[place];
    if (source == 0)
        source = program_.sources.add({.kind = SourceKind::Missing, .path = std::string(place)});
    LocationId& location = locations_[{source, line}];
    if (location == 0)
        location = program_.locations.add({.source = source, .line = line});
    return location;
}

/// From "__module.layer1/__module.layer1.conv", where each part repeats the one before.
ModuleId ProgramBuilder::moduleOf(std::string_view scope) {
    if (scope.empty())
        return 0;
    ModuleId module = program_.modules.empty() ? program_.modules.add({}) : 1;
    std::string_view outer = "__module";
    int depth = 0;
    for (const std::string_view part : split(scope, '/')) {
        if (++depth > maxTextNesting)
            break;
        const bool repeats = part.starts_with(outer) && part.substr(outer.size()).starts_with('.');
        const std::string_view name = repeats ? part.substr(outer.size() + 1) : part;
        ModuleId& child = modules_[{module, name}];
        if (child == 0)
            child = program_.modules.add({.parent = module, .name = std::string(name)});
        module = child;
        outer = part;
    }
    return module;
}

} // namespace fusescope::ir::text
