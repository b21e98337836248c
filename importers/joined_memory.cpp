#include "importers/joined_memory.h"

#include "core/ir/source.h"
#include "core/support/text.h"

#include <map>

namespace fusescope::importers {
namespace {

class MemoryJoiner {
public:
    MemoryJoiner(const run::Run& source, run::Run& run)
        : source_(source), run_(run), firstLocation_(run.program.locations.size()) {
        ir::Program& program = run.program;
        // The latest version of a node is the one nearest to what ran.
        for (const ir::Node& version : program.versions)
            if (const std::string line = ir::sourceLabel(program, version.id); !line.empty())
                nodes_[{line, version.kind}] = nodes_[{line, ""}] = version.id;
        std::vector<ir::SourceId> sources{0};
        for (const ir::Source& file : source.program.sources) {
            const auto same = std::ranges::find(program.sources, file.path, &ir::Source::path);
            sources.push_back(same != program.sources.end()
                                  ? static_cast<Id>(same - program.sources.begin()) + 1
                                  : program.sources.add(file));
        }
        for (const ir::Location& frame : source.program.locations)
            program.locations.add({moved(frame.caller), sources[frame.source], frame.line, frame.function});
        for (Id id = 1; id <= run.trace.names.size(); ++id)
            names_[run.trace.names[id]] = id;
    }

    template <class Row>
    Row placed(Row row) {
        const std::string line =
            ir::locationLabel(source_.program, ir::userFrameAt(source_.program, row.location));
        const auto exact = nodes_.find({line, row.op != 0 ? source_.trace.names[row.op] : ""});
        const auto found = exact != nodes_.end() ? exact : nodes_.find({line, ""});
        row.node = found != nodes_.end() ? found->second : 0;
        row.module = 0; // One line runs in many layers.
        row.location = moved(row.location);
        row.op = name(row.op);
        return row;
    }

    run::NameId name(run::NameId theirs) {
        if (theirs == 0)
            return 0;
        run::NameId& ours = names_[source_.trace.names[theirs]];
        return ours = ours != 0 ? ours : run_.trace.names.add(source_.trace.names[theirs]);
    }

private:
    ir::LocationId moved(ir::LocationId location) const {
        return location != 0 ? location + firstLocation_ : 0;
    }

    const run::Run& source_;
    run::Run& run_;
    ir::LocationId firstLocation_;
    std::map<std::pair<std::string, std::string>, ir::NodeId> nodes_; ///< By line and kind.
    std::map<std::string, run::NameId> names_;
};

} // namespace

void joinMemory(const run::Run& source, run::Run& run) {
    // Only files that were written at the same time share a clock.
    constexpr std::int64_t hourNs = 3'600'000'000'000;
    const std::int64_t apart = source.clockStartNs - run.clockStartNs;
    const std::int64_t shift = run.clockStartNs != 0 && std::abs(apart) < hourNs ? apart : 0;
    MemoryJoiner joiner(source, run);
    const run::Allocations& theirs = source.trace.allocations;
    run::Allocations& ours = run.trace.allocations = {};
    for (run::Allocation block : theirs.blocks) {
        block.start += shift;
        block.end += block.end != run::neverFreed ? shift : 0;
        block.freedIn = joiner.name(block.freedIn);
        ours.blocks.add(joiner.placed(block));
    }
    for (run::OutOfMemory failure : theirs.failures) {
        failure.time += shift;
        ours.failures.add(joiner.placed(failure));
    }
    for (const run::MemorySpan& span : theirs.spans)
        ours.spans.add({span.start + shift, span.end + shift});
    for (const run::Reservation& reservation : theirs.reservations)
        ours.reservations.add({reservation.time + shift, reservation.device, reservation.bytes});
    run.environment["memory"] = source.name;
}

} // namespace fusescope::importers
