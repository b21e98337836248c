"""Where an op came from: its Python stack and its module."""

from __future__ import annotations

import functools
import linecache
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch

from fusescope.log import Log

LONGEST_SOURCE = 1_000_000
#: The frames of these files only lead from one of the program's lines to the next.
PLUMBING = (*(f"{Path(each).parent}/" for each in (torch.__file__, __file__)), "<")
FRAME = re.compile(r'File "(.+?)", line (\d+), in (\S+)')
RESUMED = re.compile(r"^(?:torch_dynamo_resume_in_)+(.*?)(?:_at_\d+)+$")


def function_name(name: str) -> str:
    """Dynamo names the rest of a function after a break "torch_dynamo_resume_in_forward_at_14"."""
    return RESUMED.sub(r"\1", name)


def is_wrapper(module: Any) -> bool:
    return type(module).__name__ == "OptimizedModule"


def unwrapped(module: Any) -> Any:
    """What torch.compile was given, if this is what it returned."""
    return unwrapped(module._orig_mod) if is_wrapper(module) else module


def has_parameters(module: Any) -> bool:
    return any(each._parameters for each in module.modules())


class Places:
    def __init__(self, log: Log) -> None:
        self.log = log
        self._by_path: dict[str, int] = {}
        self._by_identity: dict[str, int] = {}
        self.source = functools.lru_cache(None)(self._source)
        self.traced_at = functools.lru_cache(None)(lambda stack: self.location(FRAME.findall(stack)))

    def _source(self, path: str) -> int:
        text = "".join(linecache.getlines(path))
        is_kept = 0 < len(text) <= LONGEST_SOURCE
        kind = "disk" if is_kept else "missing"
        return self.log.add("sources", kind=kind, path=path, first_line=1, text=text if is_kept else "")

    def location(self, frames: Iterable[tuple[str, int | str, str]], caller: int = 0) -> int:
        """Frames are a file, a line and a function, outermost first."""
        for path, line, name in frames:
            source, name = self.source(path), function_name(name)
            caller = self.log.intern(
                "locations", caller_id=caller, source_id=source, line=int(line), function=name
            )
        return caller

    def of_frames(self, frames: list[Any]) -> dict[int, tuple[int, int]]:
        """The location and the module of each frame of app/hooks/stacks.h."""
        places = {-1: (0, 0)}
        for row, (caller, code, line, owner) in enumerate(frames):
            location, module = places[caller]
            if not code.co_filename.startswith(PLUMBING):
                location = self.location([(code.co_filename, line, code.co_name)], location)
            if owner is not None:
                owner = unwrapped(owner)
                module = self.module(owner) or module or self.add_outermost(owner)
            places[row] = location, module
        return places

    def add_program(self) -> None:
        """A program has many models, each of which will be a child of this."""
        self._module("", "program")

    def add_outermost(self, owner: Any) -> int:
        """An optimizer, or a loss that is made anew for each step, is known by its class alone."""
        if isinstance(owner, torch.nn.Module) and has_parameters(owner):
            self.add_model(owner)
            return self.module(owner)
        return self._module(type(owner).__name__, type(owner).__name__)

    def add_model(self, model: Any) -> None:
        if not isinstance(model, torch.nn.Module):
            self._module("", getattr(model, "__name__", type(model).__name__))
            return
        # An exported program's modules are empty shells, whose classes only its nodes still know.
        types, prefix = {}, ""
        if "" in self._by_path:
            kin = sum(
                path.partition("#")[0] == type(model).__name__ and "." not in path for path in self._by_path
            )
            prefix = type(model).__name__ + (f"#{kin + 1}" if kin else "")
        for node in model.graph.nodes if isinstance(model, torch.fx.GraphModule) else ():
            types.update(dict(node.meta.get("nn_module_stack", {}).values()))
        for path, module in model.named_modules():
            if is_wrapper(module):
                continue
            path = ".".join(name for name in path.split(".") if name != "_orig_mod")
            size = sum(each.numel() for each in module.parameters(recurse=False))
            name = str(types.get(path, type(module).__name__))
            path = f"{prefix}.{path}".strip(".")
            self._by_identity[str(id(module))] = self._module(
                path, name, parameters=size, training=module.training
            )
        for path, name in types.items():
            self._module(path, str(name))

    def _module(self, path: str, type_name: str, **columns: Any) -> int:
        if path not in self._by_path:
            outer, _, name = path.rpartition(".")
            parent = self._module(outer, "Module") if path else 0
            columns["type"] = type_name.rpartition(".")[2].rstrip("'>")
            self._by_path[path] = self.log.add("modules", parent_id=parent, name=name, **columns)
        return self._by_path[path]

    def module(self, value: Any) -> int:
        return self._by_identity.get(str(id(value)), 0)

    def innermost_module(self, stack: dict[str, tuple[str, Any]]) -> int:
        """Dynamo keys a node's nn_module_stack by each module's id, and torch.export gives its path."""
        for key, (path, _) in reversed(stack.items()):
            if found := self._by_identity.get(key.partition("@")[0]) or self._by_path.get(path):
                return found
        return self._meet(stack) if stack else 0

    def _meet(self, stack: dict[str, tuple[str, Any]]) -> int:
        """For modules that the compiled function reached in its own way, as "G['model'].layers[0]"."""
        row = 0
        for path, kind in stack.values():
            names = re.findall(r"\w+", re.sub(r"^[LG]\b|\._modules\b|getattr|__import_(\w+_dot_)?", "", path))
            row = self._module(".".join(names), getattr(kind, "__name__", str(kind)))
        return row
