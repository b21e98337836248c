#include "virtual_gpu/values/collectives.h"

#include "virtual_gpu/api.h"
#include "virtual_gpu/values/computation.h"

#include <torch/csrc/distributed/c10d/Work.hpp>

namespace fusescope::virtual_gpu {
namespace {

/// The backend's own work would give DistributedDataParallel the CPU's aliases as its results.
class FinishedWork : public c10d::Work {
public:
    explicit FinishedWork(const c10::IValue& results) {
        forEachTensor(results, [&](const at::Tensor& tensor) { results_.push_back(tensor); });
        finish();
    }

    std::vector<at::Tensor> result() override { return results_; }
    c10::intrusive_ptr<c10::ivalue::Future> getFuture() override {
        auto future = c10::make_intrusive<c10::ivalue::Future>(c10::ListType::ofTensors());
        future->markCompleted(results_);
        return future;
    }

private:
    std::vector<at::Tensor> results_;
};

} // namespace

void runCollective(const c10::OperatorHandle& op, c10::DeviceIndex device, Values& stack) {
    const c10::FunctionSchema& schema = op.schema();
    const std::string name = schema.name().substr(schema.name().find("::") + 2);
    const Values arguments(stack.end() - std::ssize(schema.arguments()), stack.end());
    stack.resize(stack.size() - arguments.size());
    void* const stream = currentStream(device);
    const auto start = name.find_first_not_of('_');
    fusescope_gpu_call_library(
        stream, ("NCCL " + name.substr(start, name.find_last_not_of('_') + 1 - start)).c_str());

    const Unobserved unobserved;
    Values aliases;
    std::ranges::transform(arguments, std::back_inserter(aliases), onCpu);
    // Two ranks may both send before they receive, so those ops must not be waited for here.
    if (fusescope_gpu_computes_all() && (name == "send" || name.starts_with("recv"))) {
        op.callBoxed(aliases);
        stack.push_back(aliases.back());
        return;
    }

    // Each op's first argument gets the results, and is also its input unless the second is.
    Computation computation;
    const bool isInPlace = arguments[1].isCustomClass();
    computation.reads(arguments[isInPlace ? 0 : 1]);
    if (name != "send")
        computation.writes(arguments[0]);
    // Without values no other rank is there to ask.
    computation.isGuess = !fusescope_gpu_computes_all();
    computation.compute = [op, aliases] {
        Values results = aliases;
        op.callBoxed(results);
        if (const auto work = results.back().toCustomClass<c10d::Work>())
            work->wait();
    };
    std::move(computation).enqueue(stream);
    if (schema.returns().size() > 1)
        stack.push_back(arguments[0]);
    stack.emplace_back(c10::intrusive_ptr<c10d::Work>(c10::make_intrusive<FinishedWork>(arguments[0])));
}

} // namespace fusescope::virtual_gpu
