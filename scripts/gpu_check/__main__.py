import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from gpu_check import ROOT, Failed, Skipped
from gpu_check.pack import build_and_pack


def run_checks(binaries: Path, work: Path) -> int:
    import torch

    from gpu_check.checks import Checks

    if not torch.cuda.is_available():
        print(f"PyTorch {torch.__version__} finds no GPU here, so nothing was checked.", file=sys.stderr)
        return 2
    if not (binaries / "fusescope-capture").exists():
        print(f"{binaries} has no binaries. Make them with scripts/gpu-check pack.", file=sys.stderr)
        return 2
    print(f"PyTorch {torch.__version__} on {torch.cuda.device_count()} × {torch.cuda.get_device_name()}")
    work.mkdir(parents=True, exist_ok=True)
    counts = {"passed": 0, "FAILED": 0, "skipped": 0}
    for name, check in Checks(binaries, work).all():
        try:
            verdict, detail = "passed", check()
        except Skipped as reason:
            verdict, detail = "skipped", str(reason)
        except (Failed, subprocess.SubprocessError) as reason:
            verdict, detail = "FAILED", str(reason)
        counts[verdict] += 1
        print(f"{verdict:8}{name}: {detail}", flush=True)
    print(", ".join(f"{count} {verdict.lower()}" for verdict, count in counts.items()))
    return 1 if counts["FAILED"] else 0


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/gpu-check", description="Checks CUDA captures on a GPU.")
    parser.add_argument("step", nargs="?", choices=["run", "pack"], default="run")
    parser.add_argument("--binaries", type=Path, default=ROOT / "build/gpu-check", help="the packed folder")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep the sessions and traces there")
    arguments = parser.parse_args()
    try:
        if arguments.step == "pack":
            size = build_and_pack(arguments.binaries)
            print(f"Packed {size / 2**20:.1f} MiB in {arguments.binaries}")
            return 0
        with tempfile.TemporaryDirectory(prefix="gpu-check-") as scratch:
            return run_checks(arguments.binaries.resolve(), (arguments.keep or Path(scratch)).resolve())
    except (Failed, subprocess.CalledProcessError) as reason:
        print(reason, file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())
