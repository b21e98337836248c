#include "core/analysis/facts/kernel_labels.h"
#include "core/analysis/facts/surroundings.h"
#include "core/run/spellings.h"
#include "core/support/text.h"
#include "reports/page/lanes.h"
#include "reports/page/run_page.h"

namespace fusescope::reports::page {
namespace {

using namespace run;
using State = analysis::CallStates::State;

constexpr std::size_t mostBars = 60'000;
constexpr std::size_t mostDetailBytes = 1'000'000;
constexpr std::size_t mostStretches = 200;
constexpr std::size_t mostRows = 40;

/// The name of a colour in the style sheet.
const char* colorOf(State state) {
    constexpr std::array colors{"profile",  "phase", "phase", "group", "node", "guard", "fallback",
                                "fallback", "guard", "phase", "error", "node", "node",  "fallback"};
    return colors.at(static_cast<std::size_t>(state));
}

Json stretchesOf(RunPage& page) {
    const Table<Call>& calls = page.run.trace.calls;
    const std::span spans = page.overview.calls.spans();
    Json list = Json::array();
    for (const auto& span :
         spans.first(page.limit(std::ssize(spans), mostStretches, "stretches of like calls")))
        list.push_back({{"first", span.first},
                        {"last", span.last},
                        {"state", analysis::nameOf(span.state)},
                        {"meaning", analysis::meaningOf(span.state)},
                        {"color", colorOf(span.state)},
                        {"inputs", clip(calls[span.first].inputs, 600)},
                        {"median", formatDuration(span.medianNs)},
                        {"range", Json::array({calls[span.first].start, calls[span.last].end})}});
    return list;
}

/// Writes a lane as five numbers a bar: its start after the last bar's, its duration, its label (or minus
/// the count of a merged block), its node, and a second label (or -1) that tells how it was launched.
class BarWriter {
public:
    BarWriter(RunPage& page, const analysis::KernelLabels& kernels, const std::set<EventId>& wanted)
        : page_(page), trace_(page.run.trace), kernels_(kernels), wanted_(wanted),
          budget_(page.shareOf(mostDetailBytes)) {}

    void write(const Lanes& lanes, Json& data) {
        Json& sections = data["sections"] = Json::array();
        Json places = Json::object();
        for (const Section& section : lanes.sections) {
            Json written = Json::array();
            for (const std::vector<Bar>& lane : section.lanes) {
                std::vector<std::int64_t> numbers;
                for (std::int64_t before = 0; const Bar& bar : lane) {
                    if (!bar.isCall && !bar.isBlock() && wanted_.contains(bar.id))
                        places[std::to_string(bar.id)] = {sections.size(), written.size(),
                                                          numbers.size() / 5};
                    numbers.insert(numbers.end(),
                                   {bar.start - std::exchange(before, bar.start), bar.end - bar.start});
                    describe(bar, numbers);
                }
                written.push_back(numbers);
            }
            sections.push_back({{"title", section.title},
                                {"place", clip(section.place)},
                                {"color", nameOf(section.kind)},
                                {"lanes", std::move(written)}});
        }
        data["labels"] = std::move(labels_);
        data["eventPlaces"] = std::move(places);
        if (shortened_)
            page_.leftOut.emplace_back("Some events lack their full names and launch shapes.");
    }

private:
    void describe(const Bar& bar, std::vector<std::int64_t>& numbers) {
        if (bar.isBlock()) {
            numbers.insert(numbers.end(), {-bar.count, 0, -1});
        } else if (bar.isCall) {
            const State state = page_.overview.calls.of(bar.id);
            numbers.insert(numbers.end(), {std::ssize(labels_), 0, -1});
            labels_.push_back(
                {{"text", concat("Call ", bar.id)}, {"color", colorOf(state)}, {"call", bar.id}});
        } else {
            const Event& event = trace_.events[bar.id];
            numbers.insert(numbers.end(), {labelOf(event), page_.mention(event.node), launchOf(event)});
        }
    }

    bool fits(const std::string& text) {
        const bool spent = budget_.spend(text.size());
        shortened_ = shortened_ || !spent;
        return spent;
    }

    int labelOf(const Event& event) {
        const auto [entry, isNew] =
            byName_.try_emplace({event.name, event.kind}, static_cast<int>(labels_.size()));
        if (isNew) {
            const std::string& name = trace_.names[event.name];
            const std::string text = clip(kernels_.of(event), 120);
            Json& label = labels_.emplace_back(
                Json{{"text", fits(text) ? text : clip(text, 16)}, {"color", nameOf(event.kind)}});
            if (text != name && fits(name))
                label["full"] = name;
        }
        return entry->second;
    }

    int launchOf(const Event& event) {
        if (!event.onGpu())
            return -1;
        const EventId op = analysis::owningOp(trace_, event);
        const NameId opName = op != 0 ? trace_.events[op].name : 0;
        const auto [entry, isNew] = byLaunch_.try_emplace({event.launch, opName}, -1);
        if (!isNew)
            return entry->second;
        Json facts = Json::array();
        const auto add = [&](const char* key, const std::string& value) {
            facts.push_back(Json::array({key, value}));
        };
        if (opName != 0)
            add("Launched by", clip(trace_.names[opName]));
        const Launch launch = event.launch != 0 ? trace_.launches[event.launch] : Launch{};
        if (launch.grid[0] > 0) {
            add("Grid", join(launch.grid, " × "));
            add("Block", join(launch.block, " × "));
            add("Registers", concat(launch.registers));
            add("Shared memory", formatBytes(launch.sharedBytes));
        } else if (launch.bytes > 0) {
            add("Size", formatBytes(launch.bytes));
        }
        if (fits(facts.dump(-1, ' ', false, Json::error_handler_t::replace))) {
            entry->second = static_cast<int>(labels_.size());
            labels_.push_back({{"facts", facts}});
        }
        return entry->second;
    }

    RunPage& page_;
    const Trace& trace_;
    const analysis::KernelLabels& kernels_;
    const std::set<EventId>& wanted_;
    Budget budget_;
    bool shortened_ = false;
    Json labels_ = Json::array();
    std::map<std::pair<NameId, EventKind>, int> byName_;
    std::map<std::pair<Id, NameId>, int> byLaunch_;
};

/// Taken over all events, merged or not.
Json tablesOf(const analysis::Overview& overview) {
    Json tables = Json::array();
    for (const analysis::Overview::TimeTable& times : overview.timeTables(mostRows)) {
        Json rows = Json::array();
        const auto timed = [&](const std::string& text) { return times.isTimed ? text : "–"; };
        for (const auto& row : times.rows)
            rows.push_back(
                Json::array({clip(row.label, 120), formatCount(row.count), timed(formatDuration(row.selfNs)),
                             timed(formatShare(row.share)), timed(formatDuration(row.medianNs))}));
        std::string over =
            overview.scope.isOfWholeTrace() ? "Whole trace" : capitalized(overview.scopeInWords());
        if (times.allRows > std::ssize(times.rows))
            over += concat(", first ", mostRows, " of ", formatCount(times.allRows));
        tables.push_back({{"title", times.noun + 's'}, {"scope", over}, {"rows", std::move(rows)}});
    }
    return tables;
}

} // namespace

void addTimeline(RunPage& page, Json& data) {
    const Run& run = page.run;
    std::set<EventId> wanted;
    for (const analysis::Finding& finding : page.overview.findings)
        wanted.insert(finding.event);
    for (const SavedSelection& selection : run.selections)
        wanted.insert(selection.event);

    const Lanes lanes = arrangeLanes(run, page.shareOf(mostBars), wanted);
    const analysis::KernelLabels kernels(run);
    BarWriter(page, kernels, wanted).write(lanes, data);
    data["wholeRange"] = Json::array({lanes.wholeFrom, lanes.wholeTo});
    if (lanes.merged > 0)
        page.leftOut.push_back(
            concat(formatCount(lanes.merged), " of ", plural(run.trace.events.size(), "event"),
                   " are merged into hatched blocks: those shorter than ", formatDuration(lanes.grainNs),
                   " that follow each other as closely. From ", formatDuration(lanes.wholeFrom), " on, ",
                   formatDuration(lanes.wholeTo - lanes.wholeFrom),
                   " are kept whole. The tables count every event."));
    if (lanes.dropped > 0)
        page.leftOut.push_back(concat("The timeline lacks ", plural(lanes.dropped, "event"),
                                      " nested too deeply or on the quietest tracks."));

    data["calls"] = stretchesOf(page);
    data["tables"] = tablesOf(page.overview);
    if (const auto gpu = page.overview.gpu()) {
        data["gpu"] = concat(plural(gpu->kernels, "kernel"), " in ", formatDuration(gpu->kernelTimeNs),
                             ". The GPU was busy for ", formatDuration(gpu->busyNs), " and idle for ",
                             formatDuration(gpu->idleNs), ", ", formatDuration(gpu->waitingForHostNs),
                             " of it waiting for the host.");
    }
}

} // namespace fusescope::reports::page
