#include "core/analysis/trial.h"

#include "core/analysis/facts/breaks.h"
#include "core/analysis/facts/launches.h"
#include "core/analysis/facts/warm_up.h"
#include "core/analysis/findings.h"
#include "core/analysis/memory/memory_use.h"
#include "core/analysis/recipe.h"
#include "core/analysis/session_diff.h"
#include "core/run/options.h"
#include "core/run/strategy.h"
#include "core/run/variant.h"
#include "core/support/error.h"
#include "core/support/text.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <string>
#include <vector>

namespace fusescope::analysis {
namespace {

std::vector<Setting> settingsChanged(const run::Run& before, const run::Run& after) {
    using run::Setup;
    std::vector<Setting> settings;
    for (const auto& [flag, field] : {std::pair("--strategy", &Setup::strategy),
                                      {"--dynamic", &Setup::dynamic},
                                      {"--mode", &Setup::mode},
                                      {"--apply", &Setup::applied}})
        if (const std::string& value = after.setup.*field;
            before.setup.*field != value && before.frontend == after.frontend)
            settings.emplace_back(flag, value.empty() ? "default" : value);
    for (const std::string& config : after.setup.config)
        if (std::ranges::count(before.setup.config, config) == 0)
            settings.emplace_back("--set", config);
    return settings;
}

std::string pythonFor(const Setting& setting, const run::Run& run) try {
    const auto& [flag, value] = setting;
    const run::JitNames names = run::jitNamesOf(run.setup.torch);
    std::vector<std::string> lines;
    if (flag == "--strategy") {
        for (const run::StrategyStep& step : run::parseStrategy(value))
            lines.push_back(concat("(\"", step.dynamic ? "DYNAMIC" : "STATIC", "\", ", step.depth, ')'));
        return concat(run::jitFunction("set_fusion_strategy", names), "([", join(lines, ", "), "])\n");
    }
    if (flag == "--set")
        return run::configInPython({value});
    if (flag != "--apply")
        return compileLine(run) + '\n';
    const run::Variant variant(value);
    std::string text;
    for (const run::Change& change : run::changesFor("forward", names))
        if (variant.has(change.name))
            text += change.name == "autocast"
                        ? "with torch.autocast(x.device.type, torch.float16):\n    y = model(x)\n"
                    : change.python.empty() ? ""
                                            : concat(change.python, '\n');
    return text;
} catch (const UserError&) {
    return {};
}

std::string fateOfFindings(const run::Run& before, const run::Run& after,
                           const std::vector<Setting>& settings) {
    const Findings earlier = findingsOf(before);
    const Findings later = findingsOf(after);
    const auto countIn = [](const Findings& all, const Finding& like) {
        return std::ranges::count_if(
            all, [&](const Finding& each) { return each.code == like.code && each.cause == like.cause; });
    };
    std::vector<std::string> gone;
    std::vector<std::string> kept;
    std::vector<std::string> added;
    for (const Finding& finding : earlier) {
        const bool isTarget = std::ranges::count(settings, finding.setting) > 0;
        const bool remains = countIn(later, finding) >= countIn(earlier, finding) ||
                             std::ranges::count(later, finding.title, &Finding::title) > 0;
        std::vector<std::string>& list = remains ? kept : gone;
        if (const std::string title = concat("“", finding.title, "”");
            (isTarget || !remains) && std::ranges::count(list, title) == 0)
            list.push_back(title);
    }
    for (const Finding& finding : later)
        if (countIn(earlier, finding) == 0 && before.outcome == run::Outcome::Completed)
            added.push_back(concat("“", finding.title, "”"));
    std::vector<std::string> clauses;
    for (const auto& [titles, words] : {std::pair(&gone, "gone"), {&kept, "still there"}, {&added, "new"}})
        if (!titles->empty())
            clauses.push_back(concat(join(*titles, " and "), titles->size() > 1 ? " are " : " is ", words));
    return !clauses.empty() ? join(clauses, "; ")
           : later.empty()  ? "there are still no findings"
                            : "the findings are the same";
}

std::string changesInFigures(const run::Run& before, const run::Run& after) {
    // A run that stopped midway has no figures to set beside.
    if (const std::optional<MemoryUse> use = memoryUseOf(after); use && fatalRefusalOf(before) != nullptr)
        return concat(" It fits, and peaks at ", formatMemory(use->peak.bytes), '.');
    const WarmUp earlier(before);
    const WarmUp later(after);
    std::vector<std::string> changes;
    if (earlier.compilations != later.compilations)
        changes.push_back(concat("compiles ",
                                 later.compilations == 1 ? "once" : plural(later.compilations, "time"),
                                 " (was ", earlier.compilations, ')'));
    if (const auto was = std::ssize(Breaks(before).sites), is = std::ssize(Breaks(after).sites); was != is)
        changes.push_back(concat("has ", plural(is, "graph break"), " (was ", was, ')'));
    if (earlier.settledAt != later.settledAt)
        changes.push_back(
            later.settledAt == 0
                ? "no longer settles"
                : concat("settles at call ", later.settledAt,
                         earlier.settledAt == 0 ? "" : concat(" (was ", earlier.settledAt, ')')));
    if (const auto was = settledLaunches(before), is = settledLaunches(after);
        was && is && was->kernels != is->kernels)
        changes.push_back(concat("makes ", is->inWords(),
                                 after.trace.steps.empty() ? " in a call (was " : " in a step (was ",
                                 formatCount(was->kernels), ')'));
    const SessionDiff diff = diffRuns(before, after);
    if (diff.estimates && diff.estimates->first.brief() != diff.estimates->second.brief())
        changes.push_back(concat("would take an estimated ", diff.estimates->second.brief(), " a ",
                                 diff.unit(), " (was ", diff.estimates->first.brief(), ')'));
    if (diff.isBeyondNoise && after.device != run::Device::Preview)
        changes.push_back(concat("takes ", formatDuration(std::llround(diff.call.bNs)), " a ", diff.unit(),
                                 " (was ", formatDuration(std::llround(diff.call.aNs)), ')'));
    if (const auto was = memoryUseOf(before), is = memoryUseOf(after); was && is) {
        for (const auto& [verb, from, to] : {std::tuple("peaks at ", was->peak.bytes, is->peak.bytes),
                                             {"reserves ", was->peakReservedBytes, is->peakReservedBytes}})
            if (std::abs(to - from) > from / 20)
                changes.push_back(concat(verb, formatMemory(to), " (was ", formatMemory(from), ')'));
    }
    return changes.empty() ? "" : concat(" It ", join(changes, "; "), '.');
}

bool isSameProgram(const run::Run& a, const run::Run& b) {
    return std::tie(a.origin, a.name, a.rank, a.frontend) == std::tie(b.origin, b.name, b.rank, b.frontend);
}

} // namespace

std::string settingInWords(const Setting& setting) {
    const auto& [flag, value] = setting;
    if (flag == "--dynamic")
        return value == "true" ? "dynamic shapes" : value == "false" ? "fixed shapes" : "automatic shapes";
    if (flag == "--set")
        return value.substr(value.starts_with("torch") ? value.rfind('.', value.find('=')) + 1
                                                       : value.find('=') + 1);
    if (flag == "--apply")
        return value == "frozen" ? "a frozen model" : value == "default" ? "the model as it is" : value;
    return concat(flag == "--mode" ? "the mode " : "the fusion strategy ", value);
}

run::Request withSetting(run::Request request, const Setting& setting) {
    if (setting.first == "--set") {
        request.settings.config.push_back(run::readConfig(setting.second));
        return request;
    }
    const std::string& applied = request.settings.variant;
    run::captureOption(setting.first)
        .set(request, {setting.first == "--apply" && !applied.empty() ? concat(applied, '+', setting.second)
                                                                      : setting.second});
    return request;
}

std::vector<std::pair<Setting, std::size_t>> advisedSettings(std::span<const run::Run> runs) {
    std::vector<std::pair<Setting, std::size_t>> advised;
    for (std::size_t at = 0; at < runs.size(); ++at)
        for (const Finding& finding : findingsOf(runs[at]))
            if (!finding.setting.first.empty() &&
                std::ranges::count(advised, finding.setting, &std::pair<Setting, std::size_t>::first) == 0)
                advised.emplace_back(finding.setting, at);
    return advised;
}

run::Run tryOf(const run::Run& before, std::vector<run::Run> again, const Setting& setting) {
    const auto same =
        std::ranges::find_if(again, [&](const run::Run& each) { return isSameProgram(before, each); });
    if (same == again.end())
        throw UserError(
            concat("With ", settingInWords(setting), ", no process of ", before.name, " was recorded."));
    same->setup.isTry = true;
    same->label = "With " + settingInWords(setting);
    return std::move(*same);
}

Trial::Trial(const run::Run& before, const run::Run& after) {
    const std::vector<Setting> settings = settingsChanged(before, after);
    std::vector<std::string> words;
    for (const Setting& setting : settings) {
        words.push_back(settingInWords(setting));
        if (const std::string lines = pythonFor(setting, after); !contains(python, lines))
            python += lines;
    }
    const bool isEdited = before.setup.modelHash != after.setup.modelHash;
    const bool hasOtherInputs = !before.trace.calls.empty() && !after.trace.calls.empty() &&
                                before.trace.calls[before.trace.calls.size()].inputs !=
                                    after.trace.calls[after.trace.calls.size()].inputs;
    change = !words.empty()   ? concat(isEdited ? "After the edit, and with " : "With ", join(words, " and "))
             : isEdited       ? "After the edit"
             : hasOtherInputs ? "With other inputs"
                              : "Run again";
    if (after.outcome != run::Outcome::Completed) {
        sentence = concat(change, ", the run does not complete: ", split(trim(after.error), '\n').front());
        return;
    }
    const std::string reference = after.isCompiled() ? "eager PyTorch's" : "the unoptimized model's";
    sentence =
        concat(change, ", ", fateOfFindings(before, after, settings), '.', changesInFigures(before, after),
               !after.mismatches.empty() ? concat(" Its results differ from ", reference, '.')
               : !after.isVerified()     ? " Its results were not checked."
                                         : concat(" Its results agree with ", reference, '.'));
}

const run::Run* runBefore(std::span<const run::Run> runs, const run::Run& run) {
    const run::Run* best = nullptr;
    if (std::ranges::none_of(runs, [&](const run::Run& each) { return &each == &run; }))
        return best;
    for (const run::Run* each = runs.data(); each != &run && each != runs.data() + runs.size(); ++each)
        if ((run.setup.isTry
                 ? isSameProgram(*each, run)
                 : each->origin == run::Origin::Capture && run.origin == run::Origin::Capture &&
                       each->setup.variant.empty() && each->name == run.name && !each->trace.calls.empty()) &&
            (best == nullptr || settingsChanged(*each, run).size() <=
                                    std::max<std::size_t>(settingsChanged(*best, run).size(), 1)))
            best = each;
    return best;
}

} // namespace fusescope::analysis
