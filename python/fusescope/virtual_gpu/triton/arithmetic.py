"""The ops that work element by element, and the functions of CUDA's libdevice."""

from __future__ import annotations

import functools
import operator
import re
from collections.abc import Callable
from typing import Any

import torch

from fusescope.virtual_gpu.triton.ttir import Op, Type

Function = Callable[..., Any]
DTYPES = {
    **{f"{sign}i{bits}": getattr(torch, f"int{bits}") for bits in (8, 16, 32, 64) for sign in ("", "s", "u")},
    **{f"f{bits}": getattr(torch, f"float{bits}") for bits in (16, 32, 64)},
    "i1": torch.bool,
    "index": torch.int64,
    "bf16": torch.bfloat16,
    "f8E4M3FN": torch.float8_e4m3fn,
    "f8E5M2": torch.float8_e5m2,
}
CASTS = "extf truncf extsi extui trunci sitofp uitofp fptosi fptoui fp_to_fp index_cast bitcast"
#: Of each size, the dtype in which bits are moved.
BITS = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
SIGN = -(2**63)


def dtype_of(kind: Type) -> Any:
    """A pointer is the index of its element, counted from the start of the address space."""
    return torch.int64 if kind.is_pointer else DTYPES[kind.element]


def unsigned(value: Any) -> Any:
    """The IR's integers have no sign, and are held as signed ones. Those of 64 bits cannot be widened."""
    is_widened = value.dtype not in (torch.bool, torch.int64)
    return value.long() & (2 ** (8 * value.itemsize) - 1) if is_widened else value.long()


def as_unsigned(function: Function) -> Function:
    return lambda *operands: function(*map(unsigned, operands)).to(operands[0].dtype)


def in_unsigned_order(function: Function) -> Function:
    return lambda *operands: function(*(unsigned(each) ^ SIGN for each in operands))


def divide(dividend: Any, divisor: Any) -> Any:
    """A lane that is masked off may divide by zero, which only the CPU minds."""
    return torch.div(dividend, divisor.masked_fill(divisor == 0, 1), rounding_mode="trunc")


def remainder(dividend: Any, divisor: Any) -> Any:
    return torch.fmod(dividend, divisor.masked_fill(divisor == 0, 1))


def shift_in_zeros(value: Any, places: Any) -> Any:
    kept = ~(torch.full_like(places, -2) << (8 * value.itemsize - 1 - places))
    return (value >> places) & kept


def high_half(a: Any, b: Any) -> Any:
    if a.dtype != torch.int64:
        return (unsigned(a) * unsigned(b) >> 8 * a.itemsize).to(a.dtype)
    low = 2**32 - 1
    (a0, a1), (b0, b1) = ((each & low, (each >> 32) & low) for each in (a, b))
    middle = a1 * b0 + ((a0 * b0 >> 32) & low)
    return a1 * b1 + ((middle >> 32) & low) + (((middle & low) + a0 * b1 >> 32) & low)


def select(condition: Any, if_true: Any, if_false: Any) -> Any:
    """The condition may be one for each program, and the others tiles."""
    rank = max(if_true.dim(), if_false.dim())
    return torch.where(condition[(..., *[None] * (rank - condition.dim()))], if_true, if_false)


OPERATORS: dict[str, Function] = {
    "arith.addi": lambda a, b: a ^ b if a.dtype == torch.bool else a + b,
    "arith.subi": lambda a, b: a ^ b if a.dtype == torch.bool else a - b,
    "arith.muli": operator.mul,
    "arith.divsi": divide,
    "arith.remsi": remainder,
    "arith.divui": as_unsigned(divide),
    "arith.remui": as_unsigned(remainder),
    "arith.ceildivsi": lambda a, b: -torch.floor_divide(-a, b),
    "arith.andi": operator.and_,
    "arith.ori": operator.or_,
    "arith.xori": operator.xor,
    "arith.shli": operator.lshift,
    "arith.shrsi": operator.rshift,
    "arith.shrui": shift_in_zeros,
    "arith.maxsi": torch.maximum,
    "arith.minsi": torch.minimum,
    "arith.maxui": lambda a, b: torch.where(in_unsigned_order(operator.gt)(a, b), a, b),
    "arith.minui": lambda a, b: torch.where(in_unsigned_order(operator.lt)(a, b), a, b),
    "arith.addf": operator.add,
    "arith.subf": operator.sub,
    "arith.mulf": operator.mul,
    "arith.divf": operator.truediv,
    "arith.remf": torch.fmod,
    "arith.negf": operator.neg,
    "arith.maxnumf": torch.fmax,
    "arith.minnumf": torch.fmin,
    "arith.maximumf": torch.maximum,
    "arith.minimumf": torch.minimum,
    "arith.select": select,
    "math.absf": torch.abs,
    "math.absi": torch.abs,
    "tt.addptr": operator.add,
    "tt.clampf": lambda value, low, high: torch.clamp(value, low, high),
    "tt.mulhiui": high_half,
    "tt.precise_divf": operator.truediv,
    "tt.precise_sqrt": torch.sqrt,
}
#: Those that PyTorch names differently, or lacks. MLIR's `math` ops have libdevice's names.
LIBDEVICE: dict[str, Function] = {
    "cbrt": lambda x: x.abs().pow(1 / 3).copysign(x),
    "cyl_bessel_i0": torch.special.i0,
    "cyl_bessel_i1": torch.special.i1,
    "divide": operator.truediv,
    "exp10": lambda x: torch.pow(10, x),
    "fabs": torch.abs,
    "finite": torch.isfinite,
    "fma": lambda a, b, c: (a.double() * b + c).to(a.dtype),
    "ilogb": lambda x: torch.frexp(x).exponent - 1,
    "j0": torch.special.bessel_j0,
    "j1": torch.special.bessel_j1,
    "llrint": torch.round,
    "nearbyint": torch.round,
    "normcdf": torch.special.ndtr,
    "powi": torch.pow,
    "rcp": torch.reciprocal,
    "rint": torch.round,
    "round": lambda x: (x.abs() + 0.5).floor().copysign(x),
    "y0": torch.special.bessel_y0,
    "y1": torch.special.bessel_y1,
    **{
        name: getattr(torch.special if hasattr(torch.special, name) else torch, name)
        for name in (
            "abs acos acosh add asin asinh atan atan2 atanh ceil copysign cos cosh div erf erfc erfcx "
            "erfinv exp exp2 expm1 floor fmax fmin fmod hypot isfinite isinf isnan ldexp lgamma log log10 "
            "log1p log2 mul nextafter pow rsqrt signbit sin sinh sqrt sub tan tanh trunc"
        ).split()
    },
}


def libdevice(symbol: str) -> Function:
    """Its names add the precision and the rounding, as in __nv_fast_expf and __nv_dmul_rn."""
    name = symbol.removeprefix("__nv_").removeprefix("fast_").removesuffix("_rn")
    for stem in (name, name.removesuffix("f"), name.removesuffix("d"), name[1:]):
        if stem in LIBDEVICE:
            return LIBDEVICE[stem]
    raise NotImplementedError(symbol)


def comparison(op: Op) -> Function:
    predicate = op.text.split()[0].rstrip(",")
    if predicate in ("ord", "uno"):
        return lambda a, b: (a.isnan() | b.isnan()) == (predicate == "uno")
    compare = getattr(operator, predicate[-2:])
    if op.name == "arith.cmpi":
        return in_unsigned_order(compare) if predicate[0] == "u" else compare
    if predicate == "one":
        return lambda a, b: (a < b) | (a > b)
    is_true_of_nan = predicate[0] == "u" and predicate != "une"
    return (lambda a, b: compare(a, b) | a.isnan() | b.isnan()) if is_true_of_nan else compare


def conversion(op: Op) -> Function | None:
    name = op.name.partition(".")[2]
    if name not in CASTS.split():
        return None
    source, target = op.types[0], op.types[-1]
    dtype = dtype_of(target)
    if name == "bitcast" and target.is_pointer:
        before, after = DTYPES[source.element].itemsize, DTYPES[target.element].itemsize
        return lambda index: index if before == after else index * before // after
    if name == "bitcast":
        return lambda value: value.view(dtype)
    if name in ("extui", "uitofp"):
        return lambda value: (value if value.dtype == torch.bool else unsigned(value)).to(dtype)
    if name in ("extsi", "sitofp") and source.element == "i1":
        return lambda value: -value.to(dtype)
    if name == "trunci" and dtype == torch.bool:
        return lambda value: (value & 1).bool()
    if name == "fp_to_fp" and dtype.itemsize == 1:  # The GPU's conversion saturates.
        return lambda value: value.clamp(-torch.finfo(dtype).max, torch.finfo(dtype).max).to(dtype)
    return (lambda value: value.long().to(dtype)) if name == "fptoui" else (lambda value: value.to(dtype))


def constant(op: Op) -> Any:
    kind = op.types[0] if op.types else Type((), False, "i1")
    text = op.text.partition(" : ")[0].strip().removeprefix("dense<").removesuffix(">") or "0"
    dtype = dtype_of(kind)
    if text.startswith("0x"):
        value = wrapped(int(text, 16), BITS[dtype.itemsize]).view(dtype)
    elif dtype.is_floating_point:
        value = torch.tensor([float(text)], dtype=torch.float64).to(dtype)
    else:
        value = wrapped(int({"true": 1, "false": 0}.get(text, text)), dtype)
    return value.reshape([1] * (1 + len(kind.shape)))


def wrapped(number: int, dtype: Any) -> Any:
    return torch.tensor([(number - SIGN) % 2**64 + SIGN]).to(dtype)


def instruction(op: Op) -> Function | None:
    """Inline assembly that is one PTX instruction on floats, with its operands in order."""
    found = re.match(r' "(\w+)(\.(approx|ftz|full|rn))*\.f32 \$0, ?\$1(, ?\$2(, ?\$3)?)?;"', op.text)
    functions: dict[str, Function] = {
        **{
            name: getattr(torch, name)
            for name in ("abs", "add", "cos", "div", "mul", "neg", "rsqrt", "sin", "sqrt", "sub", "tanh")
        },
        "ex2": torch.exp2,
        "lg2": torch.log2,
        "rcp": torch.reciprocal,
        "fma": lambda a, b, c: (a.double() * b + c).float(),
    }
    return functions.get(found[1]) if found and all(kind.element == "f32" for kind in op.types) else None


def elementwise(op: Op) -> Function | None:
    """Null for an op of another kind."""
    if op.name in ("arith.constant", "ub.poison", "llvm.mlir.undef"):
        return functools.cache(lambda: constant(op))
    if op.name in ("arith.cmpi", "arith.cmpf"):
        return comparison(op)
    if op.name == "tt.elementwise_inline_asm":
        return instruction(op)
    if op.name == "tt.extern_elementwise":
        function, dtype = libdevice(op.attribute("symbol")), dtype_of(op.types[-1])
        return lambda *operands: function(*operands).to(dtype)
    if op.name not in OPERATORS and op.name.startswith("math."):
        return libdevice(op.name.removeprefix("math."))
    return OPERATORS.get(op.name) or conversion(op)
