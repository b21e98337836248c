#include "core/analysis/memory/plan_memory.h"

#include "core/ir/kinds.h"
#include "core/ir/source.h"
#include "core/support/text.h"

#include <algorithm>

namespace fusescope::analysis {

PlanMemory::PlanMemory(const ir::Program& program, ir::PlanId plan) {
    constexpr std::int64_t most = std::int64_t{1} << 60;
    for (const ir::PlanTensor& tensor : program.tensors) {
        if (tensor.plan != plan)
            continue;
        Tensors& own = tensor.role == ir::TensorRole::Saved        ? saved
                       : tensor.role == ir::TensorRole::Recomputed ? recomputed
                       : tensor.reuses != 0                        ? reused
                                                                   : allocated;
        own.rows.push_back(&tensor);
        own.bytes = std::min(own.bytes + tensor.bytes, most);
    }
    for (Tensors* each : {&saved, &recomputed, &allocated, &reused})
        std::ranges::stable_sort(each->rows, std::greater(), &ir::PlanTensor::bytes);
}

std::string PlanMemory::inWords() const {
    const auto counted = [](const Tensors& tensors, const char* noun) {
        return concat(plural(std::ssize(tensors.rows), noun), " (", formatMemory(tensors.bytes), ')');
    };
    std::vector<std::string> sentences;
    if (!saved.rows.empty())
        sentences.push_back(concat(
            "It saves ", counted(saved, "tensor"), " for backward",
            recomputed.rows.empty() ? "." : concat(", and recomputes ", counted(recomputed, "result"), '.')));
    if (!allocated.rows.empty())
        sentences.push_back(concat("Inductor allocates ", counted(allocated, "buffer"),
                                   reused.rows.empty()
                                       ? "."
                                       : concat(", whose memory ", counted(reused, "later buffer"),
                                                reused.rows.size() == 1 ? " reuses." : " reuse.")));
    return join(sentences, " ");
}

std::string originOf(const ir::Program& program, const ir::PlanTensor& tensor) {
    const auto version = std::ranges::find(program.versions, tensor.node, &ir::Node::id);
    const std::string line = ir::sourceLabel(program, tensor.node);
    if (version == program.versions.end())
        return line.empty() ? "an input" : line;
    return concat(ir::isPrim(version->kind) ? "an input" : version->kind, line.empty() ? "" : " at ", line);
}

} // namespace fusescope::analysis
