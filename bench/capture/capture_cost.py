"""Time and peak memory of a capture, beside loading and calling the same model in plain LibTorch.

python capture_cost.py BUILD_DIR MODELS_DIR
"""

import os
import subprocess
import sys
import time
from pathlib import Path

MODELS = {"gigabyte": [8, 4096], "resnet50": [1, 3, 224, 224], "densenet121": [1, 3, 224, 224]}
CALLS = "3"
TRIES = 3


def measure(command: list[str]) -> tuple[float, float]:
    """Seconds, and the peak resident megabytes of the largest process in the tree."""
    start = time.monotonic()
    process = subprocess.Popen(command, stderr=subprocess.DEVNULL)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    if process.returncode != 0:
        sys.exit(f"{' '.join(command)} failed")
    return time.monotonic() - start, usage.ru_maxrss * 1024 / 1e6


def main() -> None:
    programs, folder = Path(sys.argv[1]) / "bin", Path(sys.argv[2])
    print("| Model | Plain | Capture | Ratio | Plain memory | Capture memory | Ratio |")
    print("|---|---:|---:|---:|---:|---:|---:|")
    for name, shape in MODELS.items():
        model, session = str(folder / f"{name}.pt"), str(folder / f"{name}.fscope")
        plain = [str(programs / "plain_libtorch"), model, CALLS, *map(str, shape)]
        capture = [str(programs / "fusescope"), "capture", model, "--runs", CALLS, "-o", session]
        capture += ["--device", "preview", "--inputs", f"f32{shape}"]
        tries = [(measure(plain), measure(capture)) for _ in range(TRIES)]
        (plain_s, plain_mb), (our_s, our_mb) = (min(side) for side in zip(*tries, strict=True))
        print(
            f"| {name} | {plain_s:.2f} s | {our_s:.2f} s | {our_s / plain_s:.2f} "
            f"| {plain_mb:,.0f} MB | {our_mb:,.0f} MB | {our_mb / plain_mb:.2f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
