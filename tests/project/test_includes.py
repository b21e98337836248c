"""Data flows one way through the folders, and node kinds are spelled out in one place."""

import graphlib
import re
import unittest
from posixpath import dirname

from command import SOURCE

# A folder may use only those before it. Its subfolders count as a part of it, unless they are listed.
ORDER = """core/support core/ir core/inputs core/run virtual_gpu core/profiler core/profiler/host
    core/profiler/cupti core/codegen core/optimizer core/analysis core/layout core/timeline sessions importers
    capture reports ui/model ui/widgets ui ui/window app""".split()  # noqa: SIM905
WORKER = {
    "core/profiler/host",
    "core/profiler/cupti",
    "core/codegen",
    "core/optimizer",
    "app/capture",
    "app/record",
    "virtual_gpu",
}
# What matches an include, and the only folders that may have one.
LIBRARIES = {
    r"(torch|ATen|c10|caffe2)/|cupti|nvrtc|cuda|core/(optimizer|codegen|profiler/(host|cupti))/": WORKER,
    r"capture/interface/": {"capture", "ui", "app"},
    r"capture/": {"capture", "app"},
    r"Q[A-Za-z]|ui/": {"ui", "app/gui"},
    r"(graphviz/)?(gvc|cgraph)": {"core/layout"},
    r"sqlite3|SQLiteCpp/": {"sessions", "importers", "reports"},
    r"nlohmann/|simdjson": {"sessions", "importers", "reports", "capture", "app"},
    r"utf8cpp/|iconv|spawn\.h": {"core/support"},
    r"CLI/": {"app/options"},
}
KIND_TEST = re.compile(r'([=!]= |starts_?[wW]ith\()"(prim|aten)::')


def rank(path):
    parts = [part for part in ORDER if path.startswith(part + "/")]
    return ORDER.index(max(parts, key=len)) if parts else None


def faults(files):
    found, uses = [], {}
    for path, text in files.items():
        for quote, name in re.findall(r'^\s*#\s*include\s*(["<])([^">]+)', text, re.MULTILINE):
            allowed = next(
                (folders for pattern, folders in LIBRARIES.items() if re.match(pattern, name)), None
            )
            is_ours = quote == '"' and "/" in name
            if allowed and not any(path.startswith(folder + "/") for folder in allowed):
                found.append(f"{path} may not use {name}")
            elif rank(path) is None or (is_ours and (rank(name) is None or rank(name) > rank(path))):
                found.append(f"{path} includes {name}, against the flow")
            elif is_ours and dirname(name) != dirname(path):
                uses.setdefault(dirname(path), set()).add(dirname(name))
        if KIND_TEST.search(text) and not path.startswith(
            ("core/ir/kinds.", "virtual_gpu/")
        ):  # It sees no nodes.
            found.append(f"{path} tests a node's kind by its spelling")
    try:
        graphlib.TopologicalSorter(uses).prepare()
    except graphlib.CycleError as loop:
        found.append("a loop: " + " > ".join(loop.args[1]))
    return found


class Includes(unittest.TestCase):
    def test_the_project_keeps_to_the_order(self):
        roots = [SOURCE / name for name in {part.split("/")[0] for part in ORDER}]
        files = [file for root in roots for file in root.rglob("*") if file.suffix in (".h", ".cpp")]
        self.assertGreater(len(files), 50)
        self.assertEqual(faults({str(file.relative_to(SOURCE)): file.read_text() for file in files}), [])

    def test_each_check_can_fail(self):
        for files in [
            {"core/ir/a.h": "#include <QString>"},
            {"core/ir/a.h": '#include "../run/run.h"'},
            {"core/profiler/a.h": '#include "core/profiler/host/recorder.h"'},
            {"reports/a.cpp": '#include "core/optimizer/capture.h"'},
            {"capture/a.cpp": '#include "reports/formats.h"'},
            {"reports/a.cpp": '#include "capture/interface/capture.h"'},
            {"ui/a.cpp": '#include "capture/remote/remote.h"'},
            {"sessions/a.cpp": '#include "importers/file_kind.h"'},
            {"ui/model/a.cpp": '#include "ui/graph/camera.h"'},
            {"sessions/a.cpp": '#include "tests/support/program_builder.h"'},
            {"core/new/a.cpp": "#include <vector>"},
            {"ui/graph/a.h": '#include "ui/panels/b.h"', "ui/panels/b.h": '#include "ui/graph/c.h"'},
            {"reports/a.h": '#include "reports/page/b.h"', "reports/page/b.h": '#include "reports/c.h"'},
            {"ui/a.cpp": 'if (node.kind == "prim::If")'},
        ]:
            self.assertEqual(len(faults(files)), 1, files)
