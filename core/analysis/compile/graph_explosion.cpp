// Each launch of a compiled plan is followed back to the node of Dynamo's that it came from. Many launches
// from one node are an op that was decomposed into a loop. Many nodes with one stack, op and module are a
// Python loop that was unrolled. A model's layers have the same stack too, but each has a module of its own.

#include "core/analysis/compile/rules.h"
#include "core/ir/kinds.h"
#include "core/ir/passes.h"
#include "core/ir/source.h"
#include "core/support/text.h"

#include <set>

namespace fusescope::analysis::rules {
namespace {

constexpr int manyKernels = 24;
constexpr int manyTurns = 32;
constexpr int manyTurnsWithoutModules = 100; // More than a model has layers.

struct Kernels {
    int forward = 0;
    int backward = 0;
    ir::NodeId first = 0;

    int all() const { return forward + backward; }
    Kernels& operator+=(const Kernels& more) {
        return *this = {forward + more.forward, backward + more.backward, first != 0 ? first : more.first};
    }
    std::string inWords() const {
        return concat(plural(all(), "kernel"), backward == 0 ? ""
                                               : forward == 0
                                                   ? " in the backward pass"
                                                   : concat(", ", backward, " of them in the backward pass"));
    }
};

/// The first node with a line among its first origins.
ir::NodeId tracedAs(const ir::Program& program, ir::NodeId node) {
    while (program.nodes[node].location == 0 && !program.nodes[node].origins.empty())
        node = program.nodes[node].origins.front();
    return node;
}

/// A kernel has members from several nodes, and counts for the one that most of them came from.
ir::NodeId mainOriginOf(const ir::Program& program, ir::NodeId launch) {
    std::vector<ir::NodeId> traced;
    for (const ir::NodeId member : program.nodes[launch].origins)
        traced.push_back(tracedAs(program, member));
    return traced.empty() ? launch : std::ranges::max(traced, {}, [&](ir::NodeId node) {
        return std::ranges::count(traced, node);
    });
}

/// By the plan of the frame, and the node of Dynamo's.
std::map<ir::PlanId, std::map<ir::NodeId, Kernels>> kernelsByOrigin(const ir::Program& program) {
    std::map<ir::PlanId, std::map<ir::NodeId, Kernels>> kernels;
    for (const ir::Pass& pass : program.passes) {
        const bool isBackward = program.plans[pass.plan].kind == ir::PlanKind::Backward;
        for (const ir::VersionId version :
             pass.stage == ir::Stage::Optimized ? program.graphs[pass.graph] : ir::Snapshot())
            if (const ir::Node& node = program.versions[version];
                node.parent == 0 && (ir::isGroup(node.kind) || !ir::libraryCalledBy(node).empty()))
                kernels[ir::enclosingPlan(program, pass.plan, ir::PlanKind::Frame)]
                       [mainOriginOf(program, node.id)] += {isBackward ? 0 : 1, isBackward ? 1 : 0, node.id};
    }
    return kernels;
}

/// An optimizer has kernels for each parameter, and that is its work.
bool isOptimizers(const ir::Program& program, ir::NodeId node) {
    return std::ranges::any_of(ir::stackOf(program, node), [&](ir::LocationId frame) {
        return contains(program.sources[program.locations[frame].source].path, "torch/optim/");
    });
}

class Explosions {
public:
    Explosions(const Evidence& evidence, Findings& findings)
        : evidence_(evidence), program_(evidence.program), findings_(findings) {}

    void findIn(ir::PlanId plan, const std::map<ir::NodeId, Kernels>& kernels) {
        const ir::PassId traced = plan != 0 ? ir::passAt(program_, plan, ir::Stage::Dynamo) : 0;
        std::map<std::tuple<ir::LocationId, ir::ModuleId, std::string_view>, int> repeats;
        const auto repeatsOf = [&](ir::NodeId node) -> int& {
            return repeats[{program_.nodes[node].location, program_.nodes[node].module,
                            evidence_.kindOf(node)}];
        };
        for (const ir::VersionId version :
             traced != 0 ? program_.graphs[program_.passes[traced].graph] : ir::Snapshot())
            ++repeatsOf(program_.versions[version].id);
        struct Loop {
            Kernels kernels;
            int turns = INT32_MAX;
            ir::LocationId line = 0;
        };
        std::map<std::pair<std::string_view, std::string_view>, Loop> loops; // By file and function.
        for (const auto& [node, made] : kernels) {
            const ir::LocationId line = ir::userFrame(program_, node);
            const int turns = repeatsOf(node);
            if (line == 0 || turns == 0 || isOptimizers(program_, node))
                continue;
            if (turns >= (program_.modules.empty() ? manyTurnsWithoutModules : manyTurns)) {
                Loop& loop = loops[{program_.sources[program_.locations[line].source].path,
                                    program_.locations[line].function}];
                loop = {loop.kernels += made, std::min(loop.turns, turns), loop.line != 0 ? loop.line : line};
            } else if (made.all() >= manyKernels && !evidence_.run.isImported() &&
                       ir::isBuiltIn(evidence_.kindOf(node))) {
                describeOp(node, line, made);
            }
        }
        for (const auto& entry : loops)
            if (entry.second.kernels.all() >= manyTurns)
                describeLoop(entry.second.line, entry.second.turns, entry.second.kernels);
    }

private:
    /// Each recompilation has it again.
    void add(ir::LocationId line, const Kernels& kernels, std::string title, const std::string& what,
             std::string_view edit) {
        const std::string_view code = ir::sourceLine(program_, line);
        const std::string_view package = ir::packageAt(program_, line);
        if (told_.insert(ir::locationLabel(program_, line)).second)
            findings_.push_back(
                {.code = "graph-explosion",
                 .title = std::move(title),
                 .message = concat("At ", placeInPackage(program_, line),
                                   code.empty() ? "" : concat(", `", code, '`'), ": ", what),
                 .advice = package.empty()
                               ? std::string(edit)
                               : concat("See whether ", package,
                                        " has a fused implementation to turn on or install. "
                                        "Otherwise keep that module out of the graph: module.forward = "
                                        "torch.compiler.disable(module.forward)."),
                 .source = ir::locationLabel(program_, line),
                 .launches = static_cast<double>(kernels.all()),
                 .nodes = {kernels.first}});
    }

    void describeOp(ir::NodeId node, ir::LocationId line, const Kernels& kernels) {
        const std::string_view op = ir::unqualified(evidence_.kindOf(node));
        add(line, kernels, concat("One ", op, " became ", plural(kernels.all(), "kernel")),
            concat("PyTorch traces ", kernels.backward > kernels.forward ? "the gradient of " : "", op,
                   " as many small ops, which give ", kernels.inWords(),
                   ". Compiling and launching grow with their number."),
            concat("Call it from a function under torch.compiler.disable, so that it runs as eager PyTorch "
                   "runs it.",
                   op == "cumprod" ? " For positive values, log().cumsum().exp() fuses." : ""));
    }

    void describeLoop(ir::LocationId line, int turns, const Kernels& kernels) {
        add(line, kernels, concat("A loop was unrolled into ", plural(kernels.all(), "kernel")),
            concat("Dynamo unrolls a Python loop, and traced this line ", turns, " times, which gives ",
                   kernels.inWords(),
                   ". Compiling grows with the loop's length, and each new length compiles again."),
            "Compile one step, and keep the loop outside the compiled function.");
    }

    const Evidence& evidence_;
    const ir::Program& program_;
    Findings& findings_;
    std::set<std::string> told_;
};

} // namespace

void graphExplosion(const Evidence& evidence, Findings& findings) {
    Explosions explosions(evidence, findings);
    for (const auto& [plan, kernels] : kernelsByOrigin(evidence.program))
        explosions.findIn(plan, kernels);
}

} // namespace fusescope::analysis::rules
