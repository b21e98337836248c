"""Writes small profiler traces whose right answers are known."""

import json

H100 = {"id": 0, "name": "NVIDIA H100 80GB HBM3", "computeMajor": 9, "numSms": 132}


class Trace:
    """Times are in microseconds."""

    def __init__(self, rank=0, gpus=()):
        self.events, self.rank, self.gpus = [], rank, gpus

    def host(self, name, start, length, category="cpu_op", thread=1, **args):
        self.events.append(
            {
                "ph": "X",
                "cat": category,
                "name": name,
                "ts": start,
                "dur": length,
                "pid": 0,
                "tid": thread,
                "args": args,
            }
        )

    def launch(self, op, work, at, length, start=None, category="kernel", stream=7, **args):
        link = {"correlation": len(self.events) + 1, "device": 0, "stream": stream}
        self.host(op, at, 8)
        self.host(
            "cudaLaunchKernel" if category == "kernel" else "cudaMemcpyAsync",
            at + 1,
            4,
            "cuda_runtime",
            **link,
        )
        self.host(work, start or at + 5, length, category, stream, **link, **args)

    def step(self, number, start, length):
        self.host(f"ProfilerStep#{number}", start, length, "user_annotation")

    def save(self, path, **job):
        path.write_text(
            json.dumps(
                {
                    "distributedInfo": {"rank": self.rank, **job},
                    "deviceProperties": self.gpus,
                    "traceEvents": self.events,
                }
            )
        )
        return path

    def op(self, name, at, *tensors, kernel="elementwise_kernel", length=50, start=None, values=(), **args):
        """It takes 8 µs of the host. Each tensor is a dtype and its sizes. Returns when its kernel ends."""
        start = start or at + 5
        self.launch(name, kernel, at, length, start)
        self.events[-3]["args"] = {
            "Input type": [dtype for dtype, _ in tensors] + ["Scalar"] * len(values),
            "Input Dims": [sizes for _, sizes in tensors] + [[]] * len(values),
            "Concrete Inputs": [""] * len(tensors) + list(values),
            **args,
        }
        return start + length

    def python(self, name, start, length, thread=1):
        self.host(name, start, length, "python_function", thread)
