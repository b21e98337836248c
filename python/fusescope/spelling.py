"""FX's targets, values and arguments, spelled as the session's IR spells them."""

import json
import operator
from collections.abc import Iterable
from typing import Any

import torch

LONGEST_ARGUMENT = 200
DTYPES = {
    "float32": "Float",
    "float16": "Half",
    "bfloat16": "BFloat16",
    "float64": "Double",
    "int8": "Char",
    "uint8": "Byte",
    "int16": "Short",
    "int32": "Int",
    "int64": "Long",
    "complex64": "ComplexFloat",
    "complex128": "ComplexDouble",
}


def tensor_type(dtype: Any, sizes: Iterable[Any], strides: Iterable[Any], device: Any) -> str:
    name = str(dtype).removeprefix("torch.")
    fields = [*map(str, sizes), f"strides=[{', '.join(map(str, strides))}]", f"device={device}"]
    return f"{DTYPES.get(name, name.capitalize().replace('Uint', 'UInt'))}({', '.join(fields)})"


def type_of(value: Any) -> str:
    if isinstance(value, torch.Tensor):
        strides = value.stride() if value.layout == torch.strided and not value.is_nested else ()
        return tensor_type(value.dtype, value.shape, strides, value.device)
    if isinstance(value, (tuple, list)):
        return f"({', '.join(map(type_of, value))})"
    return type(value).__name__


def value_of(node: Any) -> Any:
    return node.meta.get("val", node.meta.get("example_value"))


def op_name(op: Any) -> str:
    """torch.ops.aten.add.Tensor gives "aten::add"."""
    return "::".join(str(op).split(".")[:2])


def kind_of(node: Any) -> str:
    target = node.target
    if node.op in ("placeholder", "get_attr"):
        return "prim::GetAttr"
    if node.op != "call_function":
        return f"Tensor::{target}" if node.op == "call_method" else "torch::call_module"
    if isinstance(target, (torch._ops.OpOverload, torch._ops.OpOverloadPacket)):
        return op_name(target)
    if target is operator.getitem and isinstance(value_of(node.args[0]), (tuple, list)):
        return "prim::TupleIndex"
    module = getattr(target, "__module__", None) or "torch"
    family = "operator" if module in ("_operator", "builtins") else module.partition(".")[0]
    return f"{family}::{getattr(target, '__name__', type(target).__name__)}"


def attributes_of(node: Any) -> tuple[tuple[str, str], ...]:
    """The arguments that are not other nodes' values."""
    schema = getattr(node.target, "_schema", None)
    names = [each.name for each in schema.arguments] if schema else []
    named = [(names[at] if at < len(names) else f"arg{at}", each) for at, each in enumerate(node.args)]
    attributes = []
    for name, value in (*named, *node.kwargs.items()):
        items = value if isinstance(value, (list, tuple)) and value else [value]
        if value is not None and not all(isinstance(each, torch.fx.Node) for each in items):
            text = json.dumps(value, ensure_ascii=False) if isinstance(value, str) else repr(value)
            attributes.append((name, text[:LONGEST_ARGUMENT]))
    return tuple(attributes)
