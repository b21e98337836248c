"""Jobs of several ranks, from made-up traces and dumps whose answers are known, and from real ones."""

import json
import pickle
import unittest

from command import SOURCE, CommandTest
from made_up_trace import Trace

SHARED = SOURCE.parent / "shared"
#: A rank is in one of the groups 1 and 2, and in one of 3 and 4.
GROUPS = {"0": [0, 1, 2, 3], "1": [0, 1], "2": [2, 3], "3": [0, 2], "4": [1, 3]}
ALL_REDUCE = "ncclDevKernel_AllReduce_Sum_f32_RING_LL"


def groups_of(rank):
    return [name for name, ranks in GROUPS.items() if rank in ranks]


class Traces(CommandTest):
    def job(self, computing, names_groups=True, numbered=False, steps=lambda rank: range(6)):
        """Each step computes, and then has an all_reduce of 100 µs in each of its rank's two small groups."""
        first_ends = {name: max(computing[rank] for rank in GROUPS[name]) + 100 for name in "12"}
        for rank in range(4):
            trace, clock = Trace(rank), 1_000_000 * rank
            _, first, second = groups_of(rank)
            for number in steps(rank):
                start = clock + number * 5000
                trace.step(number, start, 5000)
                trace.launch("aten::mm", "gemm", start, computing[rank], start + 20)
                spans = [
                    (computing[rank], first_ends[first]),
                    (first_ends[first], max(first_ends.values()) + 100),
                ]
                for at, (group, (begin, end)) in enumerate(zip((first, second), spans, strict=True)):
                    told = {
                        "Collective name": "allreduce",
                        "Process Group Name": group,
                        "dtype": "Float",
                        "In msg nelems": 250_000,
                    }
                    told |= {"Seq": number + 1} if numbered else {}
                    trace.launch(
                        "nccl:all_reduce",
                        ALL_REDUCE,
                        start + 10 + 10 * at,
                        end - begin,
                        start + 20 + begin,
                        stream=9,
                        **(told if names_groups else {}),
                    )
            config = [
                {"pg_name": name, "pg_desc": "undefined", "ranks": GROUPS[name]} for name in groups_of(rank)
            ]
            trace.save(self.folder / f"{rank}.json", world_size=4, pg_config=config)
        self.fusescope("import", ".", "-o", "job.fscope")
        return self.report("job.fscope")

    def test_blame_passes_through_the_ranks_that_were_waiting(self):
        for numbered in (False, True):
            report = self.job([1000, 1000, 1000, 3000], numbered=numbered)
            # Rank 2 comes last to as many collectives as rank 3 causes it to.
            self.assertEqual([each["straggler"] for each in report["ranks"]], [False, False, False, True])
            self.assertEqual([each["waited_ns"] for each in report["ranks"]], [12_000_000] * 3 + [0])
            slow = report["findings"][0]
            self.assertEqual((slow["code"], slow["title"]), ("slow-rank", "Rank 3 holds the others up"))
            self.assertIn("its GPU was still working, most of all in gemm", slow["message"])
            row = next(each for each in report["collectives"] if each["group"] == "the group 2")
            self.assertEqual(
                [
                    row[key]
                    for key in (
                        "op",
                        "ranks",
                        "count",
                        "bytes",
                        "moving_ns",
                        "waiting_ns",
                        "bus_bytes_per_second",
                    )
                ],
                ["all_reduce", 2, 6, 1_000_000, 600_000, 6_000_000, 1e10],
            )
        self.assertRegex(self.fusescope("report", "job.fscope").stdout, r"Rank 3 +3.00 ms|Rank 3 +5.00 ms")

    def test_a_broadcast_that_ends_early_on_one_rank_and_waits_that_overlap(self):
        """As in DDP, the root waits for the late rank 1 there, and rank 2 waits in the all_reduce."""
        for rank, (begin, end, reduces) in enumerate([(0, 2050, 2240), (2000, 2050, 2230), (0, 10, 200)]):
            trace = Trace(rank)
            for number in range(6):
                start = 1_000_000 * rank + number * 2500
                trace.step(number, start, 2500)
                for at in range(2):
                    kernel = "ncclDevKernel_Broadcast_RING_LL"
                    trace.launch(
                        "nccl:broadcast",
                        kernel,
                        start + 10 * at,
                        end - begin,
                        start + 30 + begin,
                        stream=9 + at,
                    )
                trace.launch(
                    "nccl:all_reduce", ALL_REDUCE, start + 20, 2340 - reduces, start + 30 + reduces, stream=9
                )
            trace.save(self.folder / f"{rank}.json")
        report = self.report(".")
        self.assertEqual([each["straggler"] for each in report["ranks"]], [False, True, False])
        self.assertEqual([each["waited_ns"] // 6000 for each in report["ranks"]], [2000, 10, 2050])
        self.assertEqual(report["findings"][0]["title"], "Rank 1 holds the others up")
        self.assertEqual(report["findings"][0]["stake_ns"], 6 * 2_240_000)

    def test_a_short_wait_inside_a_long_one_takes_nothing_from_it(self):
        for rank in range(2):
            trace = Trace(rank)
            for number in range(4):
                start = number * 2000
                trace.step(number, start, 2000)
                trace.launch(
                    "nccl:all_reduce",
                    ALL_REDUCE,
                    start,
                    1100 - 1000 * rank,
                    start + 30 + 1000 * rank,
                    stream=9,
                )
                kernel = "ncclDevKernel_AllGather_RING_LL"
                trace.launch(
                    "nccl:all_gather", kernel, start + 10, 40 - 20 * rank, start + 800 + 20 * rank, stream=11
                )
            trace.save(self.folder / f"{rank}.json")
        self.assertEqual([each["waited_ns"] for each in self.report(".")["ranks"]], [4_000_000, 0])

    def test_a_healthy_job_blames_no_one(self):
        report = self.job([1000, 1002, 1001, 1000])
        self.assertEqual([each for each in report["ranks"] if each["straggler"] or each["missing"]], [])
        self.assertNotIn("slow-rank", [each["code"] for each in report["findings"]])

    def test_collectives_that_do_not_name_their_group_are_not_matched(self):
        report = self.job([1000, 1000, 1000, 3000], names_groups=False)
        self.assertEqual(
            (report["collectives"], [each["waited_ns"] for each in report["ranks"]]), ([], [0] * 4)
        )
        self.assertIn(
            "cannot show a slow rank", " ".join(self.fusescope("report", "job.fscope").stdout.split())
        )

    def test_ranks_that_profiled_different_steps_are_matched_where_they_overlap(self):
        report = self.job([1000, 1000, 1000, 3000], steps=lambda rank: range(rank % 2, 6 + rank % 2))
        self.assertEqual(
            {each["group"][-1]: each["count"] for each in report["collectives"]},
            {"1": 5, "2": 5, "3": 6, "4": 6},
        )
        self.assertTrue(report["ranks"][3]["straggler"])

    def test_bubbles_and_what_computing_hides(self):
        for rank in range(2):
            trace = Trace(rank)
            for number in range(4):
                start = number * 2000
                trace.step(number, start, 2000)
                trace.launch("aten::mm", "gemm", start, 1000, start + 20)
                trace.launch("nccl:all_reduce", ALL_REDUCE, start + 10, 400, start + 720, stream=9)
                trace.launch(
                    "nccl:recv",
                    "ncclDevKernel_SendRecv",
                    start + 20,
                    200 + 500 * rank,
                    start + 1200,
                    stream=11,
                )
            trace.save(self.folder / f"{rank}.json")
        report = self.report(".")
        self.assertEqual([each["bubble_ns"] for each in report["ranks"]], [800_000, 2_800_000])
        self.assertEqual(
            [(each["moving_ns"], each["hidden_ns"]) for each in report["collectives"]],
            [(1_600_000, 1_200_000)],
        )


def entry(group, sequence, line, op="all_reduce", size=8, state="completed", file="train.py"):
    return {
        "record_id": line + 100 * sequence,
        "pg_id": int(group),
        "process_group": (group, "default_pg" if group == "0" else "undefined"),
        "collective_seq_id": sequence,
        "profiling_name": "nccl:" + op,
        "time_created_ns": 1000 * sequence + line,
        "input_sizes": [[size]],
        "input_dtypes": ["Float"],
        "state": state,
        "frames": [{"name": "step", "filename": f"/job/{file}", "line": line}],
    }


class Dumps(CommandTest):
    def dumps(self, entries_by_rank, as_json=False):
        for rank, entries in entries_by_rank.items():
            config = {
                name: {
                    "name": name,
                    "desc": "default_pg" if name == "0" else "undefined",
                    "ranks": str(GROUPS[name]),
                }
                for name in groups_of(rank)
            }
            dump = {"version": "2.9", "pg_config": config, "pg_status": {}, "entries": entries}
            (self.folder / f"trace_{rank}").write_bytes(
                json.dumps(dump).encode() if as_json else pickle.dumps(dump, 2)
            )
        return self.report(".")

    def test_the_cause_is_told_from_the_ranks_that_only_wait(self):
        begun = entry("0", 1, 5)
        hung = {
            0: [begun, entry("3", 1, 9, state="scheduled")],
            1: [begun, entry("4", 1, 9, state="scheduled")],
            2: [begun, entry("2", 1, 7, state="started")],
            3: [begun],
        }
        for as_json in (False, True):
            report = self.dumps(hung, as_json)
            self.assertEqual([each["rank"] for each in report["ranks"] if each["missing"]], [3])
            [stall] = report["findings"]
            self.assertEqual(
                (stall["code"], stall["title"]), ("collective-stall", "Rank 3 is missing from an all_reduce")
            )
            self.assertIn("train.py:9, number 1 in the group 3", report["ranks"][0]["place"])
        self.fusescope("import", ".", "-o", "job.fscope")
        self.assertEqual(self.report("job.fscope")["ranks"], report["ranks"])
        self.fusescope("export", "job.fscope", "--format", "session", "--redact", "-o", "shared.fscope")
        self.assertEqual(self.report("shared.fscope")["findings"][0]["title"], stall["title"])
        self.assertNotIn(b"train.py", (self.folder / "shared.fscope").read_bytes())

    def test_a_file_name_with_a_space_stays_whole(self):
        waiting = entry("0", 1, 5, state="started", file="train v2.py")
        stalled = self.dumps({0: [waiting], 1: [waiting], 2: [waiting], 3: []})
        differing = self.dumps({rank: [waiting | {"input_sizes": [[8 + rank // 3]]}] for rank in range(4)})
        for report in (stalled, differing):
            self.assertEqual(report["findings"][0]["source"], "train v2.py:5")

    def test_gloo_after_its_timeout(self):
        first, second = (
            entry("0", number, 5) | {"profiling_name": "gloo:all_reduce", "retired": True}
            for number in (1, 2)
        )
        [finding] = self.dumps({rank: [first] if rank == 1 else [first, second] for rank in range(4)})[
            "findings"
        ]
        self.assertEqual((finding["code"], finding["source"]), ("ranks-diverge", "train.py:5"))
        self.assertIn("rank 1 never called it", finding["message"])
        self.assertEqual(self.dumps({rank: [first, second] for rank in range(4)})["findings"], [])

    def test_a_rank_that_left_no_dump(self):
        report = self.dumps({rank: [entry("0", 1, 5, state="started")] for rank in (0, 1, 3)})
        self.assertIn("Rank 2 left no record", report["findings"][0]["message"])

    def test_another_size_and_another_op(self):
        for odd, words in [
            ({"size": 9}, "all_reduce of f32[9]"),
            ({"op": "broadcast"}, "broadcast of f32[8]"),
        ]:
            report = self.dumps(
                {
                    rank: [entry("0", 1, 5), entry("0", 2, 6, state="started", **(odd if rank == 1 else {}))]
                    for rank in range(4)
                }
            )
            self.assertEqual([each["code"] for each in report["findings"]], ["ranks-diverge"])
            self.assertIn("waited in " + words, report["ranks"][1]["place"])
            self.assertEqual(
                report["divergences"][0]["sides"][1], {"ranks": [1], "what": f"called {words} at train.py:6"}
            )

    def test_dumps_of_a_healthy_job_and_damaged_ones(self):
        self.assertEqual(self.dumps({rank: [entry("0", 1, 5)] for rank in range(4)})["findings"], [])
        whole = (self.folder / "trace_1").read_bytes()
        (self.folder / "nameless").write_bytes(whole)
        self.assert_refused("its name must end with that number", "report", "nameless")
        (self.folder / "trace_1").write_bytes(whole[:-20])
        self.assert_refused("trace_1", "report", "trace_0", "trace_1")


@unittest.skipUnless((SHARED / "hangs").is_dir(), "needs the real jobs in ../shared")
class Real(CommandTest):
    def test_two_jobs_that_were_stalled_on_purpose(self):
        for name in ("gpu_error", "locked_interpreter"):
            report = self.report(SHARED / "hangs" / name)
            self.assertEqual([each["rank"] for each in report["ranks"] if each["missing"]], [9, 14])
            self.assertEqual([each["code"] for each in report["findings"]], ["collective-stall"])
            self.assertTrue(
                all(each["place"].startswith("waited in") != each["missing"] for each in report["ranks"])
            )
            self.assertRegex(report["findings"][0]["message"], r"all_to_all of bf16\[2048,5120\].* EXPERT")
