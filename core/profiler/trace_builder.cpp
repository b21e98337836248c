#include "core/profiler/trace_builder.h"

namespace fusescope::profiler {

using namespace run;

NameId TraceBuilder::name(std::string_view text) {
    if (const auto known = names_.find(text); known != names_.end())
        return known->second;
    const NameId id = trace_.names.add(std::string(text));
    names_.emplace(trace_.names[id], id);
    return id;
}

TrackId TraceBuilder::track(const Track& wanted) {
    TrackId& id = tracks_[{wanted.kind, wanted.owner, wanted.number}];
    if (id == 0)
        id = trace_.tracks.add(wanted);
    return id;
}

Id TraceBuilder::launch(Launch shape) {
    if (shape.grid[0] == 0)
        shape.block = {}; // Preview does not know a library call's shape.
    Id& id = launches_[shape];
    if (id == 0)
        id = trace_.launches.add(shape);
    return id;
}

} // namespace fusescope::profiler
