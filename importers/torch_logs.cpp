// Each line of a message has the logger's prefix, which differs between versions and is often cut off or
// quoted. So a message is known by its first words, wherever they stand in a line, and goes on for as long as
// the lines have a prefix of the same kind.

#include "importers/torch_logs.h"

#include "core/ir/compile/causes.h"
#include "core/ir/compile/graph_breaks.h"
#include "core/support/text.h"
#include "core/support/whole_number.h"
#include "importers/dynamo_messages.h"
#include "importers/run_assembler.h"

#include <optional>

namespace fusescope::importers {
namespace {

using ir::textBetween;
using CompileId = std::pair<int, int>;

constexpr std::string_view recompiling = "Recompiling function ";
constexpr std::string_view atLimit = "torch._dynamo hit config.";
constexpr std::array<std::string_view, 4> firstWords{recompiling, atLimit, "Graph break in user code at ",
                                                     "Graph break (user stack suppressed"};

/// "3/1", "3/1_2" or "!0/3/1"
std::optional<CompileId> compileIdIn(std::string_view text) {
    const std::vector<std::string_view> numbers = split(text.substr(0, text.find('_')), '/');
    const auto frame = numbers.size() < 2 ? std::nullopt : wholeNumber(numbers[numbers.size() - 2]);
    const auto count = wholeNumber(numbers.back());
    return frame && count ? std::optional(CompileId(toCount(*frame), toCount(*count))) : std::nullopt;
}

struct LogLine {
    explicit LogLine(std::string_view whole) : text(whole.substr(0, whole.find_last_not_of('\r') + 1)) {
        text.remove_prefix(text.starts_with("> ") ? 2 : 0);
        if (const std::string_view head = text.substr(0, 60); contains(head, "[rank"))
            rank = toCount(wholeNumber(textBetween(head, "[rank", "]")).value_or(0));
        // The prefix ends with the logger's own file and line, or with its level, and then come its tags.
        std::size_t end = text.find("] ", std::min(text.find(".py:"), text.size()));
        if (end == text.npos || !isDigit(text[end - 1]) || contains(text.substr(0, end), "  #"))
            end = contains(text, ": [DEBUG]")     ? text.find(": [DEBUG]") + 8
                  : contains(text, ": [WARNING]") ? text.find(": [WARNING]") + 10
                  : text.starts_with('[')         ? text.find(']')
                                                  : text.npos;
        if (end == text.npos)
            return;
        hasPrefix = true;
        while (text.substr(end).starts_with("] [") && text.find(']', end + 1) != text.npos &&
               (isDigit(text[end + 3]) || text[end + 3] == '_' || text[end + 3] == '!'))
            end = text.find(']', end + 1);
        for (const std::string_view tag : split(text.substr(0, end), '['))
            id = id ? id : compileIdIn(tag.substr(0, tag.find(']')));
        text.remove_prefix(std::min(end + 2, text.size()));
    }

    std::string_view text;
    bool hasPrefix = false;
    int rank = -1;
    std::optional<CompileId> id;
};

class MessageReader {
public:
    explicit MessageReader(ir::Program& program)
        : program_(program), graphs_(program), messages_(program, graphs_) {}

    void read(std::string_view message, std::optional<CompileId> id) {
        if (message.starts_with(recompiling))
            readRecompilation(message, id);
        else if (message.starts_with(atLimit))
            readLimit(message, id);
        else
            messages_.addBreak(planOf(id.value_or(CompileId(unnumbered_++, 0))), message);
    }

    void finish() {
        for (const ir::GraphBreak& broken : program_.breaks)
            if (ir::Plan& plan = program_.plans[broken.plan]; plan.location == 0) {
                plan.location = broken.location;
                const std::string& function =
                    broken.location != 0 ? program_.locations[broken.location].function : "";
                plan.name = function.empty() || program_.locations[broken.location].caller != 0 ? plan.name
                                                                                                : function;
            }
    }

private:
    ir::PlanId planOf(CompileId id) {
        ir::PlanId& plan = plans_[id];
        if (plan == 0)
            plan = program_.plans.add({.kind = ir::PlanKind::Frame,
                                       .name = "a function",
                                       .frame = id.first,
                                       .recompilation = id.second});
        return plan;
    }

    void name(ir::PlanId plan, std::string_view function, std::string_view place) {
        program_.plans[plan].name = ir::planAndFunctionName(function).first;
        program_.plans[plan].location = graphs_.locate(
            place.substr(0, place.rfind(':')),
            toCount(wholeNumber(trim(place.substr(place.rfind(':') + 1))).value_or(0)), function, "");
    }

    /// Each older plan's reason, with the lines of its stack.
    static std::vector<std::pair<std::optional<CompileId>, std::string>> reasonsIn(std::string_view message) {
        std::vector<std::pair<std::optional<CompileId>, std::string>> reasons;
        for (std::string_view line : split(message, '\n')) {
            if (line = trim(line); !line.starts_with("- "))
                continue;
            line.remove_prefix(2);
            const std::optional<CompileId> older = compileIdIn(line.substr(0, line.find(": ")));
            if (!older && !reasons.empty() && (line.starts_with(' ') || line.starts_with("User stack trace")))
                reasons.back().second += concat('\n', line);
            else
                reasons.emplace_back(older,
                                     older && contains(line, ": ") ? line.substr(line.find(": ") + 2) : line);
        }
        return reasons;
    }

    void readRecompilation(std::string_view message, std::optional<CompileId> id) {
        const std::string_view function = textBetween(message, recompiling, " in ");
        const std::string_view place = textBetween(message, " in ", "\n");
        const auto reasons = reasonsIn(message);
        // Where the text has no numbers, a function is known by its place.
        const auto [known, isNew] = latest_.try_emplace(concat(function, place), unnumbered_, 0);
        unnumbered_ += isNew ? 1 : 0;
        CompileId& latest = known->second;
        if (isNew && id)
            latest = {id->first, std::max(id->second - 1, 0)};
        for (const auto& reason : reasons)
            if (reason.first && (reason.first->first != latest.first || *reason.first > latest))
                latest = *reason.first;
        std::vector<ir::PlanId> older;
        for (const auto& reason : reasons)
            name(older.emplace_back(planOf(reason.first.value_or(latest))), function, place);
        latest = id.value_or(CompileId(latest.first, std::min(latest.second, INT32_MAX - 1) + 1));
        const ir::PlanId plan = lastRecompiled_ = planOf(latest);
        name(plan, function, place);
        for (std::size_t at = 0; at < reasons.size(); ++at)
            if (older[at] < plan)
                messages_.addFailedGuard(older[at], plan, reasons[at].second);
    }

    /// This is a warning, which is printed without TORCH_LOGS too.
    void readLimit(std::string_view message, std::optional<CompileId> id) {
        const std::string_view function = textBetween(message, "function: '", "'");
        const bool isTold = lastRecompiled_ != 0 &&
                            program_.plans[lastRecompiled_].name == ir::planAndFunctionName(function).first;
        if (!isTold)
            readRecompilation(concat(recompiling, function, " in ", textBetween(message, "' (", ")\n"),
                                     "\n- ", textBetween(message, "last reason: ", "\n")),
                              id);
        ir::Plan& plan = program_.plans[lastRecompiled_];
        plan.kind = ir::PlanKind::Eager;
        plan.error = ir::recompileLimit;
    }

    ir::Program& program_;
    ir::TextGraphs graphs_;
    DynamoMessages messages_;
    std::map<CompileId, ir::PlanId> plans_;
    std::map<std::string, CompileId> latest_;
    ir::PlanId lastRecompiled_ = 0;
    int unnumbered_ = 1'000'000; ///< Past any frame's own number.
};

} // namespace

bool holdsTorchLogs(std::string_view text) {
    return std::ranges::any_of(firstWords, [&](std::string_view words) { return contains(text, words); });
}

run::Run runOfTorchLogs(std::string_view text) {
    run::Run run{.frontend = run::Frontend::Compile,
                 .origin = run::Origin::Log,
                 .device = run::Device::Imported,
                 .outcome = run::Outcome::Completed};
    run.environment["source"] = "TORCH_LOGS text";
    MessageReader reader(run.program);
    std::string message;
    std::optional<LogLine> first;
    bool hasOtherRanks = false;
    const auto finishMessage = [&] {
        if (first)
            reader.read(message, first->id);
        message.clear();
    };
    for (const std::string_view whole : split(text, '\n')) {
        const LogLine line(whole);
        run.rank = run.rank < 0 && holdsTorchLogs(line.text) ? line.rank : run.rank;
        if (line.rank >= 0 && line.rank != run.rank) {
            hasOtherRanks = hasOtherRanks || holdsTorchLogs(line.text);
            continue;
        }
        const auto* words = std::ranges::find_if(
            firstWords, [&](std::string_view each) { return contains(line.text, each); });
        if (words != firstWords.end()) {
            finishMessage();
            first = line;
            message = concat(line.text.substr(line.text.find(*words)), '\n');
        } else if (first && line.hasPrefix == first->hasPrefix && line.id == first->id) {
            message.append(line.text) += '\n';
        }
    }
    finishMessage();
    reader.finish();
    ir::placeBreaks(run.program);
    if (hasOtherRanks)
        run.warnings.add(concat("The text has several ranks' lines, and these are rank ", run.rank, "'s."));
    showInEnvironment(run);
    return run;
}

} // namespace fusescope::importers
