"""The checks of `fusescope compare`."""

from typing import Any

import torch

from gpu_check import Skipped, expect, models
from gpu_check.bench import Bench

MATRIX = ["--inputs", "f32[256,256]"]
PRECISIONS = "default,no-fusion,fp16,autocast,tf32"
GRAPHS = "default,cuda-graph,frozen+cuda-graph"


def by_name(comparison: dict[str, Any]) -> dict[str, Any]:
    return {variant["name"]: variant for variant in comparison["variants"]}


def sound_variants(comparison: dict[str, Any]) -> dict[str, Any]:
    for variant in comparison["variants"]:
        name, error = variant["name"], variant["largest_error"]
        expect(not variant["problem"], f"{name} did not run: {variant['problem']}")
        expect(variant["steady_ns"], f"{name} was not timed")
        expect(isinstance(error, float) and error < 0.05, f"{name}'s largest error is {error}")
        expect(not variant["results_differ"], f"{name} is said to change the answer")
        expect(variant["peak_bytes"], f"{name} has no peak memory")
    return by_name(comparison)


def judge_precisions(comparison: dict[str, Any], has_tf32: bool) -> str:
    found = sound_variants(comparison)
    expect(found["default"]["launches"] < found["no-fusion"]["launches"], "fusion saved no launch")
    expect(found["default"]["tensor_core_share"] == 0, "float32 ran on tensor cores without tf32")
    lowered = ["fp16", "autocast", *(["tf32"] if has_tf32 else [])]
    for name in lowered:
        expect(found[name]["tensor_core_share"] > 0, f"{name} used no tensor cores")
    return f"fusion saves launches, and {', '.join(lowered)} use tensor cores"


def judge_graphs(comparison: dict[str, Any]) -> str:
    found = sound_variants(comparison)
    for name in ("cuda-graph", "frozen+cuda-graph"):
        expect(
            found[name]["steady_ns"]["high"] < found["default"]["steady_ns"]["low"], f"{name} saved no time"
        )
    return ", ".join(f"{name} {each['speed_up']['median']:.2f}×" for name, each in found.items())


def has_tf32() -> bool:
    return bool(torch.cuda.get_device_capability() >= (8, 0))


def precisions(bench: Bench) -> str:
    comparison = bench.comparison(bench.save(models.layers()), *MATRIX, "--variants", PRECISIONS)
    return judge_precisions(comparison, has_tf32())


def graph_speed(bench: Bench) -> str:
    return judge_graphs(bench.comparison(bench.save(models.launch_bound()), *MATRIX, "--variants", GRAPHS))


def tf32_backward(bench: Bench) -> str:
    if not has_tf32():
        raise Skipped("needs a GPU with TF32")
    session = bench.capture(bench.save(models.layers()), *MATRIX, "--backward", "--variants", "tf32")

    def products(run: int) -> set[str]:
        return set(
            session.column(
                "SELECT k.name FROM named_events k "
                "JOIN events api ON (api.run, api.id) = (k.run, k.parent_id) "
                "JOIN named_events op ON (op.run, op.id) = (api.run, api.parent_id) "
                "WHERE k.run = ? AND k.kind = 'kernel' AND op.name IN ('aten::mm', 'aten::addmm') "
                "AND (k.name LIKE '%gemm%' OR k.name LIKE '%nvjet%')",
                run,
            )
        )

    plain, lowered = products(1), products(2)
    expect(lowered and not plain & lowered, f"under tf32, products still run as {plain & lowered}")
    return "no product of the backward pass stays in float32"


def replays(bench: Bench) -> str:
    model = bench.save(models.Graphed())

    def graphed(*options: str) -> dict[str, Any]:
        return bench.comparison(model, "--inputs", "f32[8,8]", "--variants", "cuda-graph", *options)

    sound_variants(graphed("--backward"))
    for method in ("forked", "counted"):
        comparison = graphed("--method", method)
        variant = by_name(comparison)["cuda-graph"]
        is_noticed = variant["results_differ"] or variant["problem"]
        expect(is_noticed and not comparison["winner"], f"{method}'s graph passes for sound")
    return "sound with backward, and not with a fork or a counter on the host"
