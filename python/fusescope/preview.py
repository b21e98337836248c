"""Inductor's plan for a GPU, made while the model runs on the CPU.

Each of Dynamo's graphs is copied, given fake inputs on cuda:0, and compiled as far as the generated source.
The few questions that the compiler asks of a GPU on the way are answered from a table. The model then runs
the original graph, op by op.
"""

import contextlib
import copy
import ctypes
import types
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from torch.utils._pytree import tree_map_only

from fusescope import marks
from fusescope.hooks import resolve
from fusescope.watch import Watch

GPU = torch.device("cuda:0")
CPU = torch.device("cpu")
# For a typical GPU of each architecture: its multiprocessors, and the threads that each can hold.
GPUS = {
    70: (80, 2048),
    75: (40, 1024),
    80: (108, 2048),
    86: (72, 1536),
    89: (58, 1536),
    90: (132, 2048),
    100: (148, 2048),
    120: (170, 1536),
}
# Everything that is chosen by timing, or that needs a driver.
UNTIMED = {
    "max_autotune": False,
    "max_autotune_gemm": False,
    "max_autotune_pointwise": False,
    "coordinate_descent_tuning": False,
    "shape_padding": False,
    "triton.cudagraphs": False,
}
# Inductor's workers would have nothing to build, and their start would slow the calls that follow.
NO_WORKERS = {"compile_threads": 1}


def capability_of(architecture: str) -> int:
    return int(architecture.removeprefix("sm_").rstrip("af"))


def native(library: str) -> ctypes.CDLL:
    return ctypes.CDLL(str(Path(torch.__file__).parent / "lib" / library))


@contextlib.contextmanager
def no_primary_context() -> Iterator[None]:
    """Autograd asks CUDAHooks::hasPrimaryContext, which throws with no driver. Make it ask isAvailable
    instead.

    That function is not exported, so the hooks get a copy of their virtual table for a while. By
    AcceleratorHooksInterface.h its slots are two destructors, isBuilt, isAvailable and hasPrimaryContext.
    """
    header, available, has_context = 2, 3, 4
    declarations = (
        Path(torch.__file__).parent / "include/ATen/detail/AcceleratorHooksInterface.h"
    ).read_text()
    order = [
        line.split("(")[0].split()[-1] for line in declarations.splitlines() if line.startswith("  virtual ")
    ]
    if order[1:4] != ["isBuilt", "isAvailable", "hasPrimaryContext"]:
        raise RuntimeError("its CUDA hooks are not as expected")
    get_hooks = native("libtorch_cpu.so")._ZN2at6detail12getCUDAHooksEv
    get_hooks.restype = ctypes.c_void_p
    pointer = ctypes.c_size_t.from_address(get_hooks())
    original, word = pointer.value, ctypes.sizeof(ctypes.c_size_t)
    table = (ctypes.c_size_t * 96).from_buffer_copy(ctypes.string_at(original - header * word, 96 * word))
    table[header + has_context] = table[header + available]
    pointer.value = ctypes.addressof(table) + header * word
    try:
        yield
    finally:
        pointer.value = original


@contextlib.contextmanager
def idle_device_guard() -> Iterator[None]:
    """Before PyTorch 2.9, an op on a fake CUDA tensor selects the real device.

    The CPU's guard does nothing.
    """
    registry = (ctypes.c_size_t * 2).in_dll(native("libc10.so"), "_ZN3c104impl26device_guard_impl_registryE")
    original, registry[1] = registry[1], registry[0]
    try:
        yield
    finally:
        registry[1] = original


def attention(
    query: Any,
    key: Any,
    value: Any,
    attn_mask: Any = None,
    dropout_p: float = 0,
    is_causal: bool = False,
    **options: Any,
) -> Any:
    """With no driver PyTorch picks unfused attention. These are its rules for a GPU, in outline."""
    aten, scale = torch.ops.aten, options.get("scale")
    can_fuse = query.dim() == 4 and query.dtype != torch.float64 and query.size(-1) % 8 == 0
    if can_fuse and query.dtype != torch.float32 and attn_mask is None and query.size(-1) <= 256:
        return aten._scaled_dot_product_flash_attention(query, key, value, dropout_p, is_causal, scale=scale)[
            0
        ]
    if not can_fuse or options.get("enable_gqa"):
        arguments = query, key, value, attn_mask, dropout_p, is_causal
        return aten.scaled_dot_product_attention.default._op_dk(
            torch._C.DispatchKey.CompositeImplicitAutograd, *arguments, **options
        )
    if attn_mask is not None:
        if attn_mask.dtype == torch.bool:
            attn_mask = torch.where(attn_mask, 0.0, -torch.inf).to(query.dtype)
        attn_mask = attn_mask.expand(*query.shape[:3], key.size(2))
    needs_grad = torch.is_grad_enabled() and any(each.requires_grad for each in (query, key, value))
    return aten._scaled_dot_product_efficient_attention(
        query, key, value, attn_mask, needs_grad, dropout_p, is_causal, scale=scale
    )[0]


class OnHost(torch.overrides.TorchFunctionMode):
    """Constant folding makes real tensors of one element."""

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        args, kwargs = tree_map_only(torch.device, lambda _: CPU, (args, kwargs or {}))
        return function(*args, **kwargs)


class Preview:
    def __init__(self, watch: Watch, architecture: str) -> None:
        self.watch, self.capability = watch, capability_of(architecture)
        self.on_host: Callable[[Any], bool] = lambda tensor: False
        self.has_backward = hasattr(torch._functorch.config, "force_non_lazy_backward_lowering")
        self.is_on = False
        watch.wrap("The GPU's plan", self.compile, "torch:_TorchCompileInductorWrapper.__call__")

    def compile(
        self, original: Callable[..., Any], backend: Any, module: Any, inputs: list[Any], **options: Any
    ) -> Any:
        from torch._inductor.compile_fx import compile_fx

        if not self.is_on:
            return original(backend, module, inputs, **options)
        plan = self.watch.current_plan()
        if not plan:
            return module.forward
        self.warn_of_unknowns(backend.config)
        try:
            twin, fakes = self.move_to_gpu(module, inputs)
            with self.pretending():
                compile_fx(twin, fakes, config_patches={**backend.config, **UNTIMED, **NO_WORKERS})
        except torch._dynamo.exc.RestartAnalysis:
            raise
        except Exception as error:
            cause = getattr(error, "inner_exception", error)
            why = f"{type(cause).__name__}: {cause}".splitlines()[0]
            self.watch.log.warn(f"Plan {plan.id} could not be compiled for a GPU, and has no groups. {why}")
        return marks.op_by_op(module, plan)

    def warn_of_unknowns(self, config: dict[str, Any]) -> None:
        if config.get("max_autotune"):
            self.watch.log.warn(
                "Preview cannot know what autotuning would choose. These are the default mode's kernels."
            )
        if config.get("triton.cudagraphs"):
            self.watch.log.warn("Preview cannot know whether CUDA graphs would be used.")

    def move_to_gpu(self, module: Any, inputs: list[Any]) -> tuple[Any, list[Any]]:
        twin = copy.deepcopy(module)
        for each in twin.modules():
            if isinstance(each, torch.fx.GraphModule):
                for node in each.graph.nodes:  # Dynamo traces device=x.device as a constant.
                    node.args, node.kwargs = torch.fx.node.map_aggregate(
                        (node.args, node.kwargs), lambda a: GPU if isinstance(a, torch.device) else a
                    )
                each.recompile()
        fakes = []
        for node, real in zip(module.graph.find_nodes(op="placeholder"), inputs, strict=True):
            value = node.meta["example_value"]
            is_number = getattr(node.meta.get("grapharg"), "pass_arg_as_tensor", False)
            if isinstance(value, torch.Tensor) and not is_number and not self.on_host(real):
                if value.requires_grad and torch.is_grad_enabled() and not self.has_backward:
                    self.watch.log.warn(
                        f"On PyTorch {torch.__version__}, preview plans the forward pass alone, "
                        "as for inference."
                    )
                # In Dynamo's own fake mode, sizes keep their symbols.
                with torch._guards.TracingContext.get().fake_mode, self.device_guard():
                    fake = torch.empty_strided(value.size(), value.stride(), dtype=value.dtype, device=GPU)
                    # A result of earlier ops may be changed in place, which a leaf may not.
                    fake.requires_grad_(value.requires_grad and self.has_backward)
                    with (
                        no_primary_context()
                        if fake.requires_grad and not value.is_leaf
                        else contextlib.nullcontext()
                    ):
                        value = fake.clone() if fake.requires_grad and not value.is_leaf else fake
            fakes.append(real if is_number else value)
        return twin, fakes

    def device_guard(self) -> contextlib.AbstractContextManager[None]:
        return (
            contextlib.nullcontext()
            if hasattr(torch._C, "_ensureCUDADeviceGuardSet")
            else idle_device_guard()
        )

    def device_properties(self, *_: Any) -> Any:
        count, threads = GPUS[max((each for each in GPUS if each <= self.capability), default=70)]
        return types.SimpleNamespace(
            name=f"sm_{self.capability}",
            major=self.capability // 10,
            minor=self.capability % 10,
            multi_processor_count=count,
            max_threads_per_multi_processor=threads,
            regs_per_multiprocessor=65536,
            max_threads_per_block=1024,
            warp_size=32,
        )

    @contextlib.contextmanager
    def pretending(self) -> Iterator[None]:
        import triton
        from torch._inductor.fx_passes.joint_graph import UniformValueConstantFolder

        def generate_only(graph: Any) -> Any:
            graph.codegen()
            graph.cache_key, graph.cache_path, graph.cache_linemap = "", "", []
            return types.SimpleNamespace(call=lambda arguments: None)

        def fold_on_host(folder: Any, fold: Any = UniformValueConstantFolder.run) -> Any:
            with OnHost():
                return fold(folder)

        target = triton.backends.compiler.GPUTarget("cuda", self.capability, 32)
        interface = "torch._dynamo.device_interface:CudaInterface"
        answers = {
            "torch.cuda:get_device_properties": self.device_properties,
            f"{interface}.get_device_properties": staticmethod(self.device_properties),
            f"{interface}.is_bf16_supported": staticmethod(lambda *_, **__: self.capability >= 80),
            "torch._inductor.scheduler:has_triton": lambda: True,
            "torch.utils._triton:triton_backend": lambda: triton.compiler.make_backend(target),
            "torch._inductor.graph:GraphLowering.compile_to_module": generate_only,
            "torch._inductor.fx_passes.joint_graph:UniformValueConstantFolder.run": fold_on_host,
        }
        with contextlib.ExitStack() as stack:
            stack.enter_context(self.device_guard())
            library = stack.enter_context(torch.library._scoped_library("aten", "IMPL"))
            library.impl("scaled_dot_product_attention", attention, "AutogradCUDA")
            for name, answer in answers.items():
                with contextlib.suppress(ImportError, AttributeError):  # This version does not ask that.
                    stack.enter_context(mock.patch.object(*resolve(name), answer))
            if self.has_backward and torch.is_grad_enabled():
                stack.enter_context(no_primary_context())
                stack.enter_context(torch._functorch.config.patch(force_non_lazy_backward_lowering=True))
            yield
