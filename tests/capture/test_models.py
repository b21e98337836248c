"""Models from elsewhere, and inputs that nobody typed."""

import shutil
import unittest

import numpy
import torch
from captured import MODELS, OPERATORS, CaptureTest, short


class InferredInputsTest(CaptureTest):
    def assert_chooses(self, model, spec, reason, **more):
        report = self.capture(model, runs=2, **more)
        self.assertEqual(report["calls"][-1]["inputs"], spec)
        self.assertIn(reason, report["environment"]["inputs_chosen"])
        self.assertIn(reason, self.said)

    def test_bundled_values(self):
        self.assert_chooses("bundled", "@bundled/0", "bundled with the model")

    def test_traced_containers_and_strides(self):
        self.assert_chooses(
            "traced_fields", '{"image": f32[2,6,9,9]:channels_last, "stats": f32[3,11]}', "traced with"
        )

    def test_dictionary_keys_channels_and_widths(self):
        self.assert_chooses(
            "fields", '{"image": f32[1,6,32,32], "stats": f32[8,11]}', 'reads "image", "stats"'
        )

    def test_vocabulary_and_mask(self):
        self.assert_chooses("tagger", "i64[1,128]:0..7, i64[1,128]:ones", "embedding of 7 rows")

    def test_quantized_weights(self):
        self.assert_chooses("quantized", "f32[8,12]", "width 12")

    @unittest.skipUnless(torch._C._is_xnnpack_enabled(), "needs a PyTorch with XNNPACK")
    def test_packed_mobile_weights(self):
        from torch.utils.mobile_optimizer import optimize_for_mobile

        path = self.folder / "mobile.ptl"
        optimize_for_mobile(torch.jit.script(torch.nn.Linear(300, 8).eval()))._save_for_lite_interpreter(
            str(path)
        )
        self.assert_chooses(path, "f32[8,300]", "width 300")

    def test_frozen_weights(self):
        self.assert_chooses("frozen", "f32[1,3,224,224]", "3 channels")

    def test_through_a_fork(self):
        self.assert_chooses("forked", "f32[8,4]", "width 4")

    def test_every_type(self):
        self.assert_chooses(
            "every_type", '(f32[8,128], f32[8,128]), 1, [1], "text", "cuda"', "its type alone"
        )

    def test_trials_leave_state_and_executor_alone(self):
        report = self.capture("counter", runs=4, status=1)
        self.assertEqual([call["error"] is None for call in report["calls"]], [True, True, True, False])
        self.assertEqual(self.column("SELECT profiled FROM calls"), [1, 0, 0, 0])

    def test_no_guess_works(self):
        self.assert_refused("forward(x: Tensor) needs a spec for x", *self.arguments("asserts"))


class SavedValuesTest(CaptureTest):
    def test_npy_of_unsigned_types(self):
        for dtype in ("<u2", ">u4", "<u8"):
            numpy.save(self.folder / f"{dtype[1:]}.npy", numpy.arange(6).astype(dtype))
        self.assertEqual(len(self.capture("expects", "@u2.npy", "@u4.npy", "@u8.npy", runs=1)["calls"]), 3)

    def test_npy_as_numpy_writes_it(self):
        values = numpy.arange(24).reshape(2, 3, 4)
        arrays = [
            values.astype("f4"),
            values.astype(">f8"),
            numpy.asfortranarray(values),
            values.astype("u1"),
        ]
        for index, array in enumerate(arrays):
            numpy.save(self.folder / f"{index}.npy", array)
        torch.save(torch.arange(6.0).view(3, 2), self.folder / "my batch.pt")
        report = self.capture("expects", "@0.npy", "@1.npy", "@2.npy", "@3.npy", '@"my batch.pt"', runs=1)
        self.assertEqual(len(report["calls"]), 5)

    def test_containers_from_torch_save(self):
        torch.save({"image": torch.ones(1, 6, 5, 5), "stats": torch.ones(11)}, self.folder / "batch.pt")
        self.assertEqual(self.capture("fields", "@batch.pt", runs=1)["outcome"], "completed")

    def test_unusable_values(self):
        numpy.save(self.folder / "words.npy", numpy.array(["a"]))
        numpy.save(self.folder / "whole.npy", numpy.ones(100))
        (self.folder / "cut.npy").write_bytes((self.folder / "whole.npy").read_bytes()[:-8])
        torch.save({"x": torch.ones(1)}, self.folder / "dict.pt")
        for name, words in [
            ("none.npy", "no such file"),
            ("words.npy", "NumPy type"),
            ("cut.npy", "shorter than its shape"),
            ("dict.pt", "takes Tensor here"),
        ]:
            self.assert_refused(words, *self.arguments("expects", f"@{name}"))

    def test_values_follow_the_seed(self):
        def first_call_with_a_one(seed):
            return len(
                self.capture("expects", "i64[1]:0..2", runs=60, status=1, options=["--seed", seed])["calls"]
            )

        calls = [first_call_with_a_one(seed) for seed in (0, 0, 10, 20, 30)]
        self.assertEqual(calls[0], calls[1])
        self.assertGreater(len(set(calls)), 1)


class ElsewhereTest(CaptureTest):
    def assert_fuses(self, model, *groups, **more):
        report = self.capture(model, runs=2, **more)
        self.assertEqual([short(group["ops"]) for group in report["groups"]], list(groups))
        return report

    def test_saved_on_a_gpu(self):
        with self.assertRaises((RuntimeError, NotImplementedError)):
            torch.jit.load(
                MODELS / "from_gpu.pt", map_location=None if not torch.cuda.is_available() else "cuda:99"
            )
        self.assert_fuses("from_gpu", "mul+sigmoid+mul+add")

    def test_saved_by_an_older_pytorch(self):
        self.assertEqual(self.capture("old", "f32[2,4]")["outcome"], "completed")
        self.assertEqual(
            self.column("SELECT DISTINCT kind FROM sources WHERE path LIKE 'code/%'"), ["serialized"]
        )

    def test_traced_where_its_source_is_not(self):
        report = self.capture("traced_elsewhere", "f32[2,4]", "f32[3,4]", runs=1)
        self.assertIn("gone.py:3", self.fusescope("show", "out.fscope", "--pass", "Inlined").stdout)
        [group] = self.column("SELECT node_id FROM fusion_groups")
        self.assertIn("torch.tanh(x)", self.line_of(group))
        self.assertIn("gone.py:3", [finding["source"] for finding in report["findings"]])

    def test_lite_interpreter_files(self):
        for name in ("lite.ptl", "flatbuffer.ptl"):
            self.assert_fuses(name, "relu+mul+sigmoid+mul+add")

    def test_any_name(self):
        path = self.folder / "mes modèles" / "网络 v2.onnx"
        path.parent.mkdir()
        shutil.copy(MODELS / "mlp.pt", path)
        self.assertEqual(self.assert_fuses(path, "mul+sigmoid+mul+add")["name"], path.name)

    def test_no_forward(self):
        self.assert_fuses("no_forward", "tanh+mul", options=["--method", "encode"])
        self.assertIn(self.capture("no_forward")["environment"]["method"], ("encode", "decode"))
        self.assert_refused(
            "Give --method one of:", *self.arguments("no_forward", options=["--method", "run"])
        )

    def test_custom_operators(self):
        self.assert_refused("sample::twice. Name the library", *self.arguments("custom"))
        self.capture("custom", options=["--load-library", OPERATORS])
        self.assertEqual(self.column("SELECT count FROM op_times WHERE name = 'sample::twice'"), [3])
        self.assert_refused(
            "could not be loaded", *self.arguments("custom", options=["--load-library", MODELS / "mlp.pt"])
        )

    def test_saved_after_optimize_for_inference(self):
        self.assert_refused("optimize_for_inference", *self.arguments("mkldnn"))


class GradientsTest(CaptureTest):
    verifies = True

    def test_a_model_that_takes_gradients_gets_grad_mode(self):
        report = self.capture("forces", "f32[5,3]")
        self.assertIn("takes gradients itself", report["environment"]["grad_mode"])
        self.assertEqual((report["warnings"], self.rows("SELECT * FROM mismatches")), ([], []))
        self.assertNotIn("grad_mode", self.capture("mlp", "f32[2,4]")["environment"])

    def test_backward_runs_from_complex_outputs(self):
        report = self.capture("spectrum", "f32[4,16]", options=["--backward"])
        self.assertIn("Outputs and gradients", report["environment"]["verified"])
        self.assertIn("FftR2CBackward0", self.column("SELECT text FROM names"))
