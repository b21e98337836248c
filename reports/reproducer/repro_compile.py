"""A reproducer written by Fusescope. It needs only PyTorch and the model.

It makes the session's calls under torch.compile, and says what each one compiled and took.

    python repro.py [MODEL]

Exit status: 0 the session's findings are gone, 1 one is still there, 2 it could not run.
"""

import sys
import time
import traceback
from pathlib import Path
from typing import Any

import torch
from fusescope.differences import difference
from fusescope.model import Inputs, Model

SESSION: dict[str, Any] = {}

HERE = Path(__file__).resolve().parent
DEVICE = "cuda" if SESSION["for_gpu"] and torch.cuda.is_available() else "cpu"


class BundledInputs(Inputs):
    def saved(self, *paths: str) -> Any:
        return super().saved(str(HERE / paths[0]), *paths[1:])


def tally() -> tuple[int, int, list[str]]:
    """Graphs, graph breaks and failed guards so far, as Dynamo counts them."""
    counters, failures = torch._dynamo.utils.counters, torch._dynamo.utils.guard_failures
    breaks = sum(counters["graph_break"].values()) or sum(counters["unimplemented"].values())
    reasons = [str(getattr(each, "reason", each)).split("  #")[0] for each in sum(failures.values(), [])]
    return counters["stats"]["unique_graphs"], breaks, reasons


def first_difference(actual: dict[str, Any], reference: dict[str, Any]) -> str:
    differences = ((name, difference(actual[name], wanted)) for name, wanted in reference.items())
    return next((f"{name}: {words}" for name, words in differences if words), "")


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
    model = Model(
        path, SESSION["model_entry"], method, DEVICE, SESSION["backward"], SESSION["seed"], SESSION["variant"]
    )
    return model, torch.compile(
        model.function(),
        backend=SESSION["backend"],
        mode=None if SESSION["mode"] == "default" else SESSION["mode"],
        dynamic={"true": True, "false": False}.get(SESSION["dynamic"]),
        fullgraph=SESSION["fullgraph"] == "true",
    )


def main() -> int:
    print(f"PyTorch {torch.__version__} on {DEVICE}; recorded with {SESSION['torch']}.")
    model, compiled = load()
    seen = set()
    for number, make in enumerate((make for count, make in SESSION["calls"] for _ in range(count)), 1):
        graphs, _, failures = tally()
        arguments = [make(BundledInputs(model, (SESSION["seed"] + number) % 2**64)) for _ in range(2)]
        start = time.perf_counter()
        actual = model.call(compiled, arguments[0])
        if DEVICE == "cuda":
            torch.cuda.synchronize()
        words = (
            f"Call {number}: {(time.perf_counter() - start) * 1000:,.2f} ms, graphs compiled: "
            f"{tally()[0] - graphs}."
        )
        if new := [each for each in tally()[2] if each not in failures]:
            words += f" A guard failed: {new[0]}"
            seen |= {"guard-failure", "specializations-exhausted"}
        if mismatches := {"output-mismatch", "gradient-mismatch"}.intersection(SESSION["findings"]):
            actual = {name: torch.as_tensor(each).detach().clone() for name, each in actual.items()}
            if differs := first_difference(actual, model.call(model.function(), arguments[1])):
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
