"""`fusescope record` on Python programs that use torch.compile."""

import os
import signal
import subprocess
import sys
import time

from command import BUILD, FUSESCOPE, CompileTest

STEP = """
    import sys, torch
    step = torch.compile(lambda x: x.sin() + 1, backend="eager")
    """


class Recording(CompileTest):
    def record(self, *command, status=0, options=(), **more):
        return self.fusescope("record", "-o", "out.fscope", *options, "--", *command, status=status, **more)

    def test_the_program_does_what_it_would_have_done(self):
        (self.folder / "site").mkdir()
        self.write("site/sitecustomize.py", "import builtins; builtins.customized = True")
        self.env["PYTHONPATH"] = str(self.folder / "site")
        self.write(
            "train.py",
            """
            import sys, torch
            torch.manual_seed(0)
            model = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.Tanh(), torch.nn.Dropout())
            compiled, optimizer = torch.compile(model), torch.optim.SGD(model.parameters(), 0.1)
            for size in (4, 4, 4, 6, 6):
                loss = compiled(torch.randn(size, 8)).sum()
                loss.backward()
                optimizer.step()
                print(loss.item())
            with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profiler:
                compiled(torch.randn(6, 8))
            print(sorted(event.name for event in profiler.events() if not event.name.startswith("##")))
            print(customized, sys.stdin.read(), sys.argv[1:], sys.path)
            print(dict(torch._dynamo.utils.counters["stats"]))
            sys.exit(5)
            """,
        )
        command = [sys.executable, "-m", "train", "--", "[a, b]", "-o"]
        plain = subprocess.run(
            command, cwd=self.folder, env=self.env, capture_output=True, text=True, input="typed"
        )
        self.assertEqual(self.record(*command, status=5, input="typed").stdout, plain.stdout)
        report = self.report("out.fscope")
        self.assertEqual((report["frontend"], report["origin"]), ("compile", "record"))
        [warning] = report["warnings"]
        self.assertIn("Step 6 has no whole timeline, since the program ran its own profiler", warning)
        self.assertEqual([call["plans_compiled"] for call in report["calls"]], [1, 0, 0, 1, 0, 0])
        self.assertEqual(report["calls"][1]["inputs"], "Sequential(f32[4,8])")
        self.assertEqual(
            report["calls"][1]["groups_run"], len([group for group in report["groups"] if group["plan"] <= 2])
        )
        self.assertEqual(
            self.query(
                "out.fscope", "SELECT count(*) FROM named_events WHERE name = 'Optimizer.step#SGD.step'"
            ),
            [(5,)],
        )
        self.assertEqual(self.query("out.fscope", "SELECT id FROM calls WHERE timeline_left_out"), [(6,)])

    def test_children_are_runs_and_loaders_are_not(self):
        self.write(
            "many.py",
            STEP
            + """
    import multiprocessing
    def work(size):
        step(torch.ones(size))
    def collate(batch):
        return step(torch.ones(9))
    if __name__ == "__main__":
        work(2)
        for size, how in ((3, "fork"), (4, "spawn")):
            child = multiprocessing.get_context(how).Process(target=work, args=(size,))
            child.start()
            child.join()
        print(len(list(torch.utils.data.DataLoader(range(2), num_workers=1, collate_fn=collate))))
    """,
        )
        self.assertEqual(self.record(sys.executable, "many.py").stdout, "2\n")
        self.assertEqual(
            self.query("out.fscope", "SELECT run, inputs FROM calls"),
            [(size - 1, f"<lambda>(f32[{size}])") for size in (2, 3, 4)],
        )
        self.assertEqual(self.codes("out.fscope", "--run", 2), ["guard-failure"])

    def test_ranks_of_torchrun(self):
        self.write("ranks.py", STEP + "step(torch.ones(2))")
        self.record(
            sys.executable,
            "-m",
            "torch.distributed.run",
            "--standalone",
            "--local-addr",
            "127.0.0.1",
            "--nproc-per-node",
            2,
            "ranks.py",
        )
        self.assertEqual(
            self.query("out.fscope", "SELECT label FROM runs"), [("ranks.py, rank 0",), ("ranks.py, rank 1",)]
        )

    def test_a_long_run_stays_small_and_readable(self):
        self.write(
            "long.py",
            STEP
            + """
    import resource
    peak = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    for number in range(100_000):
        step(torch.ones(2 + number % 50))
        early = peak() if number <= 60_000 else early
    print(peak() - early)
    """,
        )
        self.assertLess(
            int(self.record(sys.executable, "long.py", options=("--calls", "50000..50001")).stdout), 3000
        )
        self.assertLess((self.folder / "out.fscope").stat().st_size, 20_000_000)
        kept = self.query("out.fscope", "SELECT id FROM calls WHERE NOT timeline_left_out")
        self.assertEqual([call for (call,) in kept], [*range(1, 9), 50_000, 50_001])
        self.assertRegex(
            self.fusescope("report", "out.fscope").stdout,
            "3-100000 .* compiled nothing, over 50 kinds of input",
        )

    def test_timelines_outlast_a_slow_backward_pass_and_calls_inside_one(self):
        self.write(
            "slow.py",
            STEP
            + """
    import time
    from torch.utils.checkpoint import checkpoint
    x = torch.ones(2, requires_grad=True)
    y = step(x)
    y.register_hook(lambda _: [time.sleep(0.1) for _ in range(25)] and None)
    y.sum().backward()
    step(x)
    for _ in range(2):
        checkpoint(step, x, use_reentrant=True).sum().backward()
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profiler:
        x.cos()
    print([event.name for event in profiler.events()])
    """,
        )
        self.assertEqual(self.record(sys.executable, "slow.py").stdout, "['aten::cos']\n")
        self.assertEqual(self.report("out.fscope")["warnings"], [])
        self.assertEqual(self.query("out.fscope", "SELECT id FROM calls WHERE timeline_left_out"), [])

    def test_a_backward_plan_compiled_with_its_forward_plan_counts_once(self):
        self.write(
            "train.py",
            """
            import torch
            step = torch.compile(lambda x: x.sin() * x)
            for size in (2, 3):
                step(torch.ones(size, requires_grad=True)).sum().backward()
            """,
        )
        self.record(sys.executable, "train.py")
        report = self.report("out.fscope")
        forward, backward = (plan["compile_ns"] for plan in report["plans"][2:])
        self.assertGreater(min(forward, backward), 0)
        self.assertLessEqual(forward + backward, report["calls"][1]["duration_ns"])
        [finding] = [each for each in report["findings"] if each["code"] == "guard-failure"]
        self.assertEqual(finding["stake_ns"], forward + backward)
        self.assertRegex(
            report["diagnosis"], "^Only warm-up has a timeline. In its last step the CPU computes"
        )
        self.assertRegex(self.fusescope("report", "out.fscope").stdout, "Where the time goes: .* of warm-up")

    def test_signals_reach_it_and_leave_a_session(self):
        self.write(
            "forever.py",
            STEP
            + "step(torch.ones(2))\n    step(torch.ones(3))\n    print(flush=True)\n    sys.stdin.read()",
        )
        for send, number, outcome in [
            (os.kill, signal.SIGTERM, "cancelled"),
            (os.killpg, signal.SIGINT, "cancelled"),
            (os.killpg, signal.SIGKILL, "cancelled"),
        ]:
            with self.subTest(number):
                (self.folder / "out.fscope").unlink(missing_ok=True)
                command = [FUSESCOPE, "record", "-o", "out.fscope", "--", sys.executable, "forever.py"]
                pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
                restore = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
                with subprocess.Popen(
                    command,
                    cwd=self.folder,
                    env=self.env,
                    start_new_session=True,
                    preexec_fn=restore,
                    **pipes,
                ) as process:
                    process.stdout.readline()
                    send(process.pid, number)
                    self.assertEqual(process.wait(60), -number)
                deadline = time.monotonic() + 60
                while not (self.folder / "out.fscope").exists() and time.monotonic() < deadline:
                    time.sleep(0.1)
                report = self.report("out.fscope")
                self.assertEqual(
                    (report["outcome"], len(report["calls"]), len(report["plans"])), (outcome, 2, 2)
                )

    def test_a_fault_of_ours_stops_only_the_recording(self):
        self.write(
            "faulty.py",
            STEP
            + """
    step(torch.ones(2))
    sys.modules["fusescope.recorder"].add_inputs = None
    print(step(torch.zeros(3)).tolist())
    """,
        )
        result = self.record(sys.executable, "faulty.py")
        self.assertEqual(result.stdout, "[1.0, 1.0, 1.0]\n")
        self.assertIn("Recording has stopped, and the program goes on", result.stderr)
        self.assertIn("Recording stopped early", self.report("out.fscope")["warnings"][0])

    def test_what_cannot_be_recorded_is_told(self):
        self.assertIn("Nothing was recorded", self.record("sh", "-c", "exit 4", status=4).stderr)
        self.assertIn("Cannot run no-such-program", self.record("no-such-program", status=127).stderr)
        self.assert_refused("needs a command after --", "record", "-o", "out.fscope")
        self.assert_refused(
            "--calls: Expected a whole number from 5 to",
            "record",
            "-o",
            "out.fscope",
            "--calls",
            "5..2",
            "--",
            "true",
        )
        self.write("notes.txt", "mine")
        self.assert_refused("notes.txt", "record", "-o", "notes.txt", "--", "touch", "ran")

    def test_preview_starts_no_workers_that_would_slow_the_calls(self):
        self.write(
            "alone.py",
            """
            import glob, torch
            torch.compile(lambda x: x.sin() + 1)(torch.ones(4))
            print("".join(open(each).read() for each in glob.glob("/proc/self/task/*/children")).split())
            """,
        )
        self.env["TORCHINDUCTOR_COMPILE_THREADS"] = "2"
        result = self.record(sys.executable, "alone.py", options=["--device", "preview"])
        self.assertEqual(result.stdout, "[]\n")
        self.assertEqual(self.query("out.fscope", "SELECT language FROM fusion_groups"), [("triton",)])

    def test_regions_leave_no_warning_that_would_fail_a_strict_test_suite(self):
        self.write(
            "strict.py",
            STEP
            + """
    import gc, warnings, fusescope
    wave = torch.jit._script.CompilationUnit("def wave(x):\\n    return x.sin()\\n").wave
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ResourceWarning)
        for _ in range(2):
            with fusescope.record():
                wave(step(torch.ones(2)))
        gc.collect()
    print([str(each.message) for each in caught if each.category is ResourceWarning])
    """,
        )
        self.env["PYTHONPATH"] = str(BUILD / "share/fusescope/python")
        result = subprocess.run(
            [sys.executable, "strict.py"], cwd=self.folder, env=self.env, capture_output=True, text=True
        )
        self.assertEqual(result.stdout, "[]\n", result.stderr)


class FullDisk(CompileTest):
    def test_the_recording_is_kept_and_can_be_finished(self):
        self.env["TMPDIR"] = str(self.folder)
        limit = "import os, resource; resource.prlimit(os.getppid(), resource.RLIMIT_FSIZE, (4096, 4096))"
        self.write("train.py", f"{STEP}step(torch.ones(2))\n    {limit}\n    sys.exit(5)")
        said = self.fusescope("record", "-o", "out.fscope", "--", sys.executable, "train.py", status=5).stderr
        self.assertFalse((self.folder / "out.fscope").exists())
        command, folder = said.partition("with: fusescope ")[2].split()[:2]
        self.fusescope(command, folder, "-o", "missing/out.fscope", status=2)
        self.fusescope(command, folder, "-o", "out.fscope")
        report = self.report("out.fscope")
        self.assertEqual(
            (len(report["calls"]), report["error"]), (1, "The command ended with exit status 5.")
        )
        self.assertFalse(os.path.exists(folder))
