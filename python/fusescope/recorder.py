"""Records a program that is not ours, which must run as it would without us.

app/hooks/hooks.cpp hears its calls and steps, and asks the methods here about whatever is new.
"""

from __future__ import annotations

import atexit
import functools
import os
import sys
import threading
import time
import types
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

import torch

from fusescope import virtual_gpu
from fusescope.callers import calling_holder, marks_its_steps
from fusescope.calls import Settings, add_error, add_inputs, describe_run
from fusescope.eager_ops import EagerOps
from fusescope.faults import harmless, ignoring, pass_on_if_the_programs
from fusescope.log import Log
from fusescope.memory import memory
from fusescope.native import native
from fusescope.places import Places, has_parameters, unwrapped
from fusescope.step_timelines import StepTimelines
from fusescope.timeline import is_in_backward_pass, timeline
from fusescope.unused_wrappers import UnusedWrappers


class Callee(NamedTuple):
    name: str
    row: int
    identity: int
    part: int
    is_script: bool
    optimizers: list[int]  #: The ids of those whose step Dynamo has traced in it.


def asked_natively(method: Callable[..., Any]) -> Callable[..., Any]:
    """A fault of our own ends the recording, and gives None."""

    @functools.wraps(method)
    def guarded(recorder: Recorder, *arguments: Any) -> Any:
        try:
            return method(recorder, *arguments)
        except Exception as error:
            pass_on_if_the_programs(error)
            return recorder.fail(error)

    return guarded


def is_aside() -> bool:
    """A backward pass begins no step, and nor does FX's or torch.export's run of the model."""
    fx = sys.modules.get("torch.fx._symbolic_trace")
    is_traced = getattr(fx, "_is_fx_tracing_flag", False) or getattr(
        torch.compiler, "_is_exporting_flag", False
    )
    return is_traced or is_in_backward_pass()


def code_in(function: Any, name: str) -> Any:
    inner = getattr(function, "__code__", None) and function.__code__.co_consts
    return next(
        (each for each in inner or () if isinstance(each, types.CodeType) and each.co_name == name), None
    )


class Recorder:
    def __init__(self, settings: Settings) -> None:
        self.settings: Settings | None = None  #: None while it is paused.
        self.log: Log | None = None
        self.compiling: Any = None
        self.wrappers = UnusedWrappers()
        self._timelines: StepTimelines | None = None  #: None until the run has begun.
        self._left_in: bytes | None = None
        self._callees: dict[Any, Callee | None] = {}
        self._inputs: dict[Any, int] = {}
        self._has_optimizer = self._is_forked = False
        self._starting = threading.RLock()
        self._listen()
        self.switch(settings)

    def _listen(self) -> None:
        step_code = code_in(getattr(torch.optim.Optimizer, "profile_hook_step", None), "wrapper")
        aside = is_aside if hasattr(torch, "compiler") else is_in_backward_pass
        module_code = torch.nn.Module._call_impl.__code__
        native.set_recorder(
            self, module_code, step_code, torch.is_grad_enabled, aside, self._callees, self._inputs
        )
        ending = (
            getattr(torch.ops.profiler._record_function_exit, "_RecordFunction", None) if step_code else None
        )
        asks = "_is_tracing" if "_is_tracing" in module_code.co_names else "_get_tracing_state"
        for name, function in {
            "modules": getattr(torch._C, asks),
            "optimizers": getattr(ending, "_op", None),
            "script functions": torch._C.ScriptFunction.__call__,
            "script methods": torch._C.ScriptMethod.__call__,
            "CUDA graphs": getattr(getattr(torch._C, "_CUDAGraph", None), "replay", None),
            **{f"os.{name}": getattr(os, name) for name in ("_exit", "execv", "execve")},
        }.items():
            if isinstance(function := getattr(function, "__func__", function), types.BuiltinFunctionType):
                native.intercept(name, function)
        timeline().guard_ranges()  # It must hear of the program's own profiler from the start.
        atexit.register(harmless()(timeline().clear))
        timeline().on_change.append(native.tell_script_recorder)
        memory().before_refusal = self.start
        self._listen_to_methods()

    def _listen_to_methods(self) -> None:
        if prepare := getattr(torch.optim.Optimizer, "_patch_step_function", None):

            @functools.wraps(prepare)
            def prepare_optimizer(optimizer: Any) -> None:
                prepare(optimizer)
                self._has_optimizer = True
                memory().meet(optimizer)
                native.note_new_optimizer()

            torch.optim.Optimizer._patch_step_function = prepare_optimizer  # type: ignore[method-assign, assignment]
        profilers_step = torch.profiler.profile.step

        @functools.wraps(profilers_step)
        def step(profiler: Any) -> None:
            native.mark_step(False)
            profilers_step(profiler)

        torch.profiler.profile.step = step  # type: ignore[method-assign, assignment]

    def listen_to_dynamo(self) -> None:
        native.intercept("compiled functions", torch._C._dynamo.eval_frame.set_skip_guard_eval_unsafe)
        self.wrappers.listen()

    def switch(self, settings: Settings | None) -> None:
        """Ends the run. With settings, the next step starts another."""
        timelines, self._timelines, self.settings = self._timelines, None, settings
        native.restart(settings is not None)
        self._began_at = time.time_ns()
        self._callees.clear()
        try:
            if timelines and self.log:
                self._end_run(timelines, self.log)
        finally:
            memory().stop()
        # Checking a call takes memory that the program does not.
        if settings and not settings.verify and not self._is_forked:
            memory().start(with_stacks=True)

    def _end_run(self, timelines: StepTimelines, log: Log) -> None:
        if self.compiling:
            self.compiling.end_run()
        try:
            timelines.finish() if log.folder.is_dir() else timelines.stop()
        finally:
            timelines.log.flush()
            self._left_in = log.contents() if log.folder.is_dir() else b""

    def before_fork(self) -> None:
        if self.log and self._timelines:
            self.log.flush()
            self._timelines.log.flush()

    def in_forked_child(self) -> None:
        self._starting = threading.RLock()
        if self.log:
            self.log.lock = threading.RLock()  # The thread that held it is gone.
            self._eager_ops.discard()
        timeline().abandon()
        memory().stop()
        self._is_forked = True  # Most children are a loader's workers, so they are tracked from a first step.
        self.switch(self.settings)

    @asked_natively
    def before_exit(self) -> None:
        if self._timelines and self.log:
            self._timelines.finish()
            self.log.flush()

    @asked_natively
    def start(self) -> None:
        with self._starting:
            if not (settings := self.settings) or self._timelines:
                return
            if not settings.is_for_this_process():
                return self.switch(None)
            if self.log:
                self.log.move_to(settings.new_run(), self._left_in)
            else:
                self.log = Log(settings.new_run())
                self._places = Places(self.log)
                self._places.add_program()
                self._eager_ops = EagerOps(self._places)
            describe_run(self.log, settings, "eager")
            if virtual_gpu.is_preview():
                self.log.write("runs", **virtual_gpu.run_columns())
            elif settings.device == "preview":
                self.log.write("runs", device="cpu")
                self.log.warn("This Fusescope has no virtual GPU, so this ran on the CPU.")
            self.log.flush()
            if self._is_forked and not settings.verify:
                memory().start(with_stacks=True)
            memory().places = self._places
            self._is_compiled = False
            timelines = StepTimelines(self.log.folder, settings.device, self._eager_ops)
            steps, asked = os.fsencode(self.log.folder / "steps.bin"), settings.asked or range(0)
            most = settings.most_steps, settings.most_optimizer_steps
            limits = self._began_at, asked.start, asked.stop - 1, *most
            native.begin_run(self.log.calls, steps, threading.main_thread().ident, *limits)
            if settings.most_steps and marks_its_steps():
                native.note_marks_to_come()
            if self._has_optimizer:
                native.note_new_optimizer()
            self._timelines = timelines

    def _meet(self, key: Any, name: str, owner: Any, is_script: bool = False, part: int = 0) -> Callee | None:
        self.start()
        if not self._timelines:
            return None
        row = self._timelines.log.intern("callees", name=name, is_script=is_script)
        self._timelines.log.flush()
        identity = id(owner) if owner is not None else row
        callee = self._callees[key] = Callee(name, row, identity, part, is_script, [])
        return callee

    def _add_model(self, model: Any) -> None:
        if not self._places.module(model):
            self._places.add_model(model)
            memory().meet(*model.modules())

    @asked_natively
    def meet_module(self, module: Any) -> Callee | None:
        """One with no parameters, such as a loss or a transform of the data, is no model."""
        model = unwrapped(module)
        is_script = isinstance(model, torch.jit.ScriptModule)
        weakref.finalize(module, self._callees.pop, id(module), None).atexit = False
        self._callees[id(module)] = None
        if not is_script and model is module and not has_parameters(model):
            return None
        holder = None if is_script else calling_holder(module)
        model = model if holder is None else holder
        name = getattr(model, "original_name", "") if is_script else ""
        part = 0 if holder is None else id(module)
        callee = self._meet(id(module), name or type(model).__name__, model, is_script, part)
        if callee and self.log and not is_script:
            self._add_model(model)
            self.wrappers.note_eager_call(module, self._places)
            if holder is not None:
                self.wrappers.note_bypass(holder, self._places)
        return callee

    @asked_natively
    def meet_function(self, compiled: Any) -> Callee | None:
        function = getattr(compiled, "__wrapped__", compiled)
        owner = getattr(function, "__self__", function)
        is_module = isinstance(owner, torch.nn.Module)
        name = type(owner).__name__ if is_module else getattr(function, "__name__", "call")
        callee = self._meet(id(compiled), name, owner)
        try:
            weakref.finalize(compiled, self._callees.pop, id(compiled), None).atexit = False
        except TypeError:  # What cannot be referred to weakly is met anew each time.
            self._callees.pop(id(compiled), None)
        if not callee or not self.log or not self.settings:
            return None
        if is_module:
            self._add_model(owner)
            self.wrappers.note_compiled_call(owner, self._places)
        with self._starting:
            if not self._is_compiled:
                from fusescope.compiling import Compiling

                self.compiling = self.compiling or Compiling(self.log, self._places)
                self.compiling.begin_run(self.settings)
                self._is_compiled = True
        return callee

    @asked_natively
    def meet_opaque(self, name: str | None) -> Callee | None:
        return self._meet(name, name or "CUDA graph", None, name is not None)

    @asked_natively
    def is_wrapper(self, code: Any) -> bool:
        return "callback" in code.co_freevars

    @asked_natively
    def describe(self, key: Any, args: Any, kwargs: Any) -> int | None:
        return add_inputs(self.log, self._inputs, key, args, kwargs) if self.log else None

    @asked_natively
    def note_error(self, call: int, error: BaseException) -> None:
        if self.log:
            add_error(self.log, call, error)

    @asked_natively
    def at_edge(self, step: int, is_wanted: int, wants_graph: int, is_over: int) -> int:
        if is_over:
            self._end_program()
        return self._timelines.at_edge(step, bool(is_wanted), bool(wants_graph)) if self._timelines else 0

    def _end_program(self) -> None:
        self.switch(None)
        if threading.current_thread() is threading.main_thread():
            raise SystemExit(0)
        for stream in (sys.stdout, sys.stderr):  # SystemExit would end only this thread.
            with ignoring(Exception):
                stream.flush()
        os._exit(0)

    def fail(self, error: Exception | str) -> None:
        log = self.log if self._timelines else None
        is_wanted = self.settings and self.settings.folder.is_dir()
        with ignoring(Exception):
            self.switch(None)
        if log and is_wanted:
            log.warn(f"Recording stopped early: {error!r}")
            log.flush()
            log.fail(error)
        elif is_wanted:
            print(
                f"fusescope: Recording could not start, and the program goes on. {error!r}", file=sys.stderr
            )
