#pragma once

#include "importers/collective_table.h"
#include "importers/python_places.h"

#include <filesystem>

namespace fusescope::importers {

/// Whether a file that starts so is a dump of PyTorch's flight recorder, pickled or in JSON.
bool startsAsFlightDump(std::string_view head);

/// One rank's dumps, which may overlap. Throws UserError.
class FlightDumps {
public:
    FlightDumps(run::Communication& rows, PythonPlaces& places)
        : rows_(rows), table_(rows), places_(places) {}

    CollectiveTable& table() { return table_; }
    /// What a later dump says of a collective takes the place of what an earlier one did.
    void read(const std::filesystem::path& file);
    /// Adds the rows, with times from `origin` on the Unix clock, or from the first of them. Returns that.
    std::int64_t finish(std::int64_t origin = 0);

private:
    struct Entry {
        run::CollectiveKind kind;
        run::Collective row;
    };
    template <class Dump>
    void add(Dump& dump);
    template <class Dump>
    void addStatus(Dump& dump, const std::vector<Id>& groups, const std::map<std::int64_t, Id>& seen);

    run::Communication& rows_;
    CollectiveTable table_;
    PythonPlaces& places_;
    std::map<std::pair<std::int64_t, std::int64_t>, Entry> entries_; ///< By their times and numbers.
};

} // namespace fusescope::importers
