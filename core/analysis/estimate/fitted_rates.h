// bench/estimates/estimates.py writes this file. The rates of one GPU are fitted to NVIDIA's measurements in
// ai-dynamo/aiconfigurator. The others are fitted to the public traces that docs/estimates.md names.

#pragma once

#include "core/analysis/estimate/kernel_time.h"

namespace fusescope::analysis {

/// What a launch takes the host, in the trace where that is least.
inline constexpr double fittedLaunchNs = 3100;

inline constexpr auto fittedRates = std::to_array<FittedRates>({
    {"h100", KernelKind::Matmul, {5010, 0.805, 0.871, 83, 1.14}},
    {"h100", KernelKind::Attention, {13000, 0.491, 0.276, 40, 1.45}},
    {"h100", KernelKind::Collective, {4970, 1, 267, 0, 1.47}},
    {"h200", KernelKind::Matmul, {4980, 0.815, 0.813, 90, 1.14}},
    {"h200", KernelKind::Attention, {12870, 0.494, 0.201, 40, 1.45}},
    {"h200", KernelKind::Collective, {5000, 1, 273, 0, 1.47}},
    {"b200", KernelKind::Matmul, {4200, 0.706, 0.75, 177, 1.14}},
    {"b200", KernelKind::Attention, {12010, 0.346, 0.168, 40, 1.53}},
    {"b200", KernelKind::Collective, {7320, 1, 459, 0, 1.46}},
    {"a100-80gb", KernelKind::Matmul, {6190, 0.761, 0.709, 62, 1.14}},
    {"a100-80gb", KernelKind::Attention, {11080, 0.526, 0.276, 40, 1.44}},
    {"a100-80gb", KernelKind::FlashAttention, {11080, 0.526, 0.276, 40, 1.44}},
    {"a100-80gb", KernelKind::Collective, {7790, 1, 161, 0, 1.48}},
    {"l40s", KernelKind::Matmul, {3230, 0.6, 0.893, 45, 1.14}},
    {"l40s", KernelKind::Attention, {7430, 0.453, 0.57, 40, 1.44}},
    {"l40s", KernelKind::FlashAttention, {7430, 0.453, 0.57, 40, 1.44}},
    {"l40s", KernelKind::Collective, {5420, 1, 4.7, 0, 1.92}},
    {"", KernelKind::UnalignedMatmul, {5750, 0.27, 0.469, 40, 1.26}},
    {"", KernelKind::FloatMatmul, {3490, 0.697, 0.945, 23, 1.15}},
    {"", KernelKind::Convolution, {3620, 0.585, 0.602, 24, 1.3}},
    {"", KernelKind::FloatConvolution, {12950, 1, 0.666, 21, 1.72}},
    {"", KernelKind::FlashAttention, {8310, 0.35, 0.212, 40, 1.31}},
    {"", KernelKind::Elementwise, {1640, 7.61, 0.895, 0, 1.25}},
    {"", KernelKind::StridedElementwise, {3160, 8, 0.672, 0, 1.59}},
    {"", KernelKind::Reduction, {4980, 7.61, 0.485, 0, 1.63}},
    {"", KernelKind::Norm, {2910, 8, 0.387, 0, 1.17}},
    {"", KernelKind::BatchNorm, {2120, 8, 0.494, 0, 1.24}},
    {"", KernelKind::Softmax, {2980, 7.9, 0.697, 0, 1.66}},
    {"", KernelKind::Pooling, {3830, 8, 0.498, 0, 1.26}},
    {"", KernelKind::TritonPointwise, {1990, 7.61, 0.924, 0, 1.22}},
    {"", KernelKind::TritonReduction, {1890, 3.51, 0.852, 0, 1.44}},
    {"", KernelKind::PinnedCopy, {2240, 8, 0.929, 0, 1.41}},
    {"", KernelKind::PageableCopy, {1980, 8, 0.623, 0, 1.17}},
});

} // namespace fusescope::analysis
