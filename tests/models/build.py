"""python build.py OUT_DIR OPERATOR_LIBRARY      writes every test model as OUT_DIR/NAME.pt"""

import sys
import warnings
import zipfile
from pathlib import Path

import awkward
import cases
import torch
from torch import Tensor, nn
from torch.utils.bundled_inputs import augment_model_with_bundled_inputs


class Custom(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return torch.ops.sample.twice(x) + 1.0


class Bumps(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return torch.ops.sample.bump(x) + torch.ops.sample.bump(x)


class Crashes(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        y = torch.sin(x) * 2.0
        return torch.ops.sample.crash(y) if x.size(0) > 2 else y


def plain_function(a: Tensor, b: Tensor) -> Tensor:
    return (a * b).relu()


def rewrite(source, target, edit):
    """Copies an archive through edit(name, content), which returns None to leave a record out."""
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for name in old.namelist():
            content = edit(name, old.read(name))
            if content is not None:
                new.writestr(name, content)


def as_saved_on_a_gpu(name, content):
    """Storages name their device in the pickle, as a string with its length before it."""
    return content.replace(b"X\x03\0\0\0cpu", b"X\x06\0\0\0cuda:0") if name.endswith(".pkl") else content


def as_saved_by_pytorch_1(name, content):
    """Archive version 3, whose aten::div needs an upgrader, and which has no source maps of today's form."""
    if name.endswith((".debug_pkl", "byteorder", "serialization_id")):
        return None
    return b"3\n" if name.endswith("/version") else content


class Divides(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return torch.div(x, x + 3.0) * 2.0


def special_files(folder):
    def script(model):
        return torch.jit.script(model.eval())

    convolution = script(awkward.small_convolution())
    torch.jit.freeze(convolution).save(folder / "frozen.pt")
    torch.jit.optimize_for_inference(script(awkward.small_convolution())).save(folder / "mkldnn.pt")
    convolution._save_for_lite_interpreter(str(folder / "lite.ptl"))
    convolution._save_for_lite_interpreter(str(folder / "flatbuffer.ptl"), _use_flatbuffer=True)
    torch.jit.script(nn.Sequential(nn.Linear(4, 4), nn.Dropout())).save(folder / "training.pt")

    torch.jit.script(awkward.noisy()).save(folder / "noisy.pt")

    bundled = script(awkward.Expects())
    augment_model_with_bundled_inputs(bundled, [(torch.arange(6.0).view(2, 3),)])
    bundled.save(folder / "bundled.pt")
    batch = {
        "image": torch.randn(2, 6, 9, 9).to(memory_format=torch.channels_last),
        "stats": torch.randn(3, 11),
    }
    torch.jit.trace(awkward.Fields().eval(), (batch,)).save(folder / "traced_fields.pt")

    cases.save(awkward.Reshapes(), (3, 4), folder / "baked_shape.pt")
    gone = {"torch": torch}
    source = "class Net(torch.nn.Module):\n  def forward(self, x):\n    return torch.tanh(x) * x"
    exec(compile(source, "/nowhere/gone.py", "exec"), gone)
    gone["Net"].__module__ = __name__
    cases.save(gone["Net"](), (2, 4), folder / "traced_elsewhere.pt")
    torch.jit.script(plain_function).save(str(folder / "function.pt"))
    script(Custom()).save(folder / "custom.pt")
    script(Bumps()).save(folder / "bumps.pt")
    script(Crashes()).save(folder / "crashes.pt")
    script(Divides()).save(folder / "divides.pt")
    rewrite(folder / "divides.pt", folder / "old.pt", as_saved_by_pytorch_1)
    rewrite(folder / "mlp.pt", folder / "from_gpu.pt", as_saved_on_a_gpu)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    out = Path(sys.argv[1])
    out.mkdir(parents=True, exist_ok=True)
    torch.ops.load_library(sys.argv[2])
    for name, (build, shape) in {
        **cases.MODELS,
        **{n: (b, None) for n, b in awkward.SCRIPTED.items()},
    }.items():
        torch.manual_seed(0)
        cases.save(build(), shape, out / f"{name}.pt")
    special_files(out)
    (out / "built").touch()
