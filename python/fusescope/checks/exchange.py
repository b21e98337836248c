"""--expect and --save-io."""

from pathlib import Path
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from fusescope.checks.differences import coarsest
from fusescope.checks.modes import tensors_in
from fusescope.checks.results import copied, is_numbers, judge_leaf, reachable
from fusescope.checks.verifier import Call, Calls
from fusescope.log import Log
from fusescope.model import UserError


def save(folder: Path, inputs: list[Any], outputs: list[Any]) -> None:
    import numpy

    folder.mkdir(parents=True, exist_ok=True)
    for old in folder.glob("*put_*.npy"):
        if old.stem.partition("_")[0] in ("input", "output") and old.stem.partition("_")[2].isdigit():
            old.unlink()
    for stem, tensors in ("input", inputs), ("output", outputs):
        for number, each in enumerate(map(copied, tensors)):
            numpy.save(
                folder / f"{stem}_{number}.npy",
                (each.float() if each.dtype == torch.bfloat16 else each).numpy(),
            )


def exchange(calls: Calls, compiled: Any, call: Call, expected: str, folder: str, log: Log) -> None:
    names: list[str] = []

    def naming(*args: Any, **kwargs: Any) -> Any:
        """Another runtime has no use for what a model keeps in objects, such as its cache."""
        result = compiled(*args, **kwargs)
        names.extend(name for name, each in reachable({"output": result}, False) if is_numbers(each))
        return result

    found = calls.run(naming, call).outputs
    outputs = {name: found[name] for name in names}
    if folder:
        save(Path(folder), tensors_in(calls.arguments(call)), list(outputs.values()))
    if not expected:
        return
    files = sorted(Path(expected).glob("output_*.npy"), key=lambda each: (len(each.name), each.name))
    saved = tree_leaves([calls.model.inputs.saved(str(each)) for each in files or [Path(expected)]])
    if len(saved) != len(outputs):
        raise UserError(
            f"--expect: {expected} holds {len(saved)} tensors, and the model gives {len(outputs)}."
        )
    for (name, actual), wanted in zip(outputs.items(), map(copied, saved), strict=True):
        precision, common = (
            coarsest([actual.dtype, wanted.dtype]),
            torch.promote_types(actual.dtype, wanted.dtype),
        )
        if (verdict := judge_leaf(actual.to(common), wanted.to(common), "expected", precision)).words:
            log.add("mismatches", call_id=1, value=name, stage="expected", **verdict.columns())
            break
