#include "importers/collective_table.h"

#include "core/support/text.h"

namespace fusescope::importers {

Id CollectiveTable::idOfGroup(std::string_view name) {
    const auto known = groups_.find(name);
    return known != groups_.end() ? known->second
                                  : groups_[std::string(name)] = rows_.groups.add({std::string(name)});
}

void CollectiveTable::add(const run::CollectiveKind& kind, run::Collective row) {
    if (rows_.collectives.size() >= mostRows)
        return;
    Id& id = kinds_[kind];
    row.kind = id = id != 0 ? id : rows_.kinds.add(kind);
    rows_.collectives.add(row);
}

void describeTensors(const std::vector<ir::TensorType>& tensors, bool areInputs, run::CollectiveKind& kind) {
    constexpr std::size_t mostNamed = 4;
    constexpr double mostBytes = 1e15;
    double bytes = 0;
    std::vector<std::string> types;
    for (const ir::TensorType& tensor : tensors) {
        bytes += static_cast<double>(tensor.elements().value_or(0)) * tensor.elementBytes();
        if (types.size() < mostNamed && tensor.elementBytes() > 0)
            types.push_back(ir::shortType(ir::printTensorType({tensor.dtype, tensor.sizes})));
    }
    kind.bytes = std::max(kind.bytes, static_cast<std::int64_t>(std::min(bytes, mostBytes)));
    if (areInputs)
        kind.tensors =
            concat(join(types, ", "),
                   tensors.size() > mostNamed ? concat(" and ", tensors.size() - mostNamed, " more") : "");
}

} // namespace fusescope::importers
