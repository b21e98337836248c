// The capture worker with the real collector on a FakeCupti. Run it as FUSESCOPE_WORKER with --device
// preview. Each computing op launches a kernel named "fake_OP", and each fusion group one with its kernel's
// name.

#include "app/capture/worker.h"
#include "core/profiler/cupti/collector.h"
#include "tests/cupti/fake_cupti.h"

#include <ATen/record_function.h>

#include <iostream>
#include <set>

namespace {

using fusescope::profiler::GpuCollector;
using fusescope::testing::FakeCupti;

FakeCupti& fake() {
    static FakeCupti instance;
    return instance;
}

/// Registered after the host recorder's callback, so the op's token has been pushed.
std::unique_ptr<at::ObserverContext> launchFor(const at::RecordFunction& function) {
    static const std::set<std::string_view> computing{
        "aten::add",     "aten::add_", "aten::addmm", "aten::bmm", "aten::clamp_min",
        "aten::cos",     "aten::div",  "aten::exp",   "aten::mm",  "aten::mul",
        "aten::sigmoid", "aten::sin",  "aten::sum",   "aten::tanh"};
    const std::string name = function.name();
    fake().launch(FakeCupti::Route::Bookkeeping, {});
    if (name.starts_with("fused_"))
        fake().launch(FakeCupti::Route::Driver, {{name.c_str()}});
    // The overloads for scalars call those for tensors.
    else if (computing.contains(name) && std::string_view(function.overload_name()) != "Scalar")
        fake().launch(FakeCupti::Route::RuntimeAroundDriver, {{("fake_" + name.substr(6)).c_str()}});
    return nullptr;
}

/// Ends the process if the collector has misused CUPTI, so that the capture fails.
class CheckedCollector final : public GpuCollector {
public:
    void enterOp(std::uint64_t token) override { collector_->enterOp(token); }
    void leaveOp() override { collector_->leaveOp(); }
    void drain(const Destination& destination) override { collector_->drain(destination); }

    void finish(const Destination& destination) override {
        collector_->finish(destination);
        for (const std::string& violation : fake().violations())
            std::cerr << "CUPTI was misused: " << violation << '\n';
        if (fake().subscribed() || !fake().violations().empty())
            std::abort();
    }

private:
    std::unique_ptr<GpuCollector> collector_ = fusescope::profiler::makeCuptiCollector(fake().api());
};

std::unique_ptr<GpuCollector> makeCollector() {
    at::addGlobalCallback(at::RecordFunctionCallback(launchFor));
    return std::make_unique<CheckedCollector>();
}

} // namespace

int main() {
    return fusescope::app::serve({.makeCollector = makeCollector, .fuseOnHost = true});
}
