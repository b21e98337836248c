#include "reports/page/page.h"

#include "core/analysis/comparison.h"
#include "core/analysis/facts/times.h"
#include "core/support/embedded.h"
#include "core/support/installation.h"
#include "core/support/text.h"
#include "reports/page/run_page.h"

namespace fusescope::reports {
namespace page {

RunPage::RunPage(const run::Run& shown, std::shared_ptr<const analysis::Job> job, std::size_t runsOnPage)
    : run(shown), runs(runsOnPage), lineage(shown.program), names(shown.program, lineage),
      overview(shown, std::move(job)) {}

ir::NodeId RunPage::mention(ir::NodeId node) {
    constexpr std::size_t mostNodes = 16'000;
    if (node == 0 || mentioned.contains(node))
        return node;
    if (mentioned.size() >= shareOf(mostNodes)) {
        tooManyNodes = true;
        return 0;
    }
    mentioned.insert(node);
    return node;
}

std::int64_t RunPage::limit(std::int64_t count, std::size_t most, std::string_view things) {
    const std::int64_t shown = std::min(count, static_cast<std::int64_t>(most));
    if (shown < count)
        leftOut.push_back(concat("Of ", formatCount(count), ' ', things, ", only the first ",
                                 formatCount(shown), " are here."));
    return shown;
}

} // namespace page

namespace {

using namespace page;

constexpr std::size_t mostRuns = 16;
constexpr std::size_t mostFacts = 60;

std::string titleOf(const run::Run& run) {
    const std::string& own = run.setup.variant.empty() ? run.label : run.setup.variant;
    return clip(own.empty() ? run.name : own.starts_with(run.name) ? own : concat(run.name, ": ", own));
}

Json describe(const run::Run& run, const std::shared_ptr<const analysis::Job>& job, std::size_t runs,
              Gallery& gallery) {
    RunPage page(run, job, runs);
    Json data{{"name", titleOf(run)},
              {"times", clip(analysis::timesLabel(run))},
              {"timesExplanation", analysis::timesExplanation(run)},
              {"error", clip(trim(run.error), 8000)},
              {"failedNode", page.mention(run.failedNode)},
              {"environment", Json::array()}};
    std::int64_t facts = page.limit(std::ssize(run.environment), mostFacts, "facts about the environment");
    for (const auto& [key, value] : run.environment)
        if (facts-- > 0 && !value.empty())
            data["environment"].push_back(Json::array({clip(key), clip(value, 600)}));
    addGroups(page, data);
    addFindings(page, data);
    addBreakdown(page, data);
    addMemory(page, data);
    addTimeline(page, data);
    addGraphs(page, gallery, data);
    data["leftOut"] = page.leftOut;
    return data;
}

/// Inside a script element only "<" can end the text or change how it is read.
std::string scriptText(const Json& data) {
    std::string text;
    for (const char letter : data.dump(-1, ' ', false, Json::error_handler_t::replace))
        letter == '<' ? text.append("\\u003c") : text.append(1, letter);
    return text;
}

void writeDarkColors(const Gallery& gallery, std::ostream& out) {
    for (const auto& [light, dark] : gallery.darkColors)
        for (const char* paint : {"fill", "stroke"})
            out << ".dark .picture [" << paint << "=\"" << light << "\"] { " << paint << ": " << dark
                << "; }\n";
}

void writePictures(const Gallery& gallery, std::ostream& out) {
    for (int number = 0; const std::string& svg : gallery.svgs)
        out << "<template id=\"picture-" << std::to_string(number++) << "\">" << svg << "</template>\n";
}

} // namespace

void exportPage(const sessions::Session& session, std::ostream& out, int onlyRun) {
    std::span<const run::Run> runs = session.runs;
    if (onlyRun != 0)
        runs = runs.subspan(static_cast<std::size_t>(onlyRun - 1), 1);
    Json data{{"version", version()},
              {"conclusion", analysis::isComparison(runs) ? analysis::compareVariants(runs).conclusion : ""}};
    Gallery gallery;
    const auto job = std::make_shared<const analysis::Job>(runs);
    const std::size_t shown = std::min(runs.size(), mostRuns);
    for (const run::Run& run : runs.first(shown)) {
        Json& added = data["runs"].emplace_back(describe(run, job, shown, gallery));
        if (shown < runs.size())
            added["leftOut"].push_back(
                concat("Of ", runs.size(), " runs, only the first ", shown, " are here."));
    }

    // What is filled in is never searched again, so a model's text cannot pose as a blank.
    std::string_view rest = embedded::pageMarkup;
    const auto upTo = [&](std::string_view blank) -> std::ostream& {
        const std::size_t at = rest.find(blank);
        out << rest.substr(0, at);
        rest.remove_prefix(at + blank.size());
        return out;
    };
    writeDarkColors(gallery, upTo("{{style}}") << embedded::pageStyle);
    writePictures(gallery, upTo("{{pictures}}"));
    upTo("{{data}}") << scriptText(data);
    upTo("{{script}}") << embedded::pageScript << rest;
}

} // namespace fusescope::reports
