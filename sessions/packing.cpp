#include "sessions/packing.h"

#include "core/support/text.h"
#include "sessions/database.h"
#include "sessions/scan.h"
#include "sessions/tables.h"

#include <SQLiteCpp/Statement.h>
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace fusescope::sessions::format {
namespace {

constexpr Id blockRows = 64;
constexpr int digitBits = 7;
/// With up to six bits before it, a column then fits the nine digits of a positive integer in SQL.
constexpr int widestColumn = 57;
/// So that a small file cannot describe a great many rows.
constexpr std::int64_t leastWidth = 4;
constexpr std::int64_t mostPackedRows = 500'000'000;
constexpr std::size_t mostColumns = 9;

template <class Row>
constexpr const char* tableOf = std::is_same_v<Row, run::Event> ? "events" : "memory_samples";

/// References are checked later, against the whole run.
template <class Columns, class Row>
void describeRow(Columns& column, Row& row) {
    static const run::Run blank;
    if constexpr (std::is_same_v<std::remove_const_t<Row>, run::Event>)
        describeEvent(column, row, blank.trace, blank.program);
    else
        describeMemorySample(column, row);
}

struct Layout {
    std::int64_t least = 0;
    std::int64_t at = 0; ///< Its first bit in a row.
    std::int64_t bits = 0;
};

/// A row's columns as the numbers that are packed.
struct Numberer {
    std::int64_t* next;
    std::int64_t id;

    template <class Field, class... Mark>
    void operator()(std::string_view name, const Field& field, Mark...) {
        const auto value = static_cast<std::int64_t>(field);
        *next = name == "end_ns" ? value - next[-1] : name == "parent_id" && value != 0 ? id - value : value;
        ++next;
    }
};

struct Unpacker {
    const Layout* layout;
    const char* digits;
    std::int64_t id;
    std::uint64_t previous = 0;

    template <class Field, class... Mark>
    void operator()(std::string_view name, Field& field, Mark...) {
        const auto [least, at, bits] = *layout++;
        std::uint64_t word = 0;
        for (std::int64_t digit = (at + bits + digitBits - 1) / digitBits; digit-- > at / digitBits;)
            word = word << digitBits | (static_cast<std::uint64_t>(digits[digit]) & 0x7fU);
        // The sums are unsigned, so that a damaged file makes a value that is refused, and no overflow.
        const std::uint64_t number =
            static_cast<std::uint64_t>(least) + (word >> at % digitBits & ((std::uint64_t{1} << bits) - 1));
        previous = name == "end_ns"                     ? previous + number
                   : name == "parent_id" && number != 0 ? static_cast<std::uint64_t>(id) - number
                                                        : number;
        field = static_cast<Field>(previous);
        if (static_cast<std::uint64_t>(field) != previous)
            throw UserError(concat("row ", id, " of a packed table: ", name, " is out of range"));
    }
};

struct Namer {
    std::vector<std::pair<std::string, bool>> columns; ///< With whether 0 is shown as NULL.

    template <class Field, class... Mark>
    void operator()(const char* name, const Field&, Mark...) {
        columns.emplace_back(name, (std::is_same_v<Mark, Reference> || ...));
    }
};

template <class Row>
std::vector<std::pair<std::string, bool>> plainColumnsOf() {
    Namer namer;
    const Row row;
    describeRow(namer, row);
    return namer.columns;
}

template <class Row>
std::vector<std::string> packedColumnsOf() {
    std::vector<std::string> names{"run", "id", "count", "width"};
    for (const auto& [name, isReference] : plainColumnsOf<Row>())
        names.insert(names.end(), {name + "_least", name + "_at", name + "_bits"});
    names.emplace_back("digits");
    return names;
}

/// What Unpacker does, in SQL.
std::string sqlForNumber(const std::string& name) {
    std::string cases;
    std::string sum = "0";
    for (int digit = 0; digit < 9; ++digit) {
        if (digit < 5)
            cases += concat(" WHEN ", digit, " THEN ", sum);
        sum += concat("+(ifnull(unicode(substr(digits,place*width+", name, "_at/7+", digit + 1, ",1)),0)<<",
                      digit * digitBits, ')');
    }
    return concat(name, "_least + (CASE (", name, "_at % 7 + ", name, "_bits + 6) / 7", cases, " ELSE ", sum,
                  " END >> ", name, "_at % 7 & (1 << ", name, "_bits) - 1) AS ", name);
}

template <class Row>
void createTableAndView(SQLite::Database& database) {
    std::string numbers;
    std::string values;
    for (const auto& [name, isReference] : plainColumnsOf<Row>()) {
        numbers += ",\n" + sqlForNumber(name);
        values += concat(", ",
                         name == "end_ns"      ? "start_ns + "
                         : name == "parent_id" ? "id - "
                                               : "",
                         isReference ? concat("nullif(", name, ", 0)") : name, " AS ", name);
    }
    // The OFFSET keeps SQLite from unpacking the whole table again for each row of a join.
    database.exec(concat("CREATE TABLE packed_", tableOf<Row>, " (", join(packedColumnsOf<Row>(), ", "),
                         ", PRIMARY KEY (run, id));\nCREATE VIEW ", tableOf<Row>, " AS SELECT run, id",
                         values, " FROM (SELECT run, id + place AS id", numbers, "\nFROM packed_",
                         tableOf<Row>, " CROSS JOIN packed_places ON place < count) LIMIT -1 OFFSET 0"));
}

template <class Row>
void writeBlocks(SQLite::Database& database, Id run, Id before, const Table<Row>& rows) {
    const std::size_t columns = plainColumnsOf<Row>().size();
    SQLite::Statement insert(
        database, concat("INSERT INTO packed_", tableOf<Row>, " VALUES (",
                         join(std::vector<std::string>(packedColumnsOf<Row>().size(), "?"), ", "), ')'));
    std::vector<std::array<std::int64_t, mostColumns>> numbers;
    for (Id first = 1; first <= rows.size(); first += blockRows) {
        numbers.resize(std::min(blockRows, rows.size() - first + 1));
        for (Id id = first; auto& row : numbers) {
            Numberer numberer{row.data(), before + id};
            describeRow(numberer, rows[id++]);
        }
        std::array<Layout, mostColumns> layouts{};
        std::int64_t rowBits = 0;
        for (std::size_t column = 0; column < columns; ++column) {
            const auto [lowest, highest] =
                std::ranges::minmax_element(numbers, {}, [column](const auto& row) { return row[column]; });
            const std::int64_t least = (*lowest)[column];
            const std::int64_t most = (*highest)[column];
            layouts.at(column) = {
                least, rowBits,
                static_cast<std::int64_t>(std::bit_width(static_cast<std::uint64_t>(most - least)))};
            rowBits += layouts.at(column).bits;
        }
        const std::int64_t width = std::max((rowBits + digitBits - 1) / digitBits, leastWidth);
        std::vector<std::uint8_t> digits(numbers.size() * width);
        for (std::size_t place = 0; place < numbers.size(); ++place)
            for (std::size_t column = 0; column < columns; ++column) {
                const Layout& layout = layouts[column];
                std::size_t digit = place * width + layout.at / digitBits;
                for (auto word = static_cast<std::uint64_t>(numbers[place][column] - layout.least)
                                 << layout.at % digitBits;
                     word != 0; word >>= digitBits)
                    digits[digit++] |= word & 0x7fU;
            }
        int index = 0;
        for (const std::int64_t value :
             {std::int64_t{run}, std::int64_t{before + first}, std::ssize(numbers), width})
            insert.bind(++index, value);
        for (const Layout& layout : std::span(layouts).first(columns))
            for (const std::int64_t value : {layout.least, layout.at, layout.bits})
                insert.bind(++index, value);
        insert.bind(++index, digits.data(), static_cast<int>(digits.size()));
        insert.exec();
        insert.reset();
    }
}

void reach(Stretch& stretch, const run::MemorySample& sample) {
    stretch.start = std::min(stretch.start, sample.time);
    stretch.end = std::max(stretch.end, sample.time);
}

void reach(Stretch& stretch, const run::Event& event) {
    stretch.start = std::min(stretch.start, event.start);
    stretch.end = std::max(stretch.end, event.end);
    if (event.call != 0 && (stretch.firstCall == 0 || event.call < stretch.firstCall))
        stretch.firstCall = event.call;
    stretch.lastCall = std::max(stretch.lastCall, event.call);
}

template <class Row>
void writeStretches(SQLite::Database& database, Id run, Id before, const Table<Row>& rows) {
    SQLite::Statement insert(
        database, concat("INSERT INTO stretches VALUES (", run, ", '", tableOf<Row>, "', ?, ?, ?, ?, ?)"));
    for (Id first = 1; first <= rows.size(); first += stretchRows) {
        Stretch stretch{first};
        for (Id id = first; id < first + stretchRows && id <= rows.size(); ++id)
            reach(stretch, rows[id]);
        for (int index = 0; const std::int64_t value :
                            std::array<std::int64_t, 5>{before + first, stretch.start, stretch.end,
                                                        stretch.firstCall, stretch.lastCall})
            insert.bind(++index, value);
        insert.exec();
        insert.reset();
    }
}

} // namespace

bool canPack(const run::Trace& trace) {
    const auto fits = [](std::int64_t value) {
        return std::abs(value) < std::int64_t{1} << (widestColumn - 2);
    };
    return std::ranges::all_of(
               trace.events, [&](const run::Event& event) { return fits(event.start) && fits(event.end); }) &&
           std::ranges::all_of(trace.memory, [&](const run::MemorySample& sample) {
               return fits(sample.time) && fits(sample.bytes);
           });
}

void createPacked(SQLite::Database& database) {
    database.exec("CREATE TABLE stretches (run INTEGER, name TEXT, id INTEGER, start_ns INTEGER, end_ns "
                  "INTEGER, first_call INTEGER, "
                  "last_call INTEGER, PRIMARY KEY (run, name, id)) WITHOUT ROWID; CREATE TABLE packed_places "
                  "(place INTEGER PRIMARY KEY)");
    for (Id place = 0; place < blockRows; ++place)
        database.exec(concat("INSERT INTO packed_places VALUES (", place, ')'));
    createTableAndView<run::Event>(database);
    createTableAndView<run::MemorySample>(database);
}

template <Packable Row>
void writePacked(SQLite::Database& database, Id run, Id before, const Table<Row>& rows) {
    writeBlocks(database, run, before, rows);
    writeStretches(database, run, before, rows);
}

template void writePacked(SQLite::Database&, Id, Id, const Table<run::Event>&);
template void writePacked(SQLite::Database&, Id, Id, const Table<run::MemorySample>&);

bool isPacked(SQLite::Database& database) {
    return !columnsOf(database, "packed_events").empty();
}

std::vector<Stretch> stretchesOf(SQLite::Database& database, Id run, const char* table, Allowance& left) {
    const std::vector<std::string> columns{"run",    "name",       "id",       "start_ns",
                                           "end_ns", "first_call", "last_call"};
    requireColumns(database, "stretches", columns);
    std::vector<Stretch> stretches;
    forEachRow(database,
               concat("SELECT id, start_ns, end_ns, first_call, last_call FROM stretches WHERE run = ", run,
                      " AND name = '", table, "' ORDER BY id"),
               [&](sqlite3_value** cells) {
                   Fields fields(cells, left);
                   Stretch& stretch = stretches.emplace_back();
                   fields("id", stretch.first);
                   fields("start_ns", stretch.start);
                   fields("end_ns", stretch.end);
                   fields("first_call", stretch.firstCall);
                   fields("last_call", stretch.lastCall);
                   if (stretch.first != 1 + (std::ssize(stretches) - 1) * stretchRows ||
                       stretch.first > mostPackedRows)
                       throw UserError("a row of stretches is missing");
               });
    return stretches;
}

template <Packable Row>
void readPacked(SQLite::Database& database, Id run, Id first, Id last, Allowance& left,
                const std::function<void(Id, const Row&)>& visit) {
    const std::string table = concat("packed_", tableOf<Row>);
    const std::vector<std::string> columns = packedColumnsOf<Row>();
    requireColumns(database, table, columns);
    std::int64_t next = first;
    forEachRow(database,
               concat("SELECT ", join(columns, ", "), " FROM ", table, " WHERE run = ", run,
                      " AND id BETWEEN ", first, " AND ", last, " ORDER BY id"),
               [&](sqlite3_value** cells) {
                   Fields fields(cells + 1, left);
                   const std::int64_t id = fields.integer();
                   const std::int64_t rows = fields.integer();
                   const std::int64_t width = fields.integer();
                   std::array<Layout, mostColumns> layouts{};
                   bool isSound = id == next && id < mostPackedRows && rows > 0 && rows <= blockRows &&
                                  width >= leastWidth && width <= 100;
                   for (Layout& layout : std::span(layouts).first((columns.size() - 5) / 3)) {
                       layout = {fields.integer(), fields.integer(), fields.integer()};
                       isSound = isSound && layout.bits >= 0 && layout.bits <= widestColumn &&
                                 layout.at >= 0 && layout.at <= digitBits * width - layout.bits;
                   }
                   const std::string_view digits = fields.text();
                   if (!isSound || std::ssize(digits) != rows * width)
                       throw UserError(concat("row ", next, " of ", tableOf<Row>, ": it is missing"));
                   for (std::int64_t place = 0; place < rows; ++place) {
                       Row row;
                       Unpacker unpacker{layouts.data(), digits.data() + place * width, next};
                       describeRow(unpacker, row);
                       visit(static_cast<Id>(next++), row);
                   }
               });
}

template void readPacked(SQLite::Database&, Id, Id, Id, Allowance&,
                         const std::function<void(Id, const run::Event&)>&);
template void readPacked(SQLite::Database&, Id, Id, Id, Allowance&,
                         const std::function<void(Id, const run::MemorySample&)>&);

} // namespace fusescope::sessions::format
