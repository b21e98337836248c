"""Models with a fault that a finding names. With `mended`, each has followed that finding's advice."""

from typing import List

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Advised(nn.Module):
    __constants__ = ["mended"]

    def __init__(self, mended=False):
        super().__init__()
        self.mended = mended


class Masked(Advised):
    def forward(self, values: Tensor, keep: Tensor) -> Tensor:
        if self.mended:
            return torch.where(keep, torch.sigmoid(values * 2.0 + 1.0), 0.0)
        picked = values[keep]
        return torch.sigmoid(picked * 2.0 + 1.0)


class TwoCauses(Advised):
    """One group sees the inputs' size, and one the mask's."""

    def forward(self, x: Tensor) -> Tensor:
        scores = torch.sigmoid(x) * x
        parts: List[Tensor] = []
        for _ in range(x.dim()):
            parts.append(x[scores > 0.25])
        return torch.tanh(parts[0] * 3.0)


class FixedMask(Advised):
    def __init__(self):
        super().__init__()
        self.register_buffer("columns", torch.tensor([True, False, True, True]))

    def forward(self, x: Tensor) -> Tensor:
        return torch.tanh(x[:, self.columns] * 3.0)


class Growing(Advised):
    def forward(self, x: Tensor) -> Tensor:
        y = torch.tanh(x * 2.0)
        return torch.sigmoid(y[: int(x.argmax()) + 2] * 3.0)


class Recurrent(Advised):
    def __init__(self, mended=False):
        super().__init__(mended)
        self.weight = nn.Parameter(torch.randn(8, 8))

    def forward(self, steps: Tensor) -> Tensor:
        state = torch.zeros(steps.size(1), 8, device=steps.device)
        if self.mended:
            state.requires_grad_()
        for step in steps.unbind(0):
            gate = torch.mm(step, self.weight)
            state = F.layer_norm(torch.sigmoid(gate) * state + torch.tanh(gate), [8])
        return state


class Greedy(Advised):
    """Like non-maximum suppression, it drops the neighbours of each best candidate."""

    def forward(self, x: Tensor) -> Tensor:
        if self.mended:
            apart = (x[:, None] - x[None, :]).abs() > 1e-9
            return torch.where(apart.sum(1) > 0, x, 0.0)
        kept: List[Tensor] = []
        while len(kept) < 150:
            kept.append(x[0])
            x = x[(x - x[0]).abs() > 1e-9]
        return torch.stack(kept)


class Window(Advised):
    def forward(self, x: Tensor) -> Tensor:
        if self.mended:
            return x.unfold(0, 3, 1).sum(1)
        return torch.stack([x[start : start + 3].sum() for start in range(x.size(0) - 2)])


class InPlace(Advised):
    def forward(self, x: Tensor) -> Tensor:
        y = torch.sin(x)
        if self.mended:
            y = y + x
        else:
            y += x
        return torch.tanh(y)


class InPlaceAlone(Advised):
    """Out of place, the sum would still have nothing to fuse with."""

    def __init__(self):
        super().__init__()
        self.first, self.second = nn.LayerNorm(8), nn.LayerNorm(8)

    def forward(self, x: Tensor) -> Tensor:
        gates = self.first(x)
        gates += self.second(x)
        left, right = gates.chunk(2, 1)
        return F.dropout(torch.tanh(left) * 2.0, 0.1, True) * torch.sigmoid(right)


class WritesColumn(Advised):
    def forward(self, x: Tensor) -> Tensor:
        x[:, 0].add_(torch.sin(x[:, 1]))
        return x


class IntegerPower(Advised):
    def forward(self, x: Tensor) -> Tensor:
        if self.mended:
            x = x.float()
        return torch.pow(x + 1, 3) * 2


class Branches(Advised):
    def forward(self, x: Tensor, wide: bool) -> Tensor:
        return torch.sin(x) * 2.0 if wide else torch.cos(x) + 1.0


class ComplexShift(Advised):
    def forward(self, x: Tensor) -> Tensor:
        return (x * 3.0 + 1.0) + 0.5j


class Root(Advised):
    def forward(self, x: Tensor) -> Tensor:
        y = torch.relu(x)
        return torch.sqrt(y.clamp(min=1e-6) if self.mended else y)


class Climb(Advised):
    def __init__(self):
        super().__init__()
        self.score = nn.Linear(3, 1)

    def forward(self, point: Tensor, steps: int) -> Tensor:
        point = point.detach().requires_grad_(True)
        for _ in range(steps):
            slope = torch.autograd.grad([self.score(point).sum()], [point])[0]
            assert slope is not None
            point = point + slope.detach() * 0.01
        return point


class Doubling(Advised):
    """Each step reads its value twice, so the kernel's text doubles with each."""

    def forward(self, x):
        for step in range(9):
            x = torch.sin(x) + torch.cos(x)
            if self.mended and step % 3 == 2:
                x = x.clone()
        return x


class Flattens(Advised):
    def forward(self, x):
        x = torch.relu(x).mean(3)
        return x.reshape(x.size(0) if self.mended else len(x), -1)


class Halves(Advised):
    """Its 2 is no batch, whatever it was traced with."""

    def forward(self, x):
        return x.transpose(0, 1).reshape(2, -1) + x.sum(0).reshape(2, -1).sum()


@torch.jit.script
def ramp_like(x: Tensor) -> Tensor:
    return torch.arange(x.size(1), device=x.device)


class Ramp(Advised):
    def forward(self, x):
        return x + (ramp_like(x) if self.mended else torch.arange(x.size(1), device=x.device))


class ForgetsMode(Advised):
    def forward(self, x: Tensor) -> Tensor:
        return F.dropout(x, 0.5, training=self.training) if self.mended else F.dropout(x, 0.5)


class ReadsMode(Advised):
    def forward(self, x: Tensor) -> Tensor:
        return x + 1.0 if self.training else x


class HostLengths(Advised):
    """Traced, its arithmetic on sizes is on tensors, and one of them is a constant."""

    def forward(self, x):
        return x.reshape(x.size(0) * 2, x.size(1) // 2)
