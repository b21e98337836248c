"""Models that reach the corners of the CUDA path."""

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence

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


class PackedTokens(nn.Module):
    """The first guess, 128 tokens, overruns the table of positions. The lengths must be on the host."""

    def __init__(self) -> None:
        super().__init__()
        self.words = nn.Embedding(100, 8)
        self.places = nn.Embedding(32, 8)

    def forward(self, tokens: Tensor, lengths: Tensor) -> Tensor:
        steps = self.words(tokens) + self.places(torch.arange(tokens.size(1), device=tokens.device))
        return torch.tanh(pack_padded_sequence(steps, lengths, batch_first=True).data * 2.0)


class Graphed(nn.Module):
    """A CUDA graph repeats only `forward` faithfully."""

    def __init__(self) -> None:
        super().__init__()
        self.layer = nn.Linear(8, 8)
        self.step = 0

    def forward(self, x: Tensor) -> Tensor:
        return torch.tanh(self.layer(x)) * x

    @torch.jit.export
    def forked(self, x: Tensor) -> Tensor:
        return torch.cumsum(torch.jit.wait(torch.jit.fork(wave, x)), 0)

    @torch.jit.export
    def counted(self, x: Tensor) -> Tensor:
        self.step += 1
        return torch.cumsum(x, 0) * self.step


def layers() -> nn.Module:
    return nn.Sequential(nn.Linear(256, 256), nn.Tanh(), nn.Sigmoid(), nn.Linear(256, 256))


class Gate(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x * torch.sigmoid(x * 1.702) + 0.1 * x


def convolutions() -> nn.Module:
    """TF32 magnifies the last bits in which a fused gate differs from an unfused one."""
    return nn.Sequential(*[part for _ in range(3) for part in (nn.Conv2d(32, 32, 3, padding=1), Gate())])


def launch_bound() -> nn.Module:
    return nn.Sequential(
        *[part for _ in range(16) for part in (nn.Linear(256, 256), nn.Tanh(), nn.Sigmoid())]
    )
