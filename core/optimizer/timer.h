#pragma once

#include "core/run/request.h"

#include <memory>

namespace fusescope::optimizer {

/// Calls a model with nothing watching it, so that its times are those of plain LibTorch.
class Timer {
public:
    /// Throws UserError.
    explicit Timer(const run::Settings& settings);
    ~Timer();

    /// Each call's nanoseconds, up to when the device is done. The cuda-graph variant is captured the first
    /// time that `isSettled` is true, and replayed from then on. Throws what the model raises.
    std::vector<std::int64_t> time(const std::string& spec, int calls, bool isSettled);

private:
    struct State;
    std::unique_ptr<State> state_;
};

} // namespace fusescope::optimizer
