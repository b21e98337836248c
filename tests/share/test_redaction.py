"""Markers are planted in a model, and every byte of every export is searched for them."""

import json
import re
import shutil
import sqlite3
import struct
import subprocess
import sys
import tempfile
from collections import OrderedDict
from contextlib import closing
from pathlib import Path

from capture.captured import OPERATORS, SESSION, codes
from command import BUILD
from share.exported import ExportTest, unpacked

CONSTANTS = (731.25, 918273, 646.125, 417.375)
MARKERS = re.compile(
    b"|".join(
        [b"zebra", b"z\0e\0b\0r\0a"]
        + [rb"(?<![\d.])" + re.escape(str(number).encode()) + rb"(?!\d)" for number in CONSTANTS]
        + [b"0f" + struct.pack(">f", number).hex().encode() for number in CONSTANTS]  # As PTX spells them.
    ),
    re.IGNORECASE,
)
FIELDS = '{"zebra entry": f32[%d,4]}, 417.375, zebra_text="zebra argument"'


class Redaction(ExportTest):
    @classmethod
    def setUpClass(cls):
        cls.home = Path(cls.enterClassContext(tempfile.TemporaryDirectory())) / "zebra_user/zebra_project"
        cls.home.mkdir(parents=True)
        source = shutil.copy(Path(__file__).parent / "marked_model.py", cls.home / "zebra_source.py")
        subprocess.run([sys.executable, source], check=True)

    def formats(self):
        """From the command's own list, so that a new one cannot be left out."""
        listed = re.search(r"--format (\S+)", self.fusescope("export", "--help").stdout)[1].split("|")
        self.assertIn("bundle", listed)
        return [
            kind for kind in listed if kind not in ("svg", "dot") or (BUILD / "bin/fusescope-gui").exists()
        ]

    def markers_in(self, kind, *options):
        choices = {
            "reproducer": ["--group", 1],
            "svg": ["--open", "all"],
            "dot": ["--open", "all", "--plumbing"],
        }
        files = unpacked(self.export(kind, f"export.{kind}", *choices.get(kind, []), *options))
        return {
            (name, data[max(found.start() - 30, 0) : found.end() + 30])
            for name, data in files.items()
            for found in MARKERS.finditer(name.encode() + b" " + data)
            # A time in a trace could be any number.
            if kind not in ("chrome", "csv") and name != "trace.json" or not found[0][:1].isdigit()
        }

    def assert_redacted(self):
        with closing(sqlite3.connect(self.folder / SESSION)) as database, database:
            database.execute("INSERT INTO notes VALUES (1, 1, 1, 0, 0, 'My zebra')")
            database.execute("INSERT INTO warnings VALUES (1, 1, 'A zebra was dropped')")
            database.execute("INSERT INTO environment VALUES (1, 'zebra_key', 'a'), (1, 'host', 'zebra')")
            database.execute("UPDATE tracks SET name = 'zebra@zebra-host'")
        completed = self.report(SESSION)["outcome"] == "completed"
        for kind in (each for each in self.formats() if completed or each != "baseline"):
            with self.subTest(kind):
                self.assertTrue(self.markers_in(kind), "the search finds nothing even without --redact")
                self.assertEqual(self.markers_in(kind, "--redact"), set())

    def test_a_scripted_model_that_gives_a_wrong_answer(self):
        options = ["--method", "zebra_method", "--verify", "--strategy", "static:1,dynamic:2"]
        self.capture(self.home / "zebra_scripted.pt", FIELDS % 2, FIELDS % 3, runs=5, options=options)
        self.assertTrue(self.rows("SELECT * FROM mismatches"))
        self.assert_redacted()

    def test_one_that_raises(self):
        options = ["--method", "zebra_method"]
        self.capture(self.home / "zebra_scripted.pt", FIELDS % 2, FIELDS % 6, status=1, options=options)
        self.assertIn("a zebra in a message", self.said)
        self.assert_redacted()

    def test_a_traced_model_with_inputs_from_a_file(self):
        self.capture(
            self.home / "zebra_traced.pt", f"@{self.home}/zebra_batch.pt", runs=4, options=["--backward"]
        )
        self.assert_redacted()

    def test_a_frozen_model_with_inferred_inputs(self):
        self.capture(self.home / "zebra_frozen.pt")
        self.assert_redacted()
        self.assertIn("const_", self.column("SELECT cuda FROM fusion_groups")[0])
        self.assertIn("the same kernel as", self.python(self.export("reproducer", "repro.py"), status=1))

    def test_custom_operators_lose_their_names(self):
        self.capture("custom", "f32[2,4]", options=["--load-library", OPERATORS])
        self.assertIn(b"sample::twice", (self.folder / SESSION).read_bytes())
        for data in unpacked(self.export("bundle", "report.zip", "--redact")).values():
            self.assertNotRegex(data, b"sample::|::twice")

    def test_aliases_are_consistent_and_the_analysis_stands(self):
        options = ["--method", "zebra_method", "--verify"]
        before = self.capture(self.home / "zebra_scripted.pt", FIELDS % 2, FIELDS % 3, options=options)
        names = self.column("SELECT name FROM value_names")
        self.export("session", "redacted.fscope", "--redact")
        after = self.report("redacted.fscope")
        self.assertEqual(codes(after), codes(before))
        self.assertEqual(after["passes"], before["passes"])
        for group in before["groups"]:
            group["sources"] = [place.replace("zebra_source", "file2") for place in group["sources"]]
        self.assertEqual(after["groups"], before["groups"])

        def redacted(sql):
            return [row[0] for row in self.query("redacted.fscope", sql)]

        aliases = redacted("SELECT name FROM value_names")
        self.assertEqual(len(set(aliases)), len(names))
        pairs = {
            (name.split(".")[0], alias.split(".")[0]) for name, alias in zip(names, aliases, strict=True)
        }
        self.assertEqual(len(pairs), len(dict(pairs)))
        self.assertIn(dict(pairs)["zebra_layer"], redacted("SELECT name FROM modules"))
        self.assertIn("Linear", redacted("SELECT type FROM modules"))
        self.assertIn(
            f"float* t{dict(pairs)['zebra_parameter']}", redacted("SELECT cuda FROM fusion_groups")[0]
        )


class PublicWords(ExportTest):
    def redacted_names(self, kernels):
        events = [
            dict(
                ph="X",
                cat="kernel",
                name=name,
                pid=0,
                tid=7,
                ts=index * 10,
                dur=5,
                args=dict(device=0, stream=7),
            )
            for index, name in enumerate(kernels)
        ]
        (self.folder / "trace.json").write_text(json.dumps({"traceEvents": events}))
        self.export("session", "redacted.fscope", "--redact", session="trace.json")
        return [
            row[0] for row in self.query("redacted.fscope", "SELECT name FROM named_events ORDER BY start_ns")
        ]

    def test_a_private_word_goes_wherever_it_stands_in_a_kernels_name(self):
        private = [
            "gemv_zebra_int4",
            "cutlass_zebra_moe_gemm",
            "fmha_zebra_fwd",
            "sm90_zebra_attention",
            "ampere_sgemmZebra_128x64_nn",
            "void at::native::zebra_kernel<float>(float*)",
            "void at::native::vectorized_elementwise_kernel<4, zebra::Functor>(int)",
            "triton_poi_fused_add_zebraop_0",
            "fused_add_zebra",
            "ncclKernel_Zebra",
            "void zebra_kernel<918273>(int)",
        ]
        names = self.redacted_names(private)
        self.assertEqual([name for name in names if MARKERS.search(name.encode())], [])
        self.assertEqual(len(set(names)), len(private))

    def test_the_kernels_of_libraries_keep_their_names(self):
        public = [
            "ampere_sgemm_128x64_nn",
            "void at::native::vectorized_elementwise_kernel<4, at::native::CUDAFunctor_add<float>>(int)",
            "triton_poi_fused_add_mul_0",
        ]
        self.assertEqual(self.redacted_names(public), public)

    def test_a_module_named_in_digits_stays_only_as_a_position(self):
        import torch
        from torch import nn

        model = nn.Sequential(OrderedDict([("0", nn.Tanh()), ("918273", nn.Linear(4, 4))]))
        torch.jit.script(model.eval()).save(self.folder / "model.pt")
        self.capture(self.folder / "model.pt", "f32[2,4]")
        for data in unpacked(self.export("bundle", "report.zip", "--redact")).values():
            self.assertNotRegex(data, b"(?<![\\d.])918273")
        self.export("session", "redacted.fscope", "--redact")
        self.assertIn(("0",), self.query("redacted.fscope", "SELECT name FROM modules"))
