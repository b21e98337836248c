"""`record --verify`, and hooks that compiled code does not run."""

import json
import sys
import unittest

from checks.test_wrong_answers import BROKEN, HAS_PREVIEW, WRONG_KERNEL, AnswerTest
from command import PACKAGE, untimed


class RunningTest(AnswerTest):
    def record(self, source, *options, status=0):
        self.write("wrong.py", source)
        command = "record", "-o", "out.fscope", *options, "--", sys.executable, "wrong.py"
        self.printed = self.fusescope(*command, status=status).stdout
        self.last = self.report("out.fscope")
        ignored = "graph-break", "guard-failure", "host-sync"
        return [each for each in untimed(self.last["findings"]) if each["code"] not in ignored]


class Verifying(RunningTest):
    TRAINING = """
    import torch
    from torch import nn
    from torch.utils.checkpoint import checkpoint
    torch.manual_seed(0)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    net = nn.Sequential(nn.Linear(8, 8), nn.BatchNorm1d(8), nn.Dropout(), nn.Tanh()).to(device)
    net[0].weight.register_hook(lambda gradient: print("hook"))
    total = torch.zeros(8, device=device)
    @torch.compile
    def inner(x):
        return x.relu_().sin()
    @torch.compile
    def step(x):
        print("step")
        total.add_(x.sum(0))
        return net(x)
    optimizer = torch.optim.SGD(net.parameters(), 0.1)
    for _ in range(3):
        y = step(torch.randn(4, 8, device=device))
        loss = checkpoint(lambda y: inner(y * 2), y, use_reentrant=False).sum()
        loss.backward(retain_graph=True)
        loss.backward()
        optimizer.step()
        print(loss.item(), net[0].weight.grad.sum().item(), net[1].running_mean.sum().item())
    print(total.tolist(), torch.rand(1).item(), torch.rand(1, device=device).item(), total._version)
    print(dict(torch._dynamo.utils.counters["stats"]))
    """

    def test_the_program_does_what_it_would_have_done_and_the_report_says_what_was_checked(self):
        device = "--device", "preview" if HAS_PREVIEW else "cpu"
        self.assertEqual(self.record(self.TRAINING, *device), [])
        plain, launches = self.printed, [call["launches"] for call in self.last["calls"]]
        self.assertIn(
            "Results were not checked. `record --verify`", self.fusescope("report", "out.fscope").stdout
        )
        self.assertEqual((self.record(self.TRAINING, *device, "--verify"), self.last["warnings"]), ([], []))
        self.assertEqual(self.printed, plain)
        self.assertEqual([call["launches"] for call in self.last["calls"]][3:], launches[3:])
        self.assertIn(
            "Checked: The first call of 2 of 2 plans", self.fusescope("report", "out.fscope").stdout
        )

    def test_a_compiled_optimizer_steps_once_and_is_checked(self):
        source = """
        import torch
        weight = torch.nn.Parameter(torch.ones(4))
        weight.grad = torch.ones(4)
        optimizer = torch.optim.AdamW([weight], lr=0.1, weight_decay=0)
        torch.compile(optimizer.step, backend="aot_eager")()
        print(round(weight[0].item(), 4), optimizer.state[weight]["step"].item())
        """
        self.assertEqual(self.record(source, "--verify", "--device", "cpu"), [])
        self.assertEqual(self.printed, "0.9 1.0\n")
        self.assertIn("1 plan against eager PyTorch", self.last["environment"]["verified"])

    def test_a_plan_with_symbolic_sizes_under_another_backend(self):
        source = """
        import torch
        net = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.GELU(), torch.nn.LayerNorm(8))
        compiled = torch.compile(net, backend="aot_eager")
        for size in (2, 3):
            compiled(torch.randn(size, 8)).square().sum().backward()
        """
        self.assertEqual(self.record(source, "--verify", "--device", "cpu"), [])
        self.assertIn("2 of 2 plans", self.last["environment"]["verified"])

    def test_a_wrong_plan_and_its_reproducer(self):
        source = """
    @torch.compile(dynamic=False)
    def step(x):
        y = x.exp()
        if x.size(0) > 4:
            y = y.cos()  # here
        return y + 1
    for size in (4, 4, 6):
        step(torch.randn(size))
    """
        [finding] = self.record(WRONG_KERNEL + source, "--reproducers", "saved")
        self.assert_blamed(finding, "On call 3", "group 2")
        [script] = (self.folder / "saved").glob("*.py")
        self.assertNotIn("import fusescope", script.read_text())
        self.assertIn(
            "agree", self.python("-I", script).stdout
        )  # The fault is in the program's own lowering.
        script.write_text(
            script.read_text().replace("SAVED:", WRONG_KERNEL.replace("\n    ", "\n") + "SAVED:", 1)
        )
        self.env["TORCHINDUCTOR_FX_GRAPH_CACHE"] = self.env["TORCHINDUCTOR_AUTOGRAD_CACHE"] = "0"
        self.assertIn("MISMATCH", self.python("-I", script, status=1).stdout)

    def test_the_first_nan_in_a_later_call(self):
        source = """
    import torch
    level = torch.zeros(8)
    @torch.compile(backend="aot_eager")
    def step(x):
        harmless = torch.where(x > 0, x.log(), 0).masked_fill(x > 1, -torch.inf)
        level.add_(10)
        large = level.exp()  # large
        share = large / large.sum()  # here
        return share * 2, harmless
    for _ in range(30):
        step(torch.randn(8))
    """
        [finding] = self.record(source, "--reproducers", "saved")
        self.assert_blamed(
            finding, "On call 9", f"infinity from Tensor::exp at {self.marked('# large')}", code="non-finite"
        )
        [script] = (self.folder / "saved").glob("*.py")
        self.assertIn("NOT FINITE", self.python("-I", script, status=1).stdout)

    def test_a_nan_in_a_gradient_or_an_input_or_only_when_compiled(self):
        loop = """
    @torch.compile(backend="{}")
    def step(x):
        y = x.abs() + 0
        y = {}  # here
        return y.sum()
    for value in (1.0, 2.0, {}):
        step(torch.full([4], value, requires_grad=True)).backward()
    """
        [finding] = self.record(BROKEN + loop.format("aot_eager", "y.sqrt()", "0.0"), "--verify")
        self.assert_blamed(
            finding,
            "On call 3, the derivative of Tensor::sqrt",
            "becomes NaN in the derivative of Tensor::abs",
            code="non-finite",
        )
        [finding] = self.record(BROKEN + loop.format("aot_eager", "y", "torch.nan"), "--verify")
        self.assertRegex(finding["message"], "On call 3, .* is given a NaN.* It is in x")
        overflowing = BROKEN.replace("torch.cos", "(lambda x: x.sinh() / x.cosh())")
        [finding] = self.record(overflowing + loop.format("broken", "torch.tanh(y)", "100.0"), "--verify")
        self.assert_blamed(finding, "On call 3", "is NaN, not 4")

    def test_a_graph_with_a_collective_is_not_run_again(self):
        source = """
    import torch, torch.distributed as dist
    dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
    @torch.compile(backend="aot_eager")
    def step(x):
        dist.all_reduce(x)
        return x.sin()
    step(torch.ones(2))
    dist.destroy_process_group()
    """
        self.env["GLOO_SOCKET_IFNAME"] = "lo"
        self.assertEqual(self.record(source, "--verify"), [])
        self.assertEqual(self.last["warnings"], ["Plan 1 was not checked, since it may talk to other ranks."])
        self.assertNotIn("verified", self.last["environment"])

    @unittest.skipUnless(HAS_PREVIEW, "preview needs a PyTorch for CUDA")
    def test_cuda_graphs_and_a_program_that_stays_on_the_cpu(self):
        source = """
    torch.manual_seed(0)
    @torch.compile(mode="reduce-overhead")
    def step(x):
        return nn.functional.dropout(x).cos() + torch.rand_like(x)  # here
    for _ in range(4):
        print(step(torch.ones(8, device="{}")).sum().item())
    """
        for device in "cuda", "cpu":
            self.record(WRONG_KERNEL + source.format(device), "--device", "preview")
            plain = self.printed
            [finding] = self.record(WRONG_KERNEL + source.format(device), "--device", "preview", "--verify")
            self.assert_blamed(finding, "group 1 (triton_")
            self.assertEqual(self.printed, plain)

    def test_from_python(self):
        source = """
    import fusescope, json
    step = torch.compile(lambda x: torch.tanh(x), backend="broken")
    for verify in (True, False):
        with fusescope.record(verify=verify) as recording:
            step(torch.ones(2))
        print(json.dumps([each["code"] for each in recording.report()["findings"]]))
    """
        self.write("region.py", BROKEN + source)
        self.env["PYTHONPATH"] = str(PACKAGE)
        self.assertEqual(
            list(map(json.loads, self.python("region.py").stdout.splitlines())), [["output-mismatch"], []]
        )

    def test_it_needs_values(self):
        self.assert_refused(
            "--verify needs the values", "record", "-o", "a", "--verify", "--no-values", "--", "true"
        )


class Hooks(RunningTest):
    LAYERS = """
    import torch, torch._dynamo
    torch._dynamo.config.skip_nnmodule_hook_guards = {}
    class Layer(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.inner = torch.nn.Linear(4, 4)
        def forward(self, x):
            return self.inner(x).sin()
    layers, x = [Layer() for _ in range(3)], torch.ones(4)
    for layer in layers:
        layer.compile(backend="eager")
    def run(times):
        for layer in layers * times:
            layer(x)
    def hook(*_):
        ran.append(1)
    ran = []
    """

    def test_a_hook_that_is_added_late_and_the_advice_works(self):
        late = """run(20)
    layers[1].inner.register_forward_hook(hook)  # here
    run(2)
    print(len(ran))"""
        [finding] = self.record(self.LAYERS.format(True) + late)
        self.assert_blamed(finding, "Linear", "skip_nnmodule_hook_guards = False", code="hook-not-run")
        self.assertEqual((finding["call"], self.printed), (62, "0\n"))
        self.assertEqual((self.record(self.LAYERS.format(False) + late), self.printed), ([], "2\n"))

    def test_a_hook_on_one_of_the_layers_that_share_compiled_code(self):
        early = "layers[{}].inner.register_forward_pre_hook(hook)\n    run(2)\n    print(len(ran))"
        [finding] = self.record(
            self.LAYERS.format(True).replace("def hook(*_):", "def hook(*_):  # here") + early.format(2)
        )
        self.assert_blamed(finding, code="hook-not-run")
        self.assertEqual(self.printed, "0\n")

    def test_hooks_that_run_or_are_never_due_are_no_finding(self):
        source = """run(2)
    layers[0].register_forward_hook(hook)
    with layers[1].inner.register_forward_hook(hook):
        layers[1].inner(x)
    run(2)
    layers[2].inner.register_forward_hook(hook)
    print(len(ran))"""
        self.assertEqual((self.record(self.LAYERS.format(True) + source), self.printed), ([], "3\n"))
