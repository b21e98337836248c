"""Everything that takes a session takes one of torch.compile."""

import json
import shutil
import unittest
import zipfile

import models
import torch
from command import CompileTest

SECRETIVE = """
    import torch
    @torch.library.custom_op("zanzibar::quokka", mutates_args=())
    def quokka(x: torch.Tensor, marmalade: float) -> torch.Tensor:
        return x * marmalade
    quokka.register_fake(lambda x, marmalade: torch.empty_like(x))
    class Zanzibar(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.quokka_layer = torch.nn.Linear(8, 8)
        def forward(self, marmalade, zanzibar_mode):
            quokka_hidden = quokka(self.quokka_layer(marmalade).sin() * 0.731942, 0.731942)
            print("", end="")
            return quokka_hidden.cos() + len(zanzibar_mode)
    """


class Sharing(CompileTest):
    def test_a_new_break_or_recompilation_fails_a_diff_and_its_bundle_shows_it(self):
        shutil.copy(models.__file__, self.folder / "models.py")
        quick = "--backend", "eager", "--runs", 2, "--inputs", "f32[8,128]"
        self.fusescope("capture", "models.py:Net", "-o", "a.fscope", *quick)
        self.fusescope("capture", "models.py:Broken", "-o", "b.fscope", *quick, "--inputs", "f32[9,128]")
        result = self.fusescope(
            "diff", "a.fscope", "b.fscope", "--json", "--fail-on-regression", 1000, status=3
        )
        self.assertIn("B has 1 new graph break and 2 more recompilations.", result.stderr)
        self.assertEqual(
            [each["place"] for each in json.loads(result.stdout)["breaks_gained"]], ["models.py:18"]
        )
        self.assertIn("Graph breaks lost", self.fusescope("diff", "b.fscope", "a.fscope").stdout)

        self.fusescope("export", "b.fscope", "--format", "bundle", "--with-model", "-o", "b.zip")
        zipfile.ZipFile(self.folder / "b.zip").extractall(self.folder / "unpacked")
        [script] = (self.folder / "unpacked").rglob("repro.py")
        self.assertIn("break at models.py:18", script.with_name("summary.md").read_text())
        self.assertIn("Still there: graph-break, guard-failure.", self.python(script, status=1).stdout)

    @unittest.skipUnless(torch.version.cuda, "preview needs a PyTorch for CUDA")
    def test_every_format_and_redaction(self):
        self.write("zanzibar.py", SECRETIVE)
        inputs = "--inputs", "f32[4,8], 'quokka'", "--inputs", "f32[4,8], 'marmalade'"
        self.fusescope("capture", "zanzibar.py", "-o", "out.fscope", "--runs", 2, *inputs)
        self.assertIn(
            "Graph break", self.fusescope("export", "out.fscope", "--format", "svg", "-o", "-").stdout
        )
        self.assertIn(
            "@triton.jit", self.fusescope("export", "out.fscope", "--format", "html", "-o", "-").stdout
        )
        self.fusescope("export", "out.fscope", "--format", "bundle", "-o", "whole.zip")
        self.assertTrue(
            any(
                name.endswith("triton/group_1.py")
                for name in zipfile.ZipFile(self.folder / "whole.zip").namelist()
            )
        )

        self.fusescope("export", "out.fscope", "--format", "bundle", "--redact", "-o", "redacted.zip")
        bundle = zipfile.ZipFile(self.folder / "redacted.zip")
        for name in bundle.namelist():
            for secret in (b"zanzibar", b"quokka", b"marmalade", b"731942", str(self.folder).encode()):
                self.assertNotIn(secret, bundle.read(name).lower(), name)
        whole, redacted = self.report("out.fscope"), self.report("redacted.zip")
        self.assertEqual(self.codes("redacted.zip"), self.codes("out.fscope"))
        self.assertEqual(
            [each["cause"] for each in redacted["graph_breaks"]],
            [each["cause"] for each in whole["graph_breaks"]],
        )
        self.assertEqual(redacted["groups"][0]["ops"], whole["groups"][0]["ops"])
        self.assertEqual(
            [each["name"] for each in redacted["passes"] if each["changed"]],
            [each["name"] for each in whole["passes"] if each["changed"]],
        )
