"""Records a region of a script or a notebook."""

from __future__ import annotations

import html
import json
import os
import shutil
import subprocess
import tempfile
import weakref
from pathlib import Path
from typing import Any

from fusescope import program
from fusescope.command import command


def run(*arguments: Any) -> str:
    result = subprocess.run(
        [command(), *map(str, arguments)], capture_output=True, encoding="utf-8", errors="replace"
    )
    if result.returncode != 0:
        raise RuntimeError(result.stderr.strip())
    return result.stdout


class Recording:
    def __init__(self, path: str | os.PathLike[str] | None, device: str, calls: range) -> None:
        if device not in ("auto", "cuda", "preview", "cpu"):
            raise ValueError(f"device is auto, cuda, preview or cpu, not {device!r}.")
        scratch = tempfile.mkdtemp(prefix="fusescope-")
        weakref.finalize(self, shutil.rmtree, scratch, ignore_errors=True)
        self.path = Path(path).absolute() if path else Path(scratch) / "recording.fscope"
        self._device, self._calls = device, calls

    def __enter__(self) -> Recording:
        import torch

        from fusescope.calls import Settings

        run("finish-record", "-o", self.path)  # A path that cannot be written is refused before the work.
        self._logs = Path(tempfile.mkdtemp(prefix="fusescope-"))
        self._outer = {name: each.settings for name, each in program.recorders.items()}
        # Under `fusescope record` the recording library has TorchScript already.
        self._names = [] if "FUSESCOPE_RECORD" in os.environ and "printed" not in self._outer else ["printed"]
        if program.version_in(Path(torch.__file__).parent) >= program.OLDEST_WATCHED:
            self._names.append("compile")
        for name in self._names:
            program.start(name, Settings(self._logs, self._device, self._calls))
        return self

    def __exit__(self, kind: Any, error: BaseException | None, _: Any) -> None:
        for name in self._names:
            program.recorders[name].switch(self._outer.get(name))
        raised = ["--raised", f"The region raised {type(error).__name__}: {error}"] if error else []
        try:
            run("finish-record", self._logs, "-o", self.path, *raised)
        except RuntimeError:
            if error is None:  # The region's own error matters more.
                raise

    def report(self, run_number: int = 1) -> dict[str, Any]:
        """What `fusescope report --json` prints."""
        return json.loads(run("report", "--json", self.path, "--run", run_number))

    def _repr_html_(self) -> str:
        page = html.escape(run("export", self.path, "--format", "html", "-o", "-"))
        return (
            f'<iframe srcdoc="{page}" style="width: 100%; height: 760px; border: 0" '
            'sandbox="allow-scripts"></iframe>'
        )


def record(
    path: str | os.PathLike[str] | None = None, *, device: str = "auto", calls: range = range(0)
) -> Recording:
    """Records what PyTorch's compilers do inside a `with`, into a session at `path` or a temporary one.

    `device="preview"` gives the GPU's plan for what is compiled there. `calls` names more calls to keep
    timelines of.
    """
    return Recording(path, device, calls)
