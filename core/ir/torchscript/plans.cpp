#include "core/ir/torchscript/plans.h"

#include "core/ir/kinds.h"
#include "core/ir/passes.h"
#include "core/ir/torchscript/fusion.h"
#include "core/ir/torchscript/program_builder.h"
#include "core/support/text.h"

#include <algorithm>
#include <list>

namespace fusescope::ir::text {
namespace {

/// A nested graph that may get an executor of its own.
struct Vacancy {
    Plan plan;
    Ancestry ancestry;
    Fingerprint print;
};

bool isBackward(const WrittenGraph& graph) {
    return std::ranges::any_of(graph.nodes,
                               [](const WrittenNode& node) { return handlesGradients(node.kind); });
}

class PlanBuilder {
public:
    explicit PlanBuilder(ParsedText& result)
        : result_(result), program_(result.program), builder_(program_) {}

    void add(const History& history) {
        const Vacancy home = claimFor(*history.steps.front().graph);
        const PlanId plan = program_.plans.add(home.plan);
        depths_.push_back(depths_[home.plan.parent] + 1);
        if (const auto guard = guardOfBranch_.find(home.plan.owner); guard != guardOfBranch_.end())
            program_.guards[guard->second].fallback = plan;

        Ancestry previous = home.ancestry;
        const Recorded* optimized = nullptr;
        const Recorded* withFallbacks = nullptr;
        for (const Step& step : history.steps) {
            if (&step == &history.steps.front() || previous.recorded->written != step.graph.get())
                previous = {&recorded_.emplace_back(builder_.record(*step.graph, plan, previous))};
            program_.passes.add({plan, step.pass.name, step.pass.stage, previous.recorded->graph});
            if (step.pass.stage == Stage::Optimized)
                optimized = previous.recorded;
            if (std::ranges::any_of(step.graph->nodes, isFallback, &WrittenNode::kind))
                withFallbacks = previous.recorded;
        }
        if (optimized)
            addFusion(plan, *optimized, history.kernels);
        if (optimized && depths_[plan] < maxTextNesting)
            addVacancies(plan, *optimized, withFallbacks);
    }

private:
    Vacancy claimFor(const WrittenGraph& first) {
        // A plan that is first seen after its early passes has lost some of the nested graph's ops.
        constexpr double leastLikeness = 0.6;
        constexpr int mostTried = 4000;
        if (program_.plans.empty())
            return {};
        const Fingerprint print({&first});
        auto best = vacancies_.end();
        double bestLikeness = leastLikeness;
        int tried = 0;
        for (auto each = vacancies_.begin(); each != vacancies_.end() && ++tried <= mostTried; ++each) {
            if (const double likeness = each->print.likeness(print); likeness > bestLikeness) {
                best = each;
                bestLikeness = likeness;
            }
        }
        if (best != vacancies_.end()) {
            Vacancy claimed = std::move(*best);
            vacancies_.erase(best);
            return claimed;
        }
        if (!isBackward(first))
            return {{PlanKind::Function, topPlan}};
        // The text does not say which of several differentiable subgraphs a backward graph is for.
        return {differentiable_.size() == 1 ? differentiable_[0] : Plan{PlanKind::Backward, topPlan}};
    }

    void addFusion(PlanId plan, const Recorded& optimized, const std::vector<Group>& kernels) {
        const GuardId known = program_.guards.size();
        if (const int unplaced = addGuardsAndGroups(program_, plan, optimized.graph, kernels))
            result_.warnings.push_back(concat("Left out ", plural(unplaced, "kernel"),
                                              " that no group of plan ", plan, " accounts for."));
        for (GuardId guard = known + 1; guard <= program_.guards.size(); ++guard)
            if (program_.guards[guard].branch != 0)
                guardOfBranch_[program_.guards[guard].branch] = guard;
        if (const auto& lost = optimized.written->lostSubgraphs; !lost.empty())
            result_.warnings.push_back(
                concat("The text lacks the 'with ", lost[0], " = graph(...)' part",
                       lost.size() > 1 ? concat(" and ", lost.size() - 1, " more") : "",
                       ", so those nodes show as empty."));
    }

    void addVacancies(PlanId plan, const Recorded& optimized, const Recorded* withFallbacks) {
        const auto offer = [&](const Recorded& graph, int node, PlanKind kind, int owner, bool isCopy) {
            if (owner != WrittenNode::none && graph.written->nodes[node].hasSubgraph)
                vacancies_.push_back({{kind, plan, graph.ids[owner]},
                                      {&graph, node, isCopy},
                                      Fingerprint({graph.written, node})});
        };
        // An optimized graph only calls its fallbacks. If no earlier one shows them, their groups stand in.
        const Recorded& guarded = withFallbacks ? *withFallbacks : optimized;
        for (int index = 0; const WrittenNode& node : guarded.written->nodes) {
            const bool isGuarded =
                node.parent != WrittenNode::none && guardOfBranch_.contains(guarded.ids[node.parent]);
            if (withFallbacks ? isFallback(node.kind) : isGuarded && isGroup(node.kind))
                offer(guarded, index, PlanKind::Fallback, node.parent, !withFallbacks);
            ++index;
        }
        for (int index = 0; const WrittenNode& node : optimized.written->nodes) {
            if (node.kind == kind::differentiable) {
                offer(optimized, index, PlanKind::Forward, index, false);
                differentiable_.push_back({PlanKind::Backward, plan, optimized.ids[index]});
            } else if (node.kind == kind::fork) {
                offer(optimized, index, PlanKind::Fork, index, false);
            }
            ++index;
        }
    }

    ParsedText& result_;
    Program& program_;
    ProgramBuilder builder_;
    std::deque<Recorded> recorded_;
    std::list<Vacancy> vacancies_;
    std::vector<Plan> differentiable_; ///< The backward plan that each differentiable subgraph would have.
    std::unordered_map<NodeId, GuardId> guardOfBranch_;
    std::vector<int> depths_{0}; ///< By PlanId.
};

} // namespace

void addPlans(const std::vector<History>& histories, ParsedText& result) {
    PlanBuilder builder(result);
    for (const History& history : histories)
        builder.add(history);
}

} // namespace fusescope::ir::text
