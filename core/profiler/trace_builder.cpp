#include "core/profiler/trace_builder.h"

#include "core/run/library_call.h"
#include "core/support/text.h"

#include <span>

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

void TraceBuilder::nameWork(Event& work, std::string_view text, Launch shape) {
    const std::size_t mark = text.rfind(launchedOpMark);
    work.name = name(text.substr(0, mark));
    if (mark != text.npos) {
        const std::string_view told = text.substr(mark + launchedOpMark.size());
        auto known = launchedOps_.find(told);
        if (known == launchedOps_.end()) {
            const std::vector<std::string_view> fields = split(told, '|');
            LaunchedOp op{name(fields.front())};
            for (const std::string_view field : std::span(fields).subspan(1))
                if (const std::size_t sign = field.find('='); sign != field.npos)
                    op.attributes.push_back(
                        {std::string(field.substr(0, sign)), std::string(field.substr(sign + 1))});
            known = launchedOps_.emplace(told, trace_.launchedOps.add(std::move(op))).first;
        }
        shape.op = known->second;
    }
    work.launch = launch(shape);
}

} // namespace fusescope::profiler
