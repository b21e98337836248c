"""Recorded jobs under Gloo, on loopback, with faults planted in them."""

import socket
import subprocess
import sys

from command import FUSESCOPE, CompileTest

TRAINING = """
    import os, sys, time, torch, torch.distributed as dist

    def train(rank, fault, **job):
        dist.init_process_group("gloo", rank=rank, **job)
        model = torch.nn.Linear(8, 8)
        forward = torch.compile(model, backend="eager") if fault == "recompilation" else model
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        for step in range(18 if fault == "slow" else 7):
            is_odd = rank == 1 and step >= 3
            forward(torch.ones(5 if is_odd and fault == "recompilation" else 4, 8)).sum().backward()
            time.sleep(0.15 if rank == 1 and fault == "slow" and step >= 8 else 0.03)
            if is_odd and fault == "hang":
                time.sleep(1000)
            if not (is_odd and fault == "skip"):
                dist.all_reduce(model.weight.grad)
            dist.all_reduce(torch.ones(9 if is_odd and fault == "shape" else 2))
            optimizer.step()

    if "RANK" in os.environ:
        train(int(os.environ["RANK"]), sys.argv[1], world_size=2)
"""
# Forking spares each rank importing PyTorch. Like torchrun, it ends all ranks when one fails or time is up.
LAUNCHER = """
    import multiprocessing, multiprocessing.connection, os, sys, torch._dynamo
    from train import train

    store, fault = f"file://{os.getcwd()}/store", sys.argv[1]
    ranks = [
        multiprocessing.get_context("fork").Process(
            target=train, args=(rank, fault), kwargs=dict(init_method=store, world_size=3)
        )
        for rank in range(3)
    ]
    for each in ranks:
        each.start()
    multiprocessing.connection.wait([each.sentinel for each in ranks], 8 if fault == "hang" else 100)
    for each in ranks:
        if fault != "hang":
            each.join(5)
        each.terminate()
    for each in ranks:
        each.join()
    sys.exit(any(each.exitcode for each in ranks))
"""
COMPILED = """
    import os, torch, torch.distributed as dist, torch.distributed._functional_collectives as functional
    from torch._inductor.debug import record_and_log_graph_execution_order

    def reduce(x):
        return functional.all_reduce(x @ x, "sum", dist.group.WORLD)

    def square(x):
        return x @ x

    def run(rank):
        dist.init_process_group("gloo", f"file://{os.getcwd()}/store", rank=rank, world_size=2)
        torch._inductor.config.log_tlparse = True
        both = [torch.compile(reduce), torch.compile(square)]
        with record_and_log_graph_execution_order():
            for function in both + (both if rank else both[::-1]):
                function(torch.ones(64, 64))

    torch.multiprocessing.start_processes(run, nprocs=2, start_method="fork")
"""


class Jobs(CompileTest):
    def setUp(self):
        super().setUp()
        self.env.update(GLOO_SOCKET_IFNAME="lo", OMP_NUM_THREADS="1")
        self.write("train.py", TRAINING)
        self.write("launch.py", LAUNCHER)

    def record(self, fault, status=0):
        self.fusescope(
            "record",
            "-o",
            "job.fscope",
            "--device",
            "cpu",
            "--",
            sys.executable,
            "launch.py",
            fault,
            status=status,
        )
        report = self.report("job.fscope")
        return report, {each["code"]: each for each in report["findings"]}

    def test_a_rank_that_turns_slow_after_the_first_timelines(self):
        report, found = self.record("slow")
        self.assertEqual(found["slow-rank"]["title"], "Rank 1 holds the others up")
        self.assertIn(
            "in Python or asleep, until c10d::allreduce_ at train.py:15", found["slow-rank"]["message"]
        )
        self.assertIn("what only this rank does", found["slow-rank"]["advice"])
        self.assertEqual(
            {(each["source"], each["bytes"]) for each in report["collectives"]},
            {("train.py:15", 256), ("train.py:16", 8)},
        )

    def test_a_skipped_collective_and_another_shape(self):
        for fault, number, odd in [
            ("skip", 7, "f32[2] at train.py:16"),
            ("shape", 8, "f32[9] at train.py:16"),
        ]:
            with self.subTest(fault):
                (self.folder / "store").unlink(missing_ok=True)
                report, found = self.record(fault, status=1)
                self.assertEqual(
                    found["ranks-diverge"]["title"],
                    f"The ranks differ in collective {number} of the default group",
                )
                self.assertEqual(
                    report["divergences"][0]["sides"][1],
                    {"ranks": [1], "what": f"called all_reduce of {odd}"},
                )

    def test_a_recompilation_on_one_rank(self):
        report, found = self.record("recompilation")
        self.assertRegex(
            found["ranks-diverge"]["message"], "Ranks 0 and 2 compiled nothing more; rank 1 recompiled .* 5"
        )
        self.assertEqual([each["kind"] for each in report["divergences"]], ["compilation"])
        self.assertLessEqual({each["rank"] for each in report["ranks"] if each["straggler"]}, {1})

    def test_what_the_ranks_logs_say(self):
        self.write("compiled.py", COMPILED)
        self.env.update(TORCH_TRACE="logs", TORCHINDUCTOR_FORCE_DISABLE_CACHES="1")
        self.python("compiled.py")
        _, second = sorted((self.folder / "logs").glob("*rank_*"))
        self.assertEqual([each["kind"] for each in self.report("logs")["divergences"]], ["order"])
        # Inductor has no reason to order these two differently, and no estimates for a CPU.
        text = second.read_text().replace('"estimated_runtime_ns": 0', '"estimated_runtime_ns": 5000', 1)
        second.write_text(
            text.replace(
                "_c10d_functional.all_reduce_.default(buf", "_c10d_functional.broadcast_.default(buf"
            )
        )
        found = {each["kind"]: each["sides"][1]["what"] for each in self.report("logs")["divergences"]}
        self.assertEqual(list(found), ["schedule", "estimate", "order"])
        self.assertRegex(found["order"], r"ran reduce \(0/0\) as graph number 3 at compiled.py")

    def test_a_job_that_hangs_and_is_killed(self):
        report, found = self.record("hang", status=1)
        self.assertIn(
            "Ranks 0 and 2 wait in all_reduce of f32[8,8] at train.py:15",
            found["collective-stall"]["message"],
        )
        self.assertEqual(
            [(each["rank"], each["place"]) for each in report["ranks"] if each["missing"]],
            [(1, "was at train.py:13")],
        )
        steps = self.fusescope("report", "job.fscope", "--run", 2).stdout
        self.assertRegex(steps, r"\n +4 .* training +0 +did not finish")

    def test_a_healthy_job_on_two_nodes(self):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        torchrun = f"-m torch.distributed.run --nnodes 2 --master-addr 127.0.0.1 --master-port {port}"
        (self.folder / "parts").mkdir()
        record = [
            FUSESCOPE,
            "record",
            "-o",
            "parts/job.fscope",
            "--device",
            "cpu",
            "--",
            sys.executable,
            *torchrun.split(),
        ]
        nodes = [
            subprocess.Popen(
                [*record, "--node-rank", str(node), "train.py", "none"], cwd=self.folder, env=self.env
            )
            for node in range(2)
        ]
        self.assertEqual([node.wait(200) for node in nodes], [0, 0])
        self.assertEqual(
            {each.name for each in (self.folder / "parts").iterdir()}, {"job.fscope", "job.rank1.fscope"}
        )
        self.assertIn(
            "there is nothing here of rank 0",
            " ".join(self.fusescope("report", "parts/job.rank1.fscope").stdout.split()),
        )
        self.assert_refused("both have rank 0", "import", "parts/job.fscope", "parts", "-o", "job.fscope")

        self.fusescope("import", "parts", "-o", "job.fscope")
        self.assertEqual(self.codes("job.fscope"), [])
        self.assertEqual(len(self.report("job.fscope")["collectives"]), 2)
        self.assertEqual(self.query("job.fscope", "SELECT DISTINCT run FROM stored_sources"), [(1,)])
        sources = [
            self.query("job.fscope", f"SELECT id, path FROM sources WHERE run = {run}") for run in (1, 2)
        ]
        self.assertTrue(sources[0] == sources[1] != [])
