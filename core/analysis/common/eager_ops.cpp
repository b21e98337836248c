#include "core/analysis/common/rules.h"

#include "core/ir/compile/graph_breaks.h"
#include "core/ir/source.h"
#include "core/support/text.h"

#include <algorithm>
#include <cmath>
#include <set>

namespace fusescope::analysis::rules {
namespace {

constexpr double leastEagerShare = 0.2;
constexpr std::size_t leastEagerOps = 10;
constexpr std::size_t mostClassesNamed = 3;

/// Some of a step's eager ops, with what they cost in one step.
struct EagerPart {
    template <class IsOfIt>
    EagerPart(const Evidence& evidence, IsOfIt isOfIt)
        : run(evidence.run), whole(evidence.work().front().all.*measureOf(run)) {
        for (const auto& [node, spent] : evidence.costs)
            if (const double own = spent.*measureOf(run); own > 0 && isOfIt(node)) {
                nodes.emplace_back(own, node);
                cost += own;
            }
        std::ranges::sort(nodes, std::greater(),
                          [](const auto& each) { return std::pair(each.first, -each.second); });
    }

    double share() const { return std::min(cost / whole, 1.0); }
    bool isMuch() const { return nodes.size() >= leastEagerOps && whole > 0 && share() >= leastEagerShare; }

    /// "LlamaMLP (32 modules, 12 ms), ...", by the module that `ownerOf` gives for each op's own.
    template <class OwnerOf>
    std::string classes(OwnerOf ownerOf, Finding& finding) const {
        struct Class {
            double cost = 0;
            std::set<ir::ModuleId> modules;
            ir::NodeId costliest = 0;
        };
        const ir::Program& program = run.program;
        std::map<std::string_view, Class> byName;
        for (const auto& [own, node] : nodes) {
            const ir::ModuleId module = ownerOf(program.nodes[node].module);
            Class& found = byName[module > 1 ? std::string_view(program.modules[module].type)
                                             : "the loop around the model"];
            found = {found.cost + own, std::move(found.modules),
                     found.costliest != 0 ? found.costliest : node};
            found.modules.insert(module);
        }
        std::vector<std::pair<std::string_view, Class>> sorted(byName.begin(), byName.end());
        std::ranges::stable_sort(sorted, std::greater(), [](const auto& each) { return each.second.cost; });
        sorted.resize(std::min(sorted.size(), mostClassesNamed));
        std::vector<std::string> words;
        for (const auto& [name, found] : sorted) {
            const std::string path = ir::modulePath(program, *found.modules.begin());
            const std::string others =
                found.modules.size() > 1 ? concat(" and ", found.modules.size() - 1, " more") : "";
            words.push_back(concat(name, " (", path.empty() || path == name ? "" : concat(path, others, "; "),
                                   costInWords(run, found.cost), ')'));
            finding.nodes.push_back(found.costliest);
        }
        return join(words, ", ");
    }

    void stake(const Evidence& evidence, Finding& finding) const {
        finding.launches = run.isVirtual() ? cost : 0;
        finding.stakeNs = run.isVirtual() ? 0 : std::llround(cost) * evidence.callCount();
        std::unordered_set<ir::NodeId> all;
        for (const auto& each : nodes)
            all.insert(each.second);
        finding.saving = evidence.savingByFusing(all);
    }

    const run::Run& run;
    double whole;
    double cost = 0;
    std::vector<std::pair<double, ir::NodeId>> nodes; ///< The costliest first.
};

/// Of the places where Dynamo gave up, the one because of which most of these ops ran.
void explainWhyEager(const Evidence& evidence, const EagerPart& part, Finding& finding) {
    const ir::Program& program = evidence.program;
    std::map<std::pair<const BreakSite*, ir::PlanId>, double> costs;
    for (const auto& [cost, node] : part.nodes)
        costs[evidence.breaks.blame(ir::stackOf(program, node))] += cost;
    const auto [site, overLimit] =
        std::ranges::max_element(costs, {}, [](const auto& each) { return each.second; })->first;
    if (overLimit != 0) {
        finding.source = ir::locationLabel(program, program.plans[overLimit].location);
        finding.message += concat(" The cause is that ", program.plans[overLimit].name,
                                  " reached the recompile limit, and was left to Python.");
        finding.advice = "Remove the cause of its recompilations, which is reported beside this.";
    } else if (site != nullptr && !site->isPyTorchsOwn) {
        const BreakAdvice advice = adviceOn(program, site->first());
        finding.source = ir::locationLabel(program, site->line);
        finding.message += concat(" The cause is the graph break at ", placeInPackage(program, site->line),
                                  ". ", ir::causeOf(site->first()).words);
        for (const ir::GraphBreak* broken : site->breaks)
            if (const ir::Plan& plan = program.plans[broken->plan]; plan.error == ir::frameSkipped) {
                finding.message +=
                    concat(" Dynamo could not resume after it, and left all of ", plan.name, " to Python.");
                break;
            }
        finding.advice = advice.words;
        finding.setting = advice.config.empty() ? run::Setting() : run::Setting("--set", advice.config);
    } else {
        finding.message += " No graph break explains it, so it is under torch.compiler.disable or in code "
                           "that Dynamo skips.";
        finding.advice =
            "Remove any torch.compiler.disable around it. A Sequential or another of PyTorch's own "
            "modules is skipped by its .compile(), and needs torch.compile(module).";
    }
}

bool isUnusedCompilation(const run::Defect& defect) {
    return defect.kind.starts_with("unused-");
}

void unusedWrappers(const Evidence& evidence, Findings& findings) {
    const ir::Program& program = evidence.program;
    std::set<ir::LocationId> told;
    for (const run::Defect& defect : evidence.run.defects) {
        if (!isUnusedCompilation(defect) || !told.insert(defect.location).second)
            continue;
        const std::string source = ir::locationLabel(program, ir::userFrameAt(program, defect.location));
        findings.push_back(
            {.code = "runs-eagerly",
             .title = concat("The compiled forward of ", defect.subject, " is never called"),
             .message = concat(
                 "torch.compile wrapped the ", defect.subject, source.empty() ? "" : " at " + source,
                 ", but only the module inside the wrapper ran, and that runs eagerly. The wrapper compiles "
                 "its own forward alone, and hands any other method on to the module."),
             .advice = "Call .compile() on the module, which compiles it in place, or compile its forward: "
                       "module.forward = torch.compile(module.forward).",
             .source = source});
        if (defect.kind == "unused-compile") {
            findings.back().message =
                concat("compile() compiles the calls of the ", defect.subject,
                       " itself, but one of its methods calls its modules",
                       source.empty() ? "" : " at " + source, ", and those run eagerly.");
            findings.back().advice = "Call .compile() on each of the modules that it calls.";
        }
    }
}

} // namespace

void runsEagerly(const Evidence& evidence, Findings& findings) {
    unusedWrappers(evidence, findings);
    const ir::Program& program = evidence.program;
    // DDP moves its buckets outside graphs by design.
    const EagerPart part(evidence, [&](ir::NodeId node) {
        const ir::ModuleId module = program.nodes[node].module;
        return evidence.stepNodes.isLeftOut(node) &&
               (module == 0 || program.modules[module].type != "DistributedDataParallel");
    });
    if (!part.isMuch())
        return;
    const std::vector<ModuleWork>& work = evidence.work();
    const auto ranEagerly = [&](ir::ModuleId module) {
        return work[module].compiled.*measureOf(evidence.run) <
               0.1 * (work[module].all.*measureOf(evidence.run));
    };
    // An op counts for the layer that it is in, if next to nothing of that was compiled.
    const auto ownerOf = [&](ir::ModuleId module) {
        ir::ModuleId owner = module;
        for (; module > 1 && ranEagerly(module); module = program.modules[module].parent)
            if (const std::string& name = program.modules[module].name;
                !name.empty() && isDigit(name.front()))
                owner = module;
        return owner;
    };
    Finding finding{.code = "runs-eagerly",
                    .title =
                        concat(formatShare(part.share()), " of a step runs eagerly, under torch.compile")};
    finding.message = concat("Ops that torch.compile was asked for and left out of its graphs have ",
                             formatShare(part.share()), " of a step's ", measureInWords(evidence.run),
                             ". They are in ", part.classes(ownerOf, finding), '.', evidence.aboutOpsOnCpu());
    explainWhyEager(evidence, part, finding);
    if (const ir::ModuleId first = ownerOf(program.nodes[finding.nodes.front()].module);
        first > 1 && program.modules[first].parent > 1 && !contains(finding.advice, "call .compile()"))
        finding.advice += " Or call .compile() on each of those modules by itself.";
    part.stake(evidence, finding);
    findings.push_back(std::move(finding));
}

void worthCompiling(const Evidence& evidence, Findings& findings) {
    constexpr double leastNs = 200'000;
    const StepNodes& nodes = evidence.stepNodes;
    const auto wouldFuse = [&](ir::NodeId node) {
        return !nodes.isLeftOut(node) && evidence.fusible.contains(node);
    };
    const EagerPart inModels(evidence,
                             [&](ir::NodeId node) { return nodes.isModels(node) && wouldFuse(node); });
    const EagerPart inLoop(evidence, [&](ir::NodeId node) {
        return nodes.isEager(node) && evidence.program.nodes[node].module <= 1 && wouldFuse(node);
    });
    // Every loop has a few ops of its own, such as a loss.
    const bool isLoops = !inModels.isMuch() && inLoop.nodes.size() >= 3 * leastEagerOps &&
                         inLoop.share() >= 2 * leastEagerShare;
    const EagerPart& part = isLoops ? inLoop : inModels;
    const run::Run& run = evidence.run;
    if (!part.isMuch() || (!run.isVirtual() && part.cost < leastNs) ||
        std::ranges::any_of(run.defects, isUnusedCompilation))
        return;
    Finding finding{
        .code = "worth-compiling",
        .title = concat(formatShare(part.share()), " of a step's ", measureInWords(run),
                        run.isVirtual() ? " are" : " is", " in eager ops that would fuse"),
        .advice = isLoops ? "Put what the loop does around the model, such as sampling or the loss, into a "
                            "function under torch.compile, or do it for more samples at once."
                          : "Call torch.compile(model) in the model's place. With .compile() on each of its "
                            "repeated layers instead, it compiles sooner and fuses nearly as much."};
    if (!isLoops && std::ranges::any_of(kindsOfSteps(run.trace),
                                        [](std::string_view kind) { return kind.ends_with("decode"); }))
        finding.advice =
            "Call model.compile(), since generate() bypasses the wrapper that torch.compile(model) returns. "
            "With cache_implementation=\"static\" the sizes stay fixed.";
    ir::ModuleId holder = 0;
    for (const auto& each : part.nodes)
        holder = ir::commonModule(run.program, holder, run.program.nodes[each.second].module);
    if (const std::string path = ir::modulePath(run.program, holder);
        !isLoops && run.isCompiled() && contains(path, "."))
        finding.advice = concat("The program calls ", path,
                                " outside what it compiles. Call .compile() on that module too.");
    finding.message = concat("Elementwise ops, reductions and copies run one by one, most of all in ",
                             part.classes(std::identity(), finding), ". Fusing them could save at most ",
                             costInWords(run, part.cost), " of the ", costInWords(run, part.whole),
                             " that a step's ops take.");
    part.stake(evidence, finding);
    findings.push_back(std::move(finding));
}

} // namespace fusescope::analysis::rules
