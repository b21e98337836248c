"""TorchScript where the recording library cannot load. `scripts/test-pytorch` runs this on an old PyTorch."""

import json
import os
import unittest

from command import CompileTest

NVFUSER_GRAPH = """
graph(%x : Tensor):
  %1 : bool = prim::CudaFusionGuard[types=[Float(4, strides=[1], requires_grad=0, device=cuda:0)]](%x)
  %2 : Tensor = prim::If(%1)
    block0():
      %3 : Tensor = prim::CudaFusionGroup_0(%x)
      -> (%3)
    block1():
      %4 : Tensor = aten::sin(%x)
      -> (%4)
  return (%2)
with prim::CudaFusionGroup_0 = graph(%0 : Float(4, strides=[1], requires_grad=0, device=cuda:0)):
  %1 : Float(4, strides=[1], requires_grad=0, device=cuda:0) = aten::sin(%0)
  %2 : Float(4, strides=[1], requires_grad=0, device=cuda:0) = aten::relu(%1)
  return (%2)
"""
DUMP = (
    "\n======= Codegen output for kernel: {0} =======\n\n__global__ void {0}(Tensor<float, 1> T0) {{}}\n"
    "\n======================================\n\n"
)


class Printed(CompileTest):
    @unittest.skipUnless(
        "FUSESCOPE_OLD_PYTHON" in os.environ, "FUSESCOPE_OLD_PYTHON names no Python with an old PyTorch"
    )
    def test_an_old_pytorch(self):
        self.write(
            "old.py",
            """
            import torch
            torch._C._jit_override_can_fuse_on_cpu(True)
            @torch.jit.script
            def wave(x):
                return x.sin() * 2 + 1
            for size in (4, 4, 4, 4, 4, 6, 6, 6, 6):
                print(wave(torch.ones(size, 2)).sum().item())
            """,
        )
        result = self.fusescope(
            "record", "-o", "out.fscope", "--", os.environ["FUSESCOPE_OLD_PYTHON"], "old.py"
        )
        self.assertEqual(len(result.stdout.split()), 9)
        self.assertRegex(
            result.stderr, r"\A(STAGE:.* Warm Up\n)?Wrote out.fscope: 1 run, 9 steps, 9 calls.\n\Z"
        )
        report = self.report("out.fscope")
        self.assertIn("from what PyTorch prints. That lacks", report["warnings"][0])
        self.assertEqual(
            [(group["ops"], group["guard"]) for group in report["groups"]][0],
            (["aten::sin", "aten::mul", "aten::add"], "prim::TypeCheck"),
        )
        self.assertEqual(self.codes("out.fscope"), ["guard-failure"])
        self.assertGreater(
            self.query("out.fscope", "SELECT count(*) FROM named_events WHERE name = 'aten::sum'")[0][0], 8
        )

    def test_nvfusers_kernels_find_their_group(self):
        """With no GPU nvFuser prints nothing, so this log is made up, in the form that its source gives."""
        log = self.folder / "fusescope-logs/1-run"
        log.mkdir(parents=True)
        rows = [
            {"table": "runs", "frontend": "torchscript", "origin": "record", "device": "cpu", "printed": True}
        ]
        (log / "log.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        (log / "calls.bin").write_bytes(
            (1000).to_bytes(8, "little") + (90_000).to_bytes(8, "little") + bytes(16)
        )
        (log / "jit.log").write_text(NVFUSER_GRAPH + DUMP.format("kernel1") + DUMP.format("kernel2"))
        events = [
            {"ph": "X", "cat": "cpu_op", "name": "CudaFusionGroup", "pid": 1, "tid": 1, "ts": 2, "dur": 50}
        ]
        for number in (1, 2):
            common = {
                "ph": "X",
                "pid": 1,
                "tid": 1,
                "ts": 10 * number,
                "dur": 5,
                "args": {"correlation": number, "device": 0, "stream": 7},
            }
            events.append({**common, "cat": "cuda_runtime", "name": "cuLaunchKernel"})
            events.append(
                {
                    **common,
                    "cat": "kernel",
                    "name": f"CudaCodeGen::kernel{number}(CudaCodeGen::Tensor<float, 1>)",
                }
            )
        (log / "call-1.json").write_text(json.dumps({"traceEvents": events}))
        self.fusescope("finish-record", log.parent, "-o", "out.fscope")
        [group] = self.report("out.fscope")["groups"]
        self.assertEqual((group["guard"], group["kernel"]), ("prim::CudaFusionGuard", "kernel1"))
        self.assertRegex(
            self.fusescope("show", "out.fscope", "--kernel", 1).stdout, "(?s)void kernel1.*void kernel2"
        )
        self.assertEqual(
            self.query("out.fscope", "SELECT count(*) FROM node_kernels JOIN fusion_groups USING (node_id)"),
            [(2,)],
        )
