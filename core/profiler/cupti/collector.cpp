#include "core/profiler/cupti/collector.h"

#include "core/profiler/cupti/functions.h"
#include "core/profiler/cupti/subscription.h"
#include "core/profiler/join.h"
#include "core/profiler/launched_ops.h"
#include "core/support/text.h"

#include <algorithm>
#include <atomic>
#include <cxxabi.h>
#include <optional>
#include <unordered_set>
#include <utility>

namespace fusescope::profiler {

using namespace run;

namespace {

/// NNC's names are not mangled, and a plain "f" would come back as "float".
std::string demangle(const std::string& name) {
    if (!name.starts_with("_Z"))
        return name;
    const std::unique_ptr<char, void (*)(void*)> readable(
        abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), std::free);
    return readable ? readable.get() : name;
}

/// How many of this thread's innermost ops have no token on CUPTI's stack.
thread_local int unpushedOps = 0;

class CuptiCollector final : public GpuCollector {
public:
    explicit CuptiCollector(const CuptiApi& api) : api_(api), subscription_(api) { askForLaunchedOps(true); }
    ~CuptiCollector() override { askForLaunchedOps(false); }

    void enterOp(std::uint64_t token) override {
        if (unpushedOps == 0 && api_.push(tokenKind, token) == CUPTI_SUCCESS)
            return;
        ++unpushedOps;
        ++failedPushes_;
    }

    void leaveOp() override {
        std::uint64_t token = 0;
        if (unpushedOps > 0)
            --unpushedOps;
        else
            api_.pop(tokenKind, &token);
    }

    void drain(const Destination& destination) override { join(subscription_.flush(), destination, false); }
    void finish(const Destination& destination) override { join(subscription_.stop(), destination, true); }

private:
    /// A record whose token, op or API call may still come is held back, unless this is the last chance.
    void join(Subscription::Delivery delivery, const Destination& to, bool last) {
        if (!joiner_)
            joiner_.emplace(to.builder.trace());
        held_.absorb(std::move(delivery.records));
        joiner_->add(takeApiCalls(to, delivery.whole || last, last));
        const bool settled = last || (delivery.whole && held_.apiCalls.empty());
        joiner_->add(takeWork(to, settled));
        reportLosses(to.run);
        if (settled) {
            joiner_->forgetEarlierEvents();
            held_.tokens.clear();
            outsideCalls_.clear();
        }
    }

    std::vector<LooseEvent> takeApiCalls(const Destination& to, bool allDelivered, bool last) {
        std::vector<LooseEvent> ready;
        std::erase_if(held_.apiCalls, [&](const ApiRecord& record) {
            const std::string& name = functionName(record);
            if (isBookkeeping(name))
                return true;
            // The runtime call around it, which takes its place, may still come.
            if (record.domain == CUPTI_CB_DOMAIN_DRIVER_API && !allDelivered)
                return false;
            const auto token = held_.tokens.find(record.correlation);
            const bool hasToken = token != held_.tokens.end();
            Event event{record.start - to.originNs, record.end - to.originNs};
            event.parent = hasToken ? to.opEvent(token->second) : 0;
            if (event.parent == 0 && !(hasToken ? last : allDelivered))
                return false;
            if (event.parent == 0 && callAt(to.builder.trace(), event.start) == 0) {
                outsideCalls_.insert(record.correlation);
                return true;
            }
            event.kind = EventKind::Api;
            event.name = to.builder.name(name);
            event.track = to.builder.track(
                {TrackKind::Thread, record.process, record.thread, concat("Thread ", record.thread)});
            ready.push_back({event, record.correlation});
            return true;
        });
        return ready;
    }

    std::vector<LooseEvent> takeWork(const Destination& to, bool allCallsKnown) {
        std::vector<LooseEvent> ready;
        std::erase_if(held_.work, [&](const WorkRecord& record) {
            const std::uint32_t correlation =
                joiner_->hasApiCall(record.correlation) ? record.correlation : record.runtimeCorrelation;
            Event event{record.start - to.originNs, record.end - to.originNs};
            if (!joiner_->hasApiCall(correlation)) {
                if (!allCallsKnown)
                    return false;
                if (outsideCalls_.contains(record.correlation) ||
                    callAt(to.builder.trace(), event.start) == 0)
                    return true;
            }
            std::string& name = workNames_[record.name];
            if (name.empty())
                name = demangle(record.name);
            event.kind = record.kind;
            to.builder.nameWork(event, name, record.launch);
            event.track = to.builder.track(
                {TrackKind::Stream, record.device, record.stream, concat("Stream ", record.stream)});
            ready.push_back({event, correlation});
            return true;
        });
        return ready;
    }

    const std::string& functionName(const ApiRecord& record) {
        std::string& name = functionNames_[{record.domain, record.function}];
        if (name.empty())
            name = nameOfFunction(api_, record.domain, record.function);
        if (name.empty())
            name = concat("CUDA call ", record.function);
        return name;
    }

    void reportLosses(Run& run) {
        const auto report = [&](std::size_t count, std::string_view noun, std::string_view what) {
            if (count > 0)
                run.warnings.add(concat("By the end of call ", run.trace.calls.size(), ", ",
                                        plural(static_cast<std::int64_t>(count), noun), ' ', what, '.'));
        };
        report(std::exchange(held_.dropped, 0), "GPU record",
               "had been dropped by CUPTI: GPU totals are too low");
        report(std::exchange(held_.untimed, 0), "GPU record", "had come without times, and been left out");
        report(std::exchange(held_.cutBuffers, 0), "CUPTI buffer",
               "had ended in an unfinished record: GPU totals may be too low");
        report(failedPushes_.exchange(0), "op",
               "could not be named to CUPTI: launches may be on an outer op");
    }

    CuptiApi api_;
    Subscription subscription_;
    std::atomic<std::size_t> failedPushes_ = 0;
    std::optional<Joiner> joiner_;
    Records held_;
    /// Correlations of Fusescope's own work between calls, such as making inputs.
    std::unordered_set<std::uint32_t> outsideCalls_;
    std::map<std::pair<CUpti_CallbackDomain, CUpti_CallbackId>, std::string> functionNames_;
    std::unordered_map<std::string, std::string> workNames_;
};

} // namespace

std::unique_ptr<GpuCollector> makeCuptiCollector(const CuptiApi& api) {
    return std::make_unique<CuptiCollector>(api);
}

} // namespace fusescope::profiler
