#include "reports/formats.h"

#include "core/support/error.h"
#include "core/support/text.h"
#include "reports/bundle.h"
#include "reports/data/baseline.h"
#include "reports/data/export.h"
#include "reports/markdown/markdown.h"
#include "reports/page/page.h"
#include "reports/redaction/redact.h"
#include "reports/redaction/used_functions.h"
#include "reports/reproducer/reproducer.h"

#include <algorithm>

namespace fusescope::reports {
namespace {

using sessions::Session;

const run::Run& chosenRun(const Session& session, const ExportOptions& options) {
    return session.runs.at(static_cast<std::size_t>(std::max(options.run, 1) - 1));
}

void writeReproducer(const Session& session, const ExportOptions& options, std::ostream& out) {
    const run::Run& run = chosenRun(session, options);
    if (run.isCompiled() && options.group == 0) {
        const std::string script = runReproducer(run);
        if (script.empty())
            throw UserError("This session has no calls that can be made again: they were redacted, or are a "
                            "program's own.");
        out << script;
        return;
    }
    const std::vector<ir::GroupId> blamed = blamedGroups(run);
    if (run.program.groups.empty())
        throw UserError("This session has no fusion group to reproduce.");
    if (options.group == 0 && blamed.empty() && run.program.groups.size() > 1)
        throw UserError(concat("Choose one of the ", run.program.groups.size(),
                               " fusion groups with --group. `fusescope report` lists them."));
    const ir::GroupId group = options.group != 0 ? options.group : blamed.empty() ? 1 : blamed.front();
    out << groupReproducer(run, group);
}

template <bool IsSvg>
void writeGraph(const Session& session, const ExportOptions& options, std::ostream& out) {
    exportGraph(chosenRun(session, options).program, options.graph, options.levels, options.plumbing, IsSvg,
                out);
}

} // namespace

std::span<const Format> exportFormats() {
    using Kind = importers::OutputKind;
    static const std::vector<Format> formats{
        {"bundle", "-report.zip", Kind::Bundle, false, "",
         [](auto& session, auto& options, auto& out) {
             writeBundle(entriesOf(exportFormat("bundle"), session, options), out);
         }},
        {"markdown", ".md", Kind::Markdown, false, "Findings and notes, to paste into an issue",
         [](auto& session, auto& options, auto& out) {
             out << markdownSummary(session, chosenRun(session, options));
         }},
        {"reproducer", ".py", Kind::Reproducer, false, "One group's ops and input types, with no weights",
         writeReproducer},
        {"session", ".fscope", Kind::Session, true, "",
         [](auto& session, auto& options, auto& out) {
             (options.run == 0 ? sessionEntryOf(session) : sessionEntryOf({{chosenRun(session, options)}}))
                 .copyTo(out);
         }},
        {"html", ".html", Kind::Page, true, "Findings, notes, graphs, kernels and a timeline",
         [](auto& session, auto& options, auto& out) { exportPage(session, out, options.run); }},
        {"chrome", ".trace.json", Kind::ChromeTrace, false, "",
         [](auto& session, auto& options, auto& out) {
             exportChromeTrace(chosenRun(session, options), out);
         }},
        {"csv", ".csv", Kind::Events, true, "",
         [](auto& session, auto& options, auto& out) { exportCsv(session, out, options.run); }},
        {"baseline", ".baseline.json", Kind::Baseline, false, "",
         [](auto& session, auto& options, auto& out) {
             writeBaseline(analysis::Footprint(chosenRun(session, options)), out);
         }},
        {"svg", ".svg", Kind::Svg, false, "", writeGraph<true>},
        {"dot", ".dot", Kind::Dot, false, "", writeGraph<false>},
    };
    return formats;
}

const Format& exportFormat(std::string_view name) {
    return *std::ranges::find(exportFormats(), name, &Format::name);
}

void withhold(Session& session, const ExportOptions& options) {
    if (options.redact)
        redact(session, options.keepNotes ? NoteText::Keep : NoteText::Remove);
    for (run::Run& run : session.runs)
        if (!options.wholeSources)
            keepOnlyFunctionsUsed(run.program);
}

std::vector<BundleEntry> entriesOf(const Format& format, const Session& session,
                                   const ExportOptions& options) {
    const run::Run& run = chosenRun(session, options);
    if (format.kind == importers::OutputKind::Session && options.run == 0)
        return {sessionEntryOf(session)};
    if (format.kind != importers::OutputKind::Bundle) {
        std::ostringstream out;
        format.write(session, options, out);
        return {{"", std::string(format.holds), std::move(out).str()}};
    }
    std::vector<BundleEntry> entries = bundleEntries(session, run);
    if (options.withModel)
        entries.push_back(modelEntry(run, options.folder));
    if (options.withInputs)
        std::ranges::move(inputEntries(run, options.folder), std::back_inserter(entries));
    return entries;
}

} // namespace fusescope::reports
