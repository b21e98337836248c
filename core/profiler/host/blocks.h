#pragma once

#include "core/profiler/block_table.h"
#include "core/profiler/host/ticks.h"
#include "core/run/run.h"

#include <mutex>
#include <span>

namespace at {
class Tensor;
}

namespace fusescope::profiler {

/// A capture's BlockTable, which any thread may tell of its allocations. Its clock is nowNs().
/// Allocations are only queued, and enter the table between calls, where that work is in no op's time.
class CapturedBlocks {
public:
    struct Owned {
        const at::Tensor& tensor;
        run::MemoryKind kind;
        ir::ModuleId module;
    };

    /// Its time is in ticks. Once a GPU's memory is heard of, the host's is left out.
    void add(BlockTable::Change change);
    void refuse(BlockTable::Change asked);
    void keepAll(bool isOn);
    /// All of the model's own tensors.
    void claim(std::span<const Owned> tensors);
    void addTo(run::Run& run, std::int64_t origin);

private:
    /// Locks the table, and brings it up to date.
    std::unique_lock<std::mutex> lockTable();
    void emptyQueue();

    std::mutex mutex_;
    std::vector<BlockTable::Change> queue_;
    Moment emptied_ = Moment::now();
    BlockTable table_;
    bool hasGpu_ = false;
};

} // namespace fusescope::profiler
