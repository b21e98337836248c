#pragma once

#include "core/optimizer/check/checks.h"
#include "core/optimizer/check/results.h"
#include "core/optimizer/executor/plan_recorder.h"
#include "core/optimizer/model/plain_code.h"
#include "core/optimizer/model/values.h"

namespace fusescope::optimizer {

/// Sets an optimized model's results beside the same model's, op by op, and finds what is to blame.
class Checker {
public:
    using Forward = std::function<void(jit::Stack&)>;

    struct Subject {
        const run::Settings& settings;
        const Machine& machine;
        const Model& model;
        const ir::Program& program;
        CallTally& tally;
        Forward optimized;
        PlanRecorder& plans;
        std::function<void(const std::string&)> progress;
    };

    explicit Checker(Subject subject) : subject_(std::move(subject)), plain_(subject_.model) {
        subject_.plans.keepEarlyPasses();
    }

    bool isStateful() const { return plain_.isStateful(); }
    Verdict verify(const Checks& checks);
    Verdict measureError(const std::vector<std::string>& calls);

private:
    struct Results {
        Leaves inputs;
        Leaves outputs;
        Leaves gradients;
        Leaves state;            ///< The inputs and the module's own tensors, after the call.
        bool hasWritten = false; ///< To one of those, something other than zeros and NaN.

        /// The gradients, or else the outputs and the state.
        Leaves of(bool gradient) const;
        /// Why they could show no difference, such as "all zeros". Empty if they could.
        std::string_view blankness() const;
        /// As largestDifference() gives it.
        double errorFrom(const Results& reference) const;
    };

    /// The inputs of the call with that number.
    jit::Stack argumentsFor(const Model& model, const std::string& spec, run::CallId number) const;
    /// What a call with these arguments has left behind.
    Results collect(const Model& model, const jit::Stack& arguments, const c10::IValue& returned) const;
    Results callWith(const Model& model, const Forward& forward, const jit::Stack& arguments,
                     std::uint64_t randomState) const;
    /// One call, with the inputs and the random state that its number gives.
    Results call(const Model& model, const Forward& forward, const std::string& spec, run::CallId number,
                 std::uint64_t otherRandomState = 0) const;
    /// The same on the subject, leaving its state as it was.
    Results trial(const Forward& forward, const std::string& spec, run::CallId number,
                  std::uint64_t otherRandomState = 0) const;
    /// Op by op in float64, leaving the subject as it was. Empty if the model cannot run so.
    Results exactTrial(const std::string& spec, run::CallId number) const;
    /// Takes the plan through these calls quickly, with no group fused and no state changed.
    void warmUp(const std::vector<std::string>& calls);

    void compareCalls(const Checks& checks, Verdict& verdict);
    /// Whether some group's own results differ, and not only what later ops make of its last bits.
    bool anyGroupErrs(const std::string& spec, run::CallId number, c10::ScalarType computedIn) const;
    /// Returns why the difference is no fault, or nothing if it is one.
    std::string blame(const std::string& spec, run::Mismatch& mismatch);
    /// The first pass after which the plan's graph `differs` when it runs op by op, or nothing.
    std::string firstWrongPass(const std::function<bool(const Forward&)>& differs) const;
    void exchange(const Checks& checks, Verdict& verdict);

    /// In replays.cpp.
    void checkReplays(const std::string& spec, Verdict& verdict);

    Subject subject_;
    PlainCode plain_;
};

} // namespace fusescope::optimizer
