"""The importers, on small traces made up here."""

import gzip
import importlib.util
import json
import random
import sqlite3
import subprocess
import unittest
from contextlib import closing

from command import FUSESCOPE, CommandTest

EPOCH_US = 1_700_000_000_000_000
NEW = dict(op="cpu_op", api="cuda_runtime", kernel="kernel", copy="gpu_memcpy", memset="gpu_memset")
OLD = dict(op="Operator", api="Runtime", kernel="Kernel", copy="Memcpy", memset="Memset")
FIGURES = dict(
    kernels=4, kernel_time_ns=17000, attributed=3, memcpys=1, memsets=1, busy_ns=17000, idle_ns=33000
)
FAMILIES = """SELECT e.name, p.name FROM named_events e LEFT JOIN named_events p ON p.id = e.parent_id
              WHERE e.kind = '{}' ORDER BY e.start_ns"""


def span(category, name, start, duration, thread=5, **args):
    process = 0 if "stream" in args else 5
    return dict(
        ph="X", cat=category, name=name, pid=process, tid=thread, ts=EPOCH_US + start, dur=duration, args=args
    )


def events(kinds=NEW, prefix="cuda"):
    def work(kind, name, start, duration, correlation, stream=7):
        return span(
            kinds[kind], name, start, duration, stream, device=0, stream=stream, correlation=correlation
        )

    no_duration = work("kernel", "no launch", 70, 0, 99)
    del no_duration["dur"]
    return [
        work("kernel", "gemm", 20, 10, 1),
        span(kinds["api"], prefix + "LaunchKernel", 12, 2, correlation=1, **{"External id": 2}),
        span(kinds["op"], "aten::mm", 11, 5),
        span(kinds["op"], "aten::linear", 10, 20),
        span(kinds["op"], "other thread", 10, 20, thread=6),
        span(kinds["op"], "replay", 40, 5),
        span(kinds["api"], prefix + "GraphLaunch", 41, 2, correlation=2),
        work("kernel", "first", 50, 3, 2),
        work("kernel", "second", 53, 4, 2),
        work("copy", "Memcpy HtoD", 22, 4, 0, stream=8),
        work("memset", "Memset", 51, 1, 0, stream=8),
        no_duration,
    ]


def trace(entries, **members):
    return json.dumps({"schemaVersion": 1, **members, "traceEvents": entries})


class Import(CommandTest):
    def load(self, content):
        (self.folder / "trace").write_bytes(content if isinstance(content, bytes) else content.encode())
        self.fusescope("import", "trace", "-o", "out.fscope")
        return self.report("out.fscope")

    def assert_whole(self, content):
        report = self.load(content)
        self.assertEqual((report["device"], report["gpu"], report["warnings"]), ("imported", FIGURES, []))

    def test_joins_by_correlation_then_by_thread(self):
        self.assert_whole(trace(events()))
        launches = [("gemm", "cudaLaunchKernel"), ("first", "cudaGraphLaunch"), ("second", "cudaGraphLaunch")]
        self.assertEqual(
            self.query("out.fscope", FAMILIES.format("kernel")), [*launches, ("no launch", None)]
        )
        ops = [("cudaLaunchKernel", "aten::mm"), ("cudaGraphLaunch", "replay")]
        self.assertEqual(self.query("out.fscope", FAMILIES.format("api")), ops)
        in_graph = "SELECT name FROM named_events e JOIN launches l ON l.id = launch_id WHERE in_graph"
        self.assertCountEqual(self.query("out.fscope", in_graph), [("first",), ("second",)])

    def test_an_op_inside_itself_counts_once(self):
        nest = [("a", 0, 100), ("b", 10, 80), ("a", 20, 30), ("a", 200, 10)]
        self.load(trace([span("cpu_op", *each) for each in nest]))
        rows = self.query("out.fscope", "SELECT name, count, total_ns, mean_ns FROM op_times")
        self.assertEqual(rows, [("a", 2, 110_000, 55_000), ("b", 1, 80_000, 80_000)])
        self.assertRegex(self.fusescope("report", "out.fscope").stdout, r"60.0 µs +55% +2 +55.0 µs +a\n")

    def test_devices_and_namesakes_are_told_apart(self):
        work = [(0, 0, 1000)] + [(1, 10 + 50 * index, 10) for index in range(10)]
        entries = []
        for link, (device, start, duration) in enumerate(work, 1):
            name, place = f"void conv<{device}>(int)", dict(device=device, stream=7, correlation=link)
            entries.append(span("cuda_runtime", "cudaLaunchKernel", start - 2, 2, correlation=link))
            entries.append({**span("kernel", name, start, duration, 7, **place), "pid": device})
        report = self.load(trace(entries))
        self.assertEqual(report["gpu"]["idle_ns"], 0)
        devices = [dict(index=0, busy_ns=10**6, idle_ns=0), dict(index=1, busy_ns=10**5, idle_ns=360_000)]
        self.assertEqual([{key: each[key] for key in devices[0]} for each in report["gpu_devices"]], devices)
        text = self.fusescope("report", "out.fscope").stdout
        for part in (
            "GPU 1: busy 100 µs, idle 360 µs",
            "GPU 1 waits for the host 78%",
            "conv · 0",
            "conv · 1",
        ):
            self.assertIn(part, text)

    def test_every_generation_and_way_of_saving(self):
        clean = trace(events())
        quoted = [{**event, "tid": str(event["tid"]), "ts": str(event["ts"])} for event in events(OLD)]
        for name, content in {
            "old categories, quoted numbers": trace(quoted),
            "bare array": json.dumps(events(OLD)),
            "trailing comma": json.dumps(events())[:-1] + ",\n]",
            "AMD": trace(events(prefix="hip"), displayTimeUnit="ms"),
            "Intel's driver": trace(events(NEW | {"api": "xpu_driver"})),
            "a private backend's runtime": trace(events(NEW | {"api": "privateuse1_runtime"})),
            "a private backend's driver": trace(events(NEW | {"api": "privateuse1_driver"})),
            "gzip": gzip.compress(clean.encode()),
            "byte-order mark, CRLF": "\ufeff" + json.dumps(json.loads(clean), indent=2).replace("\n", "\r\n"),
            "UTF-16": clean.replace("gemm", "g\U0001f600" * 9000).encode("utf-16"),
            "sorted keys": json.dumps(json.loads(clean), sort_keys=True, separators=(",", ":")),
            "exponents": clean.replace('"dur": 10,', '"dur": 1.0e1,'),
            "long names": clean.replace("gemm", 'x\\"}]' * 600_000),
            "not quite JSON": clean.replace('"device"', '"bandwidth": inf, "device"').replace(
                "gemm", "C:\\ops\t"
            ),
            "not UTF-8": clean.encode().replace(b"gemm", b"g\xffmm"),
        }.items():
            with self.subTest(name):
                self.assert_whole(content)

    def test_one_bad_byte_costs_a_name_one_character(self):
        self.load(trace(events()).encode().replace(b"gemm", "é".encode() + b"\xff" + "名".encode() + b"\xe5"))
        self.assertIn(("é\ufffd名\ufffd",), self.query("out.fscope", "SELECT text FROM names"))

    def test_what_is_drawn_on_a_stream_makes_no_thread(self):
        drawn = [span(kind, "mark", 25, 1, 7, device=0, stream=7) for kind in ("cuda_event", "xpu_sync")]
        self.load(trace(events() + drawn, deviceProperties=[dict(id=0, name="", warpSize=64)]))
        self.assertCountEqual(
            self.query("out.fscope", "SELECT number FROM tracks WHERE kind = 'thread'"), [(5,), (6,)]
        )
        self.assertEqual(self.query("out.fscope", "SELECT name FROM gpus"), [("AMD GPU",)])

    def test_times_are_exact(self):
        op = '{{"ph": "X", "cat": "cpu_op", "name": "a", "pid": 1, "tid": 1, "ts": {}, "dur": {}}}'
        report = self.load(
            f"[{op.format(f'{EPOCH_US}.001', 0.003)}, {op.format(f'{EPOCH_US + 1}.12', 1.9999999)}]"
        )
        self.assertEqual(
            self.query("out.fscope", "SELECT start_ns, end_ns FROM events"), [(0, 3), (1119, 3119)]
        )
        self.assertIsNone(report["gpu"])

    def test_steps_memory_and_devices(self):
        def memory(time, **args):
            return dict(
                ph="i", name="[memory]", pid=5, tid=5, ts=EPOCH_US + time, args={"Device Type": 1, **args}
            )

        extra = [
            span("user_annotation", "ProfilerStep#7", 0, 35),
            span("gpu_user_annotation", "ProfilerStep#7", 20, 10, stream=7),
            dict(ph="B", name="tvm", pid=5, tid="pool", ts=EPOCH_US + 1),
            dict(ph="E", pid=5, tid="pool", ts=EPOCH_US + 4),
            memory(2, Bytes=-24),
            memory(1, Bytes=64),
            memory(3, **{"Bytes": 8, "Total Allocated": 1000}),
        ]
        gpus = [dict(id=0, name="Used", numSms=80), dict(id=1, name="Unused")]
        report = self.load(trace(events() + extra, deviceProperties=gpus))
        self.assertEqual(
            [(call["inputs"], call["duration_ns"]) for call in report["calls"]], [("ProfilerStep#7", 35000)]
        )
        self.assertEqual(
            self.query("out.fscope", "SELECT bytes FROM memory_samples"), [(64,), (40,), (1000,)]
        )
        self.assertEqual(self.query("out.fscope", "SELECT name, multiprocessors FROM gpus"), [("Used", 80)])
        ranges = self.query("out.fscope", "SELECT name, duration_ns FROM named_events WHERE kind = 'range'")
        self.assertCountEqual(ranges, [("ProfilerStep#7", 35000), ("tvm", 3000)])

    def test_ranks_make_one_session(self):
        for rank in (10, 2):
            (self.folder / f"{rank}.json").write_text(
                trace(events()[rank // 10 :], distributedInfo={"rank": rank})
            )
        self.fusescope("import", "10.json", "2.json", "-o", "out.fscope")
        reports = [self.report("out.fscope", "--run", run) for run in (1, 2)]
        self.assertEqual(
            [(r["name"], r["runs"], r["gpu"]["kernels"]) for r in reports],
            [("2.json", 2, 4), ("10.json", 2, 3)],
        )

    def test_a_trace_cut_short_gives_what_is_whole(self):
        text = trace(events())
        ends = [text.index(json.dumps(event)) + len(json.dumps(event)) for event in events()]
        for cut in range(ends[0], len(text), 67):
            self.assertIn("cut short", self.load(text[:cut])["warnings"][0])
            self.assertEqual(
                self.query("out.fscope", "SELECT count(*) FROM events"), [(sum(end <= cut for end in ends),)]
            )
        self.assertIn("cut short", self.load(gzip.compress(text.encode())[:-40])["warnings"][0])
        (self.folder / "trace").write_text(text[: ends[0] - 1])
        self.assert_refused("cut short before its first whole event", "import", "trace", "-o", "out.fscope")

    def test_bad_events_spoil_only_themselves(self):
        bad = [{**span("kernel", "dated 1970", 0, 1), "ts": 0}, {**span("kernel", "k", 0, 1), "ts": None}, 7]
        text = json.dumps({"traceEvents": [span("cpu_op", "QUOTE", 0, 1), *bad, *events()]}, indent=1)
        report = self.load(text.replace("QUOTE", 'a 5" disk'))
        self.assertEqual(report["gpu"], FIGURES)
        self.assertEqual(
            report["warnings"],
            [
                "Left out 3 events that could not be read.",
                "Left out 1 event dated more than a week from the rest.",
            ],
        )

    def test_exporting_a_damaged_trace_warns(self):
        (self.folder / "trace").write_text(trace(events())[:-30])
        self.assertIn("cut short", self.fusescope("export", "trace", "--format", "csv", "-o", "-").stderr)

    def test_deep_nesting_is_flattened(self):
        report = self.load(trace(events() + [span("cpu_op", "recursion", 0, 100)] * 1500))
        self.assertEqual(report["gpu"], FIGURES)
        self.assertIn("nested more than 1,000 deep", report["warnings"][0])

    def test_random_damage_gives_a_valid_session_or_a_message(self):
        chance = random.Random(5)
        clean = trace(
            events(), deviceProperties=[dict(id=0, name="GPU")], distributedInfo={"rank": 1}
        ).encode()
        pieces = [b"", b"-", b"9" * 19, b"e99", b"\0", b"\n", b"\xff", *(bytes([c]) for c in b'{}[]",:\\.')]
        imported = 0
        for _ in range(150):
            content = bytearray(clean)
            for _ in range(chance.randint(1, 6)):
                at = chance.randrange(len(content))
                content[at : at + chance.randrange(4)] = chance.choice(pieces)
            (self.folder / "trace").write_bytes(content)
            command = [FUSESCOPE, "import", "trace", "-o", "out.fscope"]
            result = subprocess.run(command, cwd=self.folder, capture_output=True)
            if result.returncode == 0:
                imported += len(self.report("out.fscope")["environment"]) > 0
            else:
                self.assertEqual(result.returncode, 2, content)
                self.assertRegex(result.stderr, rb"^fusescope: (Cannot import )?trace")
        self.assertGreater(imported, 100)

    @unittest.skipUnless(importlib.util.find_spec("torch"), "needs PyTorch")
    def test_what_the_installed_profiler_writes(self):
        import torch

        with torch.profiler.profile(
            activities=[torch.profiler.ProfilerActivity.CPU], with_stack=True, profile_memory=True
        ) as profile:
            torch.nn.Linear(4, 4)(torch.ones(2, 4)).sum().backward()
        profile.export_chrome_trace(str(self.folder / "real.json"))
        self.assertEqual(self.load((self.folder / "real.json").read_bytes())["warnings"], [])
        counts = dict(self.query("out.fscope", "SELECT name, count FROM op_times"))
        self.assertEqual(counts["aten::addmm"], 1)
        self.assertIn(("aten::addmm", "aten::linear"), self.query("out.fscope", FAMILIES.format("op")))
        self.assertEqual(self.query("out.fscope", "SELECT DISTINCT device FROM memory_samples"), [(-1,)])

    def test_limits(self):
        path, start = self.folder / "trace", b'{"traceEvents": ['
        arguments = ("import", "trace", "-o", "out.fscope")
        with path.open("wb") as file:
            file.write(start)
            file.truncate(17 * 10**9)
        self.assert_refused("it is 17.0 GB, and the limit is 16.0 GB", *arguments)
        path.write_bytes(gzip.compress(start) + gzip.compress(b" " * 10**7) * 3000)
        self.assert_refused("would unpack to about", *arguments)
        path.write_bytes(gzip.compress(start) + gzip.compress(b"[" * 10**7) * 15)
        self.assert_refused("longer than the limit of 64.0 MB", *arguments)
        path.write_text(trace([]))
        self.assert_refused("holds no ops, kernels or ranges", *arguments)

    def test_nsight_joins_within_each_process(self):
        first, second = (1 << 48 | process << 24 for process in (11, 12))
        with closing(sqlite3.connect(self.folder / "trace")) as database:
            database.executescript(f"""
                CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value);
                INSERT INTO StringIds VALUES (1, 'cudaLaunchKernel_v7000'), (2, 'k1'), (3, 'k2'), (4, 'step');
                CREATE TABLE NVTX_EVENTS (start, end, text, textId, globalTid);
                INSERT INTO NVTX_EVENTS VALUES (0, 50, 'aten::mm, seq = 1, op_id = 2', NULL, {first + 1}),
                    (0, 50, NULL, 4, {second + 1}), (5, NULL, 'a mark', NULL, {first + 1});
                CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME (start, end, globalTid, correlationId, nameId);
                INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME
                    VALUES (10, 20, {first + 1}, 7, 1), (11, 21, {second + 1}, 7, 1);
                CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL (start, end, deviceId, streamId, correlationId,
                    globalPid, demangledName);
                INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL
                    VALUES (30, 40, 0, 7, 7, {first}, 2), (35, 60, 1, 7, 7, {second}, 3);
            """)
        self.fusescope("import", "trace", "-o", "out.fscope")
        chains = self.query(
            "out.fscope",
            """SELECT k.name, a.name, o.name, o.kind FROM named_events k
               JOIN named_events a ON a.id = k.parent_id JOIN named_events o ON o.id = a.parent_id""",
        )
        self.assertCountEqual(
            chains,
            [("k1", "cudaLaunchKernel", "aten::mm", "op"), ("k2", "cudaLaunchKernel", "step", "range")],
        )

    def test_nsight_rows_for_whole_cuda_graphs(self):
        with closing(sqlite3.connect(self.folder / "trace")) as database:
            database.executescript("""
                CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value);
                INSERT INTO StringIds VALUES (1, 'cudaGraphLaunch_v10000');
                CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME (start, end, globalTid, correlationId, nameId);
                INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME VALUES (0, 10, 1, 7, 1), (100, 110, 1, 8, 1);
                CREATE TABLE CUPTI_ACTIVITY_KIND_GRAPH_TRACE
                    (start, end, deviceId, streamId, correlationId, globalPid, graphId);
                INSERT INTO CUPTI_ACTIVITY_KIND_GRAPH_TRACE
                    VALUES (10, 100, 0, 7, 7, 0, 3), (110, 200, 0, 7, 8, 0, 3);
            """)
        report = self.report("trace")
        self.assertEqual([(each["name"], each["count"]) for each in report["kernels"]], [("CUDA graph 3", 2)])
        self.assertEqual(report["gpu_devices"][0]["compute_ns"], 180)
        self.assertIn("--cuda-graph-trace=node", report["warnings"][0])

    def test_nsight_ranks_that_each_call_their_gpu_0(self):
        def devices(mapping):
            (self.folder / "trace").unlink(missing_ok=True)
            with closing(sqlite3.connect(self.folder / "trace")) as database:
                database.executescript(f"""
                    CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value);
                    CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL (start, end, deviceId, streamId, globalPid);
                    INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL
                        VALUES (30, 40, 0, 7, {11 << 24}), (35, 60, 0, 7, {12 << 24});
                    CREATE TABLE TARGET_INFO_GPU (id, name);
                    INSERT INTO TARGET_INFO_GPU VALUES (2, 'two'), (3, 'three');
                    CREATE TABLE TARGET_INFO_CUDA_DEVICE (gpuId, cudaId, pid);
                """)
                database.executemany("INSERT INTO TARGET_INFO_CUDA_DEVICE VALUES (?, ?, ?)", mapping)
                database.commit()
            self.fusescope("import", "trace", "-o", "out.fscope")
            report = self.report("out.fscope")
            names = [name for (name,) in self.query("out.fscope", "SELECT name FROM gpus")]
            return (
                [(each["index"], each["busy_ns"]) for each in report["gpu_devices"]],
                names,
                len(report["warnings"]),
            )

        self.assertEqual(devices([(2, 0, 11), (3, 0, 12)]), ([(2, 10), (3, 25)], ["two", "three"], 0))
        self.assertEqual(devices([(3, 0, 11), (3, 0, 12)]), ([(0, 30)], ["three"], 0))
        self.assertEqual(devices([]), ([(0, 10), (1, 25)], [], 1))


class Names(CommandTest):
    def test_a_windows_path_keeps_its_backslashes(self):
        path = r"C:\new\torch\nn\functional.py(12): relu"
        trace = json.dumps({"traceEvents": [span("cpu_op", "NAME", 0, 5)]})
        for spelling in (path, json.dumps(path)[1:-1]):  # PyTorch's profiler does not escape them.
            (self.folder / "trace.json").write_text(trace.replace("NAME", spelling))
            self.fusescope("import", "trace.json", "-o", "out.fscope")
            self.assertEqual(self.query("out.fscope", "SELECT name FROM named_events"), [(path,)])

    def test_a_return_type_is_no_kernel_name(self):
        name = "std::enable_if<((4)>(2)), void>::type scale_rows_kernel<float, ((8)>(1))>(float*)"
        (self.folder / "trace.json").write_text(
            json.dumps({"traceEvents": [span("kernel", name, 0, 5, device=0, stream=7)]})
        )
        text = self.fusescope("report", "trace.json").stdout
        self.assertIn("scale_rows_kernel", text)
        self.assertNotIn("enable_if", text)
