"""What the programs share. Each is run as `python NAME.py [small] [cpu]`.

At its end a program prints what PyTorch itself counted, for a session to be held to: Dynamo's counters,
and the kernels that torch.profiler saw in one step.
"""

import atexit
import json
import os
import sys
import time
from typing import Any

import torch

IS_SMALL = "small" in sys.argv
DEVICE = "cpu" if "cpu" in sys.argv else "cuda"
STEPS = 7
PROFILED_STEP = 4

_results: list[Any] = []
_ends: list[float] = []
_kernels: list[str] = []
_profiler = torch.profiler.profile()


def llama_settings() -> dict[str, Any]:
    width, layers, words = (64, 2, 256) if IS_SMALL else (512, 4, 8000)
    return {
        "hidden_size": width,
        "intermediate_size": 3 * width,
        "num_hidden_layers": layers,
        "num_attention_heads": width // 32,
        "num_key_value_heads": width // 64,
        "vocab_size": words,
    }


def tokens() -> Any:
    """The same batch in every step, so that the loss must fall."""
    shape = (2, 16) if IS_SMALL else (4, 256)
    return torch.randint(3, llama_settings()["vocab_size"], shape, generator=torch.Generator().manual_seed(1))


def end_step(result: Any) -> None:
    _results.append(result.tolist())
    _ends.append(time.perf_counter())
    if len(_results) == PROFILED_STEP - 1:
        _profiler.start()
    elif len(_results) == PROFILED_STEP:
        _profiler.stop()
        on_gpu = [each for each in _profiler.events() if each.device_type.name == "CUDA"]
        _kernels.extend(
            each.name for each in on_gpu if not each.is_user_annotation and not each.name.startswith("Mem")
        )


@atexit.register
def print_counts() -> None:
    if os.environ.get("RANK", "0") != "0" or not _results:
        return
    from torch._dynamo.utils import counters, get_compilation_metrics

    compiled = [each for each in get_compilation_metrics() if each.is_forward and not each.is_runtime]
    counts = {
        "results": _results,
        "graphs": counters["stats"]["unique_graphs"],
        "recompilations": sum(not str(each.compile_id).endswith("/0") for each in compiled),
        "kernels": _kernels,
        "last_step_seconds": _ends[-1] - _ends[-2],
        "peak_bytes": torch.cuda.max_memory_allocated(),
    }
    print("counts:", json.dumps(counts))


torch.manual_seed(0)
