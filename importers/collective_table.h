#pragma once

#include "core/ir/tensor_type.h"
#include "core/run/collectives.h"

#include <map>

namespace fusescope::importers {

/// Fills a rank's Communication, with one row for each distinct group and kind of collective.
class CollectiveTable {
public:
    /// Later collectives of a trace are left to their events.
    static constexpr Id mostRows = 1'000'000;

    explicit CollectiveTable(run::Communication& rows) : rows_(rows) {}

    run::ProcessGroup& group(std::string_view name) { return rows_.groups[idOfGroup(name)]; }
    Id idOfGroup(std::string_view name);
    void add(const run::CollectiveKind& kind, run::Collective row);

private:
    run::Communication& rows_;
    std::map<std::string, Id, std::less<>> groups_;
    std::map<run::CollectiveKind, Id> kinds_;
};

/// Sets the kind's bytes, and if those are its inputs its tensors too.
void describeTensors(const std::vector<ir::TensorType>& tensors, bool areInputs, run::CollectiveKind& kind);

} // namespace fusescope::importers
