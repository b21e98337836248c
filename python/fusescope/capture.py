"""One Python model or exported program under torch.compile, with one set of settings."""

import contextlib
import ctypes
import functools
import importlib.util
import inspect
import logging
import os
import re
import time
import traceback
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from fusescope import caches, exported, marks, virtual_gpu
from fusescope.assembly import assemble
from fusescope.checks.conversion import check_conversion
from fusescope.checks.exchange import exchange
from fusescope.checks.verifier import Calls, Verifier, largest_error
from fusescope.compile_hooks import CompileHooks
from fusescope.graphs import Plan
from fusescope.guesses import choose_inputs, signature_of
from fusescope.log import OPTIMIZED, Log
from fusescope.memory import memory
from fusescope.model import Model, Recipe, UserError
from fusescope.peaks import measure_peaks
from fusescope.sizing import TooLarge, within_memory
from fusescope.spelling import DTYPES
from fusescope.timeline import timeline
from fusescope.watch import Watch

# Under CUDA graphs a new plan runs once as it is, and is recorded in the call after that.
CALLS_TO_RECORD_A_GRAPH = 2
MODES_WITH_GRAPHS = "reduce-overhead", "max-autotune"
FAILS_ONLY_ON_GPU = re.compile(
    r"same device|different devices|but got cuda|cuda\S* (and|but)|torch\.cuda\.\w+Tensor|CPU \w+ tensor|"
    r"cuda\S* device type tensor to numpy|from the '\w*CUDA' backend|CUDA backend"
)
LIBRARY_FOLDERS = str(Path(__file__).parent), str(Path(torch.__file__).parent), "<"


class ModelError(Exception):
    """The model raised, and the log tells of it."""


class NeedsCpu(Exception):
    """The model cannot run on a GPU, so preview must keep its tensors on the CPU. The message says why."""


def describe(error: BaseException) -> str:
    """The cause, and the lines of the user's own code that led to it."""
    cause = getattr(error, "inner_exception", error)
    frames = [*traceback.extract_tb(error.__traceback__), *(getattr(error, "real_stack", None) or [])]
    own = [each for each in frames if not each.filename.startswith(LIBRARY_FOLDERS)]
    words = (
        "".join(traceback.format_exception_only(cause))
        .partition("\nfrom user code:")[0]
        .partition("\nSet TORCH")[0]
    )
    return f"{words.strip()}\n{''.join(traceback.format_list(own[-4:]))}".rstrip()


def choose_device(asked: str, backend: str) -> str:
    """The launcher has put the virtual GPU under this process if it may be wanted."""
    if asked.startswith("cuda") and int(asked[5:] or 0) >= torch.cuda.device_count():
        raise UserError(
            f"--device {asked} needs that GPU, "
            f"and PyTorch {torch.__version__} finds {torch.cuda.device_count() or 'none'}. "
            "Use --device preview."
        )
    if asked not in ("auto", "preview"):
        return asked
    if asked == "auto" and not virtual_gpu.is_preview():
        return "cuda" if torch.cuda.is_available() else "cpu"
    if not torch.backends.cuda.is_built():
        why_not = "this PyTorch is for the CPU only"
    elif not virtual_gpu.is_preview():
        why_not = "this Fusescope was built beside a PyTorch for the CPU only"
    elif not importlib.util.find_spec("triton"):
        why_not = "this Python has no triton package"
    else:
        return "preview" if asked == "preview" or backend == "inductor" else "cpu"
    if asked == "preview":
        raise UserError(f"--device preview cannot work: {why_not}. Use --device cpu.")
    return "cpu"


def require_backend(backend: str) -> None:
    """A model's own file may register one, so this waits until that has loaded."""
    if backend not in torch._dynamo.list_backends(exclude_tags=()):
        known = ", ".join(torch._dynamo.list_backends())
        raise UserError(f"--backend: expected one of {known}, eager or aot_eager, not '{backend}'.")


class Capture:
    def __init__(self, opening: dict[str, Any], tell: Callable[[dict[str, Any]], None]) -> None:
        self.settings = settings = opening["settings"]
        self.tell, self.log = tell, Log(Path(opening["output"]))
        self.compiler, self.recipe = opening["compiler"], Recipe(opening["recipe"])
        self.device = choose_device(settings["device"], settings["backend"])
        if self.compiler in exported.TITLES:
            exported.require_usable(self.compiler, self.device, settings["backward"])
        self.seed = settings["seed"]
        self.calls_since_compiling, self.has_raised = 0, False
        self.plans_run: set[Plan] = set()
        self.stages_told: set[str] = set()
        self.log.write(
            "runs",
            device=self.device.partition(":")[0],
            backward=settings["backward"],
            process=os.getpid(),
            frontend={
                "eager": "",
                "compile": "export" if zipfile.is_zipfile(settings["target"]["path"]) else "compile",
            }.get(self.compiler, "export"),
        )
        libraries = [os.path.abspath(library) for library in settings["libraries"]]
        self.log.write(
            "runs",
            torch=str(torch.__version__),
            seed=self.seed,
            applied=settings["variant"],
            libraries=libraries,
        )
        if self.compiler == "compile":
            options = {name: settings[name] for name in ("backend", "mode", "dynamic", "config")}
            self.log.write("runs", **options, full_graph=settings["fullGraph"])
        else:
            self.log.write("runs", compiler=self.compiler)
        #: Where the model's tensors are.
        self.place = self.device if self.device != "preview" else "cpu" if settings["whyNotGpu"] else "cuda"
        if opening["needs_gpu"] and self.place == "cpu":
            raise UserError(f"{opening['needs_gpu']} needs a GPU.")
        self.has_gpu = self.device != "cpu"
        self.capability = int((settings["architecture"] or "sm_90")[3:].rstrip("af"))
        if self.has_gpu:
            torch.cuda.set_device(int(self.place[5:] or 0))
            self.capability = int("{}{}".format(*torch.cuda.get_device_capability()))
            self.log.note(gpu=torch.cuda.get_device_name(), cuda=torch.version.cuda)
        if self.device == "preview":
            self.log.write("runs", **virtual_gpu.run_columns())
        if settings["whyNotGpu"]:
            self.log.warn(f"The model was kept on the CPU: {settings['whyNotGpu']}.")
        self.log.flush()

    def raised(self, when: str, error: BaseException) -> ModelError:
        text = f"{when} raised {describe(error)}"
        cause = next(filter(FAILS_ONLY_ON_GPU.search, describe(error).splitlines()), "")
        if self.device == "preview" and self.place == "cuda" and cause:
            # Dynamo puts the node and all its arguments before the error itself.
            raise NeedsCpu(f"on a GPU it raises {cause.rpartition(': got ')[2].strip()[:300].rstrip('.')}")
        self.has_raised = True
        self.log.write("runs", outcome="raised", error=text)
        self.log.flush()
        return ModelError(text)

    def load(self) -> None:
        settings = self.settings
        for library in settings["libraries"]:
            try:
                ctypes.CDLL(str(Path(library).resolve()))
            except OSError as error:
                raise UserError(f"--load-library: {error}") from None
        try:
            self.model = self.make_model(self.recipe)
            require_backend(settings["backend"])
        except (UserError, TooLarge):
            raise
        except (Exception, SystemExit) as error:
            raise self.raised("Loading the model", error) from None

    def make_model(self, recipe: Recipe) -> Model:
        settings, backward = self.settings, self.settings["backward"]
        making: Any = contextlib.nullcontext()
        if self.device == "preview":
            # Without values, weights are made where they take no memory.
            making = torch.device(self.place) if settings["noValues"] else within_memory(backward)
        with making:
            return Model(
                settings["target"]["path"],
                settings["target"]["entry"],
                settings["method"],
                self.place,
                backward,
                self.seed,
                recipe,
            )

    def compile(self, watch: Watch | None) -> Callable[..., Any]:
        if self.compiler in exported.TITLES:
            return exported.PerShape(self.model.function(), self.compiler, self.recipe, watch)
        return self.recipe.run("compiling", model=self.model.function())["model"]

    def quieten(self) -> None:
        if "TORCH_LOGS" not in os.environ:  # The session tells what PyTorch would warn of.
            for name in ("torch", "torch._dynamo", "torch._inductor", "torch._functorch"):
                for handler in logging.getLogger(name).handlers:
                    handler.setLevel(logging.ERROR)
        caches.keep_headers_apart()

    def watch_compiler(self, verifies: bool) -> None:
        self.quieten()
        caches.turn_graph_caches_off()
        hooks = CompileHooks(self.log)
        self.watch, self.schedule = hooks.watch, hooks.schedule
        self.forms = hooks.keep_forms() if verifies and not self.settings["noValues"] else None
        if hooks.relabel:
            hooks.relabel.is_on = self.device == "preview" and self.place == "cpu"
        self.watch.places.add_model(self.model.root)
        memory().start(with_stacks=False)
        memory().places = self.watch.places
        self.watch.on_graph = self.tell_of_graph
        self.describe_method()
        marks.after_plan = self.count_groups
        if self.device == "cpu" and (mode := self.settings["mode"]) in MODES_WITH_GRAPHS:
            self.log.warn(f"The mode {mode} asks for CUDA graphs, which do nothing on the CPU.")
        if self.compiler == "eager" and isinstance(self.model.root, torch.nn.Module):
            self.mark_modules()
        self.compiled = self.compile(self.watch)
        self.log.flush()

    def tell_of_graph(self, stage: str) -> None:
        """Only of the first at each stage, so that the window does not keep changing under its user."""
        if stage not in self.stages_told:
            self.stages_told.add(stage)
            self.log.flush()
            self.tell({"graph": stage})

    def mark_modules(self) -> None:
        """A scripted module takes no hooks, and an exported one is an empty shell."""
        for module in self.model.root.modules():
            if not list(module.children()) and not isinstance(module, torch.jit.ScriptModule):
                node = self.log.add("nodes", module_id=self.watch.places.module(module))
                self.watch.graphs.version(node, f"nn::{type(module).__name__}")
                marks.mark_module(module, node)

    def count_groups(self, plan: Plan) -> None:
        if (call := self.log.current) and plan not in self.plans_run:
            self.plans_run.add(plan)
            call.record.groups += plan.groups

    def describe_method(self) -> None:
        name = self.model.method or getattr(self.model.root, "__name__", "forward")
        self.log.write("runs", method=name)
        with contextlib.suppress(ValueError):  # A built-in function may have no signature.
            parameters = signature_of(self.model).parameters.values()
            if any(each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD) for each in parameters):
                return
            rows = [
                [
                    each.name,
                    "Tensor" if each.annotation is torch.Tensor else "Any",
                    "" if each.default is each.empty else repr(each.default)[:80],
                ]
                for each in parameters
            ]
            self.log.add("methods", name=name, parameters=rows, returns="Any")

    def choose_inputs(self) -> dict[str, str]:
        chosen = choose_inputs(self.model)
        self.log.note(inputs_chosen=chosen["reason"])
        return chosen

    def arguments(self, data: Any, number: int, model: Model | None = None) -> Any:
        try:
            return (model or self.model).inputs.make(data, self.seed + number)
        except (RuntimeError, ValueError, OSError) as error:
            raise UserError(f"The inputs cannot be made: {error}") from None

    def check(self, inputs: dict[str, Any]) -> None:
        positional, named = self.arguments(inputs["arguments"], 0)
        with contextlib.suppress(ValueError):
            signature: inspect.Signature = signature_of(self.model)
            try:
                signature.bind(*positional, **named)
            except TypeError as error:
                raise UserError(
                    f"--inputs '{inputs['text']}' does not fit the model, which takes {signature}: {error}."
                ) from None

    def synchronize(self) -> None:
        if self.has_gpu:
            torch.cuda.synchronize()

    def call(self, request: dict[str, Any]) -> dict[str, Any]:
        """Calls until one is not settled, for at most a tenth of a second."""
        until, made = time.monotonic() + 0.1, 0
        inputs = self.log.intern("inputs", text=request["inputs"]["text"])
        self.log.flush()
        while True:
            is_in_full = (self.log.call + 1) % request["in_full_every"] == 0
            reply, made = self.call_once(inputs, request["inputs"]["arguments"], is_in_full), made + 1
            if made >= request["most"] or not reply["settled"] or time.monotonic() > until:
                self.log.flush()
                return {**reply, "made": made}

    def call_once(self, inputs: int, data: Any, is_in_full: bool) -> dict[str, Any]:
        number, failure = self.log.call + 1, None
        arguments = self.arguments(data, number)
        self.plans_run.clear()
        if self.model.backward:  # Going through the weights would leave a short call with cold caches.
            self.model.prepare(arguments)
        self.synchronize()
        if is_in_full:
            timeline().start(self.log.folder / f"call-{number}.json", self.has_gpu)
        call = self.log.begin_call(inputs).record
        with self.model.grad_mode():
            call.start = time.time_ns()
            try:
                self.model.step(self.compiled, arguments)
                self.synchronize()
            except (Exception, SystemExit) as error:
                failure = error
            call.end = time.time_ns()
        with self.watch.recording("The timeline"):
            if is_in_full:
                memory().count()
            timeline().stop()
        if failure:
            self.end_tracking()
            self.log.write("call_errors", call_id=number, error=describe(failure).splitlines()[0])
            if self.forms and self.compiler == "compile":
                with contextlib.suppress(Exception):
                    self.verifier().check_fake_kernels({"arguments": data, "number": number})
            raise self.raised(f"Call {number}", failure)
        self.calls_since_compiling = 0 if call.flags & OPTIMIZED else self.calls_since_compiling + 1
        has_graphs = self.has_gpu and self.settings["mode"] in MODES_WITH_GRAPHS
        return {
            "settled": self.calls_since_compiling >= (CALLS_TO_RECORD_A_GRAPH if has_graphs else 1),
            "duration_ns": call.end - call.start,
        }

    def end_tracking(self) -> None:
        """What follows the calls takes memory that the model does not."""
        if memory().is_on:
            with self.watch.recording("Memory"):
                memory().save()
            memory().stop()

    def finish(self) -> None:
        self.end_tracking()
        if self.has_raised:
            return
        kernels = list(self.schedule.kernels.values())
        assemble(self.log, kernels, self.capability, lambda text: self.tell({"progress": text}))
        if self.device != "preview" and self.log.call:
            dtypes = {
                getattr(torch, name)
                for name, spelled in DTYPES.items()
                if self.watch.graphs.has_dtype(spelled)
            }
            measure_peaks(self.log, self.device, dtypes, self.synchronize)
            self.log.flush()

    def calls(self, model: Model | None = None) -> Calls:
        model = model or self.model
        return Calls(model, functools.partial(self.arguments, model=model), self.has_gpu)

    def verifier(self) -> Verifier:
        assert self.forms
        self.end_tracking()
        return Verifier(self.calls(), self.compiled, self.forms)

    def largest_error(self, inputs: dict[str, Any]) -> dict[str, Any]:
        if self.settings["variant"] == "eager":
            return {"largest_error": 0}
        probe = torch.empty(0, dtype=torch.float32)
        is_changed = self.recipe.adapted(probe).dtype != probe.dtype or self.model.caller
        own, call = self.calls(), {"arguments": inputs["arguments"], "number": 1}
        try:
            unchanged = self.calls(self.make_model(Recipe({}))) if is_changed else own
            return {"largest_error": largest_error(own, self.compiled, unchanged, call)}
        except Exception as error:
            raise ModelError(f"The model raised {describe(error)}") from None

    def verify(self, request: dict[str, Any]) -> dict[str, Any]:
        """What differs goes into the log, which knows the nodes that are to blame."""
        self.watch.is_paused = True
        skipped = set(request["skip"])
        every = (each["inputs"]["arguments"] for each in request["calls"] for _ in range(each["count"]))
        calls = [
            {"arguments": each, "number": number}
            for number, each in enumerate(every, 1)
            if number not in skipped
        ]
        try:
            if request["expected"] or request["save_to"]:
                exchange(
                    self.calls(), self.compiled, calls[0], request["expected"], request["save_to"], self.log
                )
            if not request["unoptimized"] or self.compiler == "eager":
                return {}
            return self.verifier().verify(calls)
        except UserError:
            raise
        except Exception as error:
            raise ModelError(f"The model raised {describe(error)}") from None
        finally:
            self.log.flush()

    def save_as_torchscript(self, request: dict[str, Any]) -> dict[str, Any]:
        """Returns how its results differ from the Python's."""
        how, data = self.compiler, request["inputs"]["arguments"]
        try:
            positional, named = self.arguments(data, 1) if how == "trace" else ((), {})
            module = self.recipe.run("compiling", model=self.model.root, args=(*positional, *named.values()))[
                "model"
            ]
            module.save(request["to"])
        except Exception as error:
            raise UserError(f"torch.jit.{how} cannot take this model: {describe(error)}") from None
        checks = [each["arguments"] for each in request["check"]]
        return check_conversion(self.calls(), module, data if how == "trace" else None, checks)
