"""Finds a custom op whose fake kernel does not describe what the real one returns."""

from typing import Any

import torch
from torch._subclasses import FakeTensorMode
from torch.utils._python_dispatch import _disable_current_modes
from torch.utils._pytree import tree_map_only

from fusescope.checks.modes import Mode, tensors_in
from fusescope.checks.trails import models_frame
from fusescope.spelling import op_name
from fusescope.watch import Watch

PYTORCHS_OWN = "aten", "prim", "prims", "c10d", "_c10d_functional", "profiler", "inductor"


def layout_of(tensor: Any) -> dict[str, Any]:
    """A stride means nothing along a dimension of one element."""
    strides = tensor.stride() if tensor.layout == torch.strided and tensor.numel() else ()
    telling = [stride if size > 1 else None for size, stride in zip(tensor.shape, strides, strict=False)]
    return {"dtype": tensor.dtype, "shape": list(tensor.shape), "strides": telling}


class Fakes(Mode):
    def __init__(self, watch: Watch) -> None:
        super().__init__()
        self.watch, self.wrong, self.tried = watch, set[str](), set[str]()
        self.call = 0
        self.runs_python = True  #: The model's own code is on the stack, as it is not where a graph runs.

    def run(self, op: Any, args: Any, kwargs: Any) -> Any:
        result = op(*args, **kwargs)
        if isinstance(op, torch._ops.OpOverload) and op.namespace not in PYTORCHS_OWN:
            key = str((op, [layout_of(each) for each in tensors_in((args, kwargs))]))
            if key not in self.tried and op_name(op) not in self.wrong:
                self.tried.add(key)
                self.compare(op, args, kwargs, result)
        return result

    def compare(self, op: Any, args: Any, kwargs: Any, result: Any) -> None:
        try:
            with _disable_current_modes(), FakeTensorMode(allow_fallback_kernels=False) as mode:
                args, kwargs = tree_map_only(
                    torch.Tensor, lambda each: mode.from_tensor(each), (args, kwargs)
                )
                promised = op(*args, **kwargs)
        except Exception:  # It has no fake kernel, or its sizes depend on the data.
            return
        for fake, real in zip(tensors_in(promised), tensors_in(result), strict=False):
            for what, value in layout_of(fake).items():
                if value != layout_of(real)[what]:
                    said, true = (
                        list(each.stride()) if what == "strides" else layout_of(each)[what]
                        for each in (fake, real)
                    )
                    return self.tell(op, f"The fake kernel gives the {what} {said}, and the real one {true}.")

    def tell(self, op: Any, detail: str) -> None:
        watch, name, frame = self.watch, op_name(op), models_frame()
        self.wrong.add(name)
        node = next((each.id for each in watch.graphs.known.values() if each.kind == name), 0)
        location = watch.places.location([frame] if frame and self.runs_python else [])
        watch.log.add(
            "defects",
            kind="wrong-fake",
            call_id=self.call,
            node_id=node,
            location_id=location,
            subject=name,
            detail=detail,
        )
