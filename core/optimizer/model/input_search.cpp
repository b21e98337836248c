#include "core/optimizer/model/input_search.h"

#include "core/optimizer/executor/preview.h"
#include "core/optimizer/model/error_text.h"
#include "core/optimizer/model/input_guesses.h"
#include "core/optimizer/model/values.h"
#include "core/support/text.h"

#include <torch/csrc/jit/runtime/graph_executor.h>

namespace fusescope::optimizer {
namespace {

/// Lends the model copies of its attributes, and gives back the originals. Parameters and native objects,
/// which are large and which a forward pass leaves alone, are not copied.
class BorrowedState {
public:
    explicit BorrowedState(const jit::Module& root) {
        for (const jit::Module& module : root.modules()) {
            const auto object = module._ivalue();
            for (std::size_t slot = 0; slot < object->slots().size(); ++slot) {
                const c10::IValue value = object->getSlot(slot);
                originals_.push_back({object, slot, value});
                if (!module.type()->is_parameter(slot))
                    object->setSlot(slot, copyOf(value));
            }
        }
    }

    ~BorrowedState() {
        // Backwards, so that a module shared by two parents ends with its true original.
        for (auto original = originals_.rbegin(); original != originals_.rend(); ++original)
            original->object->setSlot(original->slot, original->value);
    }

    BorrowedState(const BorrowedState&) = delete;
    BorrowedState& operator=(const BorrowedState&) = delete;

private:
    struct Original {
        c10::intrusive_ptr<c10::ivalue::Object> object;
        std::size_t slot;
        c10::IValue value;
    };

    static c10::IValue copyOf(const c10::IValue& value) {
        if (value.isTensor()) {
            // Copy-on-write, so a large buffer that is only read costs nothing.
            const at::Tensor& tensor = value.toTensor();
            const bool isPlain =
                tensor.defined() && !tensor.requires_grad() && !tensor.is_quantized() && tensor.has_storage();
            return isPlain ? tensor._lazy_clone() : tensor;
        }
        if (value.isList()) {
            c10::impl::GenericList list = value.toList().copy();
            for (std::size_t index = 0; index < list.size(); ++index)
                list.set(index, copyOf(list.get(index)));
            return list;
        }
        if (value.isGenericDict()) {
            const c10::impl::GenericDict entries = value.toGenericDict().copy();
            for (const auto& entry : entries)
                entry.setValue(copyOf(entry.value()));
            return entries;
        }
        if (value.isObject() && !value.isModule() && !value.isCustomClass()) {
            const auto object = value.toObjectRef().copy();
            for (std::size_t slot = 0; slot < object->slots().size(); ++slot)
                object->setSlot(slot, copyOf(object->getSlot(slot)));
            return object;
        }
        return value;
    }

    std::vector<Original> originals_;
};

/// Empty if the call succeeds.
std::string tryInputs(const Model& model, const jit::Code& code, const std::string& spec) {
    try {
        Arguments arguments = makeArguments(model, spec, 0);
        const BorrowedState borrowed(model.module());
        jit::InterpreterState(code).run(arguments.stack);
        return {};
    } catch (const std::exception& error) {
        return errorText(error);
    }
}

} // namespace

Capture::ChosenInputs searchInputs(const Model& model,
                                   const std::function<void(const std::string&)>& progress) {
    const c10::NoGradGuard noGrad;
    const jit::GraphOptimizerEnabledGuard unoptimized(false);
    const std::shared_ptr<jit::Graph> graph = model.graph()->copy();
    if (model.device().is_cpu())
        Preview::placeOnHost(*graph);
    const jit::Code code(graph, "trial");

    const InputGuesses guesses = guessInputs(model);
    std::string firstError;
    for (const Capture::ChosenInputs& candidate : guesses.candidates) {
        progress(concat("Trying inputs ", candidate.spec));
        const std::string error = tryInputs(model, code, candidate.spec);
        if (error.empty())
            return {candidate.spec, candidate.reason + ". A trial run confirmed them."};
        if (firstError.empty())
            firstError = error;
    }

    std::vector<std::string> parameters;
    std::vector<std::string> required;
    for (const inputs::Slot& slot : model.slots()) {
        parameters.push_back(concat(slot.name, ": ", slot.type));
        if (!slot.hasDefault)
            required.push_back(slot.name);
    }
    const std::string& example = guesses.candidates.front().spec;
    if (required.empty())
        return {example, guesses.candidates.front().reason + '.'}; // The real call will show why it raises.
    throw UserError(concat(model.schema().name(), '(', join(parameters, ", "), ") needs a spec for ",
                           join(guesses.blind.empty() ? required : guesses.blind, ", "), ": none of ",
                           plural(std::ssize(guesses.candidates), "guess", "guesses"),
                           " ran. The likeliest,\n  --inputs ", shellQuote(example), "\nraised ", firstError,
                           "\nGive --inputs in that form, with this model's own shapes and values."));
}

} // namespace fusescope::optimizer
