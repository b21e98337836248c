"""TorchScript in other people's processes, through the recording library."""

import subprocess
import sys
import warnings

import torch
from command import BUILD, CompileTest
from torch.jit._script import script

HERE = BUILD / "tests/record"
# The profiler is shared by python/fusescope/timeline.py, or without that by app/record/timeline.cpp. With -I,
# Python ignores the PYTHONPATH by which the first is started.
PYTHONS = [sys.executable], [sys.executable, "-I"]


class Gate(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(4, 4)

    def forward(self, x):
        return self.layer(x).sigmoid() * x


class Wave(torch.nn.Module):
    def forward(self, x):
        return x.sin() * 2 + 1


class Native(CompileTest):
    def serve(self, host, calls, *options):
        for model in (Gate(), Wave()):
            with warnings.catch_warnings(action="ignore"):
                script(model.eval()).save(str(self.folder / f"{type(model).__name__}.pt"))
        command = [
            str(each) for each in (HERE / host, HERE / "librecord-server.so", calls, "Gate.pt", "Wave.pt")
        ]
        plain = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
        self.assertIn("Traceback of TorchScript", plain.stdout)
        recorded = self.fusescope("record", "-o", "out.fscope", *options, "--", *command, status=3)
        self.assertEqual(
            (recorded.stdout, recorded.stderr),
            (plain.stdout, f"Wrote out.fscope: 1 run, {4 * calls + 1:,} calls.\n"),
        )
        return self.report("out.fscope")

    def test_threads_and_models_in_preview(self):
        report = self.serve("linking-host", 20, "--device", "preview")
        self.assertEqual(
            (report["frontend"], report["origin"], report["warnings"]), ("torchscript", "record", [])
        )
        self.assertEqual(
            sorted(plan["name"] for plan in report["plans"] if plan["kind"] == "top"),
            ["Gate.forward", "Wave.forward"],
        )
        self.assertEqual(
            {tuple(group["ops"]) for group in report["groups"]},
            {("aten::sigmoid", "aten::mul"), ("aten::sin", "aten::mul", "aten::add")},
        )
        # Each call has its own guards' outcomes, whatever the other threads were doing.
        for name in ("Gate", "Wave"):
            *_, last = [call for call in report["calls"] if call["inputs"] == f"{name}.forward(f32[3,4])"]
            self.assertEqual(
                ([each["actual"] for each in last["guard_failures"]], last["groups_run"]), (["[3, 4]"], 1)
            )
        self.assertIn("guard-failure", self.codes("out.fscope"))
        self.assertIn("shapes cannot be multiplied", report["calls"][-1]["error"])
        self.assertEqual(
            self.query("out.fscope", "SELECT count(*) FROM modules WHERE name = 'layer'"), [(1,)]
        )

    def test_libtorch_opened_later_and_a_long_run(self):
        self.serve("opening-host", 25_000, "--calls", "100001")
        self.assertLess((self.folder / "out.fscope").stat().st_size, 20_000_000)
        kept = [
            call for (call,) in self.query("out.fscope", "SELECT id FROM calls WHERE NOT timeline_left_out")
        ]
        self.assertEqual((kept[0] < 5, kept[-1], len(kept) < 50), (True, 100_001, True))
        sql = (
            "SELECT DISTINCT v.kind FROM named_events e JOIN node_versions v USING (node_id) WHERE "
            "e.name = 'aten::linear' AND e.kind = 'op'"
        )
        self.assertEqual(self.query("out.fscope", sql), [("aten::linear",)])

    def test_python_keeps_its_plans_its_log_and_its_profiler(self):
        self.write(
            "train.py",
            """
            import os, re, torch
            torch._C._jit_override_can_fuse_on_cpu(True)
            torch._C._jit_set_te_must_use_llvm_cpu(False)
            wave = torch.jit._script.CompilationUnit("def wave(x):\\n    return x.sin() * 2 + 1\\n").wave
            for _ in range(4):
                wave(torch.ones(4, requires_grad=True)).sum().backward()
            with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profiler:
                print(wave(torch.ones(4, requires_grad=True)).tolist())
            print(sorted(event.name for event in profiler.events()))
            plan = list(wave.get_debug_state().execution_plans.values())[0]
            print(wave.graph, re.findall(r"\\w+::\\w+", str(plan.graph)).count("prim::If"))
            if os.fork() == 0:
                wave(torch.ones(9))
                os._exit(0)
            os.wait()
            """,
        )
        plain = self.python("train.py")
        for python in PYTHONS:
            with self.subTest(python):
                self.assertEqual(
                    self.fusescope("record", "-o", "out.fscope", "--", *python, "train.py").stdout,
                    plain.stdout,
                )
                parent, child = (self.report("out.fscope", "--run", number) for number in (1, 2))
                self.assertEqual(
                    (parent["name"], len(parent["calls"]), len(child["calls"])), ("train.py", 5, 1)
                )
                self.assertEqual({group["direction"] for group in parent["groups"]}, {"forward", "backward"})
                eager = self.query(
                    "out.fscope",
                    "SELECT count(*) FROM named_events "
                    "WHERE run = 1 AND name = 'aten::sum' AND parent_id IS NULL",
                )
                self.assertEqual(eager, [(4,)])

    def test_a_call_inside_a_backward_pass_leaves_the_profiler_whole(self):
        self.write(
            "train.py",
            """
            import torch
            from torch.utils.checkpoint import checkpoint
            wave = torch.jit._script.CompilationUnit("def wave(x):\\n    return x.sin() * 2 + 1\\n").wave
            x = torch.ones(4, requires_grad=True)
            for _ in range(2):
                checkpoint(wave, x, use_reentrant=True).sum().backward()
            with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profiler:
                x.cos()
            print([event.name for event in profiler.events()])
            """,
        )
        # Where each call is a step, those in the backward pass cannot start a profiler.
        for python, left_out in zip(PYTHONS, ([], [(2,), (4,)]), strict=True):
            with self.subTest(python):
                result = self.fusescope("record", "-o", "out.fscope", "--", *python, "train.py")
                self.assertEqual(result.stdout, "['aten::cos']\n")
                self.assertEqual(self.report("out.fscope")["warnings"], [])
                self.assertEqual(
                    self.query("out.fscope", "SELECT id FROM calls WHERE timeline_left_out"), left_out
                )
