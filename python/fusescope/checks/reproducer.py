"""Saves one of Dynamo's graphs, with the inputs that it failed on, as a script that needs only PyTorch."""

import os
import re
from pathlib import Path
from typing import Any

import torch
from torch.fx.graph_module import _format_import_block
from torch.package import sys_importer

from fusescope.checks.forms import compiler_of
from fusescope.checks.graph_calls import GraphCall
from fusescope.installed import Installed

HERE = Path(__file__).parent
# Each comes after those that it needs.
RULE = "differences", "results", "../precision", "modes", "reference"
OWN_IMPORTS = re.compile(r"(?m)(^from fusescope\.\S+ import (\([^)]*\)|.*)\n)+")


def classes_for(module: Any, name: str, held: dict[str, Any]) -> str:
    """Its code, after that of its subgraphs. What else it holds is added to `held`."""
    code, text, lines = module.graph.python_code("self"), "", ["        super().__init__()"]
    for target in dict.fromkeys(
        node.target for node in module.graph.nodes if node.op in ("get_attr", "call_module")
    ):
        if isinstance(part := getattr(module, target), torch.fx.GraphModule):
            text += classes_for(part, f"{name}_{target}", held)
            lines.append(f"        self.{target} = {name}_{target}()")
        else:
            held[f"{name}_{target}"] = part
            lines.append(f"        self.{target} = SAVED['held']['{name}_{target}']")
    forward = "\n".join(f"    {line}".rstrip() for line in code.src.strip().splitlines())
    imports = _format_import_block(code.globals, sys_importer)
    return (
        f"{text}{imports}\n\n\nclass {name}(torch.nn.Module):\n    def __init__(self):\n"
        + "\n".join(lines)
        + f"\n\n{forward}\n\n\n"
    )


def save_reproducer(folder: Path, graph: Installed, call: GraphCall, number: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    stem = f"plan_{graph.plan.id}_call_{number}_process_{os.getpid()}"
    backend, held = compiler_of(graph), dict[str, Any]()
    while hasattr(backend, "__wrapped__"):
        backend = backend.__wrapped__
    classes = classes_for(call.steps.module(), "Graph", held)
    inputs, _ = call.stand_ins()
    torch.save(
        {
            "inputs": [
                each.detach().requires_grad_(each.requires_grad) if torch.is_tensor(each) else each
                for each in inputs
            ],
            "held": held,
            "backend": getattr(backend, "compiler_name", "inductor"),
            "options": dict(getattr(backend, "config", {})),
            "grad_mode": torch.is_grad_enabled(),
            "autocast": {
                each: torch.get_autocast_dtype(each)
                for each in ("cpu", "cuda")
                if torch.is_autocast_enabled(each)
            },
        },
        folder / f"{stem}.pt",
    )
    rule = "\n".join(OWN_IMPORTS.sub("", (HERE / f"{name}.py").read_text()) for name in RULE)
    script = OWN_IMPORTS.sub(lambda _: rule, (HERE / "repro_graph.py").read_text())
    (folder / f"{stem}.py").write_text(script.replace("Graph: Any = None\n", classes), encoding="utf-8")
