#include "sessions/packed_run.h"

#include "sessions/packing.h"
#include "sessions/scan.h"
#include "sessions/validate.h"

#include <SQLiteCpp/Statement.h>
#include <sqlite3.h>

namespace fusescope::sessions::format {
namespace {

template <Packable Row>
run::LongTable<Row> tableInFile(const std::shared_ptr<OpenFile>& file, Id number, const EventLimits& limits) {
    const auto [rows, stretches] = stretchesOf<Row>(file->database, number, file->left);
    const auto readPage = [file, number, limits, rows = rows, stretches = stretches](Id page) {
        const std::scoped_lock lock(file->mutex);
        try {
            // A page can be read any number of times, so each reading has an allowance of its own.
            file->left = Allowance(1'000'000);
            std::vector<Row> read = readPackedPage<Row>(file->database, number, page, file->left);
            const Id first = page * run::pageRows + 1;
            validateRows(read, first, limits);
            if (std::ssize(read) != std::min(run::pageRows, rows - first + 1))
                throw UserError(
                    concat("row ", first + std::ssize(read), " of ", packedName<Row>, ": it is missing"));
            if (run::stretchOf(read) != stretches[page])
                throw UserError(
                    concat("row ", first, " of stretches: it does not fit its ", packedName<Row>));
            return read;
        } catch (const std::runtime_error& error) {
            throw DamagedSession(file->name, error);
        }
    };
    return rows == 0 ? run::LongTable<Row>() : run::LongTable<Row>(rows, stretches, readPage);
}

/// Sums that cannot be read are only worked out again.
std::string storedSums(OpenFile& file, Id number, const std::string& version, const std::string& part) try {
    const std::scoped_lock lock(file.mutex);
    file.left = Allowance(file.bytes);
    SQLite::Statement query(file.database,
                            "SELECT bytes FROM cached_sums WHERE run = ? AND part = ? AND version = ?");
    query.bind(1, number);
    query.bind(2, part);
    query.bind(3, version);
    return query.executeStep() ? query.getColumn(0).getString() : "";
} catch (const SQLite::Exception&) {
    return {};
}

} // namespace

OpenFile::OpenFile(SQLite::Database opened, std::int64_t fileBytes, std::string shownAs)
    : database(std::move(opened)), left(fileBytes), bytes(fileBytes), name(std::move(shownAs)) {
    const auto isSpent = [](void* allowance) {
        return --static_cast<Allowance*>(allowance)->workUnits < 0 ? 1 : 0;
    };
    sqlite3_progress_handler(database.getHandle(), Allowance::stepsPerUnit, isSpent, &left);
}

OpenFile::~OpenFile() {
    sqlite3_progress_handler(database.getHandle(), 0, nullptr, nullptr);
}

void attachPackedTables(const std::shared_ptr<OpenFile>& file, Id number, bool hasSums, run::Run& run) {
    const EventLimits limits = limitsOf(run.trace, run.program);
    run.trace.events = tableInFile<run::Event>(file, number, limits);
    run.trace.memory = tableInFile<run::MemorySample>(file, number, limits);
    run.trace.sums =
        run::SumsCache(!hasSums ? run::SumsCache::ReadStored()
                                : [file, number](const std::string& version, const std::string& part) {
                                      return storedSums(*file, number, version, part);
                                  });
}

} // namespace fusescope::sessions::format
