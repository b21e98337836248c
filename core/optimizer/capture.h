#pragma once

#include "core/optimizer/check/checks.h"
#include "core/optimizer/model/chosen_inputs.h"
#include "core/run/request.h"
#include "core/run/run.h"

#include <functional>
#include <memory>

namespace fusescope::optimizer {

/// One model under one set of settings. These are global to LibTorch, so a process has only one.
class Capture {
public:
    /// To check results, preview runs groups fused on the CPU. To record, it runs them op by op.
    enum class Purpose { Record, Check };

    struct Listener {
        std::function<void(const std::string&)> progress;
        /// The run is whole as it stands: after loading, after each plan and call, and at the end.
        std::function<void(const run::Run&)> commit;
    };

    /// Loads the model and records its saved graph. Throws UserError.
    Capture(const run::Settings& settings, Listener listener, Purpose purpose);
    ~Capture();

    /// Finds inputs that the method accepts. Throws UserError that says what to give instead.
    ChosenInputs chooseInputs();
    /// Throws UserError if a call with these inputs could not even start.
    void check(const std::string& spec);
    /// If the model raises, the call and the run say so. Its ops are recorded if `inFullEvery` divides its
    /// number.
    const run::Call& call(const std::string& spec, int inFullEvery);
    void finish();

    /// After finish(), repeats some of the optimized calls beside the unoptimized graph, and returns how many
    /// agree. It is 0 if any is in doubt, or if a repeat might not do what the recorded call did. Only
    /// verify() can tell then. It throws what the model raises.
    int recheck();

    /// In place of call(), for a capture of their own whose groups really run fused. They throw what the
    /// model raises.
    Verdict verify(const Checks& checks);
    /// After these calls, how far the variant's results are from the unoptimized model's. A CUDA graph that
    /// does not repeat the model faithfully is a mismatch.
    Verdict measureError(const std::vector<std::string>& calls);

private:
    struct State;
    std::unique_ptr<State> state_;
};

} // namespace fusescope::optimizer
