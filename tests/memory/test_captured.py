"""The memory of captures, for both frontends."""

import torch
from with_memory import MIB, MemoryTest

ATTENTION = """
def f(x):
    return (x @ x.T).softmax(-1) @ x  # scores
"""
EXPERTS = """
def mix(x, experts):
    total = x.new_zeros(x.shape[0], experts.shape[2])
    for expert in experts:
        total += (x @ expert).relu_()  # product
    return total
"""


class Captures(MemoryTest):
    def test_a_plan_says_what_it_saves_and_reuses(self):
        self.write_program(ATTENTION)
        options = "--inputs", "f32[2048,512]:grad", "--backward", "--no-values"
        self.fusescope("capture", "program.py:f", *options, "-o", "out.fscope")
        report = self.report("out.fscope")
        plan = report["plans"][0]["memory"]
        self.assertEqual(
            (plan["saved"][0]["bytes"], plan["saved"][0]["source"]), (16 * MIB, self.line("scores"))
        )
        self.assertEqual(plan["reused_bytes"], 16 * MIB)
        saved = next(each for each in self.memory_of(report)["holders"] if each["kind"] == "activations")
        self.assertEqual((saved["bytes"], saved["source"]), (16 * MIB, self.line("scores")))
        self.assertGreater(self.query("out.fscope", "SELECT count(*) FROM memory_samples")[0][0], 0)

    def test_a_comparison_says_when_compiling_raised_the_peak(self):
        self.write_program(EXPERTS)
        options = "--inputs", "f32[512,16], f32[8,16,512]", "--variants", "compile", "--device", "cpu"
        self.fusescope("compare", "program.py:mix", *options, "-o", "out.fscope")
        eager, compiled = self.report("out.fscope")["comparison"]["variants"]
        self.assertGreater(compiled["peak_bytes"], 2 * eager["peak_bytes"])
        self.assertRegex(
            compiled["memory_change"], f"raises peak memory .* of temporaries from {self.line('product')}"
        )

    def test_torchscript_on_either_device_and_its_advice(self):
        layers = [each for _ in range(6) for each in (torch.nn.Linear(256, 256), torch.nn.Tanh())]
        torch.jit.script(torch.nn.Sequential(*layers)).save(self.folder / "model.pt")
        for rows, *options in ((2**20, "--no-values", "--try-advice"), (1024, "--device=cpu", "--no-verify")):
            inputs = "--inputs", f"f32[{rows},256]", "--backward"
            self.fusescope("capture", "model.pt", *inputs, *options, "-o", f"{rows}.fscope")
            memory = self.memory_of(self.report(f"{rows}.fscope"))
            self.assertEqual(memory["kinds"]["parameters"], 6 * 4 * 257 * 256)
            self.assertGreaterEqual(memory["kinds"]["activations"], rows * 256 * 4)
            self.assertTrue(all(each["node"] for each in memory["holders"] if each["kind"] == "activations"))
        self.assertRegex(
            self.report(f"{2**20}.fscope", "--run", 2)["trial"]["sentence"], "With autocast.*peaks at"
        )
