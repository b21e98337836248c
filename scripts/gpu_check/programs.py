"""Records the real programs of bench/programs, and holds each session to what PyTorch itself counted."""

import importlib.util
import json
import re
import sys
from collections import Counter
from dataclasses import dataclass
from typing import Any

from gpu_check import ROOT, Skipped, expect
from gpu_check.bench import Bench
from gpu_check.session import Session

FOLDER = ROOT / "bench/programs"
#: Each program, with the package that it needs.
PROGRAMS = {
    "generate": "transformers",
    "trainer": "accelerate",
    "lora": "peft",
    "experts": "transformers",
    "timm_autocast": "timm",
    "lightning_fit": "lightning",
    "ddp": "transformers",
    "fsdp2": "transformers",
}
DISTRIBUTED = {"ddp", "fsdp2"}
LOOPBACK: dict[str, Any] = {"GLOO_SOCKET_IFNAME": "lo", "NCCL_SOCKET_IFNAME": "lo"}
STEPS = 7


@dataclass(frozen=True)
class Recorded:
    session: Session
    report: dict[str, Any]
    #: What the program printed: see its harness.
    counts: dict[str, Any]

    def kernels_of_step(self) -> Counter[str]:
        """Of the last turn of the program's loop but one, which in `generate` is several steps."""
        steps = len(self.report["steps"])
        period = steps // STEPS
        return Counter(
            self.session.column(
                "SELECT name FROM named_events e WHERE run = 1 AND kind = 'kernel' AND "
                "(SELECT start_ns FROM events WHERE (run, id) = (1, e.parent_id)) BETWEEN "
                "(SELECT start_ns FROM steps WHERE (run, id) = (1, ?)) AND "
                "(SELECT end_ns FROM steps WHERE (run, id) = (1, ?))",
                steps - 2 * period + 1,
                steps - period,
            )
        )


def command_of(name: str, *words: str, ranks: int = 1) -> list[str]:
    if not importlib.util.find_spec(package := PROGRAMS.get(name, "transformers")):
        raise Skipped(f"needs {package}")
    torchrun = ["-m", "torch.distributed.run", "--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0"]
    torchrun += ["--local-addr=127.0.0.1", f"--nproc-per-node={ranks}"]
    return [
        sys.executable,
        "-B",
        *(torchrun if name in DISTRIBUTED else []),
        str(FOLDER / f"{name}.py"),
        *words,
    ]


def counts_in(printed: str) -> dict[str, Any]:
    return dict(json.loads(re.findall(r"(?m)^counts: (.*)", printed)[0]))


def record(bench: Bench, name: str, *options: str, ranks: int = 1) -> Recorded:
    path = bench.work / f"{name}-{len(bench.sessions) + 1}.fscope"
    bench.sessions.append(path)
    command = command_of(name, "small", ranks=ranks)
    printed = bench.fusescope(
        "record",
        "-o",
        path,
        "--calls",
        "1..1000",
        *options,
        "--",
        *command,
        TORCH_LOGS="graph_breaks",
        **LOOPBACK,
    )
    # Dynamo's counters leave out a break that makes it skip the whole function, and its log does not.
    breaks = re.findall(r"Graph break (?:\(.*\) )?in user code at .*/(.*:\d+)", printed.stderr)
    counts = {**counts_in(printed.stdout), "breaks": sorted(set(breaks))}
    return Recorded(Session(path), bench.report(Session(path)), counts)


def expect_pytorchs_counts(recorded: Recorded) -> str:
    report, counts = recorded.report, recorded.counts
    frames = [plan for plan in report["plans"] if plan["kind"] in ("frame", "eager") and plan["compile_id"]]
    ours: dict[str, Any] = {
        "graphs": len({plan["compile_id"] for plan in frames if plan["kind"] == "frame"}),
        "breaks": sorted({each["source"] for each in report["graph_breaks"]}),
        "recompilations": len(
            {plan["compile_id"] for plan in frames if not plan["compile_id"].endswith("/0")}
        ),
    }
    theirs = {key: counts[key] for key in ours}
    expect(ours == theirs, f"the session has {ours}, and PyTorch counted {theirs}")
    kernels, profiled = recorded.kernels_of_step(), Counter(counts["kernels"])
    expect(profiled, "torch.profiler saw no kernels")
    expect(
        kernels == profiled, f"kernels missing: {dict(profiled - kernels)}; extra: {dict(kernels - profiled)}"
    )
    strays = recorded.session.column(
        "SELECT DISTINCT name FROM named_events e WHERE kind = 'kernel' AND name LIKE 'triton%' "
        "AND call_id > ? AND NOT EXISTS (SELECT * FROM fusion_groups g "
        "WHERE (g.run, g.node_id, g.kernel) = (e.run, e.node_id, e.name))",
        len(report["calls"]) // 2,
    )
    expect(not strays, f"kernels are not on their groups: {strays}")
    if isinstance(counts["results"][0], float):
        expect(counts["results"][-1] < counts["results"][0], f"the loss did not fall: {counts['results']}")
    return (
        f"{ours['graphs']} graphs, breaks on {len(ours['breaks'])} lines, "
        f"{ours['recompilations']} recompilations and {kernels.total()} launches a step, as PyTorch counts"
    )


def own_kernels(recorded: Recorded) -> Counter[str]:
    """PyTorch's and Triton's. The libraries' are what preview cannot know."""
    kernels = recorded.kernels_of_step()
    return Counter(
        {name: count for name, count in kernels.items() if re.search("^triton_|at::native::", name)}
    )


def on_gpu_and_in_preview(name: str, bench: Bench) -> str:
    import torch

    if not bench.is_real:
        raise Skipped("needs a real GPU to hold preview to")
    real = record(bench, name)
    held = expect_pytorchs_counts(real)
    preview = record(bench, name, "--gpu", "h200" if "H200" in torch.cuda.get_device_name() else "h100")
    expect_pytorchs_counts(preview)
    ours, theirs = own_kernels(preview), own_kernels(real)
    expect(ours == theirs, f"preview lacks {dict(theirs - ours)}, and adds {dict(ours - theirs)}")
    peaks = preview.counts["peak_bytes"], real.counts["peak_bytes"]
    expect(
        abs(peaks[0] / peaks[1] - 1) <= 0.02,
        f"preview peaks at {peaks[0]:,} bytes, and the GPU at {peaks[1]:,}",
    )
    share = peaks[0] / peaks[1]
    return f"{held}; preview has its {theirs.total()} own kernels, and {share:.1%} of its peak memory"
