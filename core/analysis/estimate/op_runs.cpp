#include "core/analysis/estimate/op_runs.h"

#include "core/analysis/facts/roofline.h"
#include "core/analysis/names/kernels.h"
#include "core/run/range_roles.h"
#include "core/support/text.h"
#include "core/support/whole_number.h"

#include <algorithm>
#include <set>
#include <unordered_map>

namespace fusescope::analysis {
namespace {

/// Puts each kernel with the others of its op, and works out what that op asks for.
class OpGrouper {
public:
    OpGrouper(const run::Run& run, OpRuns& found) : run_(run), trace_(run.trace), found_(found) {
        for (run::NameId name = 1; name <= trace_.names.size(); ++name)
            if (run::roleOfRange(trace_.names[name]) == run::RangeRole::Engine)
                engines_.insert(name);
        for (const run::LaunchedOp& op : trace_.launchedOps)
            launchedOps_.add({.kind = trace_.names[op.name], .attributes = op.attributes});
        for (const ir::Node& version : run.program.versions)
            if (run.origin == run::Origin::Trace)
                tracedOps_[version.id] = &version;
        for (const ir::Group& group : run.program.groups)
            groups_[group.node] = &group;
    }

    void add(const Seen& seen) {
        const run::Event& event = seen.event;
        const std::string_view opName =
            seen.op != nullptr ? trace_.names[seen.op->event.name] : std::string_view();
        const auto [part, isNew] =
            parts_.try_emplace({event.name, seen.op != nullptr ? seen.op->event.name : 0});
        if (isNew)
            part->second = event.kind == run::EventKind::Kernel
                               ? partOfKernel(trace_.names[event.name], opName)
                               : Part::Copies;
        GpuWork work{seen.id, event, part->second};
        if (const Seen* call = seen.launch()) {
            const auto [known, isFirst] = hostCalls_.try_emplace(call->id, hostCalls_.size() + 1);
            work.hostCall = known->second;
            if (isFirst)
                found_.hostCallsNs.push_back(call->event.durationNs());
        }
        for (const Seen* outer = seen.parent; outer != nullptr; outer = outer->parent)
            work.inBackward = work.inBackward || engines_.contains(outer->event.name);
        work.opRun = runOf(seen, opName);
        found_.runs[work.opRun].work.push_back(found_.work.size());
        found_.work.push_back(work);
    }

    void finish() {
        for (OpRun& each : found_.runs) {
            const run::Event& main = mainWorkOf(each);
            const ir::Node* op = opOf(main);
            const auto [known, isNew] = demands_.try_emplace(
                {op, main.name, main.launch, groups_.contains(main.node) ? main.node : 0});
            if (isNew)
                known->second = {demandOf(main, op), op != nullptr ? inputsOf(*op) : ""};
            std::tie(each.demand, each.inputs) = known->second;
            if (each.demand && !multiplies(each.demand->kind))
                each.demand->launches = static_cast<int>(each.work.size());
        }
    }

private:
    run::Launch launchOf(const run::Event& work) const {
        return work.launch != 0 ? trace_.launches[work.launch] : run::Launch();
    }
    double blocksOf(const run::Event& work) const {
        const auto [x, y, z] = launchOf(work).grid;
        return 1.0 * x * y * z;
    }

    const ir::Node* opOf(const run::Event& work) const {
        if (work.kind != run::EventKind::Kernel)
            return nullptr;
        const auto traced = tracedOps_.find(work.node);
        return launchOf(work).op != 0       ? &launchedOps_[launchOf(work).op]
               : traced != tracedOps_.end() ? traced->second
                                            : nullptr;
    }

    /// An op's event tells which kernels are of one run. A CUDA graph's replay has none, and the virtual
    /// GPU's innermost op may have none, so those ops say how many kernels they launch.
    std::size_t runOf(const Seen& seen, std::string_view opName) {
        const ir::Node* op = opOf(seen.event);
        const run::Launch launch = launchOf(seen.event);
        const bool isCounted = op != nullptr && (launch.op != 0 || launch.inGraph || seen.op == nullptr);
        const bool isAlone = seen.event.kind != run::EventKind::Kernel ||
                             (!isCounted && (seen.op == nullptr || launch.inGraph || run_.isVirtual()));
        const auto [open, isNew] = open_.try_emplace({isCounted ? op : nullptr, isAlone     ? -seen.id
                                                                                : isCounted ? 0
                                                                                            : seen.op->id});
        const auto launches =
            isCounted ? wholeNumber(ir::attribute(*op, ir::launchesInRun)).value_or(1) : INT64_MAX;
        if (isNew || std::ssize(found_.runs[open->second].work) >= launches) {
            open->second = found_.runs.size();
            found_.runs.push_back({launch.op != 0
                                       ? std::string_view(trace_.names[trace_.launchedOps[launch.op].name])
                                   : op != nullptr ? std::string_view(op->kind)
                                                   : opName});
        }
        return open->second;
    }

    const run::Event& mainWorkOf(const OpRun& each) const {
        return found_
            .work[std::ranges::max(each.work, {},
                                   [&](std::size_t at) {
                                       const run::Event& work = found_.work[at].event;
                                       return std::tuple(!isHelperKernel(trace_.names[work.name]),
                                                         work.durationNs(), blocksOf(work));
                                   })]
            .event;
    }

    static std::string inputsOf(const ir::Node& op) {
        std::vector<std::string> types;
        for (const ir::TensorType& input :
             op.kind.starts_with("triton") ? std::vector<ir::TensorType>() : ir::recordedInputs(op))
            types.push_back(ir::shortType(ir::printTensorType({input.dtype, input.sizes})));
        return join(types, ", ");
    }

    std::optional<Demand> demandOf(const run::Event& work, const ir::Node* op) {
        const std::string& name = trace_.names[work.name];
        if (work.kind != run::EventKind::Kernel)
            return demandOfCopy(name, launchOf(work).bytes);
        std::optional<Demand> demand = op != nullptr ? demandOfOp(*op, run_.program, name) : std::nullopt;
        const auto group = groups_.find(work.node);
        if (group != groups_.end() && name.starts_with(group->second->kernel) &&
            !group->second->kernel.empty())
            demand = withCompilersCount(*group->second, name, demand);
        if (!demand)
            return demand;
        demand->blocks = blocksOf(work);
        // No generated kernel gives one block so much, so it only picks from a tensor that a trace shows
        // whole.
        constexpr double mostForBlock = 64e6;
        return run_.gpuMeasured && name.starts_with("triton_") &&
                       demand->bytes > mostForBlock * demand->blocks
                   ? std::nullopt
                   : demand;
    }

    /// A kernel may touch a small part of a tensor that it is given, as of an embedding or a KV cache.
    /// Inductor knows, but only for the sizes that it compiled with.
    std::optional<Demand> withCompilersCount(const ir::Group& group, std::string_view kernel,
                                             std::optional<Demand> told) {
        if (!told) {
            const Roofline::Point* point =
                (plans_ ? *plans_ : plans_.emplace(Roofline::ofPlans(run_))).find(group.node);
            return point != nullptr ? std::optional(demandOfGroup(*point, kernel)) : std::nullopt;
        }
        const bool hasFixedSizes = contains(group.source, " xnumel = ") && !contains(group.source, "ks0");
        if (const auto bytes = static_cast<double>(group.bytesRead + group.bytesWritten);
            hasFixedSizes && bytes > 0 && bytes < told->bytes) {
            told->operations *= bytes / told->bytes;
            told->bytes = bytes;
        }
        return told;
    }

    const run::Run& run_;
    const run::Trace& trace_;
    OpRuns& found_;
    std::set<run::NameId> engines_;
    Table<ir::Node> launchedOps_;
    std::unordered_map<ir::NodeId, const ir::Node*> tracedOps_;
    std::unordered_map<ir::NodeId, const ir::Group*> groups_;
    std::optional<Roofline> plans_;
    std::map<std::pair<run::NameId, run::NameId>, Part> parts_;
    std::unordered_map<run::EventId, int> hostCalls_;
    std::map<std::pair<const ir::Node*, run::EventId>, std::size_t> open_;
    std::map<std::tuple<const ir::Node*, run::NameId, Id, ir::NodeId>,
             std::pair<std::optional<Demand>, std::string>>
        demands_;
};

} // namespace

bool isHelperKernel(std::string_view name) {
    constexpr std::array words{"dot_do_o",       "convert_dq", "splitKreduce", "_combine",
                               "computeOffsets", "nchwToNhwc", "nhwcToNchw"};
    return std::ranges::any_of(words, [&](const char* word) { return contains(name, word); });
}

OpRuns::OpRuns(const run::Run& run, const Scope& scope) {
    OpGrouper grouper(run, *this);
    std::optional<std::int64_t> device;
    const auto visit = [&](const Seen& seen) {
        if (!seen.event.onGpu() || !scope.holds(seen) || isTooLong)
            return;
        const std::int64_t own = run::ownerOf(run.trace, seen.event.track);
        if (own == (device ? *device : device.emplace(own)))
            grouper.add(seen);
        isTooLong = work.size() > mostWork;
    };
    walkEvents(run, visit, pagesOf(run, scope));
    if (isTooLong) {
        work.clear();
        runs.clear();
    }
    grouper.finish();
}

} // namespace fusescope::analysis
