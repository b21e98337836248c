"""--verify, --expect and --save-io."""

import json

import numpy as np
import torch
from captured import EXAMPLES, HAS_CUDA, MODELS, OPERATORS, SESSION, CaptureTest, codes


class ChecksTest(CaptureTest):
    def mismatches(self, model, *inputs, options, runs=3):
        self.last = self.capture(model, *inputs, runs=runs, options=options)
        return [each for each in self.last["findings"] if each["code"].endswith("-mismatch")]

    def stages(self):
        return self.rows("SELECT call_id, stage, group_id FROM mismatches")


class VerifyTest(ChecksTest):
    def test_frac_is_blamed_on_its_group(self):
        [finding] = self.mismatches("fraction", "f32[64]", options=["--verify"])
        self.assertEqual(self.stages(), [(2, "fusion group", 1)])
        self.assertEqual(finding, self.last["findings"][0])
        group, op = finding["nodes"]
        self.assertEqual([group], self.column("SELECT node_id FROM fusion_groups"))
        self.assertEqual(self.kinds()[op], "aten::frac")
        self.assertIn("PYTORCH_TENSOREXPR_DONT_FUSE=frac.", finding["advice"])
        self.assertRegex(
            finding["message"], r"\d+ of 64 elements differ, by up to 1: \[\d+\] is 0\.\d+, not -0\."
        )
        self.assertIn(
            "groups run from CUDA source" if HAS_CUDA else "evaluator", self.last["environment"]["verified"]
        )

    def test_without_a_compiler_the_evaluator_runs_groups(self):
        self.preview_on_cpu()
        self.mismatches("fraction", "f32[64]", options=["--verify"])
        self.assertEqual(self.stages(), [(2, "fusion group", 1)])
        self.assertEqual(self.mismatches("gate", "f16[4,16]:transposed", options=["--verify"]), [])
        self.assertIn("1 group fused in NNC's CPU evaluator", self.last["environment"]["verified"])

    def test_one_finding_for_a_line_that_is_compiled_twice(self):
        [finding] = self.mismatches("fraction", "f32[64]", "f32[32]", options=["--verify"])
        self.assertEqual([group for _, _, group in self.stages()], [1, 2])
        self.assertIn("Group 2 does the same on call", finding["message"])

    def test_results_are_checked_unless_the_user_declines(self):
        self.verifies = True
        self.assertEqual(self.capture("fraction", "f32[64]")["findings"][0]["code"], "output-mismatch")
        self.assertEqual(self.stages(), [(2, "fusion group", 1)])
        unchecked = self.capture("fraction", "f32[64]", options=["--no-verify"])
        self.assertNotIn("output-mismatch", codes(unchecked))
        self.assertNotIn("verified", unchecked["environment"])

    def test_by_default_calls_that_repeat_a_settled_one_are_not_checked(self):
        self.verifies = True
        # With state, or with no virtual GPU, a second process makes the calls again, the profiled one too.
        for model, inputs, calls in [
            (EXAMPLES / "residual.pt", [], 3 if HAS_CUDA else 4),
            ("noisy", ["f32[8,4]"], 4),
        ]:
            checked = self.capture(model, *inputs, runs=30)["environment"]["verified"]
            self.assertIn(f"{calls} of 30 calls", checked)
        asked = self.capture("gate", "f32[8]", runs=30, options=["--verify"])
        self.assertIn("Outputs of 30 calls", asked["environment"]["verified"])

    def test_a_comparison_names_the_variant_that_fusion_makes_wrong(self):
        variants = ["--variants", "default,no-fusion", "--device", "preview", "--inputs", "f32[64]"]
        self.fusescope("compare", MODELS / "fraction.pt", "-o", SESSION, *variants)
        comparison = self.report(SESSION)["comparison"]
        self.assertEqual([each["results_differ"] for each in comparison["variants"]], [False, True, False])
        self.assertIn("Fusion changes the answer in default;", comparison["conclusion"])
        self.assertEqual(self.report(SESSION, "--run", 2)["findings"][0]["code"], "output-mismatch")

    def test_the_advice_on_frac_works(self):
        self.env["PYTORCH_TENSOREXPR_DONT_FUSE"] = "frac:round"
        self.assertEqual(self.mismatches("fraction", "f32[64]", options=["--verify"]), [])

    def test_a_small_error_does_not_take_the_blame_for_a_large_one(self):
        self.mismatches("small_error_first", "f32[64]", options=["--verify"])
        self.assertEqual((len(self.last["groups"]), self.stages()), (2, [(2, "fusion group", 2)]))

    def test_the_guilty_one_of_four_groups(self):
        [finding] = self.mismatches("one_bad_group", "f32[64]", options=["--verify"])
        [guilty] = [group["id"] for group in self.last["groups"] if "aten::frac" in group["ops"]]
        self.assertEqual((len(self.last["groups"]), self.stages()), (4, [(2, "fusion group", guilty)]))
        self.assertIn('output["parts"][2] is not', finding["message"])

    def test_a_nan_gradient_is_blamed_on_autodiff(self):
        [finding] = self.mismatches(
            "root_of_relu", "f32[64]:grad", runs=4, options=["--verify", "--backward"]
        )
        self.assertEqual([stage for _, stage, _ in self.stages()], ["autodiff"])
        self.assertRegex(finding["message"], r"the gradient of x .* is NaN, not 0")
        self.assertIn(f"The op at {finding['source']} has an edge", finding["message"])

    def test_merged_calls_are_blamed_on_the_passes(self):
        [finding] = self.mismatches("bumps", "f32[8]", options=["--verify", "--load-library", OPERATORS])
        self.assertRegex(
            finding["message"], r"The pass \S+ brings the difference. It rewrites sample::bump at build.py"
        )
        self.assertEqual(self.stages(), [(1, "graph passes", None)])

    def test_no_false_alarm(self):
        for model, spec, more in [
            ("noisy", "f32[8,4]", []),
            ("noisy", "f32[8,4]", ["--backward"]),
            ("mutates_input", "f32[64]", []),
            ("counter", "f32[4]", []),
            ("forked", "f32[4,4]", []),
            ("gate", "f16[4,16]:transposed", []),
            ("gate", "bf16[64]", ["--strategy", "dynamic:1"]),
            ("mlp", "f32[2,4]", ["--backward", "--strategy", "dynamic:2"]),
        ]:
            with self.subTest(model=model, more=more):
                self.assertEqual(self.mismatches(model, spec, options=["--verify", *more]), [])
                self.assertIn("of 3 calls", self.last["environment"]["verified"])
                if HAS_CUDA:
                    self.assertNotIn("evaluator", self.last["environment"]["verified"])
                self.assertEqual(self.last["warnings"], [])

    def test_silent_on_the_examples(self):
        for example in json.loads((EXAMPLES / "examples.json").read_text()):
            with self.subTest(example["name"]):
                path = EXAMPLES / ":".join(filter(None, (example["file"], example.get("entry"))))
                self.assertEqual(self.mismatches(path, *example["inputs"], runs=2, options=["--verify"]), [])
                if HAS_CUDA and path.suffix == ".pt":
                    self.assertNotIn("evaluator", self.last["environment"]["verified"])

    def test_there_must_be_calls(self):
        self.assert_refused("no results to check", *self.arguments("gate", runs=0, options=["--verify"]))


class ExchangeTest(ChecksTest):
    def eager(self, model):
        with torch.no_grad(), torch.jit.optimized_execution(False):
            return torch.jit.load(MODELS / f"{model}.pt")(
                torch.from_numpy(np.load(self.folder / "io/input_0.npy"))
            )

    def test_another_runtime_gets_the_inputs_and_agrees(self):
        self.capture("mlp", "f32[2,4]", options=["--save-io", "io"])
        theirs = self.eager("mlp")
        np.testing.assert_allclose(np.load(self.folder / "io/output_0.npy"), theirs, rtol=1e-5)
        torch.save((theirs,), self.folder / "theirs.pt")
        np.save(self.folder / "theirs.npy", np.asfortranarray(theirs.double().numpy()))
        for saved in ("theirs.pt", "theirs.npy", "io"):
            self.assertEqual(self.mismatches("mlp", "f32[2,4]", options=["--expect", saved]), [])
            self.assertIn(saved, self.last["environment"]["expected"])

    def test_the_fused_result_is_what_is_compared(self):
        self.capture("fraction", "f32[64]", options=["--save-io", "io"])
        np.save(self.folder / "theirs.npy", self.eager("fraction"))
        self.mismatches("fraction", "f32[64]", options=["--expect", "theirs.npy"])
        self.assertEqual(self.stages(), [(1, "expected", None)])

    def test_empty_sides_and_other_shapes_are_named(self):
        for saved, words in [
            (np.zeros((2, 4)), "The expected values are all zeros"),
            (np.full((2, 4), np.nan), "The expected values are all NaN"),
            (np.ones((4, 2), np.float32), "It is Float[2, 4], and the expected one Float[4, 2]"),
        ]:
            np.save(self.folder / "theirs.npy", saved)
            [finding] = self.mismatches("gate", "f32[2,4]", options=["--expect", "theirs.npy"])
            self.assertIn(words, finding["message"])

    def test_unusable_files(self):
        (self.folder / "text.npy").write_text("0.5, 0.25")
        for options, words in [
            (["--expect", "gone.npy"], "gone.npy does not exist"),
            (["--expect", "text.npy"], "Cannot read the expected outputs in text.npy"),
            (["--save-io", "text.npy"], "Cannot write to text.npy"),
        ]:
            self.assert_refused(words, *self.arguments("gate", "f32[2,4]", options=options))
