"""What a capture's options, or a comparison's variant, make of a model."""

import dataclasses
from collections.abc import Callable
from typing import Any

import torch

from fusescope import exported
from fusescope.model import UserError
from fusescope.watch import Watch

MODES = "reduce-overhead", "max-autotune"


@dataclasses.dataclass(frozen=True)
class Choice:
    compiler: str  #: "compile", "eager", "aoti" or "tvm".
    backend: str
    mode: str
    dynamic: str
    fullgraph: bool

    @staticmethod
    def of(settings: dict[str, Any]) -> "Choice":
        names = settings["variant"].split("+")

        def first(wanted: Any, default: str) -> str:
            return next((name for name in names if name in wanted), default)

        backends = [name for name in names if name.startswith("backend:")]
        return Choice(
            first(("eager", *exported.COMPILERS), "compile"),
            first(backends, settings["backend"]).removeprefix("backend:"),
            first(MODES, settings["mode"]),
            "true" if "dynamic" in names else settings["dynamic"],
            settings["fullgraph"],
        )

    def require_backend(self) -> None:
        """A model's own file may register one, so this waits until that has loaded."""
        if self.backend not in torch._dynamo.list_backends(exclude_tags=()):
            known = ", ".join(torch._dynamo.list_backends())
            raise UserError(f"--backend: expected one of {known}, eager or aot_eager, not '{self.backend}'.")

    def apply(self, function: Callable[..., Any], watch: Watch | None) -> Callable[..., Any]:
        if self.compiler == "eager":
            return function
        if self.compiler != "compile":
            return exported.PerShape(function, self.compiler, watch)
        return torch.compile(
            function,
            backend=self.backend,
            mode=None if self.mode == "default" else self.mode,
            dynamic={"true": True, "false": False}.get(self.dynamic),
            fullgraph=self.fullgraph,
        )
