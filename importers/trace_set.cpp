#include "importers/trace_set.h"

#include "core/support/text.h"

#include <algorithm>

namespace fusescope::importers {
namespace {

bool replaysGraphs(const run::Run& run) {
    return std::ranges::any_of(run.trace.names, [](const std::string& name) {
        return name.size() < 40 && contains(name, "GraphLaunch");
    });
}

} // namespace

void TraceSet::add(StreamedRun read) {
    // A trace that waits for a capture's keeps its memory, which all the ranks of a job could not.
    constexpr std::size_t mostWaiting = 2;
    const bool waits = read.ops && traces_.size() + 1 < files_ && replaysGraphs(read.run) &&
                       std::ranges::count_if(traces_, [](const Trace& each) {
                           return each.waiting.has_value();
                       }) < std::ptrdiff_t{mostWaiting};
    Trace& trace = traces_.emplace_back();
    if (waits)
        trace.waiting = std::move(read);
    else
        pour(trace, std::move(read));
}

void TraceSet::pour(Trace& trace, StreamedRun read) {
    if ((rows_ += read.mostRows) > run::mostRowsHeld && !scratch_)
        scratch_ = std::make_shared<ScratchFile>();
    const std::shared_ptr<OpRecords> ops = read.ops;
    const bool replays = replaysGraphs(read.run);
    if (ops && hasLogs_)
        ops->makesNodes = false;
    for (const Trace& other : traces_)
        if (ops && replays && other.captures && (other.run.rank == read.run.rank || files_ == 2))
            ops->capturedElsewhere.push_back(other.captures);
    trace.run = std::move(read).finish(scratch_);
    trace.captures = ops && !replays ? ops->captured : nullptr;
}

std::vector<run::Run> TraceSet::finish() && {
    for (Trace& trace : traces_)
        if (std::optional<StreamedRun> read = std::exchange(trace.waiting, std::nullopt))
            pour(trace, std::move(*read));
    std::vector<run::Run> runs;
    for (Trace& trace : traces_)
        if (!trace.captures || !trace.captures->wereReplayed)
            runs.push_back(std::move(trace.run));
    return runs;
}

} // namespace fusescope::importers
