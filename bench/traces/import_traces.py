"""Importing a real trace beside HolisticTraceAnalysis, and huge ones beside simdjson's bare parse.

python import_traces.py PYTHON_WITH_HTA
"""

import gzip
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from measuring import BUILD, FUSESCOPE, ROOT, measure, report

V100 = ROOT.parent / "shared/traces/v100_resnet50_2021.json.gz"

# Times the loading alone, without starting Python or importing pandas.
LOAD_WITH_HTA = """
import os, sys, time
from hta.trace_analysis import TraceAnalysis
start = time.perf_counter()
TraceAnalysis(trace_files={0: sys.argv[1]}, trace_dir=os.path.dirname(sys.argv[1]))
print(time.perf_counter() - start)
"""
# An op, its launch and its kernel, without the flow events and long names that pad a real trace.
STEP = (
    '{"ph":"X","cat":"cpu_op","name":"aten::op%(kind)d","pid":9,"tid":9,"ts":%(ts)d0.125,"dur":8.5,'
    '"args":{"External id":%(id)d,"Ev Idx":%(id)d}},\n'
    '{"ph":"X","cat":"cuda_runtime","name":"cudaLaunchKernel","pid":9,"tid":9,"ts":%(ts)d2.25,"dur":3.5,'
    '"args":{"External id":%(id)d,"cbid":211,"correlation":%(id)d}},\n'
    '{"ph":"X","cat":"kernel","name":"kernel%(kind)d","pid":0,"tid":7,"ts":%(ts)d7.5,"dur":4.25,'
    '"args":{"device":0,"stream":7,"correlation":%(id)d,"grid":[%(kind)d,1,1],"block":[256,1,1]}},\n'
)


def write_trace(path: Path, size: int) -> int:
    """Returns the number of events."""
    steps = 0
    with path.open("w") as file:
        written = file.write('{"traceEvents":[\n')
        while written < size:
            steps += 1
            written += file.write(STEP % {"id": steps, "kind": steps % 200, "ts": 445_867_652_000 + steps})
        file.write("{}]}\n")
    return 3 * steps


def against_hta(folder: Path, python: str) -> None:
    ours, theirs = [], []
    for turn in range(9):
        ours.append(measure(FUSESCOPE, "import", V100, "-o", folder / f"v100-{turn}.fscope").seconds)
        printed = subprocess.check_output([python, "-c", LOAD_WITH_HTA, V100], stderr=subprocess.DEVNULL)
        theirs.append(float(printed.split()[-1]))
    mine, baseline = statistics.median(ours), statistics.median(theirs)
    report(
        "Importing the V100 trace",
        f"{mine:.3f} s",
        f"HolisticTraceAnalysis's {baseline:.3f} s",
        mine / baseline,
        1 / 30,
    )
    alone = min(
        measure("taskset", "-c", "0", FUSESCOPE, "import", V100, "-o", folder / f"alone-{turn}.fscope")
        for turn in range(9)
    )
    best = 2 * baseline / alone.seconds
    print(f"One core takes {alone.seconds:.3f} s, so two could at best be {best:.0f} times faster")


def against_parse(what: str, trace: Path, tries: int) -> None:
    command: list[str | Path] = [FUSESCOPE, "import", trace, "-o", trace.with_suffix(".fscope")]
    parser: list[str | Path] = [BUILD / "bin/bare_parse", trace]
    ours = min(measure(*command) for _ in range(tries))
    parse = min(float(subprocess.check_output(parser)) for _ in range(tries))
    report(f"Importing {what}", ours, f"simdjson's {parse:.3f} s", ours.seconds / parse, 3)


def large_traces(folder: Path) -> None:
    trace, session = folder / "large.json", folder / "large.fscope"
    events = write_trace(trace, 10**9)
    against_parse(f"1 GB, {events:,} events", trace, 2)
    print(f"Its session takes {session.stat().st_size / events:.1f} bytes for each event")
    events = write_trace(trace, 5 * 10**9)
    cost = measure(FUSESCOPE, "import", trace, "-o", session)
    report(f"Importing 5 GB, {events:,} events", cost, "300 MB", cost.peak_bytes / 300e6, 1)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        if V100.exists():
            against_hta(Path(name), sys.argv[1])
            unpacked = Path(name) / "v100.json"
            with gzip.open(V100) as packed, unpacked.open("wb") as file:
                shutil.copyfileobj(packed, file)
            against_parse("the V100 trace, unpacked", unpacked, 9)
        else:
            print(
                f"Skipped the comparison with HolisticTraceAnalysis: it needs {V100.name} in ../shared/traces"
            )
        large_traces(Path(name))
