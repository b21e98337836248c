"""Preview's guards, groups and source are those of PyTorch's CUDA backend."""

import torch
from capture.captured import SESSION
from gpu_check import compare
from gpu_check.session import Session
from standin import StandInTest
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention
from torch.nn.utils.rnn import pack_padded_sequence


class Layouts(nn.Module):
    def forward(self, x: Tensor) -> list[Tensor]:
        """The GPU has a fused kernel for the first attention only."""
        odd, doubled = x[..., :5], x.double()
        results = [
            scaled_dot_product_attention(x, x, x),
            scaled_dot_product_attention(odd, odd, odd),
            scaled_dot_product_attention(doubled, doubled, doubled),
            torch.group_norm(x.contiguous(memory_format=torch.channels_last), 2),
        ]
        first, second, third, fourth = results
        return [
            (first * 2.0).tanh().cumsum(0),
            (second * 2.0).tanh().cumsum(0),
            (third * 2.0).tanh().cumsum(0),
            (fourth * 2.0).tanh().cumsum(0),
        ]

    @torch.jit.export
    def attends(self, x: Tensor, mask: Tensor | None = None) -> Tensor:
        return torch.tanh(scaled_dot_product_attention(x, x, x, mask) * 2.0)


class HostArithmetic(nn.Module):
    def forward(self, steps: Tensor, lengths: Tensor) -> Tensor:
        packed = pack_padded_sequence(torch.tanh(steps * 2.0), lengths * 2 - 1)
        return (packed.data * 2.0).sin() * (packed.batch_sizes * 2 + 1).sum()


class SamePlan(StandInTest):
    def assert_same(self, model, *inputs, runs=3, options=()):
        self.capture(model, *inputs, runs=runs, options=[*options, "--device", "preview"])
        preview = (self.folder / SESSION).rename(self.folder / "preview.fscope")
        report = self.capture(model, *inputs, runs=runs, options=options)
        measured = Session(self.folder / SESSION)
        self.assertTrue(measured.guards())
        compare.same_plan(measured, Session(preview))
        failures = [
            [call["guard_failures"] for call in each["calls"]] for each in (report, self.report(preview))
        ]
        self.assertEqual(*failures)
        self.assertEqual(Session(preview).warnings(), [])

    def test_bailouts(self):
        self.assert_same("gate", "f32[4,8]", "f32[5,8]", options=["--executor", "bailout"])

    def test_ops_whose_strides_differ_between_devices(self):
        model = self.save(Layouts())
        self.assert_same(model, "f32[2,4,16,8]")
        self.assert_same(model, "f32[1,4,16,8]:grad", runs=5, options=["--method", "attends", "--backward"])
        self.assert_same(model, "f16[2,4,16,8]", options=["--method", "attends"])

    def test_strides_that_depend_on_the_gpu_are_unknown_only_on_the_cpu(self):
        model, inputs, options = self.save(Layouts()), "f16[2,4,16,8], f16[16,16]", ["--method", "attends"]
        self.assert_same(model, inputs, options=options)
        self.preview_on_cpu()
        warnings = self.capture(model, inputs, options=[*options, "--device", "preview"])["warnings"]
        self.assertIn("cannot know the strides", "".join(warnings))

    def test_arithmetic_on_host_inputs_is_not_fused(self):
        self.assert_same(self.save(HostArithmetic()), "f32[5,3,8], i64[3]:2..3", "f32[6,4,8], i64[4]:2..3")
