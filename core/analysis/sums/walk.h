#pragma once

#include "core/run/run.h"

#include <functional>

/// The one way in which the analysis reads events: in order of time, each with what lies around it, in memory
/// that does not grow with the run.
namespace fusescope::analysis {

/// An event as the walk shows it. Its pointers hold until the visit ends.
struct Seen {
    run::EventId id = 0;
    run::Event event;
    run::StepId step = 0; ///< The GPU's work is in the step that launched it.
    const Seen* parent = nullptr;
    const Seen* op =
        nullptr; ///< The innermost op around it, or its node's event where ops were not recorded.
    const Seen* atenOp = nullptr; ///< The outermost ATen op around it.
    ir::NodeId graph = 0;         ///< The node of the compiled graph's run that it is, or is in.
    bool inExecutor = false;      ///< These three say that it is, or is inside: a phase of the executor's,
    bool inNode = false;          ///< a node's event,
    bool inMatrixOp = false;      ///< a matmul or a convolution.

    /// The API call that made this kernel, copy or memset, if that is known.
    const Seen* launch() const {
        return parent != nullptr && parent->event.kind == run::EventKind::Api ? parent : nullptr;
    }
    /// The op that the program called.
    const Seen* outerOp() const { return atenOp != nullptr ? atenOp : op; }
};

/// Visits the events in the order of their starts, and then of their ids. With `isWanted`, it leaves out
/// whole pages of them.
void walkEvents(const run::Run& run, const std::function<void(const Seen&)>& visit,
                const std::function<bool(const run::Stretch&)>& isWanted = {});

} // namespace fusescope::analysis
