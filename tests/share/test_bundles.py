"""Bundles, summaries and redaction on sessions/sample_run.cpp and on traces. They need no PyTorch."""

import json
import random
import re
import sqlite3
import struct
import subprocess
import unittest
import zipfile
from contextlib import closing

from cli.test_import import events, span, trace
from cli.test_real_traces import FIGURES, TRACES
from command import FUSESCOPE, ScriptedWorkerTest
from share.exported import unpacked

HOSTILE = "<img src=x> [a](b) @team #12 www.example.com `` ` \\| **b** $x$ &amp;\n\n```\n# Heading"


def outside_code(markdown):
    """What a CommonMark reader does not take for code."""
    text = re.sub(r"(?ms)^(`{3,})\w*\n.*?\n\1$", "", markdown)
    return re.sub(r"(?<!`)(`+)(?!`).+?(?<!`)\1(?!`)", "", text)


class Bundles(ScriptedWorkerTest):
    def setUp(self):
        super().setUp()
        self.capture("--runs", "0")
        self.session = (self.folder / "out.fscope").read_bytes()

    def export(self, kind, *options, source="out.fscope", name=None):
        name = name or f"export.{kind}"
        self.said = self.fusescope("export", source, "--format", kind, "-o", name, *options).stderr
        return self.folder / name

    def zip(self, entries, method=zipfile.ZIP_DEFLATED):
        with zipfile.ZipFile(self.folder / "made.zip", "w", method) as archive:
            for name, data in entries.items():
                archive.writestr(name, data)
        return self.folder / "made.zip"

    def test_contents(self):
        files = unpacked(self.export("bundle"))
        names = "cuda/group_1.cu environment.txt export.bundle ir/after.txt ir/before.txt repro.py"
        self.assertEqual(
            sorted(files), [*names.split(), "repro_group_1.py", "session.fscope", "summary.md", "trace.json"]
        )
        for name in files.keys() - {"export.bundle"}:
            self.assertIn(name, self.said)
        self.assertIn(b"prim::profile", files["ir/before.txt"])
        self.assertIn(b"prim::TensorExprGroup", files["ir/after.txt"])
        self.assertIn(b"torch: 2.11.0", files["environment.txt"])
        self.assertIn(b"Test GPU", files["environment.txt"])
        self.assertEqual(files["trace.json"], self.export("chrome").read_bytes())
        self.assertEqual(files["summary.md"], self.export("markdown").read_bytes())

    def test_every_command_takes_a_bundle_and_leaves_nothing_behind(self):
        bundle = self.export("bundle", name="report.zip")
        self.env["TMPDIR"] = str(self.folder / "scratch")
        before = self.contents()
        (self.folder / "scratch").mkdir()
        for command in (
            ["report", "--json"],
            ["show", "--cuda", 1],
            ["export", "--format", "csv", "-o", "-"],
        ):
            self.assertEqual(
                self.fusescope(*command, bundle).stdout, self.fusescope(*command, "out.fscope").stdout
            )
        (self.folder / "scratch").rmdir()
        self.assertEqual(self.contents(), before)
        del self.env["TMPDIR"]
        self.export("session", source=bundle)
        for table in ("notes", "selections"):
            self.assertEqual(
                self.query("export.session", f"SELECT * FROM {table}"),
                self.query("out.fscope", f"SELECT * FROM {table}"),
            )

    def test_through_a_pipe_it_is_the_same_zip(self):
        command = [FUSESCOPE, "export", "out.fscope", "--format", "bundle", "-o"]
        for target in ("-", "/dev/stdout"):
            piped = subprocess.run(
                [*command, target], cwd=self.folder, capture_output=True, check=True
            ).stdout
            self.assertEqual(piped, self.export("bundle").read_bytes())

    def test_one_that_was_zipped_again_with_its_folder(self):
        again = self.zip(
            {"__MACOSX/report/._session.fscope": "", "../x": "", "report/session.fscope": self.session}
        )
        self.assertEqual(self.report(again), self.report("out.fscope"))

    def test_limits_and_damage(self):
        many = self.zip(
            {"session.fscope": self.session, **dict.fromkeys(map(str, range(50_000)), "")}, zipfile.ZIP_STORED
        )
        self.assert_refused("the limit for a bundle is 50,000", "report", many)
        for content in (b"", b"text", self.session[:5000]):
            self.assert_refused("is a damaged session", "report", self.zip({"session.fscope": content}))

        path = self.zip({"session.fscope": self.session})
        whole = path.read_bytes()
        for size, words in [(3_000_000_000, "the limit in a bundle is 1.00 GB"), (100, "it is damaged")]:
            claimed = struct.pack("<I", size)
            path.write_bytes(whole.replace(struct.pack("<I", len(self.session)), claimed))
            self.assert_refused(words, "report", path)
        path.write_bytes(whole[:-30])
        self.assert_refused("is cut short", "report", path)
        generator = random.Random(8)
        for at in generator.sample(range(60, len(whole) - 100), 20):
            path.write_bytes(whole[:at] + bytes([whole[at] ^ 0xFF]) + whole[at + 1 :])
            self.assert_refused("it is damaged", "report", path)

    def test_options_that_do_not_go_together(self):
        for words, kind, *options in [
            ("would share what --redact takes out", "bundle", "--with-model", "--redact"),
            ("--with-inputs is for --format bundle", "markdown", "--with-inputs"),
            ("--group is for --format reproducer", "bundle", "--group", 1),
            ("does not name a model's file", "bundle", "--with-model"),
        ]:
            self.assert_refused(words, "export", "out.fscope", "--format", kind, "-o", "export", *options)

    def test_text_stays_text_in_markdown_and_scripts(self):
        with closing(sqlite3.connect(self.folder / "out.fscope")) as database, database:
            for place in "runs.name runs.error warnings.text notes.text names.text calls.inputs sources.path \
                    environment.value mismatches.value mismatches.difference fusion_groups.cuda".split():
                database.execute("UPDATE {} SET {} = ?".format(*place.split(".")), [HOSTILE + '"""\n'])
            database.execute("UPDATE runs SET outcome = 'raised'")
        files = unpacked(self.export("bundle"))
        summary = files["summary.md"].decode()
        self.assertGreater(summary.count("<img"), 8)
        self.assertNotRegex(outside_code(summary), r"[<\[@$&`]|#12|www\.|\*\*b|# Heading")
        for table in re.findall(r"(?m)(?:^\|.*\n)+", summary):
            self.assertEqual(len({len(re.split(r"(?<!\\)\|", row)) for row in table.splitlines()}), 1, table)
        for name in ("repro.py", "repro_group_1.py"):
            script = {}
            exec(
                re.search(r"(?ms)^SESSION.*?^}\n(?=\nDEVICE)", files[name].decode())[0], {"Any": None}, script
            )
            self.assertEqual(script["SESSION"]["groups"][0]["kernel"], HOSTILE + '"""\n')

    def test_notes_are_redacted_unless_kept(self):
        self.assertNotIn("Why", self.export("markdown", "--redact").read_text().replace("Why this", ""))
        self.assertIn(
            "| Why `<b>here</b>?` |", self.export("markdown", "--redact", "--keep-notes").read_text()
        )

    def test_markdown_keeps_expressions_whole(self):
        note = 'use f([("a", 20)]) or --strategy dynamic:20, as [0, 1] is x * x'
        with closing(sqlite3.connect(self.folder / "out.fscope")) as database, database:
            database.execute("UPDATE notes SET text = ?", [note])
        wanted = 'use `f([("a", 20)])` or `--strategy dynamic:20`, as `[0, 1]` is x * x'
        self.assertIn(wanted, self.export("markdown").read_text())

    def test_a_trace_is_redacted_too(self):
        named = [
            span("user_annotation", "zebra range", 5, 60),
            span("cpu_op", "zebra::op", 31, 2),
            span("cpu_op", "autograd::engine::evaluate_function: ZebraBackward", 34, 2),
            span("kernel", "void at::native::map<zebra::Functor, 4>(float*)", 80, 2, 7, device=0, stream=7),
            span("kernel", "fused_zebra", 90, 2, 7, device=0, stream=7),
            dict(ph="M", name="thread_name", pid=5, tid=5, args={"name": "zebra thread"}),
        ]
        (self.folder / "zebra.json").write_text(trace(events() + named, host_name="zebra-host"))
        files = unpacked(self.export("bundle", "--redact", source="zebra.json"))
        for data in files.values():
            self.assertNotIn(b"zebra", data.lower())
        names = {event["name"] for event in json.loads(files["trace.json"])["traceEvents"]}
        self.assertLessEqual({"aten::mm", "cudaLaunchKernel", "Memcpy HtoD"}, names)
        self.assertRegex(" ".join(names), r"void at::native::map<kernel\d, number1>\(float\*\)")

    @unittest.skipUnless(TRACES.is_dir(), "needs the real GPU traces in ../shared/traces")
    def test_real_traces_keep_their_figures_and_findings(self):
        for name in FIGURES:
            with self.subTest(name):
                before = self.report(TRACES / name)
                after = self.report(self.export("session", "--redact", source=TRACES / name))
                self.assertEqual(after["gpu"], before["gpu"])
                self.assertEqual(
                    *([(f["code"], f["stake_ns"]) for f in r["findings"]] for r in (after, before))
                )
