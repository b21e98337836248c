"""Measures importing and opening, each beside its baseline: see docs/traces.md."""

import argparse
import os
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
FUSESCOPE = ROOT / "build/bin/fusescope"
V100 = ROOT.parent / "shared/traces/v100_resnet50_2021.json.gz"

# Times the loading alone, without starting Python or importing pandas.
LOAD_WITH_HTA = """
import os, sys, time
from hta.trace_analysis import TraceAnalysis
start = time.perf_counter()
TraceAnalysis(trace_files={0: sys.argv[1]}, trace_dir=os.path.dirname(sys.argv[1]))
print(time.perf_counter() - start)
"""
SCAN_WITH_SQLITE = """
import sqlite3, sys
columns = "kind, start_ns, end_ns, name_id, track_id, parent_id, node_id, call_id, launch_id".split(", ")
query = f"SELECT {', '.join(f'max({column})' for column in columns)} FROM events"
sqlite3.connect(sys.argv[1]).execute(query).fetchall()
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


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_bytes: int

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s ({self.cpu_seconds:.2f} s of CPU), peak {self.peak_bytes / 1e6:.0f} MB"


def measure(*command: str | Path) -> Cost:
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        raise subprocess.CalledProcessError(process.returncode, command)
    return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024)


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


def against_hta(folder: Path, python: str) -> bool:
    ours, theirs = [], []
    for _ in range(9):
        ours.append(measure(FUSESCOPE, "import", V100, "-o", folder / "v100.fscope").seconds)
        printed = subprocess.check_output([python, "-c", LOAD_WITH_HTA, V100], stderr=subprocess.DEVNULL)
        theirs.append(float(printed.split()[-1]))
    mine, baseline = statistics.median(ours), statistics.median(theirs)
    print(f"V100 trace: {mine:.2f} s; HolisticTraceAnalysis {baseline:.2f} s; ratio {baseline / mine:.1f}")
    return baseline >= 10 * mine


def large_trace(folder: Path) -> bool:
    trace = folder / "large.json"
    events = write_trace(trace, 10**9)
    size = trace.stat().st_size
    cost = measure(FUSESCOPE, "import", trace, "-o", folder / "large.fscope")
    trace.unlink()
    print(f"Trace of {size / 1e6:.0f} MB and {events:,} events: {cost}")
    return cost.peak_bytes < size


def large_session(folder: Path) -> bool:
    trace, session = folder / "seed.json", folder / "events.fscope"
    events = write_trace(trace, 10**6)
    measure(FUSESCOPE, "import", trace, "-o", session)
    with closing(sqlite3.connect(session)) as database, database:
        while events < 10**7:
            (span,) = database.execute("SELECT max(end_ns) FROM events").fetchone()
            events += database.execute(
                f"""INSERT INTO events SELECT run, id + {events}, kind, start_ns + {span},
                    end_ns + {span}, name_id, track_id, parent_id + {events}, node_id, call_id, launch_id
                    FROM events ORDER BY id LIMIT {10**7 - events}"""
            ).rowcount
    cost = measure(FUSESCOPE, "report", "--json", session)
    baseline = measure(sys.executable, "-c", SCAN_WITH_SQLITE, session)
    print(f"Session of {events:,} events: {cost}; SQLite's own scan of their columns: {baseline}")
    return cost.peak_bytes < 10**9


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hta-python", help="a Python that has HolisticTraceAnalysis")
    parser.add_argument(
        "--skip-large", action="store_true", help="leave out the 1 GB trace and the large session"
    )
    arguments = parser.parse_args()
    held = []
    with tempfile.TemporaryDirectory() as name:
        if arguments.hta_python and V100.exists():
            held.append(against_hta(Path(name), arguments.hta_python))
        else:
            print(f"Skipped the comparison with HolisticTraceAnalysis: it needs --hta-python and {V100}")
        if not arguments.skip_large:
            held += [large_trace(Path(name)), large_session(Path(name))]
    return 0 if all(held) else 1


if __name__ == "__main__":
    sys.exit(main())
