"""--remote, through ssh to an sshd of the test's own."""

import json
import os
import pty
import random
import select
import shlex
import shutil
import signal
import subprocess
import termios
import unittest
import zipfile

from command import BUILD, FUSESCOPE
from elsewhere import ElsewhereTest
from host import Host, write_script

MODELS = BUILD / "tests/models"
AWKWARD = "-a b'c\"$(touch ran);`touch ran`*é\\\n"


class RemoteTest(ElsewhereTest):
    def setUp(self):
        super().setUp()
        self.host = Host(self.far)
        self.addCleanup(self.host.close)
        self.temporary.append(self.host.tmp)
        # The worker first keeps a copy of what was sent. This side has neither a worker nor PyTorch.
        worker = shlex.quote(self.env["FUSESCOPE_WORKER"])
        write_script(self.far / "worker", f'cp -r "$TMPDIR" "$HOME/sent"; exec {worker}')
        self.login = {
            "PATH": f"{FUSESCOPE.parent}:{os.defpath}",
            "FUSESCOPE_WORKER": self.far / "worker",
            "FUSESCOPE_TORCH_DIR": self.env.pop("FUSESCOPE_TORCH_DIR"),
        }
        self.host.set_login(self.login)
        self.env["FUSESCOPE_WORKER"] = str(self.far / "no-worker")
        self.env["FUSESCOPE_SSH"] = shlex.join(["ssh", "-F", str(self.host.config)])

    def sent(self):
        return {path.name: path.read_bytes() for path in self.host.home.glob("sent/*/*.in/*")}

    def requests(self):
        return [json.loads(line) for line in (self.host.home / "requests.log").read_text().splitlines()]

    def enlarge_model(self):
        with zipfile.ZipFile(self.folder / "model.pt", "a") as model:
            model.writestr("model/data/0", random.Random(1).randbytes(12_000_000))

    def start_hanging(self, *options):
        process = self.start("--remote", "gpu", "--method", "hang", *options)
        self.wait_for(lambda: list(self.far.glob("*/pids")) or process.poll() is not None)
        return process


class Files(RemoteTest):
    def test_files_of_any_name_go_there_and_the_session_comes_back(self):
        self.enlarge_model()
        files = {AWKWARD + ".pt": (self.folder / "model.pt").read_bytes()}
        files |= {AWKWARD + ".npy": bytes(range(256)) + b"\\", AWKWARD + ".so": b""}
        for name, content in files.items():
            (self.folder / name).write_bytes(content)
        self.host.set_login(self.login, "echo Welcome to gpu; printf 'No line break'")
        model, values, library = (f"./{name}" for name in files)
        spec = f"[@{json.dumps(values, ensure_ascii=False)}], mask=@there.npy"
        options = ["--inputs", spec, "--load-library", library, "--runs", 2, "--seed", 7, "--remote", "gpu"]
        said = self.fusescope("capture", model, "-o", f"./{AWKWARD}.fscope", *options).stderr

        self.assertIn("Welcome to gpu", said)
        self.assertTrue(self.sent() == files, list(self.sent()))
        opening, *others = self.requests()
        self.assertEqual(opening["settings"]["seed"], 7)
        calls = [request["inputs"]["text"] for request in others if request["request"] == "call"]
        self.assertEqual(len(calls), 2)
        self.assertRegex(calls[0], rf"^\[@.{self.host.tmp}/.*\], mask=@there.npy$")
        report = self.report(f"./{AWKWARD}.fscope")
        self.assertEqual(
            (report["outcome"], report["environment"]["host"]), ("completed", os.uname().nodename)
        )
        self.assertEqual([*self.far.rglob("ran"), *self.folder.rglob("ran")], [])

    def test_a_model_that_is_not_here_is_looked_for_there(self):
        (self.folder / "model.pt").rename(self.host.home / AWKWARD)
        for name in (f"./{AWKWARD}", f"~/{AWKWARD}"):
            self.fusescope("capture", name, "-o", "out.fscope", "--remote", "gpu", "--method", "quick")
        self.assertEqual(self.sent(), {})
        self.assertIn("Fusion groups", self.fusescope(f"./{AWKWARD}", "--remote", "gpu", "--runs", 0).stdout)
        self.refused("On gpu: model.pt does not exist.\nThe model is not on this machine", "--remote", "gpu")

    @unittest.skipUnless((BUILD / "bin/fusescope-gui").exists(), "needs a build with the window")
    def test_the_window_opens_a_model_that_is_only_there(self):
        (self.folder / "model.pt").rename(self.host.home / "model.pt")
        self.env["XDG_RUNTIME_DIR"] = str(self.far)  # Qt would otherwise make one in TMPDIR.
        self.fusescope("model.pt", "--remote", "gpu", "--screenshot", "window.png")
        self.assertEqual(self.requests()[0]["settings"]["target"]["path"], "model.pt")
        self.assertEqual((self.folder / "window.png").read_bytes()[1:4], b"PNG")

    @unittest.skipUnless((MODELS / "fraction.pt").exists(), "needs a build with capture")
    def test_real_checks_and_comparisons_come_out_as_they_do_here(self):
        del self.env["FUSESCOPE_WORKER"]
        kept = {name: self.env[name] for name in ("FUSESCOPE_PYTHON", "OMP_NUM_THREADS") if name in self.env}
        self.host.set_login({"PATH": self.login["PATH"], **kept})
        shutil.copy(MODELS / "fraction.pt", self.folder / "a model.pt")
        model = ["a model.pt", "--device", "preview", "--runs", 3]
        self.fusescope(
            "capture",
            *model,
            "-o",
            "io.fscope",
            "--inputs",
            "f32[2,4]",
            "--save-io",
            "i o",
            "--remote",
            "gpu",
        )
        [values] = (self.folder / "i o").glob("input*")
        checks = ["--inputs", f"@'i o/{values.name}'", "--verify", "--expect", "i o"]

        def essence(*options):
            self.fusescope("capture", *model, "-o", "out.fscope", *checks, *options)
            report = self.report("out.fscope")
            for varying in ("host", "startup_ns"):
                report["environment"].pop(varying, None)
            wrong = [each["message"] for each in report["findings"] if "mismatch" in each["code"]]
            return (
                wrong,
                report["environment"],
                report["groups"],
                [call["inputs"] for call in report["calls"]],
            )

        here = essence()
        self.assertTrue(here[0])
        self.assertEqual(essence("--remote", "gpu"), here)
        compare = ["compare", *model, "-o", "out.fscope", "--variants", "default", "--inputs", "f32[2,4]"]
        self.assertIn("default", self.fusescope(*compare, "--remote", "gpu").stdout)
        self.assertEqual(self.query("out.fscope", "SELECT count(*) FROM measurements"), [(2,)])

        (self.folder / "net.py").write_text("def double(x):\n    return x * 2\n")
        self.fusescope(
            "capture",
            "net.py:double",
            "-o",
            "py.fscope",
            "--inputs",
            "f32[4]",
            "--backend",
            "eager",
            "--remote",
            "gpu",
        )
        self.assertEqual([plan["source"] for plan in self.report("py.fscope")["plans"]], ["net.py:1"])


class Endings(RemoteTest):
    def test_a_model_that_fails_there_fails_as_it_would_here(self):
        for method, outcome in [("raise", "raised"), ("crash", "crashed")]:
            self.capture("--remote", "gpu", "--method", method, status=1)
            self.assertEqual(self.report("out.fscope")["outcome"], outcome)
        self.refused("On gpu: x is Tensor", "--remote", "gpu", "--inputs", "'wrong'")
        self.refused("On gpu: model.pt could not be loaded", "--remote", "gpu", "--method", "crash-loading")
        self.refused("timed out", "--remote", "gpu", "--method", "hang-loading", "--timeout", 0.2)

    def test_cancelling_brings_back_what_was_recorded(self):
        process = self.start_hanging()
        process.send_signal(signal.SIGINT)
        self.finish(process, 1)
        self.assertEqual(self.report("out.fscope")["outcome"], "cancelled")

    def test_a_dropped_connection_ends_the_capture_there_and_harms_no_file(self):
        self.capture("--remote", "gpu", "--method", "quick")
        earlier = (self.folder / "out.fscope").read_bytes()
        process = self.start_hanging()
        self.host.cut()
        self.assertIn("The connection to gpu dropped", self.finish(process, 2))
        self.assertEqual((self.folder / "out.fscope").read_bytes(), earlier)

    def test_a_connection_can_drop_while_the_model_is_sent(self):
        self.enlarge_model()
        self.host.on_upload = lambda total: total > 3_000_000 and self.host.cut()
        self.refused("The connection to gpu dropped", "--remote", "gpu")

    def test_cancelling_does_not_wait_for_a_stalled_upload(self):
        self.enlarge_model()
        self.host.on_upload = lambda total: total > 3_000_000 and self.host.hold()
        process = self.start("--remote", "gpu")
        self.wait_for(lambda: not self.host.flowing.is_set())
        process.send_signal(signal.SIGINT)
        self.assertIn("cancelled", self.finish(process, 2))
        self.host.cut()

    def test_both_sides_give_up_on_a_silent_connection(self):
        self.env["FUSESCOPE_REMOTE_PATIENCE"] = "4"
        self.host.set_login(self.login | {"FUSESCOPE_REMOTE_PATIENCE": 4})
        process = self.start_hanging()
        self.host.hold()
        self.assertIn("Nothing came from it for 4 s", self.finish(process, 2))

    def test_a_full_disk_there_is_named(self):
        self.enlarge_model()
        self.host.set_login(self.login, "ulimit -f 1000")
        self.refused("On gpu: Cannot write model.pt: File too large", "--remote", "gpu")


class Reaching(RemoteTest):
    def test_says_when_the_host_cannot_be_reached(self):
        self.refused("Expected a host", "--remote=-oProxyCommand=false")
        self.host.stop_listening()
        self.refused("Cannot reach gpu over ssh", "--remote", "gpu")
        self.refused("Connection refused", "--remote", "gpu")

    def test_says_when_there_is_no_ssh(self):
        del self.env["FUSESCOPE_SSH"]
        self.env["PATH"] = str(self.host.home)
        self.refused("needs ssh", "--remote", f"ssh://127.0.0.1:{self.host.listener.getsockname()[1]}")

    def test_says_when_there_is_no_fusescope_and_can_be_told_where_it_is(self):
        self.host.set_login(self.login | {"PATH": self.host.home})
        self.refused("There is no fusescope on gpu", "--remote", "gpu")
        self.host.set_login(self.login)
        (self.host.home / "my bin").symlink_to(FUSESCOPE.parent)
        self.capture("--remote", "gpu", "--remote-fusescope", "PATH=/bin ~/'my bin'/fusescope", "--runs", 0)

    def test_ssh_can_ask_its_questions_on_the_terminal(self):
        for answer, status in [(b"\x03", 2), (b"yes\n", 0)]:
            (self.far / "known_hosts").write_text("")
            terminal, far_end = pty.openpty()
            termios.tcsetwinsize(terminal, (24, 100))
            self.addCleanup(os.close, terminal)
            self.addCleanup(os.close, far_end)
            command = [
                "setsid",
                "--ctty",
                FUSESCOPE,
                "capture",
                "model.pt",
                "-o",
                "out.fscope",
                "--remote",
                "gpu",
            ]
            streams = {"stdin": far_end, "stdout": far_end, "stderr": far_end}
            process = subprocess.Popen(command, cwd=self.folder, env=self.env, **streams)
            self.addCleanup(process.kill)
            shown = bytearray()

            def sees(words, terminal=terminal, shown=shown):
                while select.select([terminal], [], [], 0)[0]:
                    shown.extend(os.read(terminal, 4096))
                return words in shown

            self.wait_for(lambda: sees(b"continue connecting"), shown.decode)
            os.write(terminal, answer)
            self.wait_for(lambda status=status: sees(b"cancelled" if status else b"Wrote"), shown.decode)
            self.assertEqual(process.wait(), status)
        self.assertIn(b"gpu: Call 1", shown)


class Scheduled(RemoteTest):
    def test_a_launcher_starts_the_job_from_the_host(self):
        said = self.capture("--remote", "gpu", "--launcher", self.srun).stderr
        self.assertIn("job 7 queued", said)
        self.assertEqual(list(self.sent()), ["model.pt"])
        self.assertTrue((self.cluster / "requests.log").exists())
        self.assertEqual(self.report("out.fscope")["outcome"], "completed")

    def test_cancelling_reaches_the_job(self):
        process = self.start_hanging("--launcher", self.srun)
        process.send_signal(signal.SIGINT)
        self.finish(process, 1)
        self.assertEqual(self.report("out.fscope")["outcome"], "cancelled")

    def test_a_dropped_connection_withdraws_a_queued_job(self):
        (self.cluster / "full").touch()
        process = self.start("--remote", "gpu", "--launcher", self.srun)
        next(line for line in process.stderr if "queued" in line)
        self.host.cut()
        self.finish(process, 2)
        self.wait_for((self.cluster / "withdrawn").exists)
