"""Whether `fusescope compare` can be believed: beside itself, and beside torch.utils.benchmark."""

import json
import runpy
import subprocess
import warnings
from pathlib import Path
from typing import Any

import torch
from measuring import BUILD, FUSESCOPE, ZOO_FOLDER
from torch.utils import benchmark

TRIES = 20
PAIRS = 5
SHAPE = [1, 3, 224, 224]


def compare(model: Path | str, variants: str, *options: str) -> list[dict[str, Any]]:
    session = ZOO_FOLDER / "compared.fscope"
    command: list[Any] = [FUSESCOPE, "compare", model, "--device", "cpu", "--variants", variants]
    subprocess.run([*command, "-o", session, *options], check=True, capture_output=True)
    report = json.loads(subprocess.check_output([FUSESCOPE, "report", "--json", "--run", "1", session]))
    return list(report["comparison"]["variants"])


def beside_itself(model: Path) -> None:
    seconds = [compare(model, "unoptimized,unoptimized")[1] for _ in range(TRIES)]
    same = sum(variant["verdict"] == "within noise" for variant in seconds)
    ratios = sorted(variant["speed_up"]["median"] for variant in seconds)
    print(
        f"{model.name} beside itself: within noise in {same} of {TRIES}, {ratios[0]:.2f} to {ratios[-1]:.2f}"
    )


def beside_torch(model: Path) -> None:
    names = {"model": torch.jit.load(model), "x": torch.randn(SHAPE)}
    timer = benchmark.Timer("model(x)", globals=names, num_threads=torch.get_num_threads())
    for _ in range(PAIRS):
        ours = compare(model, "default", "--inputs", f"f32{SHAPE}")[1]["steady_ns"]
        with torch.no_grad():
            timer.timeit(3)
            theirs = timer.blocked_autorange(min_run_time=3)
        median, low, high = (ours[key] / 1e6 for key in ("median", "low", "high"))
        print(
            f"{model.name}: {median:.1f} ms ({low:.1f} to {high:.1f}); "
            f"torch.utils.benchmark {theirs.median * 1e3:.1f} ms (interquartile range {theirs.iqr * 1e3:.1f})"
        )


def compilers_beside_torch() -> None:
    examples = BUILD / "share/fusescope/examples"
    model = runpy.run_path(str(examples / "compile_models.py"))["Block"]().eval()
    functions = {"eager": model, "compile": torch.compile(model)}
    for variant in compare(f"{examples}/compile_models.py:Block", "compile", "--inputs", "f32[8,64,128]"):
        names = {"model": functions[variant["name"]], "x": torch.randn(8, 64, 128)}
        timer = benchmark.Timer("model(x)", globals=names, num_threads=torch.get_num_threads())
        with torch.no_grad():
            timer.timeit(3)
            theirs = timer.blocked_autorange(min_run_time=2).median
        print(
            f"Block, {variant['name']}: {variant['steady_ns']['median'] / 1e6:.2f} ms; "
            f"torch.utils.benchmark {theirs * 1e3:.2f} ms"
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    beside_itself(BUILD / "share/fusescope/examples/transformer.pt")
    beside_torch(ZOO_FOLDER / "resnet18.pt")
    compilers_beside_torch()
