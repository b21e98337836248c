#include "core/optimizer/model/input_search.h"

#include "core/optimizer/executor/preview.h"
#include "core/optimizer/graphs/walk.h"
#include "core/optimizer/model/error_text.h"
#include "core/optimizer/model/input_guesses.h"
#include "core/optimizer/model/values.h"
#include "core/support/text.h"

#include <torch/csrc/jit/ir/alias_analysis.h>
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
        if (value.isTensor())
            return value.toTensor().defined() ? value.toTensor().clone() : value;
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

bool mayChangeState(const std::shared_ptr<jit::Graph>& graph) {
    const jit::AliasDb aliases(graph);
    return std::ranges::any_of(allNodes(*graph->block()), [&](const jit::Node* node) {
        return node->kind() == c10::prim::SetAttr || node->kind() == c10::prim::CallMethod ||
               (node->kind() == c10::prim::GetAttr && aliases.hasWriters(node->output()));
    });
}

/// A call through an interface reaches a method's own executor. A function keeps the graph that it first
/// prepared, so that must happen with optimization on, or the real calls would get another plan.
void prepareInterfaceCalls(const Model& model, jit::Graph& graph) {
    std::set<std::string> called;
    forEachNode(*graph.block(), [&](const jit::Node& node) {
        if (node.kind() == c10::prim::CallMethod)
            called.insert(node.s(c10::attr::name));
    });
    for (const std::string& name : called)
        for (const auto& module : model.module().named_modules())
            if (auto method = module.value.find_method(name); method && !module.name.empty())
                method->get_executor();
}

/// Empty if the call succeeds.
std::string tryInputs(const Model& model, const jit::Code& code, bool isStateful, const std::string& spec) {
    try {
        Arguments arguments = makeArguments(model, spec, 0);
        std::optional<BorrowedState> borrowed;
        if (isStateful)
            borrowed.emplace(model.module());
        const jit::GraphOptimizerEnabledGuard unprofiled(false);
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
    const std::shared_ptr<jit::Graph> graph = model.flatGraph();
    prepareInterfaceCalls(model, *graph);
    if (model.device().is_cpu())
        Preview::placeOnHost(*graph);
    const jit::Code code(graph, "trial");
    const bool isStateful = mayChangeState(graph);

    const InputGuesses guesses = guessInputs(model);
    std::string firstError;
    for (const Capture::ChosenInputs& candidate : guesses.candidates) {
        progress(concat("Trying inputs ", candidate.spec));
        const std::string error = tryInputs(model, code, isStateful, candidate.spec);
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
