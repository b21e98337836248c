#include "ui/details/details.h"

#include "core/analysis/facts/surroundings.h"
#include "core/analysis/facts/warm_up.h"
#include "core/analysis/trial.h"
#include "core/support/text.h"
#include "ui/timeline/event_text.h"
#include "ui/widgets/call_looks.h"
#include "ui/widgets/naming.h"

namespace fusescope::ui::details {
namespace {

std::string signature(const run::Method& method) {
    std::vector<std::string> parameters;
    parameters.reserve(method.parameters.size());
    for (const run::Parameter& each : method.parameters)
        parameters.push_back(each.name + ": " + each.type +
                             (each.defaultValue.empty() ? "" : " = " + each.defaultValue));
    return concat(method.name, "(", join(parameters, ", "), ") -> ", method.returns);
}

void describeInputs(Article& article, const Document& document) {
    const std::vector<std::string> specs = inputsOf(document.run());
    if (specs.empty())
        return;
    article.section("Inputs");
    article.codeBlock(html::list({specs.begin(), specs.end()}, "\n"));
    article.paragraph(html::muted(document.environment("inputs_chosen")));
}

QString kindName(run::EventKind kind) {
    constexpr std::array names{"The compiler at work",
                               "Graph node",
                               "Op",
                               "CUDA API call",
                               "Kernel",
                               "Copy",
                               "Memset",
                               "Annotation"};
    return names.at(static_cast<std::size_t>(kind) - 1);
}

Html eventLink(const Document& document, run::EventId id) {
    return html::link(Target::Event, id, eventLabel(document, document.trace().events[id]));
}

} // namespace

void describeRun(Article& article, const Document& document) {
    const run::Run& run = document.run();
    article.title(run.name, document.timesLabel());
    article.paragraph(document.timesExplanation());
    if (document.run().setup.bailouts)
        article.paragraph(html::icon("info") +
                          "Guards and bailouts follow PyTorch 1.5's design. Today's executor does not "
                          "make prim::BailOut.");
    if (!run.error.empty()) {
        article.section("The run did not complete");
        article.codeBlock(html::colored(run.error, theme().colors().removed));
        article.paragraph(run.failedNode ? "It ended in " + nodeLink(document, run.failedNode) + "."
                                         : Html());
    }
    for (const std::string& warning : run.warnings)
        article.paragraph(html::icon("warning") + warning);
    if (const run::Run* before = analysis::runBefore(document.runs(), run)) {
        const analysis::Trial trial(*before, run);
        article.section("Against the run before");
        article.paragraph(trial.sentence);
        article.codeBlock(qs(trim(trial.python)));
    }
    describeInputs(article, document);
    if (!run.methods.empty())
        article.section("Methods");
    for (const run::Method& method : run.methods)
        article.codeBlock(signature(method));
    describeEnvironment(article, document);
}

void describeEnvironment(Article& article, const Document& document) {
    const run::Run& run = document.run();
    if (!run.environment.empty())
        article.section("Environment");
    constexpr int longest = 200;
    for (const auto& [key, value] : run.environment)
        if (key != "inputs_chosen" && key != "start_ns")
            article.field(qs(key).replace('_', ' '), qs(value).left(longest));
}

void describeCall(Article& article, const Document& document, run::CallId call) {
    const run::Call& row = document.trace().calls[call];
    const auto& states = document.overview().calls;
    article.title(concat("Call ", call, ": ") + Html(analysis::nameOf(states.of(call))),
                  analysis::meaningOf(states.of(call)));
    article.codeBlock(row.inputs);
    article.paragraph(analysis::whyCallTookItsTime(document.run(), document.overview().calls, call));
    article.codeBlock(html::colored(row.error, theme().colors().removed));
    if (call == states.settledAt())
        article.paragraph("The plan has settled: from this call on, nothing is profiled or compiled.");
    for (const run::GuardOutcome* failure : states.failures(call)) {
        article.section("Failed guard");
        const ir::Guard& guard = document.program().guards[failure->guard];
        article.paragraph(html::icon(Role::Guard) +
                          (guard.node != 0 ? nodeLink(document, guard.node)
                                           : "Of " + html::link(Target::Plan, guard.plan,
                                                                planTitle(document, guard.plan))));
        describeFailure(article, document, *failure);
    }
    const auto part = [&](std::int64_t time) {
        if (time <= 0)
            return Html();
        return formatDuration(time) + html::muted(" · " + formatShare(static_cast<double>(time) /
                                                                      static_cast<double>(row.durationNs())));
    };
    article.section(document.timesLabel());
    article.field("Whole call", html::strong(formatDuration(row.durationNs())));
    article.field(document.run().isCompiled() ? "Tracing and passes" : "Passes", part(row.passesNs));
    article.field("Kernel compilation", part(row.compilationNs));
    article.field(row.profiled ? "Profiling" : "Running", part(row.runningNs()));
    if (row.recordingNs > 0)
        article.paragraph(html::muted("Left out: " + formatDuration(row.recordingNs) +
                                      " that Fusescope spent recording graphs."));
    for (ir::PlanId plan = 1; plan <= document.program().plans.size(); ++plan)
        if (const ir::Plan& made = document.program().plans[plan]; made.call == call)
            article.field("Compiled", html::link(Target::Plan, plan, planTitle(document, plan)) +
                                          html::muted(" " + formatDuration(made.compileNs)));
    if (!row.isInFull())
        article.paragraph(html::muted(concat(
            row.timelineLeftOut ? "Only this call's time was kept. " : "Only this call's nodes were kept. ",
            document.run().origin == run::Origin::Record
                ? "A recording can be told which calls to keep whole."
                : "After ten settled calls, a capture records only some in full.")));
    if (row.groupsCompiled > 0 || row.groupsRun > 0) {
        article.section("Fusion groups");
        article.paragraph(concat(row.groupsCompiled, " compiled, ", row.groupsRun, " run"));
    }
}

void describeEvent(Article& article, const Document& document, run::EventId event) {
    const run::Trace& trace = document.trace();
    const run::Event& row = trace.events[event];
    article.title(eventLabel(document, row), kindName(row.kind) + " on " + qs(trace.tracks[row.track].name));
    article.field(row.onGpu() ? "GPU time" : "CPU time", html::strong(formatDuration(row.durationNs())));
    article.field("Call", row.call ? html::link(Target::Call, row.call, concat("Call ", row.call)) : Html());
    article.field("Node", row.node ? nodeLink(document, row.node) : Html());
    std::vector<Html> chain;
    for (run::EventId outer = row.parent; outer; outer = trace.events[outer].parent)
        chain.push_back(eventLink(document, outer));
    article.field(row.onGpu() ? "Launched by" : "Inside", html::list(chain, html::muted(" ← ")));
    std::vector<Html> launched;
    for (const run::EventId work : analysis::workLaunchedIn(trace, event))
        launched.push_back(eventLink(document, work) +
                           html::muted(" " + formatDuration(trace.events[work].durationNs())));
    article.field("Launched", html::list(launched, "\n"));
    if (row.node)
        describeSource(article, document, row.node);
}

} // namespace fusescope::ui::details
