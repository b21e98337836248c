"""The checks of torch.compile. Run as a module, it saves torch.profiler's trace of a settled call."""

import contextlib
import sys
from collections import Counter
from pathlib import Path

import torch

from gpu_check import compare, expect, reference
from gpu_check.bench import Bench
from gpu_check.session import Kernel, Session

SHAPE = [256, 256]


class Gated(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layer = torch.nn.Linear(SHAPE[1], SHAPE[1])

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return (self.layer(x).sigmoid() * x).sum(-1)


MODEL = f"{__file__}:Gated"
INPUTS = ["--inputs", f"f32{SHAPE}"]


def expect_groups_own_their_kernels(session: Session, kernels: list[Kernel]) -> None:
    generated = [kernel for kernel in kernels if kernel.name.startswith("triton_")]
    planned = Counter(session.column("SELECT kernel FROM fusion_groups"))
    expect(
        Counter(each.name for each in generated) == planned, f"{generated} ran, and the plan has {planned}"
    )
    strays = [kernel for kernel in generated if kernel.owner != kernel.name]
    expect(not strays, f"kernels are on other nodes than their groups: {strays}")


def training(bench: Bench) -> str:
    options = [*INPUTS, "--runs", 2, "--backward"]
    session, kernels = bench.measure(MODEL, *options)
    expect_groups_own_their_kernels(session, kernels)
    bench.run(sys.executable, "-m", __name__, bench.work / "profile.json")
    ours, theirs = (
        Counter(each.name for each in run) for run in (kernels, reference.read(bench.work / "profile.json"))
    )
    expect(ours == theirs, f"kernels missing: {dict(theirs - ours)}; extra: {dict(ours - theirs)}")
    plans = [
        each.query("SELECT ops, kernel FROM fusion_groups ORDER BY id")
        for each in (session, bench.capture(MODEL, *options, device="preview"))
    ]
    expect(plans[0] == plans[1], f"the groups are {plans[0]} on the GPU, and {plans[1]} in preview")
    return f"{len(kernels)} kernels as in torch.profiler, {len(plans[0])} groups as in preview"


def replays(bench: Bench) -> str:
    session, kernels = bench.measure(MODEL, *INPUTS, "--runs", 4, "--mode", "reduce-overhead")
    expect(
        session.column("SELECT count(*) FROM launches WHERE in_graph") != [0], "no CUDA graph was replayed"
    )
    expect_groups_own_their_kernels(session, kernels)
    return "a replay's kernels are on their groups"


def recorded(bench: Bench) -> str:
    """The program's last call is the one that it profiles itself."""
    path, trace = bench.work / "recorded.fscope", bench.work / "profile.json"
    bench.sessions.append(path)
    bench.fusescope("record", "-o", path, "--", sys.executable, "-m", __name__, trace)
    session = Session(path)
    expect(bench.report(session)["device"] == "cuda", "the recording is not of the GPU")
    kernels = session.kernels(2)
    expect_groups_own_their_kernels(session, kernels)
    compare.same_kernels(kernels, reference.read(trace))
    return f"{len(kernels)} kernels as in the program's own torch.profiler"


def autotuned(bench: Bench) -> str:
    options = [*INPUTS, "--runs", 3, "--mode", "max-autotune-no-cudagraphs", "--verify"]
    session, kernels = bench.measure(MODEL, *options)
    expect_groups_own_their_kernels(session, kernels)
    expect(all(kernel.owner for kernel in kernels), f"some of {kernels} are on no node")
    products = [each for each in kernels if each.owner in ("aten::addmm", "aten::mm") or "_tem_" in each.name]
    expect(products, f"none of {kernels} is the product's")
    wrong = session.query("SELECT value, difference FROM mismatches")
    expect(not wrong, f"the results differ: {wrong}")
    return f"the product runs as {products[0].name}, on its node"


def profile_training(trace: Path) -> None:
    model, x = Gated().cuda(), torch.randn(SHAPE).cuda()
    compiled = torch.compile(model)
    profiler = torch.profiler.profile()
    for is_last in (False, False, True):
        model.zero_grad()
        with profiler if is_last else contextlib.nullcontext():
            result = compiled(x)
            result.backward(torch.ones_like(result))
            torch.cuda.synchronize()
    profiler.export_chrome_trace(str(trace))


if __name__ == "__main__":
    profile_training(Path(sys.argv[1]))
