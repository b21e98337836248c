#pragma once

#include "ui/timeline/section.h"

/// Tracks that are computed from the events, not recorded.
namespace fusescope::ui::timeline {

/// For a node's event, by its kind; for an op or a kernel, a shade that its name always gets.
class Styles {
public:
    explicit Styles(const profiler::Trace& trace);
    Style of(const profiler::Event& event) const;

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
std::vector<Slice> projectOntoGpu(const profiler::Trace& trace, const Styles& styles,
                                  const std::vector<const Section*>& streams);
/// How many of these streams' kernels, copies and memsets had been launched and had not started.
Counter queueDepth(const profiler::Trace& trace, const std::vector<const Section*>& streams);
Counter memoryInUse(const profiler::Trace& trace, int device);

} // namespace fusescope::ui::timeline
