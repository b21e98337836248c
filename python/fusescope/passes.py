"""Watches a graph go through AOTAutograd and Inductor's FX passes, and the compiled graph run."""

import dataclasses
import functools
import logging
import time
import weakref
from collections.abc import Callable
from typing import Any

import torch

from fusescope import marks, virtual_gpu
from fusescope.graphs import TAG, Plan
from fusescope.plan_tensors import record_partition
from fusescope.schedule import Schedule
from fusescope.watch import Watch

COMPILE_FX = "torch._inductor.compile_fx"
OBSERVER = "torch.fx.passes.graph_transform_observer:GraphTransformObserver"


@dataclasses.dataclass
class Stage:
    """A list of passes that is running. Those that it runs on subgraphs are not recorded."""

    module: Any
    plan: Plan
    pass_started: list[int] = dataclasses.field(default_factory=list)


class Passes(logging.Handler):
    def __init__(self, watch: Watch, schedule: Schedule) -> None:
        super().__init__()
        self.watch, self.schedule = watch, schedule
        self.stage: Stage | None = None
        self.latest: Plan | None = None
        self.untuned: dict[Plan, dict[str, Any]] = {}  #: Those that have not run yet.
        self.compiling: Plan | None = None  #: The one that Inductor was handed.
        with watch.recording("The origins of ATen's ops"):
            torch.fx.proxy._COPY_META_FIELDS.append(TAG)
        for stage in ("pre_grad", "joint_graph", "post_grad"):
            watch.wrap(
                "FX passes",
                functools.partial(self.run_stage, stage),
                f"{COMPILE_FX}:_recursive_{stage}_passes",
            )
        watch.wrap("FX passes", self.enter_pass, f"{OBSERVER}.__enter__")
        watch.wrap("FX passes", self.leave_pass, f"{OBSERVER}.__exit__")
        watch.wrap("Inductor's plans", self.take_graph, f"{COMPILE_FX}:compile_fx")
        watch.wrap("Inductor's plans", self.compile_graph, f"{COMPILE_FX}:fx_codegen_and_compile")
        watch.wrap("Saved tensors", self.partition, f"{COMPILE_FX}:min_cut_rematerialization_partition")
        watch.replace(
            "Runs of compiled graphs", self.marking, "torch._inductor.output_code:CompiledFxGraph.__call__"
        )
        for artifact in ("cudagraphs", "perf_hints"):
            logging.getLogger(f"torch._inductor.cudagraph_utils.__{artifact}").addHandler(self)

    def snapshot(self, stage: Stage, name: str, mark: str = "step", **columns: Any) -> None:
        with self.watch.recording("FX passes"):
            self.watch.graphs.record(stage.module.graph, stage.plan, name, mark, **columns)

    def take_graph(self, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        frame = self.watch.current_plan()
        if self.compiling or not frame:
            return original(*args, **kwargs)
        self.compiling = frame
        with self.watch.recording("Inductor's plans"):
            self.compiling = self.plan_for(args[0] if args else kwargs["model_"], frame)
        try:
            return original(*args, **kwargs)
        finally:
            self.compiling = None

    def partition(self, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        halves = original(*args, **kwargs)
        if self.compiling:
            with self.watch.recording("Saved tensors"):
                record_partition(self.watch.graphs, self.compiling, *halves)
        return halves

    def plan_for(self, module: Any, frame: Plan) -> Plan:
        """DDP cuts Dynamo's graph at each bucket of gradients, and other backends cut it elsewhere. Inductor
        then compiles each part by itself, all under the frame's compile id.
        """
        graphs = self.watch.graphs
        is_dynamos = any(each.holder.graph is module.graph for each in frame.feeders)
        is_whole = is_dynamos or frame.feeders.keys() <= set(graphs.known_in(module.graph))
        if is_whole and frame not in self.schedule.modules and not frame.parts:
            return frame
        frame.parts.append(
            graphs.add_plan(frame.module, kind="forward", parent_id=frame.id, call_id=self.watch.call)
        )
        graphs.record(module.graph, frame.parts[-1], "Dynamo", "dynamo")
        return frame.parts[-1]

    def forward_of(self, module: Any, frame: Plan) -> Plan:
        """A backward graph is compiled when it first runs, and only its nodes tell which part it is of."""
        plans = (each.plan for each in self.watch.graphs.known_in(module.graph) if each.plan in frame.parts)
        return next(plans, frame)

    def run_stage(
        self, name: str, original: Callable[..., Any], module: Any, *args: Any, **kwargs: Any
    ) -> Any:
        plan = self.schedule.plan or self.compiling or self.watch.current_plan()
        if self.stage or not plan:
            return original(module, *args, **kwargs)
        self.stage = stage = Stage(module, plan)
        if name == "joint_graph":
            self.snapshot(stage, "AOTAutograd", "autograd")
        try:
            result = original(module, *args, **kwargs)
        finally:
            self.stage = None
        stage.module = result if isinstance(result, torch.fx.GraphModule) else module
        self.snapshot(stage, "")
        return result

    def enter_pass(self, original: Callable[..., Any], observer: Any) -> Any:
        if self.stage and observer.gm is self.stage.module:
            self.snapshot(self.stage, "")
            self.stage.pass_started.append(time.time_ns() - self.watch.recording_ns)
        return original(observer)

    def leave_pass(self, original: Callable[..., Any], observer: Any, *error: Any) -> Any:
        if self.stage and observer.gm is self.stage.module:
            nanoseconds = time.time_ns() - self.watch.recording_ns - self.stage.pass_started.pop()
            self.snapshot(self.stage, str(observer.passname), duration_ns=max(nanoseconds, 0))
        return original(observer, *error)

    def compile_graph(self, original: Callable[..., Any], module: Any, *args: Any, **kwargs: Any) -> Any:
        watch, plan = self.watch, self.compiling or self.watch.current_plan()
        if not plan or self.schedule.plan:
            return original(module, *args, **kwargs)
        start = time.time_ns() - watch.recording_ns
        if kwargs.get("is_backward"):
            plan = self.forward_of(module, plan)
            plan.backward = watch.graphs.add_plan(
                plan.module, kind="backward", parent_id=plan.id, call_id=watch.call
            )
            plan = plan.backward
            self.snapshot(Stage(module, plan), "AOTAutograd", "autograd")
        elif not kwargs.get("is_inference"):
            self.snapshot(Stage(module, plan), "partition")
        if any(getattr(each, "is_cuda", False) for each in args[0]) and not virtual_gpu.is_preview():
            watch.log.write("runs", device="cuda")
        self.latest = plan
        with watch.phase("Inductor"), self.schedule.watching(plan, module):
            compiled = original(module, *args, **kwargs)
        if plan.is_backward:
            plan.compile_ns = time.time_ns() - watch.recording_ns - start
            watch.log.write("plans", id=plan.id, compile_ns=plan.compile_ns)
        self.schedule.plans_by_graph[id(compiled)] = plan
        weakref.finalize(compiled, self.schedule.plans_by_graph.pop, id(compiled), None).atexit = False
        # Each kernel's autotuner is a global of the generated code.
        self.untuned[plan] = getattr(getattr(compiled, "current_callable", None), "__globals__", {})
        if marked := self.schedule.marked_code.get(plan):
            with watch.phase("Inductor"), watch.recording("The launches of each node"):
                marked.load(self.untuned[plan])
        return compiled

    def marking(self, original: Callable[..., Any]) -> Callable[..., Any]:
        """This runs in each of the model's calls, so it does without the usual wrapper."""

        def run_graph(compiled: Any, inputs: Any) -> Any:
            plan = self.schedule.plans_by_graph.get(id(compiled))
            if plan is None or self.watch.is_paused:
                return original(compiled, inputs)
            self.latest = plan
            if marks.are_on and (marked := self.schedule.marked_code.get(plan)):
                with marked.in_place(), marks.around(plan.entry):
                    results = original(compiled, inputs)
            else:
                results = original(compiled, inputs)
            if plan in self.untuned:
                with self.watch.recording("Autotuning's choices"):
                    self.schedule.note_choices(plan, self.untuned.pop(plan))
            marks.after_plan(plan)
            return results

        return run_graph

    def emit(self, record: logging.LogRecord) -> None:
        """Inductor tells only its log why it did not use a CUDA graph."""
        text = record.getMessage().strip()
        if self.latest and not self.watch.is_paused and text.startswith("skipping cudagraph"):
            detail = text.partition(" due to ")[2].partition("Found from")[0].strip() or text
            plan = self.latest
            self.watch.log.intern(
                "refusals", plan_id=plan.id, node_id=plan.entry, reason="cuda-graphs", detail=detail
            )
