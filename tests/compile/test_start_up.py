"""What compiling took, and what PyTorch's caches answered. The graphs are matmuls, which need no build."""

import contextlib
import json
import os
from unittest import mock

from command import IS_2_11, CompileTest, untimed
from in_process import recorded, torch
from torch._inductor import codecache
from torch._inductor import config as inductor
from torch._inductor.custom_graph_pass import CustomGraphPass

SQUARE = torch.ones(4, 4)


class Idle(CustomGraphPass):
    def __call__(self, graph):
        pass

    def uuid(self):
        return "idle"


class Square(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        return x @ x

    @staticmethod
    def backward(context, gradient):
        return gradient @ gradient


def product(x, twice=False):
    return x @ x @ x if twice else x @ x


@contextlib.contextmanager
def switched(function, value, back):
    function(value)
    try:
        yield
    finally:
        function(back)


class StartUp(CompileTest):
    def setUp(self):
        super().setUp()
        self.enterContext(self.cache_in("cache"))

    def cache_in(self, name):
        return mock.patch.dict(os.environ, TORCHINDUCTOR_CACHE_DIR=str(self.folder / name))

    def start(self, name, *inputs, function=product, keep_caches=True, **options):
        def work():
            compiled = torch.compile(function, **options)
            for _ in range(3):
                compiled(*(inputs or [SQUARE]))

        return recorded(work, self.folder / name, keep_caches=keep_caches).report()

    def test_a_miss_then_a_hit_and_a_recording_that_compiles_anyway(self):
        cold, warm = self.start("cold.fscope"), self.start("warm.fscope")
        anyway = self.start("anyway.fscope", keep_caches=False)
        self.assertEqual([each["plans"][0]["cache"] for each in (cold, warm, anyway)], ["miss", "hit", None])
        self.assertEqual([untimed(each["findings"]) for each in (cold, warm, anyway)], [[], [], []])
        told = self.fusescope("report", "warm.fscope").stdout
        self.assertIn("from the cache", told)
        self.assertIn("ran graphs from PyTorch's cache", told)
        self.assertNotIn("unfused", told)
        page = self.fusescope("export", "warm.fscope", "--format", "html", "-o", "-").stdout
        self.assertIn("The kernels came from PyTorch's cache", page)
        self.assertIn("--keep-caches", self.fusescope("report", "anyway.fscope").stdout)
        self.assertEqual(
            json.loads(self.fusescope("diff", "cold.fscope", "warm.fscope", "--json").stdout)["cache_misses"],
            [],
        )

    def test_the_stages_agree_with_pytorchs_timers(self):
        torch._dynamo.utils.compilation_time_metrics.clear()
        with inductor.patch(compile_threads=1):
            report = self.start("cold.fscope", function=lambda x: (x @ x).sin())
        timers = {
            name: sum(times) * 1e9 for name, times in torch._dynamo.utils.compilation_time_metrics.items()
        }
        start_up, [(recording,)] = (
            report["start_up"],
            self.query("cold.fscope", "SELECT sum(recording_ns) FROM calls"),
        )
        stages, slack = start_up["stages_ns"], recording + 50e6
        self.assertEqual(sum(stages.values()), start_up["compile_ns"])
        self.assertAlmostEqual(start_up["compile_ns"], timers["_compile.compile_inner"], delta=slack)
        self.assertAlmostEqual(stages["cpp"], timers["compile_file"], delta=slack)
        backend = start_up["compile_ns"] - stages["tracing"]
        self.assertAlmostEqual(backend, timers["OutputGraph.call_user_compiler"], delta=slack)
        self.assertEqual((stages["triton"], report["calls"][0]["compilation_ns"]), (0, stages["cpp"]))
        self.assertGreaterEqual(start_up["until_steady_ns"], start_up["compile_ns"])

    def test_a_diff_names_each_planted_cause(self):
        functorch, matmul = torch._functorch.config, torch.set_float32_matmul_precision
        matmul("highest")  # PyTorch's key tells this from the default, to which there is no way back.
        nothing = contextlib.nullcontext
        causes = [
            (
                "torch._inductor.config.epilogue_fusion is False, not True",
                lambda: inductor.patch(epilogue_fusion=False),
            ),
            ("torch._inductor.config.triton.cudagraphs is True", nothing, (), {"mode": "reduce-overhead"}),
            ("torch._inductor.config.max_fusion_size is 8", nothing, (), {"options": {"max_fusion_size": 8}}),
            (
                "post_grad_custom_post_pass is idle, not None",
                lambda: inductor.patch(post_grad_custom_post_pass=Idle()),
            ),
            (
                "_functorch.config.activation_memory_budget is 0.5",
                lambda: functorch.patch(activation_memory_budget=0.5),
            ),
            ("cache_key_tag is v2, not ''", lambda: torch.compiler.config.patch(cache_key_tag="v2")),
            (
                "use_deterministic_algorithms is True",
                lambda: switched(torch.use_deterministic_algorithms, True, False),
            ),
            ("matmul precision", lambda: switched(matmul, "high", "highest")),
            ("grad mode is False, not True", torch.no_grad),
            ("whether autocast is on is True" if IS_2_11 else "autocast", lambda: torch.autocast("cpu")),
            (
                "PyTorch's version or source",
                lambda: mock.patch.object(codecache, "torch_key", lambda: b"\xff" * 8),
            ),
            (
                "the GPU, CUDA or Triton",
                lambda: mock.patch.object(codecache.CacheBase, "get_system", lambda: {"hash": "b"}),
            ),
            (
                "input 0 is shape=torch.Size([8, 8]), not shape=torch.Size([4, 4])",
                nothing,
                (torch.ones(8, 8),),
            ),
            ("input 0 is dtype=torch.float64, not dtype=torch.float32", nothing, (SQUARE.double(),)),
            ("input 0 is stride=(1, 4), not stride=(4, 1)", nothing, (SQUARE.t(),)),
            ("input 0 is requires_grad=True, not", nothing, (SQUARE.clone().requires_grad_(),)),
            ("the graph is matmul_1 = matmul @", nothing, (SQUARE, True)),
            ("the key is the same", lambda: self.cache_in("another")),
        ]
        self.start("a.fscope")
        for words, context, *call in causes:
            with self.subTest(words), context():
                inputs, options = (*call, {})[:2] if call else ((), {})
                self.assertEqual(self.start("b.fscope", *inputs, **options)["plans"][0]["cache"], "miss")
                said = self.fusescope("diff", "a.fscope", "b.fscope").stdout.partition("missed the cache")[2]
                self.assertIn(words, " ".join(said.partition("\n\n")[0].split()))

    def test_one_recording_finds_what_the_cache_had_in_its_place(self):
        self.start("a.fscope")
        with inductor.patch(epilogue_fusion=False):
            [finding] = untimed(self.start("b.fscope")["findings"])
        self.assertEqual(finding["code"], "cache-miss")
        self.assertIn(
            "another key: torch._inductor.config.epilogue_fusion is False, not True.", finding["message"]
        )

    def test_a_bypass_has_its_reason_and_the_advice_works(self):
        inputs, custom = SQUARE.clone().requires_grad_(), {"function": lambda x: Square.apply(x)}
        report = self.start("a.fscope", inputs, **custom)
        [finding] = untimed(report["findings"])
        self.assertEqual((finding["code"], report["plans"][0]["cache"]), ("cache-bypass", "bypass"))
        self.assertIn("autograd_function_apply", finding["message"])
        with torch._functorch.config.patch(autograd_cache_allow_custom_autograd_functions=True):
            self.assertEqual(self.start("b.fscope", inputs, **custom)["plans"][0]["cache"], "miss")
        with inductor.patch(post_grad_custom_post_pass=lambda graph: None):
            self.assertIn("CustomGraphPass", untimed(self.start("c.fscope")["findings"])[0]["advice"])

    def test_redaction_keeps_the_answers_and_drops_the_keys(self):
        with torch.compiler.config.patch(cache_key_tag="zanzibar"):
            report = self.start("a.fscope")
        self.assertIn(b"zanzibar", (self.folder / "a.fscope").read_bytes())
        self.fusescope("export", "a.fscope", "--format", "session", "--redact", "-o", "b.fscope")
        self.assertNotIn(b"zanzibar", (self.folder / "b.fscope").read_bytes())
        redacted = self.report("b.fscope")
        self.assertEqual((redacted["start_up"], redacted["plans"][0]["cache"]), (report["start_up"], "miss"))
