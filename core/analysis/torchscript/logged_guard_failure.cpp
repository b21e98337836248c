#include "core/analysis/torchscript/rules.h"

#include "core/ir/tensor_type.h"
#include "core/support/text.h"

namespace fusescope::analysis::rules {
namespace {

std::string expectation(const ir::Guard& guard, bool inFull) {
    std::vector<std::string> types;
    for (const std::string& type : guard.expected)
        types.push_back(inFull ? type : ir::shortType(type));
    return join(types, ", ");
}

} // namespace

// A log records no calls. But a fallback gets guards of its own only once it has run, so its guard has
// failed.
void loggedGuardFailure(const Evidence& evidence, Findings& findings) {
    const ir::Program& program = evidence.program;
    if (!evidence.run.isText() && !evidence.run.setup.printed)
        return;
    std::map<ir::PlanId, const ir::Guard*> firstGuards;
    for (const ir::Guard& guard : program.guards)
        firstGuards.try_emplace(guard.plan, &guard);
    std::vector<int> fallbacksDeep{0}; // By PlanId.
    for (const ir::Plan& plan : program.plans)
        fallbacksDeep.push_back(fallbacksDeep[plan.parent] + (plan.kind == ir::PlanKind::Fallback ? 1 : 0));
    std::map<int, std::vector<const ir::Guard*>> byDepth;
    for (const ir::Guard& guard : program.guards)
        if (firstGuards.contains(guard.fallback))
            byDepth[fallbacksDeep[guard.plan]].push_back(&guard);

    for (const auto& [depth, guards] : byDepth) {
        const ir::Guard& first = *guards.front();
        const ir::Guard& next = *firstGuards[first.fallback];
        const bool inFull = expectation(first, false) == expectation(next, false);
        Finding finding{
            .code = "guard-failure",
            .title = concat(guards.size() == 1 ? "A guard" : plural(std::ssize(guards), "guard"), " failed",
                            depth > 0 ? concat(", ", plural(depth, "fallback"), " deep") : ""),
            .message = concat(first.kind, evidence.at(first.node), " expects ", expectation(first, inFull),
                              ". Its fallback ran, and was compiled again for ", expectation(next, inFull),
                              ". The log does not say on which call."),
            .advice = "Keep shapes, dtypes and layouts the same from call to call, or let " +
                      evidence.jit("set_fusion_strategy") +
                      "([(\"DYNAMIC\", 20)]) compile one kernel for all sizes.",
            .plan = first.plan};
        for (const ir::Guard* guard : guards)
            finding.nodes.push_back(guard->node);
        findings.push_back(std::move(finding));
    }
}

} // namespace fusescope::analysis::rules
