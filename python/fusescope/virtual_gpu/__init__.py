"""What a Python process needs to run on the virtual GPU, whose driver is in the top virtual_gpu/.

Nothing here imitates PyTorch. It runs Triton's kernels, takes the place of what would time a GPU or start
NCCL, and keeps what is compiled out of the user's caches.
"""

from __future__ import annotations

import atexit
import functools
import importlib
import os
import sys
import time

from fusescope.imports import AfterImport

#: After each of these modules is imported, this function of ours adapts it.
ADAPTERS = {
    "torch": "unknown_reads:listen",
    "torch._inductor.runtime.cache_dir_utils": "own_caches:divert_inductor",
    "torch._inductor.codecache": "own_caches:divert_headers",
    "triton.runtime.cache": "own_caches:divert_triton",
    "triton": "triton.launcher:install",
    "triton.runtime.autotuner": "untimed:adapt_triton",
    "torch._inductor.config": "untimed:adapt_padding",
    "torch._inductor.runtime.benchmarking": "untimed:adapt_benchmarks",
    "torch._inductor.runtime.triton_heuristics": "untimed:adapt_block_sizes",
    "torch._inductor.select_algorithm": "untimed:adapt_algorithms",
    "torch.distributed.distributed_c10d": "ranks:replace_nccl",
}


def is_loaded() -> bool:
    return "FUSESCOPE_GPU_LIBRARIES" in os.environ


def is_preview() -> bool:
    """The tests also use the driver as a stand-in for a real GPU."""
    return "FUSESCOPE_GPU" in os.environ


def run_columns() -> dict[str, str | bool]:
    return {
        "virtual_gpu": os.environ["FUSESCOPE_GPU"],
        "no_values": bool(os.environ.get("FUSESCOPE_NO_VALUES")),
    }


def adapt(adapter: str) -> None:
    module, _, function = adapter.partition(":")
    getattr(importlib.import_module(f"{__name__}.{module}"), function)()


def let_autograd_finish() -> None:
    """After `backward` returns, autograd's thread for a GPU still takes the GIL to free its task. PyTorch
    aborts if Python has begun to shut down by then, which is likely where no GPU is ever waited for.
    """
    if "torch" in sys.modules:
        time.sleep(0.05)


def install() -> None:
    """It must run before PyTorch is imported."""
    os.environ.update(
        # The static launcher would hand the driver machine code, and workers would build without our changes.
        TORCHINDUCTOR_USE_STATIC_CUDA_LAUNCHER="0",
        TORCHINDUCTOR_COMPILE_THREADS="1",
    )
    if is_preview():
        os.environ["TEARDOWN_CUPTI"] = "0"  # Kineto would wait for a callback that only the real CUPTI makes.
    atexit.register(let_autograd_finish)
    for module, adapter in ADAPTERS.items():
        AfterImport(module, functools.partial(adapt, adapter))
