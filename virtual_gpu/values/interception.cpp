// Puts a kernel of ours in front of each op's CUDA kernel. It is registered for BackendSelect, the one
// dispatch key that every thread has and that lies below autograd, autocast and Python's modes. So all of
// those, and the compilers, see nothing but PyTorch's own CUDA backend.

#include "virtual_gpu/values/collectives.h"
#include "virtual_gpu/values/cuda_op.h"
#include "virtual_gpu/values/noted_op.h"
#include "virtual_gpu/values/sparse_op.h"

#include <c10/util/Exception.h>

#include <mutex>

namespace fusescope::virtual_gpu {
namespace {

using c10::DispatchKey;

constexpr std::array sparseKeys{DispatchKey::SparseCUDA, DispatchKey::SparseCsrCUDA};

bool isSparse(DispatchKey backend) {
    return std::ranges::count(sparseKeys, backend) > 0;
}

void interceptNewOps();

class Interceptor : public c10::OperatorKernel {
public:
    void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet keys, Values* stack) {
        interceptNewOps();
        keys = keys & c10::DispatchKeySet(c10::DispatchKeySet::FULL_AFTER, DispatchKey::BackendSelect);
        const auto arguments = c10::ArrayRef(*stack).slice(stack->size() - op.schema().arguments().size());
        if (isFactory_)
            keys =
                c10::DispatchKeySet(c10::computeDispatchKey(std::nullopt, std::nullopt, deviceIn(arguments)));
        const DispatchKey backend = keys.remove(DispatchKey::PythonDispatcher).highestPriorityTypeId();
        if (isSparse(backend) && op.hasKernelForDispatchKey(backend))
            return runSparse(op, keys, gpuIn(arguments), *stack);
        const bool isNested = backend == DispatchKey::NestedTensorCUDA;
        if (backend != DispatchKey::CUDA && !isNested)
            return op.redispatchBoxed(keys, stack);
        const c10::DeviceIndex device = gpuIn(arguments);
        const NotedOp noted(op, *stack);
        if (op.operator_name().name.starts_with("c10d::"))
            return runCollective(op, device, *stack);
        std::call_once(prepared_, [&] {
            cudaOp_.emplace(op, false);
            nestedOp_.emplace(op, true);
        });
        (isNested ? nestedOp_ : cudaOp_)->run(keys, device, *stack);
    }

    explicit Interceptor(bool isFactory) : isFactory_(isFactory) {}

private:
    static std::optional<c10::Device> deviceIn(c10::ArrayRef<c10::IValue> arguments) {
        const auto* found = std::ranges::find_if(arguments, &c10::IValue::isDevice);
        return found != arguments.end() ? std::optional(found->toDevice()) : std::nullopt;
    }

    /// -1 is the current one.
    static c10::DeviceIndex gpuIn(c10::ArrayRef<c10::IValue> arguments) {
        c10::DeviceIndex index = -1;
        for (const auto* argument = arguments.begin(); index < 0 && argument != arguments.end(); ++argument)
            forEachTensor(*argument, [&](const at::Tensor& tensor) {
                index = tensor.is_cuda() ? tensor.device().index() : index;
            });
        return index;
    }

    bool isFactory_;
    std::once_flag prepared_;
    std::optional<CudaOp> cudaOp_;
    std::optional<CudaOp> nestedOp_;
};

/// PyTorch warns when a kernel is replaced.
class Silence : public c10::WarningHandler {
    void process(const c10::Warning& /*warning*/) override {}
};

void intercept(const c10::OperatorName& name) {
    c10::Dispatcher& dispatcher = c10::Dispatcher::singleton();
    const std::optional<c10::OperatorHandle> op = dispatcher.findSchema(name);
    if (!op)
        return;
    // A composite op of ATen's, such as copy_, may launch without going through the dispatcher again.
    const auto hasKernel = [&](DispatchKey key) { return op->hasKernelForDispatchKey(key); };
    const bool mayLaunch =
        hasKernel(DispatchKey::CUDA) || hasKernel(DispatchKey::NestedTensorCUDA) ||
        std::ranges::any_of(sparseKeys, hasKernel) ||
        (name.name.starts_with("aten::") && hasKernel(DispatchKey::CompositeExplicitAutograd));
    const bool isView = std::ranges::any_of(op->schema().returns(), [](const c10::Argument& result) {
        return result.alias_info() != nullptr && !isWritten(result);
    });
    // Factories have a kernel under our key already. All but these two leave their values to other ops.
    const bool isFactory = op->hasKernelForDispatchKey(DispatchKey::BackendSelect);
    if (!mayLaunch || isView ||
        (isFactory && name.name != "aten::tril_indices" && name.name != "aten::triu_indices"))
        return;
    Silence silence;
    const c10::WarningUtils::WarningHandlerGuard quiet(&silence);
    static auto& registrations = *new std::vector<c10::RegistrationHandleRAII>;
    registrations.push_back(dispatcher.registerImpl(
        name, DispatchKey::BackendSelect,
        c10::KernelFunction::makeFromBoxedFunctor(std::make_unique<Interceptor>(isFactory)), std::nullopt,
        nullptr, "Fusescope's virtual GPU"));
}

/// The dispatcher tells of an extension's ops under its lock, and before they have kernels. So they wait here
/// until the next op runs.
struct NewOps {
    std::mutex mutex;
    std::vector<c10::OperatorName> names;
    std::atomic<bool> areWaiting = false;
};

NewOps& newOps() {
    static NewOps& ops = *new NewOps;
    return ops;
}

class NewOpListener : public c10::OpRegistrationListener {
    void onOperatorRegistered(const c10::OperatorHandle& op) override {
        const std::lock_guard lock(newOps().mutex);
        newOps().names.push_back(op.operator_name());
        newOps().areWaiting = true;
    }
    void onOperatorDeregistered(const c10::OperatorHandle& /*op*/) override {}
};

void interceptNewOps() {
    if (!newOps().areWaiting.load(std::memory_order_relaxed) || !newOps().areWaiting.exchange(false))
        return;
    static std::mutex registering;
    const std::lock_guard oneAtATime(registering);
    std::unique_lock lock(newOps().mutex);
    const std::vector<c10::OperatorName> names = std::exchange(newOps().names, {});
    lock.unlock();
    std::ranges::for_each(names, intercept);
}

[[gnu::constructor]] void interceptAllOps() {
    static const auto* const listening = new c10::RegistrationHandleRAII(
        c10::Dispatcher::singleton().addRegistrationListener(std::make_unique<NewOpListener>()));
    (void)listening;
    interceptNewOps();
}

} // namespace
} // namespace fusescope::virtual_gpu
