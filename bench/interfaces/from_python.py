"""From a `with` block to its answers, as in a notebook: fusescope.record() beside torch.profiler.

Each records the same eager training steps of GPT-2 with shapes and lines, in a process of its own. A time is
what that adds to the plain steps, up to a table in memory.
"""

import json
import os
import subprocess
import sys
import time
from typing import Any

from measuring import BUILD, report

STEPS, TRIES = 6, 3
LAYERS = {"small": 2, "large": 48}


def seconds_of(way: str, layers: int) -> dict[str, float]:
    import fusescope
    import torch
    from transformers import GPT2Config, GPT2LMHeadModel

    model: Any = GPT2LMHeadModel(GPT2Config(n_embd=64, n_head=2, n_layer=layers, vocab_size=256))
    optimizer, tokens = torch.optim.AdamW(model.parameters()), torch.randint(256, (2, 32))

    def train() -> float:
        start = time.perf_counter()
        for _ in range(STEPS):
            model(tokens, labels=tokens).loss.backward()
            optimizer.step()
            optimizer.zero_grad()
        return time.perf_counter() - start

    plain = min(train(), train())
    start = time.perf_counter()
    if way == "profiler":
        with torch.profiler.profile(record_shapes=True, with_stack=True, profile_memory=True) as profiler:
            train()
        profiler.key_averages().table()
        return {"answers": time.perf_counter() - start - plain}
    with fusescope.record() as recording:
        train()
    recording.report()
    answered = time.perf_counter()
    recording._repr_html_()
    return {"answers": answered - start - plain, "page": time.perf_counter() - answered}


def best_of(way: str, layers: int) -> dict[str, float]:
    command = [sys.executable, __file__, way, str(layers)]
    tries = [json.loads(subprocess.check_output(command, stderr=subprocess.DEVNULL)) for _ in range(TRIES)]
    return {key: min(each[key] for each in tries) for key in tries[0]}


if sys.argv[1:]:
    print(json.dumps(seconds_of(sys.argv[1], int(sys.argv[2]))))
else:
    os.environ["OMP_NUM_THREADS"] = "1"
    os.environ["PYTHONPATH"] += f":{BUILD / 'share/fusescope/python'}"
    for size, layers in LAYERS.items():
        ours, theirs = best_of("fusescope", layers), best_of("profiler", layers)["answers"]
        added = ours["answers"]
        report(f"A {size} model", f"{added:.2f} s", f"torch.profiler's {theirs:.2f} s", added / theirs, 0.5)
        print(f"Showing it in a notebook takes {ours['page']:.2f} s more")
