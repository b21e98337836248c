#pragma once

#include "core/ir/program.h"

#include <string_view>

namespace fusescope::ir {

/// What was different in a call that failed a guard. Each has advice of its own.
enum class Differs {
    Size,
    SizeRange,  ///< A symbolic size left the bounds that the plan was made for.
    EqualSizes, ///< Two sizes were the same by chance.
    Rank,
    Stride,
    View, ///< A tensor was a view of another, and is not.
    Dtype,
    Device,
    RequiresGrad,
    Subclass,
    Aliasing,
    Mode, ///< Grad mode, autocast, inference mode, the default device and the like.
    Training,
    Number,
    Value,
    Presence, ///< Something was None and is not, or the other way round.
    Length,
    Keys,
    Attribute,
    Type,
    Function,
    Object,
    Backend,
    Other,
};

/// What a guard of Dynamo's wanted, read from the text that it fails with.
struct FailedGuard {
    Differs differs = Differs::Other;
    std::string subject;     ///< In the user's names: "size 0 of x", "the dtype of x", "self.layers[0].n"
    std::string expected;    ///< Empty where the guard only knows that something changed.
    std::string actual;      ///< Empty where the text does not say.
    std::string variable;    ///< The tensor, where the subject is a size or a stride.
    bool isRelation = false; ///< It ties the subject to other sizes, so either side may be what changed.

    /// As in run::GuardOutcome.
    const char* property() const;
};

FailedGuard readFailedGuard(std::string_view text);

/// Rewrites the expression from Dynamo's whole line: without the comment, and with L['x'] as x.
void tidyGuard(Guard& guard);

} // namespace fusescope::ir
