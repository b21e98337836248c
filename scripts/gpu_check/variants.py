"""What a comparison's JSON must say on a GPU."""

from typing import Any

from gpu_check import expect

NAMES = "default,no-fusion,fp16,autocast,tf32,cuda-graph,frozen+cuda-graph"


def check(comparison: dict[str, Any], has_tf32: bool) -> str:
    found = {variant["name"]: variant for variant in comparison["variants"]}
    for name in NAMES.split(","):
        expect(not found[name]["problem"], f"{name} did not run: {found[name]['problem']}")
        expect(found[name]["steady_ns"], f"{name} was not timed")
        error = found[name]["largest_error"]
        expect(isinstance(error, float) and error < 0.05, f"{name}'s largest error is {error}")
        expect(found[name]["peak_bytes"], f"{name} has no peak memory")
    default = found["default"]
    expect(default["launches"] < found["no-fusion"]["launches"], "fusion saved no launch")
    expect(default["tensor_core_share"] == 0, "float32 ran on tensor cores without tf32")
    for name in ["fp16", "autocast", *(["tf32"] if has_tf32 else [])]:
        expect(found[name]["tensor_core_share"] > 0, f"{name} used no tensor cores")
    for name in ("cuda-graph", "frozen+cuda-graph"):
        expect(found[name]["steady_ns"]["high"] < default["steady_ns"]["low"], f"{name} saved no time")
    return ", ".join(f"{name} {each['speed_up']['median']:.2f}×" for name, each in found.items())
