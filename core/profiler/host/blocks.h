#pragma once

#include "core/profiler/block_table.h"
#include "core/run/run.h"

#include <mutex>
#include <span>

namespace at {
class Tensor;
}

namespace fusescope::profiler {

/// A capture's BlockTable, which any thread may tell of its allocations. Its clock is nowNs().
class CapturedBlocks {
public:
    struct Owned {
        const at::Tensor& tensor;
        run::MemoryKind kind;
        ir::ModuleId module;
    };

    /// Once a GPU's memory is heard of, the host's is left out.
    void add(BlockTable::Change change);
    void refuse(BlockTable::Change asked);
    void keepAll(bool isOn);
    /// All of the model's own tensors.
    void claim(std::span<const Owned> tensors);
    void addTo(run::Run& run, std::int64_t origin);

private:
    std::mutex mutex_;
    BlockTable table_;
    bool hasGpu_ = false;
};

} // namespace fusescope::profiler
