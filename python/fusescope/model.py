"""Loads a model, makes its arguments and calls it.

Reproducers hold a copy of this file, so it needs only PyTorch.
"""

import ast
import contextlib
import dataclasses
import importlib
import importlib.util
import inspect
import itertools
import math
import os
import sys
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from fusescope.checks.reference import seed_everything, under
from fusescope.checks.results import Results, copied, losses_in, outputs_in, uneven_like
from fusescope.checks.state import State


class UserError(Exception):
    """The request cannot be met. The message says why, and what to give instead."""


def import_from_package(path: Path, depth: int) -> Any:
    top = path.parents[depth - 1]
    is_free = top.name.isidentifier() and top.name not in sys.modules
    name = top.name if is_free else "model_package"
    sys.path += [str(top.parent), str(path.parent)]
    # By its path, since a package of the same name may be installed, and a folder may have no __init__.py.
    if (top / "__init__.py").is_file():
        spec: Any = importlib.util.spec_from_file_location(name, top / "__init__.py")
    else:
        spec = importlib.machinery.ModuleSpec(name, None, is_package=True)
        spec.submodule_search_locations = [str(top)]
    sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[name])
    parts = path.relative_to(top).with_suffix("").parts
    return importlib.import_module(".".join([name, *parts]).removesuffix(".__init__"))


def import_file(path: Path) -> Any:
    """As `python FILE` would, but without running what it keeps for `__main__`. One with a relative import is
    loaded as a part of its package, as `python -m` would.
    """
    path = path.resolve()
    imports = [
        each for each in ast.walk(ast.parse(path.read_bytes(), path)) if isinstance(each, ast.ImportFrom)
    ]
    packages = len(list(itertools.takewhile(lambda each: (each / "__init__.py").is_file(), path.parents)))
    if levels := max((each.level for each in imports), default=0):
        return import_from_package(path, min(max(levels, packages), len(path.parents) - 1))
    sys.path.insert(0, str(path.parent))
    sys.path.append(str(path.parents[packages]))  # It may import its own package by name.
    name = path.stem if path.stem.isidentifier() and path.stem not in sys.modules else "model_file"
    loader = importlib.machinery.SourceFileLoader(name, str(path))
    sys.modules[name] = importlib.util.module_from_spec(importlib.machinery.ModuleSpec(name, loader))
    sys.modules[name].__file__ = loader.path
    loader.exec_module(sys.modules[name])
    return sys.modules[name]


def candidates_in(module: Any) -> tuple[list[str], list[str]]:
    """Its own module classes, then its other models and functions."""
    own = {
        name: each
        for name, each in vars(module).items()
        if isinstance(each, torch.nn.Module) or getattr(each, "__module__", None) == module.__name__
    }
    classes = [
        name for name, each in own.items() if inspect.isclass(each) and issubclass(each, torch.nn.Module)
    ]
    return classes, [
        name for name, each in own.items() if callable(each) and not inspect.isclass(each) and name[0] != "_"
    ]


def parse_entry(entry: str) -> tuple[str, tuple[list[Any], dict[str, Any]] | None]:
    """ "Net(width=64)" gives the name and its arguments."""
    try:
        call = ast.parse(entry.strip(), mode="eval").body
        if not isinstance(call, ast.Call):
            return entry.strip(), None
        named = {str(each.arg): ast.literal_eval(each.value) for each in call.keywords}
        return ast.unparse(call.func), ([ast.literal_eval(each) for each in call.args], named)
    except (SyntaxError, ValueError):
        raise UserError(
            f"Expected a name, or a call with literal arguments such as Net(width=64), not {entry!r}."
        ) from None


def load_python(path: str, entry: str) -> Any:
    name, arguments = parse_entry(entry) if entry else ("", None)
    if Path(path).is_file():
        module = import_file(Path(path))
    else:
        sys.path.insert(0, "")
        try:
            module = importlib.import_module(path)
        except ModuleNotFoundError as error:
            if not f"{path}.".startswith(f"{error.name}."):
                raise
            raise UserError(
                f"{sys.executable} has no module {error.name}. Install it there, or set FUSESCOPE_PYTHON."
            ) from None
    classes, others = candidates_in(module)
    choices = (
        f"Name one of these, as in {path}:NAME: {', '.join(classes + others)}."
        if classes + others
        else "It defines no module or function."
    )
    if not name and len(classes or others) != 1:
        raise UserError(f"{path} has {len(classes) or 'no'} module classes. {choices}")
    name, found = name or (classes or others)[0], module
    for part in name.split("."):
        if not hasattr(found, part):
            raise UserError(f"{path} has no {name}. {choices}")
        found = getattr(found, part)
    if not callable(found):
        raise UserError(f"{name} is a {type(found).__name__}, which is neither a module nor a function.")
    if isinstance(found, torch.nn.Module) and arguments is None:
        return found
    positional, named = arguments or ([], {})
    if (
        arguments is None
        and inspect.isfunction(found)
        and inspect.getfullargspec(inspect.unwrap(found)).varargs
    ):
        return found
    try:
        inspect.signature(found).bind(*positional, **named)
    except TypeError as error:
        if arguments is None and not inspect.isclass(found):
            return found  # A function that takes arguments is the model, and one that takes none makes it.
        raise UserError(
            f"{name} cannot be made: {error}. Give its arguments, as in '{path}:{name}(width=64)'."
        ) from None
    made = found(*positional, **named)
    if not callable(made):
        raise UserError(f"{name}() gives a {type(made).__name__}, which is neither a module nor a function.")
    return made


class Recipe:
    """Executes the lines that a report prints for a variant. See core/run/python_recipe.h."""

    def __init__(self, parts: dict[str, str]) -> None:
        self.code = {name: compile(lines, "<recipe>", "exec") for name, lines in parts.items() if lines}

    def run(self, part: str, **names: Any) -> dict[str, Any]:
        """Returns the names as the part has left them."""
        names["torch"] = torch
        if part in self.code:
            exec(self.code[part], names)
        return names

    def adapted(self, tensor: Any) -> Any:
        return self.run("input", x=tensor)["x"]

    def caller(self, device: str) -> Callable[..., Any] | None:
        """What calls a function with its arguments, if calls are to go through anything."""
        return (
            self.run("calling", x=torch.empty(0, device=device))["forward"]
            if "calling" in self.code
            else None
        )


class Model:
    def __init__(
        self, path: str, entry: str, method: str, device: str, backward: bool, seed: int, recipe: Recipe
    ) -> None:
        self.device, self.backward, self.caller = device, backward, recipe.caller(device)
        self.examples: tuple[Any, dict[str, Any]] = (), {}
        torch.manual_seed(seed)  # Most models start with random weights.
        if zipfile.is_zipfile(path):
            with open(path, "rb") as file:
                program = torch.export.load(file)
            if device != "cpu" or any(each.is_cuda for each in program.state_dict.values()):
                program = importlib.import_module("torch.export.passes").move_to_device_pass(program, device)
            self.examples, self.root = program.example_inputs or self.examples, program.module()
        else:
            self.root = load_python(path, entry)
            # A model that is compiled already is compiled again, with the settings that were asked for.
            self.root = getattr(
                self.root, "_orig_mod", getattr(self.root, "_torchdynamo_orig_callable", self.root)
            )
            if isinstance(self.root, torch.nn.Module):
                if os.environ.get("FUSESCOPE_NO_VALUES"):  # Only then can weights do without values.
                    self.root._apply(
                        lambda each: torch.empty_like(each, device=device) if each.is_meta else each
                    )
                self.root.to(device).train(backward)
        if not isinstance(self.root, torch.nn.Module) and method == getattr(self.root, "__name__", ""):
            method = ""
        if method and not callable(getattr(self.root, method, None)):
            raise UserError(f"The model has no method {method}.")
        self.method = method
        self.inputs = Inputs(device, recipe.adapted, lambda: [*self.examples[0], *self.examples[1].values()])
        if isinstance(self.root, torch.nn.Module):
            self.root = recipe.run("model", model=self.root)["model"]
        recipe.run("process")

    def function(self, root: Any = None) -> Callable[..., Any]:
        root = self.root if root is None else root
        return getattr(root, self.method) if self.method else root

    def prepare(self, arguments: Any) -> None:
        """Clears the gradients. Where nothing would get one, the inputs do."""
        weights = list(self.root.parameters()) if isinstance(self.root, torch.nn.Module) else []
        inputs = [each for each in tree_leaves(arguments) if isinstance(each, torch.Tensor)]
        if self.backward and not any(each.requires_grad for each in (*weights, *inputs)):
            inputs = [each.requires_grad_(each.is_floating_point()) for each in inputs]
        for owner in (*inputs, *weights):
            if owner.is_leaf:
                owner.grad = None

    def grad_mode(self) -> torch.set_grad_enabled:
        return torch.set_grad_enabled(self.backward)

    def step(self, function: Callable[..., Any], arguments: Any, weights: Any = torch.ones_like) -> Any:
        """All that a call's time is of. It must run under grad_mode()."""
        if self.caller:
            output = self.caller(function, *arguments[0], **arguments[1])
        else:
            output = function(*arguments[0], **arguments[1])
        if self.backward and (losses := losses_in(output)):
            torch.autograd.backward(losses, list(map(weights, losses)))
        return output

    def state(self) -> State:
        function = self.function()
        is_module = isinstance(function, torch.nn.Module)
        return State({"self": self.root}, function.forward if is_module else function)  # type: ignore[attr-defined]

    def named(self, arguments: Any) -> dict[str, Any]:
        positional, named = arguments
        names = list(map(str, range(len(positional))))
        with contextlib.suppress(TypeError, ValueError):
            function = self.function()
            parameters = inspect.signature(getattr(function, "forward", function)).parameters.values()
            own = [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]
            names = [*own, *names[len(own) :]]
        return {
            f"input {name}": each for name, each in (*zip(names, positional, strict=False), *named.items())
        }

    def results(
        self, function: Callable[..., Any], arguments: Any, own: State, modes: list[Any], seed: int = 0
    ) -> Results:
        """Makes a call under these modes, and puts the model's `own` state back."""
        self.prepare(arguments)
        given = State(self.named(arguments))
        owners = {
            name: each
            for name, each in (given.tensors | own.tensors).items()
            if each.requires_grad and each.is_leaf
        }
        for each in owners.values():
            each.grad = None
        seed_everything(seed)
        try:
            with self.grad_mode(), under(modes):
                output = self.step(function, arguments, uneven_like)
            outputs = outputs_in(output)
        finally:
            (inputs, changed), (state, written) = given.take_back(), own.take_back()
        # No gradient means the same as one of zeros, and compilers often give one for the other.
        gradients = {
            f"the gradient of {name.removeprefix('self.')}": copied(
                torch.zeros_like(each) if each.grad is None else each.grad
            )
            for name, each in owners.items()
            if self.backward
        }
        return Results(outputs, gradients, inputs | state, changed | written)


def random_tensor(data: dict[str, Any], generator: torch.Generator) -> torch.Tensor:
    shape, layout, ends = data["shape"], data.get("layout"), data.get("range")
    if layout == "transposed":
        shape = [*shape[:-2], *shape[-2:][::-1]]
    channels_last = torch.channels_last_3d if len(shape) == 5 else torch.channels_last
    order = channels_last if layout == "channels_last" else torch.contiguous_format
    values = torch.empty(shape, dtype=getattr(torch, data["dtype"]), memory_format=order)
    if "fill" in data:
        values.fill_(data["fill"])
    elif values.is_floating_point():
        (values.uniform_ if ends else values.normal_)(*(ends or (0, 1)), generator=generator)
    else:
        values.random_(*map(int, ends or (0, 2 if values.dtype == torch.bool else 10)), generator=generator)
    return values.mT if layout == "transposed" and len(shape) > 1 else values


def read_npy(data: bytes) -> torch.Tensor:
    """By hand, since PyTorch does not depend on NumPy."""
    start = data.index(b"\n", 10) + 1
    header = ast.literal_eval(data[data.index(b"{", 10) : start].decode())
    shape, descr = header["shape"], str(header["descr"])
    stem = {"f": "float", "i": "int", "u": "uint", "c": "complex", "b": "bool"}.get(descr[1])
    size = int(descr[2:]) if stem else 0
    if not (dtype := getattr(torch, "bool" if stem == "bool" else f"{stem}{size * 8}", None)):
        raise ValueError(f'PyTorch has no tensors of its NumPy type "{descr[1:]}"')
    if len(data) < (end := start + size * math.prod(shape)):
        raise ValueError("it is shorter than its shape says")
    raw = torch.frombuffer(bytearray(data), dtype=torch.uint8)[start:end].clone()
    if descr[0] == ">":
        raw = raw.view(-1, size // 2 if stem == "complex" else size).flip(1).flatten()
    if header["fortran_order"]:
        return raw.view(dtype).view(shape[::-1]).permute(tuple(reversed(range(len(shape)))))
    return raw.view(dtype).view(shape)


@dataclasses.dataclass
class Inputs:
    """Makes a call's arguments from the data that core/inputs/json.h describes."""

    device: str
    adapted: Callable[[Any], Any]  #: Gives a tensor the variant's dtype and layout.
    examples: Callable[[], Any]  #: Gives the inputs that the model was saved with.
    #: Where a bundle keeps each file that the arguments name.
    copies: dict[str, Path] = dataclasses.field(default_factory=dict)

    def make(self, arguments: list[Any], seed: int) -> tuple[list[Any], dict[str, Any]]:
        generator = torch.Generator().manual_seed(seed % 2**64)
        values = [(name, self.value(each, generator)) for name, each in arguments]
        return [each for name, each in values if not name], {name: each for name, each in values if name}

    def value(self, data: Any, generator: torch.Generator) -> Any:
        match data:
            case {"dtype": _}:
                return self.placed(random_tensor(data, generator), data).requires_grad_("grad" in data)
            case {"bundled": index}:
                if index >= len(examples := self.examples()):
                    raise UserError(
                        f"@bundled/{index}: the model was saved with {len(examples)} example inputs."
                    )
                return self.placed(tree_map_only(torch.Tensor, torch.clone, examples[index]), data)
            case {"file": path}:
                return self.placed(self.saved(path), data)
            case {"float": digits}:
                return float(digits)
            case {"tuple": items}:
                return tuple(self.value(items, generator))
            case {"dict": items}:
                flat = self.value(items, generator)
                return dict(zip(flat[::2], flat[1::2], strict=True))
            case list():
                return [self.value(each, generator) for each in data]
        return data

    def placed(self, value: Any, data: dict[str, Any]) -> Any:
        device = "cpu" if "host" in data else self.device
        return tree_map_only(torch.Tensor, lambda each: self.adapted(each.detach()).to(device), value)

    def saved(self, name: str) -> Any:
        copy = self.copies.get(name)
        path = copy if copy and copy.is_file() else Path(name)
        if not path.is_file():
            raise UserError(f"The input {name} does not exist." + (f" Put it at {copy}." if copy else ""))
        with path.open("rb") as file:
            is_npy = file.read(6) == b"\x93NUMPY"
        return (
            read_npy(path.read_bytes()) if is_npy else torch.load(path, map_location="cpu", weights_only=True)
        )
