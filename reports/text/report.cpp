#include "reports/text/report.h"

#include "core/analysis/facts/step_work.h"
#include "core/analysis/facts/tensor_cores.h"
#include "core/analysis/overview.h"
#include "core/analysis/trial.h"
#include "core/ir/compile/causes.h"
#include "core/ir/op_counts.h"
#include "core/ir/passes.h"
#include "core/ir/tensor_type.h"
#include "core/support/text.h"
#include "reports/text/estimate.h"
#include "reports/text/memory.h"
#include "reports/text/plans.h"
#include "reports/text/text_table.h"
#include "reports/text/time_spent.h"

#include <algorithm>

namespace fusescope::reports {
namespace {

using analysis::Overview;
using run::Device;
using run::Run;

constexpr std::size_t kindsInALine = 3;
constexpr std::size_t pairsInALine = 9;
constexpr int maxListed = 20;
constexpr std::size_t maxTimed = 10;

void printHeading(const Overview& overview, std::ostream& out) {
    const Run& run = overview.run;
    const std::string gpu = fact(run, "gpu");
    const std::string method = run.setup.method;
    std::string device(nameOf(run.device));
    if (run.isVirtual())
        device += concat(" (", run.trace.gpus[1].name, run.setup.noValues ? ", without values" : "",
                         "; times with ~ are estimates, and the others are this CPU's)");
    else if (run.device == Device::Preview)
        device += " (the GPU's plan; all times are CPU times)";
    else if (run.origin == run::Origin::Snapshot)
        device += " (a memory snapshot)";
    else if (run.origin == run::Origin::FlightRecorder)
        device += " (a flight recorder's dump)";
    else if (run.isText())
        device += concat(" (", fact(run, "source"), "; nothing was run or timed)");
    else if (run.device != Device::Cpu && !gpu.empty())
        device += concat(" (", gpu, ')');
    std::string text = concat(run.label.empty() ? run.name : run.label, method.empty() ? "" : ", " + method,
                              ": ", device, '\n');
    if (const std::string torch = run.setup.torch; !torch.empty())
        text += concat("PyTorch ", torch, run.setup.strategy.empty() ? "" : ", strategy ", run.setup.strategy,
                       run.setup.backend.empty()
                           ? ""
                           : concat(", torch.compile with ", run.setup.backend, " in mode ", run.setup.mode),
                       '\n');
    if (const std::string reason = fact(run, "inputs_chosen"); !reason.empty())
        text += concat("Inputs: ", reason, '\n');
    if (const std::string reason = fact(run, "grad_mode"); !reason.empty())
        text += concat("Grad mode: ", reason, '\n');
    for (const std::string& line : overview.checks())
        text += line + '\n';
    if (run.outcome != run::Outcome::Completed)
        text += concat("Did not complete (", nameOf(run.outcome), "): ", trim(run.error), '\n');
    for (const std::string& warning : run.warnings)
        text += concat("Warning: ", warning, '\n');
    out << printable(text);
}

void printFinding(const analysis::Finding& finding, std::ostream& out) {
    out << printable(finding.title) << " [" << finding.code
        << (finding.stakeNs > 0      ? ", " + formatDuration(finding.stakeNs)
            : finding.saving.ns >= 1 ? ", up to " + finding.saving.brief()
                                     : "")
        << "]\n";
    printWrapped(finding.message, out, 5);
    printWrapped("Try: " + finding.advice, out, 5);
    if (const auto& [flag, value] = finding.setting; !flag.empty())
        out << "     Run it with " << flag << ' ' << shellQuote(value)
            << ", or --try-advice, to see what that does.\n";
}

void printFindings(const analysis::Findings& findings, std::ostream& out) {
    out << (findings.empty() ? "\nNo findings.\n" : "\nFindings\n");
    for (int number = 0; const analysis::Finding& finding : findings)
        printFinding(finding, out << "  " << ++number << ". ");
}

/// One line for each reason.
void printRefusals(const Overview& overview, std::ostream& out) {
    if (overview.unfused.empty())
        return;
    const bool arePairs = overview.run.isCompiled();
    TextTable table({"Reason", arePairs ? "Groups" : "Ops"});
    for (const Overview::Unfused& unfused : overview.unfused) {
        std::vector<std::string> ops;
        for (const Overview::Unfused::Kind& kind : unfused.kinds)
            ops.push_back(arePairs ? kind.name : concat(kind.count, ' ', kind.name));
        const std::size_t perLine = arePairs ? pairsInALine : kindsInALine;
        // Rare kinds are often the ones that matter, so all are named, a few to a line.
        for (std::size_t first = 0; first < ops.size(); first += perLine)
            table.add({std::string(first == 0 ? unfused.reason : ""),
                       join(std::span(ops).subspan(first, std::min(perLine, ops.size() - first)), ", ")});
    }
    out << (arePairs ? "\nKernels that Inductor did not fuse: " : "\nNot fused: ")
        << plural(overview.unfusedThatRan, arePairs ? "pair" : "op")
        << (overview.run.program.plans.size() > 1 ? ", over all plans" : "")
        << (overview.unfusedThatNeverRan > 0
                ? concat("; ", formatCount(overview.unfusedThatNeverRan), " more never ran\n")
                : "\n");
    table.print(out);
    for (const Overview::Unfused& unfused : overview.unfused)
        if (arePairs)
            out << "  " << unfused.reason << ": " << ir::causeOfKeepingApart(unfused.reason).words << '\n';
}

void printCalls(const Overview& overview, std::ostream& out) {
    const Table<run::Call>& calls = overview.run.trace.calls;
    if (calls.empty() || overview.run.isImported())
        return;
    TextTable table({"Call>", "Time>", "Inputs", "What happened"});
    for (int lines = 0; const auto& span : overview.calls.spans()) {
        if (++lines > 2 * maxListed) {
            table.add({"", "", "and " + plural(calls.size() - span.first + 1, "more call")});
            break;
        }
        table.add({span.numbers(), formatDuration(span.medianNs), calls[span.first].inputs, span.what});
    }
    out << "\nCalls\n";
    table.print(out);
}

void printPlans(const Overview& overview, std::ostream& out) {
    const std::vector<std::vector<std::string>> rows = planRows(overview);
    if (rows.empty())
        return;
    TextTable table({"Plan>", "Function", "Compiling>", "Holds"});
    for (std::size_t row = 0; row < std::min<std::size_t>(rows.size(), 2 * maxListed); ++row)
        table.add(rows[row]);
    if (std::ssize(rows) > 2 * maxListed)
        table.add({"", "and " + plural(std::ssize(rows) - 2 * maxListed, "more row")});
    out << "\nPlans\n";
    table.print(out);
}

void printPasses(const ir::Program& program, std::ostream& out) {
    const std::vector<ir::PassId> passes = ir::passesOf(program, ir::mainPlan(program));
    if (passes.empty() || ir::isOfStep(program.plans[ir::mainPlan(program)]))
        return;
    TextTable table({"Pass>", "Nodes>", "Name"});
    for (int number = 0; const ir::PassId id : passes) {
        ++number;
        if (ir::passChanged(program, id))
            table.add({concat(number), formatCount(ir::countNodes(program, program.passes[id].graph)),
                       program.passes[id].name});
    }
    out << "\nPasses that changed the graph"
        << (!ir::isFromDynamo(program) ? "" : concat(" in plan ", ir::mainPlan(program))) << ", of "
        << passes.size() << '\n';
    table.print(out);
}

void printGroups(const Overview& overview, std::ostream& out) {
    const Run& run = overview.run;
    const ir::Program& program = run.program;
    if (program.groups.empty()) {
        if (ir::passAt(program, ir::mainPlan(program), ir::Stage::Optimized) != 0)
            out << (run.device == Device::Cpu && !run.isCompiled()
                        ? "\nNo fusion groups: PyTorch's wheels fuse nothing on the "
                          "CPU. --device preview shows the GPU's plan.\n"
                        : "\nNo fusion groups.\n");
        return;
    }
    const bool isRanked = program.groups.size() > maxListed;
    const bool hasCosts =
        isRanked && std::ranges::any_of(overview.groups, [](const auto& each) { return each.cost > 0; });
    const auto cells = [&](std::vector<std::string> all) {
        if (!hasCosts)
            all.erase(all.begin() + 3);
        return all;
    };
    TextTable table(
        cells({"Group>", "Plan", "Runs per call>", "Cost>", run.isCompiled() ? "From" : "Guard", "Ops"}));
    for (const ir::GroupId id : overview.mainGroups(maxListed)) {
        const ir::Group& group = program.groups[id];
        const Overview::Group& summary = overview.groups[id];
        const std::string count = !summary.fault.empty()    ? "fails"
                                  : run.trace.calls.empty() ? "-"
                                                            : analysis::formatAverage(summary.runsPerCall);
        table.add(cells({concat(id), std::string(trim(concat(group.plan, ' ', summary.direction))), count,
                         analysis::costInWords(run, summary.cost),
                         run.isCompiled()   ? summary.source
                         : group.guard != 0 ? program.guards[group.guard].kind
                                            : "none",
                         join(summary.ops, " ")}));
    }
    out << "\nFusion groups";
    if (isRanked)
        out << ": the " << maxListed << " of " << formatCount(program.groups.size())
            << (hasCosts ? concat(" with the most ", analysis::measureInWords(run), " in a steady ",
                                  overview.scope.unit())
                         : " that do the most work");
    out << '\n';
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

void printGpu(const analysis::GpuSummary& gpu, std::ostream& out) {
    out << "\nGPU\n  " << plural(gpu.kernels, "kernel") << " in " << formatDuration(gpu.kernelTimeNs) << ", "
        << plural(gpu.memcpys, "copy", "copies") << ", " << plural(gpu.memsets, "memset") << '\n';
    for (const auto& [index, device] : gpu.devices)
        out << (gpu.devices.size() > 1 ? concat("  GPU ", index, ": busy ") : "  Busy ")
            << formatDuration(device.busyNs) << ", idle " << formatDuration(device.idleNs) << " ("
            << formatDuration(device.waitingForHostNs) << " of it waiting for the host)\n";
}

void printTimes(const Overview& overview, const Overview::TimeTable& times, std::ostream& out) {
    const bool onGpu = times.subject == analysis::Subject::Kernels;
    const bool withGpu = overview.run.gpuMeasured && !onGpu;
    out << '\n' << times.noun << "s by " << times.measure();
    if (const std::string scope = overview.scopeInWords(); !scope.empty())
        out << ", summed over " << scope;
    else if (std::ranges::any_of(overview.run.trace.calls, &run::Call::isWarmUp))
        out << ", warm-up included";
    out << (times.allRows > std::ssize(times.rows)
                ? concat(": the first ", maxTimed, " of ", formatCount(times.allRows), '\n')
                : "\n");
    const auto cells = [&](std::vector<std::string> all) {
        if (!times.isTimed)
            return std::vector{all[2], all[5], all[6]};
        if (!onGpu)
            all.erase(all.begin() + 5);
        if (!withGpu)
            all.erase(all.begin() + 4);
        return all;
    };
    TextTable table(cells({"Self>", "Share>", "Count>", "Median>", "On GPU>", "Tensor cores", times.noun}));
    for (const auto& row : times.rows) {
        table.add(
            cells({formatDuration(row.selfNs), formatShare(row.share), formatCount(row.count),
                   formatDuration(row.medianNs), row.gpuNs > 0 ? formatDuration(row.gpuNs) : "-",
                   row.kind == run::EventKind::Kernel ? verdictInWords(row.tensorCores) : "", row.label}),
            TextTable::kernelWidth);
    }
    table.print(out);
}

} // namespace

void printFailures(const Run& run, std::ostream& out) {
    for (const analysis::Finding& finding : analysis::findingsOf(run))
        if (finding.isFailure && (finding.call == run.trace.calls.size() || finding.code == "out-of-memory"))
            printFinding(finding, out);
}

void printTrials(std::span<const Run> runs, std::ostream& out) {
    if (runs.size() == 1)
        out << "No finding advises a setting, so there was nothing to try.\n";
    for (const Run& run : runs) {
        const Run* before = analysis::runBefore(runs, run);
        if (before == nullptr)
            continue;
        const analysis::Trial trial(*before, run);
        printWrapped(concat("Run ", &run - runs.data() + 1, ": ", trial.sentence), out, 0);
        if (!trial.python.empty())
            printIndented(trial.python, out);
    }
}

void printReport(const Overview& overview, std::ostream& out) {
    const Run& run = overview.run;
    printHeading(overview, out);
    if (const std::vector<std::string> headlines = overview.headlines(); !headlines.empty())
        printWrapped(join(headlines, " "), out << '\n', 0);
    printFindings(overview.findings, out);
    if (run.origin == run::Origin::Snapshot)
        return printMemory(run, out);
    if (overview.estimate)
        printEstimate(*overview.estimate, out);
    printBreakdown(overview, out);
    printSteps(overview, out);
    printMemory(run, out);
    printLaunchPlaces(run, out);
    printCalls(overview, out);
    printStartUp(run, out);
    printPlans(overview, out);
    printPasses(run.program, out);
    printGroups(overview, out);
    if (run.isText() && !run.isCompiled())
        printGraphFacts(run.program, out);
    printRefusals(overview, out);
    if (const auto gpu = overview.gpu())
        printGpu(*gpu, out);
    for (const Overview::TimeTable& times : overview.timeTables(maxTimed))
        printTimes(overview, times, out);
    printRoofline(run, out);
}

} // namespace fusescope::reports
