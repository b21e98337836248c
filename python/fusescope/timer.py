"""Times a model's calls with nothing watching, for a comparison."""

import os
import time
from typing import Any

import torch

from fusescope.capture import Capture, ModelError, describe
from fusescope.modules_loaded import keep_modules


class Timer:
    def __init__(self, capture: Capture) -> None:
        self.capture, self.inputs = capture, None
        capture.quieten()
        if os.environ.get("FUSESCOPE_MODULES"):
            keep_modules()
        self.compiled = capture.compile(None)

    def time(self, request: dict[str, Any]) -> list[int]:
        capture, model, times = self.capture, self.capture.model, []
        if self.inputs != (inputs := request["inputs"]):
            self.inputs, self.arguments = inputs, capture.arguments(inputs["arguments"], 1)
        if request.get("counted"):  # Nsight Compute reads counters from here on.
            torch.cuda.cudart().cudaProfilerStart()
        try:
            for _ in range(request["calls"]):
                if model.backward:
                    model.prepare(self.arguments)
                capture.synchronize()
                with model.grad_mode():
                    start = time.perf_counter_ns()
                    model.step(self.compiled, self.arguments)
                    capture.synchronize()
                    times.append(time.perf_counter_ns() - start)
        except Exception as error:
            raise ModelError(f"The model raised {describe(error)}") from None
        return times
