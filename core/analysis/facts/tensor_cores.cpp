#include "core/analysis/facts/tensor_cores.h"

#include "core/ir/kernel_forms.h"
#include "core/run/library_call.h"
#include "core/support/text.h"

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <vector>

namespace fusescope::analysis {
namespace {

/// Half precision is the one dtype that an instruction does not spell out.
std::string_view dtypeOfInstruction(std::string_view instruction) {
    constexpr std::array<std::pair<std::string_view, std::string_view>, 9> signs{{{".BF16", "bfloat16"},
                                                                                  {".TF32", "TF32"},
                                                                                  {".E4M3", "float8"},
                                                                                  {".E5M2", "float8"},
                                                                                  {"IMMA", "integers"},
                                                                                  {"IGMMA", "integers"},
                                                                                  {"DMMA", "float64"},
                                                                                  {"UTC", ""},
                                                                                  {"H", "float16"}}};
    for (const auto& [sign, dtype] : signs)
        if (contains(instruction, sign))
            return dtype;
    return {};
}

} // namespace

TensorCoreEvidence::TensorCoreEvidence(const run::Run& run) {
    for (const ir::KernelBuild& build : run.program.builds) {
        const auto sass = std::ranges::find(build.stages, "sass", &ir::Attribute::name);
        if (sass == build.stages.end())
            continue;
        const std::string_view found = ir::matrixInstruction(sass->value);
        // Groups can share a name, and then only what they agree on is known.
        std::string_view& known =
            instructions_.try_emplace(run.program.groups[build.group].kernel, found).first->second;
        if ((known == ir::noMatrixInstruction) != (found == ir::noMatrixInstruction))
            known = {};
    }
    for (const run::KernelFacts& facts : run.trace.kernels) {
        if (!facts.instruction.empty())
            instructions_[facts.kernel] = facts.instruction;
        if (facts.profiled > 0)
            counters_[facts.kernel] = &facts;
    }
}

TensorCoreUse TensorCoreEvidence::of(const std::string& kernel) const {
    const run::KernelFacts* facts = countersOf(kernel);
    if (facts != nullptr && facts->countsTensorInstructions && facts->tensorPercent <= 0)
        return {facts->tensorInstructions > 0 ? TensorCores::Yes : TensorCores::No,
                concat("counters show ", plural(facts->tensorInstructions, "tensor instruction")),
                Basis::Counters};
    if (facts != nullptr && facts->tensorPercent >= 0)
        return facts->tensorPercent > 0
                   ? TensorCoreUse{TensorCores::Yes,
                                   concat("counters show the tensor pipe at ",
                                          formatShare(facts->tensorPercent / 100), " of its peak"),
                                   Basis::Counters}
                   : TensorCoreUse{TensorCores::No, "counters show the tensor pipe idle", Basis::Counters};
    if (run::isLibraryCall(kernel))
        return {TensorCores::Unknown, "the library chooses its kernel only on a real GPU"};
    const auto found = instructions_.find(kernel);
    if (found == instructions_.end() || found->second.empty())
        return tensorCoreUse(kernel);
    if (found->second == ir::noMatrixInstruction)
        return {TensorCores::No, "its machine code has no matrix instruction", Basis::Instructions};
    const std::string_view dtype = dtypeOfInstruction(found->second);
    return {TensorCores::Yes,
            concat("its machine code has ", found->second, dtype.empty() ? "" : ", which multiplies ", dtype),
            Basis::Instructions};
}

std::string_view TensorCoreEvidence::remarkOn(const std::string& kernel) const {
    const TensorCores used = of(kernel).used;
    if (used == TensorCores::Yes)
        return ", on tensor cores";
    return used == TensorCores::No && isMatrixKernel(kernel) ? ", no tensor cores" : "";
}

const run::KernelFacts* TensorCoreEvidence::countersOf(const std::string& kernel) const {
    const auto found = counters_.find(kernel);
    return found == counters_.end() ? nullptr : found->second;
}

std::string verdictInWords(const TensorCoreUse& use) {
    if (use.used == TensorCores::Unknown)
        return "unknown";
    return concat(use.used == TensorCores::Yes ? "yes (" : "no (", nameOf(use.basis), ')');
}

const char* nameOf(Basis basis) {
    return std::array{"", "name", "instructions", "counters"}.at(static_cast<std::size_t>(basis));
}

std::vector<std::pair<std::string, std::string>> countersInWords(const run::KernelFacts& facts) {
    std::vector<std::pair<std::string, std::string>> words;
    for (const auto& [name, percent] : {std::pair("Tensor pipe", facts.tensorPercent),
                                        {"Memory throughput", facts.memoryPercent},
                                        {"Compute throughput", facts.computePercent},
                                        {"Achieved occupancy", facts.occupancyPercent}})
        if (percent >= 0)
            words.emplace_back(name, formatShare(percent / 100) + " of peak");
    if (facts.countsTensorInstructions)
        words.emplace_back("Tensor instructions", formatCount(facts.tensorInstructions));
    return words;
}

} // namespace fusescope::analysis
