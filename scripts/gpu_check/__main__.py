import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from gpu_check import ROOT, Failed, expect
from gpu_check.pack import build_and_pack

FIXTURES = ROOT / "tests/gpu_sessions"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/gpu-check", description="Checks CUDA captures on a GPU.")
    add = parser.add_argument
    add("step", nargs="?", choices=["run", "pack"], default="run")
    add("--only", action="append", metavar="NAME,...", help="run only these checks; * stands for any text")
    add("--model", action="append", type=Path, default=[], help="also check this model, as an example is")
    add(
        "--sessions",
        type=Path,
        metavar="FOLDER",
        help="for the redacted sessions; default: tests/gpu_sessions",
    )
    add("--seconds", type=float, default=900, help="stop after this long; default: 900")
    add("--jobs", type=int, default=min(4, (os.cpu_count() or 1) // 4 or 1), help="untimed checks at once")
    add("--binaries", type=Path, default=ROOT / "build/gpu-check", help="the packed folder")
    add("--keep", type=Path, metavar="FOLDER", help="keep the whole sessions and the traces there")
    return parser.parse_args()


def check(arguments: argparse.Namespace, work: Path) -> int:
    started = time.monotonic()
    import torch

    from gpu_check import checks, runner
    from gpu_check.bench import Bench

    expect(
        torch.cuda.is_available(), f"PyTorch {torch.__version__} finds no GPU here, so nothing was checked."
    )
    if not (arguments.binaries / "fusescope-capture").exists():
        print(f"{arguments.binaries} has no programs, so they are built first.", flush=True)
        build_and_pack(arguments.binaries)
        started = time.monotonic()
    gpu = torch.cuda.get_device_name()
    is_real = "stand-in" not in gpu
    sessions = arguments.sessions.resolve() if arguments.sessions else FIXTURES if is_real else None
    expect(
        is_real or sessions is None or not sessions.is_relative_to(ROOT),
        "Sessions from the stand-in are not a GPU's. Give --sessions a folder outside the checkout.",
    )
    bench = Bench(arguments.binaries.resolve(), work, started + arguments.seconds, is_real)
    chosen = runner.choose(checks.in_order(bench, arguments.model), arguments.only)
    print(f"PyTorch {torch.__version__} on {torch.cuda.device_count()} × {gpu}", flush=True)
    status = runner.run(chosen, bench, arguments.jobs, sessions)
    print(f"It took {time.monotonic() - started:.0f} s.")
    return status


def main() -> int:
    arguments = parse_arguments()
    try:
        if arguments.step == "pack":
            size = build_and_pack(arguments.binaries)
            print(f"Packed {size / 2**20:.1f} MiB in {arguments.binaries}")
            return 0
        with tempfile.TemporaryDirectory(prefix="gpu-check-") as scratch:
            return check(arguments, (arguments.keep or Path(scratch)).resolve())
    except (Failed, subprocess.CalledProcessError) as reason:
        print(reason, file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())
