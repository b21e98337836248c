"""Compiles Triton kernels for an architecture, which needs no GPU, to show their stages and registers."""

import concurrent.futures
import json
import os
import re
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

from fusescope import caches
from fusescope.hooks import Hooks
from fusescope.log import Log
from fusescope.own_process import exit_at_once
from fusescope.schedule import Kernel
from fusescope.virtual_gpu.triton.ttir import DEBUG_INFO

MOST_FURTHER_CANDIDATES = 40


def load(kernel: Kernel) -> Any:
    """The kernel's autotuner, which has the candidates that a GPU would time."""
    from torch._inductor.codecache import PyCodeCache

    with mock.patch("torch._inductor.runtime.triton_helpers.set_driver_to_gpu"):
        return getattr(PyCodeCache.load(kernel.source + "\n# assembled\n"), kernel.name)


def tritons_tool(name: str) -> Path:
    import triton

    return Path(triton.__file__).parent / "backends/nvidia/bin" / name


def output_of(tool: Path, *arguments: str) -> str:
    return subprocess.run([tool, *arguments], capture_output=True, text=True, check=True).stdout


def disassemble(cubin: str, key: str) -> str | None:
    """nvdisasm takes longer to start than Triton takes to compile, so its listing joins Triton's cache."""
    from triton.runtime.cache import get_cache_manager

    tool = Path(os.environ.get("FUSESCOPE_NVDISASM") or tritons_tool("nvdisasm")).absolute()
    if not tool.is_file():
        return None
    cache = get_cache_manager(key)
    if kept := cache.get_file("listing.sass"):
        return Path(kept).read_text()
    listing = re.sub(r" {2,}", "  ", output_of(tool, "-c", cubin))
    cache.put(listing, "listing.sass", binary=False)
    return listing


def build(tuner: Any, choice: Any, capability: int) -> dict[str, Any]:
    import triton

    if hasattr(tuner, "_create_compile_meta"):
        meta = tuner._create_compile_meta(choice)
        options = tuner._create_compile_options(choice, meta)
    else:
        meta = {**tuner.triton_meta, "constants": {**tuner.triton_meta["constants"], **choice.kwargs}}
        options = {"num_warps": choice.num_warps, "num_stages": choice.num_stages, "sanitize_overflow": False}
    source = triton.compiler.ASTSource(tuner.fn, meta["signature"], meta["constants"], meta["configs"][0])
    binary = triton.compile(source, triton.backends.compiler.GPUTarget("cuda", capability, 32), options)
    with tempfile.NamedTemporaryFile(suffix=".cubin") as cubin:
        Path(cubin.name).write_bytes(binary.asm["cubin"])
        resources = output_of(tritons_tool("cuobjdump"), "-res-usage", cubin.name)
        sass = disassemble(cubin.name, binary.hash)
    usage = dict(re.findall(r"(\w+):(\d+)", resources))
    return {
        "ptx": re.sub(
            r"^\s*\.(loc|file)\s.*\n",
            "",
            binary.asm["ptx"].partition("\t.section\t.debug")[0],
            flags=re.MULTILINE,
        ),
        "stages": [
            *([stage, DEBUG_INFO.sub("", binary.asm[stage])] for stage in ("ttir", "ttgir")),
            *([["sass", sass]] if sass else []),
        ],
        "registers": int(usage["REG"]),
        "spill_bytes": int(usage.get("STACK", 0)),
        "shared_bytes": binary.metadata.shared,
    }


def candidates_of(tuner: Any, ran: dict[str, Any] | None) -> tuple[list[Any], Any]:
    """The one that ran comes first, and is also returned if there was a choice. Coordinate descent and a
    shortage of registers give block sizes that were no candidate at first.
    """
    import triton

    if not ran:
        return tuner.configs, None
    sizes = {name: value for name, value in ran.items() if name not in ("num_warps", "num_stages")}
    others = [
        each
        for each in tuner.configs
        if {**each.kwargs, "num_warps": each.num_warps, "num_stages": each.num_stages} != ran
    ]
    chosen = next(
        (each for each in tuner.configs if not any(each is other for other in others)),
        triton.Config(sizes, num_warps=ran["num_warps"], num_stages=ran["num_stages"]),
    )
    return [chosen, *others], chosen if others else None


def assemble(log: Log, kernels: list[Kernel], capability: int, progress: Callable[[str], None]) -> None:
    """Groups with the same source share the builds of the first."""
    os.environ["TRITON_CACHE_DIR"] = str(caches.own_folder("triton"))
    distinct = {
        kernel.source: kernel for kernel in reversed(kernels) if kernel.language == "triton" and kernel.source
    }
    ran = {kernel.source: kernel.ran for kernel in kernels if kernel.ran}
    with concurrent.futures.ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        jobs, spare = [], MOST_FURTHER_CANDIDATES
        for kernel in sorted(distinct.values(), key=lambda each: each.group):
            with Hooks(log).recording("Triton's stages"):
                tuner = load(kernel)
                # Every kernel gets its first candidate. Building all of a large model's would take minutes.
                choices, chosen = candidates_of(tuner, ran.get(kernel.source))
                choices = choices[: 1 + spare]
                spare -= len(choices) - 1
                jobs += [
                    (kernel, choice, choice is chosen, pool.submit(build, tuner, choice, capability))
                    for choice in choices
                ]
        for number, (kernel, choice, has_run, job) in enumerate(jobs, 1):
            progress(f"Reading PTX and registers: kernel {number} of {len(jobs)}")
            words = [
                *(f"{name}={size}" for name, size in choice.kwargs.items()),
                f"num_warps={choice.num_warps}",
            ]
            result = {"error": str(job.exception())} if job.exception() else job.result()
            log.add(
                "kernel_builds",
                group_id=kernel.group,
                architecture=f"sm_{capability}",
                configuration=", ".join(words) + (" (the one that ran)" if has_run else ""),
                **result,
            )
            log.flush()


def main(folder: str, capability: str) -> None:
    """For a recording, once its program has ended."""
    lines = (Path(folder) / "log.jsonl").read_text().split("\n")[:-1]
    kernels: list[Kernel] = []
    for row in (row for row in map(json.loads, lines) if row["table"] == "fusion_groups"):
        if "id" in row:
            kernels[row["id"] - 1].ran = row.get("ran")
        else:
            kernels.append(Kernel(len(kernels) + 1, row["kernel"], row["source"], row["language"], {}))
    log = Log(Path(folder), "builds.jsonl")
    assemble(log, kernels, int(capability), lambda text: print(text, flush=True))
    log.flush()
    exit_at_once()
