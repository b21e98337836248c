"""The precision of float32 products, which a model may have set in either of two ways.

From PyTorch 2.9 on each backend has an `fp32_precision`. Once a model has set one, reading an older setting
may raise. Writing an older one changes the newer ones too, and Dynamo guards on those.
"""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch

CUDNN_FAMILIES = {
    "aten::_convolution": "conv",
    "aten::convolution": "conv",
    "aten::convolution_backward": "conv",
    "aten::_cudnn_rnn": "rnn",
}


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


def rounds_to_tf32(op: str) -> bool:
    """Whether a GPU may compute this ATen op in TF32, as the settings are now."""
    cudnn, matmul = torch.backends.cudnn, torch.backends.cuda.matmul
    if op.endswith(("mm", "flex_attention")):
        return matmul.fp32_precision == "tf32" if hasattr(matmul, "fp32_precision") else matmul.allow_tf32
    if not (family := CUDNN_FAMILIES.get(op)):
        return False
    newer: Any = getattr(cudnn, family, None)
    return newer.fp32_precision == "tf32" if hasattr(newer, "fp32_precision") else cudnn.allow_tf32
