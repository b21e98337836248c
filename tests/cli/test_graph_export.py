"""export --format svg and dot, on sessions/sample_run.cpp."""

import unittest
from xml.etree import ElementTree

from command import BUILD, ScriptedWorkerTest

HAS_GRAPHVIZ = "FUSESCOPE_GUI:BOOL=OFF" not in (BUILD / "CMakeCache.txt").read_text()


class GraphExport(ScriptedWorkerTest):
    def setUp(self):
        super().setUp()
        self.capture("--runs", "0")

    def export(self, kind, *options):
        return self.fusescope("export", "out.fscope", "--format", kind, "-o", "-", *options).stdout

    def words(self, *options):
        picture = ElementTree.fromstring(self.export("svg", *options))
        return [text.text for text in picture.iter("{http://www.w3.org/2000/svg}text")]

    @unittest.skipUnless(HAS_GRAPHVIZ, "needs a build with Graphviz")
    def test_draws_the_chosen_pass_as_open_as_asked(self):
        self.assertIn("Fusion group 1", self.words())
        self.assertNotIn("Fusion group 1", self.words("--pass", "saved"))
        self.assertGreater(len(self.words("--open", "all")), len(self.words("--open", "0")))
        self.assertGreater(len(self.words("--plumbing")), len(self.words()))
        self.assertIn('label="passed"', self.export("dot"))

    @unittest.skipUnless(HAS_GRAPHVIZ, "needs a build with Graphviz")
    def test_refuses_what_it_cannot_draw(self):
        export = ("export", "out.fscope", "--format", "svg", "-o", "graph.svg")
        self.assert_refused("--open takes a number", *export, "--open", "2x")
        self.assert_refused("Nonsense", *export, "--pass", "Nonsense")

    @unittest.skipIf(HAS_GRAPHVIZ, "needs a build without Graphviz")
    def test_says_when_the_build_cannot_draw(self):
        self.assert_refused("no Graphviz", "export", "out.fscope", "--format", "dot", "-o", "graph.dot")
