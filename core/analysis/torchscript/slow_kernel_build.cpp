#include "core/analysis/torchscript/rules.h"

#include "core/ir/kinds.h"
#include "core/ir/passes.h"
#include "core/ir/torchscript/kernel_faults.h"
#include "core/support/text.h"

#include <algorithm>

namespace fusescope::analysis::rules {
namespace {

constexpr std::int64_t slowBuildNs = 10'000'000'000;
constexpr double bloatFactor = 10;

/// How many times its own ops the group's kernel spells out, since NNC writes a value again for each reader.
double repetitionOf(const ir::Program& program, const ir::Group& group) {
    const ir::PassId last = ir::lastPass(program, group.plan);
    const ir::Graph graph(program, last == 0 ? 0 : program.passes[last].graph);
    const ir::Graph::Index first = graph.indexOf(group.node);
    if (first == ir::Graph::none || group.ops.empty())
        return 1;
    std::map<ir::Graph::Index, double> spelled;
    double most = 0;
    for (ir::Graph::Index index = first + 1; index < graph.endOf(first); ++index) {
        double count = ir::isAten(graph[index].kind) ? 1 : 0;
        for (const ir::Graph::Definition& input : graph.definitions(index))
            count += spelled[input.node];
        most = std::max(most, spelled[index] = count);
    }
    return most / static_cast<double>(group.ops.size());
}

/// What shows that the group's build is slow, or nothing.
std::string evidenceOf(const Evidence& evidence, ir::GroupId id) {
    for (const ir::KernelBuild& build : evidence.program.builds)
        if (build.group == id && build.error.starts_with(ir::fault::tooSlow))
            return build.error + " A GPU would wait for it to finish, in every new process.";
    const ir::Group& group = evidence.program.groups[id];
    if (evidence.run.device != run::Device::Cuda || !evidence.trace.calls.has(group.call))
        return {};
    const std::int64_t spent = evidence.trace.calls[group.call].compilationNs;
    return spent < slowBuildNs || repetitionOf(evidence.program, group) < bloatFactor
               ? ""
               : concat("Call ", group.call, " spent ", formatDuration(spent), " compiling.");
}

} // namespace

void slowKernelBuild(const Evidence& evidence, Findings& findings) {
    for (ir::GroupId id = 1; id <= evidence.program.groups.size(); ++id) {
        const std::string seen = evidenceOf(evidence, id);
        if (seen.empty())
            continue;
        const ir::Group& group = evidence.program.groups[id];
        findings.push_back({
            .code = "slow-kernel-build",
            .title = concat("The kernel of fusion group ", id, " is very slow to compile"),
            .message =
                concat(seen, " The group's ", plural(std::ssize(group.ops), "op"), evidence.at(group.node),
                       " make ", formatBytes(std::ssize(group.source)), " of CUDA source",
                       repetitionOf(evidence.program, group) >= bloatFactor
                           ? ", because NNC writes a value out again for every op that reads "
                             "it. Each step that reads its input twice doubles the text."
                           : "."),
            .advice = "Cut the chain every few steps with an op that does not fuse, as in x = x.clone().",
            .plan = group.plan,
            .nodes = {group.node},
            .call = group.call,
        });
    }
}

} // namespace fusescope::analysis::rules
