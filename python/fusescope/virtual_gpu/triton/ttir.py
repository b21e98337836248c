"""Reads Triton's IR, as MLIR prints it, into ops and regions."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Iterator

#: Each op's place in its source file.
DEBUG_INFO = re.compile(r" loc\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)|^#loc.*\n", re.MULTILINE)
VALUE = re.compile(r"%[\w$.-]+(?:#\d+)?")
HEAD = re.compile(r'(?:(%[^=]*) = )?"?([\w.]+)"?(.*)')
TYPE = re.compile(r"(?<!\w)((?:\d+x)*)(!tt\.ptr<)?((?:[su]?i|b?f)\d+\w*|index)\b")
STRING = re.compile(r'"(?:[^"\\]|\\.)*"')


@dataclasses.dataclass(frozen=True)
class Type:
    shape: tuple[int, ...]
    is_pointer: bool
    element: str  #: For a pointer, what it points to.


@dataclasses.dataclass
class Block:
    parameters: list[str] = dataclasses.field(default_factory=list)
    ops: list[Op] = dataclasses.field(default_factory=list)
    label: str = ""


@dataclasses.dataclass
class Op:
    name: str
    results: list[str]
    operands: list[str]
    text: str  #: All that follows its name, without its regions.
    #: The blocks of all of its regions. Only a function's one region has several.
    blocks: list[Block] = dataclasses.field(default_factory=list)

    @property
    def types(self) -> list[Type]:
        """Those after its attributes: its operands', and then its results'."""
        return types_in(re.sub(r"\{.*?\}", "", STRING.sub("", self.text)).partition(" : ")[2])

    def attribute(self, name: str) -> str:
        found = re.search(rf'\b{name} = (?:array<\w+:)?"?([^">}}]*?)(?:"|>| :|, \D|\}})', self.text)
        return found[1].strip() if found else ""

    def walk(self) -> Iterator[Op]:
        yield self
        for block in self.blocks:
            for op in block.ops:
                yield from op.walk()


def types_in(text: str) -> list[Type]:
    return [
        Type(tuple(int(size) for size in sizes.split("x") if size), bool(pointer), element)
        for sizes, pointer, element in TYPE.findall(text)
    ]


def results_of(text: str) -> list[str]:
    """`%a:2` defines %a#0 and %a#1."""
    names = []
    for name, count in re.findall(r"(%[\w$.-]+)(?::(\d+))?", text):
        names += [f"{name}#{index}" for index in range(int(count))] if count else [name]
    return names


def read_op(line: str) -> Op:
    head = HEAD.match(line)
    if not head:
        raise ValueError(f"it cannot read the line {line!r}")
    results, name, text = head.groups()
    values = VALUE.findall(STRING.sub("", text))
    op = Op(name, results_of(results or ""), values, text)
    if line.endswith("{"):
        # A loop and a function name their regions' parameters on this line.
        defined = values if name == "tt.func" else re.findall(r"(%[\w$.-]+) = ", text)
        op.operands = [each for each in values if each not in defined]
        op.blocks, op.text = [Block(defined)], text[:-1]
    return op


def read_functions(text: str) -> dict[str, Op]:
    """By name. The kernel is the one that is public."""
    top = Op("", [], [], "", [Block()])
    nesting = [top]
    for line in filter(None, map(str.strip, DEBUG_INFO.sub("", text).splitlines())):
        owner = nesting[-1]
        if line.startswith("^"):
            block = Block(VALUE.findall(line), label=re.findall(r"\^\w+", line)[0])
            owner.blocks[-1:] = [owner.blocks[-1], block] if owner.blocks[-1].ops else [block]
        elif line.startswith("}") and line.endswith("{"):
            owner.blocks.append(Block())
        elif line.startswith("}"):
            owner.text += line[1:]
            nesting.pop()
        elif not line.startswith(("#", "//")):
            owner.blocks[-1].ops.append(op := read_op(line))
            nesting += [op] if op.blocks else []
    return {callee_of(op): op for op in top.walk() if op.name == "tt.func"}


def callee_of(op: Op) -> str:
    return re.findall(r'@("[^"]*"|[\w$.]+)', op.text)[0]


def parameter_types(function: Op) -> list[Type]:
    return [types_in(each)[0] for each in re.findall(r"%[\w$.-]+: (\S+)", function.text)]


def pointers_used(kernel: Op) -> tuple[set[int], set[int]]:
    """Which of the kernel's parameters it may read through, and which it may write through."""
    sources = {name: {index} for index, name in enumerate(kernel.blocks[0].parameters)}
    read: set[int] = set()
    written: set[int] = set()
    for op in kernel.walk():
        given = [sources.get(each, set()) for each in op.operands]
        if op.name.endswith("load") or "atomic" in op.name:
            read |= given[0]
        if op.name.endswith("store") or "atomic" in op.name:
            written |= given[0]
        if op.name == "tt.call":
            read, written = read.union(*given), written.union(*given)
        if op is not kernel and not op.name.endswith("load"):
            made = [*op.results, *(name for block in op.blocks for name in block.parameters)]
            if op.name == "scf.for":  # Each carried value comes from its own first value.
                carried = [
                    *zip(op.results, given[3:], strict=True),
                    *zip(op.blocks[0].parameters[1:], given[3:], strict=True),
                ]
                sources.update(carried)
            else:
                inner = [sources.get(name, set()) for each in op.walk() for name in each.operands]
                sources.update(dict.fromkeys(made, set().union(*inner)))
    return read, written
