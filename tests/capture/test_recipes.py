"""The lines that a comparison prints do what its workers timed."""

import json
import re
import sqlite3
import textwrap
from collections import Counter
from contextlib import closing

import numpy
from captured import SESSION
from command import CompileTest

MODEL = """
import json, os, torch

class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.table, self.unused = torch.nn.Embedding(10, 8), torch.nn.Conv3d(1, 1, 1)
        self.conv, self.norm = torch.nn.Conv2d(3, 8, 3), torch.nn.BatchNorm2d(8)
        torch.nn.init.uniform_(self.norm.weight)

    def forward(self, x):
        return self.norm(self.conv(x)).add_(0.3).relu_()

    @torch.jit.export
    def look_up(self, x):
        return self.table(x).mul_(0.3)

def noting(graph, inputs):
    # It notes all that a variant can change about a compiled call.
    def run(*given):
        tensors = [[str(each.dtype), each.stride()] for each in given if torch.is_tensor(each)]
        modes = torch.is_autocast_enabled("cpu"), torch.is_grad_enabled()
        with open(os.environ["NOTES"], "a") as notes:
            print(json.dumps([os.getpid(), graph.code, tensors, modes]), file=notes)
        return graph(*given)
    return run

if "noting" not in torch._dynamo.list_backends():
    torch._dynamo.register_backend(noting)
"""
START = "import json, numpy, torch, net\nx = torch.from_numpy(numpy.load('x.npy'))\n"
IMAGES = numpy.random.default_rng(0).standard_normal((2, 3, 8, 8), "float32")
INDICES = numpy.arange(6).reshape(2, 3)


class Recipes(CompileTest):
    def compare(self, model, method, values, variants):
        """Returns each variant's part of the report, with the Python that is printed when it wins."""
        self.write("net.py", MODEL)
        numpy.save(self.folder / "x.npy", values)
        options = "--method", method, "--inputs", "@x.npy", "--device", "cpu", "--runs", 3
        self.fusescope("compare", model, *options, "--variants", ",".join(variants), "-o", SESSION)
        found = self.report(SESSION)["comparison"]["variants"][1:]
        self.assertEqual(
            [(each["name"], each["problem"]) for each in found], [(name, None) for name in variants]
        )
        for run, variant in enumerate(found, 2):
            with closing(sqlite3.connect(self.folder / SESSION)) as database, database:
                database.execute(
                    "UPDATE measurements SET rounds_ns = iif(run = ?, ?, ?)",
                    (run, f"{[10] * 10}", f"{[99] * 10}"),
                )
            printed = re.search(r"In Python\n((?: .*\n)+)", self.fusescope("report", SESSION).stdout)
            variant.update(run=run, python=textwrap.dedent(printed[1]))
        return found

    def notes(self):
        """What each process's last compiled call was given, in the order in which they first made one."""
        lines = (self.folder / "notes").read_text().splitlines()
        (self.folder / "notes").unlink()
        return list({process: seen for process, *seen in map(json.loads, lines)}.values())

    def test_a_python_model_is_compiled_and_called_alike(self):
        self.env["NOTES"] = str(self.folder / "notes")
        for method, values, changes in [
            ("forward", IMAGES, ["bf16+channels-last", "autocast+dynamic"]),
            ("look_up", INDICES, ["fp16"]),
        ]:
            found = self.compare("net.py:Net", method, values, [f"backend:noting+{each}" for each in changes])
            timed = self.notes()[-len(found) :]
            for variant in found:
                call = "" if "step()" in variant["python"] else "model(x)"
                self.python("-c", f"{START}model = net.Net().eval()\n{variant['python']}{call}")
            self.assertEqual(self.notes(), timed)
            self.assertEqual(len(set(map(str, timed))), len(found))

    def test_libtorch_makes_the_graph_and_the_results_that_the_python_does(self):
        self.write("net.py", MODEL)
        self.python("-c", "import torch, net; torch.jit.script(net.Net().eval()).save('net.pt')")
        for method, values, variants in [
            (
                "forward",
                IMAGES,
                ["fp16", "bf16+channels-last", "autocast", "frozen", "functional", "inference"],
            ),
            ("look_up", INDICES, ["functional+bf16"]),
        ]:
            found = self.compare("net.pt", method, values, variants)
            script = f"{START}given, exact = x, torch.jit.load('net.pt').{method}(x)\n"
            for variant in found:
                call = "" if "step()" in variant["python"] else f"y = model.{method}(x)\n"
                script += f"x = given\n{variant['python']}{call}"
                script += f"graph = str(model.{method}.inlined_graph)\n"
                script += "print(json.dumps([(y.double() - exact).abs().max().item(), graph]))\n"
            printed = self.python("-c", script).stdout.splitlines()
            for variant, (error, graph) in zip(found, map(json.loads, printed), strict=True):
                with self.subTest(variant["name"]):
                    timed = self.fusescope(
                        "show", SESSION, "--run", variant["run"], "--pass", "profiled"
                    ).stdout
                    self.assertAlmostEqual(error, variant["largest_error"], delta=1e-6)
                    self.assertEqual(computing_ops(graph), computing_ops(timed))


def computing_ops(graph):
    return Counter(re.findall(r"aten::(conv2d|\w*norm|add_?|mul_?|relu_?|to_mkldnn|embedding)\(", graph))
