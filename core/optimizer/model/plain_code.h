#pragma once

#include "core/optimizer/model/model.h"

#include <torch/csrc/jit/runtime/interpreter.h>

namespace fusescope::optimizer {

/// The method op by op, with no passes. It never reaches the method's executor, so that profiles nothing.
class PlainCode {
public:
    explicit PlainCode(const Model& model) : PlainCode(model, model.flatGraph()) {}
    /// Runs another graph of the same signature.
    PlainCode(const Model& model, const std::shared_ptr<jit::Graph>& graph);

    void run(jit::Stack& stack) const;
    /// Whether a call may change the module's attributes.
    bool isStateful() const { return isStateful_; }

private:
    jit::Code code_;
    bool isStateful_;
};

} // namespace fusescope::optimizer
