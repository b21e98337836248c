"""A wrong op is caught in any model, and a right compiler gets no finding."""

import random
import sys
import unittest

import architectures
import torch
from command import PACKAGE

sys.path.insert(0, str(PACKAGE))
from fusescope.checks.verifier import Calls  # noqa: E402
from fusescope.model import Model, Recipe  # noqa: E402

PRECISIONS = "float32", "float16", "bfloat16"
# It has Inductor's decompositions, which round differently from eager PyTorch, and builds no kernel.
RIGHT = "aot_eager_decomp_partition"
BATCH = {"dtype": "float32", "shape": [16, architectures.WIDTH]}


def verdict_on(entry, argument, precision, backend, backward=False):
    cast = f"if x.is_floating_point(): x = x.to(torch.{precision})"
    recipe = Recipe({"model": f"model.to(torch.{precision})", "input": cast})
    model = Model(architectures.__file__, entry, "", "cpu", backward, 0, recipe)
    if isinstance(model.root, torch.nn.Module):
        model.root.eval()

    torch._dynamo.reset()
    calls, call = Calls(model, model.inputs.make, False), {"arguments": [("", argument)], "number": 1}
    actual = calls.run(torch.compile(model.root, backend=backend), call)
    return calls.reference(call).judge(actual)


def planting(chance):
    def backend(module, _):
        node = chance.choice(
            [each for each in module.graph.nodes if each.target in architectures.ACTIVATIONS]
        )
        node.target = chance.choice([torch.cos, torch.sigmoid, torch.abs, torch.neg])
        module.recompile()
        return module.forward

    return backend


class Properties(unittest.TestCase):
    def test_a_planted_op_is_caught(self):
        for seed in range(40):
            for precision in PRECISIONS:
                with self.subTest(seed=seed, precision=precision):
                    wrong = planting(random.Random(seed))
                    self.assertTrue(verdict_on(f"Random({seed})", BATCH, precision, wrong).difference)

    def test_silence_on_random_models(self):
        for seed in range(45):
            precision = PRECISIONS[seed % 3]
            with self.subTest(seed=seed, precision=precision):
                verdict = verdict_on(f"Random({seed})", BATCH, precision, RIGHT)
                self.assertEqual((verdict.in_words(), verdict.doubts, verdict.is_proven), ("", [], True))

    def test_silence_on_the_zoo(self):
        for name, argument in architectures.ZOO.items():
            for precision in PRECISIONS:
                with self.subTest(name, precision=precision):
                    verdict = verdict_on(name, argument, precision, RIGHT, backward=True)
                    self.assertEqual(verdict.in_words(), "")
                    self.assertTrue(verdict.is_proven or name == "vit", "Only its head starts as zeros.")
