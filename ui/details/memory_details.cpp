#include "core/analysis/memory/plan_memory.h"
#include "core/ir/source.h"
#include "core/support/text.h"
#include "ui/details/details.h"
#include "ui/model/costs.h"

namespace fusescope::ui::details {
namespace {

void listTensors(Article& article, const ir::Program& program, const char* heading,
                 const analysis::PlanMemory::Tensors& tensors) {
    constexpr std::size_t mostTensors = 12;
    std::vector<std::vector<Html>> rows;
    for (const ir::PlanTensor* tensor :
         std::span(tensors.rows).first(std::min(tensors.rows.size(), mostTensors))) {
        const Html origin = tensor->reuses != 0
                                ? concat(tensor->name, " takes over ", program.tensors[tensor->reuses].name)
                                : analysis::originOf(program, *tensor);
        const ir::NodeId node = tensor->writer != 0 ? tensor->writer : tensor->node;
        rows.push_back(
            {node != 0 ? html::link(Target::Node, node, origin) : origin, formatMemory(tensor->bytes)});
    }
    if (tensors.rows.size() > mostTensors)
        rows.push_back(
            {html::muted("and " + plural(std::ssize(tensors.rows) - std::ssize(rows), "smaller one")), ""});
    if (!rows.empty())
        article.table({heading, "Size"}, rows);
}

} // namespace

void describePlanMemory(Article& article, const ir::Program& program, ir::PlanId plan) {
    const analysis::PlanMemory memory(program, plan);
    if (memory.empty())
        return;
    article.section("Memory");
    article.paragraph(memory.inWords());
    listTensors(article, program, "Saved for backward", memory.saved);
    listTensors(article, program, "Recomputed in backward", memory.recomputed);
    listTensors(article, program, "Reused buffers", memory.reused);
}

void describeHeldMemory(Article& article, const Document& document, ir::NodeId node) {
    const auto& held = document.index<PeakBytes>().byNode;
    if (const auto own = held.find(node); own != held.end())
        article.field("Holds at the peak", formatMemory(own->second));
}

} // namespace fusescope::ui::details
