#include "app/cli/commands.h"
#include "app/cli/graph_export.h"
#include "app/cli/lookup.h"
#include "app/cli/share.h"
#include "app/cli/terminal.h"
#include "core/support/error.h"
#include "core/support/text.h"
#include "sessions/atomic_file.h"
#include "sessions/export/export.h"
#include "sessions/file_kind.h"
#include "sessions/format/in_memory.h"
#include "sessions/import/import.h"
#include "sessions/page/page.h"
#include "sessions/share/markdown.h"
#include "sessions/share/redact.h"

#include <iostream>

namespace fusescope::app {
namespace {

sessions::Session importWithProgress(const CommandLine& line) {
    StatusLine status;
    return sessions::importTraces(line.files,
                                  [&](double done) { status.show("Importing: " + formatShare(done)); });
}

void printWarnings(const sessions::Session& session) {
    for (const profiler::Run& run : session.runs)
        for (const std::string& warning : run.warnings)
            std::cerr << printable(concat("Warning: ", run.name, ": ", warning, '\n'));
}

sessions::OutputKind kindOf(const std::string& format) {
    using enum sessions::OutputKind;
    static const std::map<std::string, sessions::OutputKind> kinds{
        {"bundle", Bundle},   {"markdown", Markdown}, {"reproducer", Reproducer},
        {"session", Session}, {"html", Page},         {"chrome", ChromeTrace},
        {"csv", Events},      {"svg", Svg},           {"dot", Dot}};
    return kinds.at(format);
}

void writeExport(const sessions::Session& session, const CommandLine& line, std::ostream& out) {
    if (line.format == "chrome") {
        sessions::exportChromeTrace(findRun(session, line), out);
    } else if (line.format == "bundle") {
        writeBundle(session, line, out);
    } else if (line.format == "markdown") {
        out << sessions::markdownSummary(session, findRun(session, line));
    } else if (line.format == "reproducer") {
        writeReproducer(findRun(session, line), line, out);
    } else if (line.format == "session") {
        out << (line.run == 0 ? sessions::sessionBytes(session)
                              : sessions::sessionBytes({{findRun(session, line)}}));
    } else if (line.format == "svg" || line.format == "dot") {
        writeGraph(findRun(session, line).program, line, out);
    } else {
        if (line.run != 0)
            findRun(session, line);
        (line.format == "html" ? sessions::exportPage : sessions::exportCsv)(session, out, line.run);
    }
}

} // namespace

sessions::Session load(const CommandLine& line) {
    const sessions::FileKind kind = sessions::identify(line.files[0]);
    const bool isForeign = kind != sessions::FileKind::Session && kind != sessions::FileKind::Model;
    return isForeign ? importWithProgress(line) : sessions::readSession(line.files[0]);
}

ExitStatus importFiles(const CommandLine& line) {
    { // A wrong output is refused before the long part.
        const sessions::PartialFile trial({line.output, sessions::OutputKind::Session, line.files});
    }
    const sessions::Session session = importWithProgress(line);
    std::int64_t events = 0;
    std::int64_t passes = 0;
    for (const profiler::Run& run : session.runs) {
        events += run.trace.events.size();
        passes += run.program.passes.size();
    }
    printWarnings(session);
    removeOnInterrupt(sessions::PartialFile::pathFor(line.output));
    sessions::writeSession(session, line.output);
    std::cerr << "Wrote " << printable(line.output.string()) << ": "
              << plural(std::ssize(session.runs), "run") << ", "
              << (events == 0 ? plural(passes, "pass", "passes") : plural(events, "event")) << ".\n";
    return Done;
}

ExitStatus exportSession(const CommandLine& line) {
    checkSharingOptions(line);
    sessions::Session session = load(line);
    printWarnings(session);
    const sessions::Output output{line.output, kindOf(line.format), line.files, sessions::notesIn(session)};
    if (line.redact)
        sessions::redact(session, line.keepNotes ? sessions::NoteText::Keep : sessions::NoteText::Remove);
    if (line.output == "-") {
        writeExport(session, line, std::cout);
        return Done;
    }
    removeOnInterrupt(sessions::PartialFile::pathFor(line.output));
    sessions::writeAtomically(output, [&](std::ostream& out) { writeExport(session, line, out); });
    return Done;
}

} // namespace fusescope::app
