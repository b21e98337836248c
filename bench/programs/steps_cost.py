"""What `record` adds to the steps of the small programs on the CPU, outside its timelines, and to a whole
run.

Two like processes differ by more than the target. So a recorded run also turns the recorder's hooks off and
on again every few steps, and sets the two sets of steps side by side.
"""

import atexit
import runpy
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from measuring import FUSESCOPE, report

PROGRAMS = {"trainer eager": 400, "layers": 120, "lora": 400, "generate": 200}
FIRST_TIMED, IN_A_ROW = 20, 2


def run_program(steps: int, name: str, *words: str) -> None:
    sys.argv = [name, "small", "cpu", *words]
    import harness

    harness.STEPS = steps
    native = getattr(sys.modules.get("fusescope.native"), "native", None)
    times: tuple[list[float], list[float]] = [], []
    last = [0.0, 0]

    def end_step(_: Any) -> None:
        now, done = time.perf_counter(), int(last[1]) + 1
        if done > FIRST_TIMED:
            times[(done - 1) // IN_A_ROW % 2].append(now - last[0])
        if native and done >= FIRST_TIMED:
            native.listen(done // IN_A_ROW % 2 == 1)
        last[:] = time.perf_counter(), done

    harness.end_step = end_step  # type: ignore[assignment]
    atexit.register(lambda: print("\nmedians", *map(statistics.median, times)))
    runpy.run_path(str(Path(__file__).with_name(f"{name}.py")))


def timed(*command: Any) -> tuple[float, float, float]:
    """The whole run, and a median step with the hooks off and on."""
    start = time.perf_counter()
    off, on = subprocess.check_output(command, stderr=subprocess.DEVNULL, text=True).split()[-2:]
    return time.perf_counter() - start, float(off), float(on)


def main(session: Path) -> None:
    for name, steps in PROGRAMS.items():
        program = sys.executable, __file__, str(steps), *name.split()
        whole, off, on = timed(FUSESCOPE, "record", "-o", session, "--", *program)
        plain, step, _ = timed(*program)
        report(
            f"{name}, a step", f"{on * 1e3:.2f} ms", f"{off * 1e3:.2f} ms with the hooks off", on / off, 1.02
        )
        print(
            f"  The run of {steps} takes {whole:.1f} s, and plainly {plain:.1f} s with steps of "
            f"{step * 1e3:.2f} ms.",
            flush=True,
        )


if __name__ == "__main__":
    if sys.argv[1:]:
        run_program(int(sys.argv[1]), *sys.argv[2:])
    else:
        with tempfile.TemporaryDirectory() as scratch:
            main(Path(scratch) / "steps.fscope")
