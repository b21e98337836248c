"""The checks. Each captures something, and returns a few words on what held."""

import importlib.util
import json
import os
import sys
from functools import partial
from pathlib import Path

import torch

from gpu_check import (
    ROOT,
    Skipped,
    compare,
    compiled,
    expect,
    kernel_times,
    limits,
    models,
    overhead,
    programs,
    variants,
)
from gpu_check.bench import SCRIPTING, TORCH, Bench
from gpu_check.runner import Check

MATRIX = ["--inputs", "f32[256,256]", "--runs", "4"]
#: With the comparison and the compiled model, these are as many files as a lent machine may send back.
KEPT = {"transformer", "transformer-backward", "changing-batch", "lstm"}


def in_order(bench: Bench, own_models: list[Path]) -> list[Check]:
    """The most important first, since the time may run out."""
    folder = bench.work / "examples"
    bench.run(sys.executable, ROOT / "resources/examples/build.py", folder)
    subjects: list[tuple[str, Path, list[str]]] = []
    for each in json.loads((folder / "examples.json").read_text()):
        inputs = [word for spec in each["inputs"] for word in ("--inputs", spec)]
        if "entry" not in each:
            subjects.append((each["name"], folder / each["file"], inputs))
    subjects += [(path.stem, path.resolve(), []) for path in own_models]

    def examples(suffix: str, direction: str) -> list[Check]:
        return [
            Check(name + suffix, partial(example, model, inputs, direction), is_kept=name + suffix in KEPT)
            for name, model, inputs in subjects
        ]

    return [
        *examples("", "forward"),
        Check("compiled", compiled.training, is_kept=True),
        Check("compiled-graphs", compiled.replays),
        Check("record", compiled.recorded),
        Check("max-autotune", compiled.autotuned),
        *examples("-backward", "backward"),
        Check("verify", verify),
        Check("variants", variants.precisions, is_kept=True),
        Check("compilers", limits.compilers),
        Check("instructions", limits.instructions, is_timed=True),
        Check("counters", limits.counters, is_timed=True),
        Check("roofline", limits.roofline, is_timed=True),
        Check("inferred-inputs", inferred_inputs),
        Check("registers", registers),
        Check("nodes-only", nodes_only),
        Check("fork", fork),
        Check("two-streams", streams),
        Check("tf32-backward", variants.tf32_backward),
        Check("replays", variants.replays),
        Check("graph-launch", graph_launch),
        Check("another-profiler", another_profiler),
        Check("dropped-records", burst),
        Check("two-devices", devices),
        Check("torchvision", torchvision_resnet),
        *(
            Check(f"program-{name}", partial(programs.on_gpu_and_in_preview, name))
            for name in programs.PROGRAMS
        ),
        Check("graph-speed", variants.graph_speed, is_timed=True),
        Check("overhead", recording_overhead, is_timed=True),
        Check("times-of-ops", kernel_times.of_ops, is_timed=True),
        Check("times-of-models", kernel_times.of_models, is_timed=True),
    ]


def example(model: Path, inputs: list[str], direction: str, bench: Bench) -> str:
    # Fusion starts on the second call, and in the backward pass on the fourth.
    options = [*inputs, "--runs", 3] if direction == "forward" else [*inputs, "--runs", 5, "--backward"]
    session, kernels = bench.measure(model, *options)
    compare.same_kernels_on_the_same_nodes(kernels, bench.profile(model, session, direction))
    compare.kernels_sit_in_their_nodes(session)
    preview = bench.capture(model, *options, device="preview")
    compare.same_plan(session, preview)
    foreseen = bench.report(preview)["calls"][-1]
    # Libraries choose their own kernels, often two or three for one op. The stand-in's take one.
    slack = 0.7 * len(kernels) if bench.is_real and foreseen["launches_estimated"] else 0
    expect(
        abs(foreseen["launches"] - len(kernels)) <= slack,
        f"preview foresees {foreseen['launches']} launches of {len(kernels)}",
    )
    return (
        f"{len(kernels)} kernels as in torch.profiler ({foreseen['launches']} foreseen), "
        f"{len(session.groups())} groups as in preview"
    )


def torchvision_resnet(bench: Bench) -> str:
    if importlib.util.find_spec("torchvision") is None or not bench.is_real:
        raise Skipped("needs torchvision, and a real GPU to be quick")
    with SCRIPTING:
        import torchvision
    model = bench.save(torchvision.models.resnet50())
    return "; backward, ".join(example(model, [], direction, bench) for direction in ("forward", "backward"))


def verify(bench: Bench) -> str:
    query = "SELECT stage, group_id FROM mismatches"
    options = ["--inputs", "f32[4,32,16,16]", "--runs", 5, "--verify", "--backward"]
    right = bench.capture(bench.save(models.convolutions()), *options).query(query)
    expect(not right, f"a correct model is blamed: {right}")
    wrong = bench.capture(bench.save(models.Fraction()), *MATRIX, "--verify").query(query)
    expect(wrong == [("fusion group", 1)], f"fused frac is blamed on {wrong}")
    return "silent on a correct model with cuDNN's TF32, and blames frac's group"


def inferred_inputs(bench: Bench) -> str:
    chosen = bench.capture(bench.save(models.PackedTokens()), "--runs", 3).inputs()
    expected = "i64[1,16]:0..100, i64[1]:16..17:cpu"
    expect(chosen == [expected] * 3, f"the calls had {chosen}, not {expected}")
    return "a guess that overruns a table did no harm, and the lengths stayed on the host"


def registers(bench: Bench) -> str:
    model = bench.save(models.Fraction())
    counts = [bench.capture(model, *MATRIX).column("SELECT registers FROM kernel_builds") for _ in range(2)]
    expect(counts[0] == counts[1] and counts[0][0] > 0, f"two captures give {counts} registers")
    return f"{counts[0][0]} both times"


def nodes_only(bench: Bench) -> str:
    model = bench.save(models.layers())
    session, kernels = bench.measure(model, *MATRIX, "--nodes-only")
    compare.same_kernels_on_the_same_nodes(kernels, bench.profile(model, session))
    return f"{len(kernels)} kernels as in torch.profiler"


def fork(bench: Bench) -> str:
    session, kernels = bench.measure(bench.save(models.Forked()), *MATRIX)
    compare.kernels_sit_in_their_nodes(session)
    owners = {kernel.owner for kernel in kernels}
    expect(owners == {"aten::softmax", "aten::cumsum", "aten::mm"}, f"kernels are on {owners}")
    expect(session.launching_threads() >= 2, "every kernel was launched on one thread")
    return f"{len(kernels)} kernels on their nodes"


def spread(bench: Bench, module: torch.nn.Module, track_column: str) -> str:
    """The softmax runs on another stream or device than the cumulative sum."""
    model = bench.save(module)
    session, kernels = bench.measure(model, *MATRIX)
    compare.same_kernels_on_the_same_nodes(kernels, bench.profile(model, session))
    places = session.column(
        f"SELECT DISTINCT t.{track_column} FROM named_events e JOIN tracks t ON t.id = e.track_id "
        "WHERE e.kind = 'kernel' AND e.call_id = 4"
    )
    expect(len(places) == 2, f"the kernels ran on {places}")
    return f"{len(kernels)} kernels as in torch.profiler, on {places}"


def streams(bench: Bench) -> str:
    return spread(bench, models.TwoStreams(), "number")


def devices(bench: Bench) -> str:
    if torch.cuda.device_count() < 2:
        raise Skipped("needs two GPUs")
    return spread(bench, models.TwoDevices(), "owner")


def burst(bench: Bench) -> str:
    session = bench.capture(bench.save(models.Burst()), "--inputs", "f32[8]", "--runs", 1)
    lost = models.BURST - len(session.kernels(1))
    reported = [warning for warning in session.warnings() if "GPU record" in warning or "CUPTI" in warning]
    expect(lost == 0 or (lost > 0 and reported), f"{lost} of {models.BURST} kernels went missing unreported")
    return f"{lost} of {models.BURST} kernels lost" + "".join(f"; {warning}" for warning in reported)


def graph_launch(bench: Bench) -> str:
    with SCRIPTING:
        torch.ops.load_library(bench.probes)
    session, kernels = bench.measure(bench.save(models.Replays()), *MATRIX, "--load-library", bench.probes)
    owners = [kernel.owner for kernel in kernels]
    expect(owners == ["gpu_check::replay"] * 3, f"the graph's three kernels are on {owners}")
    launches = session.query(
        "SELECT DISTINCT e.parent_id, l.in_graph FROM named_events e "
        "JOIN launches l ON l.id = e.launch_id WHERE e.kind = 'kernel' AND e.call_id = 4"
    )
    expect([in_graph for _, in_graph in launches] == [1], f"(launch, in a graph) is {launches}")
    return "three kernels from one launch"


def another_profiler(bench: Bench) -> str:
    command = ["capture", bench.save(models.layers()), "-o", bench.work / "held.fscope", *MATRIX]
    command += ["--device", "cuda", "--load-library", bench.probes]
    said = bench.fusescope(*command, status=2, GPU_CHECK_HOLD_CUPTI="1").stderr
    expect("Another profiler" in said, said[-2000:])
    return "refused by name"


def recording_overhead(bench: Bench) -> str:
    os.environ["FUSESCOPE_TORCH_DIR"] = str(TORCH)
    times = overhead.measure(bench.binaries / "fusescope", bench.work, "cuda", rounds=3)
    expect(times.hold(), f"over a fifth for nodes, or a half with ops: {times}")
    return str(times)
