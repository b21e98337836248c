"""Acts when a program imports a module, since importing it ourselves would change the program."""

from __future__ import annotations

import importlib.util
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from fusescope.faults import harmless


class AfterImport:
    """An import hook that removes itself, and acts before and after one module runs."""

    def __init__(
        self, name: str, after: Callable[[], None], before: Callable[[Path], None] = lambda _: None
    ) -> None:
        self.name, self.before, self.after = name, before, after
        self.is_finding = False
        sys.meta_path.insert(0, self)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name != self.name or self.is_finding:
            return None
        self.is_finding = True
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self.is_finding = False
        if spec and spec.origin:
            run = spec.loader.exec_module

            def exec_module(module: Any) -> None:
                sys.meta_path.remove(self)
                vars(spec.loader).pop("exec_module", None)
                with harmless():
                    self.before(Path(spec.origin).parent)
                run(module)
                with harmless():
                    self.after()

            spec.loader.exec_module = exec_module
        return spec
