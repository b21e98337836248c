#include "core/analysis/facts/breaks.h"

#include "core/ir/compile/graph_breaks.h"
#include "core/ir/source.h"
#include "core/support/text.h"

#include <algorithm>

namespace fusescope::analysis {
namespace {

std::string_view pathAt(const ir::Program& program, ir::LocationId frame) {
    return program.sources[program.locations[frame].source].path;
}

/// Innermost first, and on through the callers of the plan's function.
std::vector<ir::LocationId> wholeStack(const ir::Program& program, const ir::GraphBreak& broken) {
    std::vector<ir::LocationId> stack = ir::stackFrom(program, broken.location);
    std::ranges::copy(ir::stackFrom(program, program.plans[broken.plan].calledFrom),
                      std::back_inserter(stack));
    return stack;
}

bool isPyTorchsOwn(const ir::Program& program, const ir::GraphBreak& broken) {
    constexpr std::array wrappers{"torch/optim/", "torch/nn/parallel/", "torch/distributed/fsdp/",
                                  "torch/distributed/_composable", "torch/distributed/algorithms/"};
    const auto namesWrapper = [&](std::string_view text) {
        return std::ranges::any_of(wrappers, [&](const char* folder) { return contains(text, folder); });
    };
    // A wrapper that Dynamo does not enter is in no stack.
    const std::string_view cause = ir::causeOf(broken).name;
    if ((cause == "untraceable-call" || cause == "asked-for") &&
        (namesWrapper(broken.detail) || contains(broken.detail, "FSDP") ||
         contains(broken.detail, "fsdp_hook")))
        return true;
    for (const ir::LocationId frame : wholeStack(program, broken)) {
        const std::string_view path = pathAt(program, frame);
        if (namesWrapper(path))
            return true;
        if (ir::isUserSource(program.sources[program.locations[frame].source]) ||
            (contains(path, "torch/nn/modules/") && !path.ends_with("/module.py")))
            break;
    }
    return false;
}

/// It would not be one in a function that was traced from its caller.
bool comesOfStartingMidway(const ir::Program& program, const ir::GraphBreak& broken) {
    const std::string& function = program.plans[broken.plan].name;
    return (function.starts_with('<') && function != "<lambda>") || broken.kind == "graph break in loop" ||
           broken.kind.starts_with("Graph break under") ||
           contains(broken.detail, "passed in from uncompiled to compiled regions");
}

} // namespace

Breaks::Breaks(const run::Run& run) : program_(run.program) {
    std::map<std::pair<std::string_view, int>, std::size_t> positions;
    for (const ir::GraphBreak& broken : program_.breaks) {
        const ir::LocationId line = ir::userFrameAt(program_, broken.location);
        const bool isOwn = isPyTorchsOwn(program_, broken);
        const auto key = line == 0 || isOwn
                             ? std::pair(std::string_view(), isOwn ? 0 : broken.plan)
                             : std::pair(pathAt(program_, line), program_.locations[line].line);
        if (BreakSite* origin = positions.contains(key) ? nullptr : originOf(broken.plan);
            origin != nullptr && comesOfStartingMidway(program_, broken)) {
            origin->laterBreaks.push_back(&broken);
            continue;
        }
        const std::size_t at = positions.try_emplace(key, sites.size()).first->second;
        if (at == sites.size())
            sites.push_back({.line = line, .isPyTorchsOwn = isOwn});
        sites[at].breaks.push_back(&broken);
        for (const ir::LocationId frame : ir::stackFrom(program_, broken.location))
            passages_[functionAt(frame)].push_back({at, program_.locations[frame].line, broken.plan});
    }
    for (Recompilation& each : recompilationsOf(run)) {
        for (BreakSite& site : sites)
            if (site.first().plan == each.plan && each.guard.differs == ir::Differs::Size &&
                contains(site.first().kind + site.first().detail, "Sym"))
                site.needsSymbolicSizes = true;
        BreakSite* origin = followsFromBreak(each) ? originOf(each.plan) : nullptr;
        (origin != nullptr && !origin->isPyTorchsOwn ? origin->recompilations : otherRecompilations)
            .push_back(std::move(each));
    }
}

Breaks::Function Breaks::functionAt(ir::LocationId frame) const {
    return {pathAt(program_, frame), program_.locations[frame].function};
}

BreakSite* Breaks::originOf(ir::PlanId plan) {
    const ir::Plan& row = program_.plans[plan];
    std::vector<ir::LocationId> stack = ir::stackFrom(program_, row.calledFrom);
    if (row.location != 0)
        stack.insert(stack.begin(), row.location);
    for (const ir::LocationId frame : stack) {
        const auto found = passages_.find(functionAt(frame));
        if (found == passages_.end())
            continue;
        // A break in an older plan of the same function did not bring that function about.
        for (auto passage = found->second.rbegin(); passage != found->second.rend(); ++passage)
            if (passage->plan < plan && program_.plans[passage->plan].frame < row.frame)
                return &sites[passage->site];
    }
    return nullptr;
}

/// Traced from the outermost function, a helper that one call uses in several ways is simply traced again.
bool Breaks::followsFromBreak(const Recompilation& recompilation) const {
    using ir::Differs;
    const ir::Guard& guard = program_.guards[recompilation.failure.guard];
    const Differs differs = recompilation.guard.differs;
    const run::CallId call = recompilation.failure.call;
    if (program_.plans[recompilation.plan].error == ir::recompileLimit)
        return false;
    if (guard.expression.starts_with("___stack") && (differs == Differs::Number || differs == Differs::Value))
        return true;
    return call != 0 ? program_.plans[guard.plan].call == call
                     : differs == Differs::Type || differs == Differs::Function ||
                           recompilation.guard.subject == "len(args)";
}

/// The innermost function that Dynamo broke in or gave up on counts, and in it the nearest break before the
/// op.
std::pair<const BreakSite*, ir::PlanId> Breaks::blame(const std::vector<ir::LocationId>& stack) const {
    for (const ir::LocationId frame : stack) {
        const Function function = functionAt(frame);
        for (ir::PlanId id = 1; id <= program_.plans.size(); ++id)
            if (const ir::Plan& plan = program_.plans[id]; plan.error == ir::recompileLimit &&
                                                           plan.location != 0 &&
                                                           functionAt(plan.location) == function)
                return {nullptr, id};
        if (const auto found = passages_.find(function); found != passages_.end()) {
            const int line = program_.locations[frame].line;
            const Passage nearest = std::ranges::min(found->second, {}, [&](const Passage& each) {
                return std::pair(each.line > line, std::abs(line - each.line));
            });
            return {&sites[nearest.site], 0};
        }
    }
    return {};
}

std::vector<ir::LocationId> pathTo(const ir::Program& program, const ir::GraphBreak& broken) {
    std::vector<ir::LocationId> path;
    for (const ir::LocationId frame : wholeStack(program, broken)) {
        if (!ir::isUserSource(program.sources[program.locations[frame].source]))
            continue;
        const std::string_view package = ir::packageAt(program, frame);
        if (path.empty() || package != ir::packageAt(program, path.back()))
            path.push_back(frame);
        if (package.empty())
            break;
    }
    std::ranges::reverse(path);
    return path;
}

std::string placeInPackage(const ir::Program& program, ir::LocationId frame) {
    const std::string_view package = ir::packageAt(program, frame);
    return concat(ir::locationLabel(program, frame), package.empty() ? "" : " in ", package);
}

BreakAdvice adviceOn(const ir::Program& program, const ir::GraphBreak& broken) {
    const ir::Cause cause = ir::causeOf(broken);
    const std::string config = ir::configFor(program, broken);
    const std::string_view package = ir::packageAt(program, ir::userFrameAt(program, broken.location));
    const std::vector<std::string> hints = ir::hintsOf(broken);
    if (package.empty())
        return {cause.name.empty() && !hints.empty() ? hints.front() : std::string(cause.remedy), config};
    if (const std::size_t equals = config.find('='); equals != config.npos)
        return {cause.name == "checkpoint-side-effect"
                    ? std::string(cause.remedy)
                    : concat("Set ", config.substr(0, equals), " = ", config.substr(equals + 1),
                             ", which needs no edit to ", package, '.'),
                config};
    if (cause.name == "printing")
        for (const std::string& hint : hints)
            if (contains(hint, "torch._dynamo.config"))
                return {hint};
    return {concat(
        "The line is in ", package,
        ", so see whether one of its options, or a newer version, takes another path. "
        "If much is left uncompiled, call .compile() on the modules that do not run this line, in place of "
        "compiling the whole.")};
}

} // namespace fusescope::analysis
