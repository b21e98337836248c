"""A reproducer written by Fusescope. It needs only PyTorch and the model.

It makes the session's calls under torch.compile, and says what each one compiled and took.

    python repro.py [MODEL]

Exit status: 0 the session's findings are gone, 1 one is still there, 2 it could not run.
"""

import importlib
import json  # noqa: F401
import sys
import time
import traceback
from pathlib import Path
from typing import Any

import torch

# Each of these lines is replaced by the modules that it needs, so their order matters.
# isort: off
from fusescope.checks.results import Results
from fusescope.checks.reference import Reference
from fusescope.model import Model, Recipe

# isort: on

SESSION: dict[str, Any] = {}

HERE = Path(__file__).resolve().parent
DEVICE = "cuda" if SESSION["for_gpu"] and torch.cuda.is_available() else "cpu"


def tally() -> tuple[int, int, list[str]]:
    """Graphs, graph breaks and failed guards so far, as Dynamo counts them."""
    counters, failures = torch._dynamo.utils.counters, torch._dynamo.utils.guard_failures
    breaks = sum(counters["graph_break"].values()) or sum(counters["unimplemented"].values())
    reasons = [str(getattr(each, "reason", each)).split("  #")[0] for each in sum(failures.values(), [])]
    return counters["stats"]["unique_graphs"], breaks, reasons


def mismatch_in(model: Model, compiled: Any, arguments: Any) -> str:
    state = model.state()

    def eager(modes: list[Any]) -> Results:
        with torch.compiler.set_stance("force_eager"):
            return model.results(model.function(), arguments(), state, modes)

    actual = model.results(compiled, arguments(), state, [])
    return Reference(eager, DEVICE == "cuda").judge(actual).in_words()


def load() -> tuple[Model, Any]:
    for library in filter(None, SESSION["libraries"].split(":")):
        torch.ops.load_library(library if Path(library).exists() else str(HERE / Path(library).name))
    beside = HERE / SESSION["model"]
    path = (
        sys.argv[1] if sys.argv[1:] else str(beside) if beside.suffix in (".py", ".pt2") else SESSION["model"]
    )
    if path == str(beside) and not beside.exists():
        raise FileNotFoundError(f"There is no {beside}. Name the model: python repro.py MODEL")
    method = "" if SESSION["method"] == "forward" else SESSION["method"]
    recipe = Recipe(SESSION["recipe"])
    model = Model(path, SESSION["model_entry"], method, DEVICE, SESSION["backward"], SESSION["seed"], recipe)
    model.inputs.copies = {path: HERE / name for path, name in SESSION["files"].items()}
    return model, recipe.run("compiling", model=model.function())["model"]


def main() -> int:
    print(f"PyTorch {torch.__version__} on {DEVICE}; recorded with {SESSION['torch']}.")
    if mismatches := {"output-mismatch", "gradient-mismatch"}.intersection(SESSION["findings"]):
        importlib.import_module("torch._inductor.config").fallback_random = True  # type: ignore[attr-defined]
    model, compiled = load()
    seen = set()
    for number, data in enumerate((each for count, each in SESSION["calls"] for _ in range(count)), 1):
        graphs, _, failures = tally()

        def arguments(data: Any = data, number: int = number) -> Any:
            return model.inputs.make(data, SESSION["seed"] + number)

        model.prepare(given := arguments())
        start = time.perf_counter()
        with model.grad_mode():
            model.step(compiled, given)
        if DEVICE == "cuda":
            torch.cuda.synchronize()
        words = (
            f"Call {number}: {(time.perf_counter() - start) * 1000:,.2f} ms, graphs compiled: "
            f"{tally()[0] - graphs}."
        )
        if new := [each for each in tally()[2] if each not in failures]:
            words += f" A guard failed: {new[0]}"
            seen |= {"guard-failure", "specializations-exhausted"}
        if mismatches and (differs := mismatch_in(model, compiled, arguments)):
            words += f" MISMATCH with eager PyTorch. {differs}"
            seen |= mismatches
        print(words)
    if breaks := tally()[1]:
        print(f"Graph breaks: {breaks}.")
        seen.add("graph-break")
    if torch._dynamo.utils.counters["inductor"]["cudagraph_skips"]:
        seen.add("cuda-graphs-skipped")
    remaining = sorted(seen.intersection(SESSION["findings"]))
    print(
        f"Still there: {', '.join(remaining)}."
        if remaining
        else "No break, recompilation or mismatch of the session's is left."
    )
    return 1 if remaining else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except Exception:  # Python's own status would be 1, which here means a finding.
        traceback.print_exc()
        sys.exit(2)
