"""The precision of float32 products, which a model may have set in either of two ways.

From PyTorch 2.9 on each backend has an `fp32_precision`. Once a model has set one, reading an older setting
may raise. Writing an older one changes the newer ones too, and Dynamo guards on those.
"""

import contextlib
from collections.abc import Iterator

import torch


@contextlib.contextmanager
def products_in(precision: str) -> Iterator[None]:
    backends = torch.backends.cuda.matmul, getattr(torch.backends.mkldnn, "matmul", None)
    newer = [(each, each.fp32_precision) for each in backends if each and hasattr(each, "fp32_precision")]
    older = "highest"
    with contextlib.suppress(RuntimeError):
        older = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision(precision)
    try:
        yield
    finally:
        torch.set_float32_matmul_precision(older)
        for backend, value in newer:
            backend.fp32_precision = value


def convolves_in_tf32() -> bool:
    newer = getattr(torch.backends.cudnn, "conv", None)
    return newer.fp32_precision == "tf32" if newer else torch.backends.cudnn.allow_tf32
