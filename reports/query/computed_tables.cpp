#include "reports/query/computed_tables.h"

#include "core/support/text.h"
#include "reports/data/memory_json.h"
#include "sessions/database.h"

#include <SQLiteCpp/Statement.h>
#include <SQLiteCpp/Transaction.h>

namespace fusescope::reports {
namespace {

using analysis::Overview;

struct ComputedTable {
    std::string name;
    /// After `run` and `id`. A column that ends in "_id" has the key without that ending, unless one follows
    /// an equals sign.
    std::vector<std::string> columns;
    std::function<void(const Overview&, const RowSink&)> forEachRow;
};

template <class List>
auto rowsIn(List list) {
    return [list](const Overview& overview, const RowSink& sink) {
        for (Json& row : list(overview))
            sink(std::move(row));
    };
}

void forEachStepInAll(const Overview& overview, const RowSink& sink) {
    forEachStep(overview, [&](Json step) {
        if (const Json devices = step["devices"]; !devices.empty()) {
            analysis::Shares shares;
            for (std::size_t part = 0; const Json& time : devices[0]["parts_ns"])
                shares.ns.at(part++) = time;
            const std::int64_t talking = shares[analysis::Part::Communication];
            const std::int64_t copying = shares[analysis::Part::Copies];
            step.update({{"compute_ns", shares.computingNs()},
                         {"communication_ns", talking},
                         {"copies_ns", copying},
                         {"idle_ns", shares.totalNs() - shares.computingNs() - talking - copying}});
        }
        sink(std::move(step));
    });
}

void forEachPartOfStep(const Overview& overview, const RowSink& sink) {
    Id number = 0;
    forEachStep(overview, [&](const Json& step) {
        ++number;
        for (const Json& device : step["devices"])
            for (const auto& [part, time] : device["parts_ns"].items())
                if (time != 0)
                    sink({{"step", number}, {"gpu", device["index"]}, {"part", part}, {"time_ns", time}});
    });
}

void forEachFinding(const Overview& overview, const RowSink& sink) {
    for (Json& finding : findingsOf(overview)) {
        finding["node"] = finding["nodes"].empty() ? Json() : Json(finding["nodes"][0]);
        sink(std::move(finding));
    }
}

const std::vector<ComputedTable>& computedTables() {
    using analysis::Subject;
    static const std::vector<std::string> times{"name",      "count",  "total_ns", "self_ns", "gpu_ns",
                                                "median_ns", "p95_ns", "p99_ns",   "max_ns",  "event_id"};
    static const std::vector<ComputedTable> tables{
        {"steps",
         {"name", "kind", "start_ns", "end_ns", "duration_ns", "warm_up", "call_id", "calls", "launches",
          "compiled_launches", "waits", "compute_ns", "communication_ns", "copies_ns", "idle_ns", "unusual"},
         forEachStepInAll},
        {"step_parts", {"step_id", "gpu", "part", "time_ns"}, forEachPartOfStep},
        {"ops", times, rowsIn([](const Overview& overview) { return timesOf(overview, Subject::Ops); })},
        {"kernels", times,
         rowsIn([](const Overview& overview) { return timesOf(overview, Subject::Kernels); })},
        {"node_costs",
         {"node_id", "kind", "module", "source", "launches", "gpu_ns", "host_ns"},
         rowsIn(nodeCostsOf)},
        {"modules",
         {"path=name", "launches", "compiled_launches", "compiled_share", "gpu_ns", "host_ns"},
         rowsIn(modulesOf)},
        {"memory_holders",
         {"bytes", "tensors", "kind", "module", "source", "op", "kept_by", "node_id"},
         rowsIn([](const Overview& overview) { return memoryHoldersOf(overview.run); })},
        {"findings",
         {"code", "title", "message", "advice", "source", "stake_ns", "node_id", "call_id", "event_id"},
         forEachFinding},
    };
    return tables;
}

std::string nameOfColumn(const std::string& column) {
    return column.substr(0, column.find('='));
}

std::string keyOfColumn(const std::string& column) {
    return column.ends_with("_id") ? column.substr(0, column.size() - 3)
                                   : column.substr(column.find('=') + 1);
}

void bindCell(SQLite::Statement& insert, int index, const Json& cell) {
    if (cell.is_string())
        insert.bind(index, cell.get<std::string>());
    else if (cell.is_number_float())
        insert.bind(index, cell.get<double>());
    else if (cell.is_null())
        insert.bind(index);
    else
        insert.bind(index, cell.is_boolean() ? std::int64_t{cell.get<bool>()} : cell.get<std::int64_t>());
}

} // namespace

void createComputedTables(SQLite::Database& database) {
    for (const ComputedTable& table : computedTables()) {
        database.exec(concat("CREATE TABLE IF NOT EXISTS ", table.name,
                             " (run INTEGER, id INTEGER, PRIMARY KEY (run, id)) WITHOUT ROWID"));
        const std::vector<std::string> stored = sessions::format::columnsOf(database, table.name);
        for (const std::string& column : table.columns)
            if (std::ranges::count(stored, nameOfColumn(column)) == 0)
                database.exec(concat("ALTER TABLE ", table.name, " ADD COLUMN ", nameOfColumn(column)));
    }
}

void fillComputedTable(SQLite::Database& database, const std::string& name,
                       const std::function<const Overview&(std::size_t run)>& overviewOf, std::size_t runs) {
    const auto table = std::ranges::find(computedTables(), name, &ComputedTable::name);
    if (table == computedTables().end())
        return;
    std::vector<std::string> names;
    std::vector<std::string> keys;
    std::vector<std::string> places;
    for (const std::string& column : table->columns) {
        names.push_back(nameOfColumn(column));
        keys.push_back(keyOfColumn(column));
        places.push_back(concat('?', places.size() + 3));
    }
    SQLite::Transaction transaction(database);
    SQLite::Statement insert(database, concat("INSERT INTO ", name, " (run, id, ", join(names, ", "),
                                              ") VALUES (?1, ?2, ", join(places, ", "),
                                              ") ON CONFLICT (run, id) DO UPDATE SET (", join(names, ", "),
                                              ") = (", join(places, ", "), ')'));
    for (std::size_t run = 0; run < runs; ++run) {
        Id id = 0;
        table->forEachRow(overviewOf(run), [&](const Json& row) {
            insert.bind(1, static_cast<std::int64_t>(run) + 1);
            insert.bind(2, ++id);
            for (int index = 3; const std::string& key : keys)
                bindCell(insert, index++, row.value(key, Json()));
            insert.exec();
            insert.reset();
        });
    }
    transaction.commit();
}

} // namespace fusescope::reports
