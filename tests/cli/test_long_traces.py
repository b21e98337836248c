"""Traces with too many events to be held, and jobs with too many ranks to be listed."""

import itertools
import json
import os
import subprocess
import zipfile

from command import BUILD, CommandTest

STEPS, OPS_IN_STEP = 340, 1000
LAUNCH = (
    '{"ph":"X","cat":"kernel","name":"gemm","pid":0,"tid":7,"ts":%(n)d7,"dur":4,"args":{"stream":7,"correlation":%(n)d}},'
    '{"ph":"X","cat":"cuda_runtime","name":"cudaLaunchKernel","pid":9,"tid":9,"ts":%(n)d2,"dur":3,"args":{"correlation":%(n)d}},'
    '{"ph":"X","cat":"cpu_op","name":"aten::mm","pid":9,"tid":9,"ts":%(n)d0,"dur":8},\n'
)
RANGE = '{"ph":"X","cat":"user_annotation","name":"%s","pid":9,"tid":9,"ts":%d0,"dur":%d0},\n'
MEMORY = (
    '{"ph":"i","name":"[memory]","pid":9,"tid":9,"ts":%d0,'
    '"args":{"Device Type":1,"Device Id":0,"Bytes":1}},\n'
)
LOADER = "enumerate(DataLoader)#_MultiProcessingDataLoaderIter.__next__"


class LongTrace(CommandTest):
    def write_trace(self):
        """Only the last quarter of its steps waits for data, and they are written from last to first."""
        with (self.folder / "long.json").open("w") as file:
            file.write('{"traceEvents":[')
            for step in reversed(range(1, STEPS + 1)):
                stalled = max(step - STEPS * 3 // 4, 0)
                stall = 4 * OPS_IN_STEP * (stalled > 0)
                start = (step + 4 * stalled) * OPS_IN_STEP
                file.write(RANGE % (f"ProfilerStep#{step}", start - stall, OPS_IN_STEP + stall))
                file.write(RANGE % (LOADER, start - stall, stall) + MEMORY % start)
                file.writelines(LAUNCH % {"n": start + op} for op in range(OPS_IN_STEP))
            file.write("{}]}")

    def peak_megabytes(self, *arguments):
        command = [BUILD / "bin/fusescope", *arguments]
        with subprocess.Popen(command, cwd=self.folder, env=self.env, stdout=subprocess.DEVNULL) as process:
            _, status, usage = os.wait4(process.pid, 0)
        self.assertEqual(status, 0)
        return usage.ru_maxrss / 1000

    def test_every_way_in_gives_the_answer_of_all_its_events(self):
        self.write_trace()
        self.assertIn("1,020,680 events", self.fusescope("import", "long.json", "-o", "out.fscope").stderr)
        report = self.report("out.fscope")
        self.assertEqual(report, self.report("long.json"))
        kernels = STEPS * OPS_IN_STEP
        self.assertEqual((report["gpu"]["kernels"], report["gpu"]["attributed"]), (kernels, kernels))
        self.assertEqual({call["launches"] for call in report["calls"]}, {OPS_IN_STEP})
        self.assertIn("loading data (idle) 50%", report["diagnosis"])
        self.assertEqual(report["findings"][0]["code"], "data-loading")
        text = self.fusescope("report", "out.fscope").stdout
        self.assertRegex(text, r"ProfilerStep#256 and 84 like it +50.0 ms .* longer than usual")
        self.assertLess((self.folder / "out.fscope").stat().st_size, 12 * 3 * kernels)
        self.assertEqual(self.query("out.fscope", "SELECT max(bytes) FROM memory_samples"), [(STEPS,)])

        # Its text for Perfetto alone is over 200 MB.
        self.assertLess(
            self.peak_megabytes("export", "out.fscope", "--format", "bundle", "-o", "out.zip"), 150
        )
        self.assertEqual(self.report("out.zip"), report)
        with zipfile.ZipFile(self.folder / "out.zip") as bundle, bundle.open("trace.json") as text:
            self.assertEqual(sum(b'"cat":"kernel"' in line for line in text), kernels)
        self.fusescope("export", "out.fscope", "--format", "session", "--redact", "-o", "redacted.fscope")
        self.assertEqual(self.report("redacted.fscope")["gpu"], report["gpu"])

        self.env["TMPDIR"] = str(self.folder / "missing")
        self.assert_refused("TMPDIR", "import", "long.json", "-o", "out.fscope")
        self.assertEqual(self.query("out.fscope", "SELECT count(*) FROM calls"), [(STEPS,)])


class ManyRanks(CommandTest):
    def write_job(self, ranks, late=None):
        """Each rank computes for 60 µs of every 100, and waits for the one that is late in a collective."""
        for rank in range(ranks):
            events = []
            for step in range(20):
                span = {"ph": "X", "cat": "kernel", "pid": 0, "tid": 7, "args": {"device": 0, "stream": 7}}
                computing = 90 if rank == late else 60
                events += [
                    span | {"name": "ampere_h16816gemm", "ts": 100 * step, "dur": computing},
                    span
                    | {
                        "name": "ncclDevKernel_AllReduce",
                        "ts": 100 * step + computing,
                        "dur": 100 - computing,
                    },
                ]
            trace = {"distributedInfo": {"rank": rank}, "traceEvents": events}
            (self.folder / f"{rank}.json").write_text(json.dumps(trace))
        self.fusescope("import", *(f"{rank}.json" for rank in range(ranks)), "-o", "job.fscope")
        return self.fusescope("report", "job.fscope").stdout

    def test_like_ranks_take_one_page(self):
        text = self.write_job(120)
        self.assertIn("A job of 120 ranks, which are alike", text)
        self.assertNotIn("Ranks that differ", text)
        self.assertLess(text.count("\n"), 60)

    def test_the_odd_rank_is_named_and_is_not_the_one_reported(self):
        text = self.write_job(40, late=0)
        self.assertIn("This is rank 1, one of 39 that are alike", text)
        odd = " ".join(text.split("Ranks that differ from rank 1\n")[1].split())
        self.assertRegex(
            odd, r"^rank 0 \(--run 1\) the others wait for it; computes for 90% of the time, not 60%[^(]*$"
        )
        self.assertIn(
            "Where the time goes: Rank 7", self.fusescope("report", "job.fscope", "--run", "8").stdout
        )

    def test_a_host_that_runs_ahead_or_work_from_before_the_trace_makes_no_rank_odd(self):
        """Every GPU takes 100 µs a step. The host of rank 1 is three steps ahead at first, and then waits."""
        host = {"ph": "X", "pid": 1, "tid": 1}
        kernel = {"ph": "X", "cat": "kernel", "name": "ampere_h16816gemm", "pid": 0, "tid": 7, "dur": 25}
        for rank, starts in enumerate([range(0, 700, 100), [-300, -150, 0, 150, 300, 450, 600]] * 2):
            early = -starts[0] // 25
            events = [
                kernel | {"ts": 1000 - 25 * (early - at), "args": {"stream": 7, "correlation": at + 1}}
                for at in range(early)
            ]
            for step, (start, end) in enumerate(itertools.pairwise(starts)):
                name = f"ProfilerStep#{step}"
                events.append(
                    host | {"cat": "user_annotation", "name": name, "ts": 999 + start, "dur": end - start}
                )
                for at in range(4):
                    args = {"stream": 7, "correlation": 100 + 4 * step + at}
                    launch = {"cat": "cuda_runtime", "name": "cudaLaunchKernel", "dur": 0.1, "args": args}
                    events.append(host | launch | {"ts": 999.1 + start + at / 5})
                    events.append(kernel | {"ts": 1000 + 100 * step + 25 * at, "args": args})
            trace = {"distributedInfo": {"rank": rank}, "traceEvents": events}
            (self.folder / f"{rank}.json").write_text(json.dumps(trace))
        self.fusescope("import", *(f"{rank}.json" for rank in range(4)), "-o", "job.fscope")
        self.assertNotIn("a step, not", self.fusescope("report", "job.fscope").stdout)
        answer = self.fusescope("query", "job.fscope", "SELECT DISTINCT launches FROM steps", "--json")
        self.assertEqual(json.loads(answer.stdout), [{"launches": 4}])


class UnevenSteps(CommandTest):
    def test_a_late_stall_is_listed_before_early_jitter(self):
        host = {"ph": "X", "pid": 1, "tid": 1}
        events, start = [], 0
        for step in range(300):
            length = 3000 if step >= 290 else 200 if step % 5 == 4 else 100
            name = f"ProfilerStep#{step}"
            events.append(host | {"cat": "user_annotation", "name": name, "ts": start, "dur": length})
            events.append(host | {"cat": "cpu_op", "name": "aten::mm", "ts": start + 1, "dur": 90})
            start += length
        (self.folder / "t.json").write_text(json.dumps(events))
        self.assertRegex(
            self.fusescope("report", "t.json").stdout,
            r"ProfilerStep#290 and 9 like it .* 2\.90 ms longer than usual",
        )

    def test_guards_that_take_much_of_a_step(self):
        host = {"ph": "X", "pid": 1, "tid": 1, "cat": "cpu_op"}
        for guards, codes in ((400, ["guard-overhead"]), (15, [])):
            events = []
            for start in range(0, 12_000, 1000):
                name = f"ProfilerStep#{start // 1000}"
                events += [
                    host | {"cat": "user_annotation", "name": name, "ts": start, "dur": 1000},
                    host | {"name": "TorchDynamo Cache Lookup", "ts": start + 1, "dur": guards},
                    host | {"name": "aten::add", "ts": start + 450, "dur": 500},
                ]
            (self.folder / "t.json").write_text(json.dumps(events))
            report = self.report("t.json")
            self.assertEqual([each["code"] for each in report["findings"]], codes)
            self.assertEqual(report["steps"][3]["devices"][0]["parts_ns"]["guards"], guards * 1000)
