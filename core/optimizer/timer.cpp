#include "core/optimizer/timer.h"

#include "core/optimizer/executor/settings.h"
#include "core/optimizer/machine/cuda_graph.h"
#include "core/optimizer/machine/gpu.h"
#include "core/optimizer/model/values.h"
#include "core/profiler/clock.h"

namespace fusescope::optimizer {

struct Timer::State {
    explicit State(run::Settings chosen)
        : settings(std::move(chosen)), machine(chooseMachine(settings.device)), model(configured(), machine) {
    }

    const run::Settings& configured() {
        configureExecutor(settings, machine);
        return settings;
    }

    /// Returns the result, which a CUDA graph goes on writing to.
    jit::Stack call() const {
        jit::Stack stack = arguments;
        model.call(stack, [this](jit::Stack& values) { model.run(values); });
        return stack;
    }

    run::Settings settings;
    Machine machine;
    Model model;
    std::optional<std::string> spec;
    jit::Stack arguments;
    jit::Stack graphResult;
    std::optional<CudaGraph> graph;
};

Timer::Timer(const run::Settings& settings) : state_(std::make_unique<State>(settings)) {
    if (state_->model.variant().has("cuda-graph"))
        CudaGraph::prepare(state_->machine.index);
}

Timer::~Timer() = default;

std::vector<std::int64_t> Timer::time(const std::string& spec, int calls, bool isSettled) {
    State& state = *state_;
    if (std::exchange(state.spec, spec) != spec)
        state.arguments = makeArguments(state.model, spec, state.settings.seed + 1).stack;
    if (isSettled && !state.graph && state.model.variant().has("cuda-graph")) {
        state.model.clearGradients();
        state.graph.emplace([&] { state.graphResult = state.call(); });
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
