"""The time that recording adds to a call on the CPU. scripts/gpu-check measures the same on a GPU."""

import subprocess
import tempfile
import warnings
from pathlib import Path

from gpu_check import overhead
from measuring import BUILD, FUSESCOPE, report


def run(layers: int, folder: Path) -> None:
    times = overhead.measure(FUSESCOPE, folder, "cpu", layers)
    added = times.profiler - times.python
    print(f"A call of {3 * layers} nodes takes {times.unrecorded:.0f} µs unrecorded")
    every = times.ops_in_every_call
    ours = f"{every - times.unrecorded:.0f} µs"
    report("Recording every op adds", ours, f"torch.profiler's {added:.0f} µs", times.share(every), 0.35)
    for what, recorded in [("Sampling, the default,", times.ops), ("Sampling nodes alone", times.nodes)]:
        print(f"{what} adds {recorded - times.unrecorded:.0f} µs: {times.share(recorded):.2f}")
    floor = [BUILD / "bin/empty_callbacks", overhead.model_path(folder), *map(str, overhead.SHAPE)]
    without, with_them = map(float, subprocess.check_output([str(word) for word in floor]).split())
    least = with_them - without
    print(f"Callbacks that only read the clock add {least:.0f} µs: {least / added:.2f}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as name:
        run(overhead.LAYERS, Path(name))
        run(6, Path(name))
