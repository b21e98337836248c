// A node is the innermost op around a launch, such as the addmm inside a linear. That is known only when the
// launch comes, after the op's own event, so events wait in a short queue in which they can still be given a
// node. The ranges that are open around the op give its module and its stack. A derivative takes those of the
// op with its sequence number, so autograd's threads must come last.

#include "importers/op_tracer.h"

#include "core/ir/graph.h"
#include "core/ir/kinds.h"
#include "core/run/range_roles.h"
#include "core/run/trace_steps.h"
#include "core/support/text.h"
#include "core/support/whole_number.h"

#include <algorithm>

namespace fusescope::importers {
namespace {

using run::EventKind;

constexpr std::size_t mostWaiting = 4096;
constexpr std::size_t mostListed = 20'000;
constexpr std::int64_t mostSequences = 2'000'000;
constexpr std::string_view regionMark = "Torch-Compiled Region";
constexpr std::string_view graphMark = "## Call CompiledFxGraph ";

/// Without a GPU nothing is launched, and the node is the outermost op that is none of these.
bool onlyCallsOthers(std::string_view op) {
    return ir::isView(op) ||
           ir::isAmong(op,
                       "empty empty_like empty_strided new_empty new_empty_strided as_strided as_strided_ "
                       "resolve_conj resolve_neg detach detach_ alias _unsafe_view _reshape_alias view_as "
                       "unflatten unbind split split_with_sizes lift_fresh result_type resize_ item numpy_T "
                       "_local_scalar_dense is_nonzero to _to_copy type_as clone linear matmul einsum "
                       "dropout softmax log_softmax layer_norm conv1d conv2d conv3d cross_entropy_loss "
                       "scaled_dot_product_attention _scaled_dot_product_attention_math");
}

} // namespace

OpTracer::OpTracer(run::Run& run, OpRecords& records, Spool<run::Event>& sink)
    : run_(run), records_(records), sink_(sink), nodes_(run.program, records.arguments),
      roles_(run.trace.names.size() + 1), open_{{.place = OpPlace()}} {
    chooseSteps();
}

/// The graph of each kind of step is that of an early one whose length is usual.
void OpTracer::chooseSteps() {
    constexpr std::size_t mostCandidates = 15;
    const Table<run::Call>& calls = run_.trace.calls;
    std::vector<std::vector<run::CallId>> candidates;
    families_.assign(calls.size() + 1, 0);
    for (run::CallId id = 1; id <= calls.size(); ++id) {
        const std::optional<run::Batch> batch = run::Batch::parse(calls[id].inputs);
        const std::string_view kind = batch ? batch->kind : "step";
        const auto family = std::ranges::find(steps_, kind, &Listed::kind) - steps_.begin();
        if (family == std::ssize(steps_)) {
            steps_.push_back({std::string(kind)});
            candidates.emplace_back();
        }
        families_[id] = static_cast<int>(family);
        if (candidates[family].size() < mostCandidates)
            candidates[family].push_back(id);
    }
    for (std::size_t family = 0; std::vector<run::CallId> & alike : candidates) {
        std::ranges::stable_sort(alike, {}, [&](run::CallId id) { return calls[id].durationNs(); });
        steps_[family++].call = alike[alike.size() / 2];
    }
    if (steps_.empty())
        steps_.push_back({"step"});
}

OpTracer::Role OpTracer::roleOf(const run::Event& event) {
    std::optional<Role>& known = roles_[event.name];
    if (known)
        return *known;
    const std::string_view name = run_.trace.names[event.name];
    const run::RangeRole role = run::roleOfRange(name);
    if (event.kind == EventKind::Api)
        known = contains(name, "StreamBeginCapture") ? Role::Begin
                : contains(name, "StreamEndCapture") ? Role::End
                : contains(name, "Graph")            ? Role::Other
                : contains(name, "Launch") || contains(name, "Memcpy") || contains(name, "Memset") ||
                        contains(name, "Enqueue")
                    ? Role::Launch
                    : Role::Other;
    else if (name.starts_with(regionMark) || name.starts_with(graphMark))
        known = name.starts_with(regionMark) ? Role::Region : Role::Graph;
    else if (event.kind == EventKind::Range)
        known = !moduleNamed(name).empty()     ? Role::Module
                : PythonCall::named(name)      ? Role::Frame
                : name.starts_with("capture_") ? Role::Capture
                                               : Role::Other;
    else if (role == run::RangeRole::Engine)
        known = Role::Engine;
    else if (!run::isListed(role) || name == "record_param_comms" || name.starts_with("nccl:"))
        known = Role::Other;
    else if (run_.gpuMeasured)
        known = Role::Op;
    else
        known = (role == run::RangeRole::Op && !onlyCallsOthers(name) && !name.starts_with("torch::")) ||
                        name.starts_with("cpp_fused")
                    ? Role::Op
                    : Role::Other;
    return *known;
}

const OpPlace& OpTracer::placeAt(std::size_t depth) {
    std::size_t known = depth;
    while (!open_[known].place)
        --known;
    OpPlace place = open_[known].place.value_or(OpPlace());
    for (; known < depth; open_[known].place = place) {
        const Open& range = open_[++known];
        const std::string_view name = run_.trace.names[range.name];
        if (range.role == Role::Frame) {
            const auto [frame, isNew] = frames_.try_emplace(std::int64_t{place.location} << 32 | range.name);
            if (isNew)
                frame->second =
                    nodes_.places().frame(place.location, PythonCall::named(name).value_or(PythonCall()));
            place.location = frame->second;
        } else if (range.role == Role::Module) {
            const std::string_view module = moduleNamed(name);
            // A checkpoint calls its modules again, inside whichever derivative first needs their results.
            const ir::ModuleId again = place.inBackward ? nodes_.places().moduleCalled(module) : 0;
            place.module = again != 0 ? again
                                      : nodes_.places().module(place.module, module,
                                                               module.substr(0, module.rfind('_')));
            place.forward = 0;
        } else if (range.role == Role::Region || (range.role == Role::Graph && !place.isCompiled)) {
            // "0/1" is Dynamo's compile id. Where Dynamo was bypassed, the start of the graph's key does.
            constexpr std::size_t lettersOfKey = 8;
            const std::string_view id = range.role == Role::Region
                                            ? trim(name.substr(std::min(regionMark.size() + 1, name.size())))
                                            : name.substr(graphMark.size(), lettersOfKey);
            place.module =
                nodes_.places().module(place.module, trim(concat("region ", id)), "CompiledRegion");
            place.isCompiled = true;
        }
        place.inBackward = place.inBackward || range.role == Role::Engine;
    }
    return *open_[depth].place; // NOLINT(bugprone-unchecked-optional-access): it was set above.
}

/// Ops that make no derivative have the number of the next that does, so the last with a number is the one.
void OpTracer::followSequence(Id sequence) {
    OpPlace place = placeAt(open_.size() - 1);
    firstSequence_ = firstSequence_ != 0 ? firstSequence_ : std::abs(sequence);
    const std::int64_t at = std::abs(sequence) - firstSequence_;
    if (sequence < 0) {
        if (at >= 0 && at < std::ssize(forwards_))
            place = forwards_[at];
        place.inBackward = true;
        open_.back().place = place;
    } else if (!place.inBackward && at >= 0 && at < mostSequences) {
        forwards_.resize(std::max<std::size_t>(forwards_.size(), at + 1));
        forwards_[at] = place;
        open_.back().sequence = sequence;
    }
}

ir::NodeId OpTracer::add(run::Event event) {
    while (open_.back().id != event.parent && open_.size() > 1)
        open_.pop_back();
    const Role role = roleOf(event);
    const Id sequence = std::exchange(event.node, 0);
    const Id arguments = std::exchange(event.launch, 0);
    waiting_.push_back(event);
    open_.push_back({released_ + static_cast<Id>(waiting_.size()), event.name, role, arguments});
    if (sequence != 0)
        followSequence(sequence);
    ir::NodeId node = 0;
    if (role == Role::Launch)
        node = nodeOfLaunch(event);
    else if (role == Role::Begin || role == Role::End)
        followCapture(event, role);
    else if (role == Role::Op && !run_.gpuMeasured && std::ranges::count(open_, Role::Op, &Open::role) == 1)
        makeNode(open_.size() - 1, run_.trace.names[event.name], event);
    if (waiting_.size() > mostWaiting)
        release();
    return node;
}

ir::NodeId OpTracer::nodeOfLaunch(const run::Event& launch) {
    std::size_t depth = open_.size() - 1;
    while (depth > 0 && open_[depth].role != Role::Op)
        --depth;
    ir::NodeId node = open_[depth].node;
    if (depth > 0 && node == 0)
        node = makeNode(depth, run_.trace.names[open_[depth].name], launch);
    // A kernel that Python launches itself, as it does one of Triton's, is named after the function that did.
    for (std::size_t at = open_.size() - 1; depth == 0 && at > 0; --at) {
        const auto call = open_[at].role == Role::Frame ? PythonCall::named(run_.trace.names[open_[at].name])
                                                        : std::nullopt;
        if (!call || call->path.starts_with("triton/") || call->path.starts_with("torch/"))
            continue;
        node = makeNode(open_.size() - 1, concat("python::", call->function), launch);
        break;
    }
    if (CapturedGraph* graph = captureAt(launch.start))
        graph->launches.emplace_back(launch.start, node);
    return node;
}

ir::NodeId OpTracer::makeNode(std::size_t depth, std::string_view kind, const run::Event& work) {
    const CapturedGraph* graph = captureAt(work.start);
    const int family =
        graph != nullptr ? -1 - static_cast<int>(graph - captures_.data()) : families_[work.call];
    Open& op = open_[depth];
    OpPlace place = placeAt(depth);
    // Generated code calls a custom op there, so only the op's own Python is worth a line.
    if (place.isCompiled && !ir::isAten(kind))
        place.location = placeAt(open_.size() - 1).location;
    op.node = nodes_.of(op.name, kind, op.arguments, place, family, graph != nullptr ? 0 : work.call);
    // A captured op does its work when the graph is replayed, and is counted then.
    if (graph != nullptr || op.node == 0)
        return op.node;
    markEvents(depth, op.node);
    list(work, op.node);
    for (std::size_t at = depth; at > 0; --at)
        if (const Open& outer = open_[at]; outer.sequence != 0) {
            OpPlace& forward = forwards_[outer.sequence - firstSequence_];
            if (forward.forward == 0 && contains(run_.trace.names[outer.name], "::"))
                forward.forward = op.node;
            break;
        }
    return op.node;
}

/// The op's own event, and those of the ATen ops around it, which then lead to a node too.
void OpTracer::markEvents(std::size_t depth, ir::NodeId node) {
    for (std::size_t at = depth; open_[at].id > released_; --at) {
        run::Event& event = waiting_[open_[at].id - released_ - 1];
        if (at != depth &&
            (event.node != 0 || event.name == open_[depth].name || !ir::isAten(run_.trace.names[event.name])))
            break;
        event.node = node;
    }
}

void OpTracer::list(const run::Event& event, ir::NodeId node) {
    Listed& step = steps_[families_[event.call]];
    if (step.call == event.call && step.nodes.size() < mostListed && node != 0)
        step.nodes.emplace_back(event.start, node);
}

/// A node's runs are counted by the events with its op's name, so no other of that name inherits it.
void OpTracer::release() {
    run::Event& event = waiting_.front();
    while (!releasedChain_.empty() && releasedChain_.back().first != event.parent)
        releasedChain_.pop_back();
    const ir::NodeId around = releasedChain_.empty() ? 0 : releasedChain_.back().second;
    if (event.node == 0 && around != 0 && run_.program.versions[around].kind != run_.trace.names[event.name])
        event.node = around;
    releasedChain_.emplace_back(++released_, event.node);
    sink_.add(event);
    waiting_.pop_front();
}

void OpTracer::followCapture(const run::Event& event, Role role) {
    constexpr std::size_t mostCaptures = 10'000;
    CapturedGraph* current = captureAt(event.start);
    if (role == Role::End && current != nullptr)
        current->end = event.start;
    if (role == Role::End || current != nullptr || captures_.size() >= mostCaptures)
        return;
    captures_.push_back({event.start});
    if (const auto range = std::ranges::find(open_, Role::Capture, &Open::role); range != open_.end())
        captures_.back().tokens = wholeNumber(split(run_.trace.names[range->name], '_')[1]).value_or(0);
}

CapturedGraph* OpTracer::captureAt(std::int64_t time) {
    const auto after = std::ranges::upper_bound(captures_, time, {}, &CapturedGraph::start);
    return after != captures_.begin() && time <= std::prev(after)->end ? &*std::prev(after) : nullptr;
}

void OpTracer::finishHost() {
    while (!waiting_.empty())
        release();
    std::map<ir::NodeId, int> launches;
    for (CapturedGraph& graph : captures_) {
        std::ranges::sort(graph.launches);
        for (const auto& launch : graph.launches)
            ++launches[launch.second];
    }
    for (const auto& [node, count] : launches)
        if (node != 0 && count > 1)
            run_.program.versions[node].attributes.push_back({std::string(ir::launchesInRun), concat(count)});
    if (!captures_.empty())
        records_.captured = std::make_shared<GraphCaptures>(GraphCaptures{run_.program, captures_});
}

std::vector<ir::NodeId> OpTracer::nodesOfReplay(std::span<const std::string_view> names,
                                                std::int64_t tokens) {
    std::vector<ir::NodeId> nodes;
    if (const CapturedGraph* own = graphReplayed(run_.program, captures_, names, tokens))
        for (const auto& launch : own->launches)
            nodes.push_back(launch.second);
    for (const std::shared_ptr<GraphCaptures>& other : records_.capturedElsewhere) {
        const CapturedGraph* graph = nodes.empty() && !nodes_.isFull()
                                         ? graphReplayed(other->program, other->graphs, names, tokens)
                                         : nullptr;
        if (graph == nullptr)
            continue;
        other->wereReplayed = true;
        for (const auto& launch : graph->launches) {
            ir::NodeId& copy = copies_[{other.get(), launch.second}];
            copy = copy != 0 || launch.second == 0 ? copy : nodes_.like(other->program, launch.second);
            nodes.push_back(copy);
        }
    }
    return nodes;
}

void OpTracer::linkReplay(const run::Event& launch, std::span<run::Event> work) {
    // Branches run in another order than they were captured in.
    if ((captures_.empty() && records_.capturedElsewhere.empty()) ||
        std::ranges::count(work, work.front().track, &run::Event::track) != std::ssize(work))
        return;
    const auto batch = run::batchOf(run_.trace, launch.call);
    std::vector<run::NameId> ids;
    std::vector<std::string_view> names;
    for (const run::Event& event : work) {
        ids.push_back(event.name);
        names.emplace_back(run_.trace.names[event.name]);
    }
    const auto [known, isNew] = replays_.try_emplace({std::move(ids), batch ? batch->tokens : 0});
    if (isNew)
        known->second = nodesOfReplay(names, known->first.second);
    for (std::size_t at = 0; at < known->second.size(); ++at)
        list(launch, work[at].node = known->second[at]);
}

void OpTracer::finish() {
    if (nodes_.isFull() || records_.arguments.isFull())
        run_.warnings.add("The trace has so many different ops and shapes that the later ones have no "
                          "shapes, modules or lines. Profile fewer steps.");
    if (std::ranges::all_of(run_.program.versions,
                            [](const ir::Node& node) { return ir::attribute(node, ir::inputTypes).empty(); }))
        return;
    for (Listed& step : steps_) {
        std::ranges::stable_sort(step.nodes, {}, [](const auto& each) { return each.first; });
        std::vector<ir::NodeId> order;
        for (const auto& each : step.nodes)
            order.push_back(each.second);
        nodes_.addPlans(step.kind, order);
    }
}

} // namespace fusescope::importers
