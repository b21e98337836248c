#include "core/analysis/facts/launches.h"

#include "core/analysis/facts/gpu_summary.h"
#include "core/analysis/facts/kernels.h"
#include "core/analysis/facts/scope.h"
#include "core/analysis/facts/work_kinds.h"
#include "core/ir/graph.h"
#include "core/ir/kinds.h"
#include "core/ir/tensor_type.h"
#include "core/support/text.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace fusescope::analysis {
namespace {

std::set<std::string_view> wordsOf(std::string_view names) {
    const std::vector<std::string_view> words = split(names, ' ');
    return {words.begin(), words.end()};
}

/// What an op does on a GPU. Nothing for one that only calls other ops, whose launches are then theirs.
std::optional<Launches> launchesOfOp(std::string_view kind) {
    static const auto free = wordsOf("_reshape_alias _unsafe_view alias as_strided as_strided_ "
                                     "broadcast_tensors chunk detach detach_ diagonal empty "
                                     "empty_like empty_strided expand expand_as lift_fresh mT movedim narrow "
                                     "new_empty new_empty_strided numpy_T permute "
                                     "resize_ resize_as_ resolve_conj resolve_neg result_type select set_ "
                                     "slice split split_with_sizes squeeze squeeze_ "
                                     "sym_size t transpose transpose_ unbind unflatten unfold unsafe_chunk "
                                     "unsafe_split unsqueeze unsqueeze_ view view_as "
                                     "view_as_complex view_as_real");
    static const auto composite = wordsOf("_batch_norm_impl_index _grad_sum_to_size _to_copy "
                                          "adaptive_avg_pool2d adaptive_avg_pool3d argsort batch_norm clone "
                                          "contiguous cross_entropy_loss dropout dropout_ einsum embedding "
                                          "flatten full full_like group_norm index_put_ is_nonzero "
                                          "item layer_norm linear log_softmax matmul max_pool2d max_pool3d "
                                          "new_full new_ones new_zeros nll_loss nll_loss_nd ones "
                                          "ones_like pad reshape reshape_as scaled_dot_product_attention "
                                          "select_backward slice_backward softmax square stack "
                                          "sum_to_size to type_as zeros zeros_like");
    static const std::map<std::string_view, Launches> special{{"_local_scalar_dense", {0, 1}},
                                                              {"nonzero", {4, 1, true}},
                                                              {"masked_select", {5, 1, true}},
                                                              {"_unique2", {5, 1, true}},
                                                              {"copy_", {0, 0, true}},
                                                              {"sort", {2, 0, true}},
                                                              {"native_layer_norm_backward", {2, 0, true}},
                                                              {"native_group_norm", {3, 0, true}},
                                                              {"native_batch_norm", {1, 0, true}},
                                                              {"convolution_backward", {2, 0, true}}};
    const std::string_view name = ir::unqualified(kind);
    if (!ir::isAten(kind) || composite.contains(name))
        return std::nullopt;
    if (free.contains(name) || ir::readsMetadata(kind))
        return Launches();
    const auto found = special.find(name);
    return found != special.end() ? found->second : Launches{1, 0, isLibraryOp(kind)};
}

Launches& operator+=(Launches& sum, const Launches& more) {
    return sum = {sum.kernels + more.kernels, sum.waits + more.waits, sum.isEstimate || more.isEstimate};
}

/// By the node whose event stands for them: a group, or the start of one of Inductor's plans.
std::map<ir::NodeId, Launches> plannedLaunches(const run::Run& run) {
    const ir::Program& program = run.program;
    std::map<ir::NodeId, Launches> planned;
    for (const ir::Group& group : program.groups)
        planned[group.node] = {1};
    for (const ir::Pass& pass : program.passes) {
        if (!run.isCompiled() || pass.stage != ir::Stage::Optimized)
            continue;
        const ir::Graph graph(program, pass.graph);
        Launches sum;
        for (const ir::Graph::Index index : graph.children()) {
            if (ir::isGroup(graph[index].kind))
                sum += {1};
            else if (!ir::libraryCalledBy(graph[index]).empty())
                sum += {launchesOfOp(graph[index].kind).value_or(Launches{1}).kernels, 0, true};
        }
        planned[graph[0].id] = sum;
    }
    return planned;
}

bool isContiguous(const ir::TensorType& type) {
    if (!type.sizes || !type.strides || type.sizes->size() != type.strides->size())
        return true;
    std::int64_t next = 1;
    for (std::size_t axis = type.sizes->size(); axis-- > 0;) {
        const std::int64_t size = ir::fixedSize((*type.sizes)[axis]).value_or(1);
        if (size != 1 && ir::fixedSize((*type.strides)[axis]) != next)
            return false;
        next *= size;
    }
    return true;
}

/// The nodes whose arguments cost a kernel: cuDNN leaves a convolution's bias to one, and only a copy between
/// tensors that are alike and contiguous does without.
std::set<ir::NodeId> nodesWithAnotherKernel(const ir::Program& program) {
    const ir::ValueTypes types(program);
    // A module's bias is optional by its type. Where profiling did not look, it is taken to have one.
    std::set<ir::ValueId> seenAsNone;
    for (const ir::Node& node : program.versions)
        if (ir::attribute(node, "seen_none") == "1" && !node.inputs.empty() && !node.outputs.empty())
            seenAsNone.insert({node.inputs[0], node.outputs[0].value});
    std::set<ir::NodeId> nodes;
    for (const ir::Node& node : program.versions) {
        if (node.inputs.size() < 3)
            continue;
        if (isConvolution(node.kind) && types.of(node.inputs[2]) != "NoneType" &&
            !seenAsNone.contains(node.inputs[2]))
            nodes.insert(node.id);
        if (!ir::isAten(node.kind, "copy_"))
            continue;
        const auto target = ir::parseTensorType(types.of(node.inputs[0]));
        const auto source = ir::parseTensorType(types.of(node.inputs[1]));
        if (target && source &&
            (target->dtype != source->dtype || target->sizes != source->sizes || !isContiguous(*target) ||
             !isContiguous(*source)))
            nodes.insert(node.id);
    }
    return nodes;
}

/// Whether one of the two ops around it has that name.
bool isUnder(const run::Trace& trace, const run::Event& op, std::string_view name) {
    const run::Event* event = &op;
    for (int level = 0; level < 2 && event->parent != 0; ++level) {
        event = &trace.events[event->parent];
        if (event->kind == run::EventKind::Op && ir::isAten(trace.names[event->name], name))
            return true;
    }
    return false;
}

/// For an op inside one that is counted already.
Launches launchesWithin(const run::Trace& trace, const run::Event& op) {
    const std::string& name = trace.names[op.name];
    const run::Event& outer = trace.events[op.parent];
    if (ir::isAten(name, "nonzero") && contains(trace.names[outer.name], "index"))
        return launchesOfOp(name).value_or(Launches()); // Indexing with a mask.
    if (ir::isAten(name, "clone") && ir::isAten(trace.names[outer.name], "contiguous") && outer.parent != 0 &&
        isConvolution(trace.names[trace.events[outer.parent].name]))
        return {1, 0, true};
    return {};
}

void foreseeLaunches(const run::Run& run, std::vector<Launches>& calls) {
    const run::Trace& trace = run.trace;
    const std::map<ir::NodeId, Launches> planned = plannedLaunches(run);
    std::vector<std::optional<Launches>> byName{std::nullopt};
    std::ranges::transform(trace.names, std::back_inserter(byName), launchesOfOp);
    const run::EventKind counted = run.setup.nodesOnly ? run::EventKind::Node : run::EventKind::Op;
    const std::set<ir::NodeId> withAnother = nodesWithAnotherKernel(run.program);
    const auto launchesOf = [&](const run::Event& event) {
        const std::string& name = trace.names[event.name];
        const bool isBare = run.setup.nodesOnly;
        Launches own = byName[event.name].value_or(Launches{isBare && isLibraryOp(name) ? 1 : 0, 0, isBare});
        const bool isCopy = ir::isAten(name, "copy_");
        const bool rearranges =
            isCopy && std::ranges::any_of(std::array{"contiguous", "reshape", "_to_copy"},
                                          [&](const char* op) { return isUnder(trace, event, op); });
        if (rearranges ||
            ((isCopy || (byName[event.name] && isConvolution(name))) && withAnother.contains(event.node)))
            ++own.kernels;
        return own;
    };
    std::vector<bool> isCounted(trace.events.size() + 1);
    for (run::EventId id = 0; const run::Event& event : trace.events) {
        const bool isInside = isCounted[event.parent];
        const auto plan = event.kind == run::EventKind::Node ? planned.find(event.node) : planned.end();
        const std::optional<Launches>& own = byName[event.name];
        // A preview runs a backward plan op by op, outside the plan's event and inside those of the forward
        // nodes.
        const bool isPlanned = run.isCompiled() && event.node != 0 && !planned.empty();
        isCounted[++id] = isInside || plan != planned.end() || event.kind == run::EventKind::Phase ||
                          (event.kind == counted && own);
        if (plan != planned.end() && (!isInside || run.isCompiled()))
            calls[event.call] += plan->second;
        else if (event.kind != counted || isPlanned)
            continue;
        else if (isInside)
            calls[event.call] += launchesWithin(trace, event);
        else
            calls[event.call] += launchesOf(event);
    }
}

void countLaunches(const run::Trace& trace, std::vector<Launches>& calls) {
    std::vector<bool> blocks{false};
    std::ranges::transform(trace.names, std::back_inserter(blocks), blocksForGpu);
    for (const run::Event& event : trace.events) {
        calls[event.call].kernels += event.kind == run::EventKind::Kernel ? 1 : 0;
        if (event.kind == run::EventKind::Api && blocks[event.name] && event.parent != 0 &&
            trace.events[event.parent].kind == run::EventKind::Op)
            ++calls[event.call].waits;
    }
}

} // namespace

std::string Launches::inWords() const {
    return concat(isEstimate ? "about " : "", plural(kernels, "launch", "launches"),
                  waits > 0 ? concat(" and ", plural(waits, "wait"), " for the GPU") : "");
}

std::vector<std::optional<Launches>> launchesByCall(const run::Run& run) {
    const Table<run::Call>& calls = run.trace.calls;
    std::vector<std::optional<Launches>> known(calls.size() + 1);
    if (!run.gpuMeasured && run.device != run::Device::Preview)
        return known;
    std::vector<Launches> counts(known.size());
    run.gpuMeasured ? countLaunches(run.trace, counts) : foreseeLaunches(run, counts);
    for (run::CallId id = 1; id <= calls.size(); ++id)
        if (run.gpuMeasured ? !calls[id].timelineLeftOut : calls[id].isInFull())
            known[id] = counts[id];
    return known;
}

std::optional<Launches> settledLaunches(const run::Run& run) {
    const Scope steady = steadyCalls(run.trace);
    return steady.calls.empty() ? std::nullopt : launchesByCall(run)[steady.calls.back()];
}

} // namespace fusescope::analysis
