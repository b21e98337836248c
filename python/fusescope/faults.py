"""Tells the recorder's own faults, which must not reach the program, from what must."""

from __future__ import annotations

import contextlib
import sys
import traceback
from collections.abc import Iterator


def pass_on_if_the_programs(error: BaseException) -> None:
    """A signal's handler runs between any two lines of ours, and what it raises is for the program. Python
    gives it the frame that it interrupted, which no function that we call ourselves is given.
    """
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    for interrupted, called in zip(frames, frames[1:]):  # noqa: B905, RUF007
        arguments = [*called.f_locals.values()]
        arguments += [each for packed in arguments if type(packed) is tuple for each in packed]
        if any(each is interrupted for each in arguments):
            raise error


@contextlib.contextmanager
def harmless() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        pass_on_if_the_programs(error)
        print(f"fusescope: Recording could not go on, and the program does. {error!r}", file=sys.stderr)


@contextlib.contextmanager
def ignoring(*kinds: type[Exception]) -> Iterator[None]:
    try:
        yield
    except kinds as error:
        pass_on_if_the_programs(error)
