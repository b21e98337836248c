"""Made-up jobs with a planted straggler, and flight recorder dumps beside PyTorch's analyser."""

import gzip
import json
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

from measuring import FUSESCOPE, ROOT, best_in_turns, measure, report

SLOW_RANK, STEPS, LAUNCHES = 37, 10, 3333


def events_of_rank(is_slow: bool) -> bytes:
    """100,000 events: an op, its launch and its kernel, of which every hundredth is an all_reduce."""
    events: list[dict[str, object]] = []
    kernel_us, step_us = 12 if is_slow else 10, 14 * LAUNCHES
    for step in range(STEPS):
        host = {"ph": "X", "pid": 1, "tid": 1}
        events.append(
            host
            | {"cat": "user_annotation", "name": f"ProfilerStep#{step}", "ts": step * step_us, "dur": step_us}
        )
        for at in range(LAUNCHES):
            start, in_round = step * step_us + at // 100 * 1400, at % 100
            link: dict[str, object] = {"correlation": len(events), "device": 0, "stream": 7}
            name, op, length = f"gemm_{at % 50}", "aten::mm", kernel_us
            if in_round == 99:
                name, op, length = "ncclDevKernel_AllReduce", "nccl:all_reduce", 1390 - 99 * kernel_us
                link |= {
                    "Collective name": "allreduce",
                    "Process Group Name": "0",
                    "dtype": "Float",
                    "In msg nelems": 1 << 20,
                }
            events += [
                host | {"cat": "cpu_op", "name": op, "ts": start + 5 * in_round, "dur": 4},
                host
                | {
                    "cat": "cuda_runtime",
                    "name": "cudaLaunchKernel",
                    "ts": start + 5 * in_round + 1,
                    "dur": 2,
                    "args": link,
                },
                {
                    "ph": "X",
                    "pid": 0,
                    "tid": 7,
                    "cat": "kernel",
                    "name": name,
                    "ts": start + 5 + kernel_us * in_round,
                    "dur": length,
                    "args": link,
                },
            ]
    return gzip.compress(f'"traceEvents": {json.dumps(events)}}}'.encode())


def many_ranks(folder: Path) -> None:
    bodies = [events_of_rank(is_slow) for is_slow in (False, True)]
    seconds_for_rank = []
    for ranks in (64,) if "--quick" in sys.argv else (64, 1024):
        traces, session = folder / str(ranks), folder / f"{ranks}.fscope"
        traces.mkdir()
        for rank in range(ranks):
            job = {
                "rank": rank,
                "world_size": ranks,
                "pg_config": [{"pg_name": "0", "ranks": list(range(ranks))}],
            }
            head = gzip.compress(f'{{"distributedInfo": {json.dumps(job)}, '.encode())
            (traces / f"{rank}.json.gz").write_bytes(head + bodies[rank == SLOW_RANK])
        cost = measure(FUSESCOPE, "import", traces, "-o", session)
        seconds_for_rank.append(cost.seconds / ranks)
        report(f"import of {ranks} ranks", cost, "1 GB", cost.peak_bytes / 1e9, 1)
        [cost] = best_in_turns(3, [FUSESCOPE, "report", session])
        report(f"report of its {session.stat().st_size / 1e6:,.0f} MB", cost, "2 s", cost.seconds / 2, 1)
        found = subprocess.check_output(
            [FUSESCOPE, "report", session, "--json", "--only", "findings", "--run", "1"]
        )
        assert json.loads(found)["findings"][0]["title"] == f"Rank {SLOW_RANK} holds the others up"
    report(
        "import, for each rank",
        f"{seconds_for_rank[-1]:.3f} s",
        f"{seconds_for_rank[0]:.3f} s",
        seconds_for_rank[-1] / seconds_for_rank[0],
        1.2,
    )


def write_dumps(folder: Path, ranks: int) -> None:
    """Each has a full ring of 2,000 collectives with their stacks, and the slow rank lacks the last."""
    frames = [{"name": f"call_{at}", "filename": f"/job/file_{at}.py", "line": at} for at in range(20)]
    for rank in range(ranks):
        count = 1999 if rank == SLOW_RANK else 2000
        entries = [
            {
                "record_id": at,
                "pg_id": 0,
                "process_group": ("0", "default_pg"),
                "collective_seq_id": at + 1,
                "p2p_seq_id": 0,
                "op_id": at + 1,
                "profiling_name": "nccl:all_reduce",
                "time_created_ns": 1000 * at,
                "is_p2p": False,
                "retired": at < 1999,
                "input_sizes": [[1024, 1 + at % 20]],
                "input_dtypes": ["Float"],
                "output_sizes": [[1024, 1 + at % 20]],
                "output_dtypes": ["Float"],
                "state": "completed" if at < 1999 else "started",
                "frames": list(frames),
                "timeout_ms": 600_000,
            }
            for at in range(count)
        ]
        group = {"name": "0", "desc": "default_pg", "ranks": str(list(range(ranks)))}
        status = {
            "last_enqueued_collective": count,
            "last_started_collective": count,
            "last_completed_collective": 1999,
        }
        dump = {"version": "2.9", "pg_config": {"0": group}, "pg_status": {"0": status}, "entries": entries}
        (folder / f"_dump_{rank}").write_bytes(pickle.dumps(dump, 2))


def dumps(what: str, folder: Path) -> None:
    analyser = Path(sys.executable).with_name("torchfrtrace")
    ours, theirs = best_in_turns(2, [FUSESCOPE, "report", folder], [analyser, folder, "--prefix", "_dump_"])
    report(what, ours, f"{theirs} for torchfrtrace", ours.seconds / theirs.seconds, 0.2)


with tempfile.TemporaryDirectory() as scratch:
    write_dumps(Path(scratch), 128)
    dumps("128 made-up dumps", Path(scratch))
    for real in sorted((ROOT.parent / "shared/hangs").glob("*/")):
        dumps(real.name, real)
    many_ranks(Path(scratch))
