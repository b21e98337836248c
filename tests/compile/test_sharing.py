"""Everything that takes a session takes one of torch.compile."""

import json
import shutil
import unittest
import zipfile

import models
import torch
from command import CompileTest
from share.exported import unpacked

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

    def test_a_keyword_is_redacted_whatever_its_name(self):
        names = "index", "dim", "chunks", "types", "profiled_type", "f_real_outputs"
        typed = ", ".join(f"{each}: int" for each in names)
        self.write(
            "shop.py",
            f"""
            import torch
            @torch.library.custom_op("shop::search", mutates_args=())
            def search(x: torch.Tensor, *, {typed}, text: str) -> torch.Tensor:
                return x + 1
            search.register_fake(lambda x, **_: torch.empty_like(x))
            def model(x):
                return search(x, {", ".join(f"{each}=987654" for each in names)}, text="customers")
            """,
        )
        self.fusescope(
            "capture",
            "shop.py:model",
            "-o",
            "out.fscope",
            "--inputs",
            "f32[4]",
            "--backend",
            "eager",
            "--runs",
            1,
        )
        self.assertEqual(
            self.fusescope("show", "out.fscope", "--pass", "dynamo").stdout.count("987654"), len(names)
        )
        self.fusescope("export", "out.fscope", "--format", "session", "--redact", "-o", "redacted.fscope")
        self.assertNotRegex(
            str(self.query("redacted.fscope", "SELECT attributes FROM node_versions")), "987654|customers"
        )

    def test_only_the_functions_that_a_session_points_into_are_shared(self):
        self.write(
            "train.py",
            '''
            import torch
            TOKEN = "secret at the top"
            def log_in(password="secret in another function"): ...
            class Net(torch.nn.Module):
                key = "secret in the class"
                @torch.no_grad()
                def forward(
                    self, x
            ):
                    """Kept: a (string
            def that():
                    """
                    y = x.sin() + \\
            1
            # Kept: a comment.
                    return scale(y)
                def other(self):
                    return "secret after it"
            NOTE = """secret
            def fake():
                """
            scale = lambda x: x * 2
            LAST = "secret at the end"
            ''',
        )
        self.fusescope(
            "capture",
            "train.py:Net",
            "-o",
            "out.fscope",
            "--inputs",
            "f32[4]",
            "--backend",
            "eager",
            "--runs",
            1,
        )
        for kind, name in ("bundle", "out.zip"), ("html", "out.html"), ("session", "shared.fscope"):
            self.fusescope("export", "out.fscope", "--format", kind, "-o", name)
            self.assertNotIn(b"secret", b"".join(unpacked(self.folder / name).values()), kind)
        [(text,)] = self.query("shared.fscope", "SELECT text FROM sources WHERE path LIKE '%train.py'")
        lines = (self.folder / "train.py").read_text().splitlines()
        self.assertEqual(text.splitlines(), [""] * 5 + lines[5:16] + [""] * 5 + lines[21:22])
        self.fusescope(
            "export", "out.fscope", "--format", "session", "--whole-sources", "-o", "shared.fscope"
        )
        self.assertIn(b"secret at the top", (self.folder / "shared.fscope").read_bytes())
