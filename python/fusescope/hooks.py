"""Wraps PyTorch's private functions so that a fault in watching costs one feature, and never the model."""

import contextlib
import functools
import importlib
import time
from collections.abc import Callable, Iterator
from typing import Any

import torch

from fusescope.faults import pass_on_if_the_programs
from fusescope.log import Log


def resolve(name: str) -> tuple[Any, str]:
    """The owner and the attribute of "package.module:Class.method". Raises if PyTorch has no such name."""
    module, _, path = name.partition(":")
    *outer, attribute = path.split(".")
    owner = functools.reduce(getattr, outer, importlib.import_module(module))
    getattr(owner, attribute)
    return owner, attribute


class Hooks:
    def __init__(self, log: Log) -> None:
        self.log = log
        self.recording_ns = 0  #: Spent in `recording`, which is left out of the calls' times.
        self.is_recording = False
        self.is_paused = False
        self.is_checking = False  #: It is paused only while a check compiles something again.

    def wrap(self, feature: str, wrapper: Callable[..., Any], *names: str) -> None:
        """Monkeypatches the first of `names` that this PyTorch has, to call wrapper(original, ...)."""
        self.replace(feature, lambda original: self._wrapped(original, wrapper), *names)

    def replace(self, feature: str, replacement_for: Callable[[Any], Any], *names: str) -> None:
        for name in names:
            try:
                owner, attribute = resolve(name)
            except (ImportError, AttributeError):
                continue
            return setattr(owner, attribute, replacement_for(getattr(owner, attribute)))
        self.lose(feature, f"it has no {names[0].replace(':', '.')}")

    def _wrapped(self, original: Callable[..., Any], wrapper: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(original)
        def wrapped(*args: Any, **kwargs: Any) -> Any:
            return original(*args, **kwargs) if self.is_paused else wrapper(original, *args, **kwargs)

        return wrapped

    def lose(self, feature: str, why: str) -> None:
        self.log.warn(f"{feature} could not be recorded on PyTorch {torch.__version__}: {why}.")

    @contextlib.contextmanager
    def recording(self, feature: str) -> Iterator[None]:
        before, start = self.recording_ns, time.time_ns()
        was_recording, self.is_recording = self.is_recording, True
        try:
            yield
        except Exception as error:
            pass_on_if_the_programs(error)
            self.lose(feature, f"{type(error).__name__}: {error}".splitlines()[0])
        finally:
            self.is_recording = was_recording
        self.recording_ns = before + time.time_ns() - start
