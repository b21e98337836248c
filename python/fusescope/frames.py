"""Watches Dynamo: each compilation of a frame, its graph breaks, and the guard that made it necessary."""

import dataclasses
import json
import time
from collections.abc import Callable
from typing import Any

import torch

from fusescope import guards
from fusescope.callers import calling_stack
from fusescope.graphs import Plan
from fusescope.places import function_name
from fusescope.watch import Watch

LONGEST_MESSAGE = 4000


@dataclasses.dataclass
class Frame:
    code: Any
    compile_id: Any
    module: int
    call: int
    modules: guards.Modules | None = None
    callers: list[tuple[str, int, str]] = dataclasses.field(default_factory=list)
    breaks: list[int] = dataclasses.field(default_factory=list)
    failed: list[tuple[int, str]] = dataclasses.field(default_factory=list)  #: Guards, with their sources.
    shapes: Any = None  #: Dynamo's ShapeEnv, while it compiles.


def frames_in(stack: Any) -> list[tuple[str, int, str]]:
    return [(each.filename, each.lineno, each.name) for each in stack]


class Frames:
    """A frame gets a plan only once there is something to say of it: Dynamo also visits every
    trivial helper.
    """

    def __init__(self, watch: Watch) -> None:
        self.watch, self.log = watch, watch.log
        self.frames: dict[str, Frame] = {}
        self.current: Frame
        watch.wrap("Frames", self.compile_frame, "torch._dynamo.convert_frame:_compile")
        watch.wrap(
            "Dynamo's graphs", self.call_backend, "torch._dynamo.output_graph:OutputGraph.call_user_compiler"
        )
        watch.wrap("Failed guards", self.explain_guard, "torch._dynamo.guards:get_guard_fail_reason")
        module = "torch._dynamo.symbolic_convert"
        watch.wrap(
            "Graph breaks",
            self.log_break,
            f"{module}:InstructionTranslatorBase.log_graph_break",
            f"{module}:log_graph_break",
        )

    def plan_of(self, frame: Frame) -> Plan:
        key, code = str(frame.compile_id), frame.code
        if key not in self.watch.plans:
            name = function_name(code.co_name)
            line = int(code.co_name.rpartition("_")[2]) if name != code.co_name else code.co_firstlineno
            self.watch.plans[key] = self.watch.graphs.add_plan(
                frame.module,
                kind="eager",
                name=name if name == code.co_name else f"{name} after line {line}",
                location_id=self.watch.places.location([(code.co_filename, line, name)]),
                frame=frame.compile_id.frame_id,
                recompilation=frame.compile_id.frame_compile_id,
                call_id=frame.call,
                called_from_id=self.watch.places.location(frame.callers),
            )
        return self.watch.plans[key]

    def older_plan(self, compile_id: Any) -> Plan:
        if str(compile_id) not in self.frames:
            self.frames[str(compile_id)] = frame = Frame(
                self.current.code, compile_id, self.current.module, 0
            )
            self.log.write(
                "plans", id=self.plan_of(frame).id, error="It was compiled before the recording began."
            )
        return self.plan_of(self.frames[str(compile_id)])

    def compile_frame(self, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        watch, result, failure, frame = self.watch, None, None, None
        with watch.recording("Frames"):
            module = watch.places.module(args[2].get("self")) or 1
            frame = Frame(args[0], kwargs["compile_id"], module, watch.call, guards.Modules(args[2]))
            self.current, frame.callers = frame, calling_stack()
            self.frames[str(frame.compile_id)] = frame
            watch.plans.pop(str(frame.compile_id), None)  # After torch._dynamo.reset(), ids are used again.
        start = time.time_ns() - watch.recording_ns
        try:
            with watch.phase("Dynamo"):
                result = original(*args, **kwargs)
            return result
        except Exception as error:
            failure = error
            raise
        finally:
            with watch.recording("Frames"):
                if frame:
                    self.finish(frame, result, failure, time.time_ns() - watch.recording_ns - start)
            self.log.flush()

    def finish(self, frame: Frame, result: Any, failure: Exception | None, nanoseconds: int) -> None:
        text = f"{failure}".strip()[:LONGEST_MESSAGE] if failure else ""
        is_limit = "recompile limit" in text.lower() or "RecompileLimit" in type(failure).__name__
        if isinstance(failure, torch._dynamo.exc.Unsupported) and not is_limit and not frame.breaks:
            self.add_break(frame, text, failure.real_stack)
        self.note_specializations(frame)
        if str(frame.compile_id) not in self.watch.plans and not failure:
            return
        plan = self.plan_of(frame)
        guarded = getattr(result, "guarded_code", None)
        is_skipped = isinstance(failure, torch._dynamo.exc.Unsupported) or not (failure or guarded)
        error = "recompile limit" if is_limit else "skipped" if is_skipped else text
        # With symbolic sizes, the backward plan was compiled inside this one.
        nanoseconds -= sum(each.backward.compile_ns for each in (plan, *plan.parts) if each.backward)
        self.log.write("plans", id=plan.id, compile_ns=nanoseconds, error=error)
        for kind, expression in guards.assumptions(guarded.guard_manager) if guarded else ():
            self.log.add("guards", plan_id=plan.id, kind=kind, expression=expression)

    def note_specializations(self, frame: Frame) -> None:
        """Dynamo makes a size that has changed symbolic, and a line may then need it exact after all."""
        shapes, frame.shapes = frame.shapes, None
        for guard, source in frame.failed if shapes else ():
            if stack := guards.where_specialized(shapes, source):
                location = self.watch.places.location(stack)
                self.log.write("guards", id=guard, cause="specialized", location_id=location)

    def call_backend(self, original: Callable[..., Any], output: Any, module: Any, *more: Any) -> Any:
        with self.watch.recording("Dynamo's graphs"):
            plan = self.plan_of(self.current)
            self.current.shapes = output.shape_env
            self.log.write("plans", id=plan.id, kind="frame")
            for node in module.graph.find_nodes(op="placeholder"):
                if "grapharg" in node.meta:
                    node._dynamo_source = node.meta["grapharg"].source
            self.watch.graphs.record(module.graph, plan, "Dynamo", "dynamo")
            self.watch.on_graph("dynamo")
        with self.watch.phase("AOTAutograd and passes"):
            return original(output, module, *more)

    def log_break(self, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        with self.watch.recording("Graph breaks"):
            error = kwargs.get("exc") or next((each for each in args if isinstance(each, Exception)), None)
            reason = kwargs.get("reason") or next(each for each in args if isinstance(each, str))
            if not getattr(error, "logged", False):
                stack = kwargs.get("user_stack") or getattr(error, "real_stack", None)
                text = str(error) if error else reason
                if within := getattr(error, "_hop_name", None):  # As Dynamo's log has it.
                    text = text.replace("\n", f"\n  Higher Order Operator: {within}\n", 1)
                self.add_break(self.current, text, stack)
                if "skipping the rest" in reason.partition("\n")[0]:
                    self.log.write("graph_breaks", id=self.current.breaks[-1], skips_rest=True)
        return original(*args, **kwargs)

    def add_break(self, frame: Frame, reason: str, stack: Any) -> None:
        stack = stack or torch._guards.TracingContext.extract_stack()
        location = self.watch.places.location(frames_in(stack))
        plan, (kind, _, detail) = self.plan_of(frame), reason.strip().partition("\n")
        # Dynamo may start over, and meet the same break again.
        row = self.log.intern("graph_breaks", plan_id=plan.id, location_id=location, kind=kind)
        self.log.write("graph_breaks", id=row, detail=detail[:LONGEST_MESSAGE])
        frame.breaks.append(row)
        plan.ending = (("graph_break", json.dumps(kind)),)
        self.log.write("nodes", id=plan.exit, location_id=location)

    def explain_guard(
        self,
        original: Callable[..., str],
        manager: Any,
        code: Any,
        f_locals: Any,
        compile_id: Any,
        *more: Any,
        **options: Any,
    ) -> str:
        reason = original(manager, code, f_locals, compile_id, *more, **options)
        with self.watch.recording("Failed guards"):
            older, newer = self.older_plan(compile_id), self.plan_of(self.current)
            failure = guards.Failure(manager, f_locals, self.frames[str(compile_id)].modules)
            is_free = any(failure.source == f"L['{name}']" for name in self.current.code.co_freevars)
            guard = self.log.intern(
                "guards",
                plan_id=older.id,
                expression=reason.partition(": ")[2].partition("\n")[0] or "unknown",
                location_id=self.watch.places.location(guards.stack_in(reason)),
                cause=failure.cause or ("closure" if is_free else ""),
            )
            self.current.failed.append((guard, failure.source))
            self.log.intern(
                "guard_outcomes",
                call_id=self.watch.call,
                guard_id=guard,
                failures=1,
                actual=failure.actual,
                recompiled_id=newer.id,
            )
        return reason
