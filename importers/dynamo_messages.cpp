#include "importers/dynamo_messages.h"

#include "core/ir/compile/causes.h"
#include "core/ir/compile/failed_guard.h"
#include "core/ir/compile/graph_breaks.h"
#include "core/support/text.h"
#include "core/support/whole_number.h"
#include "importers/run_assembler.h"

namespace fusescope::importers {
namespace {

using ir::textBetween;

int lineNumber(std::string_view digits) {
    return toCount(wholeNumber(digits).value_or(0));
}

std::string_view textAfter(std::string_view text, std::string_view start) {
    return contains(text, start) ? text.substr(text.find(start) + start.size()) : "";
}

} // namespace

ir::LocationId DynamoMessages::stackIn(std::string_view text, ir::PlanId plan) {
    constexpr std::ptrdiff_t mostLines = 400;
    const ir::LocationId own = plan != 0 ? program_.plans[plan].location : 0;
    const std::string function = own != 0 ? program_.locations[own].function : "";
    const std::string file = own != 0 ? program_.sources[program_.locations[own].source].path : "";
    std::vector<std::string_view> lines = split(text, '\n');
    lines.erase(lines.begin(), lines.end() - std::min(std::ssize(lines), mostLines));
    lines.emplace_back();
    ir::LocationId frame = 0;
    ir::LocationId whole = 0;
    for (std::size_t at = 0; at + 1 < lines.size(); ++at) {
        const std::string_view path = textBetween(lines[at], "File \"", "\", line ");
        if (path.empty())
            continue;
        const std::string_view name = trim(lines[at]).substr(trim(lines[at]).rfind(' ') + 1);
        const int line = lineNumber(textBetween(lines[at], ", line ", ","));
        const std::string_view code = contains(lines[at + 1], "File \"") ? "" : trim(lines[at + 1]);
        if (path == file && ir::planAndFunctionName(name).second == function) {
            program_.plans[plan].calledFrom = whole;
            frame = 0;
        }
        frame = graphs_.locate(path, line, name, code, frame);
        whole = graphs_.locate(path, line, name, code, whole);
    }
    return frame;
}

void DynamoMessages::addBreak(ir::PlanId plan, std::string_view text) {
    constexpr std::string_view traceback = "User code traceback";
    ir::GraphBreak broken{plan};
    const std::string_view reason = textAfter(text.substr(0, text.find(traceback)), "Reason: ");
    ir::readBreakReason(reason.substr(0, reason.find("\nStack variable source attribution")), broken);
    const std::string_view stack = textAfter(text, traceback);
    broken.location = stackIn(stack.substr(0, stack.find("\nTraceback (most recent call last)")), plan);
    // A break that was told of before has only its place.
    if (const std::string_view place = textBetween(text, "user code at ", "\n");
        broken.location == 0 && !place.empty())
        broken.location = graphs_.locate(place.substr(0, place.rfind(':')),
                                         lineNumber(trim(place.substr(place.rfind(':') + 1))), "", "");
    if (contains(reason.substr(0, reason.find('\n')), "Skipping the function"))
        program_.plans[plan].error = ir::frameSkipped;
    if (std::ranges::count(program_.breaks, broken) == 0) // Dynamo may start over, and meet it again.
        program_.breaks.add(broken);
    graphs_.endWith(broken);
}

void DynamoMessages::addFailedGuard(ir::PlanId older, ir::PlanId newer, std::string_view reason) {
    ir::Guard guard{.plan = older, .fallback = newer, .expression = std::string(reason)};
    ir::tidyGuard(guard);
    guard.location = stackIn(textAfter(reason, "User stack trace:"), 0);
    // Without a stack there may be a comment: "# code  # file:line in function".
    const std::string_view comment = reason.substr(0, reason.find('\n'));
    if (const std::size_t last = comment.rfind("  # "); guard.location == 0 && last != comment.npos) {
        const std::vector<std::string_view> words = split(comment.substr(last + 4), ' ');
        const std::size_t before = comment.substr(0, last).rfind("# ");
        const std::size_t code =
            before == comment.npos || !contains(comment.substr(before, last - before), ") and ")
                ? before + 2
                : comment.rfind(") and ", last) + 6;
        if (const std::size_t colon = words[0].rfind(':');
            words.size() > 2 && colon != comment.npos && words[1] == "in")
            guard.location =
                graphs_.locate(words[0].substr(0, colon), lineNumber(words[0].substr(colon + 1)), words[2],
                               before == comment.npos ? "" : trim(comment.substr(code, last - code)));
    }
    program_.guards.add(std::move(guard));
}

} // namespace fusescope::importers
