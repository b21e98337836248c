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

/// References are checked later, against the whole run.
template <class Columns, class Row>
void describeRow(Columns& column, Row& row) {
    if constexpr (std::is_same_v<std::remove_const_t<Row>, run::Event>)
        describeEvent(column, row, {});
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
    database.exec(concat("CREATE TABLE packed_", packedName<Row>, " (", join(packedColumnsOf<Row>(), ", "),
                         ", PRIMARY KEY (run, id));\nCREATE VIEW ", packedName<Row>, " AS SELECT run, id",
                         values, " FROM (SELECT run, id + place AS id", numbers, "\nFROM packed_",
                         packedName<Row>, " CROSS JOIN packed_places ON place < count) LIMIT -1 OFFSET 0"));
}

template <class Row>
void writeBlocks(SQLite::Statement& insert, Id run, Id before, std::span<const Row> rows) {
    static const std::size_t columns = plainColumnsOf<Row>().size();
    const auto count = static_cast<Id>(rows.size());
    std::vector<std::array<std::int64_t, mostColumns>> numbers;
    for (Id first = 1; first <= count; first += blockRows) {
        numbers.resize(std::min(blockRows, count - first + 1));
        for (Id id = first; auto& row : numbers) {
            Numberer numberer{row.data(), before + id};
            describeRow(numberer, rows[id++ - 1]);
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

} // namespace

bool canPack(const run::Trace& trace) {
    const auto fits = [](std::int64_t value) {
        return std::abs(value) < std::int64_t{1} << (widestColumn - 2);
    };
    return std::ranges::all_of(
               trace.events.stretches(),
               [&](const run::Stretch& page) { return fits(page.start) && fits(page.end); }) &&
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
void writePacked(SQLite::Database& database, Id run, const run::LongTable<Row>& rows) {
    SQLite::Statement blocks(
        database, concat("INSERT INTO packed_", packedName<Row>, " VALUES (",
                         join(std::vector<std::string>(packedColumnsOf<Row>().size(), "?"), ", "), ')'));
    SQLite::Statement stretches(
        database, concat("INSERT INTO stretches VALUES (", run, ", '", packedName<Row>, "', ?, ?, ?, ?, ?)"));
    for (Id page = 0; const run::Stretch& stretch : rows.stretches()) {
        const Id before = page * run::pageRows;
        writeBlocks(blocks, run, before, std::span(rows.page(page).get(), rows.rowsOn(page)));
        for (int index = 0; const std::int64_t value : std::array<std::int64_t, 5>{
                                before + 1, stretch.start, stretch.end, stretch.firstCall, stretch.lastCall})
            stretches.bind(++index, value);
        stretches.exec();
        stretches.reset();
        ++page;
    }
}
template void writePacked(SQLite::Database&, Id, const run::LongTable<run::Event>&);
template void writePacked(SQLite::Database&, Id, const run::LongTable<run::MemorySample>&);

bool isPacked(SQLite::Database& database) {
    if (columnsOf(database, "packed_events").empty())
        return false;
    requireColumns(database, "stretches",
                   {"run", "name", "id", "start_ns", "end_ns", "first_call", "last_call"});
    requireColumns(database, "packed_events", packedColumnsOf<run::Event>());
    requireColumns(database, "packed_memory_samples", packedColumnsOf<run::MemorySample>());
    return true;
}

template <Packable Row>
std::pair<Id, std::vector<run::Stretch>> stretchesOf(SQLite::Database& database, Id run, Allowance& left) {
    std::vector<run::Stretch> stretches;
    forEachRow(database,
               concat("SELECT id, start_ns, end_ns, first_call, last_call FROM stretches WHERE run = ", run,
                      " AND name = '", packedName<Row>, "' ORDER BY id"),
               [&](sqlite3_value** cells) {
                   Fields fields(cells, left);
                   const std::int64_t first = fields.integer();
                   if (first != 1 + std::ssize(stretches) * run::pageRows || first > mostPackedRows)
                       throw UserError("a row of stretches is missing");
                   run::Stretch& stretch = stretches.emplace_back();
                   fields("start_ns", stretch.start);
                   fields("end_ns", stretch.end);
                   fields("first_call", stretch.firstCall);
                   fields("last_call", stretch.lastCall);
                   if (stretch.start > stretch.end || stretch.start < -maxMagnitude ||
                       stretch.end > maxMagnitude)
                       throw UserError(concat("row ", first, " of stretches: its times are out of range"));
               });
    Id rows = 0;
    forEachRow(database,
               concat("SELECT id + count - 1 FROM packed_", packedName<Row>, " WHERE run = ", run,
                      " ORDER BY id DESC LIMIT 1"),
               [&](sqlite3_value** cells) { Fields(cells, left)("count", rows); });
    if (rows < 0 || (std::int64_t{rows} + run::pageRows - 1) / run::pageRows != std::ssize(stretches))
        throw UserError(concat("a row of ", packedName<Row>, " or of stretches is missing"));
    return {rows, std::move(stretches)};
}
template std::pair<Id, std::vector<run::Stretch>> stretchesOf<run::Event>(SQLite::Database&, Id, Allowance&);
template std::pair<Id, std::vector<run::Stretch>> stretchesOf<run::MemorySample>(SQLite::Database&, Id,
                                                                                 Allowance&);

template <Packable Row>
std::vector<Row> readPackedPage(SQLite::Database& database, Id run, Id page, Allowance& left) {
    static const std::vector<std::string> columns = packedColumnsOf<Row>();
    std::vector<Row> read;
    read.reserve(run::pageRows);
    std::int64_t next = std::int64_t{page} * run::pageRows + 1;
    forEachRow(database,
               concat("SELECT ", join(columns, ", "), " FROM packed_", packedName<Row>, " WHERE run = ", run,
                      " AND id BETWEEN ", next, " AND ", next + run::pageRows - 1, " ORDER BY id"),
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
                       throw UserError(concat("row ", next, " of ", packedName<Row>, ": it is missing"));
                   for (std::int64_t place = 0; place < rows; ++place) {
                       Unpacker unpacker{layouts.data(), digits.data() + place * width, next++};
                       describeRow(unpacker, read.emplace_back());
                   }
               });
    return read;
}
template std::vector<run::Event> readPackedPage(SQLite::Database&, Id, Id, Allowance&);
template std::vector<run::MemorySample> readPackedPage(SQLite::Database&, Id, Id, Allowance&);

} // namespace fusescope::sessions::format
