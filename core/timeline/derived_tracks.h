#pragma once

#include "core/timeline/section.h"

/// Tracks that are computed from the events, not recorded.
namespace fusescope::timeline {

/// For a node's event, by its kind; for an op or a kernel, a shade that its name always gets.
class Styles {
public:
    explicit Styles(const run::Trace& trace);
    Style of(const run::Event& event) const;

private:
    struct OfName {
        Style node;
        std::uint8_t shade;
        bool fused;
        bool recording;
    };
    std::vector<OfName> names_;
};

/// A slice for each node, from its first GPU work on a stream to its last. A trace without nodes has its
/// outermost ops projected, and one without ops its annotations.
std::vector<Slice> projectOntoGpu(const run::Trace& trace, const Styles& styles,
                                  const std::vector<const Section*>& streams);
/// How many of these streams' kernels, copies and memsets had been launched and had not started.
Counter queueDepth(const run::Trace& trace, const std::vector<const Section*>& streams);
Counter memoryInUse(std::vector<run::MemorySample> samples);

} // namespace fusescope::timeline
