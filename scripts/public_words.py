"""Lists the words in the names of PyTorch's ops and of its and NVIDIA's kernels, which redaction may keep.

.venv/bin/python scripts/public_words.py > reports/redaction/library_words.txt
"""

import mmap
import re
import subprocess
import textwrap
from collections.abc import Iterator
from pathlib import Path

import torch

SITE = Path(torch.__file__).parents[1]
KERNEL_LIBRARIES = [
    "torch/lib/libtorch_cuda.so",
    "nvidia/*/lib/libcublas*.so*",
    "nvidia/cudnn/lib/libcudnn_*.so*",
    "nvidia/nccl/lib/libnccl.so*",
]
MANGLED_KERNEL = re.compile(rb"\0(_Z\w*(?:[Kk]ernel|gemm|gemv|cudnn|nccl|fft|conv|winograd|fmha)\w*)(?=\0)")
PLAIN_KERNEL = re.compile(rb"\0((?:sm\d+|nvjet|volta|turing|ampere|hopper|cutlass\w*?|magma)_\w+)(?=\0)")
API_CALL = re.compile(rb"\0(cu(?:da)?[A-Z]\w+)(?=\0)")
#: The compiler names each file's private namespace after a hash.
HASHED = re.compile(r"_(?:GLOBAL__N|INTERNAL)_\w+")
#: The same rule as in public_words.cpp. Shorter numbers are always kept.
WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d{4,}")


def strings_in(patterns: list[str], wanted: re.Pattern[bytes]) -> set[str]:
    found: set[bytes] = set()
    for path in (path for pattern in patterns for path in SITE.glob(pattern)):
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as content:
            found.update(wanted.findall(content))
    return {name.decode() for name in found}


def names() -> Iterator[str]:
    yield from (schema.name for schema in torch._C._jit_get_all_schemas())
    yield from torch._C._dispatch_get_all_op_names()
    yield from dir(torch._C._functions)
    symbols = (SITE / "torch/include/ATen/core/interned_strings.h").read_text()
    yield from re.findall(r"_\((?:prim|aten|onnx), (\w+)\)", symbols)
    yield from strings_in(KERNEL_LIBRARIES, PLAIN_KERNEL)
    yield from strings_in(["nvidia/*/lib/libcupti.so*"], API_CALL)
    mangled = "\n".join(strings_in(KERNEL_LIBRARIES, MANGLED_KERNEL))
    readable = subprocess.run(["c++filt"], input=mangled, capture_output=True, text=True, check=True).stdout
    for name in readable.splitlines():
        if not name.startswith("_Z"):
            # Only identifiers: a number in a template argument is no word.
            yield from re.findall(r"\b[A-Za-z_]\w*", HASHED.sub("", name))


if __name__ == "__main__":
    words = {word.lower() for name in set(names()) for word in WORD.findall(name) if len(word) > 1}
    print(textwrap.fill(" ".join(sorted(words)), 110))
