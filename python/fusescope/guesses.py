"""Inputs for a model that was given none."""

import copy
import inspect
from collections.abc import Iterator
from typing import Any

import torch
from torch import nn

from fusescope.model import Model, UserError

SPEC_DTYPES = {torch.float16: "f16", torch.bfloat16: "bf16", torch.float32: "f32", torch.float64: "f64"}


def signature_of(model: Model) -> inspect.Signature:
    function = model.function()
    return inspect.signature(function.forward if isinstance(function, nn.Module) else function)


def shapes_for(layer: nn.Module) -> Iterator[list[int]]:
    if isinstance(layer, nn.Conv2d):
        yield from ([1, layer.in_channels, side, side] for side in (224, 32, 28))
    elif isinstance(layer, (nn.Conv1d, nn.Conv3d)):
        yield [1, layer.in_channels, *([1024] if isinstance(layer, nn.Conv1d) else [8, 56, 56])]
    else:
        for name in ("in_features", "input_size", "embed_dim", "num_features", "normalized_shape"):
            if width := getattr(layer, name, None):
                width = width if isinstance(width, int) else width[-1]
                yield from ([8, width], [8, 16, width])
                return


def guesses(model: Model) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """An input spec, why, and the same as data for Inputs."""
    layers = list(model.root.named_modules()) if isinstance(model.root, nn.Module) else []
    for name, layer in [
        (name, layer) for name, layer in layers if any(True for _ in layer.parameters(False))
    ][:2]:
        why = f"From the model's first layers: {name or 'it'} is a {type(layer).__name__}."
        dtype = next(layer.parameters()).dtype
        if isinstance(layer, nn.Embedding):
            yield (
                f"i64[1,64]:0..{layer.num_embeddings}",
                why,
                {"dtype": "int64", "shape": [1, 64], "range": (0, layer.num_embeddings)},
            )
        for shape in shapes_for(layer) if dtype in SPEC_DTYPES else ():
            yield (
                f"{SPEC_DTYPES[dtype]}[{','.join(map(str, shape))}]",
                why,
                {"dtype": str(dtype)[6:], "shape": shape},
            )


def choose_inputs(model: Model) -> dict[str, str]:
    positional, named = model.examples
    if positional or named:
        names = [""] * len(positional) + [f"{name}=" for name in named]
        spec = ", ".join(f"{name}@bundled/{number}" for number, name in enumerate(names))
        return {"inputs": spec, "reason": "These are the example inputs that the program was exported with."}
    parameters = signature_of(model).parameters.values()
    needed = [
        each.name for each in parameters if each.default is each.empty and each.kind < each.VAR_POSITIONAL
    ]
    # Trials run on a copy on the CPU, since a wrong index ends a process's use of its GPU.
    trial = model.function(copy.deepcopy(model.root).cpu()) if isinstance(model.root, nn.Module) else None
    for spec, reason, tensor in guesses(model) if trial is not None else ():
        count = max(len(needed), 1)
        try:
            with torch.no_grad():
                trial(*model.inputs.make([("", {**tensor, "host": True})] * count, 0)[0])  # type: ignore[misc]
        except Exception:
            continue
        return {"inputs": ", ".join([spec] * count), "reason": reason}
    example = ", ".join(f"{name}=f32[8,128]" for name in needed or ["x"])
    raise UserError(f"The model's inputs could not be inferred. Give them, as in --inputs '{example}'.")
