"""Trying a finding's advice, traffic, and what proves a fix."""

import json
import re
import subprocess
import sys
import zipfile

from captured import EXAMPLES, SESSION, CaptureTest, codes, jit_name
from command import TIMED

MODEL = EXAMPLES / "changing-batch.pt"
TRAFFIC = "f32[N,128], N=100..300"


class Trials(CaptureTest):
    def test_traffic_is_drawn_by_the_seed(self):
        def sizes(*options):
            report = self.capture(MODEL, TRAFFIC, runs=8, options=options)
            return [int(re.fullmatch(r"f32\[(\d+),128\]", call["inputs"])[1]) for call in report["calls"]]

        drawn = sizes()
        self.assertTrue(len(set(drawn)) > 4 and all(100 <= size <= 300 for size in drawn), drawn)
        self.assertEqual(sizes(), drawn)
        self.assertNotEqual(sizes("--seed", 5), drawn)
        for spec, words in [
            ("f32[N,128]", "N"),
            ("f32[N,128], N=9..3", "9..3"),
            ("f32[N,128], N=1..2, M=1..2", "M"),
        ]:
            self.assert_refused(words, *self.arguments(MODEL, spec))

    def test_advice_is_tried_and_one_bundle_proves_it(self):
        printed = self.fusescope(
            *self.arguments(MODEL, TRAFFIC, runs=12, options=["--try-advice", "--verify"])
        ).stdout
        self.assertRegex(
            " ".join(printed.split()),
            "Run 2: With the fusion strategy dynamic:20, “.*” (is|are) gone.*results agree",
        )
        self.assertIn(jit_name("_fuser", "set_fusion_strategy") + '([("DYNAMIC", 20)])', printed)
        before, after = (self.report(SESSION, "--run", number) for number in (1, 2))
        self.assertEqual(codes(before) - codes(after) - TIMED, {"guard-failure"})
        self.assertEqual((before["trial"], after["trial"]["before"], after["comparison"]), (None, 1, None))
        self.assertEqual(*([call["inputs"] for call in each["calls"]] for each in (before, after)))

        warm_up = json.loads(self.fusescope("diff", SESSION, SESSION, "--run-b", 2, "--json").stdout)[
            "warm_up"
        ]
        self.assertEqual(
            (list(warm_up["a"]["guard_failures"]), warm_up["b"]["guard_failures"]), (["shape"], {})
        )
        self.assertEqual((warm_up["b"]["compilations"], warm_up["b"]["settled_at"]), (1, 3))
        self.assertGreater(warm_up["a"]["compilations"], 1)

        self.fusescope("export", SESSION, "--run", 2, "--format", "bundle", "--with-model", "-o", "proof.zip")
        zipfile.ZipFile(self.folder / "proof.zip").extractall(self.folder / "proof")
        self.assertIn("Compilations", (self.folder / "proof/difference.txt").read_text())
        self.assertIn("guard-failure", (self.folder / "proof/before.md").read_text())
        for script, status, report in [("repro_before.py", 1, before), ("repro.py", 0, after)]:
            result = subprocess.run(
                [sys.executable, self.folder / "proof" / script], capture_output=True, text=True
            )
            self.assertEqual(result.returncode, status, result.stdout + result.stderr)
            self.assertEqual("A guard failed" in result.stdout, status == 1)
            compiled = sum(map(int, re.findall(r"graphs compiled: (\d+)", result.stdout)))
            self.assertEqual(compiled, warm_up["a" if report is before else "b"]["compilations"])

    def test_the_reproducer_applies_the_runs_variant(self):
        self.capture(
            EXAMPLES / "residual.pt", "f32[1,32,8,8]", options=["--apply", "frozen+bf16+channels-last"]
        )
        self.fusescope("export", SESSION, "--format", "bundle", "--with-model", "-o", "proof.zip")
        zipfile.ZipFile(self.folder / "proof.zip").extractall(self.folder)
        probe = (
            "import repro; m = repro.load_models('model.pt')[0]; print(list(m.parameters()), repro.call(m, "
            "repro.SESSION['calls'][0][1], 1, [])[0].outputs['output'].dtype)"
        )
        self.assertEqual(
            subprocess.check_output([sys.executable, "-c", probe], cwd=self.folder, text=True),
            "[] torch.bfloat16\n",
        )
