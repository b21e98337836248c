#include "core/optimizer/check/precision.h"

#include "core/ir/kinds.h"

#include <ATen/Context.h>

#include <mutex>

namespace fusescope::optimizer {
namespace {

// LibTorch's callbacks are plain functions, so what they share cannot be a member.
struct Watched {
    std::mutex mutex;
    bool hasTf32 = false;
    c10::ScalarType coarsest = at::kLong;
} watched;

bool mayUseTf32(std::string_view op) {
    if (op.find("cudnn_conv") != op.npos || op.find("cudnn_rnn") != op.npos ||
        ir::isAten(op, "convolution_backward"))
        return at::globalContext().allowTF32CuDNN();
    return op.ends_with("mm") && at::globalContext().allowTF32CuBLAS();
}

/// Inputs are enough: a tensor that no op reads is a result, whose own dtype is known.
std::unique_ptr<at::ObserverContext> noteInputs(const at::RecordFunction& op) {
    for (const c10::IValue& value : op.inputs()) {
        if (!value.isTensor() || !value.toTensor().defined())
            continue;
        const at::Tensor& tensor = value.toTensor();
        const std::lock_guard lock(watched.mutex);
        const bool isTf32 = watched.hasTf32 && tensor.is_cuda() && tensor.scalar_type() == at::kFloat &&
                            mayUseTf32(op.name());
        watched.coarsest = coarser(watched.coarsest, isTf32 ? at::kHalf : tensor.scalar_type());
    }
    return nullptr;
}

} // namespace

c10::ScalarType coarser(c10::ScalarType first, c10::ScalarType second) {
    if (c10::isFloat8Type(first) || c10::isFloat8Type(second))
        return at::kBFloat16;
    for (const c10::ScalarType type : {at::kBFloat16, at::kHalf, at::kFloat, at::kDouble})
        if (c10::toRealValueType(first) == type || c10::toRealValueType(second) == type)
            return type;
    return first;
}

PrecisionWatch::PrecisionWatch(bool hasTf32)
    : callback_(at::addThreadLocalCallback(
          at::RecordFunctionCallback(noteInputs).needsInputs(true).scopes({at::RecordScope::FUNCTION}))) {
    const std::lock_guard lock(watched.mutex);
    watched.hasTf32 = hasTf32;
    watched.coarsest = at::kLong;
}

PrecisionWatch::~PrecisionWatch() {
    at::removeCallback(callback_);
}

c10::ScalarType PrecisionWatch::coarsest() const {
    const std::lock_guard lock(watched.mutex);
    return watched.coarsest;
}

} // namespace fusescope::optimizer
