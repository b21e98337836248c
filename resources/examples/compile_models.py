"""The examples for torch.compile. Each is a model as people write it, faults included."""

import torch
from torch import Tensor, nn


class Block(nn.Module):
    """A transformer block."""

    def __init__(self, width: int = 128, heads: int = 4) -> None:
        super().__init__()
        self.heads = heads
        self.attention_norm = nn.LayerNorm(width)
        self.qkv = nn.Linear(width, 3 * width)
        self.out = nn.Linear(width, width)
        self.mlp_norm = nn.LayerNorm(width)
        self.gate = nn.Linear(width, 4 * width)
        self.up = nn.Linear(width, 4 * width)
        self.down = nn.Linear(4 * width, width)

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = self.qkv(self.attention_norm(x)).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        attended = nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.out(attended.transpose(1, 2).flatten(2))
        h = self.mlp_norm(x)
        return x + self.down(nn.functional.silu(self.gate(h)) * self.up(h))


class Clipped(nn.Module):
    """Scales its activations down when they grow too large."""

    def __init__(self, width: int = 128) -> None:
        super().__init__()
        self.first = nn.Linear(width, width)
        self.second = nn.Linear(width, 10)

    def forward(self, x: Tensor) -> Tensor:
        h = torch.tanh(self.first(x)) * x
        norm = h.square().sum().sqrt()
        if norm > 1:
            h = h / norm
        return self.second(h.relu()).log_softmax(-1)


class Scorer(nn.Module):
    """Scores a list of candidates, whose length differs from query to query."""

    def __init__(self, width: int = 64) -> None:
        super().__init__()
        self.hidden = nn.Linear(width, width)
        self.score = nn.Linear(width, 1)

    def forward(self, candidates: Tensor) -> Tensor:
        h = nn.functional.gelu(self.hidden(candidates)) + candidates
        return self.score(h).squeeze(-1).softmax(0)
