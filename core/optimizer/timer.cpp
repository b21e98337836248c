#include "core/optimizer/timer.h"

#include "core/optimizer/executor/settings.h"
#include "core/optimizer/model/values.h"
#include "core/profiler/clock.h"

#include <ATen/cuda/CUDAGraph.h>
#include <c10/cuda/CUDAStream.h>

namespace fusescope::optimizer {

struct Timer::State {
    explicit State(inputs::CaptureSettings chosen)
        : settings(std::move(chosen)), machine(chooseMachine(settings.device)), model(configured(), machine) {
    }

    const inputs::CaptureSettings& configured() {
        configureExecutor(settings, machine);
        return settings;
    }

    /// Returns the result, which a CUDA graph goes on writing to.
    jit::Stack call() const {
        jit::Stack stack = arguments;
        model.call(stack, [this](jit::Stack& values) { model.run(values); });
        return stack;
    }

    inputs::CaptureSettings settings;
    Machine machine;
    Model model;
    std::optional<std::string> spec;
    jit::Stack arguments;
    jit::Stack graphResult;
    std::optional<at::cuda::CUDAGraph> graph;
};

Timer::Timer(const inputs::CaptureSettings& settings) : state_(std::make_unique<State>(settings)) {
    // The default stream cannot be captured, and libraries keep workspaces by stream, so warm up on the other
    // too.
    if (state_->model.variant().has("cuda-graph"))
        c10::cuda::setCurrentCUDAStream(c10::cuda::getStreamFromPool(false, state_->machine.index));
}

Timer::~Timer() = default;

std::vector<std::int64_t> Timer::time(const std::string& spec, int calls, bool isSettled) {
    State& state = *state_;
    if (std::exchange(state.spec, spec) != spec)
        state.arguments = makeArguments(state.model, spec, state.settings.seed + 1).stack;
    if (isSettled && !state.graph && state.model.variant().has("cuda-graph")) {
        state.model.clearGradients();
        synchronize(state.machine);
        state.graph.emplace().capture_begin();
        state.graphResult = state.call();
        state.graph->capture_end();
    }
    std::vector<std::int64_t> times;
    for (int made = 0; made < calls; ++made) {
        if (state.settings.backward && !state.graph)
            state.model.clearGradients();
        synchronize(state.machine);
        const std::int64_t start = profiler::nowNs();
        if (state.graph)
            state.graph->replay();
        else
            state.call();
        synchronize(state.machine);
        times.push_back(profiler::nowNs() - start);
    }
    return times;
}

} // namespace fusescope::optimizer
