#include "ui/timeline/event_text.h"

#include "core/analysis/facts/kernel_labels.h"
#include "core/analysis/facts/surroundings.h"
#include "core/analysis/facts/tensor_cores.h"
#include "core/analysis/names/kernels.h"
#include "core/ir/source.h"
#include "core/support/text.h"
#include "core/timeline/time_axis.h"
#include "ui/model/plain_text.h"
#include "ui/widgets/theme.h"

#include <unordered_map>

namespace fusescope::ui {

using namespace run;
using timeline::exactDuration;

namespace {

struct GroupsByNode {
    explicit GroupsByNode(const ir::Program& program) {
        for (ir::GroupId id = 1; id <= program.groups.size(); ++id)
            ids[program.groups[id].node] = id;
    }
    std::unordered_map<ir::NodeId, ir::GroupId> ids;
};

class Facts {
public:
    void add(const char* name, const std::string& value) {
        if (!value.empty())
            list.push_back({name, qs(value)});
    }
    std::vector<Fact> list;
};

std::string nameOf(const Trace& trace, const Event& event) {
    return trace.names.has(event.name) ? trace.names[event.name] : std::string();
}

std::string extents(const std::array<int, 3>& sizes) {
    return sizes[0] == 0 ? "" : join(sizes, " × ");
}

std::string placeOf(const Document& document, const Event& event) {
    if (!document.trace().tracks.has(event.track))
        return {};
    const Track& track = document.trace().tracks[event.track];
    if (track.kind == TrackKind::Thread)
        return document.run().device == Device::Preview ? "The CPU, in preview" : "The host, " + track.name;
    const Gpu* gpu = analysis::gpuOf(document.trace(), event);
    return concat("GPU ", track.owner, gpu && !gpu->name.empty() ? " (" + gpu->name + ")" : "", ", stream ",
                  track.number);
}

void describeKernel(Facts& facts, const Document& document, const Event& kernel, const Launch& launch) {
    const Trace& trace = document.trace();
    const auto& evidence = document.index<analysis::TensorCoreEvidence>();
    const analysis::TensorCoreUse use = evidence.of(nameOf(trace, kernel));
    constexpr std::array verdicts{"Unknown", "No", "Yes"};
    facts.add("Tensor cores", concat(verdicts.at(static_cast<std::size_t>(use.used)), ": ", use.evidence));
    if (const KernelFacts* counters = evidence.countersOf(nameOf(trace, kernel)))
        for (const auto& [name, figure] : analysis::countersInWords(*counters))
            facts.add(name.c_str(), figure);
    const Gpu* gpu = analysis::gpuOf(trace, kernel);
    if (const auto occupancy = gpu ? analysis::estimateOccupancy(launch, *gpu) : std::nullopt)
        facts.add("Occupancy",
                  concat(formatShare(occupancy->fraction), " (estimated), limited by ", occupancy->limit));
    if (launch.grid[0] == 0)
        return; // A library chooses its own.
    facts.add("Grid", extents(launch.grid));
    facts.add("Block", extents(launch.block));
    if (launch.registers > 0)
        facts.add("Registers", concat(launch.registers, " a thread"));
    if (launch.block[0] > 0)
        facts.add("Shared memory", formatBytes(launch.sharedBytes) + " a block");
}

void describeWork(Facts& facts, const Document& document, const Event& work) {
    const Trace& trace = document.trace();
    const Launch launch = trace.launches.has(work.launch) ? trace.launches[work.launch] : Launch{};
    if (work.kind == EventKind::Kernel)
        describeKernel(facts, document, work, launch);
    if (launch.bytes > 0)
        facts.add("Size", formatBytes(launch.bytes));
    if (launch.bytes > 0 && work.durationNs() > 0)
        facts.add("Bandwidth", formatBandwidth(launch.bytes, static_cast<double>(work.durationNs())));
    if (const EventId call = analysis::launchCall(trace, work); call != 0 && document.run().isVirtual())
        facts.add("Launch", nameOf(trace, trace.events[call]));
    else if (call != 0)
        facts.add("Launch delay",
                  concat(formatDuration(std::max<std::int64_t>(0, work.start - trace.events[call].end)),
                         " after ", nameOf(trace, trace.events[call]), " returned"));
    else
        facts.add("Launch", "Not recorded");
    if (launch.inGraph)
        facts.add("CUDA graph", "One of the nodes of a graph launch");
}

void describeLaunched(Facts& facts, const Document& document, EventId outer) {
    constexpr std::size_t most = 6;
    const std::vector<EventId> works = analysis::workLaunchedIn(document.trace(), outer);
    std::int64_t total = 0;
    for (const EventId work : works)
        total += document.trace().events[work].durationNs();
    const bool isTimed = document.run().gpuMeasured;
    if (works.size() > 1 && isTimed)
        facts.add("GPU time",
                  concat(formatDuration(total), " in ", plural(std::ssize(works), "launch", "launches")));
    for (std::size_t index = 0; index < std::min(works.size(), most); ++index) {
        const Event& work = document.trace().events[works[index]];
        facts.add(index == 0 ? "Launched" : "",
                  concat(eventLabel(document, work).toStdString(),
                         isTimed ? ": " + formatDuration(work.durationNs()) : "",
                         work.kind == EventKind::Kernel
                             ? document.index<analysis::TensorCoreEvidence>().remarkOn(
                                   nameOf(document.trace(), work))
                             : ""));
        facts.list.back().event = works[index];
    }
    if (works.size() > most)
        facts.add("", concat("and ", formatCount(static_cast<std::int64_t>(works.size() - most)), " more"));
}

} // namespace

QString eventLabel(const Document& document, const Event& event) {
    const ir::Program& program = document.program();
    std::string label = document.index<analysis::KernelLabels>().of(event);
    if (event.kind == EventKind::Node && program.nodes.has(event.node)) {
        const auto& groups = document.index<GroupsByNode>().ids;
        if (const auto group = groups.find(event.node); group != groups.end())
            label = concat("Group ", group->second, " · ", program.groups[group->second].kernel);
        else if (const std::string path = ir::modulePath(program, program.nodes[event.node].module);
                 !path.empty())
            label += " · " + path;
    }
    return qs(label).left(300).replace('\n', ' ');
}

std::vector<Fact> describeEvent(const Document& document, EventId id) {
    const Trace& trace = document.trace();
    const Event& event = trace.events[id];
    Facts facts;
    facts.add("Duration", event.onGpu() && document.run().isVirtual() ? "Not known: the GPU is virtual"
                                                                      : exactDuration(event.durationNs()));
    if (const auto& estimate = document.overview().estimate; estimate && event.onGpu())
        if (const auto kernel = std::ranges::find(estimate->kernels, id, &analysis::GpuWork::id);
            kernel != estimate->kernels.end())
            facts.add("On the GPU", analysis::GpuEstimate::inWords(*kernel));
    if (event.onGpu())
        describeWork(facts, document, event);
    else if (document.run().hasLaunches())
        describeLaunched(facts, document, id);
    if (const EventId op = analysis::owningOp(trace, event); op != 0 && event.kind != EventKind::Node)
        facts.add(event.onGpu() ? "Launched by" : "Inside", nameOf(trace, trace.events[op]));
    if (document.program().nodes.has(event.node))
        facts.add("Source", ir::sourceLabel(document.program(), event.node));
    facts.add("Start",
              exactDuration(event.start) + (event.call != 0 ? concat(", in call ", event.call) : ""));
    facts.add("Ran on", placeOf(document, event));
    if (event.kind != EventKind::Node && qs(nameOf(trace, event)) != eventLabel(document, event))
        facts.add("Full name", nameOf(trace, event));
    return facts.list;
}

std::vector<Fact> describeCall(const Document& document, CallId id) {
    const Call& call = document.trace().calls[id];
    Facts facts;
    facts.add("Duration", exactDuration(call.durationNs()));
    if (call.recordingNs > 0)
        facts.add("Left out", formatDuration(call.recordingNs) + " of " + phase::recording);
    facts.add("Inputs", call.inputs);
    facts.add("Raised", call.error);
    return facts.list;
}

QString factsAsHtml(const QString& heading, const std::vector<Fact>& facts, int longest) {
    const auto cut = [&](const QString& text) {
        return escaped(text.size() > longest ? text.left(longest) + "…" : text);
    };
    QString html = "<b>" + cut(heading) + "</b><table cellspacing=\"0\" cellpadding=\"1\">";
    for (const Fact& fact : facts)
        html += "<tr><td style=\"white-space:pre; color:" + theme().colors().muted.name() + "\">" +
                escaped(fact.name) + "&nbsp;&nbsp;</td><td>" + cut(fact.value) + "</td></tr>";
    return html + "</table>";
}

} // namespace fusescope::ui
