#pragma once

#include "core/inputs/variant.h"

#include <torch/csrc/jit/api/module.h>

/// What each of inputs::allChanges() does to a model, its inputs and LibTorch.
namespace fusescope::optimizer {

namespace jit = torch::jit;

/// `plansForGpu` is for preview, where the CPU's own rewrites would give a plan that no GPU gets.
jit::Module transformed(jit::Module module, const inputs::Variant& variant, const std::string& method,
                        bool plansForGpu);

at::Tensor adaptedInput(const at::Tensor& tensor, const inputs::Variant& variant);

/// The variant's modes, for this thread and for the length of a call.
class VariantModes {
public:
    VariantModes(const inputs::Variant& variant, c10::DeviceType device);
    ~VariantModes();
    VariantModes(const VariantModes&) = delete;
    VariantModes& operator=(const VariantModes&) = delete;

private:
    c10::DeviceType device_;
    bool autocast_;
    bool tf32_;
    bool unoptimized_;
};

} // namespace fusescope::optimizer
