"""Real captures of the test models."""

import importlib.metadata
import importlib.util
import json
import unittest
from pathlib import Path

from command import BUILD, CommandTest

MODELS = BUILD / "tests/models"
EXAMPLES = BUILD / "share/fusescope/examples"
OPERATORS = MODELS / "libsample_operators.so"
SESSION = "out.fscope"
HAS_CUDA = (
    Path(importlib.util.find_spec("torch").origin).with_name("lib").joinpath("libtorch_cuda.so").exists()
)
needs_cuda_source = unittest.skipUnless(HAS_CUDA, "needs a CUDA build of PyTorch")


def jit_name(private_module, name):
    """As advice must spell it: the public name up to PyTorch 2.13, and the private one after that."""
    version = tuple(map(int, importlib.metadata.version("torch").split(".")[:2]))
    return f"torch.jit.{name}" if version <= (2, 13) else f"torch.jit.{private_module}.{name}"


class CaptureTest(CommandTest):
    default_device = "preview"
    #: Checking results takes a second process, which most tests have no use for.
    verifies = False

    def arguments(self, model, *inputs, runs=3, options=()):
        path = MODELS / (model if "." in str(model) else f"{model}.pt")
        words = ["capture", path, "-o", SESSION, *options]
        if "--device" not in options:
            words += ["--device", self.default_device]
        if not self.verifies and not {"--verify", "--no-verify", "--variants"} & set(options):
            words.append("--no-verify")
        if runs is not None:
            words += ["--runs", runs]
        for spec in inputs:
            words += ["--inputs", spec]
        return words

    def capture(self, model, *inputs, status=0, **more):
        """Returns the JSON report, and keeps what the command said in self.said."""
        self.said = self.fusescope(*self.arguments(model, *inputs, **more), status=status).stderr
        return self.report(SESSION)

    def preview_on_cpu(self):
        """Without a C++ compiler for its fusion groups, preview runs a model on the CPU, and times it."""
        self.env["PATH"] = str(self.folder)

    def rows(self, sql):
        return self.query(SESSION, sql)

    def column(self, sql):
        return [row[0] for row in self.rows(sql)]

    def origins(self):
        return {
            node: json.loads(origins or "[]") for node, origins in self.rows("SELECT id, origins FROM nodes")
        }

    def kinds(self):
        return dict(self.rows("SELECT node_id, kind FROM node_versions"))

    def nodes_of(self, stage):
        return self.column(
            "SELECT node_id FROM passes p JOIN graph_nodes g USING (graph_id) "
            f"WHERE plan_id = 1 AND stage = '{stage}' ORDER BY span, version_id"
        )

    def module_paths(self):
        """Each node's module, as "encoder.0"."""
        paths = {None: None}
        for module, parent, name in self.rows("SELECT id, parent_id, name FROM modules"):
            paths[module] = f"{paths[parent]}.{name}" if paths[parent] else name
        return {node: paths[module] for node, module in self.rows("SELECT id, module_id FROM nodes")}

    def line_of(self, node):
        """The text of the node's innermost frame."""
        [(text, first, line)] = self.rows(
            "SELECT text, first_line, line FROM nodes n JOIN locations l ON l.id = n.location_id "
            f"JOIN sources s ON s.id = l.source_id WHERE n.id = {node}"
        )
        return text.split("\n")[line - first].strip()


def short(ops):
    return "+".join(op.removeprefix("aten::") for op in ops)


def codes(report):
    return {finding["code"] for finding in report["findings"]}
