"""fusescope compare. What rests on time is checked on sessions whose times are set."""

import json
import re
import sqlite3
import subprocess
import sys
import textwrap
from contextlib import closing

from captured import MODELS, SESSION, CaptureTest, needs_cuda_source, short


class CompareTest(CaptureTest):
    def compare(self, model, variants, *inputs, status=0, options=()):
        words = self.arguments(model, *inputs, runs=None, options=[*options, "--variants", variants])
        self.printed = self.fusescope("compare", *words[1:], status=status).stdout
        return self.variants()

    def variants(self):
        self.comparison = self.report(SESSION)["comparison"]
        return {variant["name"]: variant for variant in self.comparison["variants"]}

    def with_rounds(self, *rounds):
        with closing(sqlite3.connect(self.folder / SESSION)) as database, database:
            for run, times in enumerate(rounds, 1):
                database.execute(
                    "UPDATE measurements SET rounds_ns = ? WHERE run = ?", (json.dumps(times), run)
                )
        return self.variants()

    @needs_cuda_source
    def test_preview_gives_structure_and_errors_but_no_speed(self):
        names = "no-fusion, Default,dynamic,frozen+fp16,bf16,autocast,tf32,cuda_graph"
        found = self.compare("mlp", names, "f32[2,4]")
        self.assertEqual(
            {name: each["groups"] for name, each in found.items() if not each["problem"]},
            {
                "unoptimized": 0,
                "no-fusion": 0,
                "default": 1,
                "dynamic": 1,
                "frozen+fp16": 1,
                "bf16": 1,
                "autocast": 1,
                "tf32": 1,
                "cuda-graph": 1,
            },
        )
        self.assertEqual({(each["speed_up"], each["steady_ns"]) for each in found.values()}, {(None, None)})
        errors = {name: each["largest_error"] for name, each in found.items()}
        self.assertEqual((errors["unoptimized"], errors["no-fusion"]), (0, 0))
        self.assertTrue(errors["default"] < 1e-6 < errors["frozen+fp16"] < errors["bf16"] < 0.1, errors)
        self.assertGreater(errors["autocast"], 1e-6)
        self.assertIn("No variant with sound results has an estimate", self.printed)
        self.assertNotIn("Speed-up", self.printed)

        self.assertEqual(
            self.report(SESSION, "--run", 4)["groups"][0]["guard"], "prim::TensorExprDynamicGuard"
        )
        self.assertIn("half", self.fusescope("show", SESSION, "--run", 5, "--cuda", 1).stdout)

    def test_removing_mutation_lets_a_chain_fuse(self):
        found = self.compare("in_place_block", "frozen,functional,inference,channels-last", "f32[2,3,8,8]")
        self.assertEqual([each["groups"] for each in found.values()], [0, 0, 1, 0, 0])
        self.assertEqual(short(self.report(SESSION, "--run", 3)["groups"][0]["ops"]), "add+relu")
        # cuDNN rounds a convolution's weights to TF32, after freezing has folded the batch norm into them.
        self.assertLess(max(each["largest_error"] for each in found.values()), 2e-3)
        self.assertIn(
            "strides=[192, 1, 24, 3]",
            self.fusescope("show", SESSION, "--run", 5, "--pass", "profiled").stdout,
        )

    def test_a_wrong_group_shows_as_an_error(self):
        found = self.compare("fraction", "no-fusion,default", "f32[64]")
        self.assertEqual([round(each["largest_error"], 3) for each in found.values()], [0, 0, 1])

    def test_backward(self):
        found = self.compare("root_of_relu", "frozen,default", "f32[64]:grad", options=["--backward"])
        self.assertIn("no parameters to take gradients of", found["frozen"]["problem"])
        self.assertEqual(found["default"]["largest_error"], "inf")

    def test_a_variant_that_raises_leaves_the_rest(self):
        found = self.compare("quantized", "fp16,default", "f32[2,12]")
        self.assertRegex(found["fp16"]["problem"], "raised.*Half")
        self.assertEqual(found["default"]["largest_error"], 0)

    def test_a_baseline_that_raises_ends_it(self):
        self.assertEqual(list(self.compare("raises", "default", "f32[3,4]", status=1)), ["unoptimized"])

    def test_wrong_variants_are_refused(self):
        for variants, words in [
            ("frozn", "no variant 'frozn'"),
            ("fp16+bf16", "do not combine"),
            (",", "Expected"),
        ]:
            self.assert_refused(words, "compare", MODELS / "gate.pt", "--variants", variants, "-o", SESSION)

    def test_timing_verdicts_and_the_winner(self):
        found = self.compare("mlp", "default,frozen+bf16,frozen", "f32[2,4]", options=["--device", "cpu"])
        counts = self.column("SELECT json_array_length(rounds_ns) FROM measurements")
        self.assertTrue(len(counts) == 4 and len(set(counts)) == 1 and counts[0] >= 10, counts)
        for each in found.values():
            self.assertTrue(
                0 < each["steady_ns"]["low"] <= each["steady_ns"]["median"] <= each["steady_ns"]["high"]
            )
            self.assertTrue(each["warm_up_ns"] > 0 and each["peak_bytes"] > 0, each)

        # A slow spell that hits every variant cancels out.
        drift = [1000 + 300 * (index % 5) for index in range(20)]
        noisy = [time * (8 + index % 2 * 4) // 10 for index, time in enumerate(drift)]
        found = self.with_rounds(
            drift, noisy, [time * 2 for time in drift], [time * 98 // 100 for time in drift]
        )
        self.assertEqual(
            [each["verdict"] for each in found.values()],
            ["baseline", "within noise", "slower", "within noise"],
        )
        self.assertEqual(found["unoptimized"]["steady_ns"], {"median": 1600, "low": 1300, "high": 1900})
        self.assertIsNone(self.comparison["winner"])

        self.with_rounds(drift, drift, [time * 49 // 100 for time in drift], [time // 2 for time in drift])
        self.assertEqual(self.comparison["winner"], "frozen")
        self.assertIn("frozen wins: 2 times as fast", self.comparison["conclusion"])

        self.with_rounds(drift, drift, [time // 4 for time in drift], drift)
        text = self.fusescope("report", SESSION).stdout
        python = textwrap.dedent(re.search(r"In Python\n(.*)\nIn C\+\+", text, re.DOTALL)[1])
        script = f"import torch\nx = torch.randn(2, 4)\n{python}"
        script += "print(model(x).dtype, len(list(model.parameters())))"
        self.assertEqual(
            subprocess.check_output([sys.executable, "-c", script], cwd=MODELS), b"torch.bfloat16 0\n"
        )
