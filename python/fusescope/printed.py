"""Records TorchScript where the recording library cannot be loaded, from what PyTorch prints of it."""

from __future__ import annotations

import ctypes
import functools
import os
import threading
import time
from typing import Any

import torch

from fusescope.calls import Settings, add_error, add_inputs, describe_run
from fusescope.faults import pass_on_if_the_programs
from fusescope.log import OPTIMIZED, Call, Log
from fusescope.native import libtorch_path, native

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
        self.log: Log | None = None
        self._inputs: dict[Any, int] = {}
        self._native = ctypes.CDLL(libtorch_path())
        self._flush = self._native[FLUSH_STREAM]
        self._streams: list[Any] = []  # PyTorch keeps a pointer to the last.
        self._inside: set[int] = set()
        self._logged_bytes = 0
        for kind in (torch._C.ScriptMethod, torch._C.ScriptFunction):
            kind.__call__ = self._watching(kind.__call__)

    def switch(self, settings: Settings | None) -> None:
        if self.log:
            self.log.flush()
            torch._C._jit_set_logging_option(self._their_option)
            torch._C._jit_set_logging_stream("stderr")
        self.settings, self.log, self._inputs = settings, None, {}

    def before_fork(self) -> None:
        if self.log:
            self.log.flush()

    def in_forked_child(self) -> None:
        self._inside = set()
        self.switch(self.settings)

    def _start(self, settings: Settings) -> Log:
        log = Log(settings.new_run())
        describe_run(log, Settings(settings.folder, "cpu"), "torchscript")
        if settings.device == "preview":
            log.warn("Preview needs the recording library, so these are the CPU's plans.")
        log.write("runs", printed=True)
        self._path, self._logged_bytes = log.folder / "jit.log", 0
        self._streams.append(ctypes.create_string_buffer(4096))
        self._native[OPEN_FILE_STREAM](self._streams[-1], os.fsencode(self._path), APPEND)
        self._native[SET_LOG_STREAM](self._streams[-1])
        self._their_option = torch._C._jit_get_logging_option()
        torch._C._jit_set_logging_option(LOGGED)
        return log

    def _divert_output(self, buffer: int) -> int:
        """nvFuser prints its kernels on std::cout. Returns the buffer that it had."""
        swap = self._native[SWAP_BUFFER]
        swap.restype, swap.argtypes = ctypes.c_void_p, [ctypes.c_void_p] * 2
        return swap(ctypes.addressof(ctypes.c_char.in_dll(self._native, "_ZSt4cout")) + WORD, buffer)

    def _watching(self, original: Any) -> Any:
        @functools.wraps(original)
        def call(function: Any, *args: Any, **kwargs: Any) -> Any:
            if not self.settings or threading.get_ident() in self._inside:
                return original(function, *args, **kwargs)
            native.enter_script(function)  # The step begins before its call does.
            opened, failure = None, None
            try:
                opened = self._begin(function, args, kwargs)
                return original(function, *args, **kwargs)
            except Exception as error:
                failure = error
                raise
            finally:
                try:
                    if opened:
                        self._end(*opened, failure)
                finally:
                    native.leave_script()

        return call

    def _begin(self, function: Any, args: Any, kwargs: Any) -> tuple[Log, Call, int] | None:
        try:
            if not self.settings or not (self.log or self.settings.is_for_this_process()):
                return None
            log = self.log = self.log or self._start(self.settings)
            dumps = "PYTORCH_NVFUSER_DUMP" in os.environ and not self._inside and torch.cuda.is_initialized()
            self._has_logged()  # What a backward pass logged since the last call is not this one's.
            key = native.key_of(function.name, args, kwargs)
            call = log.begin_call(self._inputs.get(key) or add_inputs(log, self._inputs, key, args, kwargs))
            self._inside.add(threading.get_ident())
            return log, call, self._divert_output(ctypes.addressof(self._streams[-1]) + WORD) if dumps else 0
        except Exception as error:
            self._fail(error)
            return None

    def _fail(self, error: Exception) -> None:
        pass_on_if_the_programs(error)
        self.settings = None
        if self.log:
            self.log.fail(error)

    def _has_logged(self) -> bool:
        self._flush(self._streams[-1])
        before, self._logged_bytes = self._logged_bytes, os.stat(self._path).st_size
        return self._logged_bytes > before

    def _end(self, log: Log, call: Call, output: int, failure: Exception | None) -> None:
        self._inside.discard(threading.get_ident())
        call.record.end = time.time_ns()
        try:
            if output:
                self._divert_output(output)
            if self._has_logged():
                call.record.flags = OPTIMIZED
                native.note_compilation()
            if failure:
                add_error(log, call.number, failure)
        except Exception as error:
            self._fail(error)
