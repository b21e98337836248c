"""torch.profiler's account of a model's last call, read without any of Fusescope's code.

    python -m gpu_check.reference MODEL OUT.json DEVICE backward|forward SPEC...

Each call is made as capture made it, in a process of its own, so that the executor makes the same plans.
"""

import json
import re
import sys
from bisect import bisect_right
from pathlib import Path
from typing import Any

from gpu_check.session import Kernel

TENSOR = re.compile(r"\b(bf16|f\d+|[iu]\d+|bool)\[([\d, ]*)\]((?::[\w.-]+)*)")
DTYPES = {"f": "float", "bf": "bfloat", "i": "int", "u": "uint"}


Event = dict[str, Any]
BACKWARD = "autograd::engine::evaluate_function: "
LOSS = "the loss"


def around(events: list[Event], inner: Event) -> Event | None:
    """The first of these, which are sorted outermost first, that holds the event on its thread."""
    middle = inner["ts"] + inner["dur"] / 2
    return next(
        (e for e in events if e["tid"] == inner["tid"] and e["ts"] <= middle <= e["ts"] + e["dur"]), None
    )


def kernels_of(trace: dict[str, Any]) -> list[Kernel]:
    """In the order of their launches, each owned by the outermost op or fused kernel around its launch.

    What one of autograd's own functions launches belongs to the forward op that it is the derivative of. The
    loss, and the adding up of a weight's gradient, belong to no op of the model.
    """
    spans = [event for event in trace["traceEvents"] if event.get("ph") == "X"]
    spans.sort(key=lambda event: (event["ts"], -event["dur"]))
    launches = {
        event["args"]["correlation"]: event
        for event in spans
        if event.get("cat") in ("cuda_runtime", "cuda_driver") and "correlation" in event.get("args", {})
    }
    host = [event for event in spans if event.get("cat") in ("cpu_op", "user_annotation")]
    ops = [event for event in host if event["name"].startswith(("aten::", "fused_"))]
    derivatives = [event for event in host if event["name"].startswith(BACKWARD)]
    backward_plans = [
        e for e in host if "DifferentiableGraph" in e["name"] and not e["name"].startswith(BACKWARD)
    ]
    losses = [event for event in host if event["name"] == LOSS]
    # An op shows the number that the next derivative will get. So a derivative was made by the last op whose
    # number is not above its own.
    forward = [op for op in ops if "Sequence number" in op["args"] and not around(derivatives, op)]
    forward.sort(key=lambda op: op["args"]["Sequence number"])

    def owner_of(launch: Event) -> tuple[str | None, object]:
        cause = launch
        derivative = None if around(backward_plans, launch) else around(derivatives, launch)
        if derivative and "DifferentiableGraph" in derivative["name"]:
            return "prim::DifferentiableGraph", id(derivative)
        if derivative and ("Sequence number" not in derivative["args"] or not forward):
            return None, None
        if derivative:
            number = derivative["args"]["Sequence number"]
            cause = forward[bisect_right(forward, number, key=lambda op: op["args"]["Sequence number"]) - 1]
        op = None if around(losses, cause) else around(ops, cause)
        return (op["name"], id(derivative or op)) if op else (None, None)

    found: list[tuple[float, float, Kernel]] = []
    for kernel in (event for event in spans if event.get("cat") == "kernel"):
        launch = launches.get(kernel["args"]["correlation"], kernel)
        owner, site = (
            (kernel["name"], len(found)) if kernel["name"].startswith("fused_") else owner_of(launch)
        )
        found.append((launch["ts"], kernel["ts"], Kernel(kernel["name"], owner, site)))
    return [kernel for _, _, kernel in sorted(found, key=lambda entry: entry[:2])]


def read(path: Path) -> list[Kernel]:
    return kernels_of(json.loads(path.read_text()))


def arguments(spec: str, device: str) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """The values of an input spec as a session prints it."""
    import torch

    def tensor(dtype: str, shape: list[int], suffix: str) -> Any:
        options = suffix.split(":")
        low, high = next((map(float, option.split("..")) for option in options if ".." in option), (0, 10))
        name = re.sub(r"^[a-z]+(?=\d)", lambda prefix: DTYPES[prefix[0]], dtype)
        value = torch.randn(shape) if "float" in name else torch.randint(int(low), int(high), shape)
        value = value.to("cpu" if "cpu" in options else device, getattr(torch, name))
        if "transposed" in options:
            value = value.mT.contiguous().mT
        if "channels_last" in options:
            value = value.contiguous(memory_format=torch.channels_last)
        return value.requires_grad_("grad" in options)

    python = TENSOR.sub(r'tensor("\1", [\2], "\3")', spec)
    return eval(f"call({python})", {"tensor": tensor, "call": lambda *args, **kwargs: (args, kwargs)})


def profile(model_path: str, out: str, device: str, direction: str, *specs: str) -> None:
    import torch
    from torch.utils._pytree import tree_leaves

    model = torch.jit.load(model_path, map_location=device)
    torch.set_grad_enabled(direction == "backward")

    def call(args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        outputs = tree_leaves(model(*args, **kwargs))
        with torch.profiler.record_function(LOSS):
            loss = None
            for output in (each for each in outputs if getattr(each, "requires_grad", False)):
                loss = output.sum() if loss is None else loss + output.sum()
            seed = None if loss is None else torch.ones_like(loss)
        if loss is not None:
            loss.backward(seed)
        if device != "cpu":
            torch.cuda.synchronize(device)

    for spec in specs[:-1]:
        model.zero_grad()
        call(*arguments(spec, device))
    model.zero_grad()
    last = arguments(specs[-1], device)
    activities = [torch.profiler.ProfilerActivity.CPU, torch.profiler.ProfilerActivity.CUDA]
    with torch.profiler.profile(activities=activities[: 1 if device == "cpu" else 2]) as profiler:
        call(*last)
    profiler.export_chrome_trace(out)


if __name__ == "__main__":
    profile(*sys.argv[1:])
