"""Runs common ops at many sizes under torch.profiler: python -m gpu_check.sweep TRACE

Sizes are drawn with a seed, evenly on a log scale, so that they favour no tile. Each op runs on inputs that
it has just read (`warm`), and after the GPU's cache was filled with other data (`cold`).
"""

import math
import random
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

Case = tuple[str, Callable[[], Any]]
REPEATS = 3
DTYPES = {"float32": torch.float32, "tf32": torch.float32, "float16": torch.half, "bfloat16": torch.bfloat16}
draw = random.Random(1)


def size(low: int, high: int, multiple: int = 1) -> int:
    return multiple * max(1, round(math.exp(draw.uniform(math.log(low), math.log(high))) / multiple))


def tensor(*shape: int, dtype: str) -> Any:
    return torch.randn(shape, dtype=DTYPES[dtype], device="cuda")


def with_backward(name: str, function: Callable[..., Any], *inputs: Any) -> Iterator[Case]:
    yield name, partial(function, *inputs)
    leaves = [each.detach().requires_grad_() for each in inputs]
    result = function(*leaves)
    seed = torch.randn_like(result)
    yield f"{name} backward", partial(torch.autograd.grad, result, leaves, seed, retain_graph=True)


def products(dtype: str) -> Iterator[Case]:
    for number in range(100):
        # One in five misses the tensor cores' alignment.
        m, (n, k) = size(1, 16384), (size(64, 12288, 64 if number % 5 else 1) for _ in range(2))
        x, weight = tensor(m, k, dtype=dtype), tensor(n, k, dtype=dtype)
        if number % 3:
            yield "linear", partial(functional.linear, x, weight, tensor(n, dtype=dtype))
        else:
            yield from with_backward("linear", functional.linear, x, weight)
    for _ in range(20):
        batch, m, n, k = size(2, 256), size(8, 1024, 8), size(32, 1024, 32), size(32, 1024, 32)
        yield "bmm", partial(torch.bmm, tensor(batch, m, k, dtype=dtype), tensor(batch, k, n, dtype=dtype))


def attention(dtype: str) -> Iterator[Case]:
    def attend(backend: SDPBackend, is_causal: bool, *inputs: Any) -> Any:
        with sdpa_kernel(backend):
            return functional.scaled_dot_product_attention(*inputs, is_causal=is_causal)

    # cuDNN compiles a kernel for each size, so it gets fewer.
    backends = {SDPBackend.EFFICIENT_ATTENTION: 10}
    if dtype != "float32":
        backends |= {SDPBackend.FLASH_ATTENTION: 15, SDPBackend.CUDNN_ATTENTION: 6}
    for backend, count in backends.items():
        for number in range(count):
            batch, heads, keys, width = size(1, 16), size(4, 32), size(64, 4096, 8), draw.choice([64, 128])
            decodes = number % 5 == 4
            inputs = [
                tensor(batch, heads, n, width, dtype=dtype) for n in (1 if decodes else keys, keys, keys)
            ]
            function = partial(attend, backend, number % 2 == 0 and not decodes)
            if decodes:
                yield "attention", partial(function, *inputs)
            else:
                yield from with_backward("attention", function, *inputs)


def convolutions(dtype: str) -> Iterator[Case]:
    for number in range(24):
        side, is_depthwise = draw.choice([7, 14, 28, 56, 112]), number % 6 == 5
        channels, filters = (size(16, 14336 // side, 16) for _ in range(2))
        window = draw.choice([3, 5, 7] if is_depthwise else [1, 3])
        layout = torch.channels_last if draw.random() < 0.5 else torch.contiguous_format
        x = tensor(size(1, 128), channels, side, side, dtype=dtype).contiguous(memory_format=layout)
        weight = tensor(
            *((channels, 1) if is_depthwise else (filters, channels)), window, window, dtype=dtype
        )
        options = {"stride": draw.choice([1, 1, 2]), "groups": channels if is_depthwise else 1}
        convolve = partial(functional.conv2d, padding=window // 2, **options)
        yield from with_backward("conv2d", convolve, x, weight.contiguous(memory_format=layout))


def normalize_batch(x: Any, weight: Any, bias: Any) -> Any:
    return functional.batch_norm(x, None, None, weight, bias, training=True)


def image_ops(dtype: str) -> Iterator[Case]:
    for number in range(12):
        side = draw.choice([7, 14, 28, 56, 112])
        layout = torch.channels_last if number % 2 else torch.contiguous_format
        channels = size(32, 14336 // side, 32)
        x = tensor(size(1, 128), channels, side, side, dtype=dtype).contiguous(memory_format=layout)
        scales = [tensor(channels, dtype=dtype) for _ in range(2)]
        yield from with_backward("batch_norm", normalize_batch, x, *scales)
        yield from with_backward(
            "group_norm", lambda x, *scales: functional.group_norm(x, 32, *scales), x, *scales
        )
        yield from with_backward("max_pool2d", partial(functional.max_pool2d, kernel_size=3, stride=2), x)
        yield from with_backward("avg_pool2d", partial(functional.avg_pool2d, kernel_size=2), x)
        yield from with_backward("interpolate", partial(functional.interpolate, scale_factor=2), x)


def row_ops(dtype: str) -> Iterator[Case]:
    for _ in range(20):
        width = size(32, 32768, 8)
        rows = size(1, 2**27 // width)
        x, y = (tensor(rows, width, dtype=dtype) for _ in range(2))
        weight, indices = tensor(width, dtype=dtype), torch.randint(rows, (rows,), device="cuda")
        yield from with_backward("layer_norm", lambda x, w: functional.layer_norm(x, w.shape, w), x, weight)
        yield from with_backward("rms_norm", lambda x, w: functional.rms_norm(x, w.shape, w), x, weight)
        yield from with_backward("softmax", partial(torch.softmax, dim=-1), x)
        yield from with_backward("log_softmax", partial(torch.log_softmax, dim=-1), x)
        yield from with_backward("gelu", functional.gelu, x)
        yield from with_backward("embedding", partial(functional.embedding, indices), x)
        yield "add", partial(torch.add, x, y)
        yield "broadcast", partial(torch.mul, x, weight)
        yield "dropout", partial(functional.dropout, x)
        yield "cast", partial(x.to, torch.bfloat16 if dtype == "float32" else torch.float32)
        yield "copy", partial(y.copy_, x)
        yield "transpose", x.T.contiguous
        yield "fill", partial(torch.zeros_like, x)
        yield "cat", partial(torch.cat, [x, y], -1)
        yield "sum", x.sum
        yield "sum of rows", partial(x.sum, -1)
        yield "sum of columns", partial(x.sum, 0)
        yield "argmax", partial(x.argmax, -1)
        yield "cumsum", partial(x.cumsum, -1)
        yield "topk", partial(x.topk, 8)


def transfers(dtype: str) -> Iterator[Case]:
    for count in (2**power for power in range(4, 26, 3)):
        x = tensor(count, dtype=dtype)
        for host in (x.cpu(), x.cpu().pin_memory()):
            yield "to the GPU", partial(x.copy_, host)
            yield "to the host", partial(host.copy_, x)


FAMILIES = {
    products: list(DTYPES),
    attention: ["float32", "float16", "bfloat16"],
    convolutions: list(DTYPES),
    image_ops: ["float32", "bfloat16"],
    row_ops: ["float32", "bfloat16"],
    transfers: ["float32"],
}


def cases() -> Iterator[Case]:
    for family, dtypes in FAMILIES.items():
        for dtype in dtypes:
            torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = dtype == "tf32"
            for name, run in family(dtype):
                yield f"{name}, {dtype}", run


def profile(trace: str) -> None:
    other_data = torch.ones(torch.cuda.get_device_properties(0).L2_cache_size, device="cuda")
    with torch.profiler.profile(record_shapes=True) as profiler:
        for number, (name, run) in enumerate(cases(), 1):
            run()
            for cache in ["warm"] * REPEATS + ["cold"] * REPEATS:
                if cache == "cold":
                    other_data.sum()
                with torch.profiler.record_function(f"timed: {number}, {name}, {cache}"):
                    run()
        torch.cuda.synchronize()
    profiler.export_chrome_trace(trace)


if __name__ == "__main__":
    profile(sys.argv[1])
