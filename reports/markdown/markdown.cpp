#include "reports/markdown/markdown.h"

#include "core/analysis/comparison.h"
#include "core/analysis/overview.h"
#include "core/analysis/trial.h"
#include "core/ir/source.h"
#include "core/run/spellings.h"
#include "core/support/text.h"
#include "core/support/unicode.h"
#include "reports/markdown/markdown_text.h"
#include "reports/reproducer/reproducer.h"
#include "reports/text/plans.h"

#include <algorithm>
#include <cmath>
#include <iomanip>

namespace fusescope::reports {
namespace {

using namespace markdown;
using run::Run;
using Text = std::string_view;

// With this and the limits of markdown_text.h, a summary fits the 65,536 characters of a GitHub issue.
constexpr std::size_t mostRows = 12;

class MarkdownTable {
public:
    explicit MarkdownTable(std::vector<std::string> headings) : rows_{std::move(headings)} {}

    /// The cells are Markdown already.
    void add(std::vector<std::string> cells) { rows_.push_back(std::move(cells)); }

    /// Nothing if it has no rows.
    std::string under(const std::string& title, std::size_t most = mostRows) const {
        if (rows_.size() == 1)
            return {};
        std::string text = concat("\n### ", title, "\n\n");
        for (std::size_t row = 0; row < std::min(rows_.size(), most + 1); ++row) {
            for (const std::string& cell : rows_[row])
                text += concat("| ", withoutBars(cell), ' ');
            text += "|\n";
            if (row == 0)
                text += concat('|', join(std::vector<Text>(rows_[0].size(), "---"), "|"), "|\n");
        }
        return rows_.size() > most + 1 ? concat(text, "\nAnd ", rows_.size() - most - 1, " more.\n") : text;
    }

private:
    static std::string withoutBars(Text cell) {
        std::string text;
        for (const char letter : cell) {
            if (letter == '|') // Parsers disagree on a backslash before an escaped bar.
                text += text.ends_with('\\') ? " \\" : "\\";
            text += letter;
        }
        return text;
    }

    std::vector<std::vector<std::string>> rows_;
};

std::string cell(Text text) {
    return code(clipped(text, longestCell));
}

std::string opening(const Run& run) {
    std::string text = concat("## Fusescope report on ", cell(run.name), '\n');
    if (run.isVirtual())
        text += "\nThis is a preview on a virtual GPU. Kernels are not timed. Times are CPU times, unless "
                "they are called estimates.\n";
    else if (run.device == run::Device::Preview)
        text += "\nThis is a preview: the GPU's plan, run on the CPU. All times are CPU times.\n";
    if (run.redacted)
        text += "\nNames, paths, source text and constants are redacted.\n";
    if (run.outcome != run::Outcome::Completed)
        text += concat("\n**The run did not complete (", nameOf(run.outcome), ").**\n",
                       fenced(run.error, "text"));
    for (Id id = 1; id <= std::min<Id>(run.warnings.size(), 5); ++id)
        text += concat("\n**Warning:** ", prose(run.warnings[id]), '\n');
    return text;
}

std::string headlines(const analysis::Overview& overview) {
    std::string text;
    for (const std::string& line : overview.checks())
        text += concat('\n', prose(line), '\n');
    for (const std::string& sentence : overview.headlines())
        text += concat('\n', prose(sentence), '\n');
    const Run* before = analysis::runBefore(overview.session, overview.run);
    const std::string python = before ? analysis::Trial(*before, overview.run).python : "";
    return python.empty() ? text : text + fenced(python, "python");
}

std::string findings(const Run& run, const analysis::Findings& all) {
    std::string text = all.empty() ? "\nNo findings.\n" : "\n### Findings\n";
    for (std::size_t index = 0; index < std::min(all.size(), mostRows); ++index) {
        const analysis::Finding& finding = all[index];
        const std::string stake = analysis::stakeInWords(run, finding);
        text += concat('\n', index + 1, ". **", prose(finding.title, longestCell), "** (", code(finding.code),
                       stake.empty() ? "" : ", ", stake, "). ", prose(finding.message), " *Try:* ",
                       prose(finding.advice), '\n');
    }
    return all.size() > mostRows ? concat(text, "\nAnd ", all.size() - mostRows, " more.\n") : text;
}

std::string blame(const Run& run) {
    const std::vector<ir::GroupId> groups = blamedGroups(run);
    if (groups.empty())
        return {};
    return concat("\n### Fusion group ", groups[0], ", which is to blame\n",
                  fenced(subgraphText(run.program, groups[0]), "text"),
                  fenced(kernelText(run.program.groups[groups[0]]), run.isCompiled() ? "text" : "cuda"));
}

std::string notes(const Run& run) {
    MarkdownTable table({"On", "Note"});
    for (const run::Note& note : run.notes)
        table.add({prose(subjectOf(run, note), longestCell), prose(note.text)});
    return table.under("Notes");
}

std::string variants(const sessions::Session& session) {
    if (!analysis::isComparison(session.runs))
        return {};
    const analysis::Comparison comparison = analysis::compareVariants(session.runs);
    MarkdownTable table({"Variant", "Steady call", "Speed-up", "Groups", "Largest error"});
    for (const analysis::VariantSummary& each : comparison.variants)
        table.add(
            {cell(each.name), each.steadyNs ? formatDuration(std::llround(each.steadyNs->median)) : "",
             !each.problem.empty() ? "did not run"
             : each.speedUp ? concat(std::setprecision(3), each.speedUp->median, "×, ", nameOf(each.verdict))
                            : std::string(nameOf(each.verdict)),
             concat(each.groups), each.largestError ? concat(std::setprecision(2), *each.largestError) : ""});
    return concat(table.under("Variants"), '\n', "**Conclusion:** ", prose(comparison.conclusion), '\n');
}

std::string calls(const Run& run, const analysis::CallStates& states) {
    MarkdownTable table({"Call", "Time", "Inputs", "What happened"});
    if (!run.isImported())
        for (const auto& span : states.spans())
            table.add({span.numbers(), formatDuration(span.medianNs),
                       cell(run.trace.calls[span.first].inputs), prose(span.what, longestCell)});
    return table.under("Calls");
}

std::string plans(const analysis::Overview& overview) {
    MarkdownTable table({"Plan", "Function", "Compiling", "Holds"});
    for (const std::vector<std::string>& row : planRows(overview))
        table.add({row[0], cell(row[1]), row[2], prose(row[3], longestCell)});
    return table.under("Plans");
}

std::string groups(const analysis::Overview& overview) {
    MarkdownTable table({"Group", "Ops", "From"});
    for (int number = 0; const analysis::Overview::Group& group : overview.groups)
        table.add({std::string(trim(concat(++number, ' ', group.direction))), cell(join(group.ops, " ")),
                   cell(group.source)});
    return table.under("Fusion groups");
}

std::string times(const analysis::Overview& overview) {
    constexpr std::size_t mostTimed = 5;
    std::string text;
    for (const analysis::Overview::TimeTable& times : overview.timeTables(mostTimed)) {
        const auto cells = [&](std::vector<std::string> all) {
            return times.isTimed ? all : std::vector{all.front(), all.back()};
        };
        MarkdownTable table(cells({times.noun, "Self time", "Share", "Count"}));
        for (const auto& row : times.rows)
            table.add(cells({cell(row.label), formatDuration(row.selfNs), formatShare(row.share),
                             formatCount(row.count)}));
        text += table.under(concat(
            times.noun, "s by ", times.measure(),
            overview.scope.isOfWholeTrace() ? "" : concat(", in steady ", overview.scope.unit(), 's')));
        if (const std::int64_t more = times.allRows - std::ssize(times.rows); more > 0)
            text += concat("\nAnd ", more, " more.\n");
    }
    return text;
}

/// Paths are left out: a summary is pasted in public.
std::string environment(const Run& run) {
    constexpr std::array<std::pair<const char*, const char*>, 19> labels{{
        {"torch", "PyTorch"},
        {"cuda", "CUDA"},
        {"driver", "Driver"},
        {"gpu", "GPU"},
        {"cpu", "CPU"},
        {"source", "Recorded by"},
        {"method", "Method"},
        {"variant", "Variant"},
        {"backend", "Backend"},
        {"mode", "Mode"},
        {"dynamic", "Dynamic"},
        {"fullgraph", "Full graph"},
        {"executor", "Executor"},
        {"strategy", "Fusion strategy"},
        {"profiled_runs", "Profiled runs"},
        {"backward", "Backward"},
        {"traced", "Traced"},
        {"seed", "Seed"},
        {"fusescope", "Fusescope"},
    }};
    MarkdownTable table({"Setting", "Value"});
    table.add({"Device", std::string(nameOf(run.device))});
    for (const auto& [key, label] : labels)
        if (const auto found = run.environment.find(key); found != run.environment.end())
            table.add({label, prose(found->second, longestCell)});
    return table.under("Environment", labels.size() + 1);
}

} // namespace

std::string markdownSummary(const sessions::Session& session, const Run& run) {
    const analysis::Overview overview(run, session.runs);
    return concat(opening(run), headlines(overview), variants(session), findings(run, overview.findings),
                  notes(run), blame(run), calls(run, overview.calls), plans(overview), groups(overview),
                  times(overview), environment(run));
}

std::string subjectOf(const Run& run, const run::Note& note) {
    if (note.node == 0)
        return concat(formatDuration(note.end - note.start), " from ", formatDuration(note.start));
    const ir::Program& program = run.program;
    std::string subject = concat("Node ", note.node);
    if (const auto version = std::ranges::find(program.versions, note.node, &ir::Node::id);
        version != program.versions.end())
        subject = version->kind;
    if (const auto group = std::ranges::find(program.groups, note.node, &ir::Group::node);
        group != program.groups.end())
        subject = concat("Fusion group ", group - program.groups.begin() + 1);
    const std::string place = ir::sourceLabel(program, note.node);
    return place.empty() ? subject : concat(subject, " at ", place);
}

} // namespace fusescope::reports
