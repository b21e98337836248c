"""Times opening a memory snapshot beside PyTorch's own viewer making its page of it.

The snapshots are of a small Llama's training on the virtual GPU, with its steps repeated to the size wanted.
"""

import pickle
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from measuring import FUSESCOPE, ROOT, best_in_turns, measure, report

PROGRAM = f"""
import sys, torch
torch.cuda.memory._record_memory_history()
sys.path.insert(0, "{ROOT}/bench/programs")
import transformers, harness
model = transformers.LlamaForCausalLM(transformers.LlamaConfig(**harness.llama_settings())).cuda()
optimizer, tokens = torch.optim.AdamW(model.parameters()), harness.tokens().cuda()
for _ in range(20):
    model(input_ids=tokens, labels=tokens).loss.backward()
    optimizer.step()
    optimizer.zero_grad()
torch.cuda.memory._dump_snapshot(sys.argv[1])
"""


def repeat(source: Path, target: Path, least_bytes: int) -> None:
    snapshot = pickle.loads(source.read_bytes())
    events = snapshot["device_traces"][0]
    events *= least_bytes // source.stat().st_size + 1
    copies = [{**each, "frames": list(each["frames"])} for each in events]
    target.write_bytes(pickle.dumps({**snapshot, "device_traces": [copies]}))


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        small, large = folder / "small.pickle", folder / "large.pickle"
        recording: list[str | Path] = [
            FUSESCOPE,
            "record",
            "-o",
            folder / "run.fscope",
            "--device",
            "preview",
        ]
        measure(*recording, "--", sys.executable, "-c", PROGRAM, small)
        for snapshot in (small, *map(Path, sys.argv[1:])):
            viewer: list[str | Path] = [
                sys.executable,
                "-m",
                "torch.cuda._memory_viz",
                "trace_plot",
                snapshot,
            ]
            ours, theirs = best_in_turns(
                3, [FUSESCOPE, "report", snapshot], [*viewer, "-o", folder / "page.html"]
            )
            report(
                f"{snapshot.stat().st_size / 1e6:.0f} MB", ours, theirs, ours.seconds / theirs.seconds, 0.2
            )
        # A command's peak memory counts that of the process it was forked from, so this one stays small.
        with ProcessPoolExecutor(1) as apart:
            apart.submit(repeat, small, large, 10**9).result()
        print(f"{large.stat().st_size / 1e6:,.0f} MB: {measure(FUSESCOPE, 'report', large)}")
        llama = sys.executable, ROOT / "bench/programs/llama_8b.py", "{}"
        fitting = measure(FUSESCOPE, "fit", "--range", "1..32768", "--gpu", "h100", "--", *llama)
        report("fit for Llama 8B", fitting, "a minute", fitting.seconds / 60, 1)


if __name__ == "__main__":
    main()
