"""A reproducer written by Fusescope. It needs only PyTorch.

It runs fusion groups on made-up values, fused and op by op, and compares the results. With no GPU the
fused side is NNC's CPU evaluator, which shares the CUDA kernels' lowering.

Exit status: 0 the results agree, 1 they differ or guards still fail, 2 nothing could be compared.
"""

import contextlib
import copy  # model
import functools  # model
import json  # noqa: F401  # model
import os
import re
import sys
import tempfile
import time  # model
import traceback
import warnings
from pathlib import Path  # model
from typing import Any, Callable, Iterator

import torch
from torch.jit._fuser import set_fusion_strategy  # PyTorch 2.16 has no public name for it.
from torch.jit._serialization import load  # model

# Each of these lines is replaced by the modules that it needs, so their order matters.
# isort: off
from fusescope.checks.results import (
    Results,
    copied,
    differences,
    losses_in,
    outputs_in,
    reachable,
    uneven_like,
)
from fusescope.checks.reference import Reference, under  # model
from fusescope.model import Inputs, Recipe  # model

# isort: on

SESSION: dict[str, Any] = {}

DEVICE = "cuda:0" if SESSION["for_gpu"] and torch.cuda.is_available() else "cpu"
HALVES = (torch.float16, torch.bfloat16)
# The values that showed a mismatch came from inside the model, so several kinds are tried.
VALUES: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
    "normal": lambda values: values,
    "large": lambda values: values * 1000,
    "small": lambda values: values / 1000,
    "whole and half": lambda values: (values * 4).round() / 2,
    "partly infinite or NaN": lambda values: values / values.round() * values.trunc().clamp(max=1) ** 0.5,
}


def allow_fusion_on_cpu() -> None:
    torch._C._jit_override_can_fuse_on_cpu(True)
    torch._C._jit_set_te_must_use_llvm_cpu(False)


def made_up(kind: Any, generator: torch.Generator, change: Callable = VALUES["normal"]) -> Any:
    """A value of this type: a number, or a tensor with its sizes and strides."""
    if not isinstance(kind, torch.TensorType):
        return {"float": 2.5, "int": 2, "bool": True}[str(kind)]
    sizes = kind.sizes()
    strides = kind.strides() or torch.empty(sizes, device="meta").stride()
    length = torch.empty_strided(sizes, strides, dtype=torch.uint8, device="meta").untyped_storage().nbytes()
    values = torch.empty(length, dtype=kind.dtype())
    if values.is_floating_point():
        values = change(values.normal_(generator=generator))
    else:
        values.random_(0, 2 if values.dtype == torch.bool else 10, generator=generator)
    return values.to(DEVICE).as_strided(sizes, strides)


def values_of(graph: Any) -> list[Any]:
    return [*graph.inputs(), *(output for node in graph.nodes() for output in node.outputs())]


def place(graph: Any, device: str) -> Any:
    """Moves the graph's types to a device."""
    for value in values_of(graph):
        if isinstance(value.type(), torch.TensorType):
            value.setType(value.type().with_device(torch.device(device)))
        elif str(value.type()) == "Device" and value.node().kind() == "prim::Constant":
            value.node().s_("value", device)
    return graph


def parse(text: str) -> Any:
    """Tensor constants, such as a frozen model's weights, get made-up values."""
    text = re.sub(r"(\*[^()]*), strides=\[.*?\]", r"\1", text)  # PyTorch prints these but cannot read them.
    graph = torch._C.parse_ir(re.sub(r"device=cuda(:\d+)?", "device=cpu", text), parse_tensor_constants=True)
    generator = torch.Generator().manual_seed(0)
    for node in graph.findAllNodes("prim::Constant"):
        if isinstance(node.output().type(), torch.TensorType):
            value = node.t("value")
            node.t_(
                "value", made_up(node.output().type(), generator) if value.numel() > 1 else value.to(DEVICE)
            )
    return place(graph, DEVICE)


def alone(subgraph: Any, like: Any = None) -> Any:
    """A graph that is one fusion group, with the attributes of the node `like`."""
    graph = torch._C.Graph()
    inputs = [graph.addInput().setType(value.type()) for value in subgraph.inputs()]
    group = graph.appendNode(graph.create("prim::TensorExprGroup", inputs, len(list(subgraph.outputs()))))
    if like is not None:
        group.copyAttributes(like)
    group.g_("Subgraph", subgraph)
    for output in group.outputs():
        graph.registerOutput(output)
    return graph


def fuse(graph: Any, dynamic: bool, arguments: tuple) -> tuple[Callable, Any]:
    """The graph as a fused function, and the graph that this runs."""
    if not dynamic:
        plan = alone(graph.copy())
        return lambda *given: torch._C._jit_interpret_graph(plan, given), plan.copy()
    # Only the executor can give a group symbolic sizes.
    set_fusion_strategy([("DYNAMIC", 1)])
    whole = graph.copy()
    if len(list(whole.outputs())) > 1:
        whole.makeMultiOutputIntoTuple()
    function = torch._C._create_function_from_graph("group", whole)
    for _ in range(3):
        function(*arguments)
    return function, torch.jit.last_executed_optimized_graph()


def is_half(value: Any) -> bool:
    return isinstance(value.type(), torch.TensorType) and value.type().dtype() in HALVES


def fuse_in_float32(graph: Any, dynamic: bool, arguments: tuple) -> Callable:
    """The evaluator lacks half-precision functions, and a kernel too computes in float32."""

    def widen(value: Any) -> Any:
        if not isinstance(value, torch.Tensor) or value.dtype not in HALVES:
            return value
        return (
            value.new_empty(0).set_(value.untyped_storage()).float().as_strided(value.shape, value.stride())
        )

    wide = graph.copy()
    for value in filter(is_half, values_of(wide)):
        value.setType(value.type().with_dtype(torch.float32))
        if value.node().kind() == "prim::Constant":
            value.node().t_("value", widen(value.node().t("value")))
    function = fuse(wide, dynamic, tuple(map(widen, arguments)))[0]

    def fused(*given: Any) -> Any:
        results = outputs_in(function(*map(widen, given))).values()
        narrow = [
            result.to(output.type().dtype()) for result, output in zip(results, graph.outputs(), strict=True)
        ]
        return narrow if len(narrow) > 1 else narrow[0]

    return fused


@contextlib.contextmanager
def jit_log(option: str) -> Iterator[list[str]]:
    """Afterwards the list holds what PyTorch logged, which it writes only to standard error."""
    logged: list[str] = []
    with tempfile.TemporaryFile() as log:
        errors = os.dup(2)
        os.dup2(log.fileno(), 2)
        torch._C._jit_set_logging_option(option)
        try:
            yield logged
        finally:
            torch._C._jit_set_logging_option("")
            os.dup2(errors, 2)
            os.close(errors)
        log.seek(0)
        logged.append(log.read().decode(errors="replace"))


def cuda_source(node: Any) -> str:
    """NNC logs a kernel's source before it asks for a GPU. Empty in a CPU-only PyTorch."""
    graph = alone(place(node.g("Subgraph").copy(), "cuda:0"), node)
    for value in graph.inputs():
        value.setType(torch.NoneType.get())
    # It raises, since there is no driver, or since the kernel was built and refuses these arguments.
    with jit_log(">>cuda_codegen") as logged, contextlib.suppress(Exception):
        torch._C._jit_interpret_graph(graph, tuple(None for _ in graph.inputs()))
    text = re.sub(r"(?m)^\[\w+ cuda_codegen\.cpp:\d+\] ?", "", logged[0])
    found = re.search(r'extern "C" __global__.*?(?=gpu_block_extents)', text, re.DOTALL)
    return found[0].strip() if found else ""


def nameless(kernel: str) -> list[str]:
    """A kernel's tokens, with the names that come from a graph's values numbered in order."""
    numbers: dict[str, str] = {}
    return [
        numbers.setdefault(token, f"${len(numbers)}")
        if re.match(r"(fused|const|aten)_|[tv]", token)
        else token
        for token in re.findall(r"[\w.]+\(?|\S", kernel)
    ]


def run_group(group: dict[str, Any]) -> bool | None:
    """Whether its fused results differ; None if it could not be fused."""
    print(f"\nFusion group {group['number']}")
    graph = parse(group["graph"])

    def arguments(change: Callable) -> tuple:
        generator = torch.Generator().manual_seed(group["seed"])
        return tuple(made_up(value.type(), generator, change) for value in graph.inputs())

    fused, plan = fuse(graph, group["dynamic"], arguments(VALUES["normal"]))
    node = plan.findNode("prim::TensorExprGroup")
    if DEVICE == "cpu" and any(map(is_half, values_of(graph))):
        print("Half precision is widened to float32 inside the group.")
        fused = fuse_in_float32(graph, group["dynamic"], arguments(VALUES["normal"]))
    elif node is None:
        print(f"The executor did not fuse it on {DEVICE}.")
        return None
    if node is None:
        print("Its kernel, in half precision with dynamic shapes, can be built only on a GPU.")
    elif SESSION["for_gpu"] and (source := cuda_source(node)):
        print(source)
        if group["kernel"]:
            same = nameless(source) == nameless(group["kernel"])
            print(f"This is {'the same' if same else 'not the same'} kernel as the one that was recorded.")
    if group["recorded"]:
        print("Recorded in the model:", group["recorded"])
    precision = next((each.type().dtype() for each in values_of(graph) if is_half(each)), torch.float64)
    for kind, change in VALUES.items():
        actual = Results(outputs_in(fused(*arguments(change))))
        reference = Results(outputs_in(torch._C._jit_interpret_graph(graph.copy(), arguments(change))))
        for found in differences(actual, reference, precision, other="unfused"):
            print(
                f"MISMATCH between fused and op by op, on {kind} values. {found.name}: "
                f"{found.judgement.words}"
            )
            return True
        print(f"Fused and op by op agree on {kind} values.")
        if not group["recorded"]:
            break
    return False


def run_groups() -> int:
    if DEVICE == "cpu":
        allow_fusion_on_cpu()
    print("Groups run fused", "in NNC's CPU evaluator." if DEVICE == "cpu" else "on the GPU.")
    if SESSION["redacted"]:
        print("Constants that were redacted have stand-in values.")
    results = [run_group(group) for group in SESSION["groups"]]
    return 1 if True in results else 0 if False in results else 2


# model {
HERE = Path(__file__).resolve().parent

RECIPE = Recipe(SESSION["recipe"])
GUARD_FINDINGS = {"guard-failure", "specializations-exhausted"}.intersection(SESSION.get("findings", []))


def load_models(path: Path) -> list[Any]:
    """Two copies, with the session's settings. Those come last, since freezing needs the optimizer."""
    for library in filter(None, SESSION["libraries"].split(":")):
        torch.ops.load_library(library if Path(library).exists() else str(HERE / Path(library).name))
    models = [RECIPE.run("model", model=load(path, map_location=DEVICE))["model"] for _ in range(2)]
    if SESSION["strategy"]:
        set_fusion_strategy(SESSION["strategy"])
    torch._C._jit_set_num_profiled_runs(SESSION["profiled_runs"])
    RECIPE.run("process")
    # The CPU may stand in for the GPU, and must then fuse no more than that would.
    torch._C._jit_set_texpr_fuser_enabled(torch._C._jit_can_fuse_on_gpu())
    return models


def inputs_of(model: Any) -> Inputs:
    def examples() -> Any:
        getter = getattr(model, f"get_all_bundled_inputs_for_{SESSION['method']}", None)
        return (getter or model.get_all_bundled_inputs)()[0]

    return Inputs(
        DEVICE, RECIPE.adapted, examples, {path: HERE / name for path, name in SESSION["files"].items()}
    )


def call(model: Any, arguments: Any, number: int, modes: list[Any]) -> tuple[Results, float]:
    """What it leaves behind, and the seconds that it took."""
    seed = (SESSION["seed"] + number) % 2**64
    positional, named = inputs_of(model).make(arguments, seed)
    given = {
        name: each
        for name, each in reachable({"input": [*positional, *named.values()]})
        if torch.is_tensor(each)
    }
    tracked = {
        name: each for name, each in (given | dict(model.named_parameters())).items() if each.requires_grad
    }
    for tensor in tracked.values():
        tensor.grad = None
    method = getattr(model, SESSION["method"])
    if caller := RECIPE.caller(DEVICE):
        method = functools.partial(caller, method)
    torch.manual_seed(seed)
    start = time.perf_counter()
    with torch.set_grad_enabled(SESSION["backward"] or SESSION["grad_mode"]), under(modes):
        result = method(*positional, **named)
        if SESSION["backward"] and (losses := losses_in(result)):
            torch.autograd.backward(losses, list(map(uneven_like, losses)))
    if DEVICE != "cpu":
        torch.cuda.synchronize()
    seconds = time.perf_counter() - start
    gradients = {
        f"the gradient of {name}": copied(torch.zeros_like(each) if each.grad is None else each.grad)
        for name, each in tracked.items()
        if SESSION["backward"]
    }
    state = {name: copied(each) for name, each in (given | dict(model.named_buffers())).items()}
    return Results(outputs_in(result), gradients, state), seconds


def mismatch_in(actual: Results, plain: Any, arguments: Any, number: int) -> str:
    """The first run is on `plain` itself, whose state moves on. Any other is on a copy from before."""
    models, before = [plain], copy.deepcopy(plain)

    def unoptimized(modes: list[Any]) -> Results:
        with torch.jit.optimized_execution(False):
            return call(models.pop() if models else copy.deepcopy(before), arguments, number, modes)[0]

    return Reference(unoptimized, DEVICE != "cpu", "unoptimized").judge(actual).in_words()


def run_model(path: Path) -> int:
    """Makes the session's calls, on one copy of the model that is optimized and one that is not."""
    if DEVICE == "cpu" and SESSION["for_gpu"] and (SESSION["differed"] or GUARD_FINDINGS):
        allow_fusion_on_cpu()
        print("Groups run fused in NNC's CPU evaluator, so the times mean nothing.")
    else:
        print("The model runs on the", "CPU, where nothing fuses." if DEVICE == "cpu" else "GPU.")
    model, plain = load_models(path)
    status = 0
    for number, arguments in enumerate((each for count, each in SESSION["calls"] for _ in range(count)), 1):
        with (
            jit_log("profiling_graph_executor_impl") as logged,
            torch.autograd.profiler.profile(enabled=bool(GUARD_FINDINGS)) as profile,
        ):
            actual, seconds = call(model, arguments, number, [])
        fell_back = GUARD_FINDINGS and any(
            each.name == "fallback_function" for each in profile.function_events
        )
        words = mismatch_in(actual, plain, arguments, number)
        verdict = (
            f"MISMATCH with the unoptimized model. {words}" if words else "Agrees with the unoptimized model."
        )
        compiled = f"graphs compiled: {logged[0].count('Optimized Graph:')}"
        print(
            f"Call {number}: {seconds * 1000:.3g} ms, {compiled}. "
            f"{'A guard failed. ' if fell_back else ''}{verdict}"
        )
        status = 1 if words or fell_back else status
    return status


# } model
def main() -> int:
    warnings.simplefilter("ignore")
    print(f"PyTorch {torch.__version__}; recorded with {SESSION['torch']}.")
    # model {
    model = Path(sys.argv[1]) if sys.argv[1:] else HERE / "model.pt"
    if "calls" in SESSION and model.is_file():
        return run_model(model)
    if "calls" in SESSION:
        print(f"There is no {model}. To replay the session's calls: python repro.py MODEL")
    elif sys.argv[1:]:
        print("This script holds no calls to make on a model.")
    if sys.argv[1:] or not SESSION["groups"]:
        return 2
    # } model
    return run_groups()


if __name__ == "__main__":
    try:
        sys.exit(main())
    except Exception:  # Python's own status would be 1, which here means a mismatch.
        traceback.print_exc()
        sys.exit(2)
