"""What torch.profiler itself adds to a timeline or loses from it, on made-up traces and logs."""

import gzip
import json
import struct

from command import CommandTest

BASE_NS = 1_700_000_000 * 10**9
STEP_US = 10_000


def span(category, name, start, length, process=100, **args):
    return {
        "ph": "X",
        "cat": category,
        "name": name,
        "pid": process,
        "tid": process,
        "ts": start,
        "dur": length,
        "args": args,
    }


def launch(at, length, runs_at=None, runs_for=0, name="triton_poi_fused_add_0"):
    """Without `runs_at`, its kernel is lost."""
    call = span("cuda_runtime", "cudaLaunchKernel", at, length, correlation=at)
    kernel = span("kernel", name, runs_at, runs_for, 0, correlation=at, device=0, stream=7)
    return [call, kernel] if runs_at else [call]


def buffer_request(at, length):
    return span("overhead", "Activity Buffer Request", at, length, -1)


class Traces(CommandTest):
    def test_a_buffer_request_is_the_profilers_time(self):
        events = []
        for step in range(5):
            start = 1660 * step
            events += [
                span("user_annotation", f"ProfilerStep#{step}", start, 1660),
                buffer_request(start + 3, 1400),
            ]
            events += launch(start + 2, 1408, start + 1412, 19)
            for number in range(1, 12):
                events += launch(start + 1406 + 8 * number, 5, start + 1412 + 20 * number, 19)
        (self.folder / "trace.json").write_text(json.dumps({"traceEvents": events}))
        self.assertEqual(self.report("trace.json")["findings"], [])
        self.assertIn("The rest: profiler (idle) 81%.", self.fusescope("report", "trace.json").stdout)


class Recordings(CommandTest):
    """Each call takes the host 100 µs."""

    def finish(self, *timelines, more_calls=0):
        run = self.folder / "logs/1-run"
        run.mkdir(parents=True)
        row = {"table": "runs", "name": "made up", "frontend": "compile", "origin": "record", "device": "cpu"}
        (run / "log.jsonl").write_text(json.dumps(row) + "\n")
        starts = [BASE_NS + number * STEP_US * 1000 for number in range(1, len(timelines) + more_calls + 1)]
        (run / "calls.bin").write_bytes(
            b"".join(struct.pack("qq4i", at, at + 100_000, 0, 0, 0, 0) for at in starts)
        )
        for number, events in enumerate(timelines, 1):
            trace = {"baseTimeNanoseconds": BASE_NS + (number * STEP_US - 2000) * 1000, "traceEvents": events}
            (run / f"call-{number}.json").write_text(json.dumps(trace))
        self.fusescope("finish-record", "logs", "-o", "out.fscope")
        return self.report("out.fscope")

    def timeline(self, *launches):
        """The call starts at 2000 µs."""
        warm_up = [buffer_request(20, 1400), *launch(10, 1420, 1440, 1, "spin_kernel")]
        own, op = span("cpu_op", "fusescope profiler", 1, 1500), span("cpu_op", "aten::add", 2005, 90)
        return [own, op, *warm_up, *(event for each in launches for event in each)]

    def test_the_first_launch_is_left_out_and_a_call_lasts_until_the_gpu_is_done(self):
        # The last launch is the program's, after the call has returned.
        report = self.finish(self.timeline(launch(2010, 5, 2020, 3000), launch(2200, 5, 5020, 500)))
        self.assertEqual(report["warnings"], [])
        self.assertEqual(self.query("out.fscope", "SELECT end_ns - start_ns FROM calls"), [(3_020_000,)])
        self.assertEqual(
            self.query("out.fscope", "SELECT name, count(*) FROM named_events GROUP BY 1 ORDER BY 1"),
            [("aten::add", 1), ("cudaLaunchKernel", 2), ("triton_poi_fused_add_0", 2)],
        )

    def test_calls_with_no_timeline_are_said_to_be_the_hosts(self):
        [warning] = self.finish(self.timeline(launch(2010, 5, 2020, 30)), more_calls=3)["warnings"]
        self.assertIn("For the other 3, the time is what the host took to launch", warning)

    def test_lost_kernels_are_counted_unless_they_went_into_a_cuda_graph(self):
        kept, lost = launch(2010, 5, 2020, 30), launch(2020, 5)
        capture = [span("cuda_runtime", "cudaStreamBeginCapture", 2006, 1)]
        [warning] = self.finish(self.timeline(capture, lost), self.timeline(kept), self.timeline(kept, lost))[
            "warnings"
        ]
        self.assertIn("lost 1 of the 3 kernels launched, the first in call 3", warning)

    def test_a_cupti_that_records_nothing_is_named(self):
        [warning] = self.finish([each for each in self.timeline() if each["cat"] == "cpu_op"])["warnings"]
        self.assertIn("missing from 1 timeline, since CUPTI recorded nothing", warning)


class Logs(CommandTest):
    def record(self, body, payload=""):
        line = f"V0101 00:00:00.000000 1 torch/x.py:1] {json.dumps({**body, 'frame_id': 0})}\n"
        return line + "".join(f"\t{each}\n" for each in payload.splitlines())

    def read(self, *records):
        with gzip.open(self.folder / "log.gz", "wt", compresslevel=1) as log:
            log.writelines([*records, self.record({"compilation_metrics": {}})])
        return self.report("log.gz")

    def graph_break(self, reason):
        return self.record(
            {"artifact": {"name": "dynamo_graph_break_reason"}},
            f"Graph Break Reason: {reason}\n\nUser code traceback:\n"
            '  File "/site-packages/torch/nn/parallel/distributed.py", line 1566, in forward\n    log()\n\n'
            "Traceback (most recent call last):\n"
            '  File "/site-packages/torch/_dynamo/exc.py", line 634, in unimplemented\n    raise error\n',
        )

    def test_a_break_inside_pytorch_is_not_placed_in_dynamo(self):
        [broken] = self.read(self.graph_break("Unsupported method call"))["graph_breaks"]
        self.assertEqual(broken["source"], "distributed.py:1566")

    def test_equal_parts_of_a_graph_take_turns(self):
        graph = (
            'def forward(self, x: "f32[8]"):\n    y: "f32[8]" = torch.ops.aten.sin.default(x)\n    return y\n'
        )
        part = [
            self.record({"aot_inference_graph": {}}, graph),
            self.record({"inductor_output_code": {}}, "def call(args):\n    x, = args\n    return x"),
            self.record({"artifact": {"name": "fx_graph_cache_hit"}}, '{"key": "same"}'),
        ]
        child = self.record({"optimize_ddp_split_child": {}}, graph)
        self.read(self.record({"dynamo_output_graph": {}}, graph), child, child, *part, *part)
        runs = [span("user_annotation", "## Call CompiledFxGraph same ##", 10 * at, 5) for at in range(1, 5)]
        region = span("cpu_op", "Torch-Compiled Region: 0/0", 0, 100)
        (self.folder / "trace.json").write_text(json.dumps({"traceEvents": [region, *runs]}))
        self.fusescope("import", "log.gz", "trace.json", "-o", "out.fscope")
        names = self.query("out.fscope", "SELECT name FROM named_events WHERE node_id ORDER BY start_ns")
        self.assertEqual(names, [(f"frame (0/0), part {part}",) for part in (1, 2, 1, 2)])

    def test_a_line_past_the_limit_is_left_out_with_its_record(self):
        report = self.read(
            self.graph_break("first"), self.graph_break("x" * (66 << 20)), self.graph_break("last")
        )
        self.assertEqual([each["reason"][:9] for each in report["graph_breaks"]], ["first", "last"])
        self.assertEqual(report["warnings"], ["Left out 1 line that could not be read."])
