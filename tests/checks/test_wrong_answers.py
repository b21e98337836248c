"""What a capture's check finds, on which line, and whether its advice works."""

import unittest

import torch
from command import IS_2_11, CompileTest, untimed

HAS_PREVIEW = bool(torch.version.cuda)
BROKEN = """
    import torch
    from torch import nn
    @torch._dynamo.register_backend
    def broken(graph, _):
        for node in graph.graph.nodes:
            node.target = torch.cos if node.target is torch.tanh else node.target
        graph.recompile()
        return graph.forward
    """
# Inductor's own lowering, made wrong, stands for a fault of its code generation.
WRONG_KERNEL = """
    import torch
    from torch import nn
    from torch._inductor import lowering
    lowering.register_lowering(torch.ops.aten.cos.default)(lowering.make_pointwise(lowering.ops.sin))
    """


class AnswerTest(CompileTest):
    def capture(self, source, *options, inputs="f32[4,8]", device="cpu", status=0):
        self.write("wrong.py", source)
        arguments = "--inputs", inputs, "--device", device, "--runs", 1, *options
        self.fusescope("capture", "wrong.py:model", "-o", "out.fscope", *arguments, status=status)
        self.last = self.report("out.fscope")
        return [
            each
            for each in untimed(self.last["findings"])
            if each["code"] not in ("graph-break", "not-warmed-up", "unprofiled-branch")
        ]

    def marked(self, mark="# here"):
        lines = (self.folder / "wrong.py").read_text().splitlines()
        return f"wrong.py:{next(at for at, line in enumerate(lines, 1) if line.endswith(mark))}"

    def assert_blamed(self, finding, *words, code="output-mismatch"):
        self.assertEqual((finding["code"], finding["source"]), (code, self.marked()), finding["message"])
        for word in words:
            self.assertIn(word, f"{finding['title']} {finding['message']} {finding['advice']}")


class WhatIsCompared(AnswerTest):
    def test_everything_that_a_call_leaves_behind(self):
        for name, body in {
            "output": "return y.masked_fill(torch.arange(8) == 7, -1e9)",
            "input x": "x.copy_(y)",
            "table": "table.copy_(y); return x + 1",
            "output[1]": "return 1, y.numpy()",
            "output.value": "return Result(y)",
        }.items():
            source = f"""
    table = torch.zeros(4, 8)
    class Result:
        def __init__(self, value):
            self.value = value
    def model(x):
        y = torch.tanh(x.sin())  # here
        {body}
    """
            with self.subTest(name):
                [finding] = self.capture(BROKEN + source, "--backend", "broken")
                self.assert_blamed(finding, f"call 1, {name} is not", "torch::tanh")

    def test_a_buffer_and_the_model_is_left_as_it_was(self):
        source = """
    class model(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("cache", torch.zeros(4, 8))
            self.seen = []
        def forward(self, x):
            self.seen.append(x)
            result = self.cache + x * len(self.seen)
            self.cache.add_(torch.tanh(x))  # here
            return result
    """
        [finding] = self.capture(BROKEN + source, "--backend", "broken")
        self.assert_blamed(finding, "self.cache is not")
        self.assertEqual(
            (self.capture(BROKEN + source, "--backend", "eager"), self.last["warnings"]), ([], [])
        )

    def test_a_dtype(self):
        source = """
    def model(x):
        return x.sin().to(torch.float64 if torch.compiler.is_compiling() else torch.float32)  # here
    """
        [finding] = self.capture(BROKEN + source, "--backend", "eager")
        self.assert_blamed(finding, "in Dynamo", "It is float64[4, 8], and the eager one float32[4, 8]")

    def test_results_that_say_nothing_get_better_inputs(self):
        nan = "\n    def model(x):\n        return torch.tanh(x) * x.log().sum()  # here\n"
        zero = """
    class model(nn.Linear):
        def __init__(self):
            super().__init__(8, 8, bias=False)
            nn.init.zeros_(self.weight)
        def forward(self, x):
            return super().forward(torch.tanh(x))  # here
    """
        for source, blank, how in (nan, "all NaN", "positive inputs"), (zero, "all zeros", "random values"):
            [finding] = self.capture(BROKEN + source, "--backend", "broken")
            self.assert_blamed(finding, f"only with {how}")
            self.assertRegex(self.last["warnings"][0], f"{blank}, so their agreeing says nothing")

    def test_a_branch_that_starts_as_zeros_is_checked_too(self):
        source = """
    class model(nn.Module):
        def __init__(self):
            super().__init__()
            self.up = nn.Parameter(torch.zeros(8, 8))
        def forward(self, x):
            return x + torch.tanh(x) @ self.up  # here
    """
        self.assert_blamed(self.capture(BROKEN + source, "--backend", "broken")[0])

    def test_what_could_show_nothing_is_not_called_checked(self):
        for frontend in "compile", "script":
            options = ["--backend", "eager"] if frontend == "compile" else ["--frontend", frontend]
            self.assertEqual(self.capture("def model(x):\n    return x.sin() * 0\n", *options), [])
            self.assertNotIn("verified", self.last["environment"])
            self.assertIn("all zeros", self.last["warnings"][0])
            self.assertIn("Results were not checked", self.fusescope("report", "out.fscope").stdout)

    def test_a_gradient_behind_a_softmax(self):
        source = """
    import torch
    class Halved(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            return x * 1
        @staticmethod
        def backward(context, gradient):
            return gradient / 2 if torch.compiler.is_compiling() else gradient
    def model(x):
        return Halved.apply(x).softmax(-1)  # here
    """
        [finding] = self.capture(source, "--backend", "aot_eager", "--backward")
        self.assert_blamed(finding, "the gradient of input x", code="gradient-mismatch")

    def test_rounding_at_a_threshold_is_no_finding(self):
        source = """
    import torch
    @torch._dynamo.register_backend
    def last_bit(graph, _):
        for node in graph.graph.nodes:
            node.target = (lambda x: x.exp() * (1 + 2**-23)) if node.target is torch.exp else node.target
        graph.recompile()
        return graph.forward
    def model(x):
        return (torch.exp(x * 0) > 1) + x
    """
        self.assertEqual(self.capture(source, "--backend", "last_bit"), [])
        self.assertIn("Rounding alone moves output", self.last["warnings"][0])

    def test_a_wrong_or_unchecked_variant_does_not_win(self):
        source = """
    @torch._dynamo.register_backend
    def lazy(graph, _):
        return lambda x: (x.masked_fill(torch.arange(300) == 7, -1e9) * factor,)
    factor = 1
    def model(x):
        return (x @ x @ x @ x).masked_fill(torch.arange(300) == 7, -1e9) * factor
    """
        for factor, words in (1, "changes the answer"), (0, "could not be checked"):
            self.write("wrong.py", BROKEN + source.replace("factor = 1", f"factor = {factor}"))
            options = "--variants", "backend:lazy", "--device", "cpu", "--inputs", "f32[300,300]"
            self.fusescope("compare", "wrong.py:model", *options, "-o", "out.fscope")
            comparison = self.report("out.fscope")["comparison"]
            self.assertIsNone(comparison["winner"])
            if factor or comparison["variants"][1]["verdict"] == "faster":
                self.assertIn(words, comparison["conclusion"])


class Culprits(AnswerTest):
    def test_the_op_inside_a_kernel_and_in_preview_how_many_ran(self):
        source = """
    def model(x):
        y = (x.exp() @ x.T).relu()
        y = y.sigmoid() + 1
        y = y.cos()  # here
        return y * 2
    """
        for device in ["cpu", "preview"][: 1 + HAS_PREVIEW]:
            [finding] = self.capture(WRONG_KERNEL + source, device=device)
            self.assert_blamed(
                finding, "aten::cos", "group 2 (cpp_" if device == "cpu" else "group 2 (triton_"
            )
        if HAS_PREVIEW:
            self.assertIn("2 of 2 Triton kernels run on the CPU", self.last["environment"]["verified"])

    def test_a_gradients_kernel(self):
        source = (
            "\n    def model(x):\n        y = x.exp()\n        y = y.sin()  # here\n        return y * y\n"
        )
        [finding] = self.capture(WRONG_KERNEL + source, "--backward")
        self.assert_blamed(finding, "aten::cos", "group 2", code="gradient-mismatch")

    def test_dropout_gets_the_same_numbers_on_both_sides(self):
        source = """
    def model(x):
        y = nn.functional.dropout(x.T.exp(), 0.3) + torch.randn_like(x.T)
        y = y.{}()  # here
        return nn.functional.dropout(y, 0.3)
    """
        device = "preview" if HAS_PREVIEW else "cpu"
        self.assertEqual(self.capture(WRONG_KERNEL + source.format("tanh"), "--backward", device=device), [])
        self.assertIn("random numbers", self.last["environment"]["verified"])
        self.assertEqual(self.last["warnings"], [])
        [finding] = self.capture(WRONG_KERNEL + source.format("cos"), "--backward", device=device)
        self.assert_blamed(finding, "in Inductor", "group 1")

    def test_a_pass_and_the_first_nan_and_the_advice_works(self):
        source = """
    import torch
    def model(x):
        h = torch.nn.functional.gelu(x @ x.T)
        rest = h - h.to(torch.bfloat16).float()  # here
        return rest / rest.norm(dim=-1, keepdim=True)  # NaN
    """
        mismatch, nan = self.capture(source)
        self.assert_blamed(mismatch, "in Inductor", "emulate_precision_casts = True")
        self.assertIn("The pass pattern_matcher" if IS_2_11 else "group 1", mismatch["message"])
        self.assertEqual((nan["code"], nan["source"]), ("non-finite", self.marked("# NaN")))
        self.assertIn("group 1", nan["title"])
        apart = source.replace("h.to(torch.bfloat16)", "torch.compiler.disable(lambda: h.bfloat16())()")
        self.assertEqual(self.capture(apart), [])
        settings = """import torch, torch._inductor.config as config
    config.emulate_precision_casts, config.pattern_matcher = True, False"""
        if HAS_PREVIEW:
            self.assertEqual(self.capture(source.replace("import torch", settings), device="preview"), [])

    @unittest.skipUnless(IS_2_11, "These are faults of PyTorch 2.11.")
    def test_real_faults_of_inductors(self):
        written = """
    def model(previous, current):
        previous[0:, :] = current[0:, :]  # here
        current.mul_(0.5)
        return current + 1
    """
        [finding] = self.capture(written, inputs="f32[3,5], f32[3,5]")
        self.assert_blamed(finding, "input previous is not", "The pass remove_noop_ops")
        gradient = """
    import torch
    def model(grid, line):
        merged = torch.diagonal_scatter(grid, line * 2)  # here
        return merged.sum()
    """
        [finding] = self.capture(gradient, "--backward", inputs="f32[5,5]:grad, f32[5]:grad")
        self.assert_blamed(finding, "all zeros", "group 2", code="gradient-mismatch")


class OtherCauses(AnswerTest):
    TRACED = """
    import torch
    class model(torch.nn.Module):
        def forward(self, x):
            if x.abs().mean() < 2:  # here
                return x * 2 + 1
            return x.tanh() - 1
    """

    def test_a_branch_that_tracing_froze(self):
        [finding] = self.capture(
            self.TRACED, "--frontend", "trace", "--inputs", "f32[6]:5..6", inputs="f32[6]:0..1"
        )
        self.assert_blamed(finding, "in a function under torch.jit.", ".script,")
        self.assertEqual(finding["call"], 2)
        self.assertEqual(self.capture(self.TRACED, "--frontend", "trace", inputs="f32[6]:0..1"), [])
        self.assertIn(f"one side of the branch at {self.marked()}", self.last["warnings"][0])
        self.assertEqual(
            self.capture(
                self.TRACED, "--frontend", "script", "--inputs", "f32[6]:5..6", inputs="f32[6]:0..1"
            ),
            [],
        )
        self.assertEqual(self.last["warnings"], [])

    def test_a_number_that_tracing_froze(self):
        source = "def model(x):\n    y = x.sin()\n    y = y / y.max().item()  # here\n    return y + 1\n"
        self.assert_blamed(self.capture(source, "--frontend", "trace")[0])

    def test_a_program_that_was_exported_in_training_mode(self):
        layers = torch.nn.Dropout(0.5), torch.nn.BatchNorm1d(6)
        for layer, is_training in [(each, mode) for each in layers for mode in (True, False)]:
            model = torch.nn.Sequential(torch.nn.Linear(6, 6), layer).train(is_training)
            torch.export.save(torch.export.export(model, (torch.ones(4, 6),)), self.folder / "net.pt2")
            self.fusescope("capture", "net.pt2", "-o", "out.fscope", "--backend", "eager", "--no-verify")
            findings = untimed(self.report("out.fscope")["findings"])
            self.assertEqual([each["code"] for each in findings], ["training-mode"] * is_training)
            self.assertEqual(
                [each["advice"] for each in findings],
                ["Call model.eval(), and export it again."] * is_training,
            )

    def test_stochastic_depth_that_was_exported_in_training_mode(self):
        class DropPath(torch.nn.Module):
            def forward(self, x):
                return x * x.new_empty(len(x), 1).bernoulli_(0.7)

        torch.export.save(torch.export.export(DropPath(), (torch.ones(4, 6),)), self.folder / "net.pt2")
        self.fusescope("capture", "net.pt2", "-o", "out.fscope", "--backend", "eager", "--no-verify")
        self.assertIn("training-mode", self.codes("out.fscope"))

    def test_dropout_that_ignores_the_mode(self):
        source = "import torch\ndef model(x):\n    return torch.nn.functional.dropout(x, 0.1{})  # here\n"
        [finding] = self.capture(source.format(""), "--backend", "eager")
        self.assert_blamed(finding, "training=self.training", code="training-mode")
        self.assertEqual(self.capture(source.format(", training=False"), "--backend", "eager"), [])

    def test_a_fake_kernel_with_wrong_strides(self):
        source = """
    import torch
    @torch.library.custom_op("toy::double", mutates_args=())
    def double(x: torch.Tensor) -> torch.Tensor:
        return (x * 2).contiguous()
    double.register_fake(lambda x: {})
    def model(x):
        y = double(x.t())  # here
        return y.sin()
    """
        for options, status in ((), 1), (("--backend", "eager"), 0):
            [finding] = self.capture(source.format("torch.empty_like(x)"), *options, status=status)
            self.assert_blamed(
                finding, "toy::double", "strides [1, 8], and the real one [4, 1]", code="wrong-fake-kernel"
            )
        self.assertEqual(self.capture(source.format("x.new_empty(x.shape)")), [])
