#pragma once

#include "core/analysis/common/evidence.h"

namespace fusescope::analysis::rules {

/// The ops of the saved graph that need a tensor's values on the host, so that a GPU must catch up first.
class DataDependence {
public:
    using Index = ir::Graph::Index;

    /// The evidence must outlive it.
    explicit DataDependence(const Evidence& evidence);

    /// The size of its result depends on the values in the model's inputs.
    bool makesSize(Index index) const;
    /// The node that makes an indexing's mask, which several may share; for any other op, itself.
    Index chooserOf(Index index) const;
    bool waits(Index index) const;
    /// "aten::index with a mask"
    std::string nameOf(Index index) const;

private:
    bool countsElements(Index index) const;

    const SavedGraph& graph_;
    std::vector<bool> masked_; ///< By Index.
    bool hasHostInputs_;
};

} // namespace fusescope::analysis::rules
