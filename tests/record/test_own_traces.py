"""Traces that this PyTorch's profiler writes, beside what it says of them itself."""

import json

from command import CompileTest

PROGRAM = """
    import json, torch
    from torch import nn

    class Block(nn.Module):
        def __init__(self):
            super().__init__()
            self.conv, self.head = nn.Conv2d(3, 8, 3, stride=2, padding=1), nn.Linear(8 * 8 * 8, 10)

        def forward(self, x):
            return self.head(self.conv(x).relu().flatten(1))

    model, x = Block(), torch.randn(4, 3, 16, 16)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    with torch.profiler.profile(record_shapes=True, with_stack=True, with_flops=True) as profiler:
        for _ in range(3):
            model(x).sum().backward()
            optimizer.step()
    profiler.export_chrome_trace("trace.json")
    print(json.dumps({each.key: each.flops for each in profiler.key_averages()}))
"""


class OwnTraces(CompileTest):
    def test_ops_have_the_profilers_flops_and_derivatives_their_modules(self):
        self.write("net.py", PROGRAM)
        flops = json.loads(self.python("net.py").stdout)
        report = self.report("trace.json")
        self.assertEqual(len(report["steps"]), 3)
        for ours, theirs, module in (
            ("aten::addmm", "aten::addmm", "Block_0.Linear_0"),
            ("aten::mm", "aten::mm", "Block_0.Linear_0"),
            ("aten::convolution", "aten::conv2d", "Block_0.Conv2d_0"),
            ("aten::convolution_backward", "aten::conv2d", "Block_0.Conv2d_0"),
        ):
            ops = [op for op in report["ops"] if op["name"] == ours]
            self.assertEqual(sum(op["flops"] for op in ops), flops[theirs], ours)
            self.assertEqual({(op["module"], op["source"]) for op in ops}, {(module, "net.py:9")}, ours)
