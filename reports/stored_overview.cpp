#include "reports/stored_overview.h"

#include "core/analysis/overview.h"
#include "core/support/error.h"

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <string>

namespace fusescope::reports {
namespace {

template <class Finding, class Visit>
void forEachField(Finding& finding, Visit visit) {
    visit("code", finding.code);
    visit("title", finding.title);
    visit("message", finding.message);
    visit("advice", finding.advice);
    visit("source", finding.source);
    visit("stake_ns", finding.stakeNs);
    visit("is_failure", finding.isFailure);
    visit("plan", finding.plan);
    visit("nodes", finding.nodes);
    visit("call", finding.call);
    visit("event", finding.event);
    visit("setting", finding.setting);
}

/// `sample` says which events the run has, if not all.
void store(const analysis::Overview& overview, const sessions::Excerpt* sample,
           const std::filesystem::path& path, std::size_t position) {
    nlohmann::json stored{{"headlines", overview.headlines()},
                          {"findings", nlohmann::json::array()},
                          {"sampled_events", sample != nullptr ? sample->idsInFile.size() : 0}};
    for (analysis::Finding finding : overview.findings) {
        if (sample != nullptr && finding.event != 0)
            finding.event = sample->idsInFile.at(finding.event - 1);
        nlohmann::json& fields = stored["findings"].emplace_back();
        forEachField(finding, [&](const char* key, const auto& field) { fields[key] = field; });
    }
    sessions::addOverview(path, position,
                          stored.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
}

} // namespace

StoredOverview::StoredOverview(const sessions::Excerpt& excerpt, const run::Run& run) try {
    const nlohmann::json stored = nlohmann::json::parse(excerpt.overview);
    stored.at("headlines").get_to(headlines);
    stored.at("sampled_events").get_to(sampledEvents);
    for (const nlohmann::json& fields : stored.at("findings")) {
        analysis::Finding& finding = findings.emplace_back();
        forEachField(finding, [&](const char* key, auto& field) { fields.at(key).get_to(field); });
        finding.event = excerpt.idOf(finding.event);
        if ((finding.call != 0 && !run.trace.calls.has(finding.call)) ||
            (finding.plan != 0 && !run.program.plans.has(finding.plan)) ||
            !std::ranges::all_of(finding.nodes, [&](ir::NodeId node) { return run.program.nodes.has(node); }))
            throw UserError("The session is damaged: its overview is of another run.");
        // A session may be a stranger's, and most options could make a capture do more than run the model.
        if (const std::string& flag = finding.setting.first;
            flag != "--strategy" && flag != "--dynamic" && flag != "--mode" && flag != "--apply")
            finding.setting = {};
    }
} catch (const nlohmann::json::exception&) {
    throw UserError("The session is damaged: its overview cannot be read.");
}

void writeWithOverviews(const sessions::Session& session, const std::filesystem::path& path) {
    sessions::writeSession(session, path);
    for (std::size_t position = 0; position < session.runs.size(); ++position) {
        const run::Run& run = session.runs[position];
        // Variants and second tries are there to be compared, which takes all of their events.
        if (run.trace.events.size() <= sessions::mostEventsReadWhole ||
            (run.origin == run::Origin::Capture && session.runs.size() > 1))
            continue;
        store(analysis::Overview(run, session.runs), nullptr, path, position);
    }
}

std::int64_t writeWithOverviews(std::vector<sessions::StreamedRun>& runs, const std::filesystem::path& path) {
    std::int64_t total = 0;
    for (std::size_t position = 0; const Id events : sessions::writeSession(runs, path)) {
        if (events > sessions::mostEventsReadWhole) {
            const auto [run, sample] = sessions::readSample(path, position);
            store(analysis::Overview(run, {}), &sample, path, position);
        }
        total += events;
        ++position;
    }
    return total;
}

} // namespace fusescope::reports
