"""Models that misbehave, come from elsewhere, or take unusual arguments."""

from enum import Enum
from typing import NamedTuple

import cases
import torch
from torch import Tensor, nn


class Forked(nn.Module):
    def __init__(self):
        super().__init__()
        self.side = nn.Sequential(nn.Linear(4, 4), cases.Gate())

    def forward(self, x: Tensor) -> Tensor:
        future = torch.jit.fork(self.side, x)
        here = torch.cos(x) * 3.0
        return here - torch.jit.wait(future)


class Raises(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        y = torch.sin(x) + 1.0
        return y.view(2, 4) * 2.0  # raises unless there are eight elements


class RaisesInFork(nn.Module):
    def __init__(self):
        super().__init__()
        self.side = Raises()

    def forward(self, x: Tensor) -> Tensor:
        return torch.jit.wait(torch.jit.fork(self.side, x)) + 1.0


class Asserts(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        print("a model may print")
        assert x.size(0) == 77 and x.size(1) == 5, "expected <b>77</b> rows"
        return x


class Hangs(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        while x.size(0) > 2:
            x = torch.mm(x, torch.eye(x.size(1)))
        return x


class Greedy(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.repeat(1 << 24, 1 << 24)


class Counter(nn.Module):
    """Raises on its fourth call, so its state shows how many calls it has seen."""

    def __init__(self):
        super().__init__()
        self.calls = 0
        self.register_buffer("total", torch.zeros(()))

    def forward(self, x: Tensor) -> Tensor:
        self.calls += 1
        self.total.add_(1.0)
        assert self.calls < 4 and float(self.total) == float(self.calls), "fourth call"
        return x * self.total


class NoForward(nn.Module):
    @torch.jit.export
    def encode(self, x: Tensor) -> Tensor:
        return torch.tanh(x) * 2.0

    @torch.jit.export
    def decode(self, code: Tensor, scale: float) -> Tensor:
        return code.exp() * scale


class Towers(nn.Module):
    """Two lists of modules of one type, which share their last names."""

    def __init__(self):
        super().__init__()
        self.encoder = nn.ModuleList([nn.Linear(4, 4), nn.Linear(4, 4)])
        self.decoder = nn.ModuleList([nn.Linear(4, 4), nn.Linear(4, 4)])

    def forward(self, x: Tensor) -> Tensor:
        for layer in self.encoder:
            x = layer(x)
        for layer in self.decoder:
            x = layer(x)
        return x


class Mode(Enum):
    SUM = 1
    PRODUCT = 2


class Pair(NamedTuple):
    left: Tensor
    right: Tensor


class EveryType(nn.Module):
    def forward(self, pair: Pair, mode: Mode, sizes: list[int], label: str, device: torch.device) -> Tensor:
        y = pair.left + pair.right if mode == Mode.SUM else pair.left * pair.right
        return y.to(device) * len(sizes) * len(label)


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.words = nn.Embedding(7, 6)
        self.lstm = nn.LSTM(6, 5)

    def forward(self, tokens: Tensor, mask: Tensor) -> Tensor:
        return self.lstm(self.words(tokens))[0] * mask.unsqueeze(-1)


class Fields(nn.Module):
    def __init__(self):
        super().__init__()
        self.picture = nn.Conv2d(6, 2, 3, groups=2)
        self.numbers = nn.Linear(11, 2)

    def forward(self, batch: dict[str, Tensor]) -> Tensor:
        return self.picture(batch["image"]).mean() + self.numbers(batch["stats"]).mean()


class Expects(nn.Module):
    """Raises unless it is given 0, 1, 2, ... in row order."""

    def forward(self, x: Tensor) -> Tensor:
        assert torch.equal(x.flatten().double(), torch.arange(x.numel()).double()), "wrong values"
        return x


class Narrow(nn.Module):
    """The fuser takes aten::pow for floating-point tensors only."""

    def forward(self, x: Tensor) -> Tensor:
        return (x + x).pow(2) - x


class Reshapes(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.reshape(int(x.size(0)), 2, 2)


class ReturnsEarly(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        if x.size(0) > 1:
            if x.size(1) > 1:
                return x * 2.0
            y = x + 1.0
        else:
            y = x - 1.0
        return y.sin()


class Reasons(nn.Module):
    """Each line leaves an op outside every group, for another reason."""

    def forward(self, x: Tensor, count: int) -> list[Tensor]:
        alone = torch.sin(x)
        outside = torch.cos(x)
        if count > 0:
            outside = torch.exp(outside)
        on_host = torch.tanh(x.cpu())
        early = torch.erf(x)
        x.copy_(alone)
        late = early * x
        first = torch.log(late.t())
        second = first - torch.softmax(first, 0)
        return [outside, on_host, second]


class OneBadGroup(nn.Module):
    """Four groups, of which the third computes frac differently."""

    def forward(self, x: Tensor) -> dict[str, list[Tensor]]:
        first = (x.sin() + 1.0).cumsum(0)
        second = (first.cos() * 2.0).cumsum(0)
        third = torch.frac(second * -3.0).cumsum(0)
        return {"parts": [first, second, third.tanh() + 1.0]}


class SmallErrorFirst(nn.Module):
    """Its first group is a little off, and its second by a hundred times as much."""

    def forward(self, x: Tensor) -> Tensor:
        slightly = (torch.frac(-x.abs()) * 0.01).amax(0, keepdim=True)
        return torch.frac(x.cumsum(0) * -3.0) + slightly


class ShortLoop(nn.Module):
    """Its loop is unrolled eight times, and a few steps run only the remainder's loop."""

    def forward(self, x: Tensor, steps: int) -> Tensor:
        for _ in range(steps):
            x = torch.tanh(x * 0.5).cumsum(0)
        return x


class MutatesInput(nn.Module):
    def forward(self, x: Tensor) -> tuple[Tensor, Tensor, float]:
        x.mul_(2.0)
        return torch.log(x * 0.5) + 1.0, x / 0.0, float(x.sum())


class InPlaceBlock(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Conv2d(3, 3, 3, padding=1), nn.BatchNorm2d(3))

    def forward(self, x: Tensor) -> Tensor:
        y = self.layers(x)
        y += x
        return y.relu_()


def noisy():
    return nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4), cases.Gate(), nn.Dropout(), cases.Gate())


def quantized():
    model = nn.Sequential(nn.Linear(12, 6), nn.ReLU(), nn.Linear(6, 2))
    return torch.ao.quantization.quantize_dynamic(model, {nn.Linear})


class Forces(nn.Module):
    """It takes the gradient of an energy inside forward."""

    def __init__(self):
        super().__init__()
        self.energy = nn.Sequential(nn.Linear(3, 16), nn.Tanh(), nn.Linear(16, 1))

    def forward(self, positions: Tensor) -> Tensor:
        positions = positions.detach().requires_grad_(True)
        slope = torch.autograd.grad([self.energy(positions).sum()], [positions])[0]
        assert slope is not None
        return -slope


class Spectrum(nn.Module):
    def __init__(self):
        super().__init__()
        self.window = nn.Parameter(torch.ones(16))

    def forward(self, signal: Tensor):
        return torch.fft.rfft(signal * self.window), signal + self.window


def small_convolution():
    return nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), cases.Gate())


SCRIPTED = {
    "forked": Forked,
    "raises": Raises,
    "raises_in_fork": RaisesInFork,
    "asserts": Asserts,
    "hangs": Hangs,
    "greedy": Greedy,
    "counter": Counter,
    "no_forward": NoForward,
    "towers": Towers,
    "every_type": EveryType,
    "tagger": Tagger,
    "fields": Fields,
    "expects": Expects,
    "reasons": Reasons,
    "returns_early": ReturnsEarly,
    "narrow": Narrow,
    "in_place_block": InPlaceBlock,
    "one_bad_group": OneBadGroup,
    "mutates_input": MutatesInput,
    "short_loop": ShortLoop,
    "small_error_first": SmallErrorFirst,
    "quantized": quantized,
    "forces": Forces,
    "spectrum": Spectrum,
}
