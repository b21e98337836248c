#include "core/analysis/common/data_dependence.h"

#include "core/ir/kinds.h"

#include <algorithm>
#include <set>

namespace fusescope::analysis::rules {
namespace {

using Kinds = std::set<std::string_view>;

const Kinds counting{"nonzero",  "nonzero_numpy", "argwhere",           "masked_select", "_unique",
                     "_unique2", "unique_dim",    "unique_consecutive", "bincount",      "nms"};
const Kinds reading{"item",          "Bool",       "Int",   "Float",    "ScalarImplicit", "IntImplicit",
                    "FloatImplicit", "is_nonzero", "equal", "allclose", "tolist"};
/// Their results, or some of them, are on the host or come from a shape alone.
const Kinds leavingTheGpu{"cpu", "_pack_padded_sequence", "_pad_packed_sequence", "_shape_as_tensor"};

} // namespace

DataDependence::DataDependence(const Evidence& evidence)
    : graph_(evidence.saved), masked_(graph_.size()),
      hasHostInputs_(std::ranges::any_of(evidence.trace.calls, [](const run::Call& call) {
          return call.inputs.find(":cpu") != std::string::npos;
      })) {
    // The saved graph has no dtypes, but indexing calls nonzero exactly when it is given a mask.
    const run::Trace& trace = evidence.trace;
    const auto name = std::ranges::find(trace.names, "aten::nonzero");
    if (name == trace.names.end() || graph_.size() == 0)
        return;
    const auto nonzero = static_cast<run::NameId>(name - trace.names.begin()) + 1;
    for (const Sums::Row& row : sumsOver(evidence.run, {}).rows)
        if (const Index index = row.name == nonzero ? graph_.originOf(row.node) : ir::Graph::none;
            index != ir::Graph::none && ir::unqualified(graph_[index].kind).starts_with("index"))
            masked_[index] = true;
}

bool DataDependence::countsElements(Index index) const {
    const ir::Node& node = graph_[index];
    return masked_[index] || counting.contains(ir::unqualified(node.kind)) ||
           (ir::isAten(node.kind, "where") && node.inputs.size() == 1);
}

DataDependence::Index DataDependence::chooserOf(Index index) const {
    const Index list = masked_[index] ? graph_.input(index, 1) : ir::Graph::none;
    if (list == ir::Graph::none)
        return index;
    const Index first = graph_.input(list, 0);
    return graph_[list].inputs.size() == 1 && first > 0 ? first : list;
}

bool DataDependence::makesSize(Index index) const {
    if (!countsElements(index) || ir::unqualified(graph_[index].kind).starts_with("index_put"))
        return false;
    return graph_.nearestBefore({masked_[index] ? graph_.input(index, 1) : index},
                                [](Index source) { return source == 0; }) == 0;
}

bool DataDependence::waits(Index index) const {
    const bool reads = reading.contains(ir::unqualified(graph_[index].kind));
    if (!countsElements(index) && (!reads || hasHostInputs_))
        return false;
    const auto isOnGpu = [&](Index source) {
        return source == 0 || graph_[source].kind == ir::kind::getAttr;
    };
    const auto leaves = [&](Index source) {
        for (std::size_t position = 0; position < graph_[source].inputs.size(); ++position)
            if (graph_.constantInput(source, position) == "cpu")
                return true;
        return leavingTheGpu.contains(ir::unqualified(graph_[source].kind));
    };
    return graph_.nearestBefore({masked_[index] ? graph_.input(index, 1) : index}, isOnGpu, leaves) !=
           ir::Graph::none;
}

std::string DataDependence::nameOf(Index index) const {
    return graph_[index].kind + (masked_[index] ? " with a mask" : "");
}

} // namespace fusescope::analysis::rules
