#include "core/analysis/compile/rules.h"
#include "core/analysis/facts/recompilations.h"
#include "core/ir/compile/causes.h"
#include "core/ir/passes.h"
#include "core/ir/source.h"
#include "core/support/text.h"

#include <algorithm>
#include <utility>

namespace fusescope::analysis::rules {
namespace {

bool isWholeNumber(std::string_view text) {
    return !text.empty() && text.find_first_not_of("-0123456789") == text.npos;
}

struct Remedy {
    std::string advice;
    bool isDynamic = false; ///< Symbolic sizes from the start would do it.
    bool operator==(const Remedy&) const = default;
};

Remedy remedyForShape(const Recompilation& cause, const std::string& expression) {
    const run::GuardOutcome& failure = cause.failure;
    const auto isSpecial = [](const std::string& size) { return size == "0" || size == "1"; };
    if (contains(expression, "rank mismatch"))
        return {"Give it the same number of dimensions in every call."};
    if (isSpecial(failure.actual) || isSpecial(failure.expected))
        return {"Sizes 0 and 1 always get a plan of their own, even with dynamic shapes. Pad that size to 2, "
                "or warm up with it."};
    if (contains(expression, "size mismatch"))
        return {"Compile with symbolic sizes from the start: dynamic=True, or torch._dynamo.mark_dynamic for "
                "that one size. "
                "If the code needs the exact size, pad to a few fixed ones.",
                true};
    return {"The code or a kernel takes another path at that size. Pad sizes to one side of it, or warm up "
            "with both."};
}

Remedy remedyFor(const Recompilation& cause, const std::string& expression) {
    const std::string& property = cause.failure.property;
    if (property == "shape")
        return remedyForShape(cause, expression);
    if (contains(expression, "___stack"))
        return {"The value comes from a graph break. Remove that, and this goes too."};
    if (property == "value" && isWholeNumber(cause.failure.expected) && contains(expression, "self."))
        return {"Dynamo takes a module's numbers for constants. Keep this one in a tensor, as a buffer, and "
                "change it in place."};
    if (property == "value" && isWholeNumber(cause.failure.expected) && !expression.starts_with("len("))
        return {"Let the number be symbolic from the start, with dynamic=True, or pass it as a tensor.",
                true};
    if (property == "value")
        return {"Each value gets its own plan. Work out what depends on it before the call, and pass that as "
                "a tensor."};
    if (property == "strides")
        return {"Give it the same layout in every call, for instance with .contiguous()."};
    if (property == "identity")
        return {"Make that object once and pass the same one each time, or move its use out of the compiled "
                "function."};
    if (property == "state" && !expression.empty() && !contains(expression, "GLOBAL_STATE") &&
        !contains(expression, "dispatch key"))
        return {"Keep what that guard reads the same in every call. An attribute that the code adds is "
                "better set before the first."};
    if (property == "state")
        return {"Call it under the same grad mode, autocast and other settings each time, or warm up under "
                "each."};
    return {concat("Give it the same ", property, " in every call, or warm up with each.")};
}

std::string when(const ir::Program& program, const Recompilation& cause) {
    const ir::Plan& plan = program.plans[cause.plan];
    return cause.failure.call != 0 ? concat("call ", cause.failure.call)
                                   : concat("compilation ", plan.frame, '/', plan.recompilation);
}

struct SameCause {
    Remedy remedy;
    std::vector<Recompilation> members;
};

Finding describeCause(const Evidence& evidence, const SameCause& cause) {
    constexpr std::size_t mostTold = 3;
    const ir::Program& program = evidence.program;
    const Recompilation& first = cause.members.front();
    const ir::Guard& guard = program.guards[first.failure.guard];
    Finding finding{
        .code = "guard-failure",
        .title = concat(plural(std::ssize(cause.members), "recompilation"), " because ", first.subject,
                        " changed"),
        .advice = cause.remedy.advice,
        .source = ir::locationLabel(program, guard.location != 0 ? guard.location
                                                                 : program.plans[first.plan].location),
        .plan = first.plan,
        .call = first.failure.call,
    };
    std::vector<std::string> told;
    for (run::CallId lastCall = 0; const Recompilation& each : cause.members) {
        finding.stakeNs += each.costNs;
        if (told.size() < mostTold &&
            (std::exchange(lastCall, each.failure.call) != each.failure.call || lastCall == 0))
            told.push_back(concat(when(program, each), ", ", each.inWords()));
    }
    finding.message = concat(
        "In ", join(told, "; in "), ". ",
        guard.expression.empty() ? "" : concat("The guard that failed: `", guard.expression, "`. "),
        "Compiling ", program.plans[first.plan].name, " again took ", formatDuration(finding.stakeNs), '.',
        evidence.run.device == run::Device::Preview ? " A GPU adds the time to build and tune its kernels."
                                                    : "");
    if (cause.remedy.isDynamic)
        finding.setting = {"--dynamic", "true"};
    return finding;
}

Finding describeLimit(const Evidence& evidence, const Recompilation& last) {
    const ir::Plan& plan = evidence.program.plans[last.plan];
    return {
        .code = "specializations-exhausted",
        .title = concat(plan.name, " reached the recompile limit"),
        .message = concat(
            "It had ", plural(plan.recompilation, "plan"), " when, in ", when(evidence.program, last), ", ",
            last.inWords(),
            ". From then on Dynamo compiles it no more: inputs that fit none of those plans run as Python."),
        .advice = "Remove the cause of the recompilations, or raise torch._dynamo.config.recompile_limit if "
                  "the kinds of input are few.",
        .source = ir::locationLabel(evidence.program, plan.location),
        .plan = last.plan,
        .call = last.failure.call,
    };
}

} // namespace

void recompilation(const Evidence& evidence, Findings& findings) {
    const ir::Program& program = evidence.program;
    std::vector<SameCause> causes;
    for (const Recompilation& each : recompilationsOf(evidence.run)) {
        if (program.plans[each.plan].error == ir::recompileLimit) {
            findings.push_back(describeLimit(evidence, each));
            continue;
        }
        const Remedy remedy = remedyFor(each, program.guards[each.failure.guard].expression);
        // After a graph break the same change reaches the next plan under another name.
        auto same = std::ranges::find_if(causes, [&](const SameCause& cause) {
            return cause.remedy == remedy &&
                   std::ranges::any_of(cause.members, [&](const Recompilation& other) {
                       return other.subject == each.subject ||
                              (other.failure.call == each.failure.call &&
                               other.failure.expected == each.failure.expected &&
                               other.failure.actual == each.failure.actual);
                   });
        });
        (same == causes.end() ? causes.emplace_back(SameCause{remedy}) : *same).members.push_back(each);
    }
    for (const SameCause& cause : causes)
        findings.push_back(describeCause(evidence, cause));
}

} // namespace fusescope::analysis::rules
