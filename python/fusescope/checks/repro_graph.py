"""A reproducer written by Fusescope. It needs only PyTorch, and the .pt file of the same name.

It runs one of Dynamo's graphs on the inputs that it had in a program, compiled and op by op. Import any
module that registers a custom op or a backend at the top.

Exit status: 0 the results agree and are finite, 1 they differ or are not, 2 it could not run.
"""

import sys
import traceback
from pathlib import Path
from typing import Any

import torch

from fusescope.checks.modes import tensors_in
from fusescope.checks.reference import Reference, under
from fusescope.checks.results import Results, copied, losses_in, outputs_in, uneven_like

SAVED: dict[str, Any] = {}
Graph: Any = None


def call(function: Any, modes: list[Any]) -> Results:
    # Loading them anew undoes what the last call wrote to them.
    inputs = load()["inputs"]
    leaves = {at: each for at, each in enumerate(inputs) if torch.is_tensor(each) and each.requires_grad}
    torch.manual_seed(0)
    with torch.set_grad_enabled(SAVED["grad_mode"]), under(modes):
        with under([torch.autocast(device, dtype) for device, dtype in SAVED["autocast"].items()]):
            result = function(*inputs)
        if losses := losses_in(result):
            torch.autograd.backward(losses, list(map(uneven_like, losses)))
    gradients = {
        f"the gradient of input {at}": copied(torch.zeros_like(each) if each.grad is None else each.grad)
        for at, each in leaves.items()
        if losses
    }
    state = {f"input {at}": copied(each) for at, each in enumerate(inputs)}
    return Results(outputs_in(result), gradients, state)


def load() -> Any:
    return torch.load(
        Path(__file__).with_suffix(".pt"), None if torch.cuda.is_available() else "cpu", weights_only=True
    )


def main() -> int:
    SAVED.update(load())
    options = {**SAVED["options"], "fallback_random": True} if SAVED["backend"] == "inductor" else None
    actual = call(torch.compile(Graph(), backend=SAVED["backend"], options=options), [])
    reference = Reference(
        lambda modes: call(Graph(), modes), any(each.is_cuda for each in tensors_in(SAVED["inputs"]))
    )
    if words := reference.judge(actual).in_words():
        print("MISMATCH with eager PyTorch.", words)
        return 1
    for name, each in reference.results.all().items():
        if (
            torch.is_tensor(each)
            and each.is_floating_point()
            and (each.isnan().any() or each.isposinf().any())
        ):
            print(f"NOT FINITE, in eager PyTorch too: {name}.")
            return 1
    print("Compiled and op by op agree.")
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except Exception:  # Python's own status would be 1, which here means a mismatch.
        traceback.print_exc()
        sys.exit(2)
