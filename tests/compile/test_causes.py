"""The cause that is named for each kind of guard and of graph break is the true one."""

import enum
import importlib
import json
import re
import sys
import textwrap
import unittest
from pathlib import Path

from command import IS_2_11, CompileTest, untimed
from in_process import AdviceTest, X, findings, recorded, torch


def line_in(function, offset):
    return f"test_causes.py:{function.__code__.co_firstlineno + offset}"


def under(context, *arguments):
    def call(compiled):
        with context():
            compiled(*arguments)

    return call


def scaled_by(text):
    return lambda x: x * len(text)


class Marked(torch.Tensor):
    pass


class Plain:
    pass


class Layer(torch.nn.Module):
    def __init__(self, depth):
        super().__init__()
        self.depth = depth

    def forward(self, x, past):
        return x + past[self.depth]


class Guards(AdviceTest):
    def test_each_kind_is_named_as_the_user_would(self):
        named, kinds, plain = Plain(), enum.Enum("Kind", "A B"), (Plain(), Plain())
        named.a = 1
        dropping, y = torch.nn.Sequential(torch.nn.Dropout()), X + 1
        cases = [
            ("len(items)", "Stack its", lambda items: sum(items), ([X, y],), ([X, y, y + 1],)),
            ("len(items)", "Stack its", lambda x, items: x + sum(items), (X, []), (X, [y])),
            ("len(d)", "Stack its", lambda d: sum(d.values()), ({"a": X},), ({"a": X, "b": y},)),
            ("the keys of d", "same keys", lambda d: sum(d.values()), ({"a": X},), ({"b": X},)),
            ("the keys of d", "same keys", lambda x, d: x + ("k" in d), (X, {"a": 1}), (X, {"k": 1})),
            ("the type of items", "same type", lambda items: sum(items), ([X, y],), ((X, y),)),
            ("the type of x", "subclass", lambda x: x + 1, (X,), (X.as_subclass(Marked),)),
            ("n", "None", lambda x, n: x * 2 if n is None else x + n, (X, None), (X, y)),
            ("n", "None", lambda x, n: x * 2 if n is None else x + n, (X, y), (X, None)),
            ("rate", "as a tensor", lambda x, rate: x * rate, (X, 0.5), (X, 0.25)),
            ("flag", "Each value", lambda x, flag: x * 2 if flag else x + 1, (X, True), (X, False)),
            ("text", "the one around it", lambda x, f: f(x), (X, scaled_by("a")), (X, scaled_by("bb"))),
            ("the function f", "Each function", lambda x, f: f(x), (X, torch.sin), (X, torch.cos)),
            ("the function f", "Each function", lambda x, f: f(x), (X, lambda x: x + 1), (X, lambda x: -x)),
            ("kind", "object once", lambda x, kind: x + (kind is kinds.A), (X, kinds.A), (X, kinds.B)),
            ("o", "object once", lambda x, o: x + id(o) % 2, (X, plain[0]), (X, plain[1])),
            ("whether o has a", "__init__", lambda x, o: x + hasattr(o, "a"), (X, plain[0]), (X, named)),
            ("which of .*x.*y.* are one tensor", "separate", lambda x, y: x + y, (X, y), (X, X)),
            ("whether . and . are one object", "separate", lambda x, y: x + y, (X, X), (X, y)),
            ("grad_mode", "same grad mode", lambda x: x + 1, (X,), under(torch.no_grad, X)),
            (
                "the default device.*",
                "settings",
                lambda x: x + 1,
                (X,),
                under(lambda: torch.device("meta"), X),
            ),
            (
                r"m\[0\].training",
                "both modes",
                lambda x, m: m(x),
                (X, dropping),
                lambda f: f(X, dropping.eval()),
            ),
        ]
        for subject, advice, function, *calls in cases:
            with self.subTest(subject):
                finding = self.only("guard-failure", advice, function, *calls)
                subject = subject.replace("len(items)", r"len\(items\)").replace("len(d)", r"len\(d\)")
                self.assertRegex(finding["title"], f"^1 recompilation because {subject} changed$")
                self.assertNotRegex(finding["message"].partition("`")[0], r"___|_modules|L\[")

    def test_a_size_that_is_dynamic_by_now_is_not_blamed_again(self):
        calls = [(torch.ones(size), tag) for size, tag in [(4, "early"), (8, "early"), (8, "late")]]
        found = findings(lambda x, tag: x * 2 if tag == "late" else x + 1, *calls)
        self.assertCountEqual(
            [each["message"].partition(". ")[0] for each in found],
            ["In call 2, size 0 of x was 8, not 4", "In call 3, tag was 'late', not 'early'"],
        )

    def test_the_nearest_plan_gives_the_cause(self):
        def forward(**kwargs):
            return kwargs["x"].sum() + kwargs["cache"].sum() * (kwargs["mask"] if len(kwargs) == 3 else 1)

        def generate(compiled):
            for prompt in (7, 12):
                cache = torch.zeros(prompt + 11)
                compiled(x=torch.ones(prompt), cache=cache)
                compiled(x=torch.ones(1), cache=cache, mask=torch.ones(()))

        causes = [each["message"].partition(". ")[0] for each in findings(forward, generate)]
        self.assertCountEqual(
            causes,
            [
                "In call 2, len(kwargs) was 3, not 2",
                "In call 3, size 0 of x was 12, not 7",
                "In call 4, size 0 of cache was 23, not 18",
            ],
        )

    def test_the_line_that_needs_a_size_exact(self):
        def repeat(x):
            y = x.sin()
            return y + len([0] * x.shape[0])

        calls = [(torch.ones(size),) for size in (4, 5, 6)]
        finding = self.only("guard-failure", "would not help", repeat, *calls)
        self.assertEqual((finding["source"], finding["setting"]), (line_in(repeat, 2), None))
        self.assertEqual(len(findings(repeat, *calls, dynamic=True)), 1)

    def test_sizes_with_bounds_and_sizes_that_were_equal(self):
        def either(x):
            return x * 2 if x.shape[0] > 8 else x + 1

        finding = self.only("guard-failure", "one side", either, (X,), (torch.ones(16),), dynamic=True)
        self.assertIn("size 0 of x was 16, not at least 2 and at most 8", finding["message"])
        equal = lambda x, y: x.sum() + y.sum(), (X, X + 1), (X, torch.ones(5))
        self.only("guard-failure", "use_duck_shape", *equal, dynamic=True)
        with torch.fx.experimental._config.patch(use_duck_shape=False):
            self.none(*equal, dynamic=True)

    def test_a_guard_that_ties_two_sizes_does_not_say_which_changed(self):
        rows = torch.ones(4, 16)
        sliced = (rows[:, :16],), (rows[:, :8],)
        finding = self.only("guard-failure", ".contiguous()", lambda x: x + 1, *sliced, dynamic=True)
        self.assertIn("stride 0 of x was not the same as size 1 of x", finding["title"])
        copied = (rows[:2],), (torch.ones(2, 16),)
        finding = self.only("guard-failure", ".clone()", lambda x: x + 1, *copied, dynamic=True)
        self.assertIn("whether an input is a view of another tensor changed", finding["title"])
        self.none(lambda x: x + 1, *((x.clone(),) for (x,) in (*sliced, *copied)), dynamic=True)

    def test_a_setting_that_the_first_call_fills_in(self):
        class Config:
            def __getattribute__(self, name):
                return super().__getattribute__(name)

        class Head(torch.nn.Module):
            def __init__(self, kind):
                super().__init__()
                self.config = Config()
                self.config.kind = kind

            def forward(self, x):
                if self.config.kind is None:
                    self.config.kind = "regression"
                return x + 1

        finding = self.only("guard-failure", "set it beforehand", Head(None), (X,), (X,))
        self.assertIn("because self.config.kind changed", finding["title"])
        self.none(Head("regression"), (X,), (X,))

    def test_the_stride_of_a_dimension_of_one(self):
        rows = [torch.ones(1, length)[:, -1:].contiguous() for length in (3, 4)]
        self.only("guard-failure", "has size 1", lambda x: x + 1, *((each,) for each in rows), dynamic=False)
        cloned = ((each.clone(memory_format=torch.contiguous_format),) for each in rows)
        self.none(lambda x: x + 1, *cloned, dynamic=False)

    def test_instances_that_differ_and_a_counter_that_changes(self):
        past = [X + depth for depth in range(10)]

        def work():
            for layer in [Layer(depth) for depth in range(10)]:
                torch.compile(layer, backend="eager")(X, past)

        cause, limit = untimed(recorded(work).report()["findings"])
        self.assertIn("modules of one class differ in self.depth", cause["title"])
        self.assertEqual(
            (cause["source"], limit["code"]), (line_in(Layer.forward, 1), "specializations-exhausted")
        )
        self.assertNotIn("buffer", cause["advice"])
        layer = Layer(0)
        self.only(
            "guard-failure", "buffer", layer, (X, past), lambda f: (setattr(layer, "depth", 1), f(X, past))
        )

    def test_a_class_that_is_made_anew(self):
        def build():
            class Head(torch.nn.Module):
                scale = 2

                def forward(self, x):
                    return x * self.scale

            return Head()

        def work():
            with self.assertRaises(torch._dynamo.exc.FailOnRecompileLimitHit):
                for head in [build() for _ in range(9)]:
                    torch.compile(head, backend="eager", fullgraph=True)(X)

        cause, limit = untimed(recorded(work).report()["findings"])
        self.assertEqual(cause["title"], "7 recompilations because the class Head is made anew")
        self.assertEqual(limit["code"], "specializations-exhausted")


class Breaks(AdviceTest, CompileTest):
    def library(self, source):
        folder = self.folder / "site-packages"
        folder.mkdir()
        (folder / "layerlib.py").write_text(textwrap.dedent(source))
        sys.path.insert(0, str(folder))
        self.addCleanup(sys.path.remove, str(folder))
        self.addCleanup(sys.modules.pop, "layerlib")
        return importlib.import_module("layerlib")

    def test_a_librarys_break_has_the_users_line_and_no_edit(self):
        library = self.library("""
            def noisy(x):
                print(end="")
                return x.cos()

            def rows(x):
                return x.nonzero().sum()
            """)

        def model(x):
            return library.rows(library.noisy(x.sin()))

        noisy, rows = sorted(findings(model), key=lambda each: each["source"])
        self.assertEqual(noisy["title"], "A graph break in noisy (layerlib)")
        self.assertIn(
            f'layerlib.py:3 in layerlib, `print(end="")`, reached from {line_in(model, 1)}', noisy["message"]
        )
        self.assertNotRegex(noisy["advice"], "Remove|Move")
        self.assertEqual(
            rows["setting"], ["--set", "torch._dynamo.config.capture_dynamic_output_shape_ops=True"]
        )

    def test_the_break_that_leaves_most_eager_comes_first_with_what_follows_from_it(self):
        square = torch.ones(256, 256)

        def scale(x):
            return x * 2

        def heavy(x):
            for _ in range(3):
                print(end="")
                parts = {name: each for name, each in {"a": x}.items()}
                x = parts["a"] @ x
            return scale(x) + scale(x[0])

        def model(x):
            x = x[:, :].sin() * x[0, 0].item()
            return heavy(x)

        first, second = [each for each in findings(model, *[(square,)] * 4) if each["code"] != "runs-eagerly"]
        self.assertEqual((first["source"], second["source"]), (line_in(heavy, 2), line_in(model, 1)))
        self.assertRegex(first["message"], r"inside a loop.* outside graphs, \d+% .* 1 recompilation")
        self.assertGreater(first["stake_ns"], second["stake_ns"])

    def test_what_never_compiles_after_a_recurrent_layer(self):
        rnn = torch.nn.LSTM(4, 4)

        def model(x):
            x = x.sin()[None]
            return rnn(x)[0].cos() * 2

        [finding] = [each for each in findings(model) if each["code"] == "graph-break"]
        self.assertIn("disable", finding["advice"])
        # Later versions resume after it.
        self.assertRegex(
            finding["message"], "(the rest|all) of model runs as Python" if IS_2_11 else "nn.LSTM"
        )
        apart = torch.compiler.disable(lambda x: rnn(x)[0])
        self.assertIn("2 graphs", findings(lambda x: apart(x.sin()[None]).cos() * 2)[0]["message"])

    def test_an_unknown_kind_has_dynamos_words(self):
        finding = self.only("graph-break", "", lambda x: x.sin().resize_(2))
        self.assertIn("Unsupported Tensor.resize_() call. Dynamo", finding["message"])

    def test_an_optimizers_own_breaks_are_no_finding(self):
        weight = torch.nn.Parameter(X.clone())
        weight.grad = X.clone()
        optimizer = torch.optim.Adam([weight], lr=torch.tensor(0.1))
        self.none(lambda: optimizer.step(), ())
        torch.optim.lr_scheduler.StepLR(optimizer, 1)
        self.none(lambda: optimizer.step(), ())

    def test_every_kind_in_dynamos_registry_has_true_words_or_its_own(self):
        registry = Path(torch._dynamo.__file__).with_name("graph_break_registry.json")
        if not registry.exists():
            self.skipTest("needs a PyTorch with a registry of graph breaks")
        entries = [each[0] for each in json.loads(registry.read_text()).values()]
        self.write(
            "log.txt",
            "".join(
                f"Graph break in user code at model.py:{line}\nGraph Break Reason: {each['Gb_type']}\n"
                f"  Explanation: {each['Explanation']}\n"
                + "".join(f"  Hint: {hint}\n" for hint in each["Hints"])
                for line, each in enumerate(entries, 1)
            ),
        )
        report = self.report("log.txt")
        ours = {
            each["reason"]: each["cause"]
            for each in report["graph_breaks"]
            if "cannot trace this" not in each["cause"]
        }
        present = {each["Gb_type"] for each in entries}
        known = {kind: words for words, kinds in KNOWN_BREAKS.items() for kind in kinds if kind in present}
        self.assertGreater(len(known), 15)
        self.assertEqual(ours, known)
        # Two kinds only say what became of the break before them.
        self.assertEqual(len(report["findings"]), len(entries) - 2)
        for finding in report["findings"]:
            kind = entries[int(finding["source"].partition(":")[2]) - 1]["Gb_type"].strip()
            self.assertIn(ours.get(kind, kind), finding["message"])
            self.assertIsNone(
                re.search("trace_rules|report an issue", finding["advice"], re.IGNORECASE), kind
            )


#: Model-labelled, from each kind's explanation in PyTorch 2.11 and 2.16.
KNOWN_BREAKS = {
    "An if or a while depends on a tensor's values.": ["Data-dependent branching"],
    "Python reads a tensor's value.": [
        "Data dependent operator",
        "Unsupported Tensor.item() call with capture_scalar_outputs=False",
    ],
    "A tensor is used where Python needs a number, so its value is read.": [
        "Dynamic slicing with Tensor arguments",
        "unsupported index(Tensor)",
    ],
    "An op's result has a size that depends on the data, as with nonzero or a boolean index.": [
        "Dynamic shape operator"
    ],
    "It prints or logs, which a graph cannot do.": [
        "logging.Logger method not supported for non-export cases"
    ],
    "The code asks for a break, with graph_break() or torch.compiler.disable.": [
        "Call to `torch._dynamo.disable()`",
        "Call to `torch._dynamo.graph_break()`",
        "Call to `torch._dynamo.skip_frame()`",
        "Skip calling `torch.compiler.disable()`d function",
        "Skip inlining `torch.compiler.disable()`d function",
    ],
    "It calls backward(), which Dynamo does not trace.": ["Unsupported Tensor.backward() call"],
    "Dynamo does not trace nn.RNN, nn.GRU or nn.LSTM.": ["Attempted to wrap RNN, GRU, or LSTM"],
    "It calls a function that Dynamo does not look into, such as one written in C.": [
        "Attempted to call function marked as skipped",
        "Attempted to inline function marked as skipped",
        "Attempted to inline function marked as skipped (SkipFunctionVariable)",
    ],
    "It changes whether a tensor requires a gradient.": [
        "Unsupported Tensor.requires_grad_() call",
        "setattr() on Tensor.requires_grad",
        "requires_grad_() intermediate leaked as output",
        "returning intermediate with requires_grad_()",
    ],
    "Code under activation checkpointing changes a Python variable outside it, which the recomputation would "
    "change again.": ["HOP: Unsafe side effect"],
}


class Explosions(unittest.TestCase):
    """Matmuls are library calls, so nothing has to be built."""

    def explosions(self, function, *inputs):
        report = recorded(lambda: torch.compile(function)(*inputs)).report()
        return [each for each in report["findings"] if each["code"] == "graph-explosion"]

    def test_a_loop_over_time_and_not_one_over_layers(self):
        layers = torch.nn.ModuleList(torch.nn.Linear(4, 4, bias=False) for _ in range(40)).requires_grad_(
            False
        )

        def over_time(x):
            for _ in range(40):
                x = layers[0](x)
            return x

        def over_layers(x):
            for layer in layers:
                x = layer(x)
            return x

        [finding] = self.explosions(over_time, torch.ones(4, 4))
        self.assertEqual(
            (finding["title"], finding["source"]),
            ("A loop was unrolled into 40 kernels", line_in(over_time, 2)),
        )
        self.assertEqual(self.explosions(over_layers, torch.ones(4, 4)), [])
