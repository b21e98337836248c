"""The scripts that are exported, run in a Python of their own."""

import ast
import json
import re
import shutil
import subprocess

import numpy
from capture.captured import MODELS, SESSION
from command import BUILD
from share.exported import ExportTest, unpacked

SAME_KERNEL = "This is the same kernel as the one that was recorded."


class Reproducers(ExportTest):
    def recorded(self):
        [(call, difference)] = self.rows("SELECT call_id, difference FROM mismatches")
        return call, difference

    def test_a_bundle_opens_without_libtorch_and_shows_the_same_mismatch(self):
        report = self.capture("fraction", "f32[64]", options=["--verify"])
        bundle = self.export("bundle", "report.zip")
        call, difference = self.recorded()

        viewer = self.folder / "viewer"
        viewer.mkdir()
        for file in [BUILD / "bin/fusescope", *(BUILD / "bin").glob("libsimdjson*")]:
            shutil.copy(file, viewer)
        command = [viewer / "fusescope", "report", "--json", bundle]
        opened = subprocess.run(command, env={"LD_DEBUG": "libs"}, capture_output=True, text=True, check=True)
        self.assertEqual(json.loads(opened.stdout), report)
        self.assertIn("libc.so", opened.stderr)
        self.assertNotIn("libtorch", opened.stderr)

        files = self.unzip(bundle)
        self.assertFalse((files / "model.pt").exists())
        self.assertIn("aten::frac", (files / "summary.md").read_text())
        for script in ("repro.py", "repro_group_1.py"):
            said = self.python(files / script, status=1)
            self.assertIn("in NNC's CPU evaluator", said)
            self.assertIn(SAME_KERNEL, said)
            self.assertRegex(said, "MISMATCH.*" + re.escape(difference))
        said = self.python(files / "repro.py", MODELS / "fraction.pt", status=1)
        self.assertRegex(said, f"Call {call - 1}:.*Agrees.*\nCall {call}:.*MISMATCH.*{re.escape(difference)}")

    def test_a_redacted_reproducer_still_shows_it(self):
        self.capture("fraction", "f32[64]", options=["--verify"])
        script = self.export("reproducer", "repro.py", "--redact")
        self.assertRegex(self.python(script, status=1), "(?s)stand-in values.*MISMATCH")
        # Fused round is wrong only at halves, which normal values never hit.
        script.write_text(script.read_text().replace("aten::frac", "aten::round"))
        self.assertRegex(self.python(script, status=1), "(?s)agree on normal.*MISMATCH.*whole and half")

    def test_a_wrong_gradient_is_replayed_on_the_bundled_model(self):
        self.capture("root_of_relu", "f32[64]:grad", runs=4, options=["--backward", "--verify"])
        files = self.unzip(self.export("bundle", "report.zip", "--with-model"))
        self.assertEqual((files / "model.pt").read_bytes(), (MODELS / "root_of_relu.pt").read_bytes())
        call, difference = self.recorded()
        said = self.python(files / "repro.py", status=1)
        self.assertRegex(said, f"Call {call}:.*MISMATCH.*the gradient of.*{re.escape(difference)}")

    def test_sound_groups_build_the_same_kernel_and_agree(self):
        inputs = ("f32[2,4]", "f32[5,4]:transposed", "f16[3,4]", "f32[3,6]")
        self.capture("gate", *inputs, options=["--strategy", "static:3,dynamic:2"])
        self.assertEqual(self.column("SELECT kind FROM guards")[3], "prim::TensorExprDynamicGuard")
        said = self.python(self.unzip(self.export("bundle", "report.zip")) / "repro.py", status=0)
        self.assertEqual(said.count(SAME_KERNEL), 4, said)
        self.assertEqual(said.count("Fused and op by op agree"), 4)

        arguments = ("export", SESSION, "--format", "reproducer", "-o", "repro.py")
        self.assert_refused("Choose one of the 4 fusion groups", *arguments)
        self.assert_refused("There is no fusion group 5", *arguments, "--group", 5)
        script = self.export("reproducer", "repro.py", "--group", 2)
        self.assertNotIn("torch.jit.load", script.read_text())
        script.write_text(script.read_text().replace("aten::sigmoid", "aten::tanh"))
        self.assertIn("not the same kernel", self.python(script, status=0))

    def test_input_values_are_shared_only_when_asked_for(self):
        values = numpy.asfortranarray(numpy.arange(-4.25, 1.75).reshape(2, 3), ">f4")
        numpy.save(self.folder / "a batch.npy", values)
        self.capture("fraction", '@"a batch.npy"', options=["--verify"])
        self.assertNotIn("inputs/input_0.npy", unpacked(self.export("bundle", "plain.zip")))
        files = self.unzip(self.export("bundle", "report.zip", "--with-model", "--with-inputs"))
        (self.folder / "a batch.npy").unlink()
        self.assertIn(self.recorded()[1], self.python(files / "repro.py", status=1))

        arguments = ("export", SESSION, "--format", "bundle", "-o", "other.zip", "--with-inputs")
        self.assert_refused("a batch.npy is not there", *arguments)
        (self.folder / "a batch.npy").write_text("a password")
        self.assert_refused("neither numpy.save nor torch.save", *arguments)

    def test_only_the_model_that_was_captured_goes_in(self):
        model = shutil.copy(MODELS / "gate.pt", self.folder)
        self.capture(model, "f32[2,4]")
        arguments = ("export", SESSION, "--format", "bundle", "--with-model", "-o")
        self.assert_refused("is not a bundle", *arguments, "gate.pt")
        shutil.copy(MODELS / "mlp.pt", model)
        self.assert_refused("has changed since the capture", *arguments, "report.zip")

    def test_arguments_of_every_kind_are_made_again_and_stay_text(self):
        key = 'é"""\\\n+__import__("os").abort()'
        spec = f'{{"signal": f32[2,4]:ones, {json.dumps(key, ensure_ascii=False)}: i64[2]:0..5}}, '
        spec += "[f32[2,4], f32[2,4]:-1..1], (f32[2,4]:zeros, f32[4]), gain=3"
        self.capture("structured", spec)
        script = self.unzip(self.export("bundle", "report.zip")) / "repro.py"
        constants = [
            each for each in ast.walk(ast.parse(script.read_text())) if isinstance(each, ast.Constant)
        ]
        [calls] = [
            each.value for each in constants if isinstance(each.value, bytes) and b"abort" in each.value
        ]
        [[_, [[_, first], *_]]] = json.loads(calls)
        self.assertEqual(first["dict"][2], key)
        self.assertEqual(self.python(script, MODELS / "structured.pt", status=0).count("Agrees"), 3)
