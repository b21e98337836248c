#include "ui/panels/details/pages.h"

#include "core/analysis/gpu_summary.h"
#include "core/support/text.h"
#include "ui/panels/call_states.h"
#include "ui/panels/naming.h"
#include "ui/timeline/event_text.h"

namespace fusescope::ui::details {
namespace {

std::string signature(const profiler::Method& method) {
    std::vector<std::string> parameters;
    parameters.reserve(method.parameters.size());
    for (const profiler::Parameter& each : method.parameters)
        parameters.push_back(each.name + ": " + each.type +
                             (each.defaultValue.empty() ? "" : " = " + each.defaultValue));
    return concat(method.name, "(", join(parameters, ", "), ") -> ", method.returns);
}

void describeInputs(Page& page, const Document& document) {
    const std::vector<std::string> specs = inputsOf(document.run());
    if (specs.empty())
        return;
    page.section("Inputs");
    page.codeBlock(html::list({specs.begin(), specs.end()}, "\n"));
    page.paragraph(html::muted(document.environment("inputs_chosen")));
}

QString kindName(profiler::EventKind kind) {
    constexpr std::array names{"The executor at work",
                               "Graph node",
                               "Op",
                               "CUDA API call",
                               "Kernel",
                               "Copy",
                               "Memset",
                               "Annotation"};
    return names.at(static_cast<std::size_t>(kind) - 1);
}

Html eventLink(const Document& document, profiler::EventId id) {
    return html::link(Target::Event, id, eventLabel(document, document.trace().events[id]));
}

} // namespace

void describeRun(Page& page, const Document& document) {
    const profiler::Run& run = document.run();
    page.title(run.name, document.timesLabel());
    page.paragraph(document.timesExplanation());
    if (document.environment("executor") == "bailout")
        page.paragraph(html::icon("info") +
                       "Guards and bailouts follow PyTorch 1.5's design. Today's executor does not "
                       "make prim::BailOut.");
    if (!run.error.empty()) {
        page.section("The run did not complete");
        page.codeBlock(html::colored(run.error, theme().colors().removed));
        page.paragraph(run.failedNode ? "It ended in " + nodeLink(document, run.failedNode) + "." : Html());
    }
    for (const std::string& warning : run.warnings)
        page.paragraph(html::icon("warning") + warning);
    describeInputs(page, document);
    if (!run.methods.empty())
        page.section("Methods");
    for (const profiler::Method& method : run.methods)
        page.codeBlock(signature(method));
    describeEnvironment(page, document);
}

void describeEnvironment(Page& page, const Document& document) {
    const profiler::Run& run = document.run();
    if (!run.environment.empty())
        page.section("Environment");
    constexpr int longest = 200;
    for (const auto& [key, value] : run.environment)
        if (key != "inputs_chosen" && key != "start_ns")
            page.field(qs(key).replace('_', ' '), qs(value).left(longest));
}

void describeCall(Page& page, const Document& document, profiler::CallId call) {
    const profiler::Call& row = document.trace().calls[call];
    const auto& states = document.index<CallStates>();
    page.title(concat("Call ", call, ": ") + Html(CallStates::name(states.of(call))),
               CallStates::meaning(states.of(call)));
    page.codeBlock(row.inputs);
    page.codeBlock(html::colored(row.error, theme().colors().removed));
    if (call == states.settledAt())
        page.paragraph("The plan has settled: from this call on, nothing is profiled or compiled.");
    for (const profiler::GuardOutcome* failure : states.failures(call)) {
        page.section("Failed guard");
        page.paragraph(html::icon(Role::Guard) +
                       nodeLink(document, document.program().guards[failure->guard].node));
        describeFailure(page, document, *failure);
    }
    const auto part = [&](std::int64_t time) {
        if (time <= 0)
            return Html();
        return formatDuration(time) + html::muted(" · " + formatShare(static_cast<double>(time) /
                                                                      static_cast<double>(row.durationNs())));
    };
    page.section(document.timesLabel());
    page.field("Whole call", html::strong(formatDuration(row.durationNs())));
    page.field("Passes", part(row.passesNs));
    page.field("Kernel compilation", part(row.compilationNs));
    page.field(row.profiled ? "Profiling" : "Running", part(row.runningNs()));
    if (row.recordingNs > 0)
        page.paragraph(html::muted("Left out: " + formatDuration(row.recordingNs) +
                                   " that Fusescope spent recording graphs."));
    if (row.groupsCompiled > 0 || row.groupsRun > 0) {
        page.section("Fusion groups");
        page.paragraph(concat(row.groupsCompiled, " compiled, ", row.groupsRun, " run"));
    }
}

void describeEvent(Page& page, const Document& document, profiler::EventId event) {
    const profiler::Trace& trace = document.trace();
    const profiler::Event& row = trace.events[event];
    page.title(eventLabel(document, row), kindName(row.kind) + " on " + qs(trace.tracks[row.track].name));
    page.field(row.onGpu() ? "GPU time" : "CPU time", html::strong(formatDuration(row.durationNs())));
    page.field("Call", row.call ? html::link(Target::Call, row.call, concat("Call ", row.call)) : Html());
    page.field("Node", row.node ? nodeLink(document, row.node) : Html());
    std::vector<Html> chain;
    for (profiler::EventId outer = row.parent; outer; outer = trace.events[outer].parent)
        chain.push_back(eventLink(document, outer));
    page.field(row.onGpu() ? "Launched by" : "Inside", html::list(chain, html::muted(" ← ")));
    std::vector<Html> launched;
    for (const profiler::EventId work : analysis::workLaunchedIn(trace, event))
        launched.push_back(eventLink(document, work) +
                           html::muted(" " + formatDuration(trace.events[work].durationNs())));
    page.field("Launched", html::list(launched, "\n"));
    if (row.node)
        describeSource(page, document, row.node);
}

} // namespace fusescope::ui::details
