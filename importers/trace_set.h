#pragma once

#include "importers/op_tracer.h"

namespace fusescope::importers {

/// The traces of one import. A trace of a CUDA graph's capture becomes a part of that of its replay.
class TraceSet {
public:
    /// Where a log gives the graphs, the traces make no nodes of their own.
    TraceSet(std::size_t files, bool hasLogs) : files_(files), hasLogs_(hasLogs) {}

    void add(StreamedRun read);
    std::vector<run::Run> finish() &&;

private:
    struct Trace {
        run::Run run;
        std::optional<StreamedRun> waiting;
        std::shared_ptr<GraphCaptures> captures; ///< Only if it replays none itself.
    };
    void pour(Trace& trace, StreamedRun read);

    std::size_t files_;
    bool hasLogs_;
    std::vector<Trace> traces_;
    std::int64_t rows_ = 0;
    std::shared_ptr<ScratchFile> scratch_;
};

} // namespace fusescope::importers
