"""Each finding speaks where it should and is silent where it should not. Times are set, never measured."""

import sqlite3
from contextlib import closing

from captured import EXAMPLES, SESSION, CaptureTest, codes, jit_name, needs_cuda_source
from command import TIMED


class FindingsTest(CaptureTest):
    def only(self, code, report):
        [finding] = [each for each in report["findings"] if each["code"] == code]
        return finding

    def with_times(self, calls_ns, events_ns):
        """Sets durations from two SQL expressions: over `calls`, and over an event's `name`."""
        with closing(sqlite3.connect(self.folder / SESSION)) as database, database:
            if database.execute("SELECT 1 FROM sqlite_schema WHERE name = 'packed_events'").fetchone():
                for table in "events", "memory_samples":
                    database.executescript(
                        f"CREATE TABLE unpacked AS SELECT * FROM {table}; DROP VIEW {table}; "
                        f"DROP TABLE packed_{table};"
                        f"CREATE TABLE {table} AS SELECT * FROM unpacked; DROP TABLE unpacked"
                    )
            database.execute(
                f"UPDATE calls SET end_ns = start_ns + {calls_ns}, recording_ns = 0, "
                "passes_ns = optimized * 1000, compilation_ns = groups_compiled * 2000"
            )
            database.execute(
                f"UPDATE events SET end_ns = start_ns + (SELECT {events_ns} FROM "
                "(SELECT text AS name FROM names WHERE id = name_id))"
            )
        return self.report(SESSION)


class StructureTest(FindingsTest):
    def test_a_healthy_model_has_none(self):
        for model in ("mlp", "size_arithmetic", "function"):
            self.assertEqual(codes(self.capture(model)) - TIMED, set())

    def test_one_finding_for_forty_guards(self):
        report = self.capture("deep_stack", "f32[2,4]", "f32[3,4]", runs=2)
        finding = self.only("guard-failure", report)
        self.assertEqual((len(finding["nodes"]), finding["call"], finding["source"]), (40, 3, "cases.py:15"))
        self.assertEqual(finding["setting"], ["--strategy", "dynamic:20"])
        self.assertNotIn("specializations-exhausted", codes(report))

    def test_no_strategy_is_offered_for_a_dtype(self):
        finding = self.only("guard-failure", self.capture("gate", "f32[2,4]", "f64[2,4]", runs=2))
        self.assertIn("expected dtype f32 for %x", finding["message"])
        self.assertIn("convert the input", finding["advice"])

    def test_a_branch_that_never_runs_is_no_finding(self):
        self.assertNotIn("unprofiled-branch", codes(self.capture("size_branch", "f32[2,4]")))

    def test_unsupported_type(self):
        self.assertIn(
            "aten::pow on Long", self.only("unsupported-type", self.capture("narrow", "i64[8]"))["message"]
        )
        self.assertNotIn("unsupported-type", codes(self.capture("narrow", "f32[8]")))

    def test_batch_norm_needs_freezing(self):
        finding = self.only("unsupported-op", self.capture(EXAMPLES / "residual.pt"))
        self.assertEqual(len(finding["nodes"]), 2)
        self.assertIn(jit_name("_freeze", "freeze"), finding["advice"])

    def test_baked_shape(self):
        self.assertIn("aten::reshape", self.only("baked-shape", self.capture("baked_shape"))["message"])

    def test_a_scripted_device_is_not_baked_by_tracing(self):
        self.assertNotIn("baked-device", codes(self.capture("cuda_ramp", "f32[2,4]")))

    @needs_cuda_source
    def test_a_kernel_that_nvrtc_refuses(self):
        self.assertNotIn("kernel-fails", codes(self.capture("gate", "f32[8]")))
        with closing(sqlite3.connect(self.folder / SESSION)) as database, database:
            error = 'NVRTC_ERROR_COMPILATION: default_program(9): error: identifier "v" is undefined'
            database.execute("UPDATE kernel_builds SET error = ?", [error])
        finding = self.only("kernel-fails", self.report(SESSION))
        self.assertIn('NVRTC refuses its source: identifier "v" is undefined.', finding["message"])

    def test_training_mode(self):
        self.assertIn("aten::dropout", self.only("training-mode", self.capture("training"))["message"])
        self.assertNotIn("training-mode", codes(self.capture("training", options=["--backward"])))

    def test_only_a_convolution_with_a_bias_launches_a_kernel_for_it(self):
        # The counts are those of the stand-in.
        for example, inputs, launches in [
            ("residual", "f32[4,32,28,28]", 6),
            ("video", "f32[1,32,8,56,56]", 7),
        ]:
            self.assertEqual(
                self.capture(EXAMPLES / f"{example}.pt", inputs)["calls"][-1]["launches"], launches
            )


class TimesTest(FindingsTest):
    def setUp(self):
        super().setUp()
        self.preview_on_cpu()

    def test_slow_warmup(self):
        self.capture("deep_stack", "f32[2,4]", runs=4)
        finding = self.only("slow-warmup", self.with_times("iif(id = 2, 2000000000, 1000000)", 100))
        self.assertEqual((finding["call"], finding["stake_ns"]), (2, 1999000000))
        self.assertIn("Call 2 took 2.00 s and a settled call takes 1.00 ms", finding["message"])
        self.assertIn("CPU times", finding["message"])
        self.assertNotIn("slow-warmup", codes(self.with_times("iif(id = 2, 2000000000, 1000000000)", 100)))

    def test_little_to_fuse(self):
        self.capture("conv_bound", runs=5)
        times = "CASE WHEN name LIKE '%conv%' THEN 4500000 WHEN name = 'aten::relu' THEN {} ELSE 0 END"
        finding = self.only("little-to-fuse", self.with_times(10_000_000, times.format(1_000_000)))
        self.assertIn(
            "the fusible 10% cost nothing, the model would be at most 11% faster", finding["message"]
        )
        self.assertNotIn("little-to-fuse", codes(self.with_times(10_000_000, times.format(5_000_000))))

    def test_dispatch_bound(self):
        self.capture("window_loop", "f32[2000]", runs=4)
        finding = self.only("dispatch-bound", self.with_times(20_000_000, 1500))
        self.assertEqual(self.line_of(finding["nodes"][0]), "for start in range(out.size(0)):")
        self.assertIn("runs 9,990 of them", finding["message"])
        self.assertNotIn("dispatch-bound", codes(self.with_times(20_000_000, 50_000)))
        self.capture("mlp", "f32[2,4]")
        self.assertNotIn("dispatch-bound", codes(self.with_times(20_000, 1500)))

    def test_most_time_at_stake_comes_first(self):
        self.capture("in_place_gate", "f32[2,4]")
        report = self.with_times(
            1_000_000, "CASE name WHEN 'aten::mul_' THEN 900 WHEN 'aten::add_' THEN 500 ELSE 100 END"
        )
        self.assertEqual(
            [each["title"].split()[0] for each in report["findings"]],
            ["aten::mul_", "aten::add_", "aten::sigmoid_"],
        )
