"""The checks of which compiler to ship, and of what limits a kernel."""

import shutil

import torch

from gpu_check import Skipped, compiled, expect
from gpu_check.bench import Bench


class Product(torch.nn.Module):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return (x @ x).sin() * 2 + 1


def compilers(bench: Bench) -> str:
    comparison = bench.comparison(compiled.MODEL, *compiled.INPUTS, "--variants", "script,compile")
    launches = {each["name"]: each["launches"] for each in comparison["variants"]}
    # The stand-in launches Triton's kernels without running them.
    unsound = [
        each
        for each in comparison["variants"]
        if each["problem"] or (each["results_differ"] and bench.is_real)
    ]
    expect(not unsound, f"variants failed or differ: {unsound}")
    expect(0 < launches["compile"] < launches["eager"], f"the launches are {launches}")
    return f"launches {launches}; {comparison['conclusion']}"


def tensor_cores(bench: Bench, evidence: str, *options: str) -> str:
    """cuBLAS multiplies float16 on tensor cores, and the group after it has no use for them."""
    session = bench.capture(bench.save(Product()), "--inputs", "f16[1024,1024]", "--runs", 3, *options)
    if refusal := [each for each in session.warnings() if "administrators" in each]:
        raise Skipped(refusal[0])
    kernels = bench.report(session)["kernels"]
    verdicts = {each["tensor_cores"] for each in kernels if each["evidence"] == evidence}
    expect(verdicts == {True, False}, f"the kernels are {kernels}")
    return f"yes for cuBLAS and no for the group, by their {evidence}"


def instructions(bench: Bench) -> str:
    return tensor_cores(bench, "instructions")


def counters(bench: Bench) -> str:
    if not shutil.which("ncu"):
        raise Skipped("needs ncu")
    return tensor_cores(bench, "counters", "--counters")


def roofline(bench: Bench) -> str:
    session = bench.capture(bench.save(Product()), "--inputs", "f32[4096,4096]", "--runs", 6)
    points = bench.report(session)["roofline"]["points"]
    expect([each["bound"] for each in points] == ["arithmetic", "memory"], f"the points are {points}")
    shares = [round(each["share_of_roof"], 2) for each in points]
    expect(all(0.3 < share < 1.5 for share in shares), f"the nodes reach {shares} of their roofs")
    return f"the product and the group reach {shares} of their roofs"
