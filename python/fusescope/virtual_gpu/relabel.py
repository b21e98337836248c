"""The GPU's plans for a program that keeps its tensors on the CPU, or on the meta device.

Each of Dynamo's graphs is compiled for the virtual GPU, and run there. Its inputs become CUDA tensors over
the same memory, and its results go back to the CPU. Neither is a copy that the timeline shows.
"""

import contextlib
import copy
import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch._subclasses.fake_tensor import DataDependentOutputException, DynamicOutputShapeException
from torch.utils._device import _device_constructors
from torch.utils._pytree import tree_leaves, tree_map_only

from fusescope.virtual_gpu import driver
from fusescope.watch import Watch

GPU = torch.device("cuda:0")
NOTICE = (
    "This program keeps its tensors off the GPU, so only its compiled graphs ran on the virtual one. Its "
    "eager code, such as an optimizer's step, launched nothing, and random numbers in the graphs are the "
    "GPU's. Move the model with .cuda() to preview all of it."
)


@contextlib.contextmanager
def unprofiled() -> Iterator[None]:
    torch.autograd._enable_record_function(False)
    try:
        yield
    finally:
        torch.autograd._enable_record_function(True)


@unprofiled()
def moved(tensor: Any, device: Any) -> Any:
    if "meta" in (tensor.device.type, device.type):
        return torch.empty_strided(tensor.size(), tensor.stride(), dtype=tensor.dtype, device=device)
    held = tensor.untyped_storage()
    storage = torch._C._construct_storage_from_data_pointer(
        driver.contents(held.data_ptr()), device, held.nbytes()
    )
    storage.held = held
    # The GPU's own memory is reused by CUDA graphs, and missing in a forked child.
    if driver.contents(held.data_ptr()) != held.data_ptr() and device.type == "cpu":
        storage = storage.clone()
    empty = torch.empty(0, dtype=tensor.dtype, device=device)
    return empty.set_(storage, tensor.storage_offset(), tensor.size(), tensor.stride())


class Move(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, tensor: Any, device: Any) -> Any:
        context.source = tensor.device
        context.set_materialize_grads(False)
        return moved(tensor, device)

    @staticmethod
    def backward(context: Any, gradient: Any) -> Any:
        return None if gradient is None else move(gradient, context.source), None


def move(tensor: Any, device: Any) -> Any:
    return (
        Move.apply(tensor, device)
        if tensor.requires_grad and torch.is_grad_enabled()
        else moved(tensor, device)
    )


def tensors_of(node: Any) -> list[Any]:
    return [each for each in tree_leaves(node.meta.get("example_value")) if isinstance(each, torch.Tensor)]


def is_number(placeholder: Any) -> bool:
    """Dynamo passes a float that varies as a tensor on the host."""
    return getattr(placeholder.meta.get("grapharg"), "pass_arg_as_tensor", False)


def twin_on_gpu(module: Any) -> Any:
    # Dynamo makes attributes of tensors that never move, such as an optimizer's state.
    kept = [*module.parameters(), *module.buffers()]
    if torch.is_grad_enabled() and any(each.requires_grad for each in kept):
        raise NotImplementedError("its weights are no inputs of its graph")
    aliases = {id(each): moved(each, GPU) for each in kept}
    aliases.update({id(each): torch.nn.Parameter(aliases[id(each)], False) for each in module.parameters()})
    twin = copy.deepcopy(module, aliases)
    for each in twin.modules():
        if not isinstance(each, torch.fx.GraphModule):
            continue
        for node in each.graph.nodes:
            node.args, node.kwargs = torch.fx.node.map_aggregate(
                (node.args, node.kwargs),
                lambda a: (
                    GPU if isinstance(a, torch.device) else "cuda" if isinstance(a, str) and a == "cpu" else a
                ),
            )
            if node.target is torch.amp._enter_autocast and node.args[1] is None:
                node.update_arg(1, torch.get_autocast_dtype("cpu"))
            elif node.op == "call_method" and node.target == "cpu":
                node.target = "cuda"
            elif node.op == "call_function" and node.target in _device_constructors():
                node.update_kwarg("device", GPU)
        each.recompile()
    return twin


def fake_on_gpu(value: Any) -> Any:
    # In Dynamo's own fake mode, sizes keep their symbols.
    with torch._guards.TracingContext.get().fake_mode:
        fake = torch.empty_strided(value.size(), value.stride(), dtype=value.dtype, device=GPU)
        fake.requires_grad_(value.requires_grad)
        # A result of earlier ops may be changed in place, which a leaf may not.
        return fake if value.is_leaf else fake.clone()


def autocast_as_on_cpu() -> Any:
    is_mixed = torch.is_autocast_enabled("cpu")
    return torch.autocast("cuda", torch.get_autocast_dtype("cpu")) if is_mixed else contextlib.nullcontext()


class Relabel:
    def __init__(self, watch: Watch) -> None:
        self.watch = watch
        self.is_on = False
        self._has_begun = False
        self._computes_all = driver.computes_all()
        # On a GPU an optimizer's default is its foreach form, which gives the same numbers on the CPU.
        watch.wrap(
            "The GPU's plan",
            lambda original: [*original(), "cpu"],
            "torch.optim.optimizer:_get_foreach_kernels_supported_devices",
        )
        watch.replace(
            "The GPU's plan",
            lambda original: functools.partialmethod(
                lambda *args, **kwargs: self.compile(original, *args, **kwargs)
            ),
            "torch:_TorchCompileInductorWrapper.__call__",
        )

    def compile(
        self, original: Callable[..., Any], backend: Any, module: Any, inputs: list[Any], **options: Any
    ) -> Any:
        if self.watch.is_checking and self._has_begun:
            return self.compile_again(original, backend, module, inputs)
        if self.watch.is_paused:
            return original(backend, module, inputs, **options)
        devices = {each.device.type for node in module.graph.nodes for each in tensors_of(node)}
        # In a program that uses the GPU, what is on the CPU is meant to be there.
        uses_gpu = (
            not self._has_begun and torch.cuda.is_initialized() and torch.cuda.max_memory_allocated() > 0
        )
        plan = self.watch.current_plan()
        if not self.is_on or not plan or uses_gpu or not devices or devices - {"cpu", "meta"}:
            return original(backend, module, inputs, **options)
        self.begin()
        placeholders = module.graph.find_nodes(op="placeholder")
        moves = [bool(tensors_of(node)) and not is_number(node) for node in placeholders]
        try:
            examples = [node.meta["example_value"] for node in placeholders]
            fakes = [
                fake_on_gpu(example) if is_moved else real if is_number(node) else example
                for node, example, real, is_moved in zip(placeholders, examples, inputs, moves, strict=True)
            ]
            with autocast_as_on_cpu():
                compiled = original(backend, twin_on_gpu(module), fakes, **options)
        except (torch._dynamo.exc.RestartAnalysis, DataDependentOutputException, DynamicOutputShapeException):
            raise  # Dynamo handles these, on any device.
        except Exception as error:
            self.give_up(plan.id, error)
            return module.forward
        home = torch.device("meta" if "meta" in devices else "cpu")
        ways = [lambda *arguments: self.run(compiled, arguments, moves, home)]

        def run_or_give_up(*arguments: Any) -> Any:
            """A custom op may have a kernel for the CPU only, which shows in the first call."""
            try:
                results = ways[0](*arguments)
            except Exception as error:
                results = module.forward(*arguments)  # If this raises too, the fault is the program's own.
                self.give_up(plan.id, error)
                ways[0] = module.forward
            return results

        return run_or_give_up

    def compile_again(
        self, original: Callable[..., Any], backend: Any, module: Any, inputs: list[Any]
    ) -> Any:
        """For a check, which has real inputs and no Dynamo."""
        moves = [isinstance(each, torch.Tensor) and each.is_cpu for each in inputs]
        twins = [move(each, GPU) if is_moved else each for each, is_moved in zip(inputs, moves, strict=True)]
        with autocast_as_on_cpu():
            compiled = original(backend, twin_on_gpu(module), twins)
        return lambda *arguments: self.run(compiled, arguments, moves, torch.device("cpu"))

    def begin(self) -> None:
        self._has_begun = True
        driver.load_values()
        self.watch.log.warn(NOTICE)
        torch.cuda.init()
        torch.backends.cudnn.allow_tf32 = False  # The program expects the CPU's precision.

    def give_up(self, plan: int, error: Exception) -> None:
        cause = getattr(error, "inner_exception", error)
        why = f"{type(cause).__name__}: {cause}".splitlines()[0]
        self.watch.log.warn(
            f"Plan {plan} cannot run on a GPU. It ran on the CPU, so its launches are missing. {why}"
        )

    def run(self, compiled: Any, arguments: Any, moves: list[bool], home: Any) -> Any:
        driver.compute_all(self._computes_all and home.type != "meta")
        twins = [
            move(each, GPU) if is_moved else each for each, is_moved in zip(arguments, moves, strict=True)
        ]
        watched = [
            (each, twin, twin._version, twin.grad_fn)
            for each, twin, is_moved in zip(arguments, twins, moves, strict=True)
            if is_moved and not twin.is_inference()
        ]
        results = compiled(*twins)
        for each, twin, version, history in watched:  # Autograd must hear of what was changed in place.
            if twin.grad_fn is not history:
                each.copy_(move(twin, home))
            elif twin._version != version:
                torch.autograd.graph.increment_version(each)
        return tree_map_only(torch.Tensor, lambda each: move(each, home) if each.is_cuda else each, results)
