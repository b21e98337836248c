"""Does, just after its first steps, each thing that a recorder might get in the way of."""

import multiprocessing
import os
import subprocess
import sys
import threading
import warnings
from pathlib import Path

import fusescope

if sys.argv[1] == "preview":
    fusescope.use_virtual_gpu()

import torch

DEVICE = "cuda" if sys.argv[1] == "preview" else "cpu"
x = torch.ones(4, 4, device=DEVICE)


def begin_a_timeline():
    """Each function that is compiled has its first steps in one."""
    scope = {"__name__": __name__}
    exec(compile(f"def wave{len(begun)}(x): return x.sin()", __file__, "exec"), scope)
    begun.append(torch.compile(scope[f"wave{len(begun)}"], backend="eager"))
    begun[-1](x)
    return begun[-1]


def profile(module=torch.autograd.profiler, **options):
    with module.profile(**options) as profiler:
        torch.ones(8, 8).mm(torch.ones(8, 8))
    print("saw", [each.name for each in profiler.function_events].count("aten::mm"), flush=True)


def own_profilers():
    profile(use_kineto=True)
    begin_a_timeline()
    profile(torch.autograd.profiler_legacy)
    for kind in (threading.Thread, multiprocessing.get_context("fork").Process):
        begin_a_timeline()
        worker = kind(target=profile, kwargs={"use_kineto": True})
        worker.start()
        worker.join()
    profile(use_kineto=True)


def own_cuda_graph():
    wave, graph = begin_a_timeline(), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(9):  # Its timeline would end in here.
            y = wave(x)
    graph.replay()
    print("replayed", y.sum().item())


def saved_code():
    def backend(graph, inputs):
        compiled = torch._inductor.standalone_compile(graph, inputs)
        compiled.save(path="standalone.bin", format="binary")
        return torch._inductor.CompiledArtifact.load(path="standalone.bin", format="binary")

    def product(a, b):
        return b @ (a @ b)

    torch.compile(lambda a, b: a @ b)(x, x)
    data, info = torch.compiler.save_cache_artifacts()
    print(len(info.inductor_artifacts), len(info.aot_autograd_artifacts), b"fusescope_" in data)
    if hasattr(torch._dynamo.config, "enable_aot_compile"):
        print(torch.compile(lambda a, b: a @ b @ b, backend=backend)(x, x).sum().item())
        with torch._dynamo.config.patch(enable_aot_compile=True):
            compiled = torch.compile(product, fullgraph=True).aot_compile(((x, x), {}))
            compiled.save_compiled_function("aot.bin")
        with open("aot.bin", "rb") as saved:
            print(torch.compiler.load_compiled_function(saved)(x, x).sum().item())


def warnings_and_standard_error():
    wave, shown = begin_a_timeline(), []
    warnings.showwarning = lambda message, *_: shown.append(str(message))
    stream = os.readlink("/proc/self/fd/2")
    thread = threading.Thread(target=lambda: [begin_a_timeline() for _ in range(3)])
    thread.start()
    while thread.is_alive():
        assert os.readlink("/proc/self/fd/2") == stream
    for _ in range(10):
        warnings.warn("once", stacklevel=1)
        wave(x)
    subprocess.run(["sh", "-c", "echo from a child >&2"], check=True)
    print(shown.count("once"))


def training():
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.Dropout(), torch.nn.BatchNorm1d(4)).to(DEVICE)
    model[0].register_forward_hook(lambda _, __, result: result * 2)
    optimizer = torch.optim.AdamW(model.parameters())
    for run in (model, torch.compile(model, backend="aot_eager", fullgraph=True)):
        for _ in range(3):
            run(x).square().sum().backward()
            optimizer.step()
    Path("weights.txt").write_text(str([each.tolist() for each in model.state_dict().values()]))
    print(dict(torch._dynamo.utils.counters["stats"]), len(torch.jit.trace(model.eval(), x).code))


begun = []
own_profilers()
if DEVICE == "cuda":
    own_cuda_graph()
saved_code()
warnings_and_standard_error()
training()
sys.exit(7)
