"""The small forms of bench/programs in preview, held to PyTorch's own counters and profiler."""

import os
import sys
import time
import unittest
from unittest import mock

from command import BUILD, FOR_INDUCTOR, CommandTest
from gpu_check import Skipped, programs
from gpu_check.bench import Bench


class ProgramTest(CommandTest):
    def setUp(self):
        super().setUp()
        self.enterContext(mock.patch.dict(os.environ, FOR_INDUCTOR))
        self.bench = Bench(BUILD / "bin", self.folder, time.monotonic() + 600, is_real=False)

    def check(self, name, **more):
        try:
            recorded = programs.record(self.bench, name, "--device", "preview", **more)
        except Skipped as reason:
            raise unittest.SkipTest(str(reason)) from None
        print(name, programs.expect_pytorchs_counts(recorded), file=sys.stderr)
        [warning] = recorded.report["warnings"]
        self.assertIn("the program ran its own profiler", warning)
        self.assertIsNone(recorded.report["gpu"])
        return recorded


class Transformers(ProgramTest):
    def test_generate_replays_cuda_graphs_and_gives_the_cpus_text(self):
        recorded = self.check("generate")
        self.assertEqual(
            [step["kind"] for step in recorded.report["steps"]], (["prefill"] + ["decode"] * 5) * 7
        )
        self.assertTrue(recorded.session.column("SELECT id FROM launches WHERE in_graph"))
        on_cpu = self.bench.run(*programs.command_of("generate", "small", "cpu"))
        self.assertEqual(recorded.counts["results"], programs.counts_in(on_cpu.stdout)["results"])

    def test_trainer(self):
        self.check("trainer")

    def test_lora_with_checkpointing(self):
        finding = self.check("lora").report["findings"][0]
        self.assertEqual(finding["code"], "runs-eagerly")
        self.assertIn("They are in LlamaDecoderLayer", finding["message"])

    def test_mixture_of_experts(self):
        self.check("experts")


class Others(ProgramTest):
    def test_timm_under_autocast(self):
        self.check("timm_autocast")

    def test_lightning(self):
        self.check("lightning_fit")

    def test_ddp(self):
        recorded = self.check("ddp", ranks=2)
        self.assertEqual(recorded.report["runs"], 2)
        self.assertIn("NCCL allreduce (library call)", recorded.kernels_of_step())

    def test_fsdp2(self):
        kernels = self.check("fsdp2", ranks=2).kernels_of_step()
        self.assertEqual(kernels["NCCL reduce_scatter_base (library call)"], 3)
