"""diff, on made-up traces and on edited copies of sessions/sample_run.cpp."""

import json
import shutil
import sqlite3
from contextlib import closing

from command import ScriptedWorkerTest


def changes(rows):
    return [(row["name"], row["a_ns"], row["b_ns"]) for row in rows]


class Diff(ScriptedWorkerTest):
    def trace(self, name, work, steps=(100, 100, 100)):
        """Each step runs every (op, kernel, microseconds) of `work`. A kernel of None stays on the host."""
        events = []

        def add(category, text, start, duration, **args):
            thread = args.get("stream", 1)
            events.append(
                dict(ph="X", cat=category, name=text, ts=start, dur=duration, pid=0, tid=thread, args=args)
            )

        for step, length in enumerate(steps or [0]):
            start = 1000 * step
            if steps:
                add("user_annotation", f"ProfilerStep#{step}", start, length)
            for op, kernel, time in work:
                start, link = start + 25, len(events) + 1
                add("cpu_op", op, start, 5 if kernel else time)
                if kernel:
                    add("cuda_runtime", "cudaLaunchKernel", start + 1, 1, correlation=link)
                    add("kernel", kernel, start + 3, time, correlation=link, device=0, stream=7)
        (self.folder / name).write_text(json.dumps({"traceEvents": events}))

    def session(self, name, edit=""):
        """Its one steady call takes 1 µs, and has the kernel."""
        if not (self.folder / "out.fscope").exists():
            self.capture("--runs", "0")
        shutil.copy(self.folder / "out.fscope", self.folder / name)
        with closing(sqlite3.connect(self.folder / name)) as database:
            database.executescript("DELETE FROM measurements; UPDATE events SET call_id = 3;" + edit)

    def diff(self, *options, status=0):
        return json.loads(self.fusescope("diff", "a", "b", "--json", *options, status=status).stdout)

    def test_times_are_per_call_with_the_largest_change_first(self):
        self.trace(
            "a", [("mm", "void gemm<1>(int)", 10), ("sin", "sine", 4), ("cos", "cosine", 3)], steps=[100] * 6
        )
        self.trace("b", [("mm", "void gemm<2>(int)", 11), ("sin", "sine", 2)], steps=[90] * 11 + [900])
        diff = self.diff()
        self.assertEqual(diff["call"], dict(a_ns=100_000, b_ns=90_000))
        self.assertEqual(diff["gpu_busy"], dict(a_ns=17_000, b_ns=13_000))
        self.assertEqual((diff["judged_by"], diff["change_percent"], diff["caveats"]), ("call", -10, []))
        self.assertEqual(
            changes(diff["ops"]), [("cos", 3000, None), ("sin", 4000, 2000), ("mm", 10_000, 11_000)]
        )
        self.assertEqual([row["change_ns"] for row in diff["kernels"]], [11_000, -10_000, -3000, -2000])
        self.assertIsNone(diff["nodes"])
        text = self.fusescope("diff", "a", "b").stdout
        self.assertIn("Time per call: 100 µs in A, 90.0 µs in B. B takes 10% less.", text)
        self.assertRegex(
            text, r"\+11.0 µs +new +– +11.0 µs +gemm · 2\n +-10.0 µs +gone +10.0 µs +– +gemm · 1\n"
        )

    def test_a_regression_is_status_3(self):
        self.trace("a", [("mm", None, 10)])
        self.trace("b", [("mm", None, 20)], steps=[110] * 3)
        self.assertEqual(changes(self.diff()["ops"]), [("mm", 10_000, 20_000)])
        self.assertFalse(self.diff("--fail-on-regression", "10")["regressed"])
        self.assertTrue(self.diff("--fail-on-regression", "9.5 %", status=3)["regressed"])
        self.assertIn(
            "more than 5%", self.fusescope("diff", "a", "b", "--fail-on-regression=5", status=3).stderr
        )
        self.fusescope("diff", "b", "a", "--fail-on-regression", "0")
        self.fusescope("diff", "a", "a", "--fail-on-regression", "0")

    def test_noise_is_no_change_and_no_regression(self):
        wide = [100, 105, 270, 280, 290], [98, 100, 101, 275, 300]
        for (before, after), status in (wide, 2), (([100] * 9, [104] * 9), 0):
            self.trace("a", [("mm", None, 10)], steps=before)
            self.trace("b", [("mm", None, 10)], steps=after)
            self.assertEqual(self.diff()["verdict"], "within noise")
            for pair in ("ab", "ba"):
                self.fusescope("diff", *pair, "--fail-on-regression", "1", status=status)
                self.assertNotRegex(self.fusescope("diff", *pair).stdout, "% (less|more)")

    def test_one_stalled_call_moves_no_figure(self):
        self.trace("a", [("mm", None, 10)], steps=[100] * 12)
        self.trace("b", [("mm", None, 10)], steps=[120] * 11 + [900])
        self.assertEqual((self.diff()["verdict"], self.diff()["change_percent"]), ("slower", 20))

    def test_two_calls_cannot_tell_a_regression_from_noise(self):
        self.trace("a", [("mm", None, 10)], steps=[100, 100])
        self.trace("b", [("mm", None, 10)], steps=[200, 200])
        self.assert_refused("3 steady calls", "diff", "a", "b", "--fail-on-regression", "5")

    def test_groups_guards_nodes_and_environment(self):
        self.session("a")
        self.session(
            "b",
            """UPDATE fusion_groups SET ops = '["aten::sin"]'; DELETE FROM guard_outcomes WHERE failures > 0;
               UPDATE environment SET value = '2.12.0' WHERE key = 'torch';
               UPDATE locations SET line = line + 3; UPDATE sources SET first_line = first_line + 3;
               UPDATE events SET end_ns = end_ns + 500 WHERE id = 4;""",
        )
        diff = self.diff()
        self.assertEqual(diff["environment"], [dict(key="torch", a="2.11.0", b="2.12.0")])
        self.assertEqual([group["ops"] for group in diff["groups_gained"]], [["aten::sin"]])
        self.assertEqual([group["ops"] for group in diff["groups_lost"]], [["aten::sin", "aten::add"]])
        failures = [(row["reason"], row["a"], row["b"]) for row in diff["guard_failures"]]
        self.assertEqual(failures, [("shape [3, 4], not [2, 4]", 1, 0)])
        self.assertEqual(changes(diff["nodes"]), [("prim::TensorExprGroup", 1001, 1501)])
        self.assertIn("No group was gained or lost", self.fusescope("diff", "a", "a").stdout)

    def test_a_node_whose_line_was_edited_is_not_new(self):
        self.session("a")
        self.session(
            "b",
            """UPDATE sources SET text = replace(text, 'x', 'y');
                             UPDATE events SET end_ns = end_ns + 500 WHERE id = 4;""",
        )
        self.assertEqual(changes(self.diff()["nodes"]), [("prim::TensorExprGroup", 1001, 1501)])

    def test_a_capture_beside_a_trace_is_judged_by_the_gpu(self):
        self.session("a")
        self.trace("b", [("triton\x1b[2J", "triton_poi_fused_add_sin_0", 2.002)])
        diff = self.diff("--fail-on-regression", "50", status=3)
        self.assertEqual((diff["judged_by"], diff["change_percent"]), ("gpu_busy", 100))
        self.assertEqual(
            changes(diff["kernels"]),
            [("triton_poi_fused_add_sin_0", None, 2002), ("fused_sin_add", 1001, None)],
        )
        self.assertNotIn("\x1b", self.fusescope("diff", "a", "b").stdout)

    def test_a_check_that_cannot_judge_does_not_pass(self):
        self.session("a")
        for reason, make in [
            ("A has GPU times and B has CPU times", lambda: self.trace("b", [("mm", None, 1)])),
            ("B has no profiler steps", lambda: self.trace("b", [("mm", "gemm", 1)], steps=[])),
            ("B did not complete", lambda: self.session("b", "UPDATE runs SET outcome = 'raised'")),
            ("B has no steady call", lambda: self.session("b", "UPDATE calls SET profiled = 1")),
        ]:
            make()
            self.assertIsNone(self.diff()["change_percent"])
            self.assert_refused(reason, "diff", "a", "b", "--fail-on-regression", "5")

    def test_two_sessions_with_no_display_print_their_diff(self):
        self.session("a")
        self.session("b", "UPDATE calls SET end_ns = end_ns + 500")
        self.assertIn("1.00 µs in A, 1.50 µs in B", self.fusescope("a", "b").stdout)

    def test_timed_variants_are_judged_by_their_rounds(self):
        for name, rounds in (("a", [400, 500, 9000]), ("b", [600, 600, 600])):
            self.session(name, f"INSERT INTO measurements VALUES (1, 1, 0, '{rounds}', 0)")
        self.assertEqual(self.diff()["call"], dict(a_ns=500, b_ns=600))

    def test_bad_arguments(self):
        self.session("a")
        for words, *arguments in [
            ("B is required", "a"),
            ("missing", "a", "missing"),
            ("Try: fusescope capture model.pt", "a", "model.pt"),
            ("no run 2: a has 1 run", "a", "a", "--run-b", "2"),
            ("Expected a number", "a", "a", "--fail-on-regression", "much"),
        ]:
            self.assert_refused(words, "diff", *arguments)
