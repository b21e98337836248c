"""Every finding's advice is followed, and the finding must go. Its counts are checked against the tables."""

import json
import math
import re
import warnings

import advised
import torch
import torch.nn.functional as F
from captured import EXAMPLES, HAS_CUDA, MODELS, SESSION, codes, needs_cuda_source
from command import SOURCE
from test_findings import TIMED, FindingsTest
from torch import nn

DYNAMIC = ["--strategy", "dynamic:20"]
FALLBACK_GROUPS = """WITH RECURSIVE under(id) AS (
    SELECT id FROM plans WHERE kind = 'fallback'
    UNION SELECT p.id FROM plans p JOIN under u ON p.parent_id = u.id)
    SELECT count(*) FROM fusion_groups WHERE plan_id IN under"""


class AdviceTest(FindingsTest):
    def save(self, model, *example, training=False):
        model.train(training)
        with warnings.catch_warnings(action="ignore"):
            saved = torch.jit.trace(model, example, check_trace=False) if example else torch.jit.script(model)
        saved.save(self.folder / "model.pt")
        return self.folder / "model.pt"

    def found(self, *arguments, **more):
        return codes(self.capture(*arguments, **more)) - TIMED

    def count(self, sql):
        return self.column(sql)[0]

    def variant(self, name, model, *inputs):
        """The report of the model under one variant's settings."""
        words = ["--device", "preview", "--variants", name, *(f"--inputs={each}" for each in inputs)]
        self.fusescope("compare", model, "-o", SESSION, *words)
        return self.report(SESSION, "--run", self.count("SELECT max(id) FROM runs"))


class Coverage(AdviceTest):
    def test_the_manual_and_the_tests_name_every_code(self):
        def text(pattern):
            return "".join(path.read_text() for path in SOURCE.glob(pattern))

        made = set(re.findall(r'\.code = [^"]*"([a-z-]+)"', text("core/analysis/*/*.cpp")))
        self.assertGreater(len(made), 15)
        tests = text("tests/capture/test_advice.py") + text("tests/capture/test_verify.py")
        tests += (
            text("tests/compile/test_*.py") + text("tests/cuda/test_*.py") + text("tests/preview/test_*.py")
        )
        tests += (
            text("tests/analysis/test_*.py") + text("tests/checks/test_*.py") + text("tests/record/test_*.py")
        )
        tests += text("tests/cli/test_long_traces.py") + text("tests/memory/test_*.py")
        self.assertEqual({code for code in made if f"`{code}`" not in text("docs/findings.md")}, set())
        self.assertEqual({code for code in made if f'"{code}"' not in tests}, set())


class Guards(AdviceTest):
    def test_a_changing_batch(self):
        inputs = ("f32[2,4]", "f32[3,4]", "f32[5,4]")
        finding = self.only("guard-failure", self.capture("gate", *inputs))
        calls = self.count("SELECT count(DISTINCT call_id) FROM guard_outcomes WHERE failures > 0")
        groups = self.count(FALLBACK_GROUPS)
        self.assertIn(
            f"{calls} calls took a fallback for this reason, and compiled {groups} more groups",
            finding["message"],
        )
        self.assertEqual(self.found("gate", *inputs, options=DYNAMIC), set())

    def test_a_size_made_by_a_mask(self):
        inputs, model = "f32[32,32], bool[32,32]", self.save(advised.Masked())
        report = self.capture(model, inputs, runs=8)
        finding = self.only("guard-failure", report)
        self.assertEqual(self.line_of(finding["nodes"][-1]), "picked = values[keep]")
        self.assertRegex(
            finding["message"], r"2 more groups\. The size comes from aten::index with a mask at advised"
        )
        self.assertEqual(len(report["groups"]), 3)
        self.assertNotIn("pad", finding["advice"])
        self.assertIn("once in each call", self.only("host-sync", report)["title"])
        self.assertEqual(self.found(model, inputs, runs=8, options=DYNAMIC), {"host-sync"})
        self.assertEqual(self.found(self.save(advised.Masked(mended=True)), inputs, runs=8), set())

    def test_two_causes_are_two_findings_that_share_no_time(self):
        report = self.capture(self.save(advised.TwoCauses()), "f32[4000]", "f32[5000]", runs=7)
        guards = [each for each in report["findings"] if each["code"] == "guard-failure"]
        self.assertCountEqual(
            [("pad" in each["advice"], each["call"] < 8) for each in guards], [(False, True), (True, False)]
        )
        groups = sum(int(re.search(r"compiled (\d+) more", each["message"])[1]) for each in guards)
        self.assertEqual(groups, self.count(FALLBACK_GROUPS))

        report = self.with_times("iif(profiled OR optimized, 1001000000, 1000000)", 100)
        stakes = [
            each["stake_ns"]
            for each in report["findings"]
            if each["code"] in ("guard-failure", "slow-warmup")
        ]
        slow_calls = self.count("SELECT count(*) FROM calls WHERE profiled OR optimized")
        self.assertAlmostEqual(sum(stakes), slow_calls * 10**9, delta=10)
        order = [each["code"] for each in report["findings"]]
        self.assertEqual(order[:3], ["guard-failure", "guard-failure", "slow-warmup"])
        settles = self.count("SELECT max(id) + 1 FROM calls WHERE profiled OR optimized")
        self.assertIn(f"settles at call {settles}.", self.only("slow-warmup", report)["message"])

    def test_the_diff_of_a_fix_has_a_row_for_each_cause_and_loses_no_group(self):
        model, inputs = self.save(advised.TwoCauses()), [f"f32[{size}]" for size in range(4000, 9000, 1000)]
        self.capture(model, *inputs, runs=4)
        (self.folder / SESSION).rename(self.folder / "before.fscope")
        self.capture(model, *inputs, runs=4, options=DYNAMIC)
        diff = json.loads(self.fusescope("diff", "before.fscope", SESSION, "--json").stdout)
        self.assertEqual(([row["b"] for row in diff["guard_failures"]], diff["groups_lost"]), ([0, 0], []))
        last_group = "prim::TensorExprGroup" if HAS_CUDA else "aten::tanh"
        self.assertEqual([row["name"] for row in diff["nodes"]].count(last_group), 2 if HAS_CUDA else 1)

    def test_a_constant_mask_is_not_blamed_for_the_batch(self):
        report = self.capture(self.save(advised.FixedMask()), "f32[2,4]", "f32[3,4]")
        self.assertIn("pad inputs", self.only("guard-failure", report)["advice"])

    def test_inputs_that_never_changed_are_not_to_be_padded(self):
        model = self.save(advised.Growing())
        finding = self.only("guard-failure", self.capture(model, "f32[900]", runs=6))
        self.assertIn("inputs had not changed", finding["message"])
        self.assertNotIn("pad", finding["advice"])
        self.assertNotIn("guard-failure", self.found(model, "f32[900]", runs=6, options=DYNAMIC))

    def test_a_dynamic_guard_is_not_told_to_be_dynamic(self):
        inputs = ("f32[1], bool[1]:ones", "f32[9], bool[9]:ones")
        report = self.capture(self.save(advised.Masked()), *inputs, options=DYNAMIC)
        self.assertNotIn("dynamic:20", self.only("guard-failure", report)["advice"])

    def test_a_loop_state_that_starts_without_gradients(self):
        arguments = dict(runs=6, options=["--backward"])
        report = self.capture(self.save(advised.Recurrent()), "f32[20,2,8]", **arguments)
        finding = self.only("guard-failure", report)
        [(passes, runs)] = self.rows(
            "SELECT passes, passes + failures FROM guard_outcomes "
            "WHERE call_id = 6 AND property = 'requires_grad'"
        )
        self.assertIn(f"In call 6 it passed {passes} of {runs} times", finding["message"])
        self.assertIn("torch.zeros", self.line_of(finding["nodes"][-1]))
        self.assertIn(".requires_grad_()", finding["advice"])
        self.assertEqual({group["direction"] for group in report["groups"]}, {"forward", "backward"})
        self.assertEqual(
            [group["runs_per_call"] for group in report["groups"]],
            self.column(
                "SELECT (SELECT count(*) FROM named_events e WHERE e.node_id = g.node_id "
                "AND kind = 'node' AND call_id = 6) FROM fusion_groups g"
            ),
        )
        ran = self.count("SELECT count(*) FROM refusals WHERE node_id IN (SELECT node_id FROM events)")
        text = self.fusescope("report", SESSION).stdout
        self.assertIn(f"Not fused: {ran} ops, over all plans", text)
        self.assertIn("native_layer_norm_backward", text.split("Not fused")[1].split("Ops by")[0])

        # Twenty steps of so small a cell are still more launching than work.
        self.assertEqual(
            self.found(self.save(advised.Recurrent(mended=True)), "f32[20,2,8]", **arguments),
            {"launch-bound"},
        )
        checks = (
            "SELECT sum(passes + failures) FROM guard_outcomes JOIN guards g ON g.id = guard_id WHERE kind = "
        )
        self.assertGreater(self.count(checks + "'prim::AutogradAllNonZero'"), 20)

    def test_a_used_up_strategy(self):
        inputs = ("f32[2]", "f32[2,3]", "f32[2,3,4]")
        report = self.capture("gate", *inputs, options=["--strategy", "static:2"])
        self.assertIn("so 3 calls went through", self.only("specializations-exhausted", report)["message"])
        self.assertEqual(report["findings"][0]["code"], "guard-failure")
        self.assertEqual(self.found("gate", *inputs, options=["--strategy", "dynamic:40"]), {"guard-failure"})


class Fusion(AdviceTest):
    def test_in_place(self):
        self.assertEqual(self.found(self.save(advised.InPlace()), "f32[8]"), {"in-place-op"})
        report = self.capture(self.save(advised.InPlace(mended=True)), "f32[8]")
        self.assertEqual((codes(report) - TIMED, len(report["groups"][0]["ops"])), (set(), 3))

    def test_no_advice_that_gains_nothing_or_changes_the_answer(self):
        found = self.found(self.save(advised.InPlaceAlone()), "f32[2,8]", runs=5, options=["--backward"])
        self.assertNotIn("in-place-op", found)
        self.assertEqual(self.found(self.save(advised.WritesColumn()), "f32[2,8]"), set())

    def test_every_spelling_fuses_and_means_the_same(self):
        table = re.findall(
            r'\{"(aten::\w+)", "(.+) for (.+)"\}',
            (SOURCE / "core/analysis/torchscript/unsupported_op.cpp").read_text(),
        )
        self.assertGreater(len(table), 15)

        def spelled(column):
            def forward(_, a, b):
                results = []
                for index, row in enumerate(table):
                    x, y, z = (torch.sigmoid(each * (index + 2.0)) * 0.9 + 0.05 for each in (a, b, a + b))
                    names = dict(
                        x=x, y=y, z=z, c=0.5, mask=x > 0.5, other=y > 0.5, torch=torch, F=F, math=math
                    )
                    results.append(eval(row[column], names) * y)
                return tuple(results)

            return type("Spelled", (nn.Module,), {"forward": forward, "__module__": __name__})()

        example = torch.randn(64), torch.randn(64)
        torch.testing.assert_close(spelled(1)(*example), spelled(2)(*example), atol=1e-5, rtol=1e-4)
        report = self.capture(self.save(spelled(2), *example))
        named = {each["title"].split()[0] for each in report["findings"] if each["code"] == "unsupported-op"}
        refused = {
            self.kinds()[node] for node in self.column("SELECT node_id FROM refusals WHERE reason != 'alone'")
        }
        self.assertEqual(named, refused)
        self.assertGreaterEqual(named, {kind for kind, *_ in table} - {"aten::rsub"})
        self.assertEqual(self.found(self.save(spelled(1), *example)), set())
        self.assertEqual(self.rows("SELECT * FROM refusals WHERE reason != 'alone'"), [])

    def test_freezing(self):
        self.assertIn("unsupported-op", self.found(EXAMPLES / "residual.pt"))
        self.assertNotIn("unsupported-op", codes(self.variant("frozen", EXAMPLES / "residual.pt")))

    def test_a_dtype(self):
        self.assertEqual(self.found(self.save(advised.IntegerPower()), "i64[8]"), {"unsupported-type"})
        self.assertEqual(self.found(self.save(advised.IntegerPower(mended=True)), "i64[8]"), set())

    def test_a_branch_that_was_not_profiled(self):
        model, inputs = self.save(advised.Branches()), ("f32[8], True", "f32[8], False")
        self.assertIn(
            "its 2 fusible ops", self.only("unprofiled-branch", self.capture(model, *inputs))["message"]
        )
        self.assertEqual(self.found(model, *inputs, options=["--profiled-runs", 4]), set())

    def test_too_few_calls(self):
        self.assertEqual(self.found("gate", "f32[8]", runs=1), {"not-warmed-up"})
        self.assertEqual(self.found("gate", "f32[8]", runs=None), set())


class Failures(AdviceTest):
    verifies = True

    @needs_cuda_source
    def test_a_kernel_that_cannot_be_generated(self):
        model = self.save(advised.ComplexShift())
        report = self.capture(model, "f32[4,64]")
        finding = report["findings"][0]
        self.assertEqual((finding["code"], finding["call"]), ("kernel-fails", 2))
        self.assertRegex(finding["source"], r"advised.py:\d+")
        self.assertEqual([call["groups_run"] for call in report["calls"]], [0, 0, 0])
        name, value = re.search(r"(PYTORCH_\w+)=([\w:]+)", finding["advice"]).groups()
        self.env[name] = value
        self.assertEqual(self.found(model, "f32[4,64]"), set())

    def test_a_gradient_at_an_edge(self):
        arguments = dict(runs=4, options=["--backward"])
        self.assertEqual(
            self.found(self.save(advised.Root()), "f32[64]:grad", **arguments), {"gradient-mismatch"}
        )
        self.assertEqual(self.found(self.save(advised.Root(mended=True)), "f32[64]:grad", **arguments), set())

    def test_a_model_that_raises_only_once_optimized(self):
        model, inputs = self.save(advised.Climb()), "f32[5,3], 12"
        finding = self.capture(model, inputs, options=["--backward"], status=1)["findings"][0]
        self.assertEqual((finding["code"], finding["call"]), ("optimizer-raises", 2))
        self.assertIn("optimized_execution(False)", self.said)
        with torch.jit.optimized_execution(False):
            loaded = torch.jit.load(model)
            for _ in range(3):
                loaded(torch.randn(5, 3), 12).sum().backward()
        self.assertEqual(self.found("mlp", "f32[2,5]", status=1), set())

    @needs_cuda_source
    def test_a_kernel_that_takes_minutes_to_build(self):
        options = ["--no-verify"]
        finding = self.only(
            "slow-kernel-build", self.capture(self.save(advised.Doubling(), torch.randn(16)), options=options)
        )
        self.assertRegex(finding["message"], r"stopped after 20 s.*27 ops.*doubles")
        self.assertEqual(
            self.found(self.save(advised.Doubling(mended=True), torch.randn(16)), options=options), set()
        )
        self.assertEqual(self.column("SELECT DISTINCT ifnull(error, '') FROM kernel_builds"), [""])


class Tracing(AdviceTest):
    def test_a_batch_beside_a_minus_one(self):
        example = torch.randn(2, 3, 4, 5)
        report = self.capture(self.save(advised.Flattens(), example), "f32[4,3,4,5]")
        self.assertIn("traced batch, 2,", self.only("baked-shape", report)["message"])
        self.assertEqual(self.found(self.save(advised.Flattens(mended=True), example), "f32[4,3,4,5]"), set())
        self.assertEqual(self.found(self.save(advised.Halves(), torch.randn(2, 2))), set())

    def test_a_device(self):
        self.assertEqual(self.found(self.save(advised.Ramp(), torch.randn(2, 4))), {"baked-device"})
        self.assertEqual(self.found(self.save(advised.Ramp(mended=True), torch.randn(2, 4))), set())

    def test_training_mode_is_judged_by_the_graph(self):
        example = torch.randn(4, 3, 8)
        for layer, matters in [
            (nn.Dropout(0.3), True),
            (nn.BatchNorm1d(3), True),
            (nn.LSTM(8, 4, 2, dropout=0.5), True),
            (nn.LSTM(8, 4, 2), False),
            (nn.Dropout(0.0), False),
            (nn.Linear(8, 2), False),
        ]:
            for trace in ([example], []):
                with self.subTest(layer=layer, traced=bool(trace)):
                    found = self.found(self.save(layer, *trace, training=True), "f32[4,3,8]", runs=2)
                    self.assertEqual("training-mode" in found, matters)
        layers = nn.Sequential(nn.Dropout(0.3), nn.BatchNorm1d(3))
        torch.jit.trace(layers, example, check_trace=False).eval().save(self.folder / "late.pt")
        self.assertEqual(len(self.only("training-mode", self.capture(self.folder / "late.pt"))["nodes"]), 2)
        self.assertNotIn("training-mode", self.found(self.save(layers, example)))

    def test_training_mode_in_scripted_code(self):
        report = self.capture(self.save(advised.ForgetsMode()), "f32[8]")
        self.assertIn("training=self.training", self.only("training-mode", report)["advice"])
        self.assertEqual(self.found(self.save(advised.ForgetsMode(mended=True)), "f32[8]"), set())
        self.assertEqual(
            self.found(self.save(advised.ReadsMode(), training=True), "f32[8]"), {"training-mode"}
        )
        self.fusescope("export", SESSION, "--format", "session", "--redact", "-o", "redacted.fscope")
        self.assertIn("training-mode", codes(self.report("redacted.fscope")))
        self.assertEqual(self.found(self.save(advised.ReadsMode()), "f32[8]"), set())

    def test_arithmetic_on_sizes_waits_only_where_it_was_traced(self):
        self.assertEqual(self.found(self.save(advised.HostLengths()), "f32[2,4]"), set())
        if HAS_CUDA:
            report = self.capture(self.save(advised.HostLengths(), torch.randn(2, 4)))
            self.assertIn("Script this code", self.only("host-sync", report)["advice"])


class Times(AdviceTest):
    STEADY_OPS = """SELECT count(*) FROM named_events e LEFT JOIN named_events p ON p.id = e.parent_id
                    WHERE e.kind = 'op' AND p.kind IS NOT 'op' AND e.call_id = (SELECT max(id) FROM calls)"""

    def test_a_loop_of_independent_steps(self):
        self.capture(self.save(advised.Window()), "f32[600]", runs=4)
        finding = self.only("dispatch-bound", self.with_times(20_000_000, 1500))
        total, looped = (
            int(each.replace(",", ""))
            for each in re.search(
                r"([\d,]+) tiny.*runs ([\d,]+) of", finding["title"] + finding["message"]
            ).groups()
        )
        self.assertEqual((total, looped), (self.count(self.STEADY_OPS), 2 * 598))
        self.assertIn("unfold", finding["advice"])
        self.capture(self.save(advised.Window(mended=True)), "f32[600]", runs=4)
        self.assertEqual(codes(self.with_times(20_000, 1500)), set())

    def test_a_loop_that_waits_in_every_step(self):
        self.capture(self.save(advised.Greedy()), "f32[400]", runs=5)
        report = self.with_times(20_000_000, 1500)
        self.assertIn("150 times in each call", self.only("host-sync", report)["title"])
        self.assertNotIn("convolution", self.only("dispatch-bound", report)["advice"])
        self.capture(self.save(advised.Greedy(mended=True)), "f32[400]", runs=5)
        self.assertEqual(codes(self.with_times(20_000, 1500)), set())

    def test_a_recurrent_loop(self):
        self.capture(self.save(advised.Recurrent()), "f32[200,2,8]", runs=4)
        self.assertIn("nn.LSTM", self.only("dispatch-bound", self.with_times(20_000_000, 1500))["advice"])

    def test_the_variants_that_little_to_fuse_names_fit_the_model(self):
        self.preview_on_cpu()
        times = "iif(name IN ('aten::linear', 'aten::_convolution'), 4500000, 0)"
        for model, inputs, convolves in [("mlp", "f32[2,4]", False), ("conv_bound", "f32[1,64,8,8]", True)]:
            self.capture(model, inputs, runs=4)
            advice = self.only("little-to-fuse", self.with_times(10_000_000, times))["advice"]
            self.assertEqual(("channels-last" in advice, "cudnn" in advice), (convolves, convolves))
            variants = re.search(r"the variants (\S+)", advice)[1].replace("tf32,", "").rstrip(".")
            self.variant(variants, MODELS / f"{model}.pt", inputs)
            self.assertEqual(set(self.column("SELECT outcome FROM runs")), {"completed"})

    def test_warm_up(self):
        self.capture("deep_stack", "f32[2,4]", runs=4)
        slow = "iif(optimized, 2000000000, 1000000)"
        self.assertIn("first 2 calls", self.only("slow-warmup", self.with_times(slow, 100))["advice"])
        self.variant("unoptimized", MODELS / "deep_stack.pt", "f32[2,4]")
        self.assertEqual(self.rows("SELECT * FROM calls WHERE run = 1 AND (optimized OR profiled)"), [])

    def test_the_start_of_libtorch_is_kept_apart(self):
        self.assertGreater(int(self.capture("mlp", "f32[2,4]")["environment"]["startup_ns"]), 0)
        self.assertNotIn("slow-warmup", codes(self.with_times("iif(id = 1, 90000000, 50000)", 100)))
