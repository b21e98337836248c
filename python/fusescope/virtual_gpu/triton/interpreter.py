"""Runs a kernel's programs in lockstep, many at once.

Where programs take different branches, or loop for different lengths, all run each side under a mask of those
that are active, as the threads of a warp do. A kernel whose programs may wait for each other, through a loop
on an atomic, runs them one at a time and in order instead.
"""

from __future__ import annotations

import dataclasses
import math
import re
from collections.abc import Callable
from typing import Any

import torch

from fusescope.virtual_gpu.triton import memory, tiles
from fusescope.virtual_gpu.triton.arithmetic import DTYPES, elementwise, select
from fusescope.virtual_gpu.triton.ttir import VALUE, Block, Op, callee_of, read_functions

#: So many elements of each tile at once stay in the CPU's cache, and still hide Python's cost for each op.
ELEMENTS_AT_ONCE = 2**17
IGNORED = {"gpu.barrier", "ttg.barrier", "llvm.intr.assume", "tt.print"}
TERMINATORS = {
    "scf.yield",
    "scf.condition",
    "tt.return",
    "tt.reduce.return",
    "tt.scan.return",
    "cf.br",
    "cf.cond_br",
}


@dataclasses.dataclass
class Programs:
    grid: tuple[int, ...]
    numbers: Any  #: Counted along x first.
    values: dict[str, Any]
    active: Any = None  #: None while all are.

    def only(self, condition: Any) -> Programs:
        active = (
            self.active if condition.all() else condition if self.active is None else self.active & condition
        )
        return dataclasses.replace(self, active=active)

    def among_active(self, mask: Any) -> Any:
        if self.active is None:
            return mask
        return self.active if mask is None else select(self.active, mask, torch.tensor(False))

    def any(self, condition: Any) -> bool:
        return bool(self.among_active(condition).any())


Step = Callable[..., Any]  #: It takes the programs, and then the op's operands.
Body = Callable[[Programs, list[Any]], list[Any]]


def merged(condition: Any, if_true: list[Any], if_false: list[Any]) -> list[Any]:
    if condition.all():
        return if_true
    return [select(condition, a, b) for a, b in zip(if_true, if_false, strict=True)]


class Kernel:
    """Raises NotImplementedError for an op that it cannot run."""

    def __init__(self, text: str) -> None:
        self.functions = read_functions(text)
        self.entry = next(each for each in self.functions.values() if each.text.startswith(" public"))
        ops = [op for function in self.functions.values() for op in function.walk()]
        self.used = {name for op in ops for name in op.operands}
        is_serial = any(op.name in ("scf.while", "tt.atomic_cas") or op.name.startswith("cf.") for op in ops)
        largest = max((math.prod(kind.shape) for op in ops for kind in op.types), default=1)
        self.batch = 1 if is_serial else max(ELEMENTS_AT_ONCE // largest, 1)
        self.body = self.function(self.entry)

    def run(self, grid: tuple[int, ...], arguments: list[Any]) -> None:
        for numbers in torch.arange(math.prod(grid), dtype=torch.int32).split(self.batch):
            self.body(Programs(grid, numbers, {}), arguments)

    def function(self, op: Op) -> Body:
        bodies = {block.label: (self.block(block, len(op.blocks) == 1), block.ops[-1]) for block in op.blocks}

        def run(programs: Programs, arguments: list[Any]) -> list[Any]:
            programs, label = dataclasses.replace(programs, values={}), ""
            while True:
                body, last = bodies[label]
                results = body(programs, arguments)
                if last.name == "tt.return":
                    return results
                targets = re.findall(r"(\^\w+)(\([^)]*\))?", last.text.partition("//")[0])
                label, passed = targets[last.name == "cf.cond_br" and not results[0]]
                arguments = [programs.values[name] for name in VALUE.findall(passed)]

        return run

    def block(self, block: Block, owns_values: bool = True) -> Body:
        """It returns its terminator's operands, and drops each value after its last use."""
        ops = [op for op in block.ops if op.name not in TERMINATORS | IGNORED]
        given = block.ops[-1].operands if block.ops and block.ops[-1].name in TERMINATORS else []
        last_use = {name: op for op in ops for each in op.walk() for name in each.operands}
        own = {name for op in ops for name in op.results if owns_values and name not in given}
        dropped: dict[int, list[str]] = {}
        for name in own & last_use.keys():
            dropped.setdefault(id(last_use[name]), []).append(name)
        steps = [(self.step(op), op.operands, op.results, dropped.get(id(op), [])) for op in ops]

        def run(programs: Programs, arguments: list[Any]) -> list[Any]:
            values = programs.values
            values.update(zip(block.parameters, arguments, strict=True))
            for step, operands, results, unused in steps:
                made = step(programs, *[values[name] for name in operands])
                if results:
                    values.update(zip(results, made if isinstance(made, list) else [made], strict=True))
                for name in unused:
                    del values[name]
            return [values[name] for name in given]

        return run

    def step(self, op: Op) -> Step:
        if pure := elementwise(op) or tiles.rearranging(op):
            return lambda _, *operands: pure(*operands)
        if op.name in ("tt.reduce", "tt.scan"):
            fold, body = (
                (tiles.reduction if op.name == "tt.reduce" else tiles.scan)(op),
                self.block(op.blocks[0]),
            )
            return lambda programs, *operands: fold(
                lambda pair: body(dataclasses.replace(programs, active=None), pair), list(operands)
            )
        if op.name == "tt.elementwise_inline_asm" and "griddepcontrol" in op.text:
            return lambda _: torch.zeros(1, dtype=torch.int32)  # It only lets the next kernel start early.
        maker = getattr(self, op.name.replace(".", "_"), None)
        if not maker:
            raise NotImplementedError(op.name)
        return maker(op)

    def tt_get_program_id(self, op: Op) -> Step:
        axis = "xyz".index(op.text.split()[0])
        return lambda programs: programs.numbers // math.prod(programs.grid[:axis]) % programs.grid[axis]

    def tt_get_num_programs(self, op: Op) -> Step:
        axis = "xyz".index(op.text.split()[0])
        return lambda programs: torch.tensor([programs.grid[axis]], dtype=torch.int32)

    def tt_call(self, op: Op) -> Step:
        body = self.function(self.functions[callee_of(op)])
        return lambda programs, *arguments: body(programs, list(arguments))

    def tt_assert(self, op: Op) -> Step:
        def check(programs: Programs, holds: Any) -> None:
            if programs.any(~holds):
                raise AssertionError(op.text.split('"')[1])

        return check

    def scf_if(self, op: Op) -> Step:
        bodies = [self.block(block) for block in [*op.blocks, Block()][:2]]

        def run(programs: Programs, condition: Any) -> list[Any]:
            sides = [
                body(programs.only(side), [])
                for body, side in zip(bodies, (condition, ~condition), strict=True)
                if programs.any(side)
            ]
            return merged(condition, *sides) if len(sides) == 2 else sides[0]

        return run

    def scf_for(self, op: Op) -> Step:
        body = self.block(op.blocks[0])

        def run(programs: Programs, index: Any, end: Any, step: Any, *first: Any) -> list[Any]:
            carried = list(first)
            while programs.any(goes_on := index < end):
                carried = merged(goes_on, body(programs.only(goes_on), [index, *carried]), carried)
                index = index + step
            return carried

        return run

    def scf_while(self, op: Op) -> Step:
        before, after = (self.block(block) for block in op.blocks)

        def run(programs: Programs, *first: Any) -> list[Any]:
            goes_on, *carried = before(programs, list(first))
            while goes_on:
                goes_on, *carried = before(programs, after(programs, carried))
            return carried

        return run

    def tt_load(self, op: Op) -> Step:
        dtype = DTYPES[op.types[0].element]
        return lambda programs, index, mask=None, other=None: memory.load(
            dtype, index, programs.among_active(mask), other
        )

    def tt_store(self, op: Op) -> Step:
        dtype = DTYPES[op.types[0].element]
        return lambda programs, index, values, mask=None: memory.store(
            dtype, index, values, programs.among_active(mask)
        )

    def tt_atomic_rmw(self, op: Op) -> Step:
        kind, pointer, needs_old = op.text.split()[0].rstrip(","), op.types[0], op.results[0] in self.used
        return lambda programs, index, values, mask=None: memory.update(
            DTYPES[pointer.element],
            kind,
            index.expand(len(programs.numbers), *pointer.shape),
            values,
            programs.among_active(mask),
            needs_old,
        )

    def tt_atomic_cas(self, op: Op) -> Step:
        dtype = DTYPES[op.types[0].element]

        def swap(_: Programs, index: Any, expected: Any, new: Any) -> Any:
            old = memory.load(dtype, index, None)
            memory.store(dtype, index, new, old == expected)
            return old

        return swap

    def tt_ptr_to_int(self, op: Op) -> Step:
        dtype = DTYPES[op.types[0].element]
        return lambda _, index: memory.to_address(index, dtype)

    def tt_int_to_ptr(self, op: Op) -> Step:
        dtype = DTYPES[op.types[-1].element]
        return lambda _, address: memory.to_index(address, dtype)

    def tt_make_tensor_descriptor(self, op: Op) -> Step:
        rank = len(op.operands) // 2
        return lambda _, base, *layout: memory.Descriptor(base, list(layout[:rank]), list(layout[rank:]))

    def tt_descriptor_load(self, op: Op) -> Step:
        block, result = op.types[0], op.types[-1]

        def load(programs: Programs, descriptor: Any, *offsets: Any) -> Any:
            index, inside = descriptor.block(offsets, block.shape)
            tile = memory.load(DTYPES[block.element], index, programs.among_active(inside))
            return tile.reshape(-1, *result.shape)

        return load

    def tt_descriptor_store(self, op: Op) -> Step:
        block, given = op.types[0], op.types[-1]

        def store(programs: Programs, descriptor: Any, *operands: Any) -> None:
            index, inside = descriptor.block(operands[:-1], block.shape)
            tile = tiles.whole(operands[-1], given.shape).reshape(-1, *block.shape)
            memory.store(DTYPES[block.element], index, tile, programs.among_active(inside))

        return store
