"""Well-known models with random weights.

Run as a script, it compiles one plainly and prints Dynamo's counters.
"""

import json
import sys
from typing import Any

import torch

#: Each model's calls. A tensor is a dtype, a shape and, for integers, the end of its range.
CALLS: dict[str, list[dict[str, tuple[str, list[int], int]]]] = {
    "resnet18": [{"x": ("f32", [16, 3, 224, 224], 0)}],
    "bert": [{"input_ids": ("i64", [2, length], 30522)} for length in (64, 96)],
    "distilgpt2": [{"input_ids": ("i64", [2, 64], 50257)}],
    "whisper_tiny": [
        {"input_features": ("f32", [1, 80, 3000], 0), "decoder_input_ids": ("i64", [1, 8], 51865)}
    ],
}
#: What a default capture makes of each, at most.
RUNS = 7


def resnet18() -> Any:
    import torchvision

    return torchvision.models.resnet18()


def bert() -> Any:
    import transformers

    return transformers.BertModel(transformers.BertConfig())


def distilgpt2() -> Any:
    import transformers

    return transformers.GPT2LMHeadModel(transformers.GPT2Config(n_layer=6))


def whisper_tiny() -> Any:
    import transformers

    return transformers.WhisperForConditionalGeneration(transformers.WhisperConfig())


def options_for(name: str) -> list[str]:
    specs = [
        ", ".join(
            f"{key}={dtype}{shape}{f':0..{end}' if end else ''}" for key, (dtype, shape, end) in call.items()
        )
        for call in CALLS[name]
    ]
    return [word for spec in specs for word in ("--inputs", spec)]


def run_plainly(name: str, backend: str) -> dict[str, int]:
    """Like a default capture, it checks one result of each kind against eager PyTorch's."""
    model = globals()[name]().eval()
    compiled = torch.compile(model, backend=backend)
    for call in CALLS[name]:
        inputs = {
            key: torch.randint(end, shape) if end else torch.randn(shape)
            for key, (_, shape, end) in call.items()
        }
        with torch.no_grad():
            results = [compiled(**inputs) for _ in range(RUNS)]
            torch.testing.assert_close(results[-1][0], model(**inputs)[0], rtol=1e-3, atol=1e-3)
    counters = torch._dynamo.utils.counters
    return {
        "graphs": counters["stats"]["unique_graphs"],
        "breaks": sum(counters["graph_break"].values()),
        "recompilations": sum(
            count - 1 for count in torch._dynamo.convert_frame.FRAME_COMPILE_COUNTER.values()
        ),
    }


if __name__ == "__main__":
    print(json.dumps(run_plainly(*sys.argv[1:])))
