#include "core/analysis/comparison.h"
#include "core/support/error.h"
#include "importers/bundle.h"
#include "sessions/session.h"
#include "tests/fuzz/database_editor.h"
#include "tests/fuzz/target.h"
#include "tests/fuzz/use_run.h"
#include "tests/sessions/sample_run.h"

namespace fusescope::fuzz {
namespace {

SQLite::Database sampleSession() {
    const std::filesystem::path& file = scratchFile("");
    sessions::writeSession({{testing::sampleRun()}}, file);
    return {file.string()};
}

} // namespace

/// Edits to a session.
void tryInput(std::string_view input) {
    static DatabaseEditor editor(sampleSession());
    sessions::Session session;
    try {
        session = importers::openSession(scratchFile(editor.edited(input)));
    } catch (const UserError&) {
        require(!input.empty(), "the session opens before it is edited");
        return;
    }
    for (const run::Run& run : session.runs)
        useRun(run);
    if (analysis::isComparison(session.runs))
        analysis::compareVariants(session.runs);
}

} // namespace fusescope::fuzz
