"""Watches Inductor's scheduler fuse loops and generate kernels, and marks each launch in the code that it
writes.
"""

import contextlib
import dataclasses
import itertools
import re
import time
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

from torch._inductor import config
from torch._inductor.codegen.wrapper import MemoryPlanningLine
from torch._inductor.virtualized import V

from fusescope import virtual_gpu
from fusescope.graphs import Plan
from fusescope.hooks import resolve
from fusescope.lowered import Lowered, Values
from fusescope.marked_code import LEAVE_LINE, MarkedCode, enter_line
from fusescope.plan_tensors import record_buffers
from fusescope.traffic import bytes_of, traffic_of
from fusescope.units import Unit, Units, does_nothing
from fusescope.watch import Watch

SCHEDULER = "torch._inductor.scheduler"
WRAPPER = "torch._inductor.codegen.wrapper:PythonWrapperCodegen"
SIMD = "torch._inductor.codegen.simd:SIMDScheduling"
LAST_STAGE = re.compile(r"(\w+) = workspace\w*\[.*\)\.(\w+)\(dim=0\)")
QUOTED_SOURCE = re.compile(r"'''\n?(.*)'''", re.DOTALL)


@dataclasses.dataclass
class Work:
    """One graph on its way through the scheduler."""

    units: Units
    fusing_ns: int = 0
    refusals: dict[tuple[str, str], str] = dataclasses.field(default_factory=dict)
    sources: dict[str, str] = dataclasses.field(default_factory=dict)
    generated: list[Any] = dataclasses.field(default_factory=list)  #: Scheduler nodes that no call runs yet.
    shares: list[list[Any]] = dataclasses.field(default_factory=list)  #: Of those, each next kernel's.
    launches: dict[Unit, str] = dataclasses.field(
        default_factory=dict
    )  #: In order, with their kernels' names.
    is_in_library_call: bool = False
    cuts: dict[Any, str] = dataclasses.field(default_factory=dict)  #: What CUDA graphs leave out, and why.
    has_cuda_graph: bool = False


@dataclasses.dataclass
class Kernel:
    group: int
    name: str
    source: str
    language: str
    results: dict[str, Any]  #: The FX node that each buffer which it writes is the value of.
    plan: Any = None
    members: dict[Any, int] = dataclasses.field(default_factory=dict)  #: Its FX nodes, with their rows.
    ran: dict[str, Any] | None = None  #: The block sizes, warps and stages that autotuning chose.


class Schedule:
    def __init__(self, watch: Watch) -> None:
        self.watch = watch
        self.plan: Plan | None = None
        self.work: Work | None = None
        self.kernels: dict[int, Kernel] = {}  #: By node.
        self.kernels_of: dict[Plan, list[Kernel]] = {}  #: Of the plans that have not run yet.
        self.modules: dict[Plan, Any] = {}  #: The graphs that were lowered.
        self.marked_code: dict[Plan, MarkedCode] = {}
        self.plans_by_graph: dict[int, Plan] = {}  #: By the id of what Inductor made, which it also pickles.
        self.values = Values()
        watch.wrap("Fusion groups", self.lower, "torch._inductor.graph:GraphLowering.run_node")
        watch.replace("Fusion groups", self.hearing_copies, "torch._inductor.ir:ExternKernel.copy_input")
        watch.wrap("Fusion groups", self.share_out, f"{SIMD}.generate_combo_kernel_code")
        for wrapper, name in (
            (self.mix_reductions, f"{SIMD}._codegen_mix_order_reduction"),
            (self.partition, f"{SCHEDULER}:Scheduler.graph_partition"),
        ):
            with contextlib.suppress(AttributeError):  # An older PyTorch does not do this at all.
                resolve(name)
                watch.wrap("Fusion groups", wrapper, name)
        watch.wrap("Fusion groups", self.fuse, f"{SCHEDULER}:Scheduler.fuse_nodes")
        watch.wrap("Fusion groups", self.mark_run, f"{SCHEDULER}:BaseSchedulerNode.mark_run")
        watch.wrap("Fusion groups", self.call_kernel, f"{WRAPPER}.generate_kernel_call")
        watch.wrap("Fusion groups", self.generate, "torch._inductor.graph:GraphLowering.codegen")
        watch.wrap("Kernels' source", self.define_kernel, f"{WRAPPER}.define_kernel")
        watch.wrap("Library calls", self.call_library, f"{SCHEDULER}:Scheduler.codegen_extern_call")
        watch.wrap("The reasons for not fusing", self.refuse, f"{SCHEDULER}:WhyNoFuse.__call__")

    @contextlib.contextmanager
    def watching(self, plan: Plan, module: Any) -> Iterator[None]:
        self.plan, self.modules[plan] = plan, module
        try:
            yield
        finally:
            self.plan = self.work = None
            self.values = Values()

    def current(self) -> Work | None:
        """None inside the subgraph of a condition or a loop, which is shown as one library call."""
        work = self.work
        return work if work and V.graph is work.units.lowering and not work.is_in_library_call else None

    def lower(self, original: Callable[..., Any], lowering: Any, node: Any) -> Any:
        value = original(lowering, node)
        if self.plan and lowering.module is self.modules[self.plan]:
            self.values.of_nodes[node] = value
        return value

    def hearing_copies(self, original: Callable[..., Any]) -> Any:
        """Inductor copies an argument that a library cannot take as it is."""

        def copy_input(source: Any, *args: Any, **kwargs: Any) -> Any:
            copy = original(source, *args, **kwargs)
            if self.plan:
                self.values.copies.append((copy, source))
            return copy

        return staticmethod(copy_input)

    def fuse(self, original: Callable[..., Any], scheduler: Any, nodes: list[Any]) -> Any:
        if not self.plan or self.work or V.graph.module is not self.modules[self.plan]:
            return original(scheduler, nodes)
        with self.watch.recording("Fusion groups"):
            self.watch.graphs.record(V.graph.module.graph, self.plan, "optimized ATen")
            parts = [part for node in nodes for part in node.get_nodes()]
            units = Units(self.watch.graphs, self.plan, V.graph, parts, Lowered(V.graph, self.values))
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

    def partition(self, original: Callable[..., Any], scheduler: Any) -> Any:
        result = original(scheduler)
        if (work := self.current()) and config.triton.cudagraphs:
            with self.watch.recording("The cuts in CUDA graphs"):
                for nodes, signature in zip(*result, strict=True):
                    work.has_cuda_graph |= not signature.skip_cudagraph
                    if signature.skip_cudagraph:
                        why = scheduler.should_partition(nodes[0])
                        work.cuts[nodes[0].get_nodes()[0]] = why if isinstance(why, str) else "unsafe op"
        return result

    def mark_run(self, original: Callable[..., Any], part: Any) -> Any:
        if (work := self.current()) and not does_nothing(part) and part not in work.generated:
            work.generated.append(part)
        return original(part)

    def share_out(self, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """Inductor generates all the kernels of a foreach op before it calls the first."""
        kernels = original(*args, **kwargs)
        if (work := self.current()) and work.generated:
            with self.watch.recording("Fusion groups"):
                work.shares = [[part for node in each[2] for part in node.get_nodes()] for each in kernels]
                work.generated = []
        return kernels

    def mix_reductions(self, original: Callable[..., Any], scheduling: Any, first: Any, second: Any) -> Any:
        """One kernel reduces along both axes. It leaves partial results for the second, which Inductor
        finishes with a line of ATen's ops in place of the loop that it had planned.
        """
        if not (work := self.current()):
            return original(scheduling, first, second)
        wrapper = V.graph.wrapper_code
        work.generated += [part for part in second.get_nodes() if part.is_reduction()]

        def write(line: Any, write_line: Any = wrapper.writeline) -> None:
            unit = None
            if stage := LAST_STAGE.match(line) if isinstance(line, str) else None:
                with self.watch.recording("Fusion groups"):
                    part = work.units.maker[stage[1]]
                    unit = next((each for each in work.launches if part in each.parts), None)
                    if not unit and (unit := work.units.called_as(part)):
                        unit.callee, work.launches[unit] = f"torch.{stage[2]}", ""
            with self.marked(unit):
                write_line(line)

        with mock.patch.object(wrapper, "writeline", write):
            return original(scheduling, first, second)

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
            V.graph.wrapper_code.writeline(enter_line(unit.node))
        yield
        if is_marked:
            # Inductor drops the freeing of buffers that ends a function, and must not find a mark after that.
            lines = V.graph.wrapper_code.lines
            frees = itertools.takewhile(lambda line: isinstance(line, MemoryPlanningLine), reversed(lines))
            lines.insert(len(lines) - len(list(frees)), LEAVE_LINE)

    def call_kernel(
        self, original: Callable[..., Any], wrapper: Any, name: str, *args: Any, **kwargs: Any
    ) -> Any:
        unit = None
        if (work := self.current()) and (work.generated or work.shares):
            with self.watch.recording("Fusion groups"):
                parts = work.generated or work.shares.pop(0)
                node = getattr(V.graph.scheduler, "current_node", None)  # PyTorch 2.7 has none.
                if node and node.is_template():  # What is fused in before a template is never said to run.
                    parts = list(dict.fromkeys([*node.get_nodes(), *parts]))
                unit = work.units.group(parts, "inductor::Kernel")
                work.launches[unit], work.generated = name, []
        with self.marked(unit):
            return original(wrapper, name, *args, **kwargs)

    def call_library(self, original: Callable[..., Any], scheduler: Any, part: Any) -> Any:
        if not (work := self.current()):
            return original(scheduler, part)
        unit = None
        with self.watch.recording("Library calls"):
            if unit := work.units.called_as(part):
                work.launches[unit] = ""
        work.is_in_library_call = True
        with self.marked(unit):
            original(scheduler, part)
        work.is_in_library_call = False

    def generate(self, original: Callable[..., Any], lowering: Any) -> Any:
        code = original(lowering)
        if work := self.current():
            wrapper = code[0]
            marked = self.marked_code[work.units.plan] = MarkedCode(wrapper.value)
            wrapper.value = marked.plain
            wrapper.line_map = [(marked.plain_line(line), origin) for line, origin in wrapper.line_map]
            with self.watch.recording("Fusion groups"):
                work.units.record(list(work.launches), "fusion", "optimized", duration_ns=work.fusing_ns)
                self.record_kernels(work, lowering.scheduler)
                self.record_cuts(work)
            with self.watch.recording("Inductor's buffers"):
                record_buffers(work.units, list(work.launches), lowering.wrapper_code.lines)
                self.watch.on_graph("optimized")
        return code

    def record_cuts(self, work: Work) -> None:
        """A plan that is left out as a whole has its entry for the node, unless it is all on the CPU."""
        plan = work.units.plan
        for part, why in work.cuts.items() if set(V.graph.device_types) != {"cpu"} else ():
            node = next((unit.node for unit in work.launches if part in unit.parts), plan.exit)
            self.watch.log.intern(
                "refusals",
                plan_id=plan.id,
                node_id=node if work.has_cuda_graph else plan.entry,
                reason="cuda-graphs",
                detail=why,
            )

    def note_choices(self, plan: Plan, tuners: dict[str, Any]) -> None:
        """After a plan's first run, in which each kernel's autotuner times its candidates and keeps one."""
        for kernel in self.kernels_of.pop(plan, []) if not virtual_gpu.is_preview() else ():
            launchers = getattr(tuners.get(kernel.name), "launchers", [])
            if len(launchers) == 1:
                chosen = launchers[0].config
                kernel.ran = {**chosen.kwargs, "num_warps": chosen.num_warps, "num_stages": chosen.num_stages}
                # No column holds this. It is for assembly.py, which reads a recording's log.
                self.watch.log.write("fusion_groups", id=kernel.group, ran=kernel.ran)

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
            read, written = traffic_of(unit.parts)
            group = log.add(
                "fusion_groups",
                plan_id=units.plan.id,
                node_id=unit.node,
                call_id=self.watch.call,
                ops=units.ops(unit) or ["inductor::copy"],
                kernel=name,
                language=language,
                source=source,
                bytes_read=read,
                bytes_written=written,
            )
            results = {name: part.node.origin_node for part in unit.parts for name in part.get_buffer_names()}
            members = {each: units.graphs.of(each).id for each in unit.members}
            self.kernels[unit.node] = Kernel(group, name, source, language, results, units.plan, members)
        self.kernels_of[units.plan] = [self.kernels[unit.node] for unit in kernels]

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
