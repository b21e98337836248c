#pragma once

#include "core/optimizer/graphs/tags.h"
#include "core/optimizer/model/placement.h"

#include <unordered_set>

namespace fusescope::optimizer {

/// Makes the executor plan for a GPU while the model runs on the CPU.
class Preview {
public:
    explicit Preview(const ir::Program& program) : program_(program) {}

    /// The parts of the method's arguments that the coming calls leave on the host.
    void keepOnHost(ArgumentPaths parts) { hostParts_ = std::move(parts); }
    /// Notes which nodes of a tagged graph would give host tensors even on a GPU, before constant folding
    /// hides where a constant came from.
    void noteHostNodes(jit::Graph& graph, ir::PlanId plan);
    /// Changes the device to cuda:0 in the types of all other tensors.
    void placeOnGpu(jit::Graph& graph, ir::PlanId plan);

    /// Makes a graph that was planned or traced for a GPU runnable on the CPU.
    static void placeOnHost(jit::Graph& graph);

private:
    using Values = std::unordered_set<const jit::Value*>;

    Values hostValues(jit::Graph& graph, ir::PlanId plan);
    bool wasOnHost(const jit::Node& node) const;
    bool isReadOnHost(const jit::Value& value) const;
    void findHostValues(jit::Block& block, Values& host);
    bool staysOnHost(const jit::Node& node, const Values& host) const;

    const ir::Program& program_;
    std::unordered_set<ir::NodeId> hostNodes_;
    ArgumentPaths hostParts_;
};

} // namespace fusescope::optimizer
