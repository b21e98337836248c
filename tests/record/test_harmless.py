"""Awkward programs do the same with and without `record`."""

import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

from command import BUILD, FUSESCOPE, PACKAGE
from record.recorded import HAS_PREVIEW, SESSION, RecordedTest

AWKWARD = Path(__file__).with_name("awkward.py")


class SameAsPlain(RecordedTest):
    def outcome(self, name, *command):
        """Its output, errors and status, the files that it leaves, and the entries of its caches."""
        folder = self.folder / name
        folder.mkdir()
        environment = {
            **self.env,
            "TORCHINDUCTOR_CACHE_DIR": str(folder / "cache"),
            "PYTHONPATH": f"{PACKAGE}:{self.env['PYTHONPATH']}",
        }
        ran = subprocess.run(
            command, cwd=folder, env=environment, capture_output=True, text=True, timeout=600
        )
        # Kineto's own lines are turned off under `record`.
        errors = re.sub(r"(?m)^(Wrote .*|[A-Z]+:[\d-]+ [\d:]+ \d+:\d+ .*)\n", "", ran.stderr)
        entries = sorted(
            str(each.parent.relative_to(folder))
            for each in folder.glob("cache/[fa][xo]*/**/*")
            if each.is_file()
        )
        generated = {
            each.name: each.read_text().replace(str(folder), "") for each in folder.glob("cache/??/*.py")
        }
        files = {each.name: each.read_text() for each in folder.glob("*.txt")}
        return ran.stdout, errors, ran.returncode, files, entries, generated

    def check(self, device):
        program = sys.executable, str(AWKWARD), device
        plain = self.outcome("plain", *program)
        recorded = self.outcome(
            "recorded", FUSESCOPE, "record", "-o", "../out.fscope", "--device", device, "--", *program
        )
        self.assertEqual(plain[2], 7, plain)
        self.assertEqual(recorded, plain)
        warnings = " ".join(self.report(SESSION)["warnings"])
        self.assertIn("the program's profiler on another thread", warnings)
        return plain

    def test_on_the_cpu(self):
        *_, entries, generated = self.check("cpu")
        self.assertTrue(entries and generated)

    def test_in_preview(self):
        if not HAS_PREVIEW:
            self.skipTest("needs the virtual GPU")
        self.assertIn("replayed", self.check("preview")[0])


class Signals(RecordedTest):
    def test_each_reaches_the_program_whenever_it_comes(self):
        report = self.record(
            """
            import random, signal, sys, time, torch
            def on_alarm(_, interrupted):
                global is_in_ours
                frame = interrupted
                while frame.f_globals["__name__"].partition(".")[0] in sys.stdlib_module_names:
                    frame = frame.f_back
                is_in_ours = frame.f_globals["__name__"].startswith("fusescope")
                raise random.choice([TimeoutError, KeyboardInterrupt, RuntimeError, SystemExit])("alarm")
            signal.signal(signal.SIGALRM, on_alarm)
            random.seed(0)
            compiled = torch.compile(torch.nn.Linear(8, 8), backend="eager")
            model = torch.nn.Sequential(torch.nn.Linear(8, 8), compiled)
            optimizer, x = torch.optim.SGD(model.parameters(), 0), torch.ones(8)
            def step():
                torch.set_grad_enabled(True)
                model(x)
                optimizer.step()
            step()
            raised = caught = 0
            for _ in range(300):
                is_in_ours = False  # PyTorch itself swallows a few.
                try:
                    signal.setitimer(signal.ITIMER_REAL, 10 ** random.uniform(-5, -2.5))
                    for _ in range(25):
                        step()
                    time.sleep(0.05)
                except BaseException as error:
                    caught += is_in_ours and str(error) == "alarm"
                raised += is_in_ours
                with torch.autograd.profiler.profile(use_kineto=True):  # Ours then starts anew.
                    pass
            for _ in range(3):
                step()
            print(raised, caught)
            """,
            *("--calls", "1..9000"),
        )
        raised, caught = map(int, self.ran.stdout.split())
        self.assertGreater(raised, 10)
        self.assertEqual(caught, raised)
        self.assertNotIn("Recording", self.ran.stderr)
        self.assertNotEqual(report["steps"][-1]["devices"], [], "Timelines still work afterwards.")


class Timelines(RecordedTest):
    COMPILED = """
    import multiprocessing, os, sys, torch
    f = torch.compile(lambda x: x.sin(), backend="eager")
    f(torch.ones(4))
    """

    def test_a_forked_child_and_an_exit_without_cleanup_keep_theirs(self):
        self.record(
            self.COMPILED
            + """
    child = multiprocessing.get_context("fork").Process(target=lambda: [f(torch.ones(4)) for _ in range(3)])
    child.start()
    child.join()
    os._exit(0)
    """
        )
        sines = "SELECT run, count(*) FROM named_events WHERE name = 'aten::sin' GROUP BY run"
        self.assertEqual(self.query(SESSION, sines), [(1, 1), (2, 3)])
        self.assertEqual(self.query(SESSION, "SELECT text FROM warnings"), [])

    def test_one_that_is_lost_or_cut_leaves_a_warning(self):
        report = self.record(self.COMPILED + "os.kill(os.getpid(), 9)", status=-9)
        self.assertEqual(
            report["warnings"], ["The timeline of step 1 was lost: the process ended before it was written."]
        )
        report = self.record(
            """
            import torch
            class Sampler(torch.nn.Linear):
                def forward(self, x, times):
                    for _ in range(times):
                        x = x.sin()
            model = Sampler(1, 1)
            for times in (1, 1, 400_000, 1):
                model(torch.ones(1), times)
            """
        )
        self.assertEqual(
            report["warnings"], ["The timeline of step 3 was cut short at its limit of 300,000 ops."]
        )
        self.assertEqual(self.query(SESSION, "SELECT id FROM steps WHERE timeline_left_out"), [(3,)])

    def test_a_warm_cache_hides_no_graph_and_does_not_grow(self):
        self.env["TORCHINDUCTOR_CACHE_DIR"] = str(self.folder / "cache")
        entries = []
        for _ in range(2):
            report = self.record("import torch\ntorch.compile(lambda x: x @ x @ x)(torch.ones(4, 4))")
            self.assertIn("fusion", [each["name"] for each in report["passes"]])
            entries.append(sorted(self.folder.glob("cache/[fa][xo]*/**/*")))
        self.assertTrue(entries[0])
        self.assertEqual(*entries)


class Surroundings(RecordedTest):
    SCRIPT = """
        import os, subprocess, sys, time, torch
        while sys.argv[1:] and os.path.exists(os.environ["FUSESCOPE_RECORD"]):
            time.sleep(0.05)
        script = torch.jit.CompilationUnit("def f(x):\\n  return x.sin() + 1\\n")
        for _ in range(3):
            torch.nn.Linear(4, 4)(script.f(torch.ones(4))) if sys.argv[1:] else script.f(torch.ones(4))
        print(repr(subprocess.check_output(["echo", "hi"], stderr=subprocess.STDOUT, text=True)))
        """

    def test_spaces_in_the_temporary_folder_and_a_program_that_outlives_the_recording(self):
        (self.folder / "my tmp").mkdir()
        self.env["TMPDIR"] = str(self.folder / "my tmp")
        report = self.record(self.SCRIPT)
        self.assertEqual((self.ran.stdout, len(report["calls"]), report["warnings"]), ("'hi\\n'\n", 3, []))
        late = f"({sys.executable} program.py late >part 2>&1; mv part said) >/dev/null 2>&1 &"
        self.fusescope("record", "-o", "late.fscope", "--", "sh", "-c", late)
        deadline = time.monotonic() + 120
        while not (self.folder / "said").exists() and time.monotonic() < deadline:
            time.sleep(0.1)
        self.assertEqual((self.folder / "said").read_text(), "'hi\\n'\n")

    def test_an_installation_with_a_space_in_its_path(self):
        home = self.folder / "my tools"
        for part in ("bin", "lib/fusescope", "share/fusescope"):
            ignored = shutil.ignore_patterns("*.a", "examples", "fusescope-*")
            shutil.copytree(BUILD / part, home / part, ignore=ignored)
        self.write("program.py", self.SCRIPT)
        command = home / "bin/fusescope", "record", "-o", SESSION, "--", sys.executable, "program.py"
        ran = subprocess.run(command, cwd=self.folder, env=self.env, capture_output=True, text=True)
        self.assertEqual((ran.stdout, self.report(SESSION)["warnings"]), ("'hi\\n'\n", []))

    def test_a_region_neither_raises_nor_undoes_a_setting(self):
        self.env["PYTHONPATH"] = os.fspath(PACKAGE)
        self.write(
            "region.py",
            """
            import fusescope, torch
            fusescope.step()
            with fusescope.record() as recording:
                torch.compile(lambda x: x.sin(), backend="eager")(torch.ones(4))
                torch._inductor.config.fx_graph_cache = False
            with fusescope.record():
                torch.ones(4).sin()
            print(torch._inductor.config.fx_graph_cache, len(recording.report()["steps"]))
            """,
        )
        ran = self.python("region.py")
        self.assertEqual(ran.stdout, "False 1\n")
        self.assertRegex(ran.stderr, r"\Afusescope: Nothing was recorded.*\n\Z")
