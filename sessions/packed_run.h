#pragma once

#include "core/run/run.h"
#include "sessions/fields.h"

#include <SQLiteCpp/Database.h>

namespace fusescope::sessions::format {

struct DamagedSession : UserError {
    DamagedSession(const std::string& name, const std::exception& cause)
        : UserError(concat(name, " is a damaged session: ", cause.what(),
                           ". Copy it again from where it was made, or capture it again.")) {}
};

/// A session that is being read. Long runs keep it open, and it serves one of them at a time.
class OpenFile {
public:
    OpenFile(SQLite::Database opened, std::int64_t fileBytes, std::string shownAs);
    ~OpenFile();
    OpenFile(const OpenFile&) = delete;
    OpenFile& operator=(const OpenFile&) = delete;

    SQLite::Database database;
    Allowance left;
    std::int64_t bytes;
    std::string name;
    std::mutex mutex;
};

/// Gives a run, whose other tables are read, its packed events and memory samples and its cached sums. They
/// stay in the file, and each page is checked as it is read.
void attachPackedTables(const std::shared_ptr<OpenFile>& file, Id number, bool hasSums, run::Run& run);

} // namespace fusescope::sessions::format
