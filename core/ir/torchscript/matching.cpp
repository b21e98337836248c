#include "core/ir/torchscript/matching.h"

#include "core/ir/kinds.h"

#include <algorithm>
#include <tuple>
#include <unordered_map>
#include <utility>

namespace fusescope::ir::text {
namespace {

/// The nodes of two graphs that have one signature, in program order.
struct Alike {
    std::vector<int> before;
    std::vector<int> after;
};

/// A fallback's nodes are copies of others, and are only ever taken for a fallback's.
void sortBySignature(Region region, std::vector<int> Alike::*side,
                     std::unordered_map<std::size_t, Alike>& sets) {
    int fallbackEnd = 0;
    for (int index = region.begin(); index < region.end(); ++index) {
        const WrittenNode& node = region[index];
        if (!isBoundary(node.kind))
            (sets[index < fallbackEnd ? ~node.signature : node.signature].*side).push_back(index);
        if (isFallback(node.kind))
            fallbackEnd = std::max(fallbackEnd, node.end);
    }
}

std::size_t hashNames(const std::vector<WrittenValue>& values, std::size_t hash = 0) {
    for (const WrittenValue& value : values)
        hash = hash * 31 + std::hash<std::string_view>()(value.name);
    return hash;
}

using Key = std::size_t (*)(const WrittenNode&);

/// Pairs the nodes that have the same key, in order, and leaves the others in `alike`.
void pairOff(Key key, Region before, const WrittenGraph& after, Alike& alike, std::vector<Match>& matches) {
    if (alike.before.empty() || alike.after.empty())
        return;
    std::unordered_map<std::size_t, std::vector<int*>> waiting; // Last first.
    for (auto old = alike.before.rbegin(); old != alike.before.rend(); ++old)
        waiting[key(before[*old])].push_back(&*old);
    for (int& index : alike.after) {
        const auto found = waiting.find(key(after.nodes[index]));
        if (found == waiting.end() || found->second.empty())
            continue;
        matches[std::exchange(index, none)].node = std::exchange(*found->second.back(), none);
        found->second.pop_back();
    }
    std::erase(alike.before, none);
    std::erase(alike.after, none);
}

} // namespace

// A pass that works in place keeps values' names, and one that copies or fuses keeps the nodes and their
// order.
std::vector<Match> matchNodes(Region before, const WrittenGraph& after) {
    const Key wholeLine = [](const WrittenNode& node) {
        return hashNames(node.inputs, hashNames(node.outputs));
    };
    const Key outputs = [](const WrittenNode& node) { return hashNames(node.outputs); };
    const Key orderAlone = [](const WrittenNode&) { return std::size_t{0}; };

    std::unordered_map<std::size_t, Alike> sets;
    sortBySignature(before, &Alike::before, sets);
    sortBySignature({&after}, &Alike::after, sets);
    std::vector<Match> matches(after.nodes.size());
    for (auto& [signature, alike] : sets) {
        if (alike.before.size() == 1 && alike.after.size() == 1) {
            matches[alike.after[0]].node = alike.before[0];
            continue;
        }
        const int only = alike.before.size() == 1 ? alike.before[0] : none;
        pairOff(wholeLine, before, after, alike, matches);
        pairOff(alike.before.size() == alike.after.size() ? orderAlone : outputs, before, after, alike,
                matches);
        if (only != none && !before[only].place.empty())
            for (const int index : alike.after)
                matches[index] = {only, true};
    }
    return matches;
}

std::vector<int> fallbackOriginals(const WrittenGraph& graph) {
    const auto& nodes = graph.nodes;
    std::vector<int> originals(nodes.size(), none);
    int lastBranch = none;
    for (int fallback = 0; fallback < std::ssize(nodes); ++fallback) {
        const int branch = nodes[fallback].parent;
        if (!isFallback(nodes[fallback].kind) || nodes[fallback].block != 1 ||
            std::exchange(lastBranch, branch) == branch)
            continue;
        std::unordered_map<std::size_t, std::vector<int>> fastPath; // Last first.
        for (int index = fallback - 1; index > branch; --index)
            fastPath[nodes[index].signature].push_back(index);
        for (int index = fallback + 1; index < nodes[fallback].end; ++index) {
            std::vector<int>& alike = fastPath[nodes[index].signature];
            if (!alike.empty() && !isBoundary(nodes[index].kind)) {
                originals[index] = alike.back();
                alike.pop_back();
            }
        }
    }
    return originals;
}

Fingerprint::Fingerprint(Region region) {
    for (int index = region.begin(); index < region.end(); ++index)
        if (roleOf(region[index].kind) == Role::Op && region[index].kind != kind::callFunction)
            ops_.push_back(region[index].signature);
    std::ranges::sort(ops_);
    ops_.erase(std::unique(ops_.begin(), ops_.end()), ops_.end());
    if (region.begin() < region.end() && region[region.begin()].kind == kind::param)
        for (const WrittenValue& value : region[region.begin()].outputs)
            parameters_ = parameters_ * 31 + std::hash<std::string_view>()(baseName(value.name));
}

double Fingerprint::likeness(const Fingerprint& other) const {
    const auto& [few, many] =
        ops_.size() < other.ops_.size() ? std::tie(ops_, other.ops_) : std::tie(other.ops_, ops_);
    std::size_t shared = 0;
    for (const std::size_t op : few)
        shared += std::ranges::binary_search(many, op) ? 1 : 0;
    return many.empty()
               ? 1
               : static_cast<double>(shared) / static_cast<double>(few.size() + many.size() - shared);
}

std::string_view baseName(std::string_view name) {
    const std::size_t last = name.find_last_not_of("0123456789");
    if (last == std::string_view::npos)
        return {};
    return name[last] == '.' ? name.substr(0, last) : name;
}

} // namespace fusescope::ir::text
