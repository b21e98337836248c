#pragma once

#include <torch/csrc/jit/api/module.h>

namespace fusescope::optimizer {

namespace jit = torch::jit;

/// Copies of a model's attributes. Parameters and native objects, which are large and which a forward pass
/// leaves alone, are not copied.
class StateCopy {
public:
    struct Slot {
        c10::intrusive_ptr<c10::ivalue::Object> object;
        std::size_t index;
        c10::IValue value;
    };

    /// It is empty for a model that is not stateful.
    StateCopy(const jit::Module& root, bool isStateful) {
        if (!isStateful)
            return;
        for (const jit::Module& module : root.modules()) {
            const auto object = module._ivalue();
            for (std::size_t slot = 0; slot < object->slots().size(); ++slot) {
                const c10::IValue& value = object->getSlot(slot);
                slots.push_back({object, slot, module.type()->is_parameter(slot) ? value : copyOf(value)});
            }
        }
    }

    std::vector<Slot> slots;

private:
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
};

/// Lends the model copies of its attributes, and gives back the originals.
class BorrowedState {
public:
    BorrowedState(const jit::Module& root, bool isStateful) : BorrowedState(StateCopy(root, isStateful)) {}
    explicit BorrowedState(const StateCopy& lent) {
        for (const auto& [object, index, value] : lent.slots) {
            originals_.push_back({object, index, object->getSlot(index)});
            object->setSlot(index, value);
        }
    }

    ~BorrowedState() {
        // Backwards, so that a module shared by two parents ends with its true original.
        for (auto original = originals_.rbegin(); original != originals_.rend(); ++original)
            original->object->setSlot(original->index, original->value);
    }

    BorrowedState(const BorrowedState&) = delete;
    BorrowedState& operator=(const BorrowedState&) = delete;

private:
    std::vector<StateCopy::Slot> originals_;
};

} // namespace fusescope::optimizer
