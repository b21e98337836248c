#include "core/analysis/memory/memory_rules.h"

#include "core/ir/source.h"
#include "core/support/text.h"

#include <algorithm>
#include <set>

namespace fusescope::analysis::rules {
namespace {

using run::MemoryKind;

constexpr std::size_t mostNamed = 3;
constexpr std::size_t mostMerged = 100;
constexpr std::int64_t mebibyte = 1 << 20;
const run::Setting expandableSegments{"--set", "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True"};
constexpr auto aboutExpandableSegments =
    "Set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True in the environment, "
    "so that the allocator can join its free pieces.";

bool hasExpandableSegments(const run::Run& run) {
    return std::ranges::count(run.setup.config, expandableSegments.second) > 0;
}

/// The free pieces would have been enough in one. A little is always stranded, which is no fault.
bool isByFragmentation(const run::OutOfMemory& failure, const MemoryMoment& moment) {
    const std::int64_t unused = moment.reservedBytes - moment.bytes;
    return unused + std::max<std::int64_t>(failure.freeBytes, 0) >= failure.bytes &&
           unused >= moment.reservedBytes / 20;
}

/// cuDNN tries its algorithms from the one that wants most, and catches the error itself.
bool isCudnnsOwn(const run::Run& run, const run::OutOfMemory& failure) {
    return failure.op != 0 && contains(lowerCase(run.trace.names[failure.op]), "conv");
}

std::string adviceOnKinds(const run::Run& run, const run::OutOfMemory& failure) {
    const MemoryMoment moment(run, failure.device, failure.time);
    std::int64_t ofCache = 0;
    for (const Holder& holder : holdersOf(run, moment.alive))
        ofCache += holder.source.starts_with("cache_utils.py:") ? holder.bytes : 0;
    if (ofCache >= moment.bytes / 4)
        return concat(
            "The KV cache takes ", formatMemory(ofCache),
            ", and grows with the batch and the length. Generate "
            "fewer sequences at once, or give generate cache_implementation=\"offloaded\" or \"quantized\".");
    const std::int64_t ofModel =
        moment[MemoryKind::Parameter] + moment[MemoryKind::Gradient] + moment[MemoryKind::Optimizer];
    if (failure.bytes > moment.bytes)
        return "This one tensor is larger than all the others together. Compute it in pieces, or make the "
               "batch or "
               "the length smaller.";
    if (ofModel < moment.bytes / 2)
        return "Make the batch or the length smaller: `fusescope fit` finds the largest that fits.";
    return moment[MemoryKind::Optimizer] + moment[MemoryKind::Gradient] > 0
               ? "The model's own state takes most of it, which no batch size changes. Shard it with FSDP, "
                 "train "
                 "fewer parameters (LoRA), or keep it in fewer bits. With fused=True, Adam makes no copy of "
                 "its state."
               : "The weights take most of it. Load them in bfloat16 or quantized, or shard them over more "
                 "GPUs.";
}

Finding outOfMemory(const run::Run& run, const run::OutOfMemory& failure, const MemoryUse& use,
                    bool isFatal) {
    const ir::Program& program = run.program;
    const MemoryMoment moment(run, failure.device, failure.time);
    const std::vector<Holder> holders = holdersOf(run, moment.alive);
    const std::string line = ir::locationLabel(program, ir::userFrameAt(program, failure.location));
    const std::string step = stepInWords(run, stepAtOrBefore(run.trace, failure.time));
    const std::int64_t outside = use.capacityBytes > 0 && failure.freeBytes >= 0
                                     ? use.capacityBytes - moment.reservedBytes - failure.freeBytes
                                     : 0;
    const bool isShared = outside > std::max(use.capacityBytes / 5, 2048 * mebibyte);
    const bool isFragmented = isByFragmentation(failure, moment);
    const std::string unused = formatMemory(std::max<std::int64_t>(moment.reservedBytes - moment.bytes, 0));
    Finding finding{
        .code = "out-of-memory",
        .title = concat(isFatal ? "Out of memory" : "The program caught running out of memory", ": ",
                        formatMemory(failure.bytes), " more did not fit beside ", formatMemory(moment.bytes)),
        .message = concat(
            step.empty() ? "" : concat("In ", step, ", "),
            failure.op != 0 ? run.trace.names[failure.op]
            : step.empty()  ? "PyTorch"
                            : "an op",
            line.empty() ? "" : " at " + line, " asked ", use.deviceName(), " for ",
            formatMemory(failure.bytes),
            use.capacityBytes > 0 ? " of its " + formatMemory(use.capacityBytes) : "", ". It held ",
            moment.kindsInWords(),
            holders.empty() ? "." : concat(". The largest: ", largestInWords(holders), '.'),
            isFragmented ? concat(" Fragmentation was the cause: ", unused,
                                  " more was reserved and unused, but in pieces that were all too small.")
                         : concat(" Fragmentation was not the ",
                                  moment.reservedBytes - moment.bytes >= failure.bytes ? "main " : "",
                                  "cause: only ", unused, " was reserved and unused."),
            isShared ? concat(" Other processes, or libraries other than PyTorch, held ",
                              formatMemory(outside), '.')
                     : ""),
        .advice = isShared ? "See with nvidia-smi what else is on this GPU." : "",
        .source = line,
        .isFailure = isFatal};
    if (isFragmented && !hasExpandableSegments(run)) {
        finding.advice += concat(isShared ? " " : "", aboutExpandableSegments);
        finding.setting = expandableSegments;
    }
    if (failure.node != 0)
        finding.nodes.push_back(failure.node);
    placeAt(holders, finding);
    return finding;
}

std::optional<Finding> fragmentation(const run::Run& run, const MemoryUse& use,
                                     const run::OutOfMemory* failure) {
    const MemoryMoment moment =
        failure != nullptr ? MemoryMoment(run, failure->device, failure->time) : use.peak;
    const std::int64_t reserved = failure != nullptr ? moment.reservedBytes : use.peakReservedBytes;
    const std::int64_t unused = reserved - moment.bytes;
    // A CUDA graph's pool counts as reserved and never as allocated, and a capture's peak leaves out its
    // warm-up.
    const bool hasPools = std::ranges::any_of(run.trace.launches, &run::Launch::inGraph);
    const bool isMuch =
        !hasPools && run.origin != run::Origin::Capture && unused >= reserved / 4 &&
        (use.capacityBytes > 0 ? reserved >= use.capacityBytes / 2 : unused >= 8192 * mebibyte);
    if (hasExpandableSegments(run) || !(failure != nullptr ? isByFragmentation(*failure, moment) : isMuch))
        return std::nullopt;
    Finding finding{
        .code = "fragmentation",
        .title = concat(formatMemory(unused), " is reserved and cannot be used"),
        .message = concat(
            "PyTorch reserved ", formatMemory(reserved), " of ", use.deviceName(), " for ",
            formatMemory(moment.bytes),
            " of tensors. It keeps freed blocks to use again, but cannot join two that it got from the "
            "driver separately, nor give one back while any part of it is in use. Sizes that change "
            "from step to step make this worse."),
        .advice = aboutExpandableSegments,
        .setting = expandableSegments};
    placeAt(holdersOf(run, moment.alive), finding);
    return finding;
}

/// The one that ended the run, or else the last that the program caught.
const run::OutOfMemory* refusalOn(const run::Run& run, int device) {
    const run::OutOfMemory* found = fatalRefusalOf(run);
    if (found != nullptr && found->device == device)
        return found;
    found = nullptr;
    for (const run::OutOfMemory& failure : run.trace.allocations.failures)
        found = failure.device == device && !isCudnnsOwn(run, failure) ? &failure : found;
    return found;
}

void addForDevice(const run::Run& run, int device, Findings& findings) {
    const MemoryUse use = memoryUseOf(run, device);
    const run::OutOfMemory* failure = refusalOn(run, device);
    const std::optional<Finding> growth = memoryGrowth(run, use);
    const std::optional<Finding> activations = growth ? std::nullopt : largeActivations(run, use, failure);
    if (failure != nullptr) {
        Finding finding = outOfMemory(run, *failure, use, failure == fatalRefusalOf(run));
        const std::optional<Finding>& cause = growth ? growth : activations;
        finding.advice +=
            concat(finding.advice.empty() ? "" : " Failing that: ",
                   cause ? concat(cause->title, ". ", cause->advice) : adviceOnKinds(run, *failure));
        finding.setting = finding.setting.first.empty() && cause ? cause->setting : finding.setting;
        findings.push_back(std::move(finding));
    }
    for (const std::optional<Finding>& finding : {growth, fragmentation(run, use, failure), activations})
        if (finding && std::ranges::count(findings, finding->code, &Finding::code) == 0)
            findings.push_back(*finding);
}

} // namespace

void placeAt(std::span<const Holder> holders, Finding& finding) {
    // Links to the same op on the same line would read alike.
    std::set<std::pair<std::string_view, std::string_view>> linked;
    for (const Holder& holder : holders.first(std::min(holders.size(), mostNamed))) {
        const ir::NodeId node = holder.blocks.front()->node;
        if (node != 0 && std::ranges::count(finding.nodes, node) == 0 &&
            linked.emplace(holder.op, holder.source).second)
            finding.nodes.push_back(node);
        finding.source = finding.source.empty() ? holder.source : finding.source;
    }
}

std::string largestInWords(std::span<const Holder> holders) {
    // A sentence names no modules, so those that differ only in theirs are one.
    std::vector<Holder> merged;
    for (const Holder& holder : holders) {
        const auto same = std::ranges::find_if(merged, [&](const Holder& each) {
            return std::tie(each.kind, each.source, each.op) ==
                       std::tie(holder.kind, holder.source, holder.op) &&
                   (!each.source.empty() || each.module == holder.module);
        });
        if (same != merged.end())
            same->bytes += holder.bytes;
        else if (merged.size() < mostMerged)
            merged.push_back({holder.bytes, holder.kind, holder.module, holder.source, holder.op});
    }
    std::ranges::stable_sort(merged, std::greater(), &Holder::bytes);
    std::vector<std::string> parts;
    for (const Holder& holder : merged)
        if (parts.size() < mostNamed && holder.bytes >= merged.front().bytes / 20)
            parts.push_back(holder.inWords());
    return join(parts, "; ");
}

void addMemoryFindings(const run::Run& run, Findings& findings) {
    for (const int device : memoryDevicesOf(run))
        addForDevice(run, device, findings);
}

} // namespace fusescope::analysis::rules
