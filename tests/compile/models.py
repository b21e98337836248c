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
