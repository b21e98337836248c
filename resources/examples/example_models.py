"""The models behind the bundled examples. Their source lines are what the window shows."""

import torch
from torch import Tensor, nn


def gelu(x: Tensor) -> Tensor:
    """Written by hand, as in GPT-2: nine ops that fuse into one kernel."""
    inner = 0.7978845608 * (x + 0.044715 * x * x * x)
    return 0.5 * x * (1.0 + torch.tanh(inner))


class Attention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.qkv = nn.Linear(width, 3 * width)
        self.out = nn.Linear(width, width)

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = self.qkv(x).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4).unbind(0)
        mixed = nn.functional.scaled_dot_product_attention(q, k, v)
        y: Tensor = self.out(mixed.transpose(1, 2).flatten(2))
        return y


class FeedForward(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.up = nn.Linear(width, 4 * width)
        self.down = nn.Linear(4 * width, width)

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.down(gelu(self.up(x)))
        return y


class TransformerBlock(nn.Module):
    def __init__(self, width: int = 128, heads: int = 4) -> None:
        super().__init__()
        self.norm1 = nn.LayerNorm(width)
        self.attention = Attention(width, heads)
        self.norm2 = nn.LayerNorm(width)
        self.mlp = FeedForward(width)

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.attention(self.norm1(x))
        x = x + self.mlp(self.norm2(x))
        return x


class LstmCell(nn.Module):
    def __init__(self, width: int = 128) -> None:
        super().__init__()
        self.input = nn.Linear(width, 4 * width)
        self.hidden = nn.Linear(width, 4 * width)

    def forward(self, x: Tensor, h: Tensor, c: Tensor) -> tuple[Tensor, Tensor]:
        gates = self.input(x) + self.hidden(h)
        remember, forget, candidate, emit = gates.chunk(4, 1)
        c = torch.sigmoid(forget) * c + torch.sigmoid(remember) * torch.tanh(candidate)
        h = torch.sigmoid(emit) * torch.tanh(c)
        return h, c


class ResidualBlock(nn.Module):
    def __init__(self, channels: int = 32) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(channels, channels, 3, padding=1, bias=False)
        self.bn1 = nn.BatchNorm2d(channels)
        self.conv2 = nn.Conv2d(channels, channels, 3, padding=1, bias=False)
        self.bn2 = nn.BatchNorm2d(channels)

    def forward(self, x: Tensor) -> Tensor:
        y = torch.relu(self.bn1(self.conv1(x)))
        y = self.bn2(self.conv2(y))
        return torch.relu(x + y)


class GatedUnit(nn.Module):
    def __init__(self, width: int = 128) -> None:
        super().__init__()
        self.project = nn.Linear(width, width)

    def forward(self, x: Tensor) -> Tensor:
        gate = torch.sigmoid(self.project(x) * 1.702)
        return x * gate + 0.1 * x


class VideoBlock(nn.Module):
    def __init__(self, channels: int = 32) -> None:
        super().__init__()
        self.spatial = nn.Conv2d(channels, channels, 3, padding=1)
        self.temporal = nn.Conv3d(channels, channels, 3, padding=1)

    def forward(self, clip: Tensor) -> Tensor:
        frames = self.spatial(clip[0].transpose(0, 1))
        features = self.temporal(frames.transpose(0, 1).unsqueeze(0))
        return torch.relu(features) * 0.2 + clip


class LoopConvolution(nn.Module):
    """What nn.Conv2d does in one op, done with a few for each output pixel."""

    def __init__(self) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(3, 3))

    def forward(self, image: Tensor) -> Tensor:
        out = image.new_empty([image.size(0) - 2, image.size(1) - 2])
        for row in range(out.size(0)):
            for column in range(out.size(1)):
                out[row, column] = (image[row : row + 3, column : column + 3] * self.weight).sum()
        return out
