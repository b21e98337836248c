"""Captures every model of the zoo without --inputs, opens each in the window, and prints a table.

python capture_zoo.py BUILD_DIR MODELS_DIR      leaves sessions and screenshots in MODELS_DIR
"""

import json
import subprocess
import sys
from pathlib import Path

from zoo_models import ZOO


def row(fusescope: Path, model: Path) -> tuple[list[str], bool]:
    session = model.with_suffix(".fscope")
    capture = subprocess.run(
        [fusescope, "capture", model, "--device", "preview", "--runs", "3", "-o", session],
        capture_output=True,
        text=True,
    )
    if capture.returncode != 0:
        return [model.stem, "–", capture.stderr.strip().splitlines()[0], "", "", "", "no"], False
    report = json.loads(subprocess.check_output([fusescope, "report", "--json", session]))
    window = subprocess.run(
        [fusescope, session, "--screenshot", model.with_suffix(".png")], capture_output=True
    )
    cells = [
        model.stem,
        f"`{report['calls'][0]['inputs']}`",
        "trace" if "traced with" in report["environment"]["inputs_chosen"] else "code",
        f"{report['passes'][1]['nodes']:,}",
        str(len(report["groups"])),
        f"{session.stat().st_size / 1e6:.1f} MB",
        "yes" if window.returncode == 0 else "no",
    ]
    return cells, window.returncode == 0


def main() -> int:
    fusescope, folder = Path(sys.argv[1]) / "bin/fusescope", Path(sys.argv[2])
    print("| Model | Inputs chosen | From | Nodes | Groups | Session | Opens |")
    print("|---|---|---|---:|---:|---:|---|")
    failures = 0
    for name in ZOO:
        cells, worked = row(fusescope, folder / f"{name}.pt")
        failures += not worked
        print("|", " | ".join(cells), "|", flush=True)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
