"""Records a region of a script or a notebook."""

from __future__ import annotations

import atexit
import ctypes
import html
import json
import os
import shutil
import subprocess
import sys
import tempfile
import weakref
from pathlib import Path
from typing import Any

from fusescope import program, virtual_gpu
from fusescope.command import command


def run(*arguments: Any) -> str:
    result = subprocess.run(
        [command(), *map(str, arguments)], capture_output=True, encoding="utf-8", errors="replace"
    )
    if result.returncode != 0:
        raise RuntimeError(result.stderr.strip())
    return result.stdout


def use_virtual_gpu(name: str = "h100") -> None:
    """Gives this process and its children preview's virtual GPU. Call it before importing PyTorch."""
    if virtual_gpu.is_preview():
        return
    if "torch" in sys.modules:
        raise RuntimeError(
            "Preview's virtual GPU must be there before PyTorch is imported. Call "
            "fusescope.use_virtual_gpu() first, or start the program with "
            "`fusescope record --device preview`."
        )
    scratch, owner = tempfile.mkdtemp(prefix="fusescope-"), os.getpid()

    @atexit.register
    def remove_scratch() -> None:
        if os.getpid() == owner:
            shutil.rmtree(scratch, ignore_errors=True)

    os.environ.update(json.loads(run("preview-environment", scratch, "--gpu", name)))
    for library in os.environ["LD_PRELOAD"].split(":")[-2:]:
        ctypes.CDLL(str(Path(os.environ["FUSESCOPE_GPU_LIBRARIES"], library)), os.RTLD_GLOBAL)
    virtual_gpu.install()


class Recording:
    def __init__(
        self,
        path: str | os.PathLike[str] | None,
        device: str,
        calls: range,
        verify: bool,
        reproducers: str | os.PathLike[str] | None,
        keep_caches: bool,
    ) -> None:
        if device not in ("auto", "cuda", "preview", "cpu"):
            raise ValueError(f"device is auto, cuda, preview or cpu, not {device!r}.")
        scratch = tempfile.mkdtemp(prefix="fusescope-")
        weakref.finalize(self, shutil.rmtree, scratch, ignore_errors=True)
        self.path = Path(path).absolute() if path else Path(scratch) / "recording.fscope"
        self._device, self._calls, self._keep_caches = device, calls, keep_caches
        self._checks = verify or bool(reproducers), Path(reproducers).absolute() if reproducers else None

    def __enter__(self) -> Recording:
        if self._device == "preview":
            use_virtual_gpu()
        from fusescope.calls import Settings

        run("finish-record", "-o", self.path)  # A path that cannot be written is refused before the work.
        self._logs = Path(tempfile.mkdtemp(prefix="fusescope-"))
        self._outer = {name: each.settings for name, each in program.recorders.items()}
        # Under `fusescope record` the recording library has TorchScript already.
        is_watched = "FUSESCOPE_RECORD" in os.environ and "printed" not in self._outer
        self._names = ["steps"] if is_watched else ["steps", "printed"]
        for name in self._names:
            settings = Settings(
                self._logs, self._device, self._calls, *self._checks, keep_caches=self._keep_caches
            )
            program.start(name, settings)
        return self

    def __exit__(self, kind: Any, error: BaseException | None, _: Any) -> None:
        for name in self._names:
            program.recorders[name].switch(self._outer.get(name))
        if notices := os.environ.get("FUSESCOPE_GPU_NOTICES"):
            for each in Path(notices).glob(f"{os.getpid()}.notices"):
                shutil.copy(each, self._logs)
        raised = ["--raised", f"The region raised {type(error).__name__}: {error}"] if error else []
        try:
            run("finish-record", self._logs, "-o", self.path, *raised)
        except RuntimeError as failure:  # The program must go on, as after an epoch that was skipped.
            print(failure, file=sys.stderr)

    def report(self, run_number: int = 1) -> dict[str, Any]:
        """What `fusescope report --json` prints."""
        return json.loads(run("report", "--json", self.path, "--run", run_number))

    def _repr_html_(self) -> str:
        page = html.escape(run("export", self.path, "--format", "html", "-o", "-"))
        return (
            f'<iframe srcdoc="{page}" style="width: 100%; height: 760px; border: 0" '
            'sandbox="allow-scripts"></iframe>'
        )


def step() -> None:
    """Ends one of the program's steps and begins the next. It does nothing unless the program is being
    recorded.

    Once it is called, nothing else ends a step. Call it outside compiled code.
    """
    if "steps" in program.recorders:
        sys.modules["fusescope.native"].native.mark_step(True)


def record(
    path: str | os.PathLike[str] | None = None,
    *,
    device: str = "auto",
    calls: range = range(0),
    verify: bool = False,
    reproducers: str | os.PathLike[str] | None = None,
    keep_caches: bool = False,
) -> Recording:
    """Records the steps and what PyTorch's compilers do inside a `with`, into a session at `path` or a
    temporary one.

    `device="preview"` needs `use_virtual_gpu` to have been called, unless PyTorch is not imported yet.
    `calls` names more calls to keep timelines of. The other options are as for `fusescope record`.
    """
    return Recording(path, device, calls, verify, reproducers, keep_caches)
