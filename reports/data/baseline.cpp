#include "reports/data/baseline.h"

#include "core/support/byte_stream.h"
#include "core/support/error.h"
#include "core/support/text.h"
#include "reports/data/figures.h"
#include "reports/markdown/markdown_text.h"
#include "reports/text/text_table.h"

#include <cmath>

namespace fusescope::reports {
namespace {

using analysis::Footprint;
using analysis::measureWords;

constexpr auto baselineKey = "fusescope_baseline";
constexpr std::size_t mostBaselineBytes = 16 << 20;
constexpr std::size_t mostLinesShown = 3;

template <class Visit>
void forEachMeasure(Visit visit) {
    for (std::size_t at = 0; at < Footprint::measureCount; ++at)
        visit(static_cast<Footprint::Measure>(at), measureWords.at(at));
}

Json rounded(Footprint::Measure measure, double figure) {
    return measure >= Footprint::Memory || figure == std::round(figure)
               ? Json(std::llround(figure))
               : Json(std::round(figure * 1000) / 1000);
}

Json totalsOf(const Footprint& footprint) {
    Json totals;
    forEachMeasure([&](Footprint::Measure measure, const analysis::MeasureWords& words) {
        const std::optional<double> total = footprint.totals.at(measure);
        totals[words.key] = total ? rounded(measure, *total) : Json();
    });
    return totals;
}

std::string onOneLine(const Json& value) {
    return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

double figureIn(const Json& value) {
    return std::clamp(value.get<double>(), 0.0, 1e18);
}

/// The title, A's figure, B's and the change, for each measure that both have.
std::vector<std::vector<std::string>> rowsOf(const FootprintDiff& diff) {
    std::vector<std::vector<std::string>> rows;
    forEachMeasure([&](Footprint::Measure measure, const analysis::MeasureWords& words) {
        const std::optional<double> was = diff.a.totals.at(measure);
        const std::optional<double> is = diff.b.totals.at(measure);
        if (!was || !is)
            return;
        const std::string change =
            *was == *is ? ""
            : measure >= Footprint::Memory && *was > 0
                ? analysis::formatFactor(*is / *was)
                : concat(*is > *was ? '+' : '-', formatFigure(measure, std::abs(*is - *was)));
        rows.push_back({words.title, formatFigure(measure, *was), formatFigure(measure, *is), change,
                        std::ranges::count(diff.ruling.exceeded, measure) > 0 ? "over the limit" : ""});
    });
    return rows;
}

/// The place, what it gains and its code, for the measures that grew.
std::vector<std::vector<std::string>> linesThatGrew(const FootprintDiff& diff) {
    std::vector<std::vector<std::string>> rows;
    forEachMeasure([&](Footprint::Measure measure, const analysis::MeasureWords& words) {
        if (!diff.a.totals.at(measure) || diff.b.totals.at(measure) <= diff.a.totals.at(measure))
            return;
        const std::vector<Footprint::Change> changes = diff.b.growthSince(diff.a, measure);
        for (const auto& [line, before, after] :
             std::span(changes).first(std::min(changes.size(), mostLinesShown)))
            rows.push_back(
                {words.title, '+' + formatFigure(measure, after - before), line->place, line->code});
    });
    return rows;
}

std::string aboutVersions(const FootprintDiff& diff) {
    return diff.a.torch == diff.b.torch ? ""
                                        : concat("A ran on PyTorch ", diff.a.torch, " and B on ",
                                                 diff.b.torch, ", which may launch other kernels.");
}

} // namespace

void writeBaseline(const Footprint& footprint, std::ostream& out) {
    if (!footprint.isComplete)
        throw UserError("A baseline must be of a run that completed.");
    // A line of the file for each line of the model keeps a pull request's diff of it readable.
    out << "{\n  \"" << baselineKey << "\": 1,\n  \"gpu\": " << onOneLine(footprint.gpu)
        << ",\n  \"torch\": " << onOneLine(footprint.torch)
        << ",\n  \"by_steps\": " << onOneLine(footprint.isBySteps)
        << ",\n  \"unjudged\": " << footprint.unjudged
        << ",\n  \"totals\": " << onOneLine(totalsOf(footprint)) << ",\n  \"lines\": [";
    for (const char* start = "\n    "; const Footprint::Line& line : footprint.lines) {
        Json row{{"place", line.place}, {"code", line.code}};
        forEachMeasure([&](Footprint::Measure measure, const analysis::MeasureWords& words) {
            if (line.figures.at(measure) > 0)
                row[words.key] = rounded(measure, line.figures.at(measure));
        });
        out << std::exchange(start, ",\n    ") << onOneLine(row);
    }
    out << "\n  ]\n}\n";
}

std::optional<Footprint> readBaseline(const std::filesystem::path& file) try {
    if (std::error_code ignored;
        !is_regular_file(file, ignored) || file_size(file, ignored) > mostBaselineBytes)
        return std::nullopt;
    std::string text(mostBaselineBytes, '\0');
    text.resize(ByteStream(file).read(text.data(), text.size()));
    if (!trim(text).starts_with('{') || !contains(text, concat('"', baselineKey, '"')))
        return std::nullopt;
    const Json all = Json::parse(text);
    if (all.at(baselineKey) != 1)
        throw UserError(concat(file.string(), " is a baseline from a later Fusescope."));
    Footprint footprint;
    std::tie(footprint.gpu, footprint.torch, footprint.isBySteps, footprint.unjudged) =
        std::tuple<std::string, std::string, bool, std::int64_t>(all.at("gpu"), all.at("torch"),
                                                                 all.at("by_steps"), all.at("unjudged"));
    footprint.isComplete = true;
    for (const Json& row : all.at("lines"))
        footprint.lines.push_back({row.at("place"), row.at("code")});
    forEachMeasure([&](Footprint::Measure measure, const analysis::MeasureWords& words) {
        if (const Json& total = all.at("totals").at(words.key); !total.is_null())
            footprint.totals.at(measure) = figureIn(total);
        for (std::size_t at = 0; const Json& row : all.at("lines"))
            footprint.lines[at++].figures.at(measure) = figureIn(row.value(words.key, Json(0)));
    });
    return footprint;
} catch (const Json::exception& error) {
    throw UserError(concat(file.string(), " is a baseline that is damaged, as by a merge conflict (",
                           error.what(),
                           "). Write it again with: fusescope export SESSION --format baseline"));
}

void FootprintDiff::printText(std::ostream& out) const {
    TextTable totals({"", "A>", "B>", "Change>", ""});
    for (std::vector<std::string>& row : rowsOf(*this))
        totals.add(std::move(row));
    totals.print(out << '\n');
    TextTable lines({"", "Added>", "Line", ""});
    std::vector<std::vector<std::string>> rows = linesThatGrew(*this);
    for (std::vector<std::string>& row : rows)
        lines.add(std::move(row));
    if (!rows.empty())
        lines.print(out << '\n');
    if (!aboutVersions(*this).empty())
        printWrapped(aboutVersions(*this), out << '\n', 0);
}

void FootprintDiff::printJson(std::ostream& out) const {
    const Json all{{"regressed", !ruling.regressions.empty()},
                   {"regressions", ruling.regressions},
                   {"totals", {{"a", totalsOf(a)}, {"b", totalsOf(b)}}}};
    out << all.dump(2, ' ', false, Json::error_handler_t::replace) << '\n';
}

void FootprintDiff::printMarkdown(bool isJudged, std::ostream& out) const {
    using markdown::prose;
    // GitHub ends a cell at a bar even inside code.
    const auto cell = [](const std::string& text) {
        return text.empty() ? ""
                            : join(split(markdown::code(text.substr(0, markdown::longestCell)), '|'), "\\|");
    };
    // A tilde strikes text out.
    const auto figure = [](const std::string& text) { return join(split(text, '~'), "\\~"); };
    out << "### Fusescope: "
        << (!isJudged                    ? "before and after"
            : ruling.regressions.empty() ? "no regression"
                                         : plural(std::ssize(ruling.regressions), "regression"))
        << (b.gpu.empty() ? "" : concat(" on ", markdown::code(b.gpu)))
        << "\n\n| | Before | After | Change | |\n|---|--:|--:|--:|---|\n";
    for (const std::vector<std::string>& row : rowsOf(*this))
        out << "| " << row[0] << " | " << figure(row[1]) << " | " << figure(row[2]) << " | " << figure(row[3])
            << " | " << (row[4].empty() ? "" : concat("**", row[4], "**")) << " |\n";
    for (const char* start = "\n| | Added | Line | Code |\n|---|--:|---|---|\n";
         const std::vector<std::string>& row : linesThatGrew(*this))
        out << std::exchange(start, "") << "| " << row[0] << " | " << figure(row[1]) << " | " << cell(row[2])
            << " | " << cell(row[3]) << " |\n";
    for (std::size_t at = 0;
         ruling.regressions.size() > ruling.exceeded.size() && at < ruling.regressions.size(); ++at)
        out << (at == 0 ? "\n- " : "- ") << prose(ruling.regressions[at]) << '\n';
    out << "\nCounts are of " << (b.isBySteps ? "the mean step of each kind" : "one steady call")
        << (b.totals[Footprint::Time] ? ", and times are estimates. " : ". ") << prose(aboutVersions(*this))
        << '\n';
}

} // namespace fusescope::reports
