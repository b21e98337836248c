"""From starting a training run of 200 steps to its diagnosis, less the plain run.

`record` and `report` are set beside torch.profiler and TORCH_TRACE, read by HolisticTraceAnalysis and
tlparse. Both keep six steps' timelines, with shapes and lines. Every run compiles cold.

python to_diagnosis.py FOLDER_WITH_THE_PEERS_PROGRAMS
"""

import contextlib
import os
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

from measuring import FUSESCOPE, measure, report

STEPS, ROUNDS = 200, 3
LOAD_WITH_HTA = (
    "import sys; from hta.trace_analysis import TraceAnalysis; TraceAnalysis(trace_dir=sys.argv[1])"
)


def train(trace: str | None) -> None:
    import torch
    from transformers import LlamaConfig, LlamaForCausalLM

    config = LlamaConfig(
        hidden_size=64,
        intermediate_size=192,
        num_hidden_layers=4,
        num_attention_heads=2,
        vocab_size=256,
        use_cache=False,
    )
    # Building Inductor's C++ kernels varies by more seconds than either tool adds.
    model: Any = torch.compile(LlamaForCausalLM(config), backend="aot_eager")
    optimizer, tokens = torch.optim.AdamW(model.parameters()), torch.randint(256, (4, 64))
    with contextlib.ExitStack() as stack:
        if trace:
            profiler = stack.enter_context(
                torch.profiler.profile(
                    schedule=torch.profiler.schedule(wait=2, warmup=1, active=6, repeat=1),
                    on_trace_ready=lambda done: done.export_chrome_trace(trace),
                    record_shapes=True,
                    with_stack=True,
                )
            )
        for _ in range(STEPS):
            model(tokens, labels=tokens).loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            if trace:
                profiler.step()


def one_round(peers: Path, folder: Path) -> tuple[float, float, float]:
    def cold(name: str, *command: str | Path) -> float:
        return measure("env", f"TORCHINDUCTOR_CACHE_DIR={folder / name}", *command).seconds

    program, session = [sys.executable, __file__, "train"], folder / "run.fscope"
    (folder / "traces").mkdir()
    plain = cold("plain", *program)
    ours = (
        cold("ours", FUSESCOPE, "record", "-o", session, "--", *program)
        + measure(FUSESCOPE, "report", session).seconds
    )
    theirs = cold("theirs", f"TORCH_TRACE={folder / 'logs'}", *program, folder / "traces/trace.json")
    theirs += measure(peers / "python", "-c", LOAD_WITH_HTA, folder / "traces").seconds
    theirs += measure(
        peers / "tlparse", *(folder / "logs").iterdir(), "--no-browser", "-o", folder / "parsed"
    ).seconds
    return plain, ours - plain, theirs - plain


if sys.argv[1] == "train":
    train(sys.argv[2] if sys.argv[2:] else None)
else:
    os.environ["OMP_NUM_THREADS"] = "1"
    rounds = []
    for _ in range(ROUNDS):
        with tempfile.TemporaryDirectory() as scratch:
            rounds.append(one_round(Path(sys.argv[1]), Path(scratch)))
    plain, ours, theirs = map(statistics.median, zip(*rounds, strict=True))
    report(
        f"Added to a run of {plain:.1f} s", f"{ours:.1f} s", f"the others' {theirs:.1f} s", ours / theirs, 0.5
    )
