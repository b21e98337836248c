"""IR text and logs as people paste and save them. None of this needs PyTorch."""

import gzip
import json
import re

from command import SOURCE, CommandTest

SAMPLES = SOURCE / "tests/fuzz/corpus/ir"
GRAPH = (SAMPLES / "nvfuser.txt").read_text()
LOG = (SAMPLES / "executor.log").read_text()


def each_line(text, change):
    return "".join(change(line) + "\n" for line in text.splitlines())


class IrText(CommandTest):
    def write(self, content):
        (self.folder / "text").write_bytes(content if isinstance(content, bytes) else content.encode())
        return "text"

    def load(self, content):
        self.fusescope("import", self.write(content), "-o", "out.fscope")
        return self.report("out.fscope")

    def everything(self, content):
        report = self.load(content)
        tables = ("node_versions", "value_names", "nodes", "locations", "guards", "fusion_groups")
        return report, [self.query("out.fscope", f"SELECT * FROM {table}") for table in tables]

    def test_every_version_is_printed_back_as_it_was(self):
        for name in ("torch-1.5-bailout", "torch-1.7-strides", "nvfuser", "oddities"):
            with self.subTest(name):
                shown = self.fusescope("show", SAMPLES / f"{name}.txt", "--pass", 1).stdout
                bare = re.compile(r"(, scope: \S+)? # [^#\n]*:\d+$", re.MULTILINE)
                self.assertEqual(bare.sub("", shown), bare.sub("", (SAMPLES / f"{name}.txt").read_text()))

    def test_groups_and_guards_of_every_version(self):
        half = "Half(8, 4, strides=[4, 1], requires_grad=0, device=cuda:0)"
        double = "Double(1:2, 2:1, requires_grad=0, device=cuda:0)"
        for name, ops, guard, expected in [
            ("torch-1.5-bailout", ["aten::mul", "aten::tanh"], None, [["Double(1, 2)"]] * 2),
            ("torch-1.7-strides", ["aten::sin", "aten::cos"], "prim::TypeCheck", [[double]]),
            ("nvfuser", ["aten::relu", "aten::neg"], "prim::CudaFusionGuard", [[half]]),
            ("oddities", ["aten::exp"], None, []),
        ]:
            with self.subTest(name):
                report = self.load((SAMPLES / f"{name}.txt").read_text())
                self.assertEqual([(g["ops"], g["guard"]) for g in report["groups"]], [(ops, guard)])
                rows = self.query("out.fscope", "SELECT expected FROM guards")
                self.assertEqual([json.loads(row[0]) for row in rows], expected)
                self.assertEqual(
                    (report["device"], report["calls"], report["warnings"]), ("imported", [], [])
                )

    def test_places_and_scopes(self):
        self.load((SAMPLES / "torch-1.7-strides.txt").read_text())
        path = r"C:\Users\me\my model.py"
        self.assertEqual(
            self.query("out.fscope", "SELECT path, line FROM node_lines"), [(path, 5), (path, 6)]
        )
        self.load((SAMPLES / "oddities.txt").read_text())
        modules = self.query("out.fscope", "SELECT parent_id, name FROM modules")
        self.assertEqual(modules, [(None, ""), (1, "body"), (2, "act")])

    def test_damaged_utf16_is_refused_and_not_cut_short(self):
        whole = (GRAPH + GRAPH).encode("utf-16")
        middle = len(GRAPH.encode("utf-16"))
        line = GRAPH.count("\n") + 1
        for content, place in [
            (whole[:middle] + b"\0\xd8" + whole[middle:], line),
            (whole[:-1], 2 * line - 2),
        ]:
            (self.folder / "graph.txt").write_bytes(content)
            self.assert_refused(
                f"UTF-16 text is damaged or cut short in line {place}.", "report", "graph.txt"
            )
        self.assertEqual(self.everything(("\ufeff" + GRAPH).encode("utf-16-be")), self.everything(GRAPH))

    def test_every_way_of_saving_gives_the_same(self):
        for clean in (GRAPH, (SAMPLES / "oddities.txt").read_text(), LOG):
            expected = self.everything(clean)
            prose = (
                "Output of last_executed_optimized_graph():\n\n```python\n{}```\nWhy? See %5 in graph(...).\n"
            )
            for name, content in {
                "no indentation": each_line(clean, str.strip),
                "tabs and trailing spaces": clean.replace("\n", "\n\t" if clean == LOG else " \n\t"),
                "CRLF and a byte-order mark": "\ufeff" + clean.replace("\n", "\r\n"),
                "CR": clean.replace("\n", "\r"),
                "no last line break": clean.rstrip(),
                "blank lines": clean.replace("\n", "\n\n"),
                "fences and prose": prose.format(clean),
                "fences on the same lines": f"```{clean.rstrip()}```" if clean != LOG else clean,
                "quoted": each_line(clean, lambda line: f"> {line}"),
                "a forum's typography": clean.replace("  ", "\xa0 ")
                .replace("-> ()", "→ ()")
                .replace('="a', "=“a"),
                "PowerShell": clean.replace("\n", "\r\n").encode("utf-16"),
                "gzip": gzip.compress(clean.encode()),
            }.items():
                with self.subTest(name, text=clean[:30]):
                    self.assertEqual(self.everything(content), expected)

    def test_a_log_gives_passes_and_source(self):
        for content in (LOG, each_line(LOG, lambda line: f"2025-01-01T10:00:00Z 45%|## | [rank0]: {line}")):
            report = self.load(content)
            names = ["Preoptimize", "InsertProfiling", "Profiled", "EliminateDeadCode", "Optimized"]
            self.assertEqual([step["name"] for step in report["passes"]], names)
            self.assertEqual([step["changed"] for step in report["passes"]], [True, True, False, False, True])
            source = 'extern "C" __global__\nvoid fused_sin_cos(float* x) {\n  x[0] = 1;\n}\n'
            self.assertEqual(
                self.query("out.fscope", "SELECT kernel, cuda, grid, block, loop_nest FROM fusion_groups"),
                [("fused_sin_cos", source, "1", "2", "{\n}\n")],
            )

    def test_a_kernel_goes_to_no_group_with_other_ops(self):
        report = self.load(LOG.replace("fused_sin_cos", "fused_sin_cos_add"))
        self.assertIsNone(report["groups"][0]["kernel"])
        self.assertIn("Left out 1 kernel", report["warnings"][0])

    def test_a_log_cut_short_gives_what_is_whole(self):
        report = self.load("".join(LOG.splitlines(keepends=True)[3:30]))
        self.assertEqual([step["name"] for step in report["passes"]][0], "InsertProfiling")
        self.assertEqual(len(report["passes"]), 3)
        self.assertRegex(report["warnings"][0], "Left out 2 graphs .* line 1:")

    def test_several_graphs_are_steps_named_by_their_headings(self):
        report = self.load((SAMPLES / "post.txt").read_bytes())
        self.assertEqual([step["name"] for step in report["passes"]], ["Before", "Graph 2"])
        self.assertIn("lacks the 'with prim::TensorExprGroup_0", report["warnings"][0])

    def test_standard_input(self):
        self.assertEqual(self.report(self.write(GRAPH))["groups"][0]["ops"], ["aten::relu", "aten::neg"])
        self.assertIn("prim::CudaFusionGuard", self.fusescope("-", input=GRAPH).stdout)
        self.fusescope("import", "-", "-o", "out.fscope", input=LOG)
        self.assertIn("fused_sin_cos", self.fusescope("show", "out.fscope", "--cuda", 1).stdout)
        self.assert_refused("standard input: it holds no graph", "report", "-", input="")

    def test_it_can_be_exported_and_redacted(self):
        secret = (
            "graph(%secret : __torch__.secret.Secret):\n"
            '  %1 : Tensor = ^Secret[module="secret"](secret)(%secret)'
            ", scope: __module.secret # /secret.py:1:0\n"
            "  %2 : Tensor = prim::Constant[value= 1  secret [ CPUFloatType{2} ]]()\n"
            "  return (%1)\n"
        )
        for text in (f"Secret:\n{secret}secret again:\n{GRAPH}", LOG.replace("a.py", "secret.py")):
            for form in ("session", "markdown", "html", "bundle", "chrome", "csv"):
                with self.subTest(form):
                    self.fusescope("export", self.write(text), "--format", form, "--redact", "-o", form)
                    self.assertNotIn(b"secret", (self.folder / form).read_bytes().lower())

    def test_an_error_names_its_line(self):
        for old, new, message in [
            ("(%2, %3)", "(%2, %33)", "line 7: %33 is not defined"),
            ("-> (%7)", "-> (%6)", "line 14: %6 is not defined"),
            ("aten::relu(%x)", "aten::relu(%keep)", "line 21: %keep is not defined"),
            ("%4 : bool", "%3 : bool", "line 7: %3 is defined twice"),
            ("  %4 : bool = aten::__and__(%2, %3)", "...", "line 7: expected a node"),
            ("(%2, %3)", "(%2, %3", "line 7: expected '(' with its ')'"),
            ("(%2, %3)", "(%2, %3) %4", "line 7: expected the end of the line"),
            ("aten::__and__", "and", "line 7: expected an operator"),
            ("[cache_id=0]", "[0]", "line 10: expected an attribute"),
            ("[cache_id=0]", "[cache_id=0,]", "line 10: expected an attribute"),
            ("aten::__and__", "^Mine[0]()", "line 7: expected an attribute"),
            ("block1", "block2", "line 12: expected block1"),
            ("      -> (%7)\n", "", "line 14: expected '->' to end the open block"),
            ("%keep : bool):", "%keep : bool", "line 4: expected ',' or '):'"),
            (
                GRAPH[GRAPH.index("  return (%5)") :],
                "",
                "line 14: the graph that starts on line 3 ends without",
            ),
            (GRAPH, "  %1 : int = aten::dim(%x)\n", "line 3: this node is in no graph"),
        ]:
            with self.subTest(message):
                self.assert_refused(message, "report", self.write("Help!\n\n" + GRAPH.replace(old, new)))
        self.assert_refused("holds no graph. Make one", "report", self.write("[DEBUG kernel.cpp:1] hello\n"))
        self.assert_refused("is IR text, not a model", "capture", self.write(GRAPH), "-o", "out")

    def test_limits(self):
        nested = "graph():\n" + "= prim::If()\nblock0():\n" * 100_000
        self.assert_refused("nested deeper than the limit of 500", "report", self.write(nested))
        nested = "graph():\n" + "= prim::fork_0()\nreturn ()\nwith prim::fork_0 = graph():\n" * 100_000
        self.assert_refused("nested deeper than the limit of 500", "report", self.write(nested))
        many = "graph():\nreturn ()\n" * 20_001
        self.assert_refused("more graphs than the limit of 20,000", "report", self.write(many))
        with (self.folder / self.write(GRAPH + "\n" * 2**20)).open("ab") as file:
            file.truncate(501 * 10**6)
        self.assert_refused("longer than the limit of 500 MB", "report", "text")

    def test_a_graph_opens_with_any_prefix_on_its_lines(self):
        def graph(text):
            return self.everything(text)[1]

        clean = graph(GRAPH)
        for prefix in (
            "2026-03-01T10:00:{:02}.1234567Z ",
            "[rank0]: ",
            "# ",
            "> ",
            "\x1b[32mINFO\x1b[0m {:02} | ",
        ):
            with self.subTest(prefix):
                lines = [prefix.format(number) + line for number, line in enumerate(GRAPH.splitlines())]
                self.assertEqual(graph("\n".join(lines)), clean)

    def test_a_log_opens_after_the_programs_own_output(self):
        groups = self.load(LOG)["groups"]
        for before in ("{'lr': 0.1}\n", '{"loss": 2.5}\n', "[1, 2]\n", "step done\n" * 300_000):
            self.assertEqual(self.load(before + LOG)["groups"], groups, before[:20])

    def test_other_formats_are_named(self):
        fx = "graph():\n    %x : [num_users=1] = placeholder[target=x]\n    return x\n"
        self.assert_refused("torch.fx", "report", self.write(fx))
        self.assert_refused("file", "report", "-", input='{"traceEvents": []}')

    def test_every_node_that_computes_is_an_op(self):
        text = self.fusescope(
            "report",
            self.write(
                "graph(%x : Tensor):\n  %y : Tensor = prim::mkldnn_convolution(%x)\n"
                "  %z : Tensor = ^Swish()(%y)\n  %t : (Tensor) = prim::TupleConstruct(%z)\n  return (%t)\n"
            ),
        ).stdout
        ops = text[text.index("Ops") :]
        self.assertEqual(
            [name in ops for name in ("mkldnn_convolution", "Swish", "Tuple")], [True, True, False]
        )
