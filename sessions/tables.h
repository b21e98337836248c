#pragma once

#include "core/run/run.h"
#include "sessions/program_tables.h"

/// The one description of the session's tables, from which it is created, written, read and validated.
/// To store a new field, add its line here and its name to docs/session-format.md.
namespace fusescope::sessions::format {

/// The rows that an event may name.
struct EventLimits {
    Reference names, tracks, nodes, calls, launches;
};
inline EventLimits limitsOf(const run::Trace& trace, const ir::Program& program) {
    return {required(trace.names), required(trace.tracks), optional(program.nodes), optional(trace.calls),
            optional(trace.launches)};
}

template <class Columns, class Row>
void describeEvent(Columns& column, Row& row, const EventLimits& limits) {
    column("kind", row.kind);
    column("start_ns", row.start, Signed{});
    column("end_ns", row.end, Signed{});
    column("name_id", row.name, limits.names);
    column("track_id", row.track, limits.tracks);
    column("parent_id", row.parent, earlier);
    column("node_id", row.node, limits.nodes);
    column("call_id", row.call, limits.calls);
    column("launch_id", row.launch, limits.launches);
}

template <class Columns, class Row>
void describeMemorySample(Columns& column, Row& row) {
    column("time_ns", row.time, Signed{});
    column("device", row.device);
    column("bytes", row.bytes, Signed{});
}

/// The columns of `runs`, after its id.
template <class Columns, class Run>
void describeRun(Columns& column, Run& run) {
    column("name", run.name);
    column("device", run.device);
    column("gpu_measured", run.gpuMeasured);
    column("outcome", run.outcome);
    column("error", run.error);
    column("failed_node_id", run.failedNode, optional(run.program.nodes));
    column("frontend", run.frontend);
    column("origin", run.origin);
    column("process", run.process, Amount{});
    column("variant", run.setup.variant);
    column("backward", run.setup.backward);
    column("grad_mode", run.setup.gradMode);
    column("nodes_only", run.setup.nodesOnly);
    column("bailouts", run.setup.bailouts);
    column("traced", run.setup.traced);
    column("traced_batch", run.setup.tracedBatch, Amount{});
    column("startup_ns", run.startupNs, Amount{});
    column("raises_unless", run.workingVariant);
    column("redacted", run.redacted);
    column("label", run.label);
    column("printed", run.setup.printed);
    column("rank", run.rank);
    column("world_size", run.worldSize, Amount{});
    column("clock_start_ns", run.clockStartNs);
    column("torch", run.setup.torch);
    column("python", run.setup.python);
    column("model_path", run.setup.modelPath);
    column("model_entry", run.setup.modelEntry);
    column("model_hash", run.setup.modelHash);
    column("method", run.setup.method);
    column("libraries", run.setup.libraries);
    column("traffic", run.setup.traffic);
    column("seed", run.setup.seed);
    column("applied", run.setup.applied);
    column("converted_by", run.setup.convertedBy);
    column("strategy", run.setup.strategy);
    column("profiled_runs", run.setup.profiledRuns);
    column("backend", run.setup.backend);
    column("mode", run.setup.mode);
    column("dynamic", run.setup.dynamic);
    column("full_graph", run.setup.fullGraph);
    column("config", run.setup.config);
    column("is_try", run.setup.isTry);
    column("compiler", run.setup.compiler);
    column("virtual_gpu", run.setup.virtualGpu);
    column("no_values", run.setup.noValues);
    column("asks_to_verify", run.setup.asksToVerify);
}

template <class Columns, class Row>
void describeOutcome(Columns& column, Row& row, Reference calls, Reference guards, Reference plans) {
    column("call_id", row.call, calls);
    column("guard_id", row.guard, guards);
    column("passes", row.passes, Amount{});
    column("failures", row.failures, Amount{});
    column("input", row.input, Amount{});
    column("property", row.property);
    column("expected", row.expected);
    column("actual", row.actual);
    column("actual_type", row.actualType);
    column("recompiled_id", row.recompiled, plans);
}

template <class Trace, class Visit>
void forEachTraceTable(Trace& trace, const ir::Program& program, Visit& table) {
    table("calls", trace.calls, [](auto& column, auto& row) {
        column("inputs", row.inputs);
        column("start_ns", row.start, Signed{});
        column("end_ns", row.end, Signed{});
        column("passes_ns", row.passesNs, Amount{});
        column("compilation_ns", row.compilationNs, Amount{});
        column("recording_ns", row.recordingNs, Amount{});
        column("profiled", row.profiled);
        column("optimized", row.optimized);
        column("groups_compiled", row.groupsCompiled, Amount{});
        column("groups_run", row.groupsRun, Amount{});
        column("error", row.error);
        column("plans_compiled", row.plansCompiled, Amount{});
        column("graphs_recorded", row.graphsRecorded, Amount{});
        column("timeline_left_out", row.timelineLeftOut);
        column("ops_left_out", row.opsLeftOut);
    });
    table("steps", trace.steps, [](auto& column, auto& row) {
        column("kind", row.kind);
        column("start_ns", row.start, Signed{});
        column("end_ns", row.end, Signed{});
        column("finish_ns", row.finish, Signed{});
        column("call_ns", row.callNs, Amount{});
        column("warm_up", row.warmUp);
        column("unfinished", row.unfinished);
        column("timeline_left_out", row.timelineLeftOut);
    });
    table("guard_outcomes", trace.guardOutcomes, [&](auto& column, auto& row) {
        describeOutcome(column, row, required(trace.calls), required(program.guards),
                        optional(program.plans));
    });
    table("names", trace.names, [](auto& column, auto& row) { column("text", row); });
    table("tracks", trace.tracks, [](auto& column, auto& row) {
        column("kind", row.kind);
        column("owner", row.owner);
        column("number", row.number);
        column("name", row.name);
    });
    table("launched_ops", trace.launchedOps, [&](auto& column, auto& row) {
        column("name_id", row.name, required(trace.names));
        column("attributes", row.attributes);
    });
    table("launches", trace.launches, [&](auto& column, auto& row) {
        column("grid", row.grid);
        column("block", row.block);
        column("registers", row.registers, Amount{});
        column("shared_bytes", row.sharedBytes, Amount{});
        column("bytes", row.bytes, Amount{});
        column("in_graph", row.inGraph);
        column("op_id", row.op, optional(trace.launchedOps));
    });
    table("events", trace.events, [limits = limitsOf(trace, program)](auto& column, auto& row) {
        describeEvent(column, row, limits);
    });
}

template <class Trace, class Visit>
void forEachDeviceTable(Trace& trace, Visit& table) {
    table("gpus", trace.gpus, [](auto& column, auto& row) {
        column("device", row.index);
        column("name", row.name);
        column("compute_major", row.computeMajor, Amount{});
        column("compute_minor", row.computeMinor, Amount{});
        column("multiprocessors", row.multiprocessors, Amount{});
        column("max_threads", row.maxThreads, Amount{});
        column("registers", row.registers, Amount{});
        column("shared_bytes", row.sharedBytes, Amount{});
        column("memory_bytes", row.memoryBytes, Amount{});
    });
    table("kernel_facts", trace.kernels, [](auto& column, auto& row) {
        column("kernel", row.kernel);
        column("instruction", row.instruction);
        column("profiled", row.profiled, Amount{});
        column("duration_ns", row.durationNs, Amount{});
        column("tensor_percent", row.tensorPercent);
        column("memory_percent", row.memoryPercent);
        column("compute_percent", row.computePercent);
        column("occupancy_percent", row.occupancyPercent);
        column("counts_tensor_instructions", row.countsTensorInstructions);
        column("tensor_instructions", row.tensorInstructions, Amount{});
    });
    table("peaks", trace.peaks, [](auto& column, auto& row) {
        column("measure", row.of);
        column("per_second", row.perSecond);
    });
    table("memory_samples", trace.memory, [](auto& column, auto& row) { describeMemorySample(column, row); });
}

template <class Run, class Visit>
void forEachMemoryTable(Run& run, Visit& table) {
    const auto describePlace = [&](auto& column, auto& row) {
        column("op_id", row.op, optional(run.trace.names));
        column("node_id", row.node, optional(run.program.nodes));
        column("module_id", row.module, optional(run.program.modules));
        column("location_id", row.location, optional(run.program.locations));
    };
    table("allocations", run.trace.allocations.blocks, [&run, describePlace](auto& column, auto& row) {
        column("start_ns", row.start, Signed{});
        column("end_ns", row.end, Signed{});
        column("device", row.device);
        column("bytes", row.bytes, Signed{});
        column("kind", row.kind);
        column("is_rest", row.isRest);
        describePlace(column, row);
        column("freed_in_id", row.freedIn, optional(run.trace.names));
    });
    table("memory_spans", run.trace.allocations.spans, [](auto& column, auto& row) {
        column("start_ns", row.start, Signed{});
        column("end_ns", row.end, Signed{});
    });
    table("reservations", run.trace.allocations.reservations, [](auto& column, auto& row) {
        column("time_ns", row.time, Signed{});
        column("device", row.device);
        column("bytes", row.bytes, Amount{});
    });
    table("out_of_memory", run.trace.allocations.failures, [describePlace](auto& column, auto& row) {
        column("time_ns", row.time, Signed{});
        column("device", row.device);
        column("bytes", row.bytes, Amount{});
        column("free_bytes", row.freeBytes, Signed{});
        column("limit_bytes", row.limitBytes, Amount{});
        describePlace(column, row);
    });
}

template <class Run, class Visit>
void forEachJobTable(Run& run, Visit& table) {
    table("process_groups", run.communication.groups, [](auto& column, auto& row) {
        column("name", row.name);
        column("description", row.description);
        column("ranks", row.ranks);
        column("last_sequence", row.lastSequence, Amount{});
    });
    table("collective_kinds", run.communication.kinds, [&](auto& column, auto& row) {
        column("group_id", row.group, optional(run.communication.groups));
        column("op", row.op);
        column("tensors", row.tensors);
        column("bytes", row.bytes, Amount{});
        column("peer", row.peer);
        column("location_id", row.location, optional(run.program.locations));
    });
    table("collectives", run.communication.collectives, [&](auto& column, auto& row) {
        column("kind_id", row.kind, required(run.communication.kinds));
        column("sequence", row.sequence, Amount{});
        column("start_ns", row.start, Signed{});
        column("pending", row.isPending);
    });
    table("graph_estimates", run.communication.graphEstimates, [&](auto& column, auto& row) {
        column("plan_id", row.plan, required(run.program.plans));
        column("estimate_ns", row.ns, Amount{});
    });
    table("graph_runs", run.communication.graphRuns,
          [&](auto& column, auto& plan) { column("plan_id", plan, required(run.program.plans)); });
    table("last_places", run.communication.lastPlaces, [&](auto& column, auto& row) {
        column("location_id", row.location, optional(run.program.locations));
        column("ending", row.ending);
    });
}

template <class Run, class Visit>
void forEachCheckTable(Run& run, Visit& table) {
    table("checks", run.checks, [](auto& column, auto& row) {
        column("against", row.against);
        column("compared", row.compared);
        column("file", row.file);
        column("ways", row.ways);
    });
    table("mismatches", run.mismatches, [&](auto& column, auto& row) {
        column("call_id", row.call, optional(run.trace.calls));
        column("gradient", row.gradient);
        column("value", row.value);
        column("stage", row.stage);
        column("group_id", row.group, optional(run.program.groups));
        column("difference", row.difference);
        column("node_id", row.node, optional(run.program.nodes));
        column("location_id", row.location, optional(run.program.locations));
        column("pass", row.pass);
        column("differing", row.differing, Amount{});
        column("elements", row.elements, Amount{});
    });
    table("defects", run.defects, [&](auto& column, auto& row) {
        column("kind", row.kind);
        column("call_id", row.call, optional(run.trace.calls));
        column("node_id", row.node, optional(run.program.nodes));
        column("group_id", row.group, optional(run.program.groups));
        column("location_id", row.location, optional(run.program.locations));
        column("subject", row.subject);
        column("detail", row.detail);
    });
    table("measurements", run.measurements, [](auto& column, auto& row) {
        column("warm_up_ns", row.warmUpNs, Amount{});
        column("rounds_ns", row.roundsNs);
        column("largest_error", row.largestError);
    });
}

template <class Run, class Visit>
void forEachUserTable(Run& run, Visit& table) {
    table("notes", run.notes, [&](auto& column, auto& row) {
        column("node_id", row.node, optional(run.program.nodes));
        column("start_ns", row.start, Signed{});
        column("end_ns", row.end, Signed{});
        column("text", row.text);
    });
    table("selections", run.selections, [&](auto& column, auto& row) {
        column("plan_id", row.plan, optional(run.program.plans));
        column("node_id", row.node, optional(run.program.nodes));
        column("event_id", row.event, optional(run.trace.events));
        column("call_id", row.call, optional(run.trace.calls));
        column("start_ns", row.start, Signed{});
        column("end_ns", row.end, Signed{});
    });
}

/// Calls `table(name, rows, describe)` for each table keyed by (run, id). `describe(column, row)` then calls
/// `column(name, field)` for each field, with its mark as a third argument if it has one.
template <class Run, class Visit>
void forEachTable(Run& run, Visit table) {
    table("warnings", run.warnings, [](auto& column, auto& row) { column("text", row); });
    table("methods", run.methods, [](auto& column, auto& row) {
        column("name", row.name);
        column("parameters", row.parameters);
        column("returns", row.returns);
    });
    forEachSourceTable(run.program, table);
    forEachGraphTable(run.program, table);
    forEachPlanTable(run.program, run.trace.calls, table);
    forEachStartUpTable(run.program, run.trace.calls, table);
    forEachKernelTable(run.program, run.trace.calls, table);
    forEachTraceTable(run.trace, run.program, table);
    forEachDeviceTable(run.trace, table);
    forEachMemoryTable(run, table);
    forEachJobTable(run, table);
    forEachCheckTable(run, table);
    forEachUserTable(run, table);
}

} // namespace fusescope::sessions::format
