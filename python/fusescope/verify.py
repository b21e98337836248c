"""Compares the compiled model's results with eager PyTorch's, and narrows a difference to a stage and a
kernel.
"""

import contextlib
import copy
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from fusescope import exported, marks
from fusescope.compilers import Choice
from fusescope.differences import TOLERANCES, difference, largest
from fusescope.log import Log
from fusescope.model import Inputs, Model, UserError
from fusescope.precision import products_in, rounds_to_tf32
from fusescope.schedule import Schedule

Results = dict[str, Any]
# Each does one more of torch.compile's stages than the one before.
STAGES = {"eager": "Dynamo", "aot_eager_decomp_partition": "AOTAutograd"}
# Eager PyTorch rounds too. A result passes if it is within so many times eager's own distance from float64's.
ROUNDING_ALLOWANCE = 4
# Rounding can flip a ReLU or a max, which moves single gradients far, so those are judged as a whole.
GRADIENT_SHARE = 0.01


def is_gradient(name: str) -> bool:
    return name.startswith("the gradient")


@contextlib.contextmanager
def without_cuda_graphs() -> Iterator[list[Any]]:
    """Runs Inductor's code in place of the CUDA graphs that were recorded from it, since a replay runs none
    of its marks. Gives the functions that were run so.
    """
    from torch._inductor.cudagraph_trees import CUDAGraphTreeManager

    functions: list[Any] = []

    def run(manager: Any, inputs: list[Any], function: Any) -> Any:
        functions.append(function)
        return manager.ids_to_funcs[function].model(inputs)

    with mock.patch.object(CUDAGraphTreeManager, "_run", run):
        yield functions


class Verifier:
    def __init__(
        self,
        log: Log,
        model: Model,
        compiled: Callable[..., Any],
        make: Callable[[str, int], tuple[Any, Inputs]],
    ) -> None:
        self.log, self.model, self.compiled, self.make = log, model, compiled, make
        self.is_module = isinstance(model.root, torch.nn.Module)
        self._ops: set[str] | None = None

    def run(
        self,
        function: Callable[..., Any],
        call: dict[str, Any],
        seed: int = 0,
        root: Any = None,
        change: Callable[[Any], Any] | None = None,
    ) -> Results:
        """Leaves the model's buffers as they were."""
        arguments = self.make(call["python"], call["number"])[0]
        buffers = [(each, each.clone()) for each in self.model.root.buffers()] if self.is_module else []
        torch.manual_seed(seed)
        results = self.model.call(function, change(arguments) if change else arguments, root)
        for buffer, saved in buffers:
            buffer.data.copy_(saved)
        return tree_map_only(torch.Tensor, lambda each: each.detach().clone(), results)

    def eager(self, call: dict[str, Any], seed: int = 0) -> Results:
        with torch.compiler.set_stance("force_eager"):
            return self.run(self.model.function(), call, seed)

    def exact(self, call: dict[str, Any]) -> Results:
        """In float64. Empty if the model cannot run so."""

        def widen(tensor: Any) -> Any:
            return (
                tensor.detach().double().requires_grad_(tensor.requires_grad)
                if tensor.is_floating_point()
                else tensor
            )

        with contextlib.suppress(Exception), torch.compiler.set_stance("force_eager"):
            root = copy.deepcopy(self.model.root).double() if self.is_module else self.model.root
            return self.run(
                self.model.function(root),
                call,
                0,
                root,
                lambda each: tree_map_only(torch.Tensor, widen, each),
            )
        return {}

    def first_difference(
        self, actual: Results, reference: Results, call: dict[str, Any]
    ) -> tuple[str, str] | None:
        dtypes = {
            getattr(each, "dtype", None) for each in tree_leaves([self.make(call["python"], 0)[0], reference])
        }
        if {"autocast", "tf32"}.intersection(self.model.changes):
            dtypes.add(torch.float16)
        if self.model.device != "cpu":
            dtypes.add(torch.float16 if self.uses_tf32(call) else torch.float32)
        precision = max(dtypes & TOLERANCES.keys(), key=TOLERANCES.__getitem__, default=torch.float32)
        scale = max((largest(each) for name, each in reference.items() if is_gradient(name)), default=0) / 10
        exact = None
        for name, wanted in reference.items():
            if name not in actual:
                return name, "It is missing."
            if words := difference(actual[name], wanted, precision, scale if is_gradient(name) else 0):
                exact = self.exact(call) if exact is None else exact
                if name not in exact or not is_rounding(actual[name], wanted, exact[name], is_gradient(name)):
                    return name, words
        return None

    def uses_tf32(self, call: dict[str, Any]) -> bool:
        """By the ops that eager PyTorch runs, since a function or an exported program has no modules."""
        if self._ops is None:
            with torch.autograd.profiler.profile() as profiler:
                self.eager(call)
            self._ops = {event.name for event in profiler.function_events}
        return any(map(rounds_to_tf32, self._ops))

    def varies(self, call: dict[str, Any], reference: Results) -> bool:
        """Eager PyTorch's own results differ from call to call, as with dropout."""
        return any(self.first_difference(self.eager(call, seed), reference, call) for seed in (1, 0))

    def mismatch_in(self, call: dict[str, Any]) -> dict[str, Any] | None:
        """Empty if the results agree, and None if they cannot be compared."""
        # In the other order, an output that is never written could be given the memory that held the right
        # one.
        actual, reference = self.run(self.compiled, call), self.eager(call)
        if not (found := self.first_difference(actual, reference, call)):
            return {}
        if self.varies(call, reference):
            return None
        return {"value": found[0], "difference": found[1], "gradient": is_gradient(found[0])}

    def verify(self, calls: list[dict[str, Any]], choice: Choice, schedule: Schedule) -> bool:
        """Returns whether the results could be compared."""
        for call in calls:
            if (mismatch := self.mismatch_in(call)) is None:
                self.log.warn(
                    "The results were not checked: eager PyTorch's own differ from call to call, "
                    "as with dropout."
                )
                return False
            if mismatch:
                self.log.add(
                    "mismatches", call_id=call["number"], **self.narrowed(mismatch, call, choice, schedule)
                )
                break
        return True

    def narrowed(
        self, mismatch: dict[str, Any], call: dict[str, Any], choice: Choice, schedule: Schedule
    ) -> dict[str, Any]:
        def with_backend(program: Any, _: str) -> Any:
            torch._dynamo.reset()
            return choice.apply(program.module(), None)

        stage, compiler = exported.COMPILERS.get(choice.compiler, ("backend", with_backend))
        if choice.compiler == "compile":
            group, reference = self.first_wrong_kernel(call, schedule), self.eager(call)
            with without_cuda_graphs() as replayed:
                results = self.run(self.compiled, call)
            if replayed and not self.first_difference(results, reference, call):
                return {**mismatch, "stage": "CUDA graph"}
            for backend, earlier in STAGES.items():
                if self.differs_with(backend, call, reference):
                    return {**mismatch, "stage": earlier}
            if choice.backend == "inductor":
                return {**mismatch, "stage": "Inductor", "group_id": group}
        where = exported.first_wrong_op(
            self.model.function(), lambda: self.make(call["python"], call["number"])[0], compiler
        )
        return {**mismatch, "stage": stage, "difference": mismatch["difference"] + where}

    def largest_error(self, call: dict[str, Any], unchanged: "Verifier") -> float | None:
        """Against the model as it was before the variant.

        Negative if they cannot be compared, and None for infinity.
        """
        actual = self.run(self.compiled, call)
        with products_in("highest"):
            reference = unchanged.eager(call)
            if unchanged.varies(call, reference):
                return -1
        error = 0.0
        for name, wanted in reference.items():
            ours, theirs = (torch.as_tensor(each).cpu() for each in (actual.get(name, torch.nan), wanted))
            if ours.shape != theirs.shape or not torch.equal(ours.isfinite(), theirs.isfinite()):
                return None
            error = max(
                error, largest(ours.to(torch.promote_types(theirs.dtype, torch.float64)) - theirs * 1)
            )
        return error

    def differs_with(self, backend: str, call: dict[str, Any], reference: Results) -> bool:
        torch._dynamo.reset()
        compiled = torch.compile(self.model.function(), backend=backend)
        return self.first_difference(self.run(compiled, call), reference, call) is not None

    def first_wrong_kernel(self, call: dict[str, Any], schedule: Schedule) -> int:
        """Sets each kernel's buffers beside the values that ATen's ops give for the same graph. 0 if none
        differs.
        """
        wrong: list[int] = []
        with contextlib.suppress(Exception), without_cuda_graphs(), self.checking_kernels(wrong, schedule):
            self.run(self.compiled, call)
        return wrong[0] if wrong else 0

    @contextlib.contextmanager
    def checking_kernels(self, wrong: list[int], schedule: Schedule) -> Iterator[None]:
        from torch._inductor.output_code import CompiledFxGraph

        values: dict[Any, Any] = {}
        running: list[int] = []

        def run_graph(compiled: Any, inputs: list[Any], original: Any = CompiledFxGraph.__call__) -> Any:
            interpreter = torch.fx.Interpreter(
                schedule.modules[compiled.fusescope_plan], garbage_collect_values=False
            )
            with torch.no_grad():
                interpreter.run(*tree_map_only(torch.Tensor, torch.clone, inputs))
            values.update(interpreter.env)
            return original(compiled, inputs)

        def leave() -> None:
            kernel, buffers = schedule.kernels.get(running.pop()), sys._getframe(1).f_locals
            for name, node in kernel.results.items() if kernel else ():
                actual, wanted = buffers.get(name), values.get(node)
                if not (kernel and isinstance(actual, torch.Tensor) and isinstance(wanted, torch.Tensor)):
                    continue
                if actual.shape == wanted.shape and difference(actual, wanted, torch.float16):
                    wrong.append(kernel.group)

        with (
            mock.patch.multiple(marks, are_on=True, enter=running.append, leave=leave),
            mock.patch.object(CompiledFxGraph, "__call__", run_graph),
        ):
            yield

    def exchange(self, call: dict[str, Any], expected: str, folder: str) -> None:
        """--expect and --save-io."""
        import numpy

        outputs = {
            name: each for name, each in self.run(self.compiled, call).items() if not is_gradient(name)
        }
        arguments, make = self.make(call["python"], call["number"])
        if folder:
            Path(folder).mkdir(parents=True, exist_ok=True)
            for old in Path(folder).glob("*put_*.npy"):
                if old.stem.partition("_")[0] in ("input", "output") and old.stem.partition("_")[2].isdigit():
                    old.unlink()
            for stem, tensors in ("input", tree_leaves(arguments)), ("output", outputs.values()):
                for number, each in enumerate(
                    each.detach().cpu() for each in tensors if isinstance(each, torch.Tensor)
                ):
                    numpy.save(
                        Path(folder) / f"{stem}_{number}.npy",
                        (each.float() if each.dtype == torch.bfloat16 else each).numpy(),
                    )
        if expected:
            files = sorted(Path(expected).glob("output_*.npy"), key=lambda each: (len(each.name), each.name))
            saved = tree_leaves([make.saved(str(each)) for each in files or [Path(expected)]])
            if len(saved) != len(outputs):
                raise UserError(
                    f"--expect: {expected} holds {len(saved)} tensors, and the model gives {len(outputs)}."
                )
            for (name, actual), wanted in zip(outputs.items(), saved, strict=True):
                dtype = getattr(actual, "dtype", torch.float32)
                if words := difference(actual, wanted, dtype if dtype in TOLERANCES else torch.float32):
                    self.log.add("mismatches", call_id=1, value=name, stage="expected", difference=words)
                    break


def is_rounding(actual: Any, eager: Any, exact: Any, is_whole: bool) -> bool:
    actual, eager, exact = (torch.as_tensor(each) for each in (actual, eager, exact))
    if (
        not exact.is_floating_point()
        or actual.shape != exact.shape
        or not torch.equal(actual.isfinite(), eager.isfinite())
    ):
        return False
    size: Callable[[Any], float] = (
        (lambda each: float(each.nan_to_num(0, 0, 0).norm())) if is_whole else largest
    )
    return size(actual - exact) <= ROUNDING_ALLOWANCE * size(eager - exact) + (
        GRADIENT_SHARE * size(exact) if is_whole else 0
    )
