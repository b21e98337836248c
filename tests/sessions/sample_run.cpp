#include "tests/sessions/sample_run.h"

#include "core/profiler/trace_builder.h"
#include "tests/support/program_builder.h"

namespace fusescope::testing {

using namespace run;

namespace {

void addTrace(Trace& trace, ir::NodeId group) {
    trace.calls.add({.inputs = "f32[2,4]", .start = 0, .end = 900, .profiled = true});
    trace.calls.add({"f32[2,4]", 1000, 9000, 3000, 2000, 500, false, true, 1, 1});
    trace.calls.add({.inputs = "f32[3,4]", .start = 10'000, .end = 11'000});
    trace.guardOutcomes.add({2, 1, 1, 0});
    trace.guardOutcomes.add({3, 1, 0, 1, 0, "shape", "[2, 4]", "[3, 4]", "Float(3, 4)"});
    trace.gpus.add({0, "Test GPU", 9, 0, 132, 2048, 65536, 233472, 80'000'000'000});
    trace.kernels.add({"fused_sin_add", "none"});
    trace.peaks.add({"memory", 1e12});
    trace.memory.add({7000, 0, 512});

    profiler::TraceBuilder builder(trace);
    const TrackId thread = builder.track({TrackKind::Thread, 100, 101, "main"});
    const TrackId stream = builder.track({TrackKind::Stream, 0, 7, "Stream 7"});
    const Id launch = builder.launch({{2, 1, 1}, {512, 1, 1}, 16, 64});
    trace.events.add(
        {7000, 8000, 0, group, 2, builder.name("prim::TensorExprGroup"), thread, 0, EventKind::Node});
    trace.events.add({7100, 7900, 1, group, 2, builder.name("fused_sin_add"), thread, 0, EventKind::Op});
    trace.events.add({7200, 7300, 2, group, 2, builder.name("cuLaunchKernel"), thread, 0, EventKind::Api});
    trace.events.add(
        {7400, 8401, 3, group, 2, builder.name("fused_sin_add"), stream, launch, EventKind::Kernel});
    trace.events.add(
        {10'100, 10'400, 0, 0, 3, builder.name("=cmd|\"a,b\"\x1b[2J"), thread, 0, EventKind::Op});
}

} // namespace

Run sampleRun() {
    Run run{.name = "modèle '1'.pt",
            .frontend = Frontend::TorchScript,
            .device = Device::Cuda,
            .gpuMeasured = true,
            .outcome = Outcome::Completed};
    run.setup.torch = "2.11.0";
    run.setup.method = "forward";
    run.environment = {{"torch", "2.11.0"}, {"method", "forward"}};
    run.warnings.add("A warning; DROP TABLE runs; --");
    run.methods.add({"forward", {{"x", "Tensor", ""}, {"mode", "str", "\"a\\b\""}}, "Tensor"});
    run.program = fusedProgram().program;
    ir::Group& group = run.program.groups[1];
    group.source = "extern \"C\" __global__ void fused_sin_add() {}\n";
    run.program.builds.add({1, "sm_90", std::string("ptx\0more", 8), 16, 4, ""});
    run.program.refusals.add({1, group.node, "in-place", "It writes to its input."});
    run.program.breaks.add({.plan = 1, .kind = "Failed to trace builtin operator"});
    addTrace(run.trace, group.node);
    run.mismatches.add({2, true, "the gradient of x", "fusion group", 1, "[0] is NaN, not 0."});
    run.defects.add({"nan", 2, group.node, 1, 0, "toy::double", "It is given an infinity."});
    run.measurements.add({9'000'000'000, {5'000'000'000, 7}, 0.25});
    run.notes.add({group.node, 0, 0, "Why <b>here</b>?"});
    run.selections.add({1, group.node, 1, 1, 10, 20});
    return run;
}

} // namespace fusescope::testing
