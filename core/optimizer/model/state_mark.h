#pragma once

#include <torch/csrc/jit/api/module.h>

namespace fusescope::optimizer {

namespace jit = torch::jit;

/// Tells whether calls have changed a model's attributes, without copying any tensor. The graph alone cannot
/// tell: every batch norm has a branch that writes, which eval() never takes.
class StateMark {
public:
    explicit StateMark(const jit::Module& root) {
        c10::IValue(root._ivalue()).visit([&](const c10::IValue& value) {
            const bool isDefined = value.isTensor() && value.toTensor().defined();
            isOpaque_ = isOpaque_ || value.isCustomClass() || (isDefined && value.toTensor().is_inference());
            if (!isOpaque_)
                values_.emplace_back(value, isDefined ? value.toTensor()._version() : 0);
            return isOpaque_;
        });
    }

    bool isSameAs(const StateMark& other) const {
        return !isOpaque_ && !other.isOpaque_ &&
               std::ranges::equal(values_, other.values_, [](const auto& a, const auto& b) {
                   return a.first.isSameIdentity(b.first) && a.second == b.second;
               });
    }

private:
    /// Each with its count of writes in place, if it is a tensor. A strong reference would keep memory in
    /// use.
    std::vector<std::pair<c10::WeakIValue, std::int64_t>> values_;
    bool isOpaque_ = false; ///< Something in it can change without showing.
};

} // namespace fusescope::optimizer
