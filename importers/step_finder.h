#pragma once

#include "core/run/trace.h"
#include "importers/op_arguments.h"

namespace fusescope::importers {

/// Finds the steps of a trace that marks none, by what repeats in it.
class StepFinder {
public:
    /// Takes the host's ops and ranges in any order. An op has its row of the arguments as its `launch`.
    void add(const run::Event& event, std::string_view name);
    /// None where nothing tells them.
    std::vector<run::Call> steps(const ArgumentTable& arguments);

private:
    enum class Role { Unknown, Ignored, Op, Embedding, Module, Optimizer };
    struct Repeats {
        Role role = Role::Unknown;
        std::int64_t count = 0;
        std::int64_t totalNs = 0;
        std::vector<std::int64_t> times; ///< Empty once it is too common to keep.
    };

    const Repeats* most(Role role, std::int64_t Repeats::*measure) const;
    std::vector<run::Call> byTokens(const ArgumentTable& arguments) const;
    std::vector<std::int64_t> byRarestOp() const;

    std::vector<Repeats> byName_;
    std::vector<std::pair<std::int64_t, Id>> embeddings_;
    std::int64_t kept_ = 0;
    std::int64_t firstOp_ = INT64_MAX;
    std::int64_t lastOp_ = INT64_MIN;
};

} // namespace fusescope::importers
