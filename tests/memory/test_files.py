"""Memory snapshots, and the memory events of traces."""

import gzip
import json
import pickle
import random
import unittest

from command import SOURCE
from with_memory import MemoryTest

SHARED = SOURCE.parent / "shared"


def frames(line, *inner):
    return [
        *({"filename": "??", "line": 0, "name": name} for name in inner),
        {"filename": "/a/net.py", "line": line, "name": "f"},
    ]


def snapshot_of(actions, held=()):
    """Actions are a name, an address, a size and frames. What is held has all but the name."""
    events = [
        {
            "action": name,
            "addr": address,
            "size": size,
            "time_us": 10**15 + at,
            "frames": stack,
            "device_free": 7,
        }
        for at, (name, address, size, stack) in enumerate(actions)
    ]
    segments = [
        {
            "device": 0,
            "address": address,
            "total_size": size,
            "blocks": [{"size": size, "requested_size": size, "state": "active_allocated", "frames": stack}],
        }
        for address, size, stack in held
    ]
    return {"segments": segments, "device_traces": [events]}


def training(steps):
    backward = frames(9, "torch::autograd::generated::MmBackward0::apply()", "torch::autograd::Engine::run()")
    step = [
        ("alloc", 2, 1000, frames(3, "at::_ops::mul_Tensor::call()")),
        ("alloc", 3, 200, backward),
        ("free_requested", 2, 1000, backward),
        ("alloc", 4, 10, frames(5)),
        ("free_requested", 4, 10, frames(5)),
        ("free_requested", 3, 200, frames(6)),
    ]
    return snapshot_of(step * steps, [(1, 50, [])])


class Snapshots(MemoryTest):
    def open(self, snapshot, protocol=4):
        (self.folder / "memory.pickle").write_bytes(pickle.dumps(snapshot, protocol))
        return self.report("memory.pickle")

    def test_kinds_lines_and_ops_in_every_protocol(self):
        for protocol in range(2, 6):
            memory = self.memory_of(self.open(training(400), protocol))
            self.assertEqual(
                [(each["bytes"], each["kind"], each["source"], each["op"]) for each in memory["holders"]],
                [
                    (1000, "activations", "net.py:3", "aten::mul"),
                    (200, "gradients", "net.py:9", "MmBackward0"),
                    (50, "other", None, None),
                ],
            )

    def test_the_peak_of_a_random_history_that_lacks_its_start(self):
        for seed, length in enumerate((40, 3000, 250_000)):
            draw, held, actions, levels = random.Random(seed), {}, [], []
            stacks, level = [frames(line) for line in range(1, 9)], 0
            for _ in range(length):
                address, size = draw.randrange(1, 200) << 33, draw.randrange(1, 2**32)
                name, size = (
                    ("free_requested", -held.pop(address))
                    if address in held
                    else ("alloc", held.setdefault(address, size))
                )
                actions.append((name, address, abs(size), draw.choice(stacks)))
                levels.append(level := level + size)
            snapshot = snapshot_of(actions[length // 10 :], [(*each, []) for each in held.items()])
            peak = self.memory_of(self.open(snapshot))["peak_allocated_bytes"]
            self.assertEqual(peak, max(levels[length // 10 - 1 :]))

    def test_the_workspace_of_cublas_is_no_gradient(self):
        snapshot, stack = (
            training(2),
            frames(9, "at::cuda::getNewWorkspace()", "torch::autograd::Engine::run()"),
        )
        more = snapshot_of([("alloc", 9, 4096, stack)], [(9, 4096, stack)])
        snapshot["device_traces"][0][2:2] = more["device_traces"][0]
        snapshot["segments"] += more["segments"]
        kinds = self.open(snapshot)["memory"]["kinds"]
        self.assertEqual((kinds["gradients"], kinds["other"]), (200, 4146))

    def test_running_out(self):
        snapshot = training(3)
        more = snapshot_of(
            [("alloc", 2, 1000, frames(3, "at::_ops::mul_Tensor::call()")), ("oom", 0, 4096, frames(4))],
            [(2, 1000, [])],
        )
        snapshot["device_traces"][0] += more["device_traces"][0]
        snapshot["segments"] += more["segments"]
        finding = self.findings(self.open(snapshot))["out-of-memory"]
        self.assertEqual(finding["source"], "net.py:4")
        self.assertRegex(
            finding["message"], "for 4.00 KiB. It held 0.98 KiB of activations and 50 B of other"
        )

    def test_one_with_no_history(self):
        report = self.open(snapshot_of([], [(1, 50, []), (512, 70, frames(2))]))
        self.assertEqual([each["source"] for each in self.memory_of(report)["holders"]], ["net.py:2", None])
        self.assertIn("no history", report["warnings"][0])

    def test_no_code_is_run_and_damage_is_named(self):
        class Creates:
            def __reduce__(self):
                return open, (str(folder / "made"), "w")

        folder, whole = self.folder, pickle.dumps(training(9))
        for words, data in {
            "names a Python class or function": pickle.dumps({"segments": [Creates()]}),
            "cut short": whole[:-40],
            "damaged": whole[:40] + b"\xff" + whole[41:60] + b"\xff" * 400,
            "not a memory snapshot": pickle.dumps({"weights": [1.0]}),
            "no memory in it": pickle.dumps(snapshot_of([])),
        }.items():
            (self.folder / "bad.pickle").write_bytes(data)
            self.assert_refused(words, "report", "bad.pickle")

    def test_gzipped_and_joined_to_a_trace_or_its_session(self):
        (self.folder / "memory.gz").write_bytes(gzip.compress(pickle.dumps(training(2))))
        op = {"ph": "X", "cat": "cpu_op", "name": "aten::mul", "pid": 1, "tid": 1, "ts": 5, "dur": 9}
        self.write("trace.json", json.dumps({"traceEvents": [op]}))
        self.fusescope("import", "trace.json", "-o", "plain.fscope")
        for other in ("trace.json", "plain.fscope"):
            self.fusescope("import", other, "memory.gz", "-o", "both.fscope")
            report = self.report("both.fscope")
            self.assertEqual((report["runs"], report["origin"]), (1, "trace"))
            self.assertEqual(self.memory_of(report)["holders"][0]["source"], "net.py:3")


class Traces(MemoryTest):
    def test_blocks_are_on_their_ops_and_the_total_rules(self):
        def memory(time, address, size, total):
            arguments = {
                "Device Type": 1,
                "Device Id": 0,
                "Addr": address,
                "Bytes": size,
                "Total Allocated": total,
            }
            return {
                "ph": "i",
                "name": "[memory]",
                "pid": 1,
                "tid": 1,
                "ts": time,
                "args": {**arguments, "Total Reserved": 4096},
            }

        def op(time, name):
            return {"ph": "X", "cat": "cpu_op", "name": name, "pid": 1, "tid": 1, "ts": time, "dur": 8}

        events = [op(10, "aten::mm"), op(20, "autograd::engine::evaluate_function: MmBackward0")]
        events += [memory(24, 8, -512, 1100), memory(12, 8, 512, 1512), memory(22, 9, 100, 1612)]
        self.write("trace.json", json.dumps({"traceEvents": events}))
        found = self.memory_of(self.report("trace.json"))
        self.assertEqual(
            [(each["bytes"], each["kind"], each["op"]) for each in found["holders"]],
            [(1000, "other", None), (512, "activations", "aten::mm"), (100, "gradients", "MmBackward0")],
        )
        self.assertEqual(found["peak_reserved_bytes"], 4096)


@unittest.skipUnless((SHARED / "memory").exists(), "needs ../shared/memory and ../shared/traces")
class FromRealGpus(MemoryTest):
    def test_peaks_are_exact(self):
        for name, peak in {
            "memory/transformer_128_training.pickle.gz": 7013335044,
            "memory/transformer_1024_training.pickle.gz": 24207167496,
            "memory/transformer_512_inference.pickle.gz": 1949343744,
            "traces/h100_vit.json.gz": 231332864,
            "traces/h100_bert.json.gz": 101305344,
            "traces/h100_qwen.json.gz": 2088508416,
            "traces/mi300_qwen.json.gz": 2219047936,
        }.items():
            with self.subTest(name):
                report = self.report(SHARED / name)
                self.assertEqual(self.memory_of(report)["peak_allocated_bytes"], peak)
                self.assertEqual(
                    set(self.findings(report)), {"large-activations"} if "1024" in name else set()
                )
