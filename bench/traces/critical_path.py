"""The critical path of a usual step of real traces, beside HolisticTraceAnalysis's.

python critical_path.py PYTHON_WITH_HTA
"""

import json
import os
import subprocess
import sys

from measuring import FUSESCOPE, ROOT

TRACES = ROOT.parent / "shared/traces"
NAMES = ("h100_vit.json.gz", "h100_qwen.json.gz", "a100_nccl.json.gz", "h100_nanogpt/rank0.json.gz")
WITH_HTA = """
import json, os, sys
from hta.trace_analysis import TraceAnalysis
folder = os.path.dirname(sys.argv[1])
trace = TraceAnalysis(trace_files={0: sys.argv[1]}, trace_dir=folder, include_last_profiler_step=True)
graph, _ = trace.critical_path_analysis(rank=0, annotation="ProfilerStep", instance_id=int(sys.argv[2]))
print(json.dumps(graph.get_critical_path_breakdown().groupby("bound_by").duration.sum().to_dict()))
"""

if __name__ == "__main__":
    for name in NAMES:
        if not (TRACES / name).exists():
            print(f"Skipped: it needs {name} in ../shared/traces")
            continue
        command = [str(FUSESCOPE), "report", "--json", "--only", "critical_path", str(TRACES / name)]
        path = json.loads(subprocess.check_output(command))["critical_path"]
        ours = {key[:-3]: round(value / 1e6, 2) for key, value in path.items() if key.endswith("_ns")}
        result = subprocess.run(
            [sys.argv[1], "-c", WITH_HTA, str(TRACES / name), str(path["step"] - 1)],
            capture_output=True,
            text=True,
            env={**os.environ, "CRITICAL_PATH_ADD_ZERO_WEIGHT_LAUNCH_EDGE": "1"},
        )
        theirs = (
            {key: round(value / 1e3, 2) for key, value in json.loads(result.stdout.splitlines()[-1]).items()}
            if result.returncode == 0
            else result.stderr.splitlines()[-1]
        )
        print(f"{name}, ms\n  Fusescope: {ours}\n  HolisticTraceAnalysis: {theirs}", flush=True)
