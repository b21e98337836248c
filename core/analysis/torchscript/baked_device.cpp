#include "core/analysis/torchscript/rules.h"

#include "core/ir/kinds.h"
#include "core/support/text.h"

#include <algorithm>

namespace fusescope::analysis::rules {
namespace {

std::string adviceForTraces(const Evidence& evidence) {
    return concat("Trace on the device that you deploy on, or move these lines into a function under @",
                  evidence.jit("script"), ", where x.device stays a lookup.");
}

/// The device that a node names outright, or nothing.
std::string_view fixedDevice(const ir::Graph& graph, ir::Graph::Index index) {
    const ir::Node& node = graph[index];
    if (node.outputs.size() != 1 || graph.program().types[node.outputs[0].type] != "Device")
        return {};
    if (ir::isAten(node.kind, "device") && !node.inputs.empty() &&
        graph.definitions(index)[0].node != ir::Graph::none)
        return ir::attribute(graph[graph.definitions(index)[0].node], "value");
    return node.kind == ir::kind::constant ? ir::attribute(node, "value") : std::string_view();
}

const char* consequenceOf(std::string_view baked, run::Device used) {
    if (used == run::Device::Cuda)
        return baked == "cpu" ? "They are made on the host in every call."
                              : "It therefore needs that very GPU.";
    return baked == "cpu" ? "That runs here, but on a GPU it can raise, or copy on every call."
                          : "Fusescope runs that on the CPU, but PyTorch itself needs that very GPU.";
}

bool hasType(const ir::Graph& graph, const ir::Graph::Definition& value, std::string_view part) {
    return value.node != ir::Graph::none &&
           graph.program().types[graph[value.node].outputs[value.output].type].find(part) !=
               std::string::npos;
}

/// An op that is told to use the host, or that makes a tensor from no tensor and names no device.
bool makesHostTensor(const ir::Graph& graph, ir::Graph::Index index) {
    const auto inputs = graph.definitions(index);
    const auto isHost = [&](const auto& input) {
        return input.node != ir::Graph::none && fixedDevice(graph, input.node) == "cpu";
    };
    const auto isPlaced = [&](const auto& input) {
        return hasType(graph, input, "Tensor") || hasType(graph, input, "Device");
    };
    return ir::isAten(graph[index].kind) &&
           (std::ranges::any_of(inputs, isHost) || std::ranges::none_of(inputs, isPlaced));
}

/// The nearest such op that the node's tensors come from, or 0.
ir::NodeId hostSourceOf(const ir::Graph& graph, ir::NodeId node) {
    std::vector<ir::Graph::Index> reached{graph.indexOf(node)};
    std::unordered_set<ir::Graph::Index> seen;
    for (std::size_t next = 0; next < reached.size() && reached[next] != ir::Graph::none; ++next) {
        if (next > 0 && makesHostTensor(graph, reached[next]))
            return graph[reached[next]].id;
        for (const ir::Graph::Definition& input : graph.definitions(reached[next]))
            if (hasType(graph, input, "Tensor") && seen.insert(input.node).second)
                reached.push_back(input.node);
    }
    return 0;
}

/// Returns whether a call on the GPU raised because the model itself put a tensor on the host.
bool explainMixedDevices(const Evidence& evidence, Findings& findings) {
    const run::Run& run = evidence.run;
    if (run.device != run::Device::Cuda || run.outcome != run::Outcome::Raised ||
        !contains(run.error, "cuda") || !contains(run.error, "cpu"))
        return false;
    const ir::NodeId source = hostSourceOf(evidence.saved, run.failedNode);
    if (source == 0)
        return false;
    const bool isTraced = evidence.run.setup.traced;
    findings.push_back({
        .code = "baked-device",
        .title = isTraced ? "Tracing froze the device \"cpu\" into the graph"
                          : "The model makes a tensor on the CPU",
        .message =
            concat(evidence.kindOf(source), evidence.at(source),
                   " makes a tensor on the CPU wherever the inputs are, so ", evidence.kindOf(run.failedNode),
                   evidence.at(run.failedNode), " raised on the GPU. No inputs can change that."),
        .advice = isTraced ? adviceForTraces(evidence)
                           : "Make it with device=x.device, where x is an input or a weight.",
        .isFailure = true,
        .plan = 1,
        .nodes = {source, run.failedNode},
        .call = evidence.trace.calls.size(),
    });
    return true;
}

} // namespace

void bakedDevice(const Evidence& evidence, Findings& findings) {
    if (explainMixedDevices(evidence, findings) || !evidence.run.setup.traced)
        return;
    const ir::Graph& graph = evidence.saved;
    std::map<std::string_view, std::vector<ir::NodeId>> byDevice;
    for (ir::Graph::Index index = 0; index < graph.size(); ++index)
        if (const std::string_view device = fixedDevice(graph, index); !device.empty())
            for (const ir::Graph::Index user : graph.users(index))
                byDevice[device].push_back(graph[user].id);
    for (const auto& [device, nodes] : byDevice)
        findings.push_back({
            .code = "baked-device",
            .title = concat("Tracing froze the device \"", device, "\" into the graph"),
            .message = concat(
                evidence.kindOf(nodes.front()), evidence.at(nodes.front()),
                nodes.size() > 1 ? concat(" and ", plural(std::ssize(nodes) - 1, "other op"), " put")
                                 : " puts",
                " tensors on ", device, " wherever the inputs are. ",
                consequenceOf(device, evidence.run.isVirtual() ? run::Device::Cuda : evidence.run.device)),
            .advice = adviceForTraces(evidence),
            .plan = 1,
            .nodes = nodes,
        });
}

} // namespace fusescope::analysis::rules
