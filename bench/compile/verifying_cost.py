"""What checking results costs beside doing it by hand, and that it is silent on well-known models.

With a model's name it is the check by hand: compile, run eagerly, and torch.testing.assert_close.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import compile_zoo
from measuring import FUSESCOPE, ROOT, measure, report

PRECISIONS = {"float32": [], "float16": ["--apply", "fp16"], "bfloat16": ["--apply", "bf16"]}


def check_by_hand(name: str) -> None:
    import torch

    model = getattr(compile_zoo, name)().eval()
    compiled = torch.compile(model)
    for call in compile_zoo.CALLS[name]:
        inputs = {
            key: torch.randint(end, shape) if end else torch.randn(shape)
            for key, (_, shape, end) in call.items()
        }
        with torch.no_grad():
            for _ in range(compile_zoo.RUNS + 1):
                actual = compiled(**inputs)
            torch.testing.assert_close(actual[0], model(**inputs)[0], rtol=1e-3, atol=1e-3)


def capture(name: str, session: Path, *options: str) -> list[str | Path]:
    checked = [each for each in compile_zoo.options_for(name) if each != "--no-verify"]
    return [FUSESCOPE, "capture", f"{compile_zoo.__file__}:{name}", "-o", session, *checked, *options]


def main(folder: Path) -> int:
    session, noisy = folder / "run.fscope", 0
    ours = measure(*capture("distilgpt2", session, "--device", "cpu"))
    theirs = measure("env", f"TORCHINDUCTOR_CACHE_DIR={folder}", sys.executable, __file__, "distilgpt2")
    report("A checked capture of distilgpt2", ours, theirs, ours.seconds / theirs.seconds, 1.5)
    for program in ("trainer", "generate"):
        command = "--device", "preview", "--", sys.executable, ROOT / f"bench/programs/{program}.py", "small"
        plain, checked = (
            measure(FUSESCOPE, "record", "-o", session, *more, *command) for more in ([], ["--verify"])
        )
        report(f"record --verify of {program}", checked, plain, checked.seconds / plain.seconds, 2)
    for name in compile_zoo.CALLS:
        for precision, options in PRECISIONS.items():
            cost = measure(*capture(name, session, "--device", "preview", *options))
            facts = json.loads(subprocess.check_output([FUSESCOPE, "report", "--json", session]))
            said = facts["warnings"] + [
                each["message"] for each in facts["findings"] if "mismatch" in each["code"]
            ]
            noisy += bool(said) or "verified" not in facts["environment"]
            print(
                f"{name} in {precision}: {cost}. {' '.join(said) or facts['environment'].get('verified')}",
                flush=True,
            )
    return 1 if noisy else 0


if __name__ == "__main__":
    if sys.argv[1:]:
        check_by_hand(sys.argv[1])
    else:
        with tempfile.TemporaryDirectory() as scratch:
            sys.exit(main(Path(scratch)))
