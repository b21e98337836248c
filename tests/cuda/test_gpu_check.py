"""scripts/gpu-check itself: its packing, its options, and that its comparisons can fail."""

import gzip
import importlib.util
import io
import json
import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, redirect_stdout
from pathlib import Path

from command import BUILD, FUSESCOPE, SOURCE, CommandTest
from gpu_check import Failed, compare, pack, reference, runner, variants
from gpu_check.bench import Bench
from gpu_check.session import Kernel, Session
from standin import PROBES, WRAPPER, StandInTest

MODELS = BUILD / "tests/models"
WORKER = BUILD / "bin/fusescope-capture"
TRACE = SOURCE / "../shared/traces/a100_alexnet_2023.json.gz"


class Packing(CommandTest):
    def test_binaries_run_elsewhere_on_a_moved_torch_with_no_environment(self):
        self.assertLess(pack.pack([FUSESCOPE, WORKER], self.folder / "other folder"), 32 * 2**20)
        self.assertEqual(pack.foreign_libraries(WORKER) + pack.foreign_libraries(PROBES), [])

        # Links to files, not to folders, which would lead back to the original place.
        site = Path(importlib.util.find_spec("torch").origin).parents[1]
        moved = self.folder.resolve() / "moved"
        for file in [site / "torch/version.py", *site.glob("torch/lib/*"), *site.glob("nvidia/*/lib/*")]:
            link = moved / file.relative_to(site)
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(file)

        # The loader's log shows where each library came from.
        log = self.folder / "loader"
        environment = {"FUSESCOPE_TORCH_DIR": moved / "torch", "LD_DEBUG": "files", "LD_DEBUG_OUTPUT": log}
        command = [self.folder / "other folder/fusescope", "capture", MODELS / "gate.pt", "-o", "out.fscope"]
        command += ["--device", "preview", "--runs", "2"]
        subprocess.run(command, cwd=self.folder, env=environment, check=True, capture_output=True)
        self.assertEqual(self.report("out.fscope")["groups"][0]["kernel"], "fused_mul_sigmoid_mul_add")
        loaded = "".join(path.read_text() for path in self.folder.glob("loader.*"))
        self.assertIn(f"calling init: {moved}/torch/lib/libtorch_cuda.so", loaded)
        self.assertNotIn(f"calling init: {site.resolve()}", loaded)
        self.assertNotIn(f"calling init: {BUILD.resolve()}", loaded)

    def test_a_library_that_a_server_may_lack_is_noticed(self):
        self.assertTrue(any(name.startswith("libsimdjson") for name in pack.foreign_libraries(FUSESCOPE)))

    def test_without_a_gpu_nothing_passes(self):
        environment = {**os.environ, "CUDA_VISIBLE_DEVICES": ""}
        result = subprocess.run(
            [SOURCE / "scripts/gpu-check"], env=environment, capture_output=True, text=True
        )
        self.assertEqual(result.returncode, 2)
        self.assertIn("finds no GPU here, so nothing was checked", result.stderr)


class Options(StandInTest):
    def check(self, *options, status):
        command = [WRAPPER, SOURCE / "scripts/gpu-check", "--binaries", BUILD / "bin", *options]
        result = subprocess.run(command, env=self.env, capture_output=True, text=True)
        self.assertEqual(result.returncode, status, result.stdout + result.stderr)
        return result.stdout + result.stderr

    def test_only_runs_the_named_checks_in_their_own_order(self):
        lines = self.check("--only", "overhead, another-*", status=0).splitlines()
        self.assertEqual(
            [line.split()[:2] for line in lines[1:3]],
            [["passed", "another-profiler"], ["skipped", "overhead"]],
        )
        self.assertEqual(lines[3], "1 passed, 1 skipped")
        self.assertIn(
            "There is no check 'frok'. There are: transformer, ", self.check("--only", "frok", status=2)
        )

    def test_the_stand_ins_sessions_cannot_become_fixtures(self):
        self.assertIn("not a GPU's", self.check("--sessions", SOURCE / "tests/gpu_sessions", status=2))

    def test_a_check_that_gets_no_time_does_not_pass(self):
        bench = Bench(BUILD / "bin", self.folder, time.monotonic() + 0.2, is_real=True)
        checks = [
            runner.Check(name, lambda bench: bench.run("sleep", 60).stdout) for name in ("first", "second")
        ]
        with redirect_stdout(io.StringIO()) as printed:
            self.assertEqual(runner.run(checks, bench, 1, None), 1)
        self.assertIn("2 unfinished", printed.getvalue())


class Comparison(StandInTest):
    def session(self, name, *options):
        self.capture("gate", "f32[2,4]", options=options)
        return Session((self.folder / "out.fscope").rename(self.folder / name))

    def changed(self, session, sql):
        copy = self.folder / "changed.fscope"
        copy.write_bytes(session.path.read_bytes())
        with closing(sqlite3.connect(copy)) as database, database:
            self.assertGreater(database.execute(sql).rowcount, 0)
        return Session(copy)

    def test_a_mislabelled_kernel_fails(self):
        session = self.session("gate.fscope")
        ops = enumerate(zip(session.kernels(1), ["mul", "sigmoid", "mul", "add"], strict=True))
        expected = [Kernel(kernel.name, f"aten::{op}", site) for site, (kernel, op) in ops]
        compare.same_kernels_on_the_same_nodes(session.kernels(1), expected)
        compare.kernels_sit_in_their_nodes(session)

        kernels = (
            "SELECT {} FROM named_events WHERE kind = 'kernel' AND call_id = 1 ORDER BY start_ns LIMIT 1"
        )
        first = kernels.format("id")

        def moved_to(position):
            node = f"{kernels.format('node_id')} OFFSET {position}"
            return self.changed(session, f"UPDATE events SET node_id = ({node}) WHERE id = ({first})")

        with self.assertRaisesRegex(
            Failed, r"kernel 1 \(.*MulFunctor.*\) is on aten::sigmoid, but aten::mul"
        ):
            compare.same_kernels_on_the_same_nodes(moved_to(1).kernels(1), expected)
        with self.assertRaisesRegex(Failed, "1 kernels were launched outside their op"):
            compare.kernels_sit_in_their_nodes(moved_to(2))
        lost = self.changed(session, f"DELETE FROM events WHERE id = ({first})")
        with self.assertRaisesRegex(Failed, "kernels missing: {'.*MulFunctor.*': 1}"):
            compare.same_kernels_on_the_same_nodes(lost.kernels(1), expected)

    def test_a_kernel_on_a_neighbour_of_the_same_kind_fails(self):
        apart, together = ([Kernel("k", "aten::mm", site) for site in sites] for sites in ((1, 2), (1, 1)))
        with self.assertRaisesRegex(Failed, "kernels 1 and 2 should be on two nodes"):
            compare.same_kernels_on_the_same_nodes(together, apart)

    def test_another_source_or_guard_than_previews_fails(self):
        fused = self.session("fused.fscope")
        preview = self.session("preview.fscope", "--device", "preview")
        compare.same_plan(fused, preview)
        other = self.changed(fused, "UPDATE fusion_groups SET cuda = replace(cuda, '0.25', '0.75')")
        with self.assertRaisesRegex(Failed, "(?s)group 1 differs.*0.75"):
            compare.same_plan(other, preview)
        other = self.changed(fused, "UPDATE guards SET expected = replace(expected, 'cuda:0', 'cpu')")
        with self.assertRaisesRegex(Failed, "guard 1 differs"):
            compare.same_plan(other, preview)

    def test_a_variant_that_does_nothing_fails(self):
        def variant(name):
            time = 10 if "cuda-graph" in name else 100
            return {
                "name": name,
                "problem": None,
                "results_differ": False,
                "steady_ns": {"low": time, "high": time},
                "speed_up": {"median": 100 / time},
                "largest_error": 0.0,
                "peak_bytes": 1,
                "launches": 48 if name == "no-fusion" else 32,
                "tensor_core_share": 0.5 if name in ("fp16", "autocast", "tf32") else 0,
            }

        def check(name, **changed):
            names = f"{variants.PRECISIONS},{variants.GRAPHS}".split(",")
            comparison = {"variants": [variant(each) | (changed if each == name else {}) for each in names]}
            return variants.judge_precisions(comparison, has_tf32=True) + variants.judge_graphs(comparison)

        self.assertIn("cuda-graph 10.00×", check(None))
        for name, changed, words in [
            ("tf32", {"tensor_core_share": 0}, "tf32 used no tensor cores"),
            ("cuda-graph", {"steady_ns": {"low": 99, "high": 101}}, "cuda-graph saved no time"),
            ("cuda-graph", {"largest_error": "inf"}, "largest error is inf"),
        ]:
            with self.assertRaisesRegex(Failed, words):
                check(name, **changed)

    def test_the_reference_profiles_the_last_call(self):
        command = [
            sys.executable,
            "-m",
            "gpu_check.reference",
            MODELS / "gate.pt",
            "out.json",
            "cpu",
            "forward",
        ]
        environment = {**self.env, "PYTHONPATH": str(SOURCE / "scripts")}
        specs = ["f32[2,4]", "bf16[3,4]:transposed"]
        subprocess.run([*command, *specs], cwd=self.folder, env=environment, check=True, capture_output=True)
        names = [event["name"] for event in json.loads((self.folder / "out.json").read_text())["traceEvents"]]
        self.assertEqual(names.count("aten::sigmoid"), 1)

    def test_the_reference_reads_a_real_trace(self):
        if not TRACE.exists():
            self.skipTest(f"{TRACE.name} is not in ../shared/traces")
        kernels = reference.kernels_of(json.loads(gzip.decompress(TRACE.read_bytes())))
        self.assertEqual(len(kernels), 79)
        self.assertNotIn(None, {kernel.owner for kernel in kernels})
        self.assertEqual({kernel.owner for kernel in kernels if "sgemm" in kernel.name}, {"aten::linear"})
