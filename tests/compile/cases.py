"""Small programs. expected.json has what PyTorch itself did with each, for an H100."""

import torch
import torch.nn.functional as F

CASES = {}


def case(*calls):
    def add(function):
        CASES[function.__name__] = function, calls

    return add


def t(*shape, **options):
    return torch.ones(shape, **options)


@case([t(8, 64)])
def pointwise_chain(x):
    return (x.sin() * 2 + 1).relu()


@case([t(8, 64)])
def pointwise_into_reduction(x):
    return (x * x + 1).sum(1).sqrt()


@case([t(64, 128)])
def reductions_on_two_axes(x):
    return (x - x.sum(0)).amax(1)


@case([t(8, 64), t(64, 32)])
def matmul_boundary(x, w):
    return (x.sin() @ w).relu()


@case([t(4096, 1024)])
def split_reduction(x):
    return x.sum()


@case([t(8)])
def print_break(x):
    y = x.sin()
    print(end="")
    return y.cos()


@case([t(8)], [-t(8)])
def item_branch(x):
    y = x * 2
    if y.sum().item() > 0:
        return y + 1
    return y - 1


@case([t(8, 16)], [t(8, 16)], [t(12, 16)], [t(20, 16)], [t(1, 16)])
def changing_batch(x):
    return x.relu() + 1


@case([t(8), 2], [t(8), 3], [t(8), 4])
def changing_int(x, n):
    return x * n


@case([t(8)], [t(8, dtype=torch.float16)], [t(8)])
def changing_dtype(x):
    return x.exp()


@case(*[[t(8), "a" * n] for n in range(1, 11)])
def recompile_limit(x, tag):
    return x + len(tag)


@case([t(8, 16), t(8, 16)])
def mutation(x, y):
    x.add_(y)
    return x * 2


@case([t(8, 64, requires_grad=True), t(64, 32, requires_grad=True)])
def backward(x, w):
    return torch.tanh(x @ w).sum()


@case([t(2, 4, 16, 32, dtype=torch.float16)])
def attention_by_hand(q):
    return (q @ q.transpose(-2, -1)).div(32**0.5).softmax(-1) @ q


@case([t(8, 64, requires_grad=True)])
def dropout_and_factory(x):
    return F.dropout(x + torch.arange(64, device=x.device), 0.5)


if __name__ == "__main__":
    for function, calls in CASES.values():
        compiled = torch.compile(function)
        for arguments in calls:
            result = compiled(*arguments)
            if getattr(result, "requires_grad", False):
                result.backward(torch.ones_like(result))  # Only now is the backward graph compiled.
