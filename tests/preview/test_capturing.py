"""`capture` on the virtual GPU."""

from command import BUILD, CompileTest

SESSION = "out.fscope"
MODELS = """
    import torch, triton, triton.language as tl
    from torch.utils.checkpoint import checkpoint

    class Mixed(torch.nn.Linear):
        def __init__(self):
            super().__init__(64, 64)
        def forward(self, x):
            with torch.autocast("cuda", dtype=torch.bfloat16):
                hidden = super().forward(x)
            return hidden.sin() if hidden.is_cuda else hidden.tanh()

    def checkpointed(x):
        attend = lambda x: torch.nn.functional.scaled_dot_product_attention(x.sin(), x, x).relu()
        return checkpoint(attend, x, use_reentrant=False)

    @triton.jit
    def double(x, out, B: tl.constexpr):
        i = tl.program_id(0) * B + tl.arange(0, B)
        tl.store(out + i, 2 * tl.load(x + i))

    def hand_written(x):
        out = torch.empty_like(x)
        double[(8,)](x.sin(), out, B=128)
        return out.relu()

    def for_the_cpu(x):
        return (x + torch.arange(4)).cos()

    def reads(x):
        return x.sin() * x.sum().item()

    def on_meta():
        with torch.device("meta"):
            return torch.nn.Sequential(torch.nn.Linear(8192, 28672), torch.nn.SiLU()).bfloat16()

    def huge():
        return torch.nn.Sequential(*[torch.nn.Linear(2**16, 2**16) for _ in range(4)], torch.nn.ReLU())
"""


class Capturing(CompileTest):
    def capture(self, name, inputs, *options):
        self.write("models.py", MODELS)
        self.said = self.fusescope(
            "capture", f"models.py:{name}", "--inputs", inputs, "--runs", 3, "-o", SESSION, *options
        ).stderr
        report = self.report(SESSION)
        self.assertEqual(report["device"], "preview")
        return report

    def kernels(self):
        sql = "SELECT name, node_id FROM named_events WHERE kind = 'kernel' AND call_id = 3 ORDER BY start_ns"
        return self.query(SESSION, sql)

    def test_autocast_and_is_cuda_are_the_gpus(self):
        report = self.capture("Mixed", "f32[32,64]", "--arch", "sm_89")
        self.assertEqual(report["environment"]["gpu"], "Virtual NVIDIA L4")
        self.assertIn("aten::sin", report["groups"][-1]["ops"])
        self.assertRegex(
            self.fusescope("show", SESSION, "--pass", "optimized").stdout, r"BFloat16.*aten::(add)?mm"
        )
        self.assertEqual(report["findings"], [])
        self.assertIn("4 of 4 Triton kernels run on the CPU", report["environment"]["verified"])

    def test_checkpointed_attention_has_both_plans(self):
        report = self.capture("checkpointed", "bf16[2,4,128,64]:grad", "--backward", "--gpu", "a100-80gb")
        self.assertEqual((report["warnings"], report["findings"]), ([], []))
        self.assertEqual({group["direction"] for group in report["groups"]}, {"forward", "backward"})
        on_nodes = [name for name, node in self.kernels() if node]
        self.assertEqual(sum("flash_fwd" in name for name in on_nodes), 2)

    def test_a_hand_written_kernel_is_one_launch_of_one_graph(self):
        report = self.capture("hand_written", "f32[1024]")
        self.assertEqual((report["graph_breaks"], report["findings"]), ([], []))
        self.assertEqual([name[:6] for name, node in self.kernels() if node], ["triton", "double", "triton"])
        self.assertEqual(
            (report["calls"][2]["launches"], report["calls"][2]["launches_estimated"]), (3, False)
        )

    def test_a_wait_is_counted(self):
        report = self.capture("reads", "f32[4]")
        self.assertEqual(report["calls"][2]["waits"], 1)
        [finding] = [each for each in report["findings"] if each["code"] == "host-sync"]
        self.assertEqual(finding["title"], "On a GPU, the host would synchronize once in each call")
        self.assertEqual(finding["stake_ns"], 0)

    def test_a_model_for_the_cpu_only_still_gets_the_gpus_plan(self):
        report = self.capture("for_the_cpu", "f32[4]")
        self.assertIn("with the model on the CPU", self.said)
        self.assertRegex(report["warnings"][0], "kept on the CPU: on a GPU it raises.*devices")
        self.assertEqual([group["language"] for group in report["groups"]], ["triton"])

    def test_a_model_that_cannot_be_computed_goes_without_values(self):
        for name, inputs, why in [
            ("on_meta", "bf16[2048,8192]", "meta device"),
            ("huge", "f32[2,65536]", "too much"),
        ]:
            report = self.capture(name, inputs)
            self.assertRegex(self.said, f"Using --no-values: .*{why}")
            self.assertEqual((report["outcome"], report["environment"]["values"]), ("completed", "none"))
            self.assertNotIn("verified", report["environment"])
            self.assertEqual(len(report["groups"]), 1)

    def test_options_that_contradict_each_other_are_refused(self):
        self.write("models.py", MODELS)
        for words, options in [
            ("--gpu l4 is sm_89, and --arch is sm_90", ["--gpu", "l4", "--arch", "90"]),
            ("--gpu is for preview", ["--gpu", "l4", "--device", "cpu"]),
            ("no results to verify", ["--no-values", "--verify"]),
        ]:
            self.assert_refused(words, "capture", "models.py:reads", "-o", SESSION, *options)


class FindingsOnWork(CompileTest):
    def test_the_advice_on_large_products_fits_their_precision(self):
        self.write("m.py", "def model(x):\n    return (x @ x).relu()")
        for dtype, advice in [("f32", "tf32,autocast"), ("bf16", "half precision already")]:
            options = ["--inputs", f"{dtype}[8192,8192]", "--no-values"]
            self.fusescope("capture", "m.py:model", "-o", "out.fscope", *options)
            found = {each["code"]: each for each in self.report("out.fscope")["findings"]}
            self.assertEqual("tensor-cores-unused" in found, dtype == "f32")
            self.assertEqual(found["little-to-fuse"]["stake_ns"], 0)
            self.assertIn(advice, found["little-to-fuse"]["advice"])

    def test_the_walkthroughs_keep_their_answers(self):
        def report_on(example, inputs):
            model = BUILD / f"share/fusescope/examples/{example}.pt"
            self.fusescope("capture", model, "-o", SESSION, "--inputs", inputs, "--no-verify")
            return self.report(SESSION)

        video = report_on("video", "f32[1,32,8,56,56]")
        [finding] = video["findings"]
        self.assertEqual(finding["code"], "little-to-fuse")
        self.assertIn("aten::conv3d at example_models.py:98 the most", finding["message"])
        [flops] = [each["flops"] for each in video["roofline"]["points"] if "conv3d" in each["label"]]
        self.assertEqual(flops, 2 * 32 * 8 * 56 * 56 * (32 * 27 + 1))
        [finding] = report_on("loop-convolution", "f32[20,20]")["findings"]
        self.assertEqual(finding["code"], "dispatch-bound")
