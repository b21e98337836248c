#include "app/cli/commands.h"
#include "app/cli/lookup.h"
#include "app/cli/terminal.h"
#include "core/analysis/job/rank_words.h"
#include "core/layout/scene.h"
#include "core/support/error.h"
#include "core/support/reading.h"
#include "core/support/text.h"
#include "importers/bundle.h"
#include "importers/file_kind.h"
#include "importers/import.h"
#include "importers/output.h"
#include "reports/bundle.h"
#include "reports/reproducer/reproducer.h"

#include <algorithm>
#include <climits>
#include <iostream>

#include <unistd.h>

namespace fusescope::app {
namespace {

sessions::Session importWithProgress(const CommandLine& line) {
    StatusLine status;
    return importers::importTraces(line.files,
                                   [&](double done) { status.show("Importing: " + formatShare(done)); });
}

void printWarnings(const run::Run& run) {
    for (const std::string& warning : run.warnings)
        std::cerr << printable(concat("Warning: ", run.name, ": ", warning, '\n'));
}

/// Refuses options that contradict each other or the format.
void checkSharingOptions(const CommandLine& line) {
    const char* attachment = line.exporting.withModel    ? "--with-model"
                             : line.exporting.withInputs ? "--with-inputs"
                                                         : nullptr;
    if (attachment && line.format != "bundle")
        throw UserError(concat(attachment, " is for --format bundle."));
    if ((attachment || line.exporting.wholeSources) && line.exporting.redact)
        throw UserError(concat(attachment ? attachment : "--whole-sources",
                               " would share what --redact takes out. Leave out one of them."));
    if (line.exporting.group != 0 && line.format != "reproducer")
        throw UserError("--group is for --format reproducer.");
    if ((line.format == "bundle" || line.format == "session") && line.output == "-" &&
        ::isatty(STDOUT_FILENO) != 0)
        throw UserError(concat("A ", line.format, " is not text. Name a file with -o."));
}

std::optional<int> levelsOf(const std::string& text) try {
    if (text.empty() || text == "all")
        return text.empty() ? std::nullopt : std::optional(layout::OpenState::everything);
    return std::min(readNumber(text, 0, INT_MAX), layout::OpenState::everything - 1);
} catch (const UserError&) {
    throw UserError("--open takes a number of levels from 0, or all, not \"" + text + "\".");
}

/// A bundle's contents are listed on standard error.
void writeExport(const reports::Format& format, const sessions::Session& session, const CommandLine& line,
                 std::ostream& out) {
    reports::ExportOptions options = line.exporting;
    options.run = line.run;
    options.folder = line.files[0].parent_path();
    const run::Run& run = format.holdsEveryRun && line.run == 0 ? session.runs[0] : findRun(session, line);
    if (options.group != 0 && !run.program.groups.empty())
        findGroup(run.program, options.group);
    if (format.kind == importers::OutputKind::Svg || format.kind == importers::OutputKind::Dot) {
        options.graph = findPass(run.program, line).graph;
        options.levels = levelsOf(line.open);
    }
    if (format.kind != importers::OutputKind::Bundle)
        return format.write(session, options, out);

    const std::vector<reports::BundleEntry> entries = entriesOf(format, session, options);
    writeBundle(entries, out);
    TextTable table({"File", "Size>", "Holds"});
    for (const reports::ContentsRow& row : contentsOf(entries))
        table.add({row.name, formatBytes(row.bytes), entries[row.first].about});
    table.print(std::cerr);
    if (options.withInputs && reports::inputFiles(run).empty())
        std::cerr << "No input was read from a file. repro.py makes random ones again from the seed.\n";
}

} // namespace

sessions::Session load(const CommandLine& line) {
    const importers::FileKind kind = importers::identify(line.files[0]);
    const bool isForeign = kind != importers::FileKind::Session && !isModel(kind);
    return isForeign ? importWithProgress(line) : importers::openSession(line.files[0]);
}

ExitStatus importFiles(const CommandLine& line) {
    { // A wrong output is refused before the long part.
        std::vector inputs = line.files;
        inputs.push_back(line.counters);
        const importers::OutputFile trial({line.output, importers::OutputKind::Session, inputs});
    }
    sessions::Session session =
        line.counters.empty() || line.files.size() > 1 ? importWithProgress(line) : load(line);
    if (!line.counters.empty())
        importers::importCountersInto(line.counters, session);
    std::int64_t events = 0;
    std::int64_t passes = 0;
    std::int64_t blocks = 0;
    std::int64_t collectives = 0;
    for (const run::Run& run : session.runs) {
        events += run.trace.events.size();
        blocks += run.trace.allocations.blocks.size();
        collectives += run.communication.collectives.size();
        passes += run.program.passes.size();
    }
    std::ranges::for_each(session.runs, printWarnings);
    if (const std::string lacking = analysis::aboutAbsentRanks(session.runs); !lacking.empty())
        std::cerr << "Warning: " << lacking << '\n';
    removeOnInterrupt(PartialFile::pathFor(line.output));
    importers::saveSession(session, line.output);
    std::cerr << "Wrote " << printable(line.output.string()) << ": "
              << plural(std::ssize(session.runs), "run") << ", "
              << (events > 0        ? plural(events, "event")
                  : blocks > 0      ? plural(blocks, "allocation")
                  : collectives > 0 ? plural(collectives, "collective")
                                    : plural(passes, "pass", "passes"))
              << ".\n";
    return Done;
}

ExitStatus exportSession(const CommandLine& line) {
    checkSharingOptions(line);
    sessions::Session session = load(line);
    std::ranges::for_each(session.runs, printWarnings);
    const reports::Format& format = reports::exportFormat(line.format);
    const importers::Output output{line.output, format.kind, line.files, importers::notesIn(session)};
    reports::withhold(session, line.exporting);
    if (line.output == "-") {
        writeExport(format, session, line, std::cout);
        return Done;
    }
    removeOnInterrupt(PartialFile::pathFor(line.output));
    importers::writeAtomically(output, [&](std::ostream& out) { writeExport(format, session, line, out); });
    return Done;
}

} // namespace fusescope::app
