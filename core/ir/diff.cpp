#include "core/ir/diff.h"

#include "core/ir/kinds.h"

#include <algorithm>
#include <unordered_map>

namespace fusescope::ir {
namespace {

/// Marks the most entries that are in rising order. Negative entries are never marked.
std::vector<bool> longestRisingRun(const std::vector<int>& values) {
    std::vector<int> tails; // For each length, the entry with the smallest value that ends such a run.
    std::vector<int> previous(values.size(), -1);
    for (int entry = 0; entry < std::ssize(values); ++entry) {
        if (values[entry] < 0)
            continue;
        const auto slot = std::partition_point(tails.begin(), tails.end(),
                                               [&](int tail) { return values[tail] < values[entry]; });
        previous[entry] = slot == tails.begin() ? -1 : *(slot - 1);
        if (slot == tails.end())
            tails.push_back(entry);
        else
            *slot = entry;
    }
    std::vector<bool> marked(values.size());
    for (int entry = tails.empty() ? -1 : tails.back(); entry >= 0; entry = previous[entry])
        marked[entry] = true;
    return marked;
}

const Snapshot& snapshotOf(const Program& program, GraphId graph) {
    static const Snapshot empty;
    return program.graphs.has(graph) ? program.graphs[graph] : empty;
}

} // namespace

Diff diff(const Program& program, GraphId before, GraphId after) {
    Diff result;
    if (before == after)
        return result;
    const Snapshot& old = snapshotOf(program, before);
    const Snapshot& now = snapshotOf(program, after);
    std::vector<int> oldPlaces(program.nodes.size() + 1, -1);
    for (int place = 0; place < std::ssize(old); ++place)
        oldPlaces[program.versions[old[place]].id] = place;

    std::vector<int> places; // Where each node was, if it is still in the same block.
    for (const VersionId version : now) {
        const Node& node = program.versions[version];
        const int place = oldPlaces[node.id];
        const Node* was = place < 0 ? nullptr : &program.versions[old[place]];
        places.push_back(was && was->parent == node.parent && was->block == node.block ? place : -1);
    }
    const std::vector<bool> inOrder = longestRisingRun(places);

    std::vector<bool> kept(old.size());
    for (std::size_t at = 0; at < now.size(); ++at) {
        const Node& node = program.versions[now[at]];
        const int place = oldPlaces[node.id];
        if (place >= 0)
            kept[place] = true;
        if (places[at] >= 0 && old[place] != now[at] && program.versions[old[place]] != node)
            result.changed.push_back(node.id);
        else if (!inOrder[at] && !isBoundary(node.kind))
            (place < 0 ? result.added : result.moved).push_back(node.id);
    }
    for (std::size_t place = 0; place < old.size(); ++place)
        if (const Node& node = program.versions[old[place]]; !kept[place] && !isBoundary(node.kind))
            result.removed.push_back(node.id);
    return result;
}

std::vector<DiffLine> diffLines(const Graph& before, const Graph& after, PrintOptions options) {
    std::vector<TextLine> old = printLines(before, options);
    std::vector<TextLine> now = printLines(after, options);
    std::unordered_map<NodeId, std::vector<int>> oldLines;
    for (int place = 0; place < std::ssize(old); ++place)
        oldLines[old[place].node].push_back(place);

    std::vector<int> places;
    for (const TextLine& line : now) {
        std::vector<int>& candidates = oldLines[line.node];
        const auto same = std::find_if(candidates.begin(), candidates.end(),
                                       [&](int place) { return old[place].text == line.text; });
        places.push_back(same == candidates.end() ? -1 : *same);
        if (same != candidates.end())
            candidates.erase(same);
    }
    const std::vector<bool> kept = longestRisingRun(places);

    std::vector<DiffLine> merged;
    int nextOld = 0;
    std::size_t nextNow = 0;
    const auto flush = [&](int oldEnd, std::size_t nowEnd) {
        for (; nextOld < oldEnd; ++nextOld)
            merged.push_back({std::move(old[nextOld]), Change::Removed});
        for (; nextNow < nowEnd; ++nextNow)
            merged.push_back({std::move(now[nextNow]), Change::Added});
    };
    for (std::size_t at = 0; at < now.size(); ++at) {
        if (!kept[at])
            continue;
        flush(places[at], at);
        merged.push_back({std::move(now[nextNow++]), Change::None});
        ++nextOld;
    }
    flush(static_cast<int>(old.size()), now.size());
    return merged;
}

} // namespace fusescope::ir
