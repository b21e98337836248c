"""The importer and the findings about time, on traces that torch.profiler records here and now."""

import torch
from command import CommandTest
from torch.profiler import ProfilerActivity, profile, record_function, schedule

STEPS = 3


class ProfilerTraces(CommandTest):
    def record(self, step, name="trace.json"):
        with profile(
            activities=[ProfilerActivity.CPU],
            schedule=schedule(wait=0, warmup=1, active=STEPS, repeat=1),
            on_trace_ready=lambda done: done.export_chrome_trace(str(self.folder / name)),
        ) as profiler:
            for _ in range(STEPS + 1):
                step()
                profiler.step()
        return profiler

    def test_counts_and_times_are_the_profilers_own(self):
        model, x = torch.nn.Sequential(torch.nn.Linear(64, 64), torch.nn.GELU()), torch.randn(32, 64)

        def step():
            with record_function("a step"):
                model(x).sum().backward()

        averages = {row.key: row for row in self.record(step, "trace.json.gz").key_averages()}
        self.fusescope("import", "trace.json.gz", "-o", "out.fscope")
        report = self.report("out.fscope")
        self.assertEqual((report["frontend"], report["origin"], len(report["calls"])), (None, "trace", STEPS))
        rows = {
            name: rest
            for name, *rest in self.query("out.fscope", "SELECT name, count, total_ns FROM op_times")
        }
        for op in ("aten::addmm", "aten::gelu", "aten::gelu_backward", "aten::mm"):
            self.assertEqual(rows[op][0], averages[op].count, op)
            self.assertAlmostEqual(rows[op][1] / 1000, averages[op].cpu_time_total, delta=1, msg=op)
        ranges = "SELECT count(*) FROM named_events WHERE kind = 'range' AND name = 'a step'"
        self.assertEqual(self.query("out.fscope", ranges), [(STEPS,)])

    def test_a_loop_of_tiny_ops_is_found_and_its_advice_works(self):
        x = torch.randn(2000, 4)
        rows = x.unbind()
        self.record(lambda: [row.neg_() for row in rows])
        [finding] = self.report("trace.json")["findings"]
        self.assertEqual(
            (finding["code"], finding["title"]), ("dispatch-bound", "2,000 tiny ops in each call")
        )
        self.record(x.neg_)
        self.assertEqual(self.report("trace.json")["findings"], [])
