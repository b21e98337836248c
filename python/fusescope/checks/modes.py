"""Ways to run eager PyTorch that a check needs, each a mode that sees every ATen op."""

import collections
import enum
import re
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

from fusescope.checks.differences import coarsest
from fusescope.precision import rounds_to_tf32

DRAWS_ALIKE = {"native_dropout": "bernoulli", "randn": "normal", "rand": "uniform"}


def tensors_in(value: Any) -> list[Any]:
    return [each for each in tree_leaves(value) if isinstance(each, torch.Tensor)]


class Mode(TorchDispatchMode):
    supports_higher_order_operators = True

    def __torch_dispatch__(self, op: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        return self.run(op, args, kwargs or {})

    def run(self, op: Any, args: Any, kwargs: Any) -> Any:
        raise NotImplementedError


def computes(op: Any) -> bool:
    """It is ATen's, and does more than change a tensor's form."""
    is_aten = isinstance(op, torch._ops.OpOverload) and op.namespace == "aten"
    return is_aten and not op.is_view and torch.Tag.inplace_view not in op.tags


def argument(op: Any, args: Any, kwargs: Any, name: str, otherwise: Any) -> Any:
    for at, each in enumerate(op._schema.arguments):
        if each.name == name:
            return args[at] if at < len(args) else kwargs.get(name, each.default_value)
    return otherwise


def draws(op: Any, args: Any, kwargs: Any) -> bool:
    """Whether it takes random numbers. Attention, RNNs and RReLU say that they might."""
    if not computes(op) or torch.Tag.nondeterministic_seeded not in op.tags or "backward" in op.name():
        return False
    switches = ("dropout_p", "dropout", "train", "training")
    return all(argument(op, args, kwargs, each, True) not in (0, False) for each in switches)


class Observer(Mode):
    """Notes the coarsest precision that any op computes in, and whether any takes random numbers."""

    def __init__(self, has_gpu: bool) -> None:
        super().__init__()
        self.has_gpu, self.dtypes, self.has_drawn = has_gpu, set[Any](), False

    @property
    def precision(self) -> Any:
        return coarsest(self.dtypes)

    def run(self, op: Any, args: Any, kwargs: Any) -> Any:
        dtypes = {each.dtype for each in tensors_in((args, kwargs))}
        if self.has_gpu and torch.float32 in dtypes and rounds_to_tf32(op.name().partition(".")[0]):
            dtypes.add(torch.float16)  # TF32 has its significand.
        self.dtypes |= dtypes
        self.has_drawn |= draws(op, args, kwargs)
        return op(*args, **kwargs)


class InFloat64(Mode):
    """Widens each op's arguments, so that it needs no copy of the model and works for any function."""

    def run(self, op: Any, args: Any, kwargs: Any) -> Any:
        if not computes(op):
            return op(*args, **kwargs)
        given = {id(each): each for each in tensors_in((args, kwargs)) if each.is_floating_point()}
        wide = {key: each.double() for key, each in given.items()}
        args, kwargs = tree_map_only(torch.Tensor, lambda each: wide.get(id(each), each), (args, kwargs))
        if op.name() in ("aten::_softmax", "aten::_log_softmax"):
            args = *args[:2], False  # That is half_to_float.
        elif op.name().endswith("softmax_backward_data"):
            args = *args[:3], torch.float64
        result = op(*args, **kwargs)
        if not op._schema.is_mutable and "batch_norm" not in op.name():  # Its schema leaves that out.
            return result
        for key, each in given.items():
            if wide[key] is not each and not torch.equal(wide[key], each.double()):
                each.copy_(wide[key])
        narrow = {id(wide[key]): each for key, each in given.items()}
        return tree_map_only(torch.Tensor, lambda each: narrow.get(id(each), each), result)


class Jitter(Mode):
    """Moves each result by its last bits. Seeds 2N and 2N + 1 move it in opposite directions."""

    def __init__(self, seed: int) -> None:
        super().__init__()
        self.generator, self.bits = torch.Generator().manual_seed(seed // 2), 2 if seed % 2 else -2

    def run(self, op: Any, args: Any, kwargs: Any) -> Any:
        result = op(*args, **kwargs)
        for each in tensors_in(result) if computes(op) and tensors_in(args) else ():
            if each.is_floating_point() and each.layout == torch.strided and 0 not in each.stride():
                signs = torch.randint(2, each.shape, generator=self.generator, device="cpu") * 2 - 1
                each.add_(
                    each.nan_to_num(0, 0, 0) * signs.to(each) * (self.bits * torch.finfo(each.dtype).eps)
                )
        return result


class Drawing(enum.Enum):
    """Each leaves a compiler more freedom than the one before, and would hide more of its faults."""

    IN_ORDER = 1
    IN_ANY_ORDER = 2  #: Draws of one size are alike, so they may also be repeated, as checkpointing does.
    ALL_ALIKE = 3  #: So are a draw's elements.


class SameDraws(Mode):
    """Gives random ops numbers that depend on no layout, dtype or device, all of which a compiler may change.

    Each has a seed from its size, and from how many such came before.
    """

    def __init__(self, how: Drawing) -> None:
        super().__init__()
        self.how = how
        self.drawn = collections.Counter[tuple[str, int]]()

    def run(self, op: Any, args: Any, kwargs: Any) -> Any:
        if not draws(op, args, kwargs):
            return op(*args, **kwargs)
        name = re.sub(r"^aten::|(_like|_functional|_)?(\..*)?$", "", op.name())
        if argument(op, args, kwargs, "dropout_p", None) or argument(op, args, kwargs, "dropout", None):
            self.seed(name, args[0], args[0].device)  # It keeps its numbers to itself.
            return op(*args, **kwargs)
        plain_args, plain_kwargs = tree_map(self.plain, (args, kwargs))
        result = op(*args, **kwargs)
        first = tensors_in(result)[0]
        self.seed(DRAWS_ALIKE.get(name, name), first, torch.device("cpu"))
        if name == "native_dropout":
            numbers = torch.empty_like(plain_args[0]).bernoulli_(1 - args[1])
        else:
            numbers = tensors_in(op(*plain_args, **plain_kwargs))[0]
        if self.how is Drawing.ALL_ALIKE and numbers.numel():
            numbers.fill_(numbers.max())
        if name == "native_dropout":
            first.copy_(args[0] * result[1].copy_(numbers) * (1 / (1 - args[1]) if args[1] < 1 else 0))
        elif "_like" in op.name():  # Its decomposition draws in the order of memory.
            first.as_strided([first.numel()], [1]).copy_(numbers.flatten())
        else:
            first.copy_(numbers)
        return result

    def seed(self, kind: str, like: Any, device: Any) -> None:
        self.drawn[kind, like.numel()] += 1
        count = self.drawn[kind, like.numel()] if self.how is Drawing.IN_ORDER else 0
        generator = (
            torch.cuda.default_generators[device.index] if device.type == "cuda" else torch.default_generator
        )
        generator.manual_seed(like.numel() * 1000 + count)

    @staticmethod
    def plain(value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            dtype = torch.float32 if value.is_floating_point() else value.dtype
            return value.to("cpu", dtype, copy=True, memory_format=torch.contiguous_format)
        if isinstance(value, torch.dtype) and value.is_floating_point:
            return torch.float32
        return torch.device("cpu") if isinstance(value, torch.device) else value
