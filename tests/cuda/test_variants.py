"""Checking results and comparing variants on a GPU."""

import re
import sqlite3
import subprocess
import sys
import textwrap
from contextlib import closing

import numpy as np
import torch
from capture.captured import SESSION, codes
from gpu_check import models
from standin import StandInTest
from torch import Tensor, nn


class Waits(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x * x.sum().item()


class Gated(nn.Module):
    """A product in lower precision magnifies the last bits in which a fused gate differs."""

    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(128, 128)

    def forward(self, x: Tensor) -> Tensor:
        for _ in range(4):
            y = self.layer(x)
            x = x + torch.erf(y * 1.3) * torch.sigmoid(y) / 0.7
        return x


class HalfInside(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return ((x.half() * 3.3 + 1.7) * x.half()).cumsum(0).float()


class VariantsTest(StandInTest):
    def compare(self, model, variants, spec, *options):
        words = self.arguments(model, spec, runs=None, options=[*options, "--variants", variants])
        self.printed = self.fusescope("compare", *words[1:]).stdout
        self.comparison = self.report(SESSION)["comparison"]
        return {variant["name"]: variant for variant in self.comparison["variants"]}

    def make_last_fastest(self):
        with closing(sqlite3.connect(self.folder / SESSION)) as database, database:
            for condition, time in (("run > 0", 1000), ("run = (SELECT max(run) FROM measurements)", 100)):
                database.execute(f"UPDATE measurements SET rounds_ns = '{[time] * 10}' WHERE {condition}")
        return self.report(SESSION)["comparison"]


class Tolerances(VariantsTest):
    def test_tf32_convolutions_agree_with_exact_ones(self):
        model = self.save(models.convolutions())
        self.capture(model, "f32[2,32,8,8]", options=["--save-io", "io", "--device", "cpu"])
        self.assertNotIn(
            "output-mismatch",
            codes(self.capture(model, "f32[2,32,8,8]", options=["--expect", "io", "--save-io", "gpu"])),
        )
        exact, rounded = (np.load(self.folder / folder / "output_0.npy") for folder in ("io", "gpu"))
        self.assertGreater(np.abs(exact - rounded).max(), 1e-4 * np.abs(exact).max())

        # A GPU without TF32 has no such excuse.
        self.env["STANDIN_SM"] = "75"
        self.assertIn(
            "output-mismatch", codes(self.capture(model, "f32[2,32,8,8]", options=["--expect", "gpu"]))
        )

    def test_half_precision_on_the_way_to_float32(self):
        self.assertNotIn(
            "output-mismatch", codes(self.capture(self.save(HalfInside()), "f32[256]", options=["--verify"]))
        )

    def test_lower_precision_is_not_blamed_on_fusion(self):
        found = self.compare(self.save(Gated()), "tf32,autocast", "f32[64,128]")
        self.assertEqual([each["results_differ"] for each in found.values()], [False] * 3)
        self.assertGreater(found["tf32"]["largest_error"], 1e-6)


class Graphs(VariantsTest):
    def test_missing_work_shows_even_with_constant_inputs_and_cannot_win(self):
        np.save(self.folder / "x.npy", np.arange(64, dtype=np.float32).reshape(8, 8) / 64)
        found = self.compare(self.save(models.Graphed()), "cuda-graph", "@x.npy", "--method", "forked")
        self.assertTrue(found["cuda-graph"]["results_differ"])
        comparison = self.make_last_fastest()
        self.assertIsNone(comparison["winner"])
        self.assertIn("Replaying a CUDA graph changes the answer in cuda-graph", comparison["conclusion"])
        self.assertEqual(
            self.report(SESSION, "--run", 2)["findings"][0]["title"], "The answer changes in a CUDA graph"
        )

    def test_a_call_that_waits_says_why_it_has_no_graph(self):
        problem = self.compare(self.save(Waits()), "cuda-graph", "f32[8]")["cuda-graph"]["problem"]
        self.assertIn("cannot be recorded as a CUDA graph", problem)

    def test_the_advised_lines_replay_the_backward_pass_too(self):
        self.compare(self.save(models.Graphed()), "autocast+cuda-graph", "f32[8,8]", "--backward")
        self.assertEqual(self.make_last_fastest()["winner"], "autocast+cuda-graph")
        text = self.fusescope("report", SESSION).stdout
        advised = textwrap.dedent(re.search(r"(?s)In Python\n(.*)\nIn C\+\+", text)[1])
        script = f"""import torch\nx = torch.randn(8, 8, device="cuda")\n{advised}
x.copy_(torch.randn(8, 8))
graph.replay()
replayed = model.layer.weight.grad.cpu()
model.zero_grad()
step()
torch.testing.assert_close(replayed, model.layer.weight.grad.cpu())
"""
        subprocess.run([*self.wrapper, sys.executable, "-c", script], cwd=self.folder, check=True)


class ExclusiveMode(VariantsTest):
    def test_variants_take_turns_with_the_gpu(self):
        self.env["STANDIN_EXCLUSIVE"] = str(self.folder / "lock")
        found = self.compare("gate", "default", "f32[2,4]")
        self.assertEqual([each["problem"] for each in found.values()], [None, None])
        counts = self.column("SELECT json_array_length(rounds_ns) FROM measurements")
        self.assertTrue(counts[0] == counts[1] >= 10, counts)
        self.assertIn("timed one after another", self.printed)
