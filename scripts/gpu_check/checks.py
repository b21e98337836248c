"""Each check captures something and returns a few words on what held."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Optional

import torch

from gpu_check import ROOT, Skipped, compare, expect, models, overhead, reference, variants
from gpu_check.session import Kernel, Session

TORCH = Path(torch.__file__).parent
MATRIX = ["--inputs", "f32[256,256]", "--runs", "4"]


def run(command: list[Any], environment: Optional[dict[str, str]] = None) -> subprocess.CompletedProcess[str]:
    variables = {**os.environ, "FUSESCOPE_TORCH_DIR": str(TORCH), **(environment or {})}
    return subprocess.run(command, capture_output=True, text=True, env=variables, timeout=300)


def succeed(command: list[Any]) -> None:
    result = run(command)
    expect(result.returncode == 0, f"{command[:3]} gave status {result.returncode}:\n{result.stderr[-2000:]}")


class Checks:
    def __init__(self, binaries: Path, work: Path, device: str = "cuda") -> None:
        self.fusescope = binaries / "fusescope"
        self.work = work
        self.device = device

    def all(self) -> Iterator[tuple[str, Callable[[], str]]]:
        folder = self.work / "examples"
        succeed([sys.executable, ROOT / "resources/examples/build.py", folder])
        for example in json.loads((folder / "examples.json").read_text()):
            options = [word for spec in example["inputs"] for word in ("--inputs", spec)]
            options += ["--runs", str(example.get("runs") or 4)]
            yield example["name"], partial(self.example, folder / example["file"], options)
        yield "nodes only", self.nodes_only
        yield "backward", self.backward
        yield "fork", self.fork
        yield "two streams", self.streams
        yield "two devices", self.devices
        yield "dropped records", self.burst
        yield "CUDA graph", self.graph
        yield "another profiler", self.another_profiler
        yield "variants", self.variants
        yield "verify", self.verify
        yield "overhead", self.overhead

    def save(self, module: Any) -> Path:
        path = self.work / f"{type(module).__name__}.pt"
        torch.jit.script(module.eval()).save(str(path))
        return path

    def capture(self, model: Path, options: list[Any], device: Optional[str] = None) -> Session:
        device = device or self.device
        path = self.work / f"{model.stem}-{device}.fscope"
        succeed([self.fusescope, "capture", model, "-o", path, "--device", device, *options])
        return Session(path)

    def measure(self, model: Path, options: list[Any]) -> tuple[Session, list[Kernel]]:
        """A capture that lost nothing, and its last call's kernels."""
        session = self.capture(model, options)
        expect(not session.warnings(), f"the capture warns: {session.warnings()}")
        return session, session.kernels(len(session.inputs()))

    def profile(self, model: Path, session: Session, direction: str = "forward") -> list[Kernel]:
        trace = self.work / f"{model.stem}.json"
        succeed(
            [
                sys.executable,
                "-m",
                "gpu_check.reference",
                model,
                trace,
                self.device,
                direction,
                *session.inputs(),
            ]
        )
        return reference.read(trace)

    def example(self, model: Path, options: list[str]) -> str:
        session, kernels = self.measure(model, options)
        compare.same_kernels_on_the_same_nodes(kernels, self.profile(model, session))
        compare.kernels_sit_in_their_nodes(session)
        compare.same_plan(session, self.capture(model, options, "preview"))
        return f"{len(kernels)} kernels as in torch.profiler, {len(session.groups())} groups as in preview"

    def layers(self) -> Path:
        linear = partial(torch.nn.Linear, 256, 256)
        return self.save(torch.nn.Sequential(linear(), torch.nn.Tanh(), torch.nn.Sigmoid(), linear()))

    def nodes_only(self) -> str:
        model = self.layers()
        session, kernels = self.measure(model, [*MATRIX, "--nodes-only"])
        compare.same_kernels_on_the_same_nodes(kernels, self.profile(model, session))
        return f"{len(kernels)} kernels as in torch.profiler"

    def backward(self) -> str:
        model = self.layers()
        session, kernels = self.measure(model, [*MATRIX, "--backward"])
        compare.same_kernels(kernels, self.profile(model, session, "backward"))
        compare.kernels_sit_in_their_nodes(session)
        threads = self.threads_with_nodes(session)
        expect(threads == 2, f"{threads} threads launched nodes' kernels, not the caller's and autograd's")
        return f"{len(kernels)} kernels as in torch.profiler, on two threads"

    def fork(self) -> str:
        model = self.save(models.Forked())
        session, kernels = self.measure(model, MATRIX)
        compare.kernels_sit_in_their_nodes(session)
        owners = {kernel.owner for kernel in kernels}
        expect(owners == {"aten::softmax", "aten::cumsum", "aten::mm"}, f"kernels are on {owners}")
        expect(self.threads_with_nodes(session) >= 2, "every kernel was launched on one thread")
        return f"{len(kernels)} kernels on their nodes"

    def streams(self) -> str:
        return self.spread(self.save(models.TwoStreams()), "number")

    def devices(self) -> str:
        if torch.cuda.device_count() < 2:
            raise Skipped("needs two GPUs")
        return self.spread(self.save(models.TwoDevices()), "owner")

    def spread(self, model: Path, track_column: str) -> str:
        """The softmax runs on another stream or device than the cumulative sum."""
        session, kernels = self.measure(model, MATRIX)
        compare.same_kernels_on_the_same_nodes(kernels, self.profile(model, session))
        places = session.column(
            f"SELECT DISTINCT t.{track_column} FROM named_events e JOIN tracks t ON t.id = e.track_id "
            "WHERE e.kind = 'kernel' AND e.call_id = 4"
        )
        expect(len(places) == 2, f"the kernels ran on {places}")
        return f"{len(kernels)} kernels as in torch.profiler, on {places}"

    def burst(self) -> str:
        session = self.capture(self.save(models.Burst()), ["--inputs", "f32[8]", "--runs", "1"])
        lost = models.BURST - len(session.kernels(1))
        reported = [
            warning for warning in session.warnings() if "GPU record" in warning or "CUPTI" in warning
        ]
        expect(
            lost == 0 or (lost > 0 and reported), f"{lost} of {models.BURST} kernels went missing unreported"
        )
        return f"{lost} of {models.BURST} kernels lost" + "".join(f"; {warning}" for warning in reported)

    def graph(self) -> str:
        torch.ops.load_library(self.probes)
        session, kernels = self.measure(self.save(models.Replays()), [*MATRIX, "--load-library", self.probes])
        owners = [kernel.owner for kernel in kernels]
        expect(owners == ["gpu_check::replay"] * 3, f"the graph's three kernels are on {owners}")
        launches = session.query(
            "SELECT DISTINCT e.parent_id, l.in_graph FROM named_events e "
            "JOIN launches l ON l.id = e.launch_id WHERE e.kind = 'kernel' AND e.call_id = 4"
        )
        expect([in_graph for _, in_graph in launches] == [1], f"(launch, in a graph) is {launches}")
        return "three kernels from one launch"

    def another_profiler(self) -> str:
        command = [self.fusescope, "capture", self.layers(), "-o", self.work / "held.fscope", *MATRIX]
        command += ["--device", self.device, "--load-library", self.probes]
        result = run(command, {"GPU_CHECK_HOLD_CUPTI": "1"})
        expect(
            result.returncode == 2 and "Another profiler" in result.stderr,
            f"status {result.returncode}:\n{result.stderr[-2000:]}",
        )
        return "refused by name"

    def variants(self) -> str:
        session = self.work / "variants.fscope"
        command = [self.fusescope, "compare", self.save(models.launch_bound()), "-o", session, *MATRIX]
        succeed([*command, "--device", self.device, "--variants", variants.NAMES])
        report = json.loads(run([self.fusescope, "report", "--json", session]).stdout)
        return variants.check(report["comparison"], has_tf32=torch.cuda.get_device_capability() >= (8, 0))

    def verify(self) -> str:
        query = "SELECT stage, group_id FROM mismatches"
        right = self.capture(self.layers(), [*MATRIX, "--verify", "--backward"]).query(query)
        expect(not right, f"a correct model is blamed: {right}")
        wrong = self.capture(self.save(models.Fraction()), [*MATRIX, "--verify"]).query(query)
        expect(wrong == [("fusion group", 1)], f"fused frac is blamed on {wrong}")
        return "silent on a correct model, and blames frac's group"

    def overhead(self) -> str:
        os.environ["FUSESCOPE_TORCH_DIR"] = str(TORCH)
        times = overhead.measure(self.fusescope, self.work, self.device)
        expect(times.hold(), f"over a fifth for nodes, or a half with ops: {times}")
        return str(times)

    @cached_property
    def probes(self) -> Path:
        """Host code only, so the toolkit lends its headers and need not match PyTorch's version."""
        nvcc = shutil.which("nvcc")
        if nvcc is None:
            raise Skipped("needs nvcc")
        library = self.work / "probes.so"
        command: list[Any] = [
            nvcc,
            "-x",
            "c++",
            "-std=c++17",
            "-shared",
            "-Xcompiler",
            "-fPIC",
            "--cudart",
            "none",
        ]
        command += [f"-I{TORCH / 'include'}", f"-L{TORCH / 'lib'}", Path(__file__).with_name("probes.cu")]
        succeed([*command, "-lc10", "-lc10_cuda", "-ltorch_cpu", "-ltorch_cuda", "-o", library])
        return library

    @staticmethod
    def threads_with_nodes(session: Session) -> int:
        return session.column(
            "SELECT count(DISTINCT api.track_id) FROM named_events k JOIN events api ON api.id = k.parent_id "
            "WHERE k.kind = 'kernel' AND k.node_id IS NOT NULL"
        )[0]
