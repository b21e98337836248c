"""Chooses checks, runs them against the clock, and reports each as it ends."""

import signal
import time
import traceback
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path
from typing import NoReturn

from gpu_check import Failed, OutOfTime, Skipped, expect
from gpu_check.bench import Bench

MAX_SESSION_BYTES = 2**20


@dataclass(frozen=True)
class Check:
    name: str
    #: Returns a few words on what held.
    run: Callable[[Bench], str]
    #: It judges times, so it needs a real GPU with nothing else running.
    is_timed: bool = False
    #: Its first session is worth keeping as a fixture.
    is_kept: bool = False


def choose(checks: list[Check], only: list[str] | None) -> list[Check]:
    patterns = [name.strip() for names in only or ["*"] for name in names.split(",")]
    names = [check.name for check in checks]
    for pattern in patterns:
        known = any(fnmatch(name, pattern) for name in names)
        expect(known, f"There is no check '{pattern}'. There are: {', '.join(names)}.")
    return [check for check in checks if any(fnmatch(check.name, pattern) for pattern in patterns)]


def save_redacted(bench: Bench, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    bench.fusescope("export", bench.sessions[0], "--format", "session", "--redact", "-o", target)
    if (size := target.stat().st_size) > MAX_SESSION_BYTES:
        target.unlink()
        raise Failed(f"its session takes {size:,} bytes, too many for a fixture")


def attempt(check: Check, shared: Bench, sessions: Path | None) -> tuple[str, str]:
    started = time.monotonic()
    try:
        if check.is_timed and not shared.is_real:
            raise Skipped("needs true times")
        bench = shared.for_check(check.name)
        verdict, detail = "passed", check.run(bench)
        if check.is_kept and sessions:
            save_redacted(bench, sessions / f"{check.name}.fscope")
    except Skipped as reason:
        verdict, detail = "skipped", str(reason)
    except OutOfTime:
        verdict, detail = "UNFINISHED", f"the time ran out; run it with --only {check.name}"
    except Failed as reason:
        verdict, detail = "FAILED", str(reason)
    except Exception:  # A fault in one check must not cost the others their turn on the GPU.
        verdict, detail = "FAILED", traceback.format_exc()
    return verdict, f"{verdict:11}{check.name} ({time.monotonic() - started:.0f} s): {detail}"


def out_of_time(*_: object) -> NoReturn:
    raise OutOfTime


def run(checks: list[Check], bench: Bench, jobs: int, sessions: Path | None) -> int:
    counts: Counter[str] = Counter()

    def report(verdict: str, line: str) -> None:
        counts[verdict] += 1
        print(line, flush=True)

    with ThreadPoolExecutor(jobs) as pool:
        untimed = [pool.submit(attempt, check, bench, sessions) for check in checks if not check.is_timed]
        for done in as_completed(untimed):
            report(*done.result())
    # A timed check also works in this process, where no child's timeout can end it.
    signal.signal(signal.SIGALRM, out_of_time)
    for check in checks:
        if check.is_timed:
            signal.setitimer(signal.ITIMER_REAL, max(bench.deadline - time.monotonic(), 1))
            outcome = attempt(check, bench, sessions)
            signal.setitimer(signal.ITIMER_REAL, 0)
            report(*outcome)
    print(", ".join(f"{count} {verdict.lower()}" for verdict, count in counts.items()))
    if sessions and any(check.is_kept for check in checks):
        print(f"The redacted sessions of the checks that passed are in {sessions}.")
    return 1 if counts["FAILED"] or counts["UNFINISHED"] else 0
