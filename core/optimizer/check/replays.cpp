// Whether a CUDA graph repeats the model faithfully.
//
// A graph holds the work that one stream was given during one call. Work from another thread is missing from
// it, and whatever the host computed is frozen into it. Neither shows in a replay of the very call that was
// recorded. So the graph is replayed on several new inputs in a row, beside real calls on the same inputs
// from the same state.

#include "core/optimizer/check/checker.h"

#include "core/optimizer/machine/cuda_graph.h"
#include "core/optimizer/model/borrowed_state.h"
#include "core/optimizer/model/error_text.h"
#include "core/support/text.h"

#include <ATen/Context.h>

namespace fusescope::optimizer {
namespace {

constexpr int replayCount = 3;

std::vector<at::Tensor> tensorsIn(const jit::Stack& arguments) {
    std::vector<at::Tensor> tensors;
    for (const c10::IValue& argument : c10::ArrayRef(arguments).slice(1))
        argument.visit([&](const c10::IValue& part) {
            if (part.isTensor() && part.toTensor().defined())
                tensors.push_back(part.toTensor());
            return false;
        });
    return tensors;
}

/// A file or a constant gives the same values to every call. These changes keep them within their range, and
/// leave vectors of integers alone, since lengths and offsets must keep their order.
void makeDifferent(const jit::Stack& arguments, const jit::Stack& recorded, int replay) {
    const c10::NoGradGuard noGrad;
    const std::vector<at::Tensor> earlier = tensorsIn(recorded);
    for (std::size_t index = 0; const at::Tensor& tensor : tensorsIn(arguments)) {
        if (!tensor.equal(earlier[index++]))
            continue;
        if (tensor.is_floating_point())
            tensor.mul_(1.0 / (1 + replay));
        else if (tensor.dim() >= 2)
            tensor.copy_(tensor.roll(replay, -1));
    }
}

void copyValues(const jit::Stack& from, const jit::Stack& to) {
    const c10::NoGradGuard noGrad;
    const std::vector<at::Tensor> sources = tensorsIn(from);
    for (std::size_t index = 0; const at::Tensor& tensor : tensorsIn(to))
        tensor.copy_(sources[index++]);
}

} // namespace

void Checker::checkReplays(const std::string& spec, Verdict& verdict) {
    const Model& model = subject_.model;
    const jit::Stack recorded = argumentsFor(model, spec, 0);
    const auto argumentsOf = [&](int replay) {
        jit::Stack arguments = argumentsFor(model, spec, replay);
        makeDifferent(arguments, argumentsFor(model, spec, 0), replay);
        return arguments;
    };
    std::vector<Results> called;
    {
        const BorrowedState borrowed(model.module(), plain_.isStateful());
        for (int replay = 1; replay <= replayCount; ++replay)
            called.push_back(callWith(model, subject_.optimized, argumentsOf(replay), replay));
    }

    const BorrowedState borrowed(model.module(), plain_.isStateful());
    model.clearGradients();
    jit::Stack returned = recorded;
    std::optional<CudaGraph> graph;
    try {
        graph.emplace([&] { model.call(returned, subject_.optimized, Model::Loss::Weighted); });
    } catch (const std::exception& error) {
        throw UserError(
            concat("A call cannot be recorded as a CUDA graph, most often because it waits for the GPU, as "
                   ".item() and nonzero do. ",
                   split(errorText(error), '\n').front()));
    }
    for (int replay = 1; replay <= replayCount; ++replay) {
        copyValues(argumentsOf(replay), recorded);
        at::manual_seed(subject_.settings.seed + replay);
        graph->replay();
        const Results actual = collect(model, recorded, returned.back());
        const Results& wanted = called[replay - 1];
        if (verdict.largestError >= 0)
            verdict.largestError = std::max(verdict.largestError, actual.errorFrom(wanted));
        for (const bool gradient : {false, true})
            if (const auto difference = firstDifference(
                    actual.of(gradient), gradient ? wanted.gradients : wanted.outputs, Reference::Called);
                difference && verdict.mismatches.empty())
                verdict.mismatches.push_back(
                    difference->describe({.gradient = gradient, .stage = "CUDA graph"}));
    }
}

} // namespace fusescope::optimizer
