"""What PyTorch's profiler adds to each op and to each call in Python, which `profiler-overhead` goes by."""

import json
import statistics
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import nullcontext

import torch
from torch.profiler import profile
from transformers import LlamaConfig, LlamaModel

CALLS = 5
OPTIONS = {
    "ops": {},
    "shapes": {"record_shapes": True},
    "stacks": {"record_shapes": True, "with_stack": True},
}

if __name__ == "__main__":
    torch.set_num_threads(1)
    config = LlamaConfig(
        vocab_size=16, hidden_size=16, intermediate_size=16, num_hidden_layers=24, num_attention_heads=2
    )
    model, tokens = LlamaModel(config).eval().requires_grad_(False), torch.ones(1, 2, dtype=torch.long)
    times = defaultdict(list)
    for _ in range(15):
        for name in ("plain", *OPTIONS):
            with nullcontext() if name == "plain" else profile(**OPTIONS[name]) as profiler:
                start = time.thread_time_ns()
                for _ in range(CALLS):
                    model(tokens)
                times[name].append(time.thread_time_ns() - start)
    with tempfile.NamedTemporaryFile(suffix=".json") as file:
        assert profiler is not None
        profiler.export_chrome_trace(file.name)
        with open(file.name) as trace:
            counts = Counter(event.get("cat") for event in json.load(trace)["traceEvents"])
    for what, name, without, category in (
        ("An op", "ops", "plain", "cpu_op"),
        ("Its shapes", "shapes", "ops", "cpu_op"),
        ("A call in Python", "stacks", "shapes", "python_function"),
    ):
        added = statistics.median(a - b for a, b in zip(times[name], times[without], strict=True))
        print(f"{what}: {added / counts[category]:.0f} ns")
