#include "core/timeline/section.h"

#include <numeric>

namespace fusescope::timeline {
namespace {

constexpr std::uint8_t maxLanes = 64;

/// Times rounded to microseconds make neighbours overlap a little, which is not worth a lane.
bool fitsAfter(const Slice& earlier, const Slice& slice) {
    const std::int64_t overlap = earlier.end - slice.start;
    return overlap <= 0 ||
           (overlap <= 1000 && slice.start > earlier.start && slice.end - earlier.end > overlap);
}

/// A counting sort that leaves the top lane in place, to spare memory.
std::vector<std::size_t> groupByDepth(std::vector<Slice>& slices, std::size_t depths) {
    std::vector<std::size_t> starts(depths + 1);
    for (const Slice& slice : slices)
        ++starts[slice.depth + 1U];
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    if (depths < 2)
        return starts;
    std::vector<Slice> deeper(slices.size() - starts[1]);
    std::vector<std::size_t> next = starts;
    for (const Slice slice : slices) {
        const std::size_t place = next[slice.depth]++;
        (slice.depth == 0 ? slices[place] : deeper[place - starts[1]]) = slice;
    }
    std::copy_backward(deeper.begin(), deeper.end(), slices.end());
    return starts;
}

/// Each is about half as long as the one before, and the first a sixteenth of the lane.
std::vector<Section::Summary> summarize(const Lane& lane) {
    constexpr std::size_t shortLane = 512;
    std::vector<Section::Summary> summaries;
    const auto from = static_cast<double>(lane[0].start);
    const auto to = static_cast<double>(lane[lane.size() - 1].end);
    Lane finer = lane;
    std::size_t limit = lane.size() / 16;
    const Slice& middle = lane[lane.size() / 2];
    const auto typical = static_cast<double>(middle.end - middle.start);
    double grain = std::exp2(std::ceil(std::log2(std::max(typical, 1.0))));
    while (limit >= shortLane) {
        grain *= 2;
        std::size_t count = 0;
        finer.forEachBlock(from, to, grain, [&](const Slice&, const Slice&) { ++count; });
        if (count > limit)
            continue;
        std::vector<Slice> blocks;
        blocks.reserve(count);
        finer.forEachBlock(from, to, grain, [&](const Slice& first, const Slice& last) {
            blocks.push_back({first.start, last.end, first.id, first.style});
        });
        finer = Lane(summaries.emplace_back(Section::Summary{grain, std::move(blocks)}).blocks);
        limit = count * 5 / 9;
    }
    return summaries;
}

} // namespace

Lane Section::laneAt(int depth, double grain) const {
    Lane chosen = lane(depth);
    for (const Summary& summary : summaries[depth])
        if (summary.grain <= grain)
            chosen = Lane(summary.blocks);
    return chosen;
}

Lane Section::lane(int depth, const std::vector<std::uint32_t>* chosen) const {
    if (depth >= lanes())
        return Lane({});
    return Lane(std::span(slices).subspan(laneStarts[depth], laneStarts[depth + 1] - laneStarts[depth]),
                chosen);
}

void Section::arrange() {
    const auto outerFirst = [](const Slice& a, const Slice& b) {
        if (a.start != b.start)
            return a.start < b.start;
        return a.end != b.end
                   ? a.end > b.end
                   : std::pair(a.style != Style::Call, a.id) < std::pair(b.style != Style::Call, b.id);
    };
    if (!std::is_sorted(slices.begin(), slices.end(), outerFirst))
        std::sort(slices.begin(), slices.end(), outerFirst);

    std::vector<Slice*> latest;
    for (Slice& slice : slices) {
        const auto vacant = std::find_if(latest.begin(), latest.end(),
                                         [&](const Slice* earlier) { return fitsAfter(*earlier, slice); });
        slice.depth = static_cast<std::uint8_t>(vacant - latest.begin());
        if (vacant != latest.end()) {
            (*vacant)->end = std::min((*vacant)->end, slice.start);
            *vacant = &slice;
        } else if (slice.depth < maxLanes) {
            latest.push_back(&slice);
        }
    }
    tooDeep = std::erase_if(slices, [](const Slice& slice) { return slice.depth == maxLanes; });
    laneStarts = groupByDepth(slices, latest.size());
    summaries.clear();
    for (int depth = 0; depth < lanes(); ++depth)
        summaries.push_back(summarize(lane(depth)));
}

} // namespace fusescope::timeline
