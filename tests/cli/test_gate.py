"""diff --fail-on-regression and --fail-on, on made-up times."""

import json
import shutil
import sqlite3
from contextlib import closing

from command import ScriptedWorkerTest


class Gate(ScriptedWorkerTest):
    def trace(self, name, steps, rank=0, kernels=0):
        events, now = [], 0
        for number, length in enumerate(steps):
            place = dict(ph="X", pid=1, tid=1)
            events.append(
                dict(place, cat="user_annotation", name=f"ProfilerStep#{number}", ts=now, dur=length * 1000)
            )
            events.append(dict(place, cat="cpu_op", name="aten::mm", ts=now + 1, dur=length * 1000 - 2))
            for at in range(now + 10, now + 10 + kernels * 10, 10):
                link = dict(correlation=at)
                events.append(
                    dict(place, cat="cuda_runtime", name="cudaLaunchKernel", ts=at, dur=1, args=link)
                )
                events.append(
                    dict(place, cat="kernel", name="k", ts=at + 2, dur=1, args=dict(link, device=0, stream=7))
                )
            now += length * 1000 + 10
        (self.folder / name).write_text(
            json.dumps({"distributedInfo": {"rank": rank}, "traceEvents": events})
        )

    def recording(self, name, calls):
        """Each call is its inputs, its microseconds, and whether it has a timeline."""
        if not (self.folder / "out.fscope").exists():
            self.capture("--runs", "0")
        shutil.copy(self.folder / "out.fscope", self.folder / name)
        with closing(sqlite3.connect(self.folder / name)) as database, database:
            database.executescript(
                "DELETE FROM measurements; UPDATE calls SET profiled = 1; UPDATE runs SET origin = 'record'"
            )
            columns = [row[1] for row in database.execute("PRAGMA table_info(calls)")]
            for number, (inputs, time, is_profiled) in enumerate(calls, 4):
                row = dict.fromkeys(columns, 0) | dict(run=1, id=number, inputs=inputs, error="")
                row.update(
                    start_ns=number * 10**9,
                    end_ns=number * 10**9 + time * 1000,
                    timeline_left_out=not is_profiled,
                )
                database.execute(
                    f"INSERT INTO calls VALUES ({', '.join('?' * len(row))})", list(row.values())
                )

    def gate(self, status, *options):
        return self.fusescope("diff", "a", "b", "--fail-on-regression", 10, *options, status=status)

    def test_one_slow_step_in_a_hides_nothing(self):
        self.trace("a", [10, 10, 10, 30, 10, 10, 10, 10])
        self.trace("b", [30] * 8)
        self.assertIn("B takes 200% more", self.gate(3).stdout)

    def test_the_total_counts_beside_the_median(self):
        self.trace("a", [10] * 30)
        self.trace("b", [10, 10, 100] * 10)
        self.assertIn("Some of B's calls are slower, and the total is +279%", self.gate(3).stdout)
        diff = json.loads(self.gate(3, "--json").stdout)
        self.assertEqual(
            (diff["verdict"], diff["functions"][0]["total"]), ("slower", dict(a_ns=300e6, b_ns=1200e6))
        )
        self.trace("b", [10] * 26 + [200] * 4)
        self.assertIn("A few slow calls", self.gate(2).stderr)
        self.trace("b", [10] * 29 + [1000])
        self.gate(0)

    def test_rank_by_rank(self):
        self.trace("0", [10] * 30)
        for name, time in ("a", 10), ("b", 30):
            self.trace("1", [time] * 30, rank=1)
            self.fusescope("import", "0", "1", "-o", name)
        result = self.gate(3, "--json")
        self.assertIn("In rank 1: B is slower than A", result.stderr)
        diff = json.loads(result.stdout)
        self.assertEqual(
            (diff["run"], [each["regressed"] for each in diff["runs"]]), ("rank 1", [False, True])
        )
        self.gate(0, "--run-a", 1, "--run-b", 1)
        self.fusescope("import", "0", "-o", "b")
        self.assertIn("Only A has rank 1", self.gate(2).stderr)

    def test_function_by_function(self):
        model, clip = ("model(f32[2])", 1000, False), ("clip(f32[2])", 20, False)
        self.recording("a", [model, clip] * 20)
        self.recording("b", [("model(f32[2])", 2000, False), *[clip] * 30] * 20)
        result = self.gate(3)
        self.assertIn("more than 10% in model: +100%", result.stderr)
        self.assertIn("B takes 98% more", result.stdout)
        self.recording("b", [model, ("other(f32[2])", 500, False)] * 20)
        self.assertIn("Only B has steady calls of other", self.gate(2).stderr)
        self.recording("a", [model] * 200 + [clip] * 20)
        self.recording("b", [model] * 200 + [("clip(f32[2])", 30, False)] * 20)
        self.gate(0)

    def test_shape_by_shape(self):
        def calls(prefill, decodes):
            return [("model(i64[1,512])", prefill, False), *[("model(i64[1,1])", 100, False)] * decodes] * 5

        self.recording("a", calls(5000, 100))
        self.recording("b", calls(5000, 2))
        self.gate(0)
        self.recording("b", calls(8000, 100))
        self.assertIn("in model(i64[1,512]): +60%", self.gate(3).stderr)

    def test_profiled_calls_are_set_beside_profiled_ones(self):
        def calls(time, plain):
            return [("f()", time + 300, True)] * 6 + [("f()", time, False)] * plain

        self.recording("a", calls(100, 200))
        self.recording("b", calls(100, 0))
        self.assertIn("400 µs in A, 400 µs in B", self.gate(0).stdout)
        self.recording("a", calls(100, 0))
        self.recording("b", calls(200, 200))
        self.gate(3)
        self.recording("b", calls(200, 200)[6:])
        self.assertIn("not timed alike", self.gate(2).stderr)

    def test_counts_alone(self):
        self.trace("a", [10] * 3, kernels=2)
        self.trace("b", [5] * 3, kernels=3)
        self.gate(0)
        self.assertIn(
            "more launches in a call: 3, up from 2",
            self.fusescope("diff", "a", "b", "--fail-on", "waits, Launches", status=3).stderr,
        )
        self.fusescope("diff", "b", "a", "--fail-on", "launches,waits")
        self.assert_refused("take torch.compile's plans", "diff", "a", "a", "--fail-on", "breaks")
        self.assert_refused("Expected one of launches, waits", "diff", "a", "b", "--fail-on", "kernels")
        self.trace("b", [5] * 3)
        self.assert_refused("B has no count of launches", "diff", "a", "b", "--fail-on", "launches")
