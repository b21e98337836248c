"""Preview beside two models' traces from a real H100."""

import gzip
import importlib.util
import json
import re
import sys
import unittest

from command import SOURCE, CompileTest

TRACES = SOURCE.parent / "shared/traces"
#: What one of PyTorch's own kernels computes. The rest of its name changes between releases.
ROLE = re.compile(
    r"\b(?!gpu_)(\w*(?:Functor\w*_\w+|MulFunctor|_kernel_cuda|KernelImpl|pow_tensor_scalar|MeanOps|"
    r"CatArrayBatchedCopy|layer_norm_kernel|flash_fwd_kernel|silu_kernel))"
)


def own_kernels(trace):
    kernels = sorted(
        (each for each in trace["traceEvents"] if each.get("cat") == "kernel"), key=lambda k: k["ts"]
    )
    return [(role[1], each["args"]["grid"]) for each in kernels if (role := ROLE.search(each["name"]))]


@unittest.skipUnless(TRACES.exists(), "needs ../shared/traces")
@unittest.skipUnless(importlib.util.find_spec("transformers"), "needs transformers")
class AsOnAnH100(CompileTest):
    def kernels_of(self, model, real_peak):
        self.env.update(
            json.loads(self.fusescope("preview-environment", self.folder).stdout), FUSESCOPE_NO_VALUES="1"
        )
        peak = int(self.python("-B", SOURCE / "bench/programs/as_on_h100.py", model, "trace.json").stdout)
        print(f"{model} peaks at {peak:,} bytes, and on the H100 at {real_peak:,}", file=sys.stderr)
        self.assertAlmostEqual(peak / real_peak, 1, delta=0.02)
        with gzip.open(TRACES / f"h100_{model}.json.gz") as real:
            return own_kernels(json.loads((self.folder / "trace.json").read_text())), own_kernels(
                json.load(real)
            )

    def assert_alike(self, ours, theirs):
        self.assertEqual([role for role, _ in ours], [role for role, _ in theirs])
        grids = (
            [grid for role, grid in kernels if re.search("flash|norm|Mean", role)]
            for kernels in (ours, theirs)
        )
        self.assertEqual(*grids)

    def test_vit(self):
        ours, theirs = self.kernels_of("vit", 231_332_864)
        self.assertEqual(len(theirs), 77)
        self.assert_alike(ours[1:], theirs)  # The real run cast its input before the trace began.

    def test_qwen(self):
        """The real trace has an older Transformers, with another mask and other copies around attention."""

        def layers(kernels):
            computing = [each for each in kernels if not re.search("direct_copy|Cat", each[0])]
            norms = [at for at, (role, _) in enumerate(computing) if role.startswith("pow")]
            return computing[norms[-49] :]

        ours, theirs = map(layers, self.kernels_of("qwen", 2_088_508_416))
        self.assertGreater(len(theirs), 600)
        self.assert_alike(ours, theirs)
