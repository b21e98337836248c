#pragma once

#include "core/inputs/spec.h"
#include "core/optimizer/machine/machine.h"
#include "core/optimizer/model/placement.h"
#include "core/run/request.h"
#include "core/run/variant.h"

namespace fusescope::optimizer {

/// A loaded TorchScript file and the one method that will be called.
class Model {
public:
    /// Throws UserError.
    Model(const run::Settings& settings, const Machine& machine);

    /// Fills in the run's name, methods and modules, and what its environment says of the model.
    void describe(run::Run& run) const;

    const std::string& path() const { return path_; }
    c10::Device device() const { return device_; }
    const run::Variant& variant() const { return variant_; }
    /// The method calls autograd itself, as for forces or saliency, so it always runs in grad mode.
    bool differentiates() const { return differentiates_; }
    const jit::Module& module() const { return module_; }
    const c10::FunctionSchema& schema() const { return method_.function().getSchema(); }
    /// The method's own graph, from which its executor is made at the first call.
    std::shared_ptr<jit::Graph> graph() const { return method_.graph(); }
    /// A copy with forks inlined too and mobile ops unpacked, to read or to try inputs on.
    std::shared_ptr<jit::Graph> flatGraph() const;
    std::vector<inputs::Slot> slots() const;
    /// Whether that part of the arguments must stay on the host when the rest is on a GPU.
    bool needsOnHost(const ArgumentPath& part) const;

    /// The first of the method's bundled input sets, if it has any.
    std::optional<std::vector<c10::IValue>> bundledInputs() const;

    /// Replaces `self` and the arguments with the result.
    void run(jit::Stack& stack) const { method_.function().run(stack); }
    /// A plain sum has no gradient through a softmax or a norm, so a check gives each element its own weight.
    enum class Loss { Sum, Weighted };
    /// One whole call: `forward` in the variant's modes, then with --backward a backward pass from the sum of
    /// its outputs.
    void call(jit::Stack& stack, const std::function<void(jit::Stack&)>& forward,
              Loss kind = Loss::Sum) const;
    void clearGradients() const;

private:
    std::string path_;
    c10::Device device_;
    run::Variant variant_;
    bool backward_;
    bool differentiates_ = false;
    bool plansForGpu_;
    jit::Module module_;
    jit::Method method_;
    mutable std::optional<ArgumentPaths> hostParts_; ///< Found when first asked for.
};

} // namespace fusescope::optimizer
