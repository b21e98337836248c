"""Stands where Triton would call the driver, so that it needs no C compiler to build launchers with."""

from __future__ import annotations

import ctypes
import functools
import itertools
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from fusescope.virtual_gpu import driver
from fusescope.virtual_gpu.triton import notes, ttir

#: What computes each launch that the driver may still ask for: once, or at each replay of a CUDA graph.
_launches: dict[int, Callable[[], None]] = {}
_numbers = itertools.count(1)
_failure = ctypes.create_string_buffer(1000)


@driver.Interpret
def interpret(number: int) -> int | None:
    frames = sys.modules["torch"]._C._dynamo.eval_frame
    dynamo = frames.set_eval_frame(None)  # It would take the interpreter for more of the program.
    try:
        _launches[number]()
    except BaseException as error:
        _failure.value = (str(error) or type(error).__name__).encode()[: len(_failure) - 1]
        return ctypes.addressof(_failure)
    finally:
        frames.set_eval_frame(dynamo)
    return None


def passed(kinds: Iterable[Any], arguments: Iterable[Any]) -> Iterator[tuple[str, Any]]:
    """Those that are not compiled in, with their types."""
    for kind, argument in zip(kinds, arguments, strict=True):
        if isinstance(kind, tuple):
            yield from passed(kind, argument)
        elif kind.startswith("tensordesc"):
            yield kind, argument
            yield from (("i32", size) for size in argument.shape)
            yield from (("i64", stride) for stride in argument.strides)
        elif kind != "constexpr":
            yield kind, argument


class Launcher:
    def __init__(self, source: Any, metadata: Any) -> None:
        self.signature, self.metadata = list(source.signature.values()), metadata
        self.text = ""
        names = map(str, source.signature) if metadata.name.startswith("triton_") else ()
        self.extents = [at for at, name in enumerate(names) if re.fullmatch(r"([xyz]|r\d*_?)numel", name)]

    @functools.cached_property
    def kernel(self) -> Any:
        """The interpreter for it, or the error that says why there is none."""
        import torch
        from torch.utils._python_dispatch import _disable_current_modes

        from fusescope.virtual_gpu.triton.interpreter import Kernel

        try:
            if getattr(self.metadata, "launch_cooperative_grid", False):
                raise NotImplementedError("a barrier across its grid")
            # Its constants belong on the CPU, whatever the program's default device is.
            with torch._C.DisableTorchFunction(), _disable_current_modes():
                return Kernel(self.text)
        except (NotImplementedError, KeyError, ValueError) as error:
            return RuntimeError(
                f"Preview cannot compute the values of the Triton kernel {self.metadata.name}, "
                f"which has {error}. Run with --no-values."
            )

    @functools.cached_property
    def parameters(self) -> tuple[list[ttir.Type], set[int], set[int]]:
        entry = next(
            each for each in ttir.read_functions(self.text).values() if each.text.startswith(" public")
        )
        return ttir.parameter_types(entry), *ttir.pointers_used(entry)

    @functools.cached_property
    def multiplies(self) -> bool:
        return "tt.dot" in self.text

    def __call__(self, *given: Any) -> None:
        grid, stream, (about, enter, leave) = given[:3], given[3], given[6:9]
        if 0 in grid:
            return
        if isinstance(self.kernel, Exception) and driver.computes_all():
            raise self.kernel
        arguments = list(passed(self.signature, given[9:]))
        if enter:
            enter(about)
        metadata = self.metadata
        shape = driver.KernelLaunch(
            metadata.name.encode(), tuple(map(int, grid)), 32 * metadata.num_warps, metadata.shared
        )
        read, written = ([arguments[index][1] for index in sorted(each)] for each in self.parameters[1:])
        with notes.noted(read, written, [given[9 + at] for at in self.extents], self.multiplies):
            is_launched = driver.launch(stream, shape)
        if not is_launched:
            raise RuntimeError("Triton Error [CUDA]: invalid argument")
        self.enqueue(stream, grid, arguments)
        if leave:
            leave(about)

    def enqueue(self, stream: int, grid: tuple[int, ...], arguments: list[tuple[str, Any]]) -> None:
        types, read, written = self.parameters
        numbers = [self.plain(index, *each) for index, each in enumerate(arguments)]
        _launches[number := next(_numbers)] = lambda: self.kernel.run(
            grid, list(map(as_value, types, numbers))
        )
        lists = []
        for indices in (read, written):
            tensors = (getattr(arguments[index][1], "base", arguments[index][1]) for index in indices)
            handles = [each._cdata for each in tensors if hasattr(each, "_cdata")]
            lists += [(ctypes.c_void_p * len(handles))(*handles), len(handles)]
        compute = driver.Interpret() if isinstance(self.kernel, Exception) else interpret
        enqueue, take_finished = driver.triton_queue()
        enqueue(stream, *lists, compute, number)
        while finished := take_finished():
            del _launches[finished]

    @staticmethod
    def plain(index: int, kind: str, argument: Any) -> Any:
        """A CUDA graph must not keep a tensor alive."""
        if kind.startswith("tensordesc"):
            return argument.base.data_ptr(), list(argument.shape), list(argument.strides)
        if not hasattr(argument, "data_ptr"):
            return argument or 0
        if not kind.startswith("*"):
            return argument.item()
        if getattr(argument, "is_cpu", False) and argument.numel() and not argument.is_pinned():
            raise ValueError(f"Pointer argument (at {index}) cannot be accessed from Triton (cpu tensor?)")
        return argument.data_ptr()


def as_value(kind: ttir.Type, number: Any) -> Any:
    import torch

    from fusescope.virtual_gpu.triton import arithmetic, memory

    dtype = arithmetic.DTYPES[kind.element]
    if isinstance(number, tuple):
        sizes, strides = ([torch.tensor([each]) for each in part] for part in number[1:])
        return memory.Descriptor(torch.tensor([memory.index_of(number[0], dtype)]), sizes, strides)
    if kind.is_pointer:
        return torch.tensor([memory.index_of(number, dtype)])
    return (
        torch.tensor([number], dtype=dtype)
        if dtype.is_floating_point
        else arithmetic.wrapped(int(number), dtype)
    )


class Utilities:
    def load_binary(self, *_: Any) -> tuple[int, ...]:
        """The module, the function, its registers and spills, which are not read, and its most threads."""
        return (1, 1, 0, 0, 1024)[: 4 if sys.modules["triton"].__version__.startswith("3.3") else 5]

    def unload_module(self, *_: Any) -> None:
        """Nothing was loaded."""

    def get_device_properties(self, device: int) -> dict[str, int]:
        runtime, value = ctypes.CDLL(None), ctypes.c_int()
        attributes = {
            "max_shared_mem": 97,
            "max_num_regs": 12,
            "multiprocessor_count": 16,
            "warpSize": 10,
            "sm_clock_rate": 13,
            "mem_clock_rate": 36,
            "mem_bus_width": 37,
        }
        return {
            name: runtime.cudaDeviceGetAttribute(ctypes.byref(value), number, device) or value.value
            for name, number in attributes.items()
        }


def install() -> None:
    nvidia = sys.modules["triton.backends"].backends["nvidia"].driver
    nvidia.__init__.__globals__.update(CudaUtils=Utilities, CudaLauncher=Launcher)
    compiled = sys.modules["triton.compiler.compiler"].CompiledKernel
    load = compiled._init_handles

    def load_with_text(self: Any) -> None:
        load(self)
        # Triton calls this function whenever `run` is read.
        launcher = vars(self).get("_run", vars(self).get("run"))
        if isinstance(launcher, Launcher):
            launcher.text = self.asm["ttir"]

    compiled._init_handles = load_with_text
