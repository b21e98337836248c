"""Well-known architectures, with random weights.

python zoo_models.py OUT_DIR [NAME ...]      writes OUT_DIR/NAME.pt unless it is there
"""

import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn


def vision(name: str, **options: Any) -> Any:
    import torchvision

    return torchvision.models.get_model(name, weights=None, **options).eval()


def scripted_vision(name: str, **options: Any) -> Callable[[], Any]:
    return lambda: torch.jit.script(vision(name, **options))


def frozen_efficientnet() -> Any:
    return torch.jit.freeze(torch.jit.trace(vision("efficientnet_b0"), torch.randn(1, 3, 224, 224)))


def bert() -> Any:
    from transformers import BertConfig, BertModel

    model = BertModel(BertConfig(torchscript=True)).eval()
    return torch.jit.trace(model, (torch.randint(30522, (1, 128)), torch.ones(1, 128, dtype=torch.long)))


def gpt2() -> Any:
    from transformers import GPT2Config, GPT2Model

    model = GPT2Model(GPT2Config(torchscript=True, use_cache=False)).eval()
    inputs = {
        "input_ids": torch.randint(50257, (1, 64)),
        "attention_mask": torch.ones(1, 64, dtype=torch.long),
    }
    return torch.jit.trace(model, example_kwarg_inputs=inputs)


def whisper_encoder() -> Any:
    from transformers import WhisperConfig, WhisperModel

    model = WhisperModel(WhisperConfig(torchscript=True)).get_encoder().eval()
    return torch.jit.trace(model, torch.randn(1, 80, 3000))


def quantized() -> Any:
    model = nn.Sequential(nn.Linear(256, 512), nn.ReLU(), nn.Linear(512, 512), nn.ReLU(), nn.Linear(512, 10))
    return torch.jit.script(torch.ao.quantization.quantize_dynamic(model.eval(), {nn.Linear}))


class UnrolledLstm(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.cell = Cell()

    def forward(self, steps: Tensor) -> Tensor:
        h = c = torch.zeros_like(steps[0])
        outputs = []
        for x in steps.unbind(0):
            h, c = self.cell(x, h, c)
            outputs.append(h)
        return torch.stack(outputs)


class Cell(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.input = nn.Linear(16, 64)
        self.hidden = nn.Linear(16, 64)

    def forward(self, x: Tensor, h: Tensor, c: Tensor) -> tuple[Tensor, Tensor]:
        remember, forget, candidate, emit = (self.input(x) + self.hidden(h)).chunk(4, 1)
        c = torch.sigmoid(forget) * c + torch.sigmoid(remember) * torch.tanh(candidate)
        return torch.sigmoid(emit) * torch.tanh(c), c


ZOO: dict[str, Callable[[], Any]] = {
    "resnet50": scripted_vision("resnet50"),
    "densenet121": scripted_vision("densenet121"),
    "mobilenet_v3": scripted_vision("mobilenet_v3_large"),
    "efficientnet_b0": frozen_efficientnet,
    "vit_b_16": scripted_vision("vit_b_16"),
    "swin_t": scripted_vision("swin_t"),
    "raft": scripted_vision("raft_small"),
    "mask_rcnn": scripted_vision("maskrcnn_resnet50_fpn", weights_backbone=None),
    "bert": bert,
    "gpt2": gpt2,
    "whisper_encoder": whisper_encoder,
    "lstm": lambda: torch.jit.script(nn.LSTM(64, 128, num_layers=2).eval()),
    "quantized": quantized,
}

# For benchmarks only.
LARGE: dict[str, Callable[[], Any]] = {
    "resnet18": scripted_vision("resnet18"),
    "lstm_1000": lambda: torch.jit.trace(UnrolledLstm().eval(), torch.randn(1000, 2, 16), check_trace=False),
    "gigabyte": lambda: torch.jit.script(nn.Sequential(*[nn.Linear(4096, 4096) for _ in range(15)]).eval()),
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for wanted in sys.argv[2:] or ZOO:
        if not (path := folder / f"{wanted}.pt").exists():
            torch.manual_seed(0)
            with torch.no_grad():
                {**ZOO, **LARGE}[wanted]().save(str(path))
