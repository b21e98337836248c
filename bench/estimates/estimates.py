"""Fits the constants of GPU time estimates, and prints their errors on traces that were held out.

It rewrites core/analysis/estimate/fitted_rates.h. docs/estimates.md says where the measurements come from.
"""

import gzip
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SHARED, WORK = ROOT.parent / "shared", ROOT / "build/estimates"
#: Each trace, and the GPU and program of a preview that does the same.
WORKLOADS: dict[str, tuple[str, ...]] = {
    "h100_vit.json.gz": ("h100", "as_on_h100.py", "vit"),
    "h100_bert.json.gz": (),
    "h100_qwen.json.gz": (),
    "h100_nanogpt/rank0.json.gz": (),
    "a100_alexnet_2023.json.gz": ("a100-40gb", "as_in_traces.py", "alexnet"),
    "a100_nccl.json.gz": ("a100-40gb", "as_in_traces.py", "resnet50"),
    "v100_resnet50_2021.json.gz": ("v100", "as_in_traces.py", "resnet50-2021"),
    "b200_vllm.json.gz": (),
}


def preview(gpu: str, program: str, model: str) -> Path:
    session = WORK / f"{model}.fscope"
    if (
        not session.exists()
        or session.stat().st_mtime < (ROOT / "build/lib/fusescope/libfusescope-driver.so").stat().st_mtime
    ):
        record: list[str | Path] = [
            ROOT / "build/bin/fusescope",
            "record",
            "-o",
            session,
            "--gpu",
            gpu,
            "--no-values",
            "--",
        ]
        subprocess.run([*record, sys.executable, ROOT / "bench/programs" / program, model], check=True)
    return session


def main() -> None:
    if not (SHARED / "timings").exists():
        sys.exit("This needs ../shared/timings and ../shared/traces.")
    WORK.mkdir(exist_ok=True)
    for table in (SHARED / "timings").glob("*.csv.gz"):
        (WORK / table.stem).write_bytes(gzip.decompress(table.read_bytes()))
    words: list[str | Path] = [
        ROOT / "build/bin/fit_rates",
        WORK,
        ROOT / "core/analysis/estimate/fitted_rates.h",
    ]
    for trace, program in WORKLOADS.items():
        words += [SHARED / "traces" / trace, preview(*program) if program else ""]
    subprocess.run(words, check=True)


if __name__ == "__main__":
    main()
