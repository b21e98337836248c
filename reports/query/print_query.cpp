#include "core/support/text.h"
#include "reports/data/figures.h"
#include "reports/query/query.h"
#include "reports/text/text_table.h"

namespace fusescope::reports {
namespace {

void printRowsAsJson(const SessionQueries& queries, const std::string& sql, std::ostream& out) {
    std::vector<std::string> keys;
    std::int64_t rows = 0;
    const auto name = [&](const std::vector<QueryColumn>& columns) {
        // A join can give two columns one name, and an object would keep only the second.
        for (const QueryColumn& column : columns) {
            std::string key = column.name;
            for (int again = 1; std::ranges::count(keys, key) > 0; ++again)
                key = concat(column.name, ':', again);
            keys.push_back(key);
        }
    };
    const auto print = [&](const std::vector<Cell>& cells) {
        Json row = Json::object();
        for (std::size_t at = 0; at < cells.size(); ++at)
            row[keys[at]] = std::visit(
                []<class Value>(const Value& value) {
                    if constexpr (std::is_same_v<Value, std::monostate>)
                        return Json();
                    else
                        return Json(value);
                },
                cells[at]);
        return (out << (rows++ == 0 ? "[\n  " : ",\n  ")
                    << row.dump(-1, ' ', false, Json::error_handler_t::replace))
            .good();
    };
    queries.ask(sql, {name, print});
    out << (rows == 0 ? "[]\n" : "\n]\n");
}

/// An answer can be as long as the events, so it is lined up a block at a time.
void printRowsAsTable(const SessionQueries& queries, const std::string& sql, std::ostream& out) {
    constexpr std::size_t blockRows = 1000;
    std::vector<QueryColumn> columns;
    std::vector<std::vector<Cell>> block;
    bool hasPrinted = false;
    const auto printBlock = [&] {
        std::vector<std::string> headings;
        for (std::size_t at = 0; at < columns.size(); ++at)
            headings.push_back(
                columns[at].name +
                (std::ranges::any_of(
                     block, [&](const auto& row) { return std::holds_alternative<std::string>(row[at]); })
                     ? " "
                     : ">"));
        TextTable table(headings);
        for (const std::vector<Cell>& row : std::exchange(block, {})) {
            std::vector<std::string> cells;
            std::ranges::transform(row, std::back_inserter(cells), textOf);
            table.add(std::move(cells), TextTable::kernelWidth);
        }
        table.print(out << (std::exchange(hasPrinted, true) ? "\n" : ""));
    };
    queries.ask(sql, {[&](const std::vector<QueryColumn>& named) { columns = named; },
                      [&](const std::vector<Cell>& cells) {
                          block.push_back(cells);
                          if (block.size() == blockRows)
                              printBlock();
                          return out.good();
                      }});
    if (!block.empty() || !hasPrinted)
        printBlock();
}

} // namespace

void printQuery(const sessions::Session& session, const std::string& sql, bool asJson, std::ostream& out) {
    (asJson ? printRowsAsJson : printRowsAsTable)(SessionQueries(session), sql, out);
}

} // namespace fusescope::reports
