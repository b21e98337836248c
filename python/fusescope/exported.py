"""The compilers that take a program from torch.export."""

import contextlib
import hashlib
import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from fusescope.graphs import Plan
from fusescope.model import Recipe, UserError
from fusescope.watch import Watch

TITLES = {"aoti": "AOTInductor", "tvm": "TVM"}


class AsModule(torch.nn.Module):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        self.owner, self.function = getattr(function, "__self__", None), function

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)


def require_usable(name: str, device: str, backward: bool) -> None:
    if backward:
        raise UserError(f"{name} has no backward pass.")
    if device == "preview":
        raise UserError(f"{name} must really run. Use --device cpu or cuda.")
    if name == "tvm":
        try:
            import tvm  # noqa: F401
        except ImportError as error:
            raise UserError(f"tvm needs PyPI's apache-tvm in the model's Python: {error}.") from None


class PerShape:
    """Exports and compiles the model once for each set of shapes."""

    def __init__(self, function: Callable[..., Any], name: str, recipe: Recipe, watch: Watch | None) -> None:
        self.function, self.title, self.recipe, self.watch = function, TITLES[name], recipe, watch
        self.built: dict[Any, Callable[..., Any]] = {}
        self.plans: dict[Any, Plan] = {}
        self.latest: Any = None  #: The key of the last call.

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        key = tuple(
            (each.shape, each.dtype, each.stride()) if isinstance(each, torch.Tensor) else each
            for each in (
                args
                if all(isinstance(each, torch.Tensor) for each in args) and not kwargs
                else tree_leaves((args, kwargs))
            )
        )
        self.latest = key
        if key not in self.built:
            with self.watch.phase(self.title) if self.watch else contextlib.nullcontext():
                program = self.export(self.function, args, kwargs)
                self.describe(program)
                self.built[key] = self.build(program, hashlib.sha256(repr(key).encode()).hexdigest())
        return self.built[key](*args, **kwargs)

    def export(self, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        module = function if isinstance(function, torch.nn.Module) else AsModule(function)
        return self.recipe.run("exporting", model=module, args=tuple(args), kwargs=kwargs)["program"]

    def build(self, program: Any, name: str) -> Callable[..., Any]:
        """By `name`, the process that times a package finds the one that the recording process built."""
        kept = Path(os.environ["TORCHINDUCTOR_CACHE_DIR"]) / f"{name}.pt2"
        if not kept.exists() and (package := self.recipe.run("packaging", program=program).get("package")):
            shutil.move(package, kept)
        return self.recipe.run("compiling", program=program, package=str(kept))["model"]

    def describe(self, program: Any) -> None:
        if watch := self.watch:
            with watch.recording("The exported graph"):
                plan = self.plans[self.latest] = watch.graphs.add_plan(
                    1, kind="frame", name="forward", call_id=watch.call, recompilation=len(self.built)
                )
                watch.graphs.record(program.module().graph, plan, "torch.export", "dynamo")
