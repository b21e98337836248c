#pragma once

#include "core/analysis/facts/arithmetic.h"
#include "core/analysis/names/gpu_peaks.h"
#include "core/analysis/names/work_kinds.h"
#include "core/analysis/sums/sums.h"

namespace fusescope::analysis {

/// Each op and set of inputs that did work, against what the GPU could do. The run must outlive it.
struct OpCosts {
    /// Some runs of an op. Their time is the GPU's, or the host's in a run on the CPU.
    struct Cost {
        std::int64_t runs = 0;
        std::int64_t launches = 0;
        std::int64_t ns = 0;
        std::int64_t floorNs = 0; ///< At the GPU's peaks. 0 where that is not known.
        run::EventId example = 0; ///< The longest piece of work.

        std::int64_t lostNs() const { return floorNs > 0 ? std::max<std::int64_t>(ns - floorNs, 0) : 0; }
    };
    struct Op : Cost {
        std::string_view name;
        std::vector<ir::TensorType> inputs;
        std::optional<Arithmetic> work; ///< Of one run.
        Part part = Part::OtherKernels;
        bool isBoundByMemory = false;
        /// The first is the costliest on the line that costs most. None in a trace without shapes and stacks.
        std::vector<ir::NodeId> nodes;
        int lines = 0;

        /// "bf16[8,64], bf16[64,32]"
        std::string inputsInWords() const;
    };
    struct Node : Cost {
        std::size_t op = 0;
        Id line = 0;              ///< The same for all nodes whose source is the same.
        std::string_view outerOp; ///< The one that the program called.
    };

    OpCosts(const run::Run& run, const Scope& scope);

    /// The share of that much time for which the products' arithmetic would keep the GPU busy at its peak.
    /// Nothing unless most of their time is in ops whose shapes tell their arithmetic.
    std::optional<double> utilization(std::int64_t wallNs) const;

    const Op& opOf(ir::NodeId node) const { return ops[nodes.at(node).op]; }
    /// Sorts them by what their line costs, and then by their own time. Returns the number of lines.
    int sortByLine(std::vector<ir::NodeId>& some) const;

    std::vector<Op> ops; ///< By the time lost, and then by time.
    std::map<ir::NodeId, Node> nodes;
    const run::Gpu* gpu = nullptr;
    const GpuPeaks* peaks = nullptr;
    std::int64_t totalNs = 0;
    std::int64_t withoutOpNs = 0; ///< Of work that was launched before the trace began.
    std::int64_t matrixNs = 0;    ///< With the kernels of which nothing is known.
};

} // namespace fusescope::analysis
