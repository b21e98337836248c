from torch import nn


class Net(nn.Module):
    def __init__(self, width=128):
        super().__init__()
        self.first = nn.Linear(width, width)
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 10))

    def forward(self, x):
        hidden = self.first(x).relu() + x
        return self.head(hidden).softmax(-1)


class Broken(Net):
    def forward(self, x):
        hidden = self.first(x).relu() + x
        print(end="")
        return self.head(hidden).softmax(-1)


def mutating(x):
    return x.add_(1).sin()


def fails_on_small(x):
    y = x.sin()
    return y.view(8, 2)


class Mixed(nn.Module):
    """Each kind of op whose arithmetic is counted."""

    def __init__(self):
        super().__init__()
        self.grouped = nn.Conv2d(8, 16, 3, stride=2, padding=1, groups=4, bias=False)
        self.up = nn.ConvTranspose2d(16, 4, 2, stride=2, bias=False)
        self.head = nn.Linear(256, 32)

    def forward(self, x):
        rows = self.head(self.up(self.grouped(x).relu()).flatten(2)).tanh()
        return rows @ rows.transpose(1, 2) * 2 + 1
