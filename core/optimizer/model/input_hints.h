#pragma once

#include "core/optimizer/model/model.h"

namespace fusescope::optimizer {

struct PartHint;

/// What an argument's first users ask of it.
struct InputHint {
    enum class Use { Unknown, Convolution, Features, Sequence, State, Tokens, Lengths };

    Use use = Use::Unknown;
    std::int64_t size = 0; ///< Channels, features, the vocabulary, or for lengths the batch's dimension.
    int spatialDims = 0;
    c10::ScalarType dtype = at::kFloat;
    std::string evidence; ///< "it feeds a convolution of 3 channels"
    /// For containers: the dictionary keys or positions that the code reads, and what becomes of each.
    std::vector<PartHint> parts;
};

struct PartHint {
    c10::IValue key;
    InputHint hint;
};

struct InputHints {
    std::vector<InputHint> arguments;       ///< Without `self`.
    std::vector<std::int64_t> checkedSizes; ///< Constants that the code compares some size with.
};

InputHints findInputHints(const Model& model);

} // namespace fusescope::optimizer
