"""Records TorchScript where the recording library cannot be loaded, from what PyTorch prints of it."""

from __future__ import annotations

import ctypes
import functools
import os
import threading
from typing import Any

import torch

from fusescope.calls import Calls, Settings
from fusescope.log import OPTIMIZED
from fusescope.program import libtorch_path

LOGGED = ">>profiling_graph_executor_impl:>>cuda_codegen"
# Python cannot tell PyTorch where its C++ streams should go, so libstdc++ is asked for a file stream.
OPEN_FILE_STREAM = "_ZNSt14basic_ofstreamIcSt11char_traitsIcEEC1EPKcSt13_Ios_Openmode"
FLUSH_STREAM = "_ZNSo5flushEv"
SWAP_BUFFER = "_ZNSt9basic_iosIcSt11char_traitsIcEE5rdbufEPSt15basic_streambufIcS1_E"
SET_LOG_STREAM = "_ZN5torch3jit29set_jit_logging_output_streamERSo"
APPEND, WORD = 1, ctypes.sizeof(ctypes.c_void_p)


class PrintedRecorder:
    def __init__(self, settings: Settings) -> None:
        self.settings: Settings | None = settings
        self.calls: Calls | None = None
        self._native = ctypes.CDLL(libtorch_path())
        self._flush = self._native[FLUSH_STREAM]
        self._streams: list[Any] = []  # PyTorch keeps a pointer to the last.
        self._inside: set[int] = set()
        self._logged_bytes = 0
        for kind in (torch._C.ScriptMethod, torch._C.ScriptFunction):
            kind.__call__ = self._watching(kind.__call__)

    def switch(self, settings: Settings | None) -> None:
        if self.calls:
            self.calls.timeline.stop()
            torch._C._jit_set_logging_option(self._their_option)
            torch._C._jit_set_logging_stream("stderr")
        self.settings, self.calls = settings, None

    def before_fork(self) -> None:
        if self.calls:
            self.calls.log.flush()

    def in_forked_child(self) -> None:
        self._inside = set()
        if self.calls:
            self.calls.timeline.abandon()
        self.switch(self.settings)

    def _start(self, settings: Settings) -> Calls:
        calls = Calls(
            Settings(
                settings.folder, "cpu" if settings.device == "preview" else settings.device, settings.asked
            ),
            "torchscript",
        )
        if settings.device == "preview":
            calls.log.warn("Preview needs the recording library, so these are the CPU's plans.")
        calls.log.write("runs", printed=True)
        self._path, self._logged_bytes = calls.log.folder / "jit.log", 0
        self._streams.append(ctypes.create_string_buffer(4096))
        self._native[OPEN_FILE_STREAM](self._streams[-1], os.fsencode(self._path), APPEND)
        self._native[SET_LOG_STREAM](self._streams[-1])
        self._their_option = torch._C._jit_get_logging_option()
        torch._C._jit_set_logging_option(LOGGED)
        return calls

    def _divert_output(self, buffer: int) -> int:
        """nvFuser prints its kernels on std::cout. Returns the buffer that it had."""
        swap = self._native[SWAP_BUFFER]
        swap.restype, swap.argtypes = ctypes.c_void_p, [ctypes.c_void_p] * 2
        return swap(ctypes.addressof(ctypes.c_char.in_dll(self._native, "_ZSt4cout")) + WORD, buffer)

    def _watching(self, original: Any) -> Any:
        @functools.wraps(original)
        def call(function: Any, *args: Any, **kwargs: Any) -> Any:
            opened = None if threading.get_ident() in self._inside else self._begin(function, args, kwargs)
            if not opened:
                return original(function, *args, **kwargs)
            failure = None
            try:
                return original(function, *args, **kwargs)
            except Exception as error:
                failure = error
                raise
            finally:
                self._end(*opened, failure)

        return call

    def _begin(self, function: Any, args: Any, kwargs: Any) -> tuple[Calls, Any, int] | None:
        try:
            if not self.settings or torch.utils.data.get_worker_info() is not None:
                return None
            self.calls = self.calls or self._start(self.settings)
            dumps = "PYTORCH_NVFUSER_DUMP" in os.environ and not self._inside and torch.cuda.is_initialized()
            self._has_logged()  # What a backward pass logged since the last call is not this one's.
            call = self.calls.begin(function.name, args, kwargs)
            self._inside.add(threading.get_ident())
            return (
                self.calls,
                call,
                self._divert_output(ctypes.addressof(self._streams[-1]) + WORD) if dumps else 0,
            )
        except Exception as error:
            self.settings = None
            if self.calls:
                self.calls.log.fail(error)
            return None

    def _has_logged(self) -> bool:
        self._flush(self._streams[-1])
        before, self._logged_bytes = self._logged_bytes, os.stat(self._path).st_size
        return self._logged_bytes > before

    def _end(self, calls: Calls, call: Any, output: int, failure: Exception | None) -> None:
        self._inside.discard(threading.get_ident())
        try:
            if output:
                self._divert_output(output)
            call.record.flags = OPTIMIZED if self._has_logged() else 0
            calls.end(call, failure)
        except Exception as error:
            self.settings = None
            calls.log.fail(error)
