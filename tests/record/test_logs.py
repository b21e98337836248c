"""TORCH_TRACE logs, as PyTorch writes them here."""

import gzip
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from command import FOR_INDUCTOR, CompileTest, untimed

PROGRAM = """
import torch
layer = torch.nn.Linear(8, 8)
def step(x):
    y = layer(x).relu()
    print(end="")
    return y.cos()
compiled = torch.compile(step)
for size in (4, 6):
    compiled(torch.ones(size, 8)).sum().backward()
with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profiler:
    compiled(torch.ones(6, 8)).sum().backward()
profiler.export_chrome_trace(torch.os.environ["TORCH_TRACE"] + ".json")
"""


class Logs(CompileTest):
    @classmethod
    def setUpClass(cls):
        cls.logs = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        (cls.logs / "train.py").write_text(PROGRAM)
        cache = {"TORCHINDUCTOR_CACHE_DIR": str(cls.logs / "cache")}
        for name in ("cold", "warm"):
            environment = {**os.environ, **FOR_INDUCTOR, **cache, "TORCH_TRACE": str(cls.logs / name)}
            subprocess.run(
                [sys.executable, "train.py"], cwd=cls.logs, env=environment, check=True, capture_output=True
            )
        [cls.cold] = (cls.logs / "cold").iterdir()

    def structure(self, *files):
        self.fusescope("import", *files, "-o", "out.fscope")
        report = self.report("out.fscope")
        plans = {plan["id"]: plan for plan in report["plans"]}
        return (
            sorted((plan["compile_id"], plan["name"]) for plan in plans.values() if plan["kind"] == "frame"),
            [
                (each["source"], each["cause"], plans[each["resumed"]]["name"])
                for each in report["graph_breaks"]
            ],
            sorted(group["kernel"] for group in report["groups"]),
            sorted(finding["code"] for finding in untimed(report["findings"])),
        )

    def test_it_shows_what_a_recording_does_with_or_without_cache_hits(self):
        logged = self.structure(self.logs / "cold")
        self.assertEqual(logged[3], ["graph-break", "guard-failure"])
        self.assertIn("size 0 of x was 6, not 4", self.fusescope("report", "out.fscope").stdout)
        self.assertIn('extern "C"', self.fusescope("show", "out.fscope", "--kernel", 1).stdout)
        self.assertRegex(
            self.fusescope("show", "out.fscope", "--pass", "dynamo").stdout,
            r"Tensor::relu\(%linear\) # train.py:5",
        )
        self.assertIn("size=[4, 8]", str(self.query("out.fscope", "SELECT expression FROM guards")))
        self.assertEqual(self.structure(self.logs / "warm"), logged)
        self.assertIn("cache_hits", self.report("out.fscope")["environment"])
        for log, answer in (("cold", "miss"), ("warm", "hit")):
            report = self.report(self.logs / log)
            self.assertEqual({plan["cache"] for plan in report["plans"]}, {answer})
            self.assertEqual(report["start_up"]["stages_ns"]["aot_autograd"] > 0, log == "cold")

        self.env.update(
            TORCH_TRACE=str(self.folder / "again"), TORCHINDUCTOR_CACHE_DIR=str(self.logs / "cache")
        )
        self.fusescope("record", "-o", "recorded.fscope", "--", sys.executable, self.logs / "train.py")
        self.assertEqual(
            sorted(group["kernel"] for group in self.report("recorded.fscope")["groups"]), logged[2]
        )

    def test_a_profilers_trace_joins_it(self):
        for name in ("cold", "warm"):
            self.fusescope("import", self.logs / f"{name}.json", self.logs / name, "-o", "out.fscope")
            sql = (
                "SELECT e.name, (SELECT max(kind) FROM node_versions v WHERE v.node_id = e.node_id) FROM "
                "named_events e WHERE name LIKE 'aten::%mm' ORDER BY start_ns"
            )
            self.assertEqual(self.query("out.fscope", sql), [("aten::addmm",) * 2, ("aten::mm",) * 2])
            self.assertEqual(
                self.query("out.fscope", "SELECT frontend, origin FROM runs"), [("compile", "log")]
            )

    def test_ranks_and_files_as_people_send_them(self):
        whole, text = self.structure(self.cold), self.cold.read_bytes()
        (self.folder / "log.gz").write_bytes(gzip.compress(text))
        (self.folder / "windows.txt").write_bytes(text.replace(b"\n", b"\r\n"))
        for name in ("log.gz", "windows.txt"):
            self.assertEqual(self.structure(name), whole)
        (self.folder / "ranks").mkdir()
        for rank in (10, 2):
            ranked = text.replace(b', "frame_id"', b', "rank": %d, "frame_id"' % rank)
            (self.folder / f"ranks/dedicated_log_torch_trace_rank_{rank}_x.log").write_bytes(ranked)
        (self.folder / "ranks/dedicated_log_torch_trace_idle.log").touch()
        self.fusescope("import", "ranks", "-o", "out.fscope")
        self.assertEqual(
            self.query("out.fscope", "SELECT value FROM environment WHERE key = 'rank'"), [("2",), ("10",)]
        )

    def test_a_cut_anywhere_gives_what_came_before(self):
        text = self.cold.read_bytes()
        start = text.index(b"dynamo_output_graph") + 5000
        for end in range(start, len(text) - 10_000, len(text) // 23):
            (self.folder / "cut.log").write_bytes(text[: end + (text[end - 1] == 10)])
            report = self.report("cut.log")
            self.assertIn("cut short", report["warnings"][0])
            self.assertEqual(report["plans"][0]["name"], "step")
        (self.folder / "cut.log").write_bytes(text[: text.index(b"dynamo_start")])
        self.assert_refused("tells of no compilation", "report", "cut.log")
