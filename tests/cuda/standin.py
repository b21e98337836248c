"""Captures on the CUDA stand-in."""

import unittest

from capture.captured import CaptureTest
from command import BUILD

STANDIN = BUILD / "tests/standin"
WRAPPER = STANDIN / "with-standin"
PROBES = BUILD / "bin/libgpu-check-probes.so"


@unittest.skipUnless(WRAPPER.exists(), "the stand-in needs a PyTorch for CUDA 13")
class StandInTest(CaptureTest):
    """The command runs on the stand-in, with --device cuda unless a test names another."""

    wrapper = (WRAPPER,)
    default_device = "cuda"

    def save(self, module, example=None):
        """Scripts it, or traces it on the example."""
        import torch

        path = self.folder / f"{type(module).__name__}.pt"
        module.eval()
        (torch.jit.script(module) if example is None else torch.jit.trace(module, example)).save(path)
        return path
