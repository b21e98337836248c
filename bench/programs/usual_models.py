"""Steps of well-known models at usual sizes, with random weights: usual_models.py NAME [TRACE LOCK]

With TRACE it saves torch.profiler's trace of a few settled steps. Several of these programs may warm up side
by side: they share the file LOCK until then, and each holds it alone while it is timed.
"""

import fcntl
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

WARM_UP, TIMED = 4, 3
#: Returns a model, and a function that runs it to a loss or a result.
Builder = Callable[[], tuple[Any, Callable[[Any], Any]]]


def images(name: str, batch: int, memory_format: Any = torch.contiguous_format) -> Builder:
    def build() -> Any:
        import timm

        x = torch.randn(batch, 3, 224, 224).contiguous(memory_format=memory_format)
        labels = torch.randint(1000, (batch,))
        model = timm.create_model(name).to(memory_format=memory_format)  # type: ignore[call-overload]
        return model, lambda run: torch.nn.functional.cross_entropy(run(x), labels)

    return build


def text(kind: str, batch: int, length: int, **settings: Any) -> Builder:
    def build() -> Any:
        import transformers

        config = transformers.AutoConfig.for_model(kind, use_cache=False, **settings)
        task = transformers.AutoModelForMaskedLM if kind == "bert" else transformers.AutoModelForCausalLM
        tokens = torch.randint(config.vocab_size, (batch, length))
        return task.from_config(config), lambda run: run(input_ids=tokens, labels=tokens).loss

    return build


def recurrent() -> Any:
    x = torch.randn(100, 64, 512)
    return torch.nn.LSTM(512, 1024, num_layers=2), lambda run: run(x)[0].square().mean()


@dataclass(frozen=True)
class Workload:
    build: Builder
    #: float32, tf32, autocast (to bfloat16), float16 or bfloat16.
    precision: str
    trains: bool = True
    compiles: bool = False


LLAMA = {
    "hidden_size": 2048,
    "intermediate_size": 8192,
    "num_hidden_layers": 4,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
}
WORKLOADS = {
    "resnet50": Workload(images("resnet50", 32), "float32"),
    "resnet18-compiled": Workload(images("resnet18", 64, torch.channels_last), "autocast", compiles=True),
    "mobilenet-inference": Workload(images("mobilenetv3_large_100", 32), "float16", trains=False),
    "convnext": Workload(images("convnext_tiny", 32, torch.channels_last), "autocast"),
    "vit-compiled": Workload(images("vit_base_patch16_224", 32), "bfloat16", trains=False, compiles=True),
    "bert": Workload(text("bert", 16, 128), "float32"),
    "bert-compiled": Workload(text("bert", 16, 128, num_hidden_layers=4), "tf32", compiles=True),
    "gpt2": Workload(text("gpt2", 4, 512), "autocast"),
    "gpt2-compiled": Workload(text("gpt2", 4, 1024, n_layer=4), "autocast", compiles=True),
    "llama": Workload(text("llama", 1, 2048, **LLAMA), "bfloat16"),
    "llama-compiled": Workload(text("llama", 1, 2048, **LLAMA), "bfloat16", compiles=True),
    "llama-few-tokens": Workload(text("llama", 8, 2, **LLAMA), "bfloat16", trains=False),
    "lstm": Workload(recurrent, "float32"),
}


def make_step(workload: Workload) -> Callable[[], None]:
    torch.set_float32_matmul_precision("high" if workload.precision == "tf32" else "highest")
    torch.set_default_dtype(getattr(torch, workload.precision if "16" in workload.precision else "float32"))
    with torch.device("cuda"):
        model, loss_of = workload.build()
    torch.set_default_dtype(torch.float32)
    model.train(workload.trains)
    run = torch.compile(model) if workload.compiles else model
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5) if workload.trains else None

    def step() -> None:
        lowered = torch.autocast("cuda", torch.bfloat16, enabled=workload.precision == "autocast")
        with torch.set_grad_enabled(workload.trains), lowered:
            loss = loss_of(run)
        if optimizer:
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()

    return step


def warm_up(name: str) -> Callable[[], None]:
    torch.manual_seed(0)
    step = make_step(WORKLOADS[name])
    for _ in range(WARM_UP):
        step()
    torch.cuda.synchronize()
    print("peak bytes:", torch.cuda.max_memory_allocated())
    return step


def profile(name: str, trace: str, lock: str) -> None:
    with open(lock, "w") as gpu:
        fcntl.flock(gpu, fcntl.LOCK_SH)
        step = warm_up(name)
        fcntl.flock(gpu, fcntl.LOCK_EX)
        with torch.profiler.profile(record_shapes=True) as profiler:
            for _ in range(TIMED):
                with torch.profiler.record_function(f"timed: {name}"):
                    step()
                    torch.cuda.synchronize()
    profiler.export_chrome_trace(trace)


if __name__ == "__main__":
    if sys.argv[2:]:
        profile(*sys.argv[1:])
    else:
        warm_up(sys.argv[1])
