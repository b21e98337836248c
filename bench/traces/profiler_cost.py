"""What PyTorch's profiler adds to each op and to each call in Python, which `profiler-overhead` goes by."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch.profiler import profile

TURNS = 5000
X = torch.ones(4, 4)


def ops() -> None:
    for _ in range(TURNS):
        torch.add(X, X)


def nothing() -> None:
    pass


def calls() -> None:
    for _ in range(TURNS):
        nothing()


def least_ns(work: Callable[[], None], around: Callable[[], AbstractContextManager[Any]]) -> float:
    times = []
    for _ in range(15):
        with around():
            start = time.thread_time_ns()
            work()
            times.append(time.thread_time_ns() - start)
    return min(times) / TURNS


if __name__ == "__main__":
    torch.set_num_threads(1)
    plain, profiled = least_ns(ops, nullcontext), least_ns(ops, profile)
    print(f"An op: {profiled - plain:.0f} ns")
    print(f"Its shapes: {least_ns(ops, lambda: profile(record_shapes=True)) - profiled:.0f} ns")
    print(
        f"A call in Python: {least_ns(calls, lambda: profile(with_stack=True)) - least_ns(calls, nullcontext):.0f} ns"
    )
