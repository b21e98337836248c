"""Loads a model, makes its arguments and calls it.

Reproducers hold a copy of this file, so it needs only PyTorch.
"""

import ast
import dataclasses
import importlib
import importlib.util
import inspect
import os
import sys
import zipfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map_only


class UserError(Exception):
    """The request cannot be met. The message says why, and what to give instead."""


def import_file(path: Path) -> Any:
    """As `python FILE` would, but without running what it keeps for `__main__`."""
    sys.path.insert(0, str(path.resolve().parent))
    name = path.stem if path.stem.isidentifier() and path.stem not in sys.modules else "model_file"
    loader = importlib.machinery.SourceFileLoader(name, str(path.resolve()))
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


def named_results(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """The tensors and numbers in it. PyTorch's own pytrees cannot name the parts of a Hugging Face output."""
    if isinstance(value, (torch.Tensor, int, float)):
        yield name, value
    elif isinstance(value, (Mapping, list, tuple)):
        for key, each in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from named_results(f"{name}[{key!r}]", each)
    elif dataclasses.is_dataclass(value):
        for field in dataclasses.fields(value):
            yield from named_results(f"{name}.{field.name}", getattr(value, field.name))


class Model:
    def __init__(
        self, path: str, entry: str, method: str, device: str, backward: bool, seed: int, variant: str
    ) -> None:
        self.device, self.backward, self.changes = device, backward, variant.split("+")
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
        self.dtype = (
            torch.float16 if "fp16" in self.changes else torch.bfloat16 if "bf16" in self.changes else None
        )
        for each in (
            (*self.root.parameters(), *self.root.buffers()) if isinstance(self.root, torch.nn.Module) else ()
        ):
            each.data = self.adapted(each.data)
        if "tf32" in self.changes:
            if device == "cpu":
                raise UserError("tf32 needs a GPU.")
            torch.set_float32_matmul_precision("high")

    def function(self, root: Any = None) -> Callable[..., Any]:
        root = self.root if root is None else root
        return getattr(root, self.method) if self.method else root

    def adapted(self, tensor: Any) -> Any:
        """As the variant wants its weights and inputs."""
        if tensor.is_floating_point() and self.dtype:
            tensor = tensor.to(self.dtype)
        is_changed = tensor.dim() == 4 and "channels-last" in self.changes
        return tensor.contiguous(memory_format=torch.channels_last) if is_changed else tensor

    def prepare(self, arguments: Any, root: Any = None) -> dict[str, Any]:
        """Clears the gradients, and returns by name the tensors that may get one."""
        root = self.root if root is None else root
        weights = dict(root.named_parameters()) if isinstance(root, torch.nn.Module) else {}
        inputs = [each for each in tree_leaves(arguments) if isinstance(each, torch.Tensor)]
        if self.backward and not any(each.requires_grad for each in (*weights.values(), *inputs)):
            inputs = [each.requires_grad_(each.is_floating_point()) for each in inputs]
        owners = {**{f"input {number}": each for number, each in enumerate(inputs)}, **weights}
        owners = {name: each for name, each in owners.items() if each.is_leaf}
        for owner in owners.values():
            owner.grad = None
        return owners

    def grad_mode(self) -> torch.set_grad_enabled:
        return torch.set_grad_enabled(self.backward)

    def step(self, function: Callable[..., Any], arguments: Any) -> Any:
        """All that a call's time is of. It must run under grad_mode()."""
        if "autocast" in self.changes:
            with torch.autocast(self.device.partition(":")[0], torch.float16):
                output = function(*arguments[0], **arguments[1])
        else:
            output = function(*arguments[0], **arguments[1])
        if self.backward:
            if losses := [
                each for _, each in named_results("", output) if getattr(each, "requires_grad", False)
            ]:
                torch.autograd.backward(losses, [torch.ones_like(each) for each in losses])
        return output

    def call(self, function: Callable[..., Any], arguments: Any, root: Any = None) -> dict[str, Any]:
        """The outputs by name, and after them the gradients."""
        owners = self.prepare(arguments, root)
        with self.grad_mode():
            results = dict(named_results("output", self.step(function, arguments)))
        return results | {
            f"the gradient of {name}": each.grad for name, each in owners.items() if each.grad is not None
        }


class Inputs:
    """Makes one call's arguments.

    The launcher writes an input spec as an expression that calls this as `make`.
    """

    def __init__(self, model: Model, seed: int) -> None:
        self.model = model
        self.generator = torch.Generator().manual_seed(seed)

    def tensor(
        self,
        dtype: str,
        shape: list[int],
        layout: str = "",
        fill: Any = None,
        grad: bool = False,
        host: bool = False,
    ) -> Any:
        if layout == "transposed":
            shape = [*shape[:-2], *shape[-2:][::-1]]
        channels_last = torch.channels_last_3d if len(shape) == 5 else torch.channels_last
        order = channels_last if layout == "channels_last" else torch.contiguous_format
        values = torch.empty(shape, dtype=getattr(torch, dtype), memory_format=order)
        if isinstance(fill, int):
            values.fill_(fill)
        elif values.is_floating_point():
            (values.uniform_ if fill else values.normal_)(*(fill or (0, 1)), generator=self.generator)
        else:
            values.random_(*map(int, fill or (0, 2 if dtype == "bool" else 10)), generator=self.generator)
        values = values.mT.detach() if layout == "transposed" and len(shape) > 1 else values
        values = self.model.adapted(values)
        return (self.on_host(values) if host else values.to(self.model.device)).requires_grad_(grad)

    def on_host(self, value: Any) -> Any:
        return tree_map_only(torch.Tensor, torch.Tensor.cpu, value)

    def placed(self, value: Any) -> Any:
        return tree_map_only(
            torch.Tensor,
            lambda each: self.model.adapted(each.detach().to(self.model.device, copy=True)),
            value,
        )

    def bundled(self, index: int) -> Any:
        examples = [*self.model.examples[0], *self.model.examples[1].values()]
        if index >= len(examples):
            raise UserError(f"@bundled/{index}: the model was saved with {len(examples)} example inputs.")
        return self.placed(examples[index])

    def saved(self, *paths: str) -> Any:
        """The first of these files that there is."""
        path = next((Path(each) for each in paths if Path(each).is_file()), None)
        if path is None:
            raise UserError(f"The input {paths[-1]} does not exist.")
        with path.open("rb") as file:
            if file.read(6) != b"\x93NUMPY":
                return self.placed(torch.load(path, map_location="cpu", weights_only=True))
        array = importlib.import_module("numpy").load(path)
        return self.placed(torch.from_numpy(array.astype(array.dtype.newbyteorder("="))))
