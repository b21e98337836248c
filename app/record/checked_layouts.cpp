// A build for a PyTorch whose layouts app/record/libtorch_layouts.h does not match fails here, as far as they
// are public.

#include "app/record/libtorch_layouts.h"

#include <ATen/core/List.h>
#include <ATen/record_function.h>
#include <torch/csrc/api/include/torch/version.h>

namespace fusescope::hooks::libtorch {

// Later versions are not trusted with these layouts at all.
#if TORCH_VERSION_MAJOR == 2 && TORCH_VERSION_MINOR <= 16
static_assert(sizeof(Value) == sizeof(c10::IValue));
static_assert(sizeof(Callback) == sizeof(at::RecordFunctionCallback));
static_assert(Callback::Scopes == static_cast<int>(at::RecordScope::NUM_SCOPES));
static_assert(Callback::BackwardFunction == static_cast<int>(at::RecordScope::BACKWARD_FUNCTION));
static_assert(sizeof(Device) == sizeof(c10::Device));
static_assert(sizeof(Storage) == sizeof(c10::intrusive_ptr_target) + sizeof(c10::DataPtr));
static_assert(sizeof(Range) <= sizeof(at::RecordFunction));
#endif

} // namespace fusescope::hooks::libtorch
