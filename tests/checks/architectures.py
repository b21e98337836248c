"""Random models, and small forms of the zoo's."""

import random

import torch
from torch import nn

WIDTH = 24
ACTIVATIONS = torch.tanh, torch.sin, nn.functional.gelu, nn.functional.silu, torch.relu


class Holder:
    def __init__(self, value):
        self.value = value


class Random(nn.Module):
    """Each activation's result reaches a result, in one of the ways that can hide it."""

    def __init__(self, seed):
        super().__init__()
        chance = random.Random(seed)
        self.activations = chance.choices(ACTIVATIONS, k=chance.randint(1, 3))
        self.layers = nn.ModuleList(nn.Linear(WIDTH, WIDTH) for _ in self.activations)
        self.norms = [chance.random() < 0.5 for _ in self.activations]
        self.mask = chance.choice([None, "filled", "added", "outlier"])
        self.way = chance.choice(["returned", "object", "input", "buffer"])
        self.register_buffer("kept", torch.zeros(16, WIDTH))
        self.register_buffer("hidden", torch.arange(WIDTH) >= chance.choice([4, WIDTH - 1]))

    def forward(self, x):
        y = x
        for layer, activation, is_normed in zip(self.layers, self.activations, self.norms, strict=True):
            y = activation(layer(y) * 2)
            y = nn.functional.layer_norm(y, [WIDTH]) if is_normed else y
        if self.mask == "filled":
            y = y.masked_fill(self.hidden, torch.finfo(y.dtype).min)
        elif self.mask == "added":
            y = y + self.hidden * -1e4
        elif self.mask == "outlier":
            y = torch.cat([y[:, :1] * 3000, y[:, 1:]], 1)
        if self.way in ("input", "buffer"):
            (x if self.way == "input" else self.kept).copy_(y)
            return x.new_ones(3)
        return Holder(y) if self.way == "object" else y


def resnet():
    import torchvision

    return torchvision.models.ResNet(torchvision.models.resnet.BasicBlock, [1, 1, 1, 1], 10)


def mobilenet():
    import timm

    return timm.create_model("test_efficientnet", num_classes=10)


def vit():
    import torchvision

    return torchvision.models.VisionTransformer(32, 8, 2, 2, 32, 64, num_classes=10)


def bert():
    from transformers import BertConfig, BertModel

    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 2, "vocab_size": 10}
    return BertModel(BertConfig(num_hidden_layers=2, attn_implementation="eager", **sizes))


def gpt2():
    from transformers import GPT2Config, GPT2LMHeadModel

    return GPT2LMHeadModel(GPT2Config(n_layer=2, n_embd=32, n_head=2, vocab_size=10))


ZOO = {
    "resnet": {"dtype": "float32", "shape": [4, 3, 32, 32]},
    "mobilenet": {"dtype": "float32", "shape": [4, 3, 32, 32]},
    "vit": {"dtype": "float32", "shape": [4, 3, 32, 32]},
    "bert": {"dtype": "int64", "shape": [2, 16]},
    "gpt2": {"dtype": "int64", "shape": [2, 16]},
}
