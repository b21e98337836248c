#pragma once

#include "core/run/variant.h"

#include <torch/csrc/jit/api/module.h>

/// What each of run::allChanges() does to a model, its inputs and LibTorch. tests/capture/test_recipes.py
/// holds this to the lines that are printed.
namespace fusescope::optimizer {

namespace jit = torch::jit;

/// `plansForGpu` is for preview, where the CPU's own rewrites would give a plan that no GPU gets.
jit::Module transformed(jit::Module module, const run::Variant& variant, const std::string& method,
                        bool plansForGpu);

at::Tensor adaptedInput(const at::Tensor& tensor, const run::Variant& variant);

/// The variant's settings of LibTorch, for the length of a call with its backward pass.
class VariantModes {
public:
    explicit VariantModes(const run::Variant& variant);
    ~VariantModes();
    VariantModes(const VariantModes&) = delete;
    VariantModes& operator=(const VariantModes&) = delete;

private:
    bool tf32_;
    bool unoptimized_;
};

/// Autocast, if the variant has it. It is for the forward pass alone, as PyTorch advises.
class VariantAutocast {
public:
    VariantAutocast(const run::Variant& variant, c10::DeviceType device);
    ~VariantAutocast();
    VariantAutocast(const VariantAutocast&) = delete;
    VariantAutocast& operator=(const VariantAutocast&) = delete;

private:
    c10::DeviceType device_;
    bool isOn_;
};

} // namespace fusescope::optimizer
