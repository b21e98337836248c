"""Reports, diffs, queries and exports of large sessions, beside a stock SQLite that sums the same events."""

import json
import sys
import tempfile
from pathlib import Path

from measuring import BUILD, FUSESCOPE, best_in_turns, measure, report

SUM_IN_SQLITE = (
    "import sqlite3, sys; sqlite3.connect(sys.argv[1]).execute('SELECT * FROM kernel_times').fetchall()"
)
MOST_EVENTS_FOR_SQLITE = 10_000_000  # Ten times as many take it over five minutes.
EVERY_EVENT = "SELECT name, count(*), sum(duration_ns) FROM named_events WHERE kind = 'kernel' GROUP BY name"


def long_session(folder: Path, events: int, seconds: float, megabytes: int) -> None:
    session = folder / "long.fscope"
    measure(BUILD / "bin/bench_timeline", "--write", str(events), session)
    print(f"{events:,} events")
    if events <= MOST_EVENTS_FOR_SQLITE:
        print("SQLite sums their kernels in", measure(sys.executable, "-c", SUM_IN_SQLITE, session))
    commands: dict[str, list[str | Path]] = {
        "report": [FUSESCOPE, "report", session],
        "report --json": [FUSESCOPE, "report", session, "--json"],
        "diff": [FUSESCOPE, "diff", session, session],
        "query of ops": [FUSESCOPE, "query", session, "SELECT * FROM ops"],
    }
    for name, cost in zip(commands, best_in_turns(3, *commands.values()), strict=True):
        worst = max(cost.seconds / seconds, cost.peak_bytes / 1e6 / megabytes)
        report(name, cost, f"{seconds} s, {megabytes} MB", worst, 1)
    print("query of every event:", measure(FUSESCOPE, "query", session, EVERY_EVENT))
    for form in ("bundle", "session", "html", "chrome", "csv"):
        cost = measure(FUSESCOPE, "export", session, "--format", form, "-o", "-")
        report(f"export as {form}", cost, "300 MB", cost.peak_bytes / 300e6, 1)


def many_ranks(folder: Path) -> None:
    kernel = {"ph": "X", "cat": "kernel", "pid": 0, "tid": 7, "dur": 9, "args": {"device": 0, "stream": 7}}
    events = [
        kernel | {"name": f"gemm_{at % 50}" if at % 10 else "ncclDevKernel_AllReduce", "ts": 10 * at}
        for at in range(3000)
    ]
    traces = [folder / f"{rank}.json" for rank in range(320)]
    for rank, trace in enumerate(traces):
        trace.write_text(json.dumps({"distributedInfo": {"rank": rank}, "traceEvents": events}))
    measure(FUSESCOPE, "import", *traces[:32], "-o", folder / "32.fscope")
    measure(FUSESCOPE, "import", *traces, "-o", folder / "320.fscope")
    few, many = best_in_turns(
        3, [FUSESCOPE, "report", folder / "32.fscope"], [FUSESCOPE, "report", folder / "320.fscope"]
    )
    report("report of 320 ranks, in seconds", many, f"{few} for 32", many.seconds, 1)


with tempfile.TemporaryDirectory() as scratch:
    many_ranks(Path(scratch))
    long_session(Path(scratch), 10_000_000, 0.3, 150)
    if "--quick" not in sys.argv:
        long_session(Path(scratch), 100_000_000, 0.6, 300)
