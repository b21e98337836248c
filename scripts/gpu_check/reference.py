"""torch.profiler's account of a model's last call, read without any of Fusescope's code.

    python -m gpu_check.reference MODEL OUT.json DEVICE backward|forward SPEC...

Each call is made as capture made it, in a process of its own, so that the executor makes the same plans.
"""

import json
import re
import sys
from pathlib import Path
from typing import Any

from gpu_check.session import Kernel

TENSOR = re.compile(r"\b(bf16|f\d+|[iu]\d+|bool)\[([\d, ]*)\]((?::[\w.-]+)*)")
DTYPES = {"f": "float", "bf": "bfloat", "i": "int", "u": "uint"}


def kernels_of(trace: dict[str, Any]) -> list[Kernel]:
    """In the order of their launches, each owned by the outermost op or fused kernel around its launch."""
    spans = [event for event in trace["traceEvents"] if event.get("ph") == "X"]
    launches = {
        event["args"]["correlation"]: event
        for event in spans
        if event.get("cat") in ("cuda_runtime", "cuda_driver") and "correlation" in event.get("args", {})
    }
    ops = [e for e in spans if e.get("cat") == "cpu_op" and e["name"].startswith(("aten::", "fused_"))]
    ops.sort(key=lambda op: (op["ts"], -op["dur"]))
    found: list[tuple[float, float, Kernel]] = []
    for kernel in (event for event in spans if event.get("cat") == "kernel"):
        launch = launches.get(kernel["args"]["correlation"], kernel)
        middle = launch["ts"] + launch["dur"] / 2
        around = (
            (position, op["name"])
            for position, op in enumerate(ops)
            if op["tid"] == launch["tid"] and op["ts"] <= middle <= op["ts"] + op["dur"]
        )
        site, owner = next(around, (None, None))
        if kernel["name"].startswith("fused_"):
            site, owner = len(ops) + len(found), kernel["name"]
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
        value = value.to(device, getattr(torch, name))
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
        sums = [output.sum() for output in outputs if getattr(output, "requires_grad", False)]
        if sums:
            sum(sums[1:], sums[0]).backward()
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
