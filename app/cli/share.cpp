#include "app/cli/share.h"

#include "app/cli/lookup.h"
#include "app/cli/terminal.h"
#include "core/support/error.h"
#include "core/support/text.h"
#include "sessions/share/bundle.h"
#include "sessions/share/reproducer.h"

#include <unistd.h>

#include <algorithm>
#include <iostream>

namespace fusescope::app {

void checkSharingOptions(const CommandLine& line) {
    const char* attachment = line.withModel ? "--with-model" : line.withInputs ? "--with-inputs" : nullptr;
    if (attachment && line.format != "bundle")
        throw UserError(concat(attachment, " is for --format bundle."));
    if (attachment && line.redact)
        throw UserError(concat(attachment, " would share what --redact takes out. Leave out one of them."));
    if (line.group != 0 && line.format != "reproducer")
        throw UserError("--group is for --format reproducer.");
    if ((line.format == "bundle" || line.format == "session") && line.output == "-" &&
        ::isatty(STDOUT_FILENO) != 0)
        throw UserError(concat("A ", line.format, " is not text. Name a file with -o."));
}

void writeBundle(const sessions::Session& session, const CommandLine& line, std::ostream& out) {
    const profiler::Run& run = findRun(session, line);
    const std::filesystem::path folder = line.files[0].parent_path();
    std::vector<sessions::BundleEntry> entries = sessions::bundleEntries(session, run);
    if (line.withModel)
        entries.push_back(sessions::modelEntry(run, folder));
    if (line.withInputs)
        std::ranges::move(sessions::inputEntries(run, folder), std::back_inserter(entries));
    sessions::writeBundle(entries, out);

    TextTable table({"File", "Size>", "Holds"});
    for (const sessions::ContentsRow& row : sessions::contentsOf(entries))
        table.add({row.name, formatBytes(row.bytes), entries[row.first].about});
    table.print(std::cerr);
    if (line.withInputs && sessions::inputFiles(run).empty())
        std::cerr << "No input was read from a file. repro.py makes random ones again from the seed.\n";
}

void writeReproducer(const profiler::Run& run, const CommandLine& line, std::ostream& out) {
    const std::vector<ir::GroupId> blamed = sessions::blamedGroups(run);
    if (run.program.groups.empty())
        throw UserError("This session has no fusion group to reproduce.");
    if (line.group == 0 && blamed.empty() && run.program.groups.size() > 1)
        throw UserError(concat("Choose one of the ", run.program.groups.size(),
                               " fusion groups with --group. `fusescope report` lists them."));
    const ir::GroupId group = line.group != 0 ? line.group : blamed.empty() ? 1 : blamed.front();
    findGroup(run.program, group);
    out << sessions::groupReproducer(run, group);
}

} // namespace fusescope::app
