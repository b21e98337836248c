#include "core/analysis/compile/rules.h"
#include "core/analysis/facts/call_states.h"
#include "core/analysis/facts/start_up.h"
#include "core/ir/kinds.h"
#include "core/ir/passes.h"
#include "core/ir/source.h"
#include "core/support/text.h"

#include <set>

namespace fusescope::analysis::rules {
namespace {

/// Modules of one class under one parent, which a plan traced one after the other.
struct Blocks {
    ir::ModuleId parent = 0;
    std::string_view type;
    std::set<ir::ModuleId> modules;
    double share = 0; ///< Of the plan's nodes.
};

Blocks repeatedBlocksIn(const ir::Program& program, ir::PlanId plan) {
    constexpr std::size_t leastBlocks = 4;
    const ir::PassId traced = ir::passAt(program, plan, ir::Stage::Dynamo);
    if (traced == 0)
        return {};
    const ir::Snapshot& graph = program.graphs[program.passes[traced].graph];
    std::map<std::pair<ir::ModuleId, std::string_view>, Blocks> kinds;
    std::int64_t ops = 0;
    for (const ir::VersionId version : graph) {
        if (ir::roleOf(program.versions[version].kind) != ir::Role::Op)
            continue;
        ++ops;
        for (ir::ModuleId id = program.nodes[program.versions[version].id].module; id > 1;
             id = program.modules[id].parent)
            if (const ir::Module& module = program.modules[id];
                !module.name.empty() && isDigit(module.name.front())) {
                Blocks& blocks =
                    kinds.try_emplace({module.parent, module.type}, Blocks{module.parent, module.type})
                        .first->second;
                blocks.modules.insert(id);
                ++blocks.share;
            }
    }
    Blocks most;
    for (const auto& entry : kinds)
        if (entry.second.modules.size() >= leastBlocks && entry.second.share > most.share)
            most = entry.second;
    most.share /= static_cast<double>(std::max<std::int64_t>(ops, 1));
    return most.share >= 0.5 ? most : Blocks();
}

/// Such blocks would each need a plan of their own.
bool blocksReadTheirNumbers(const ir::Program& program, ir::PlanId plan) {
    return std::ranges::any_of(program.guards, [&](const ir::Guard& guard) {
        return guard.plan == plan && !guard.kind.empty() && contains(guard.expression, "._modules[");
    });
}

std::string stagesInWords(const StartUp::Times& times) {
    std::vector<ir::CompileStage> stages = times.stages();
    std::ranges::stable_sort(stages, std::greater(), [&](ir::CompileStage stage) { return times[stage]; });
    std::vector<std::string> words;
    for (const ir::CompileStage stage : stages)
        if (20 * times[stage] >= times.totalNs())
            words.push_back(concat(wordsFor(stage).label, ' ', formatDuration(times[stage])));
    return words.empty() ? "" : concat("By PyTorch's timers: ", join(words, ", "), ". ");
}

} // namespace

void slowCompilation(const Evidence& evidence, Findings& findings) {
    constexpr std::int64_t longNs = 30'000'000'000; // Even the smallest model takes seconds.
    constexpr double leastSavingNs = 10e9;
    const ir::Program& program = evidence.program;
    const StartUp startUp(evidence.run);
    std::int64_t firstNs = 0;
    for (const run::Call& call : evidence.trace.calls)
        firstNs += call.passesNs + call.compilationNs;
    firstNs = evidence.run.isImported() ? startUp.whole.totalNs() : firstNs;
    for (const Recompilation& each : recompilationsOf(evidence.run))
        firstNs -= each.costNs;
    const ir::PlanId longest = startUp.rows.empty() ? 0 : startUp.rows.front().plan;
    const Blocks blocks = longest != 0 && !blocksReadTheirNumbers(program, longest)
                              ? repeatedBlocksIn(program, longest)
                              : Blocks();
    const auto count = static_cast<double>(blocks.modules.size());
    const double savingNs =
        count > 0 ? static_cast<double>(startUp.rows.front().totalNs()) * blocks.share * (count - 1) / count
                  : 0;
    if (firstNs < longNs && (savingNs < leastSavingNs || firstNs <= 0))
        return;
    const run::CallId settled = CallStates(evidence.run).settledAt();
    Finding finding{
        .code = "slow-warmup",
        .title = concat("Compiling costs ", formatDuration(firstNs)),
        .message = std::string(trim(concat(stagesInWords(startUp.whole),
                                           settled == 0 ? "" : concat("It settles at call ", settled, '.')))),
        .advice =
            "Keep TORCHINDUCTOR_CACHE_DIR between runs, so that later starts pay only for Dynamo's tracing. "
            "If it is called only a few times, do not compile it.",
        .stakeNs = firstNs,
        .titleNs = firstNs,
        .plan = longest,
        .call = longest != 0 ? program.plans[longest].call : 0,
    };
    if (count > 0) {
        finding.message +=
            concat(' ', formatShare(blocks.share), " of the largest graph is ", blocks.modules.size(),
                   " blocks of one class, ", blocks.type, ", and each is compiled anew.");
        finding.advice =
            concat("Compile the blocks in place of the model, so that like ones share a plan: call "
                   ".compile() on each module in ",
                   ir::modulePath(program, blocks.parent).empty() ? "the model"
                                                                  : ir::modulePath(program, blocks.parent),
                   ". ", finding.advice);
    }
    findings.push_back(std::move(finding));
}

} // namespace fusescope::analysis::rules
