"""Each folder includes only what the architecture lets it use."""

import re
import unittest

from command import SOURCE

LIBRARIES = {
    "LibTorch": r"(torch|ATen|c10|caffe2)/",
    "CUPTI": r"cupti",
    "NVRTC": r"nvrtc",
    "CUDA": r"cuda",
    "Qt": r"Q[A-Za-z]",
    "Graphviz": r"(graphviz/)?(gvc|cgraph)",
    "SQLite": r"sqlite3|SQLiteCpp/",
    "JSON": r"nlohmann/|simdjson",
    "CLI11": r"CLI/",
}
TORCH_FREE = {"core/ir", "core/inputs", "core/profiler", "core/analysis", "core/layout"}
RECORDERS = {"core/profiler/host", "core/profiler/cupti"}
# Besides itself, core/support and the standard library.
MAY_USE = {
    "core/support": set(),
    "core/ir": set(),
    "core/inputs": set(),
    "core/profiler": {"core/ir"},
    **{recorder: {"core/ir", "core/profiler", "LibTorch", "CUPTI", "CUDA"} for recorder in RECORDERS},
    "core/codegen": {"core/ir", "LibTorch", "NVRTC", "CUDA"},
    "core/optimizer": {"core/ir", "core/inputs", "core/profiler", "core/codegen", "LibTorch", "CUPTI", "CUDA"}
    | RECORDERS,
    "core/analysis": {"core/ir", "core/inputs", "core/profiler"},
    "core/layout": {"core/ir", "Graphviz"},
    "sessions": TORCH_FREE | {"SQLite", "JSON"},
    "ui": TORCH_FREE | {"sessions", "Qt"},
    "app/options": {"core/inputs", "sessions", "CLI11"},
    "app/cli": TORCH_FREE | {"app/options", "sessions", "JSON"},
    "app/gui": TORCH_FREE | {"app/options", "sessions", "ui", "Qt"},
    "app/capture": TORCH_FREE
    | RECORDERS
    | {"core/optimizer", "core/codegen", "sessions", "JSON", "LibTorch"},
}


def part_of(path):
    return max((part for part in MAY_USE if path.startswith(part + "/")), key=len, default=None)


def forbidden_includes(path, text):
    part = part_of(path)
    if part is None:
        return [f"{path} is in no known folder"]
    found = []
    for quote, name in re.findall(r'^\s*#\s*include\s*(["<])([^">]+)', text, re.MULTILINE):
        if quote == "<":
            used = next((library for library, pattern in LIBRARIES.items() if re.match(pattern, name)), part)
        else:
            used = part_of(name) if "/" in name else part
        if used not in {part, "core/support"} | MAY_USE[part]:
            found.append(f"{path} includes {name}")
    return found


class Includes(unittest.TestCase):
    def test_the_project_keeps_to_the_table(self):
        roots = [SOURCE / name for name in ("core", "sessions", "ui", "app")]
        files = [file for root in roots for file in root.rglob("*") if file.suffix in (".h", ".cpp")]
        self.assertGreater(len(files), 50)
        found = [
            line
            for file in files
            for line in forbidden_includes(str(file.relative_to(SOURCE)), file.read_text())
        ]
        self.assertEqual(found, [])

    def test_the_check_can_fail(self):
        for path, name in [
            ("core/ir/a.h", "<QString>"),
            ("core/ir/a.h", '"../profiler/run.h"'),
            ("core/profiler/a.h", '"core/profiler/host/recorder.h"'),
            ("ui/a.cpp", "<torch/script.h>"),
            ("sessions/a.cpp", '"tests/support/program_builder.h"'),
            ("core/new/a.cpp", "<vector>"),
        ]:
            self.assertEqual(len(forbidden_includes(path, f"#include {name}")), 1, name)
