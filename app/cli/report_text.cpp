#include "app/cli/report.h"

#include "app/cli/terminal.h"
#include "core/analysis/call_summary.h"
#include "core/analysis/findings.h"
#include "core/analysis/fusion_summary.h"
#include "core/analysis/gpu_summary.h"
#include "core/analysis/kernel_labels.h"
#include "core/analysis/statistics.h"
#include "core/ir/kinds.h"
#include "core/ir/lineage.h"
#include "core/ir/op_counts.h"
#include "core/ir/passes.h"
#include "core/ir/tensor_type.h"
#include "core/profiler/environment.h"
#include "core/profiler/text_run.h"
#include "core/support/text.h"

#include <algorithm>
#include <utility>

namespace fusescope::app {
namespace {

using profiler::Device;
using profiler::Run;

constexpr std::size_t kindsInALine = 3;
constexpr int maxListed = 20;
constexpr std::size_t maxTimed = 10;

void printHeading(const Run& run, std::ostream& out) {
    const std::string gpu = fact(run, "gpu");
    const std::string method = fact(run, "method");
    std::string device(sessions::nameOf(run.device));
    if (run.device == Device::Preview)
        device += " (the GPU's plan; all times are CPU times)";
    else if (profiler::isFromText(run))
        device += concat(" (", fact(run, "source"), "; nothing was run or timed)");
    else if (run.device != Device::Cpu && !gpu.empty())
        device += concat(" (", gpu, ')');
    std::string text = concat(run.name, method.empty() ? "" : ", " + method, ": ", device, '\n');
    if (const std::string torch = fact(run, "torch"); !torch.empty())
        text += concat("PyTorch ", torch, fact(run, "strategy").empty() ? "" : ", strategy ",
                       fact(run, "strategy"), '\n');
    if (const std::string reason = fact(run, "inputs_chosen"); !reason.empty())
        text += concat("Inputs: ", reason, '\n');
    if (const std::string reason = fact(run, "grad_mode"); !reason.empty())
        text += concat("Grad mode: ", reason, '\n');
    for (const char* check : {"verified", "expected"})
        if (const std::string what = fact(run, check); !what.empty())
            text += concat("Checked: ", what, '\n');
    if (run.outcome != profiler::Outcome::Completed)
        text += concat("Did not complete (", sessions::nameOf(run.outcome), "): ", trim(run.error), '\n');
    for (const std::string& warning : run.warnings)
        text += concat("Warning: ", warning, '\n');
    out << printable(text);
}

void printWrapped(std::string_view text, std::ostream& out) {
    constexpr std::size_t width = 96;
    std::string line;
    for (const std::string_view word : split(text, ' ')) {
        if (!line.empty() && line.size() + word.size() >= width)
            out << "    " << printable(std::exchange(line, {})) << '\n';
        line += concat(' ', word);
    }
    out << "    " << printable(line) << '\n';
}

void printFinding(const analysis::Finding& finding, std::ostream& out) {
    out << printable(finding.title) << " [" << finding.code
        << (finding.stakeNs > 0 ? ", " + formatDuration(finding.stakeNs) : "") << "]\n";
    printWrapped(finding.message, out);
    printWrapped("Try: " + finding.advice, out);
}

void printFindings(const Run& run, std::ostream& out) {
    const std::vector<analysis::Finding> findings = analysis::findingsOf(run);
    out << (findings.empty() ? "\nNo findings.\n" : "\nFindings\n");
    for (int number = 0; const analysis::Finding& finding : findings)
        printFinding(finding, out << "  " << ++number << ". ");
}

/// One line for each reason.
void printRefusals(const Run& run, std::ostream& out) {
    const analysis::UnfusedOps unfused = analysis::unfusedOps(run);
    if (unfused.ran == 0)
        return;
    const ir::Lineage lineage(run.program);
    TextTable table({"Reason", "Ops"});
    for (const auto& [reason, nodes] : unfused.byReason) {
        std::map<std::string_view, int> counts;
        for (const ir::NodeId node : nodes)
            if (const ir::Node* row = lineage.latest(node))
                ++counts[ir::unqualified(row->kind)];
        std::vector<std::pair<std::string_view, int>> commonest(counts.begin(), counts.end());
        std::ranges::stable_sort(commonest, std::greater(), [](const auto& entry) { return entry.second; });
        std::vector<std::string> ops;
        for (const auto& [kind, count] : commonest)
            ops.push_back(concat(count, ' ', kind));
        // Rare kinds are often the ones that matter, so all are named, a few to a line.
        for (std::size_t first = 0; first < ops.size(); first += kindsInALine)
            table.add(
                {first == 0 ? reason : "",
                 join(std::span(ops).subspan(first, std::min(kindsInALine, ops.size() - first)), ", ")});
    }
    out << "\nNot fused: " << plural(unfused.ran, "op")
        << (run.program.plans.size() > 1 ? ", over all plans" : "")
        << (unfused.neverRan > 0 ? concat("; ", formatCount(unfused.neverRan), " more never ran\n") : "\n");
    table.print(out);
}

void printCalls(const Run& run, std::ostream& out) {
    const Table<profiler::Call>& calls = run.trace.calls;
    if (calls.empty() || run.device == Device::Imported)
        return;
    TextTable table({"Call>", "Time>", "Inputs", "What happened"});
    for (int lines = 0; const analysis::CallSpan& span : analysis::summarizeCalls(run.trace)) {
        if (++lines > 2 * maxListed) {
            table.add({"", "", "and " + plural(calls.size() - span.first + 1, "more call")});
            break;
        }
        table.add({span.numbers(), formatDuration(span.medianNs), calls[span.first].inputs, span.what});
    }
    out << "\nCalls\n";
    table.print(out);
}

void printPasses(const ir::Program& program, std::ostream& out) {
    const std::vector<ir::PassId> passes = ir::passesOf(program, ir::topPlan);
    if (passes.empty())
        return;
    TextTable table({"Pass>", "Nodes>", "Name"});
    for (int number = 0; const ir::PassId id : passes) {
        ++number;
        if (ir::passChanged(program, id))
            table.add({concat(number), formatCount(ir::countNodes(program, program.passes[id].graph)),
                       program.passes[id].name});
    }
    out << "\nPasses that changed the graph, of " << passes.size() << '\n';
    table.print(out);
}

void printGroups(const Run& run, std::ostream& out) {
    const ir::Program& program = run.program;
    if (program.groups.empty()) {
        if (ir::passAt(program, ir::topPlan, ir::Stage::Optimized) != 0)
            out << (run.device == Device::Cpu ? "\nNo fusion groups: PyTorch's wheels fuse nothing on the "
                                                "CPU. --device preview shows the GPU's plan.\n"
                                              : "\nNo fusion groups.\n");
        return;
    }
    const Table<double> runs = analysis::groupRunsPerCall(run);
    TextTable table({"Group>", "Plan", "Runs a call>", "Guard", "Ops"});
    for (ir::GroupId id = 1; id <= std::min(program.groups.size(), maxListed); ++id) {
        const ir::Group& group = program.groups[id];
        std::vector<std::string_view> ops;
        ops.reserve(group.ops.size());
        for (const std::string_view op : group.ops)
            ops.push_back(op.substr(op.rfind(':') + 1));
        const std::string count = !analysis::kernelFault(program, id).empty() ? "fails"
                                  : run.trace.calls.empty()                   ? "-"
                                                            : analysis::formatAverage(runs[id]);
        table.add({concat(id),
                   std::string(trim(concat(group.plan, ' ', analysis::directionOf(program, group)))), count,
                   group.guard != 0 ? program.guards[group.guard].kind : "none", join(ops, " ")});
    }
    if (program.groups.size() > maxListed)
        table.add({"", "", "", "and " + plural(program.groups.size() - maxListed, "more group")});
    out << "\nFusion groups\n";
    table.print(out);
}

/// With no calls to report on, what the guards ask for and what the last graph is made of.
void printGraphFacts(const ir::Program& program, std::ostream& out) {
    TextTable guards({"Guard>", "Plan>", "Kind", "Expects"});
    for (ir::GuardId id = 1; id <= std::min(program.guards.size(), maxListed); ++id) {
        std::vector<std::string> types;
        for (const std::string& type : program.guards[id].expected)
            types.push_back(ir::shortType(type));
        guards.add({concat(id), concat(program.guards[id].plan), program.guards[id].kind, join(types, ", ")});
    }
    if (program.guards.size() > maxListed)
        guards.add({"", "", "and " + plural(program.guards.size() - maxListed, "more guard")});
    if (!program.guards.empty()) {
        out << "\nGuards\n";
        guards.print(out);
    }
    const std::vector<ir::OpCount> ops = ir::countOps(program);
    TextTable table({"Unfused>", "Fused>", "Op"});
    for (std::size_t row = 0; row < std::min<std::size_t>(ops.size(), maxListed); ++row)
        table.add({formatCount(std::ssize(ops[row].unfused)), formatCount(ops[row].fused), ops[row].kind});
    if (ops.size() > maxListed)
        table.add({"", "", "and " + plural(std::ssize(ops) - maxListed, "more kind")});
    if (!ops.empty()) {
        out << "\nOps in the last graph\n";
        table.print(out);
    }
}

void printGpu(const Run& run, std::ostream& out) {
    if (!run.gpuMeasured)
        return;
    const analysis::GpuSummary gpu = analysis::summarizeGpu(run.trace);
    out << "\nGPU\n  " << plural(gpu.kernels, "kernel") << " in " << formatDuration(gpu.kernelTimeNs) << ", "
        << plural(gpu.memcpys, "copy", "copies") << ", " << plural(gpu.memsets, "memset") << '\n';
    for (const auto& [index, device] : gpu.devices)
        out << (gpu.devices.size() > 1 ? concat("  GPU ", index, ": busy ") : "  Busy ")
            << formatDuration(device.busyNs) << ", idle " << formatDuration(device.idleNs) << " ("
            << formatDuration(device.waitingForHostNs) << " of it waiting for the host)\n";
}

/// Returns whether there was anything to print.
bool printTimes(const Run& run, analysis::Subject subject, const std::string& noun, std::ostream& out) {
    const analysis::Scope scope =
        run.device == Device::Imported ? analysis::Scope{} : analysis::steadyCalls(run.trace);
    auto rows = analysis::statistics(run.trace, subject, scope);
    if (rows.empty())
        return false;
    const bool onGpu = subject == analysis::Subject::Kernels;
    const bool withGpu = run.gpuMeasured && !onGpu;
    out << '\n' << noun << "s by " << (onGpu ? "GPU" : "host") << " time";
    if (!scope.calls.empty())
        out << ", summed over "
            << (scope.calls.size() == 1 ? concat("call ", scope.calls[0])
                                        : plural(std::ssize(scope.calls), "steady call"));
    out << (rows.size() > maxTimed
                ? concat(": the first ", maxTimed, " of ", formatCount(std::ssize(rows)), '\n')
                : "\n");
    rows.resize(std::min(rows.size(), maxTimed));

    const auto cells = [&](std::vector<std::string> all) {
        if (!withGpu)
            all.erase(all.begin() + 4);
        return all;
    };
    TextTable table(cells({"Self>", "Share>", "Count>", "Median>", "On GPU>", noun}));
    const analysis::KernelLabels labels(run.trace);
    for (const analysis::Statistics& row : rows) {
        table.add(cells({formatDuration(row.selfNs), formatShare(row.share), formatCount(row.count),
                         formatDuration(row.medianNs), row.gpuNs > 0 ? formatDuration(row.gpuNs) : "-",
                         labels.of(run.trace.events[row.longest])}),
                  TextTable::kernelWidth);
    }
    table.print(out);
    return true;
}

} // namespace

void printFailures(const Run& run, std::ostream& out) {
    for (const analysis::Finding& finding : analysis::findingsOf(run))
        if (finding.isFailure && finding.call == run.trace.calls.size())
            printFinding(finding, out);
}

void printReport(const Run& run, std::ostream& out) {
    printHeading(run, out);
    printFindings(run, out);
    printCalls(run, out);
    printPasses(run.program, out);
    printGroups(run, out);
    if (profiler::isFromText(run))
        printGraphFacts(run.program, out);
    printRefusals(run, out);
    printGpu(run, out);
    printTimes(run, analysis::Subject::Kernels, "Kernel", out);
    if (!printTimes(run, analysis::Subject::Ops, "Op", out))
        printTimes(run, analysis::Subject::Nodes, "Node", out);
}

} // namespace fusescope::app
