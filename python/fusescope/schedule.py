"""Watches Inductor's scheduler fuse loops and generate kernels, and marks each launch in the code that it
writes.
"""

import contextlib
import dataclasses
import re
import time
from collections.abc import Callable, Iterator
from typing import Any

from torch._inductor.virtualized import V

from fusescope import marks
from fusescope.graphs import Plan
from fusescope.units import Unit, Units, does_nothing
from fusescope.watch import Watch

SCHEDULER = "torch._inductor.scheduler"
WRAPPER = "torch._inductor.codegen.wrapper:PythonWrapperCodegen"
QUOTED_SOURCE = re.compile(r"'''\n?(.*)'''", re.DOTALL)


@dataclasses.dataclass
class Work:
    """One graph on its way through the scheduler."""

    units: Units
    fusing_ns: int = 0
    refusals: dict[tuple[str, str], str] = dataclasses.field(default_factory=dict)
    sources: dict[str, str] = dataclasses.field(default_factory=dict)
    generated: list[Any] = dataclasses.field(default_factory=list)  #: Scheduler nodes that no call runs yet.
    launches: dict[Unit, str] = dataclasses.field(
        default_factory=dict
    )  #: In order, with their kernels' names.
    is_in_library_call: bool = False


@dataclasses.dataclass
class Kernel:
    group: int
    name: str
    source: str
    language: str
    results: dict[str, Any]  #: The FX node that each buffer which it writes is the value of.


class Schedule:
    def __init__(self, watch: Watch) -> None:
        self.watch = watch
        self.plan: Plan | None = None
        self.work: Work | None = None
        self.kernels: dict[int, Kernel] = {}  #: By node.
        self.modules: dict[Plan, Any] = {}  #: The graphs that were lowered.
        watch.wrap("Fusion groups", self.fuse, f"{SCHEDULER}:Scheduler.fuse_nodes")
        watch.wrap("Fusion groups", self.mark_run, f"{SCHEDULER}:BaseSchedulerNode.mark_run")
        watch.wrap("Fusion groups", self.call_kernel, f"{WRAPPER}.generate_kernel_call")
        watch.wrap("Fusion groups", self.generate, "torch._inductor.graph:GraphLowering.codegen")
        watch.wrap("Kernels' source", self.define_kernel, f"{WRAPPER}.define_kernel")
        watch.wrap("Library calls", self.call_library, f"{SCHEDULER}:Scheduler.codegen_extern_call")
        watch.wrap("The reasons for not fusing", self.refuse, f"{SCHEDULER}:WhyNoFuse.__call__")
        watch.wrap(
            "Kernel compilation's time",
            self.compile_kernels,
            "torch._inductor.async_compile:AsyncCompile.wait",
        )

    @contextlib.contextmanager
    def watching(self, plan: Plan, module: Any) -> Iterator[None]:
        self.plan, self.modules[plan] = plan, module
        try:
            yield
        finally:
            self.plan = self.work = None

    def current(self) -> Work | None:
        """None inside the subgraph of a condition or a loop, which is shown as one library call."""
        work = self.work
        return work if work and V.graph is work.units.lowering and not work.is_in_library_call else None

    def fuse(self, original: Callable[..., Any], scheduler: Any, nodes: list[Any]) -> Any:
        if not self.plan or self.work or V.graph.module is not self.modules[self.plan]:
            return original(scheduler, nodes)
        with self.watch.recording("Fusion groups"):
            self.watch.graphs.record(V.graph.module.graph, self.plan, "optimized ATen")
            units = Units(
                self.watch.graphs, self.plan, V.graph, [part for node in nodes for part in node.get_nodes()]
            )
            units.record(units.unfused(), "lowering", "scheduled")
            self.work = Work(units)
        start = time.time_ns()
        fused = original(scheduler, nodes)
        if self.work:
            self.work.fusing_ns = time.time_ns() - start
        return fused

    def refuse(self, original: Callable[..., Any], why: Any, reason: str, *arguments: Any) -> Any:
        if work := self.current():
            with self.watch.recording("The reasons for not fusing"):
                pair = (
                    (why.name1, why.name2)
                    if hasattr(why, "name1")
                    else (why.node1.get_name(), why.node2.get_name())
                )
                work.refusals[pair] = reason % arguments
        return original(why, reason, *arguments)

    def mark_run(self, original: Callable[..., Any], part: Any) -> Any:
        if (work := self.current()) and not does_nothing(part) and part not in work.generated:
            work.generated.append(part)
        return original(part)

    def define_kernel(
        self, original: Callable[..., Any], wrapper: Any, name: str, body: str, *args: Any, **kwargs: Any
    ) -> Any:
        if work := self.current():
            # PyTorch 2.16 defines a Triton kernel as code, and keeps its source beside that.
            if as_code := getattr(wrapper, "kernel_sources", {}).get(name):
                work.sources[name] = as_code[1].lstrip("\n")
            elif quoted := QUOTED_SOURCE.search(body):
                work.sources[name] = quoted[1]
        return original(wrapper, name, body, *args, **kwargs)

    @contextlib.contextmanager
    def marked(self, unit: Unit | None) -> Iterator[None]:
        # C++ wrappers are for AOTInductor, and call no Python.
        is_marked = unit and not V.graph.cpp_wrapper
        if unit and is_marked:
            if marks.IMPORT not in V.graph.wrapper_code.header._lines:
                V.graph.wrapper_code.header.writeline(marks.IMPORT)
            V.graph.wrapper_code.writeline(f"if fusescope_marks.are_on: fusescope_marks.enter({unit.node})")
        yield
        if is_marked:
            V.graph.wrapper_code.writeline("if fusescope_marks.are_on: fusescope_marks.leave()")

    def call_kernel(
        self, original: Callable[..., Any], wrapper: Any, name: str, *args: Any, **kwargs: Any
    ) -> Any:
        unit = None
        if (work := self.current()) and work.generated:
            with self.watch.recording("Fusion groups"):
                unit = work.units.group(work.generated, "inductor::Kernel")
                work.launches[unit], work.generated = name, []
        with self.marked(unit):
            return original(wrapper, name, *args, **kwargs)

    def call_library(self, original: Callable[..., Any], scheduler: Any, part: Any) -> Any:
        if not (work := self.current()):
            return original(scheduler, part)
        if unit := work.units.library_calls.get(part):
            work.launches[unit] = ""
        work.is_in_library_call = True
        with self.marked(unit):
            original(scheduler, part)
        work.is_in_library_call = False

    def generate(self, original: Callable[..., Any], lowering: Any) -> Any:
        code = original(lowering)
        if work := self.current():
            with self.watch.recording("Fusion groups"):
                work.units.record(list(work.launches), "fusion", "optimized", duration_ns=work.fusing_ns)
                self.record_kernels(work, lowering.scheduler)
        return code

    def compile_kernels(self, original: Callable[..., Any], *args: Any) -> Any:
        with self.watch.phase("kernel compilation") if self.plan else contextlib.nullcontext():
            return original(*args)

    def record_kernels(self, work: Work, scheduler: Any) -> None:
        units, log = work.units, self.watch.log
        kernels = [unit for unit in work.launches if unit.kind]
        fused = {
            unit: list(dict.fromkeys(scheduler.name_to_fused_node[part.get_name()] for part in unit.parts))
            for unit in kernels
        }
        units.plan.groups = len(kernels)
        for unit in kernels:
            name = work.launches[unit]
            source, language = work.sources.get(name, ""), "cpp" if name.startswith("cpp") else "triton"
            group = log.add(
                "fusion_groups",
                plan_id=units.plan.id,
                node_id=unit.node,
                call_id=self.watch.call,
                ops=units.ops(unit) or ["inductor::copy"],
                kernel=name,
                language=language,
                source=source,
                bytes_read=int(sum(node.get_read_buffer_sizes() for node in fused[unit])),
                bytes_written=int(sum(node.get_write_buffer_sizes() for node in fused[unit])),
            )
            results = {name: part.node.origin_node for part in unit.parts for name in part.get_buffer_names()}
            self.kernels[unit.node] = Kernel(group, name, source, language, results)

        writers = units.writers(kernels)
        for reader in kernels:
            passed: dict[Unit, list[str]] = {}
            for name in filter(writers.__contains__, units.reads(reader)):
                passed.setdefault(writers[name], []).append(name)
            for writer, names in passed.items():
                pairs = [(a.get_name(), b.get_name()) for a in fused[writer] for b in fused[reader]]
                reason = next((work.refusals[pair] for pair in pairs if pair in work.refusals), "")
                size = sum(map(bytes_of, names))
                log.add(
                    "refusals",
                    plan_id=units.plan.id,
                    node_id=writer.node,
                    other_id=reader.node,
                    detail=reason,
                    bytes=size,
                )


def bytes_of(name: str) -> int:
    """With symbolic sizes as they were when the graph was compiled, and 0 where they depend on data."""
    try:
        buffer, sizes = V.graph.get_buffer(name), V.graph.sizevars
        values = getattr(sizes, "backed_var_to_val", None) or getattr(sizes, "var_to_val", {})
        return int(buffer.get_numel().xreplace(values)) * buffer.get_dtype().itemsize
    except (NotImplementedError, TypeError):
        return 0
