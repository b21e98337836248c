import json
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

from command import FUSESCOPE, ScriptedWorkerTest

CAPTURE = ("capture", "model.pt", "-o", "out.fscope")


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] not in "ZX"
    except (FileNotFoundError, ProcessLookupError):
        return False


class Launcher(ScriptedWorkerTest):
    def requests(self):
        log = self.folder / "requests.log"
        sent = [json.loads(line) for line in log.read_text().splitlines()]
        log.unlink()
        return [f"{each['request']} {each.get('inputs', {}).get('text', '')}".strip() for each in sent]

    def wait_until(self, holds):
        deadline = time.monotonic() + 60
        while not holds():
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.01)

    def start_hanging(self, behaviour):
        pids = self.folder / "pids"
        pids.unlink(missing_ok=True)
        command = [FUSESCOPE, *CAPTURE, "--method", behaviour]
        process = subprocess.Popen(command, cwd=self.folder, env=self.env, stderr=subprocess.DEVNULL)
        self.enterContext(process)
        self.addCleanup(process.kill)
        self.wait_until(pids.exists)
        return process, pids.read_text().split()

    def assert_ended(self, outcome, node):
        self.assertEqual(self.report("out.fscope")["outcome"], outcome)
        self.assertEqual(self.query("out.fscope", "SELECT failed_node_id FROM runs"), [(node,)])
        self.assertEqual(set(self.contents()), {"model.pt", "out.fscope"})

    def test_checks_every_spec_then_calls_in_order(self):
        self.capture("--inputs", "[1,2]", "--inputs", "f32[3]", "--runs", "2")
        calls = ["call [1,2]"] * 2 + ["call f32[3]"] * 2
        self.assertEqual(
            self.requests(),
            ["open", "check [1,2]", "check f32[3]", *calls, "finish", "recheck", "open", "verify"],
        )
        self.assert_ended("completed", None)

    def test_results_that_agree_need_no_second_worker_unless_it_is_asked_for(self):
        for options, checks in [([], ["recheck"]), (["--verify"], ["open", "verify"])]:
            self.capture("--method", "agrees", "--inputs", "f32[3]", "--runs", "1", *options)
            self.assertEqual(self.requests(), ["open", "check f32[3]", "call f32[3]", "finish", *checks])
            self.assertIn("Outputs of 1 ", self.report("out.fscope")["environment"]["verified"])

    def test_only_a_check_that_was_asked_for_can_fail_a_capture(self):
        self.capture("--method", "crash-checking")
        self.assertIn("were not checked", self.report("out.fscope")["warnings"][-1])
        self.assertIn(
            "were not checked", self.capture("--method", "crash-checking", "--verify", status=1).stderr
        )

    def test_no_runs_needs_no_inputs(self):
        self.capture("--runs", "0")
        self.assertEqual(self.requests(), ["open", "finish"])

    def test_calls_until_settled_then_times(self):
        for behaviour, calls in {"quick": 3 + 5, "slow": 3 + 2, "restless": 30 + 5}.items():
            result = self.capture("--method", behaviour, "--no-verify")
            self.assertEqual(self.requests(), ["open", "describe", *["call f32[2,4]"] * calls, "finish"])
            self.assertIn("--inputs 'f32[2,4]': a reason", result.stderr)

    def test_what_the_model_prints_goes_to_standard_error(self):
        result = self.capture("--method", "chatty", "--runs", "1")
        self.assertEqual(result.stdout, "")
        self.assertGreaterEqual(result.stderr.count("."), 300_000)
        self.assertIn("not JSON", result.stderr)

    def test_a_failing_model_leaves_a_session(self):
        for behaviour, outcome, node, words in [
            ("raise", "raised", None, "shapes differ"),
            ("crash", "crashed", 3, "Segmentation fault"),
            ("crash", "crashed", 3, "Call 1 (f32[2,4]) did not return"),
            ("out-of-memory", "crashed", None, "memory ran out"),
            ("exit", "crashed", None, "exit status 0"),
        ]:
            with self.subTest(behaviour):
                self.assertIn(words, self.capture("--method", behaviour, status=1).stderr)
                self.assertIn(words, self.report("out.fscope")["error"])
                self.assert_ended(outcome, node)

    def test_timeout(self):
        self.assertIn("after 3 s", self.capture("--method", "hang", "--timeout", "3", status=1).stderr)
        self.assert_ended("timed-out", 3)

    def test_timeout_while_loading_replaces_no_session(self):
        options = ("--method", "hang-loading", "--timeout", "0.2")
        self.capture(*options, status=1)
        self.assert_ended("timed-out", None)
        self.assert_refused("nothing was written", *CAPTURE, *options)

    def test_interrupting_ends_every_process(self):
        for behaviour, how, node in [("hang", signal.SIGINT, 3), ("deaf", signal.SIGTERM, None)]:
            process, pids = self.start_hanging(behaviour)
            process.send_signal(how)
            self.assertEqual(process.wait(60), 1)
            self.assert_ended("cancelled", node)
            self.wait_until(lambda pids=pids: not any(map(is_running, pids)))

    def test_two_captures_do_not_share_an_output(self):
        process, _ = self.start_hanging("hang")
        self.assert_refused("another process is writing it", *CAPTURE)
        process.terminate()
        process.wait(60)
        self.assert_ended("cancelled", 3)

    def test_bad_input_leaves_an_existing_session_alone(self):
        self.capture("--method", "quick")
        for words, *options in [
            ("x is Tensor", "--inputs", "f32[2]", "--inputs", "'wrong'"),
            ("x needs a spec", "--method", "cannot-infer"),
            ("could not be loaded", "--method", "crash-loading"),
            ("f32[2\n         ^", "--inputs", "f32[2"),
            ("--runs: Expected a whole number", "--runs", "-1"),
            ("--seed: Expected a whole number", "--seed", "1.5"),
            ("--timeout: Expected a number", "--timeout", "nan"),
            ("--device: Expected auto", "--device", "cuda:x"),
            ("--executor: Expected one of", "--executor", "legacy"),
            ("--strategy: Expected static or dynamic", "--strategy", "fast:2"),
            ("--arch: Expected", "--arch", "hopper"),
            ("--no-such-flag", "--no-such-flag"),
        ]:
            with self.subTest(words):
                self.assert_refused(words, *CAPTURE, *options)
        self.assert_refused("would replace model.pt", "capture", "model.pt", "-o", "./model.pt")
        self.assert_refused("--output is required", "capture", "model.pt")
        self.assert_refused("comes first", "--runs", "2", *CAPTURE)

    def test_a_full_disk_leaves_an_existing_file_alone(self):
        self.capture()
        (self.folder / "out.json").write_text("mine")

        def limit():
            resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

        export = ("export", "out.fscope", "--format", "chrome", "-o", "out.json")
        self.assert_refused("Cannot write", *export, preexec_fn=limit)
        (self.folder / "trace.json").write_text('[{"ph": "X", "name": "a", "ts": 1}]')
        self.assert_refused("Cannot write", "import", "trace.json", "-o", "out.fscope", preexec_fn=limit)

    def test_finds_torch_without_importing_it(self):
        (self.site / "torch/__init__.py").write_text("raise SystemExit(1)")
        del self.env["FUSESCOPE_TORCH_DIR"]
        self.env.update(FUSESCOPE_PYTHON=sys.executable, PYTHONPATH=str(self.site), LD_LIBRARY_PATH="/mine")
        self.capture()
        libraries = self.report("out.fscope")["environment"]["library_path"]
        self.assertEqual(libraries, f"{self.site}/torch/lib:{self.site}/nvidia/cu13/lib:/mine")

    def test_names_what_is_missing(self):
        (self.site / "torch/version.py").write_text('__version__ = "1.13.1"\n')
        self.assert_refused("needs PyTorch 2.7 or later, and found PyTorch 1.13.1 in", *CAPTURE)
        if self.built_for:
            for other in ('__version__ = "2.10.0"\n', self.built_for + "cuda = None\n"):
                (self.site / "torch/version.py").write_text(other)
                self.assert_refused("Run `fusescope build-capture`", *CAPTURE)
        del self.env["FUSESCOPE_TORCH_DIR"]
        self.env["FUSESCOPE_PYTHON"] = str(self.site / "no-python")
        self.assert_refused(f"no torch package in: FUSESCOPE_PYTHON={self.site}/no-python", *CAPTURE)
        self.env["FUSESCOPE_WORKER"] = str(self.site / "no-worker")
        self.assert_refused("no-worker, which is missing", *CAPTURE)

    def test_without_a_display_it_prints_the_report(self):
        self.env["TMPDIR"] = str(self.folder)
        self.assertIn("Fusion groups", self.fusescope("model.pt", "--runs", "1").stdout)
        self.assertEqual(set(self.contents()), {"model.pt"})
        self.assert_refused("Name a file")
