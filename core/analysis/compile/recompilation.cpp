#include "core/analysis/compile/guard_advice.h"
#include "core/analysis/compile/rules.h"
#include "core/ir/compile/causes.h"
#include "core/ir/source.h"
#include "core/support/text.h"

#include <algorithm>
#include <set>
#include <utility>

namespace fusescope::analysis::rules {
namespace {

std::string when(const ir::Program& program, const Recompilation& cause) {
    const ir::Plan& plan = program.plans[cause.plan];
    return cause.failure.call != 0 ? concat("call ", cause.failure.call)
                                   : concat("recompilation ", plan.recompilation);
}

struct SameCause {
    GuardAdvice advice;
    std::vector<Recompilation> members;
};

std::string causeInTitle(const ir::Guard& guard, const Recompilation& cause) {
    if (guard.cause == ir::GuardCause::Instance)
        return "modules of one class differ in " + cause.guard.subject;
    if (guard.cause == ir::GuardCause::NewClass)
        return concat("the class ", cause.failure.actual, " is made anew");
    if (cause.guard.isRelation)
        return concat(cause.guard.subject, " was not ", cause.guard.expected);
    return cause.guard.differs == ir::Differs::Other && cause.guard.expected.empty()
               ? "a guard failed"
               : cause.guard.subject + " changed";
}

/// A library's model is often compiled from a decorator, whose line says nothing, so there it is the user's
/// call.
ir::LocationId ownLineOf(const ir::Program& program, const ir::Plan& plan) {
    for (const ir::LocationId frame : ir::stackFrom(program, plan.calledFrom))
        if (!ir::packageAt(program, plan.location).empty() && ir::packageAt(program, frame).empty() &&
            ir::isUserSource(program.sources[program.locations[frame].source]))
            return frame;
    return plan.location;
}

Finding describeCause(const Evidence& evidence, const SameCause& cause) {
    constexpr std::size_t mostTold = 3;
    const ir::Program& program = evidence.program;
    const Recompilation& first = cause.members.front();
    const ir::Guard& guard = program.guards[first.failure.guard];
    const ir::LocationId line = ir::userFrameAt(program, guard.location);
    Finding finding{
        .code = "guard-failure",
        .title = concat(plural(std::ssize(cause.members), "recompilation"), " because ",
                        causeInTitle(guard, first)),
        .advice = cause.advice.words,
        .source =
            ir::locationLabel(program, line != 0 ? line : ownLineOf(program, program.plans[first.plan])),
        .plan = first.plan,
        .call = first.failure.call,
        .setting = cause.advice.setting,
        .cause = causeInTitle(guard, first),
    };
    std::vector<std::string> told;
    std::set<int> frames;
    for (run::CallId lastCall = 0; const Recompilation& each : cause.members) {
        finding.stakeNs += each.costNs;
        frames.insert(program.plans[each.plan].frame);
        if (told.size() < mostTold &&
            (std::exchange(lastCall, each.failure.call) != each.failure.call || lastCall == 0))
            told.push_back(concat(when(program, each), ", ",
                                  guard.cause == ir::GuardCause::NewClass
                                      ? "it had another class of the same name"
                                      : each.inWords()));
    }
    finding.message = concat("In ", join(told, "; in "), '.');
    if (guard.cause == ir::GuardCause::Instance)
        finding.message += " The calls were on different instances, and each module has its own.";
    if (const std::string_view code = ir::sourceLine(program, line); line != 0)
        finding.message +=
            concat(guard.cause == ir::GuardCause::Specialized ? " It is made exact at " : " It is used at ",
                   placeInPackage(program, line), code.empty() ? "" : concat(", `", code, '`'), '.');
    if (finding.stakeNs > 0)
        finding.message +=
            concat(" Compiling ", program.plans[first.plan].name,
                   frames.size() > 1 ? " and " + plural(std::ssize(frames) - 1, "other function") : "",
                   " again took ", formatDuration(finding.stakeNs), '.',
                   evidence.run.device == run::Device::Preview
                       ? " A GPU adds the time to build and tune its kernels."
                       : "");
    return finding;
}

Finding describeLimit(const Evidence& evidence, const Recompilation& last) {
    const ir::Plan& plan = evidence.program.plans[last.plan];
    const ir::GuardCause cause = evidence.program.guards[last.failure.guard].cause;
    // There are only so many layers, whereas a value may go on changing for ever.
    const bool isBounded = cause == ir::GuardCause::Instance;
    return {
        .code = "specializations-exhausted",
        .title = concat(plan.name, " reached the recompile limit"),
        .message = concat(
            "It had ", plural(plan.recompilation, "plan"), " when, in ", when(evidence.program, last), ", ",
            cause == ir::GuardCause::NewClass ? "it met yet another class of the same name" : last.inWords(),
            ". From then on Dynamo compiles it no more: inputs that fit none of those plans run as "
            "Python, or raise under fullgraph=True."),
        .advice =
            isBounded
                ? "Raise torch._dynamo.config.recompile_limit above the number of these modules, or compile "
                  "the whole model in their place."
                : "Remove the cause of the recompilations, or raise torch._dynamo.config.recompile_limit if "
                  "the kinds of input are few.",
        .source = ir::locationLabel(evidence.program, plan.location),
        .plan = last.plan,
        .call = last.failure.call,
        .setting =
            isBounded ? run::Setting("--set", "torch._dynamo.config.recompile_limit=256") : run::Setting(),
    };
}

} // namespace

void recompilation(const Evidence& evidence, Findings& findings) {
    const ir::Program& program = evidence.program;
    std::vector<SameCause> causes;
    for (const Recompilation& each : evidence.breaks.otherRecompilations) {
        if (program.plans[each.plan].error == ir::recompileLimit) {
            findings.push_back(describeLimit(evidence, each));
            continue;
        }
        const GuardAdvice advice = adviceOn(evidence, each);
        // After a graph break the same change reaches the next plan under another name.
        auto same = std::ranges::find_if(causes, [&](const SameCause& cause) {
            return std::ranges::any_of(cause.members, [&](const Recompilation& other) {
                const bool isSameChange =
                    std::tie(other.failure.call, other.failure.expected, other.failure.actual) ==
                    std::tie(each.failure.call, each.failure.expected, each.failure.actual);
                return cause.advice == advice
                           ? isSameChange || other.guard.subject == each.guard.subject
                           : isSameChange && other.guard.subject == each.guard.subject &&
                                 each.failure.call != 0 && each.guard.differs == ir::Differs::Size;
            });
        });
        (same == causes.end() ? causes.emplace_back(SameCause{advice}) : *same).members.push_back(each);
    }
    for (const SameCause& cause : causes)
        findings.push_back(describeCause(evidence, cause));
}

} // namespace fusescope::analysis::rules
