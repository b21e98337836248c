"""The log that importers/compile_log.cpp makes a run of.

Each line is a JSON object with a "table" and some of that table's columns, as docs/session-format.md names them.
It adds a row, or with an "id" changes one. Lines are flushed after each plan and call, so a crash loses little.
"""

import collections
import json
import threading
from collections.abc import Hashable
from pathlib import Path
from typing import Any


class Log:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._file = (folder / "log.jsonl").open("w", encoding="utf-8", errors="replace")
        self._counts: collections.Counter[str] = collections.Counter()
        self._known: dict[Hashable, int] = {}
        self._lock = threading.Lock()  # On a GPU, autograd compiles backward graphs on a thread of its own.

    def write(self, table: str, /, **columns: Any) -> None:
        self._file.write(json.dumps({"table": table, **columns}, ensure_ascii=False) + "\n")

    def add(self, table: str, /, **columns: Any) -> int:
        with self._lock:
            self._counts[table] += 1
            self.write(table, **columns)
            return self._counts[table]

    def intern(self, table: str, /, **columns: Any) -> int:
        """The row with these columns, which is added if it is new. Lists must be given as tuples."""
        key = (table, *columns.items())
        if key not in self._known:
            self._known[key] = self.add(table, **columns)
        return self._known[key]

    def count(self, table: str) -> int:
        return self._counts[table]

    def note(self, **facts: Any) -> None:
        self.write("environment", facts={key: str(value) for key, value in facts.items()})

    def warn(self, text: str) -> None:
        self.intern("warnings", text=text)

    def flush(self) -> None:
        self._file.flush()
