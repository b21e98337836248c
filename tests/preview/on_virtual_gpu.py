"""Importing this, before PyTorch, puts the test's own process on the virtual GPU."""

import os
import sys
import warnings

from command import FOR_INDUCTOR, PACKAGE

os.environ.update(FOR_INDUCTOR)
sys.path.insert(0, str(PACKAGE))

import fusescope  # noqa: E402

fusescope.use_virtual_gpu()

import torch  # noqa: E402

warnings.simplefilter("ignore")
torch.backends.cudnn.allow_tf32 = False


def kernels_of(function):
    with torch.profiler.profile() as profiler:
        function()
    return [each.name for each in profiler.events() if each.device_type.name == "CUDA"]
