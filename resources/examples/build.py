"""Scripts the bundled examples and lists them.

python build.py OUT_DIR      writes OUT_DIR/NAME.pt and OUT_DIR/examples.json
"""

import json
import shutil
import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import example_models as models
import torch
from torch.jit._script import script  # PyTorch 2.16 has no public name for it.


@dataclass(frozen=True)
class Example:
    name: str
    title: str
    description: str
    model: Callable[[], torch.nn.Module] | str  #: A name is of a class in compile_models.py.
    inputs: list[str]
    runs: int | None = None


EXAMPLES = [
    Example(
        "transformer",
        "Transformer block",
        "Attention and a hand-written GELU, which fuses into one kernel.",
        models.TransformerBlock,
        ["f32[8,64,128]"],
    ),
    Example(
        "lstm",
        "LSTM cell",
        "Four gates in one kernel: the case that the fuser was made for.",
        models.LstmCell,
        ["f32[64,128], f32[64,128], f32[64,128]"],
    ),
    Example(
        "residual",
        "Residual block",
        "Convolutions stay library calls; the ops between them fuse.",
        models.ResidualBlock,
        ["f32[4,32,28,28]"],
    ),
    Example(
        "changing-batch",
        "A guard that fails",
        "The batch size changes, so the model falls back and compiles again.",
        models.GatedUnit,
        ["f32[8,128]", "f32[16,128]", "f32[24,128]"],
        runs=3,
    ),
    Example(
        "video",
        "Fused, but no faster",
        "A video block whose time goes to 2-D and 3-D convolutions.",
        models.VideoBlock,
        ["f32[1,32,8,56,56]"],
    ),
    Example(
        "loop-convolution",
        "A slow Python loop",
        "A convolution written as two loops: thousands of tiny ops a call.",
        models.LoopConvolution,
        ["f32[20,20]"],
        runs=4,
    ),
    Example(
        "compiled-block",
        "Transformer block, compiled",
        "Triton kernels around attention and the matmuls.",
        "Block",
        ["f32[8,64,128]"],
    ),
    Example(
        "graph-break",
        "A graph break",
        "An if on a tensor's value splits the model into two graphs.",
        "Clipped",
        ["f32[8,128]"],
    ),
    Example(
        "recompilation",
        "A recompilation",
        "The number of candidates changes, so Dynamo compiles again.",
        "Scorer",
        ["f32[100,64]", "f32[250,64]", "f32[40,64]"],
        runs=3,
    ),
]


def build(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    listing = []
    for example in EXAMPLES:
        fields = {key: value for key, value in vars(example).items() if key != "model"}
        if isinstance(example.model, str):
            listing.append({**fields, "file": "compile_models.py", "entry": example.model})
            continue
        torch.manual_seed(0)
        script(example.model().eval()).save(str(folder / f"{example.name}.pt"))
        listing.append({**fields, "file": f"{example.name}.pt"})
    for name in ("compile_models.py", "slow_models.py"):
        shutil.copy(Path(__file__).with_name(name), folder)
    (folder / "examples.json").write_text(json.dumps(listing, indent=2) + "\n")


if __name__ == "__main__":
    warnings.simplefilter("ignore", DeprecationWarning)
    build(Path(sys.argv[1]))
