#include "core/analysis/facts/breaks.h"
#include "core/analysis/facts/recompilations.h"
#include "core/analysis/facts/start_up.h"
#include "core/ir/compile/graph_breaks.h"
#include "core/ir/passes.h"
#include "core/ir/source.h"
#include "core/support/text.h"
#include "ui/details/details.h"
#include "ui/widgets/naming.h"

namespace fusescope::ui::details {
namespace {

Html planLink(const Document& document, ir::PlanId plan) {
    return plan == 0 ? Html() : html::link(Target::Plan, plan, planTitle(document, plan));
}

Html lineLink(const ir::Program& program, ir::LocationId frame) {
    return frame == 0 ? Html() : html::link(Target::Source, frame, ir::locationLabel(program, frame));
}

void describeAssumptions(Article& article, const ir::Program& program, ir::PlanId plan) {
    std::vector<Html> guards;
    for (const ir::Guard& guard : program.guards)
        if (guard.plan == plan && !guard.kind.empty() && !guard.expression.empty())
            guards.emplace_back(guard.expression);
    if (guards.empty())
        return;
    article.section("Guards on its arguments");
    article.codeBlock(html::list(guards, "\n", 30));
}

} // namespace

void describeBreaks(Article& article, const Document& document, ir::PlanId plan) {
    const ir::Program& program = document.program();
    for (const ir::GraphBreak& broken : program.breaks) {
        if (broken.plan != plan)
            continue;
        const ir::Cause cause = ir::causeOf(broken);
        article.section("Why the graph ends");
        article.paragraph(qs(cause.words));
        article.paragraph(html::strong("Try: ") + qs(analysis::adviceOn(program, broken).words));
        std::vector<Html> path;
        for (const ir::LocationId frame : analysis::pathTo(program, broken))
            path.push_back(html::link(Target::Source, frame, analysis::placeInPackage(program, frame)));
        article.field("At", path.empty() ? lineLink(program, broken.location) : html::list(path, " › ", 8));
        article.field("Ends", planLink(document, broken.plan));
        article.field("Goes on in", planLink(document, broken.resumed));
        article.field("Dynamo says", broken.kind);
        article.paragraph(html::muted(ir::explanationOf(broken)));
        for (const std::string& hint : ir::hintsOf(broken))
            article.paragraph(html::muted("Hint: " + hint));
    }
}

void describePlan(Article& article, const Document& document, ir::PlanId plan) {
    const ir::Program& program = document.program();
    const ir::Plan& row = program.plans[plan];
    article.title(planTitle(document, plan), concat("Plan ", plan, " of ", program.plans.size()));
    if (row.kind == ir::PlanKind::Eager || !row.error.empty())
        article.paragraph(row.error == ir::recompileLimit
                              ? "The function was compiled too often, so Dynamo left it to Python."
                          : row.error == ir::frameSkipped ? "Dynamo left the whole function to Python."
                          : row.error.empty()
                              ? "Dynamo traced it, and found no tensor operation before it ended."
                              : row.error);
    if (ir::isOfStep(row))
        article.paragraph("The ops of one step as PyTorch ran them, folded by module.");
    article.field("Starts at", lineLink(program, row.location));
    article.field(row.kind == ir::PlanKind::Forward ? "Part of" : "Forward plan",
                  planLink(document, row.parent));
    article.field("Compiled in",
                  row.call ? html::link(Target::Call, row.call, concat("call ", row.call)) : Html());
    article.field("Compiling took", row.compileNs > 0 ? formatDuration(row.compileNs) : "");
    article.field("Caches", analysis::cachesInWords(program, plan));
    for (const ir::CacheLookup& lookup : program.cacheLookups)
        if (lookup.plan == plan && !lookup.reason.empty())
            article.field("Bypassed", lookup.reason);
    for (const analysis::Recompilation& cause : analysis::recompilationsOf(document.run())) {
        if (cause.plan != plan)
            continue;
        article.section("Why it was compiled again");
        describeFailure(article, document, cause.failure);
    }
    describeBreaks(article, document, plan);
    describePlanMemory(article, program, plan);
    describeAssumptions(article, program, plan);
}

void describeNeighbours(Article& article, const Document& document, ir::NodeId group) {
    bool isFirst = true;
    for (const ir::Refusal& refusal : document.program().refusals) {
        if (refusal.other == 0 || (refusal.node != group && refusal.other != group))
            continue;
        if (std::exchange(isFirst, false))
            article.section("Not fused with");
        const bool feeds = refusal.node == group;
        article.paragraph(nodeLink(document, feeds ? refusal.other : refusal.node) +
                          html::muted(concat(feeds ? ", which reads " : ", which writes ",
                                             formatBytes(refusal.bytes), feeds ? " of it. " : " for it. ")) +
                          refusal.detail);
    }
}

} // namespace fusescope::ui::details
