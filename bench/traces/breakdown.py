"""The breakdown of real traces, beside HolisticTraceAnalysis's.

python breakdown.py PYTHON_WITH_HTA
"""

import json
import os
import subprocess
import sys
from pathlib import Path

from measuring import FUSESCOPE, ROOT

TRACES = ROOT.parent / "shared/traces"
WITH_HTA = """
import json, os, sys
from hta.trace_analysis import TraceAnalysis
folder = os.path.dirname(sys.argv[1])
trace = TraceAnalysis(trace_files={0: sys.argv[1]}, trace_dir=folder, include_last_profiler_step=True)
times = trace.get_temporal_breakdown(visualize=False).iloc[0]
idle = trace.get_idle_time_breakdown(ranks=[0], visualize=False)[0]
idle = idle[idle.stream == 7].groupby("idle_category").idle_time.sum()
overlap = trace.get_comm_comp_overlap(visualize=False).comp_comm_overlap_pctg.iloc[0]
figures = [times[f"{name}_time(us)"] for name in ("compute", "non_compute", "idle")]
figures.append(idle.get("host_wait", 0))
print(json.dumps([float(each) / 1e3 for each in figures] + [float(overlap)]))
"""
FIGURES = [
    "computing, ms",
    "communication and copies, ms",
    "idle, ms",
    "idle for the host, ms",
    "communication hidden, %",
]


def ours(trace: Path) -> list[float]:
    report = json.loads(subprocess.check_output([FUSESCOPE, "report", "--json", trace]))
    gpu = report["gpu_devices"][0]
    collectives = sum(each["total_ns"] for each in report["kernels"] if "nccl" in each["name"])
    times = [
        gpu["compute_ns"],
        gpu["communication_ns"] + gpu["copies_ns"],
        gpu["idle_ns"],
        gpu["idle_ns"] - gpu["parts_ns"]["queued"],
    ]
    return [each / 1e6 for each in times] + [
        100 - 100 * gpu["communication_ns"] / collectives if collectives else float("nan")
    ]


if __name__ == "__main__":
    for name in ("a100_nccl.json.gz", "v100_resnet50_2021.json.gz"):
        if not (TRACES / name).exists():
            print(f"Skipped: it needs {name} in ../shared/traces")
            continue
        for rounding in ("1", "0"):
            environment = {**os.environ, "HTA_DISABLE_NS_ROUNDING": rounding}
            result = subprocess.run(
                [sys.argv[1], "-c", WITH_HTA, TRACES / name], capture_output=True, text=True, env=environment
            )
            if result.returncode == 0:
                break
        else:
            print(f"{name}: HolisticTraceAnalysis fails: {result.stderr.splitlines()[-1]}")
            continue
        for figure, mine, theirs in zip(
            FIGURES, ours(TRACES / name), json.loads(result.stdout.splitlines()[-1]), strict=True
        ):
            print(f"{name}: {figure}: {mine:.1f} beside {theirs:.1f}")
