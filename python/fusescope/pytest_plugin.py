"""The pytest fixture `gpu_baseline`, which holds a model to a baseline in the repository. See docs/ci.md."""

from __future__ import annotations

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from fusescope.command import command

FAIL_ON = "launches,waits,breaks,recompilations,memory:2,estimate:2"
UPDATE = "--update-gpu-baselines"


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("fusescope")
    group.addoption(UPDATE, action="store_true", help="write each gpu_baseline anew instead of checking it")
    group.addoption("--gpu-summary", metavar="FILE", help="append a Markdown summary of each check to FILE")


class GpuBaseline:
    """Each method runs something in a preview without values, and fails the test if it has grown."""

    def __init__(self, request: pytest.FixtureRequest, folder: Path) -> None:
        self._request, self._checks = request, 0
        #: The last check's, to open when it has failed.
        self.session = folder / "run.fscope"

    def program(self, *arguments: object, gpu: str = "h100", steps: int = 8, fail_on: str = FAIL_ON) -> None:
        """The arguments are Python's: a script or `-m` and a module, and then its own."""
        __tracebackhide__ = True
        self._check(
            ["record", "--calls", "1..10000", "--steps", steps],
            ["--", sys.executable, *arguments],
            gpu,
            fail_on,
        )

    def model(self, target: object, *options: object, gpu: str = "h100", fail_on: str = FAIL_ON) -> None:
        """The arguments are those of `fusescope capture`, such as "model.py:Net"."""
        __tracebackhide__ = True
        self._check(["capture", target], list(options), gpu, fail_on)

    def _baseline(self) -> Path:
        test = self._request.node
        name = re.sub(r"[^\w.-]+", "-", test.nodeid.partition("::")[2]).strip("-")
        self._checks += 1
        number = f".{self._checks}" if self._checks > 1 else ""
        return Path(test.path.parent, "gpu_baselines", f"{test.path.stem}.{name}{number}.json")

    def _check(self, first: list[object], last: list[object], gpu: str, fail_on: str) -> None:
        __tracebackhide__ = True
        baseline, config = self._baseline(), self._request.config
        if not baseline.exists() and not config.getoption(UPDATE):
            pytest.fail(f"There is no baseline at {baseline}. Run pytest {UPDATE}, and commit it.", False)
        self._run(*first, "-o", self.session, "--gpu", gpu, "--no-values", *last)
        if config.getoption(UPDATE):
            baseline.parent.mkdir(exist_ok=True)
            self._run("export", self.session, "--format", "baseline", "-o", baseline)
            return
        diff = ("diff", baseline, self.session, "--fail-on", fail_on)
        if summary := config.getoption("--gpu-summary"):
            with Path(config.invocation_params.dir, summary).open("a", encoding="utf-8") as file:
                print(f"`{self._request.node.nodeid}`\n\n{fusescope(*diff, '--markdown').stdout}", file=file)
        self._run(*diff, after=f"\nOpen {self.session} to see why, or accept it with pytest {UPDATE}.")

    def _run(self, *arguments: object, after: str = "") -> None:
        __tracebackhide__ = True
        if (result := fusescope(*arguments)).returncode != 0:
            pytest.fail(f"{result.stderr[-4000:]}{result.stdout[-4000:]}{after}", False)


def fusescope(*arguments: object) -> subprocess.CompletedProcess[str]:
    environment = {"FUSESCOPE_PYTHON": sys.executable, **os.environ}
    words = [command(), *map(str, arguments)]
    return subprocess.run(words, env=environment, capture_output=True, text=True, errors="replace")


@pytest.fixture
def gpu_baseline(request: pytest.FixtureRequest, tmp_path: Path) -> GpuBaseline:
    return GpuBaseline(request, tmp_path)
