#pragma once

#include <torch/csrc/jit/api/module.h>

namespace fusescope::optimizer {

namespace jit = torch::jit;

/// Lends the model copies of its attributes, and gives back the originals. Parameters and native objects,
/// which are large and which a forward pass leaves alone, are not copied.
class BorrowedState {
public:
    /// Does nothing for a model that is not stateful.
    BorrowedState(const jit::Module& root, bool isStateful) {
        if (!isStateful)
            return;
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

} // namespace fusescope::optimizer
