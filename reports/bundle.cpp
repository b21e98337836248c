#include "reports/bundle.h"

#include "core/analysis/trial.h"
#include "core/ir/kernel_forms.h"
#include "core/ir/passes.h"
#include "core/ir/printer.h"
#include "core/run/spellings.h"
#include "core/support/error.h"
#include "core/support/file_hash.h"
#include "core/support/text.h"
#include "importers/bundle.h"
#include "importers/bundled_model.h"
#include "importers/output.h"
#include "reports/data/export.h"
#include "reports/markdown/markdown.h"
#include "reports/redaction/redact.h"
#include "reports/reproducer/reproducer.h"
#include "reports/text/report.h"

#include <algorithm>
#include <fstream>

namespace fusescope::reports {
namespace {

namespace fs = std::filesystem;
using run::Run;

std::string environmentText(const Run& run) {
    std::string text = concat("name: ", run.name, "\ndevice: ", nameOf(run.device),
                              "\noutcome: ", nameOf(run.outcome), '\n');
    for (const auto& [key, value] : run.environment)
        text += concat(key, ": ", value, '\n');
    for (const run::Gpu& gpu : run.trace.gpus)
        text += concat("gpu ", gpu.index, ": ", gpu.name, ", compute capability ", gpu.computeMajor, '.',
                       gpu.computeMinor, ", ", formatBytes(gpu.memoryBytes), '\n');
    return text;
}

void addGraphs(const ir::Program& program, std::vector<BundleEntry>& entries) {
    const std::vector<ir::PassId> passes = ir::passesOf(program, ir::mainPlan(program));
    if (passes.empty())
        return;
    const auto add = [&](const std::string& name, const char* about, ir::PassId pass) {
        entries.push_back({name, about, ir::printGraph(ir::Graph(program, program.passes[pass].graph))});
    };
    const ir::PassId profiled = ir::passAt(program, ir::mainPlan(program), ir::Stage::Profiled);
    add("ir/before.txt", "The graph before optimization", profiled != 0 ? profiled : passes.front());
    if (passes.size() > 1)
        add("ir/after.txt", "The graph after it", passes.back());
    for (ir::PlanId plan = ir::mainPlan(program) + 1;
         plan <= program.plans.size() && ir::isFromDynamo(program); ++plan)
        if (const ir::PassId last = ir::lastPass(program, plan))
            add(concat("ir/plan_", plan, ".txt"), "Each other plan's last graph", last);
}

void addReproducers(const Run& run, std::vector<BundleEntry>& entries) {
    if (std::string script = runReproducer(run); !script.empty())
        entries.push_back({"repro.py", "Runs it again with only PyTorch", std::move(script)});
    for (const ir::GroupId id : blamedGroups(run)) {
        try {
            entries.push_back({concat("repro_group_", id, ".py"), "The group to blame, on its own",
                               groupReproducer(run, id)});
        } catch (const UserError&) {
            continue; // The rest of the report still stands.
        }
    }
}

void addRunBefore(const sessions::Session& session, const Run& run, std::vector<BundleEntry>& entries) {
    const Run* before = analysis::runBefore(session.runs, run);
    if (before == nullptr)
        return;
    entries.push_back({"before.md", "The summary of the run before", markdownSummary(session, *before)});
    std::ostringstream difference;
    difference << "A: before\nB: after\n";
    printDiff(analysis::diffRuns(*before, run), difference);
    entries.push_back({"difference.txt", "What changed since the run before", std::move(difference).str()});
    if (std::string script = runReproducer(*before); !script.empty())
        entries.push_back({"repro_before.py", "Runs it as it was before", std::move(script)});
}

BundleEntry timelineEntry(const Run& run) {
    constexpr std::int64_t mostRowsAsText = 50'000;
    BundleEntry entry{"trace.json", "The timeline, for Perfetto"};
    if (run.trace.longRows() > mostRowsAsText) {
        // The entry may outlive the session.
        entry.write = [kept = std::make_shared<const Run>(run)](std::ostream& out) {
            exportChromeTrace(*kept, out);
        };
        return entry;
    }
    std::ostringstream trace;
    exportChromeTrace(run, trace);
    entry.bytes = std::move(trace).str();
    return entry;
}

fs::path modelPath(const Run& run) {
    return run.setup.modelPath;
}

bool isFile(const fs::path& path) {
    std::error_code ignored;
    return fs::is_regular_file(path, ignored);
}

/// A stranger's session can name any file, and only saved tensors may be sent on.
bool holdsTensors(const fs::path& path) {
    std::string head(256, '\0');
    std::ifstream(path, std::ios::binary).read(head.data(), std::ssize(head));
    return head.starts_with("\x93NUMPY") || (head.starts_with("PK") && contains(head, "/data.pkl"));
}

} // namespace

BundleEntry sessionEntryOf(const sessions::Session& session) {
    BundleEntry entry{.name = importers::sessionEntry,
                      .about = session.runs.front().redacted
                                   ? "Graphs, shapes and times"
                                   : "Graphs and times, with Python source and paths",
                      .folder = std::make_shared<const TemporaryFolder>()};
    entry.file = *entry.folder / entry.name;
    importers::writeWithSums(session, entry.file);
    return entry;
}

std::vector<BundleEntry> bundleEntries(const sessions::Session& session, const Run& run) {
    std::vector<BundleEntry> entries;
    entries.push_back(
        {"summary.md", "Findings and notes, to paste into an issue", markdownSummary(session, run)});
    entries.push_back(sessionEntryOf(session));
    if (entries.back().size() > importers::maxBundledSessionBytes)
        throw UserError(concat("This session takes ", formatBytes(entries.back().size()),
                               ", and the limit in a bundle is ",
                               formatBytes(importers::maxBundledSessionBytes),
                               ". Record fewer calls, or share the session itself."));
    entries.push_back({"environment.txt", "Versions, devices and settings", environmentText(run)});
    addGraphs(run.program, entries);
    // The session holds the source of any more.
    constexpr int mostSources = 1000;
    for (ir::GroupId id = 1; id <= std::min(run.program.groups.size(), mostSources); ++id)
        if (const ir::Group& group = run.program.groups[id]; !group.source.empty())
            entries.push_back({concat(run::nameOf(group.language), "/group_", id,
                                      ir::formsOf(group, nullptr).front().extension),
                               concat("Each fusion group's ", ir::labelOf(group.language), " source"),
                               group.source});
    if (!run.trace.events.empty())
        entries.push_back(timelineEntry(run));
    addReproducers(run, entries);
    addRunBefore(session, run, entries);
    return entries;
}

BundleEntry modelEntry(const Run& run, const fs::path& folder) {
    const fs::path recorded = modelPath(run);
    const std::string hash = run.setup.modelHash;
    if (recorded.empty() || hash.empty())
        throw UserError("This session does not name a model's file.");
    for (const fs::path& path : {recorded, folder / recorded.filename()})
        if (isFile(path) && hashOfFile(path) == hash)
            return {.name = importers::modelNameInBundle(run),
                    .about = "The model, with its code and weights",
                    .file = path};
    throw UserError(concat(recorded.string(),
                           isFile(recorded) ? " has changed since the capture" : " is not there",
                           ". Put the model that was captured beside the session."));
}

std::vector<BundleEntry> inputEntries(const Run& run, const fs::path& folder) {
    std::vector<BundleEntry> entries;
    for (const InputFile& input : inputFiles(run)) {
        const std::vector<fs::path> places{input.path, folder / input.path,
                                           modelPath(run).parent_path() / input.path};
        const auto found = std::ranges::find_if(places, isFile);
        if (found == places.end())
            throw UserError(concat("The input ", input.path,
                                   " is not there. Export from the folder that the capture ran in."));
        if (!holdsTensors(*found))
            throw UserError(
                concat("The input ", found->string(), " was written by neither numpy.save nor torch.save."));
        entries.push_back(
            {.name = input.nameInBundle, .about = "The values in " + found->string(), .file = *found});
    }
    return entries;
}

std::vector<ContentsRow> contentsOf(const std::vector<BundleEntry>& entries) {
    std::vector<ContentsRow> rows;
    for (std::size_t index = 0; index < entries.size(); ++index) {
        if (rows.empty() || entries[rows.back().first].about != entries[index].about)
            rows.push_back({.first = index});
        ContentsRow& row = rows.back();
        row.name =
            entries[row.first].name + (index > row.first ? concat(" and ", index - row.first, " more") : "");
        row.bytes += entries[index].size();
    }
    return rows;
}

} // namespace fusescope::reports
