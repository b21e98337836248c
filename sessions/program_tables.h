#pragma once

#include "core/ir/program.h"
#include "sessions/column_marks.h"

/// The part of sessions/tables.h that describes graphs, plans and kernels.
namespace fusescope::sessions::format {

template <class Program, class Visit>
void forEachSourceTable(Program& program, Visit& table) {
    table("modules", program.modules, [](auto& column, auto& row) {
        column("parent_id", row.parent, earlier);
        column("name", row.name);
        column("type", row.type);
        column("parameters", row.parameters, Amount{});
        column("training", row.training);
    });
    table("sources", program.sources, [](auto& column, auto& row) {
        column("kind", row.kind);
        column("path", row.path);
        column("first_line", row.firstLine, Amount{});
        column("text", row.text);
    });
    table("locations", program.locations, [&](auto& column, auto& row) {
        column("caller_id", row.caller, earlier);
        column("source_id", row.source, required(program.sources));
        column("line", row.line, Amount{});
        column("function", row.function);
    });
}

template <class Program, class Visit>
void forEachGraphTable(Program& program, Visit& table) {
    table("nodes", program.nodes, [&](auto& column, auto& row) {
        column("origins", row.origins, earlier);
        column("location_id", row.location, optional(program.locations));
        column("module_id", row.module, optional(program.modules));
    });
    table("value_names", program.values, [](auto& column, auto& row) { column("name", row); });
    table("types", program.types, [](auto& column, auto& row) { column("text", row); });
    table("node_versions", program.versions, [&](auto& column, auto& row) {
        column("node_id", row.id, required(program.nodes));
        column("parent_id", row.parent, optional(program.nodes));
        column("block", row.block, Amount{});
        column("kind", row.kind);
        column("attributes", row.attributes);
        column("inputs", row.inputs, required(program.values));
        column("outputs", row.outputs);
        column("blocks", row.blocks);
    });
    table("graphs", program.graphs,
          [&](auto& column, auto& row) { column("versions", row, Spans{program.versions.size()}); });
}

template <class Program, class Calls, class Visit>
void forEachPlanTable(Program& program, const Calls& calls, Visit& table) {
    table("plans", program.plans, [&](auto& column, auto& row) {
        column("kind", row.kind);
        column("parent_id", row.parent, earlier);
        column("owner_id", row.owner, optional(program.nodes));
        column("depth_left", row.depthLeft);
        column("name", row.name);
        column("location_id", row.location, optional(program.locations));
        column("frame", row.frame, Amount{});
        column("recompilation", row.recompilation, Amount{});
        column("call_id", row.call, optional(calls));
        column("compile_ns", row.compileNs, Amount{});
        column("error", row.error);
        column("called_from_id", row.calledFrom, optional(program.locations));
    });
    table("passes", program.passes, [&](auto& column, auto& row) {
        column("plan_id", row.plan, required(program.plans));
        column("name", row.name);
        column("stage", row.stage);
        column("graph_id", row.graph, required(program.graphs));
        column("call_id", row.call, optional(calls));
        column("duration_ns", row.durationNs, Amount{});
    });
    table("guards", program.guards, [&](auto& column, auto& row) {
        column("plan_id", row.plan, required(program.plans));
        column("node_id", row.node, optional(program.nodes));
        column("branch_id", row.branch, optional(program.nodes));
        column("kind", row.kind);
        column("expected", row.expected);
        column("fallback_id", row.fallback, optional(program.plans));
        column("expression", row.expression);
        column("location_id", row.location, optional(program.locations));
        column("cause", row.cause);
    });
    table("graph_breaks", program.breaks, [&](auto& column, auto& row) {
        column("plan_id", row.plan, required(program.plans));
        column("resumed_id", row.resumed, optional(program.plans));
        column("location_id", row.location, optional(program.locations));
        column("kind", row.kind);
        column("detail", row.detail);
        column("skips_rest", row.skipsRest);
    });
}

template <class Program, class Calls, class Visit>
void forEachStartUpTable(Program& program, const Calls& calls, Visit& table) {
    table("compile_times", program.compileTimes, [&](auto& column, auto& row) {
        column("plan_id", row.plan, optional(program.plans));
        column("call_id", row.call, optional(calls));
        column("stage", row.stage);
        column("time_ns", row.ns, Amount{});
    });
    table("cache_parts", program.cacheParts, [](auto& column, auto& row) {
        column("name", row.name);
        column("hash", row.hash);
        column("value", row.value);
    });
    table("cache_lookups", program.cacheLookups, [&](auto& column, auto& row) {
        column("plan_id", row.plan, required(program.plans));
        column("cache", row.cache);
        column("backward", row.backward);
        column("result", row.result);
        column("key", row.key);
        column("reason", row.reason);
        column("parts", row.parts, required(program.cacheParts));
        column("nearest", row.nearest, required(program.cacheParts));
    });
}

template <class Program, class Calls, class Visit>
void forEachKernelTable(Program& program, const Calls& calls, Visit& table) {
    table("fusion_groups", program.groups, [&](auto& column, auto& row) {
        column("plan_id", row.plan, required(program.plans));
        column("node_id", row.node, required(program.nodes));
        column("guard_id", row.guard, optional(program.guards));
        column("call_id", row.call, optional(calls));
        column("ops", row.ops);
        column("kernel", row.kernel);
        column("loop_nest", row.loopNest);
        column("cuda", row.source, When{row.language == ir::Language::Cuda});
        column("grid", row.grid);
        column("block", row.block);
        column("error", row.error);
        column("language", row.language);
        column("source", row.source, When{row.language != ir::Language::Cuda});
        column("bytes_read", row.bytesRead, Amount{});
        column("bytes_written", row.bytesWritten, Amount{});
    });
    table("kernel_builds", program.builds, [&](auto& column, auto& row) {
        column("group_id", row.group, required(program.groups));
        column("architecture", row.architecture);
        column("ptx", row.ptx);
        column("registers", row.registers);
        column("spill_bytes", row.spillBytes);
        column("error", row.error);
        column("configuration", row.configuration);
        column("shared_bytes", row.sharedBytes, Amount{});
        column("stages", row.stages);
    });
    table("plan_tensors", program.tensors, [&](auto& column, auto& row) {
        column("plan_id", row.plan, required(program.plans));
        column("role", row.role);
        column("name", row.name);
        column("bytes", row.bytes, Amount{});
        column("node_id", row.node, optional(program.nodes));
        column("writer_id", row.writer, optional(program.nodes));
        column("reuses_id", row.reuses, earlier);
    });
    table("step_nodes", program.stepNodes, [&](auto& column, auto& row) {
        column("node_id", row.node, required(program.nodes));
        column("is_graph", row.isGraph);
        column("in_compiled_call", row.inCompiledCall);
    });
    table("refusals", program.refusals, [&](auto& column, auto& row) {
        column("plan_id", row.plan, required(program.plans));
        column("node_id", row.node, required(program.nodes));
        column("reason", row.reason);
        column("detail", row.detail);
        column("other_id", row.other, optional(program.nodes));
        column("bytes", row.bytes, Amount{});
    });
}

} // namespace fusescope::sessions::format
