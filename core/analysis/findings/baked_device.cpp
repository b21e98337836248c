#include "core/analysis/findings/rules.h"

#include "core/ir/kinds.h"
#include "core/support/text.h"

namespace fusescope::analysis::rules {
namespace {

/// The device that a node names outright, or nothing.
std::string_view fixedDevice(const ir::Graph& graph, ir::Graph::Index index) {
    const ir::Node& node = graph[index];
    if (node.outputs.size() != 1 || graph.program().types[node.outputs[0].type] != "Device")
        return {};
    if (node.kind == "aten::device" && !node.inputs.empty() &&
        graph.definitions(index)[0].node != ir::Graph::none)
        return ir::attribute(graph[graph.definitions(index)[0].node], "value");
    return node.kind == ir::kind::constant ? ir::attribute(node, "value") : std::string_view();
}

} // namespace

void bakedDevice(const Evidence& evidence, Findings& findings) {
    const ir::Graph graph = tracedGraph(evidence);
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
                device == "cpu" ? "That runs in preview, but on a GPU it can raise, or copy on every call."
                                : "Preview runs that on the CPU, but PyTorch itself needs that very GPU."),
            .advice = "Trace on the device that you deploy on, or move these lines into a function under "
                      "@torch.jit.script, where x.device stays a lookup.",
            .plan = 1,
            .nodes = nodes,
        });
}

} // namespace fusescope::analysis::rules
