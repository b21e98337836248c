#include "core/analysis/memory/memory_rules.h"

#include "core/analysis/facts/step_work.h"
#include "core/ir/source.h"
#include "core/support/text.h"

#include <algorithm>
#include <map>

namespace fusescope::analysis::rules {
namespace {

using run::Allocation;
using run::MemoryKind;

constexpr std::int64_t gibibyte = std::int64_t{1} << 30;

std::int64_t bytesOf(const Blocks& blocks) {
    std::int64_t bytes = 0;
    for (const Allocation* block : blocks)
        bytes += block->bytes;
    return bytes;
}

/// Siblings of one class, such as a transformer's layers.
struct Layers {
    ir::ModuleId parent = 0;
    std::string_view type;
    int count = 0;
    std::int64_t bytes = 0;
    std::int64_t largest = 0;

    /// Each is computed again in turn, so one's activations are still needed at a time.
    std::int64_t saving() const { return bytes - largest; }
};

Layers layersWorthCheckpointing(const ir::Program& program, const Blocks& activations) {
    std::vector<std::int64_t> held(program.modules.size() + 1);
    std::vector<bool> hasChildren(held.size());
    for (const Allocation* block : activations)
        held[block->module] += block->bytes;
    // A model's stages are often of different lengths, so a class counts wherever it is.
    std::map<std::string_view, Layers> byType;
    for (ir::ModuleId id = program.modules.size(); id > 1; --id) {
        const ir::Module& module = program.modules[id];
        held[module.parent] += held[id];
        hasChildren[module.parent] = true;
        // A module with no children would have to keep its input, which is all that it saves.
        if (held[id] == 0 || !hasChildren[id] || module.name.empty() || !isDigit(module.name.back()))
            continue;
        Layers& layers = byType[module.type];
        if (layers.count > 0 && ir::commonModule(program, layers.parent, id) == id)
            layers = {};
        layers = {ir::commonModule(program, layers.parent, module.parent), module.type, layers.count + 1,
                  layers.bytes + held[id], std::max(layers.largest, held[id])};
    }
    Layers best;
    for (const auto& entry : byType)
        best = entry.second.saving() > best.saving() ? entry.second : best;
    return best;
}

/// The blocks of a cross-entropy's size: the logits, their copy in float32, their log-softmax and gradients.
Blocks logitsAt(const run::Run& run, const MemoryMoment& moment, const run::OutOfMemory* failure) {
    const auto isOfLoss = [&](const auto* block) {
        const std::string op = block->op != 0 ? lowerCase(run.trace.names[block->op]) : "";
        const ir::LocationId frame = ir::userFrameAt(run.program, block->location);
        return contains(op, "cross_entropy") || contains(op, "log_softmax") || contains(op, "logsoftmax") ||
               contains(op, "nll") || contains(ir::sourceLine(run.program, frame), "cross_entropy");
    };
    constexpr std::size_t mostLookedAt = 16;
    Blocks large;
    for (const Allocation* block : moment.alive)
        if (large.size() < mostLookedAt && !block->isRest && block->kind != MemoryKind::Parameter &&
            block->kind != MemoryKind::Optimizer && block->kind != MemoryKind::Gradient)
            large.push_back(block);
    const auto loss = std::ranges::find_if(large, isOfLoss);
    // Transformers' loss first copies the logits to float32, on a line that names no loss.
    const bool failedInLoss =
        failure != nullptr &&
        (isOfLoss(failure) ||
         contains(ir::sourceLine(run.program, ir::userFrameAt(run.program, failure->location)),
                  "logits.float()"));
    const std::int64_t size = failedInLoss ? failure->bytes : loss != large.end() ? (*loss)->bytes : 0;
    // The allocator may round a block up by as much as a mebibyte.
    std::erase_if(large, [&](const Allocation* block) {
        return std::ranges::none_of(std::array{size / 2, size, 2 * size}, [&](std::int64_t like) {
            return std::abs(block->bytes - like) <= std::min<std::int64_t>(like / 50, 2 << 20);
        });
    });
    return large;
}

bool usesTransformers(const ir::Program& program) {
    return std::ranges::any_of(program.sources,
                               [](const ir::Source& each) { return ir::packageOf(each) == "transformers"; });
}

/// The first that has not been tried.
std::pair<run::Setting, std::string> settingFor(const run::Run& run, const Blocks& activations) {
    const run::Setting budget{"--set", "torch._functorch.config.activation_memory_budget=0.5"};
    const StepNodes nodes(run.program);
    Blocks compiled;
    std::ranges::copy_if(activations, std::back_inserter(compiled), [&](const Allocation* block) {
        return run.isCompiled() && nodes.isCompiled(block->node);
    });
    if (bytesOf(compiled) > bytesOf(activations) / 2 &&
        std::ranges::count(run.setup.config, budget.second) == 0)
        return {budget,
                " Under torch.compile, torch._functorch.config.activation_memory_budget = 0.5 saves half as "
                "much, and recomputes the cheapest of the rest."};
    const auto isHalf = [](const std::string& type) {
        return type.starts_with("Half") || type.starts_with("BFloat16");
    };
    if (run.program.types.empty() || std::ranges::any_of(run.program.types, isHalf) || activations.empty() ||
        activations.front()->device == run::hostDevice || contains(run.setup.applied, "autocast"))
        return {};
    return {{"--apply", "autocast"},
            " The model runs in float32: under torch.autocast most of them take half as much."};
}

} // namespace

std::optional<Finding> largeActivations(const run::Run& run, const MemoryUse& use,
                                        const run::OutOfMemory* failure) {
    const MemoryMoment moment =
        failure != nullptr ? MemoryMoment(run, failure->device, failure->time) : use.peak;
    const bool isTight =
        failure != nullptr || (use.capacityBytes > 0 && moment.bytes >= use.capacityBytes / 4 * 3);
    const Blocks activations = moment.of(MemoryKind::Activation);
    const Blocks logits = logitsAt(run, moment, failure);
    const auto shareOf = [&](std::int64_t bytes) {
        return static_cast<double>(bytes) / static_cast<double>(std::max<std::int64_t>(moment.bytes, 1));
    };
    const std::int64_t saved = moment[MemoryKind::Activation];
    const std::int64_t ofLoss = bytesOf(logits);
    const bool areMany = isTight ? shareOf(saved) >= 0.15 : shareOf(saved) >= 0.4 && saved >= gibibyte;
    const bool isLossLarge = isTight ? shareOf(ofLoss) >= 0.1 : shareOf(ofLoss) >= 0.25 && ofLoss >= gibibyte;
    if (!areMany && !isLossLarge)
        return std::nullopt;

    const Layers layers = layersWorthCheckpointing(run.program, activations);
    const bool hasLayers = layers.count > 1 && layers.saving() >= saved / 4;
    const bool isLossFirst = isLossLarge && (!areMany || ofLoss > (hasLayers ? layers.saving() : saved / 2));
    const std::vector<Holder> holders = holdersOf(run, isLossFirst ? logits : activations);
    const std::string aboutLoss =
        concat("The loss holds all the logits at once, in ", plural(std::ssize(logits), "tensor"), " of ",
               formatMemory(ofLoss), " together");
    const std::string lossAdvice =
        "Compute the last linear layer and the loss for a part of the tokens at a time, or "
        "compile the two together, which never stores the logits in float32.";
    Finding finding{.code = "large-activations"};
    placeAt(holders, finding);
    if (isLossFirst) {
        finding.title = concat("The logits take ", formatMemory(ofLoss), ", ", formatShare(shareOf(ofLoss)),
                               " of the memory");
        finding.message = concat(aboutLoss, ": ", largestInWords(holders), '.');
        finding.advice = lossAdvice;
        return finding;
    }
    const std::string parent = ir::modulePath(run.program, layers.parent);
    const auto [setting, aboutSetting] = settingFor(run, activations);
    finding.title =
        concat("Activations take ", formatMemory(saved), ", ", formatShare(shareOf(saved)), " of the memory");
    finding.message = concat(
        plural(std::ssize(activations), "tensor"), " are saved for backward. ",
        hasLayers ? concat("The ", layers.count, ' ', layers.type, " modules",
                           parent.empty() ? "" : " in " + parent, " hold ", formatMemory(layers.bytes), ". ")
                  : "",
        "The largest: ", largestInWords(holders), '.', isLossLarge ? concat(' ', aboutLoss, '.') : "");
    finding.advice =
        concat(hasLayers ? concat("Checkpoint each ", layers.type, " with ",
                                  usesTransformers(run.program) ? "model.gradient_checkpointing_enable()"
                                                                : "torch.utils.checkpoint",
                                  ", which frees up to ", formatMemory(layers.saving()),
                                  " for one more forward pass.")
                         : "Wrap those lines in torch.utils.checkpoint, or take smaller batches and "
                           "accumulate their gradients.",
               aboutSetting, isLossLarge ? " " + lossAdvice : "");
    finding.setting = setting;
    return finding;
}

} // namespace fusescope::analysis::rules
