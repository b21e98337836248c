"""What goes to the GPU, what stays on the host, and what is said of a model that cannot move."""

import subprocess
import sys
import zipfile

import numpy as np
import torch
from capture.captured import MODELS, SESSION, codes
from standin import PROBES, StandInTest
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence, pack_padded_sequence, pad_packed_sequence


class Packs(nn.Module):
    def forward(self, steps: Tensor, lengths: Tensor) -> Tensor:
        return torch.tanh(pack_padded_sequence(steps, lengths, enforce_sorted=False).data * 2.0)

    @torch.jit.export
    def keyed(self, batch: dict[str, Tensor]) -> Tensor:
        return pack_padded_sequence(batch["steps"], batch["lengths"] + 1, enforce_sorted=False).data

    @torch.jit.export
    def moves(self, steps: Tensor, lengths: Tensor) -> Tensor:
        return pack_padded_sequence(steps * lengths.view(1, -1, 1), lengths.cpu(), enforce_sorted=False).data

    @torch.jit.export
    def unpacks(self, packed: PackedSequence) -> Tensor:
        return pad_packed_sequence(packed)[0]

    @torch.jit.export
    def where(self, x: Tensor, y: Tensor) -> Tensor:
        assert x.is_cuda and not y.is_cuda
        return x


class Ones(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x * torch.ones(x.size(1)).cumsum(0)


class OnCpu(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return torch.ops.gpu_check.on_cpu(x)


class OnGpu(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return torch.ops.gpu_check.on_gpu(x)


class Spikes(nn.Module):
    def forward(self, x: Tensor) -> int:
        """A small input leaves nearly all the memory in PyTorch's cache."""
        return x.new_empty(250_000_000 if x.numel() < 100 else 0).numel()


class HostInputs(StandInTest):
    def inputs_used(self, model, method, *spec):
        return self.capture(model, *spec, runs=1, options=["--method", method])["calls"][0]["inputs"]

    def test_lengths_stay_on_the_host_asked_or_not(self):
        model = self.save(Packs())
        np.save(self.folder / "lengths.npy", np.array([3, 1, 2]))
        for method, given, used in [
            ("forward", "f32[5,3,8], i64[3]:1..6:cpu", "f32[5,3,8], i64[3]:1..6:cpu"),
            ("forward", "f32[5,3,8], i64[3]:1..6", "f32[5,3,8], i64[3]:1..6:cpu"),
            ("forward", "f32[5,3,8], @lengths.npy", "f32[5,3,8], @lengths.npy:cpu"),
            (
                "keyed",
                "{steps: f32[5,3,8], lengths: i64[3]:0..5}",
                '{"steps": f32[5,3,8], "lengths": i64[3]:0..5:cpu}',
            ),
            ("unpacks", "((f32[4,8], i64[2]:2..3, None, None),)", "(f32[4,8], i64[2]:2..3:cpu, None, None)"),
            ("moves", "f32[5,3,8], i64[3]:1..6", "f32[5,3,8], i64[3]:1..6"),
            ("where", "f32[2], f32[2]:cpu", "f32[2], f32[2]:cpu"),
            ("where", "@lengths.npy, @lengths.npy:cpu", "@lengths.npy, @lengths.npy:cpu"),
        ]:
            with self.subTest(given):
                self.assertEqual(self.inputs_used(model, method, given), used)
        self.assertEqual(self.inputs_used(model, "forward"), "f32[8,128], i64[128]:8..9:cpu")

    def test_the_reproducer_keeps_them_there(self):
        self.capture(self.save(Packs()), "f32[5,3,8], i64[3]:5..6")
        self.fusescope("export", SESSION, "--format", "bundle", "--with-model", "-o", "bug.zip")
        with zipfile.ZipFile(self.folder / "bug.zip") as bundle:
            bundle.extractall(self.folder / "bug")
        [script] = (self.folder / "bug").rglob("repro.py")
        result = subprocess.run([*self.wrapper, sys.executable, script], capture_output=True, text=True)
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
        self.assertIn("on the GPU", result.stdout)


class CannotMove(StandInTest):
    def test_a_flatbuffer_can(self):
        self.assertGreater(self.capture("flatbuffer.ptl", "f32[1,3,8,8]")["gpu"]["kernels"], 0)

    def test_packed_weights_are_named_and_auto_falls_back(self):
        quantized = torch.jit.load(MODELS / "quantized.pt")
        torch.jit.freeze(quantized).save(self.folder / "frozen.pt")
        for path in (MODELS / "quantized.pt", self.folder / "frozen.pt"):
            self.assert_refused("quantized::linear_dynamic runs only on the CPU", *self.arguments(path))
        report = self.capture("quantized", options=["--device", "auto", "--verify"])
        self.assertEqual((report["device"], report["outcome"]), ("preview", "completed"))
        self.assertIn("The GPU was not used: quantized::linear_dynamic", report["warnings"][0])
        self.assertIn(
            "Using --device preview, with the model on the CPU: quantized::linear_dynamic", self.said
        )

    def test_an_operator_for_one_device(self):
        torch.ops.load_library(PROBES)
        on_cpu, library = self.save(OnCpu()), ["--load-library", PROBES]
        self.capture(on_cpu, status=1, options=library)
        self.assertIn("gpu_check::on_cpu has no kernel for the CUDA backend.\n", self.said)
        self.assertEqual(self.capture(on_cpu, options=[*library, "--device", "auto"])["device"], "preview")
        report = self.capture(self.save(OnGpu()), options=[*library, "--device", "auto"])
        self.assertEqual((report["device"], report["calls"][0]["inputs"]), ("cuda", "f32[8,128]"))

    def test_a_baked_device_is_named_with_or_without_inputs(self):
        for inputs in ([], ["f32[2,4]"]):
            finding = self.capture("add_ramp", *inputs, status=1)["findings"][0]
            self.assertEqual(finding["code"], "baked-device")
            self.assertRegex(finding["message"], r"aten::arange at cases.py:\d+ makes a tensor on the CPU")
            self.assertIn(finding["title"], self.said)
            self.assertNotIn("needs a spec", self.said)

    def test_a_factory_without_a_device_is_named(self):
        finding = self.capture(self.save(Ones()), status=1)["findings"][0]
        self.assertRegex(finding["message"], "^aten::ones at .* so aten::mul at ")
        self.assertIn("device=x.device", finding["advice"])

    def test_an_input_on_the_host_is_not_blamed_on_the_model(self):
        self.assertNotIn("baked-device", codes(self.capture("mlp", "f32[2,4]:cpu", status=1)))


class Memory(StandInTest):
    def test_cached_blocks_count_as_free(self):
        self.env["STANDIN_MEBIBYTES"] = "256"
        model = self.save(Spikes())
        self.assertEqual(len(self.capture(model, "u8[8]", "u8[50000000]:zeros", runs=1)["calls"]), 2)
        self.assert_refused("of memory, and", *self.arguments(model, "u8[300000000]"))
