"""Measures kernels with torch.profiler alone, and writes them as the tables in bench/measured."""

import csv
import gzip
import json
import re
import runpy
import statistics
import sys
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import torch

from gpu_check import ROOT, expect
from gpu_check.bench import Bench

TIMED = "timed: "
OP_COLUMNS = {
    "sizes": "Input Dims",
    "strides": "Input Strides",
    "dtypes": "Input type",
    "scalars": "Concrete Inputs",
}
KERNEL_COLUMNS = {
    "grid": "grid",
    "block": "block",
    "registers": "registers per thread",
    "shared_bytes": "shared memory",
    "copied_bytes": "bytes",
}
COLUMNS = ["case", "op", *OP_COLUMNS, "kernel", *KERNEL_COLUMNS, "launches", "median_ns"]


def rows_of(trace: dict[str, Any]) -> Iterator[list[Any]]:
    """A row for each case, op, sizes and kernel. A case is a `timed: ` range, which may be repeated."""
    spans: dict[str, list[Any]] = defaultdict(list)
    for event in sorted((e for e in trace["traceEvents"] if e.get("ph") == "X"), key=lambda e: e["ts"]):
        spans[event.get("cat")].append(event)
    cases = [each for each in spans["user_annotation"] if each["name"].startswith(TIMED)]
    starts, repeats = [each["ts"] for each in cases], Counter(each["name"] for each in cases)
    ops = {each["args"].get("External id"): each for each in spans["cpu_op"]}
    launched = {e["args"].get("correlation"): e["ts"] for e in spans["cuda_runtime"] + spans["cuda_driver"]}
    times = defaultdict(list)
    for kernel in spans["kernel"] + spans["gpu_memcpy"] + spans["gpu_memset"]:
        # The backward pass launches on a thread of its own, so only the time tells a launch's case.
        time = launched.get(kernel["args"]["correlation"], -1)
        index = bisect_right(starts, time) - 1
        if index < 0 or time > starts[index] + cases[index]["dur"]:
            continue
        op = ops.get(kernel["args"].get("External id"), {"name": "", "args": {}})
        key = [cases[index]["name"], op["name"], *cells(op, OP_COLUMNS)]
        times[*key, kernel["name"], *cells(kernel, KERNEL_COLUMNS)].append(kernel["dur"] * 1000)
    for (case, *rest), each in times.items():
        yield [
            case.removeprefix(TIMED),
            *rest,
            f"{len(each) / repeats[case]:g}",
            round(statistics.median(each)),
        ]


def cells(event: dict[str, Any], columns: dict[str, str]) -> list[str]:
    arguments = event["args"]
    return [
        json.dumps(arguments[key], separators=(",", ":")) if key in arguments else ""
        for key in columns.values()
    ]


def save(name: str, traces: Iterable[Path]) -> str:
    rows = [row for trace in traces for row in rows_of(json.loads(trace.read_text()))]
    expect(rows, "torch.profiler saw no kernels")
    gpu = re.sub(r"\W+", "-", torch.cuda.get_device_name().removeprefix("NVIDIA ")).lower()
    path = ROOT / "bench/measured" / gpu / f"{name}.csv.gz"
    path.parent.mkdir(parents=True, exist_ok=True)
    with gzip.open(path, "wt", newline="") as table:
        csv.writer(table).writerows([COLUMNS, *rows])
    return f"{len(rows):,} rows of {len({row[0] for row in rows}):,} cases are in {path}"


def of_ops(bench: Bench) -> str:
    trace = bench.work / "sweep.json"
    bench.run(sys.executable, "-m", "gpu_check.sweep", trace)
    return save("ops", [trace])


def of_models(bench: Bench) -> str:
    program = ROOT / "bench/programs/usual_models.py"
    names = runpy.run_path(str(program))["WORKLOADS"]

    def profile(name: str) -> Path:
        trace = bench.work / f"{name}.json"
        bench.run(sys.executable, program, name, trace, bench.work / "lock")
        return trace

    with ThreadPoolExecutor(len(names)) as pool:
        return save("models", pool.map(profile, names))
