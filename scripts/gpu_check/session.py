"""What the checks read from a session, through plain SQL."""

import sqlite3
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Optional

#: Nodes that the interpreter carries out with an op of another name, which is all that torch.profiler sees.
DISPATCHED_AS = {"aten::_grad_sum_to_size": "aten::sum", "prim::AutogradAdd": "aten::add"}


@dataclass(frozen=True)
class Kernel:
    name: str
    #: The kind of the node that launched it, or its group's kernel name. None when it has no node.
    owner: Optional[str]
    #: Equal for the kernels of one run of one node.
    launch_site: object


class Session:
    def __init__(self, path: Path) -> None:
        self.path = path

    def query(self, sql: str, *values: object) -> list[Any]:
        with closing(sqlite3.connect(f"{self.path.resolve().as_uri()}?mode=ro", uri=True)) as database:
            return database.execute(sql, values).fetchall()

    def column(self, sql: str, *values: object) -> list[Any]:
        return [row[0] for row in self.query(sql, *values)]

    def inputs(self) -> list[str]:
        return self.column("SELECT inputs FROM calls ORDER BY id")

    def warnings(self) -> list[str]:
        return self.column("SELECT text FROM warnings")

    def groups(self) -> list[tuple[str, ...]]:
        return self.query("SELECT ops, kernel, grid, block, cuda FROM fusion_groups ORDER BY id")

    def guards(self) -> list[tuple[str, ...]]:
        return self.query("SELECT kind, expected FROM guards ORDER BY id")

    def launching_threads(self) -> int:
        """Those that launched some node's kernel."""
        threads = self.column(
            "SELECT DISTINCT api.track_id FROM named_events k JOIN events api ON api.id = k.parent_id "
            "WHERE k.kind = 'kernel' AND k.node_id IS NOT NULL"
        )
        return len(threads)

    def call_states(self) -> list[tuple[int, ...]]:
        """For each call: groups compiled, groups run and guards failed."""
        return self.query(
            "SELECT groups_compiled, groups_run, (SELECT count(*) FROM guard_failures WHERE call_id = c.id) "
            "FROM calls c ORDER BY id"
        )

    def kernels(self, call: int) -> list[Kernel]:
        """In the order of their launches."""
        kinds = self.query("SELECT node_id, kind FROM node_versions ORDER BY id")
        owners = {node: DISPATCHED_AS.get(kind, kind) for node, kind in kinds}
        owners.update(self.query("SELECT node_id, kernel FROM fusion_groups"))
        rows = self.query(
            "SELECT id, kind, name, start_ns, parent_id, node_id FROM named_events WHERE call_id = ?", call
        )
        events = {row[0]: row for row in rows}
        launched = []
        for event, kind, name, start, parent, node in rows:
            if kind != "kernel":
                continue
            site = event
            # It ends at a node's event, or in the backward pass at the outermost op.
            while events[site][1] != "node" and events[site][4] in events:
                site = events[site][4]
            time = events[parent][3] if parent in events else start
            launched.append((time, start, Kernel(name, owners.get(node), (site, node))))
        return [kernel for _, _, kernel in sorted(launched, key=lambda entry: entry[:2])]
