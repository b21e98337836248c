"""What a check works with: the programs, a folder of its own, and the time that is left."""

import json
import os
import subprocess
import sys
import threading
import time
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import torch

from gpu_check import PROBES, OutOfTime, expect, reference
from gpu_check.session import Kernel, Session

TORCH = Path(torch.__file__).parent
#: torch.jit.script keeps global state, and checks run side by side.
SCRIPTING = threading.Lock()


@dataclass(frozen=True)
class Bench:
    binaries: Path
    work: Path
    #: On the clock of time.monotonic().
    deadline: float
    #: False on the stand-in, whose times are made up.
    is_real: bool
    #: Those made so far, in order.
    sessions: list[Path] = field(default_factory=list)

    def for_check(self, name: str) -> "Bench":
        self.seconds_left()
        (self.work / name).mkdir(parents=True, exist_ok=True)
        return replace(self, work=self.work / name, sessions=[])

    def seconds_left(self) -> float:
        if (left := self.deadline - time.monotonic()) <= 0:
            raise OutOfTime
        return left

    def run(self, *command: Any, status: int = 0, **variables: str) -> subprocess.CompletedProcess[str]:
        environment = {
            **os.environ,
            "FUSESCOPE_TORCH_DIR": str(TORCH),
            "FUSESCOPE_PYTHON": sys.executable,
            **variables,
        }
        words = [str(word) for word in command]
        try:
            result = subprocess.run(
                words, capture_output=True, text=True, env=environment, timeout=self.seconds_left()
            )
        except subprocess.TimeoutExpired:
            raise OutOfTime from None
        expect(
            result.returncode == status,
            f"{words[:3]} gave status {result.returncode}:\n{result.stderr[-2000:]}",
        )
        return result

    def fusescope(
        self, *arguments: Any, status: int = 0, **variables: str
    ) -> subprocess.CompletedProcess[str]:
        return self.run(self.binaries / "fusescope", *arguments, status=status, **variables)

    def save(self, module: Any) -> Path:
        path = self.work / f"{type(module).__name__}.pt"
        with SCRIPTING:
            torch.jit.script(module.eval()).save(str(path))
        return path

    @property
    def probes(self) -> Path:
        return self.binaries / PROBES

    def capture(self, model: Path | str, *options: Any, device: str = "cuda") -> Session:
        """With --variants, a comparison."""
        path = self.work / f"{len(self.sessions) + 1}-{device}.fscope"
        self.sessions.append(path)
        command = "compare" if "--variants" in options else "capture"
        if command == "capture" and "--verify" not in options:
            options = (*options, "--no-verify")
        self.fusescope(command, model, "-o", path, "--device", device, *options)
        return Session(path)

    def measure(self, model: Path | str, *options: Any) -> tuple[Session, list[Kernel]]:
        """A capture that lost nothing, and its last call's kernels."""
        session = self.capture(model, *options)
        expect(not session.warnings(), f"the capture warns: {session.warnings()}")
        return session, session.kernels(len(session.inputs()))

    def profile(self, model: Path, session: Session, direction: str = "forward") -> list[Kernel]:
        """The kernels of the session's last call, as torch.profiler sees them."""
        trace = self.work / "profile.json"
        self.run(
            sys.executable, "-m", "gpu_check.reference", model, trace, "cuda", direction, *session.inputs()
        )
        return reference.read(trace)

    def report(self, session: Session) -> dict[str, Any]:
        return dict(json.loads(self.fusescope("report", "--json", session.path).stdout))

    def comparison(self, model: Path | str, *options: Any) -> dict[str, Any]:
        return dict(self.report(self.capture(model, *options))["comparison"])
