"""Models that reach the corners of the collector."""

import torch
from torch import Tensor, nn

BURST = 50_000


def wave(x: Tensor) -> Tensor:
    return torch.softmax(x, 0)


class Forked(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        future = torch.jit.fork(wave, x)
        return torch.mm(torch.cumsum(x, 0), torch.jit.wait(future))


class TwoStreams(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        side = torch.cuda.Stream()
        with torch.cuda.stream(side):
            aside = torch.softmax(x, 0)
        here = torch.cumsum(x, 0)
        side.synchronize()
        return torch.mm(here, aside)


class TwoDevices(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return torch.softmax(torch.cumsum(x, 0).to("cuda:1"), 0).to(x.device)


class Replays(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return torch.ops.gpu_check.replay(x)


class Burst(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.launches = BURST

    def forward(self, x: Tensor) -> Tensor:
        for _ in range(self.launches):
            x.add_(1.0)
        return x


class Fraction(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return torch.frac(x * 3.0)


def launch_bound() -> nn.Module:
    return nn.Sequential(
        *[part for _ in range(16) for part in (nn.Linear(256, 256), nn.Tanh(), nn.Sigmoid())]
    )
