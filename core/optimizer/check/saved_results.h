#pragma once

#include "core/optimizer/check/results.h"

/// Results exchanged with another runtime. Both throw UserError.
namespace fusescope::optimizer {

/// A `.npy` file, what `torch.save` wrote, or a folder of `output_0.npy`, `output_1.npy` and so on.
Leaves loadOutputs(const std::string& path);

/// Writes the tensors among `leaves` as `STEM_0.npy`, `STEM_1.npy` and so on, in place of any earlier ones.
void saveLeaves(const Leaves& leaves, const std::string& folder, std::string_view stem);

} // namespace fusescope::optimizer
