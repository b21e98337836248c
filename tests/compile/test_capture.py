"""Python models and exported programs, through `fusescope capture`."""

import shutil
import sqlite3
import unittest
import zipfile
from contextlib import closing

import models
import torch
from command import CompileTest, untimed

HAS_PREVIEW = bool(torch.version.cuda)


class CaptureTest(CompileTest):
    def setUp(self):
        super().setUp()
        shutil.copy(models.__file__, self.folder / "models.py")

    def capture(self, model, *options, status=0):
        self.result = self.fusescope("capture", model, "-o", "out.fscope", *options, status=status)
        return self.report("out.fscope")

    def column(self, sql):
        return [row[0] for row in self.query("out.fscope", sql)]


class Running(CaptureTest):
    def test_of_many_settled_calls_all_are_timed_and_some_have_a_timeline(self):
        options = "--inputs", "f32[2,128]", "--device", "cpu", "--backend", "eager", "--no-verify"
        report = self.capture("models.py:Net", *options, "--runs", 205)
        self.assertEqual([call["duration_ns"] > 0 for call in report["calls"]], [True] * 205)
        in_full = [*range(1, 12), 100, 200]
        self.assertEqual(self.column("SELECT id FROM calls WHERE NOT timeline_left_out"), in_full)
        self.assertEqual(self.column("SELECT DISTINCT call_id FROM events ORDER BY 1"), in_full)

    def test_cpu_kernels_are_timed_on_their_nodes_and_the_users_cache_is_left_alone(self):
        self.env["TORCHINDUCTOR_CACHE_DIR"] = self.env["TRITON_CACHE_DIR"] = str(self.folder / "cache")
        report = self.capture("models.py:Net(width=32)", "--device", "cpu", "--backward")
        self.assertEqual(
            (report["frontend"], report["warnings"], untimed(report["findings"])), ("compile", [], [])
        )
        self.assertEqual(report["calls"][0]["inputs"], "f32[8,32]")
        self.assertIn("Outputs and gradients", report["environment"]["verified"])
        self.assertEqual(
            [(plan["kind"], plan["source"]) for plan in report["plans"]],
            [("frame", "models.py:10"), ("backward", None)],
        )
        self.assertGreater(report["calls"][0]["compilation_ns"], 0)
        last = len(report["calls"])
        timed = self.query(
            "out.fscope",
            f"SELECT name, node_id FROM named_events WHERE call_id = {last} AND kind = 'op' AND name "
            "LIKE 'cpp%' AND duration_ns > 0 ORDER BY start_ns",
        )
        self.assertEqual(
            timed, self.query("out.fscope", "SELECT kernel, node_id FROM fusion_groups ORDER BY id")
        )
        products = (
            "SELECT (SELECT kind FROM node_versions v WHERE v.node_id = e.node_id) FROM named_events e "
            f"WHERE call_id = {last} AND kind = 'op' AND name IN ('aten::mm', 'aten::addmm')"
        )
        self.assertEqual(sorted(self.column(products)), ["aten::addmm"] * 2 + ["aten::mm"] * 3)
        self.assertTrue(all(group["sources"] for group in report["groups"]))
        self.assertEqual(self.column("SELECT name FROM modules WHERE parent_id = 1"), ["first", "head"])
        self.assertIn('extern "C"', self.fusescope("show", "out.fscope", "--kernel", 1).stdout)
        self.assert_refused("C++, which has no ptx", "show", "out.fscope", "--kernel", 1, "--as", "ptx")
        self.assertFalse((self.folder / "cache").exists())

        with closing(sqlite3.connect(self.folder / "out.fscope")) as database, database:
            database.execute(
                "UPDATE calls SET start_ns = start_ns - 40e9, passes_ns = passes_ns + 40e9 WHERE id = 1"
            )
        self.assertIn("slow-warmup", [each["code"] for each in self.report("out.fscope")["findings"]])

    @unittest.skipUnless(HAS_PREVIEW, "preview needs a PyTorch for CUDA")
    def test_an_exported_program_in_preview(self):
        torch.export.save(torch.export.export(models.Net(16), (torch.ones(4, 16),)), self.folder / "net.pt2")
        self.env.pop("FUSESCOPE_NVDISASM", None)
        report = self.capture("net.pt2", "--arch", "8.0")
        self.assertEqual(
            (report["frontend"], report["device"], report["warnings"]), ("export", "preview", [])
        )
        self.assertEqual(
            [group["ops"][-1] for group in report["groups"]], ["aten::native_layer_norm", "aten::_softmax"]
        )
        self.assertEqual(report["groups"][0]["sources"], ["models.py:11", "models.py:12"])
        self.assertIn("LayerNorm", self.column("SELECT type FROM modules"))
        for form, sign in {
            "source": "@triton.jit",
            "ttir": "tt.func",
            "ttgir": "#ttg.",
            "ptx": ".target sm_80",
            "sass": "EXIT",
        }.items():
            self.assertIn(sign, self.fusescope("show", "out.fscope", "--kernel", 1, "--as", form).stdout)
        self.assertGreater(min(self.column("SELECT registers FROM kernel_builds")), 7)
        self.assertIn("aten::layer_norm", self.fusescope("show", "out.fscope", "--pass", "dynamo").stdout)

    @unittest.skipUnless(HAS_PREVIEW, "preview needs a PyTorch for CUDA")
    def test_triton_kernels_without_a_disassembler_have_all_but_their_sass(self):
        self.env["FUSESCOPE_NVDISASM"] = "none"
        self.capture("models.py:Net", "--no-verify")
        kernel = "show", "out.fscope", "--kernel", 1, "--as"
        self.assertIn(".target sm_", self.fusescope(*kernel, "ptx").stdout)
        self.assertGreater(min(self.column("SELECT registers FROM kernel_builds")), 7)
        self.assert_refused("no SASS", *kernel, "sass")

    def test_the_same_python_as_torchscript(self):
        report = self.capture("models.py:Net", "--frontend", "script", "--no-verify")
        self.assertEqual((report["name"], report["frontend"]), ("models.py:Net", "torchscript"))
        self.assertEqual(report["groups"][0]["ops"], ["aten::relu", "aten::add"])

    def test_a_file_that_imports_from_its_package(self):
        (self.folder / "top/my-nets").mkdir(parents=True)
        self.write("top/config.py", "WIDTH = 8")
        self.write("top/my-nets/sizes.py", "from ..config import WIDTH")
        source = "import torch\nfrom {} import WIDTH\nnet = torch.nn.Linear(WIDTH, 2)\n"
        for file, module in (
            ("my-nets/net.py", "..config"),
            ("net.py", ".config"),
            ("my-nets/net.py", ".sizes"),
            ("net.py", "top.config"),
        ):
            self.write(f"top/{file}", source.format(module))
            report = self.capture(f"top/{file}:net", "--backend", "eager", "--runs", 1, "--no-verify")
            self.assertEqual(report["calls"][0]["inputs"], "f32[8,8]")
            if module == ".config":
                self.write("top/__init__.py", "")
                self.write("top/my-nets/__init__.py", "")


class Mismatches(CaptureTest):
    def blamed(self, source, *options):
        self.write("wrong.py", source)
        report = self.capture(
            "wrong.py:model", "--inputs", "f32[8,8]", "--device", "cpu", "--runs", 1, *options
        )
        [finding] = untimed(report["findings"])
        return finding

    def test_a_kernel(self):
        finding = self.blamed("""
            import torch
            from torch._inductor import lowering
            lowering.register_lowering(torch.ops.aten.cos.default)(lowering.make_pointwise(lowering.ops.sin))
            def model(x):
                y = (x @ x).relu()
                return (y @ x).cos()
            """)
        self.assertEqual(
            (finding["code"], finding["title"], finding["source"]),
            ("output-mismatch", "The answer changes in Inductor", "wrong.py:6"),
        )
        self.assertIn("group 2 (cpp_fused_cos", finding["message"])
        self.fusescope("export", "out.fscope", "--format", "reproducer", "-o", "repro.py")
        self.assertIn("MISMATCH", self.python("repro.py", "wrong.py", status=1).stdout)
        (self.folder / "wrong.py").write_text(
            (self.folder / "wrong.py")
            .read_text()
            .replace("(y @ x).cos()", "torch.compiler.disable(torch.cos)(y @ x)")
        )
        self.python("repro.py", "wrong.py")

    @unittest.skipUnless(hasattr(torch.backends, "fp32_precision"), "This PyTorch has one precision for all.")
    def test_a_model_that_sets_a_backends_precision_is_checked_as_it_was_compiled(self):
        source = """
            import torch
            torch.backends.cuda.matmul.fp32_precision = "tf32"
            torch.backends.cudnn.conv.fp32_precision = "ieee"
            torch._dynamo.config.error_on_recompile = True
            def model(x):
                return x + int(torch.compiler.is_compiling())
            """
        self.assertEqual(self.blamed(source, "--backend", "eager")["title"], "The answer changes in Dynamo")

    def test_dynamo(self):
        source = "import torch\ndef model(x):\n    return x + int(torch.compiler.is_compiling())\n"
        self.assertEqual(self.blamed(source, "--backend", "eager")["title"], "The answer changes in Dynamo")

    def test_aotautograd(self):
        source = """
            import torch
            @torch.library.custom_op("wrong::double", mutates_args=())
            def double(x: torch.Tensor) -> None:
                x.numpy()[:] *= 2
            double.register_fake(lambda x: None)
            def model(x):
                y = x + 1
                double(y)
                return y
            """
        self.assertEqual(
            self.blamed(source, "--backend", "aot_eager")["title"], "The answer changes in AOTAutograd"
        )


class Failing(CaptureTest):
    def test_a_model_that_does_not_import(self):
        self.write("bad.py", "import torch\nimport no_such_package\n")
        report = self.capture("bad.py", status=1)
        self.assertRegex(report["error"], r"(?s)No module named 'no_such_package'.*bad.py\", line 2")

    def test_a_call_that_raises_keeps_the_ones_before(self):
        report = self.capture(
            "models.py:fails_on_small",
            "--inputs",
            "f32[16]",
            "--inputs",
            "f32[4]",
            "--runs",
            1,
            "--backend",
            "eager",
            status=1,
        )
        self.assertEqual([bool(call["error"]) for call in report["calls"]], [False, True])
        self.assertRegex(report["error"], r"(?s)Call 2 raised.*y.view\(8, 2\)")

    def test_a_crash_keeps_the_plans(self):
        self.write("crash.py", "import os\ndef model(x):\n    y = x.sin()\n    os.abort()\n")
        report = self.capture("crash.py", "--inputs", "f32[4]", "--backend", "eager", status=1)
        self.assertEqual(
            (report["outcome"], report["plans"][0]["kind"], report["calls"][0]["error"]),
            ("crashed", "frame", "It did not return."),
        )

    def test_a_private_name_that_moved_costs_one_feature(self):
        self.write(
            "moved.py",
            """
            import torch._dynamo.guards
            del torch._dynamo.guards.get_guard_fail_reason
            def model(x):
                return x.sin()
            """,
        )
        report = self.capture("moved.py", "--inputs", "f32[4]", "--backend", "eager")
        self.assertEqual(len(report["plans"]), 1)
        self.assertRegex(report["warnings"][0], "Failed guards could not be recorded.*get_guard_fail_reason")

    def test_refusals_name_the_cause(self):
        def refused(words, *arguments):
            self.assertIn(words, self.fusescope("capture", *arguments, "-o", "out.fscope", status=2).stderr)
            self.assertFalse((self.folder / "out.fscope").exists())

        with zipfile.ZipFile(self.folder / "aoti.pt2", "w") as package:
            package.writestr("m/archive_format", "pt2")
            package.writestr("m/data/aotinductor/model/a.so", "")
        with zipfile.ZipFile(self.folder / "script.pt", "w") as package:
            package.writestr("m/code/__torch__.py", "")
        refused("AOTInductor compiled", "aoti.pt2")
        refused("--strategy is for TorchScript", "models.py:Net", "--strategy", "dynamic:2")
        refused("--mode is for torch.compile", "script.pt", "--mode", "reduce-overhead")
        refused("--frontend compile needs the model's Python", "script.pt", "--frontend", "compile")
        refused("missing.py does not exist", "missing.py:Net")
        refused("models.py:NAME: Net, Broken, Mixed, mutating, fails_on_small", "models.py")
        refused("has no module no_such", "no_such.models:net")
