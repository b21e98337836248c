"""Calls inside a range, whose end PyTorch writes into the memory of the profiler that it began under."""

import os
import subprocess
import sys
import unittest

from command import BUILD, CompileTest

STEP = """
    import sys, time, torch
    from torch.profiler import ProfilerActivity, profile, record_function
    from torch.utils.checkpoint import checkpoint
    if sys.argv[1] == "compile":
        step = torch.compile(lambda x: x.sin() + 1, backend="eager")
    else:
        step = torch.jit._script.CompilationUnit("def wave(x):\\n    return x.sin() + 1\\n").wave
    x = torch.ones(2, requires_grad=True)
    """
PROGRAM = """
    def work():
        # This puts the next range well inside one of the profiler's blocks of events.
        for _ in range(100):
            x.cos()

    step(x)
    work()
    with record_function("from ours to ours"):
        step(x)
    work()
    checkpoint(step, x, use_reentrant=True)

    torch.distributed.init_process_group("gloo", store=torch.distributed.HashStore(), rank=0, world_size=1)
    class Model(torch.nn.Linear):
        def forward(self, x):
            return step(super().forward(x))
    torch.nn.parallel.DistributedDataParallel(Model(2, 2))(x).sum().backward()
    torch.distributed.destroy_process_group()

    forking = torch.jit._script.CompilationUnit(
        "def slow(x):\\n    for _ in range(2000):\\n        x = (x @ x).tanh()\\n    return x\\n"
        "def fork(x):\\n    return torch.jit.fork(slow, x)\\n"
    )
    future = forking.fork(torch.ones(128, 128))
    time.sleep(0.1)
    step(x)
    future.wait()

    theirs = profile(activities=[ProfilerActivity.CPU])
    work()
    with record_function("from ours to theirs"):
        theirs.start()
    work()
    with record_function("from theirs to ours"):
        theirs.stop()
        step(x)
    print(sorted({event.name for event in theirs.events()}))
    """


class OpenRanges(CompileTest):
    def check(self, python, compiler):
        self.write("train.py", STEP + PROGRAM)
        strictly = f'LD_PRELOAD="$LD_PRELOAD:{BUILD}/tests/record/libstrict-free.so" exec "$@"'
        result = self.fusescope(
            "record",
            "-o",
            "out.fscope",
            "--",
            "sh",
            "-c",
            strictly,
            "sh",
            python,
            "train.py",
            compiler,
        )
        plain = subprocess.run(
            [python, "train.py", compiler], cwd=self.folder, env=self.env, capture_output=True, text=True
        )
        self.assertIn("aten::cos", plain.stdout)
        self.assertEqual(result.stdout, plain.stdout)
        names = {name for (name,) in self.query("out.fscope", "SELECT DISTINCT name FROM named_events")}
        self.assertLessEqual({"from ours to ours", "DistributedDataParallel.forward", "aten::mm"}, names)

    def test_the_wait_for_another_threads_op_is_no_part_of_the_timeline(self):
        self.write(
            "overlap.py",
            STEP
            + """
    store = torch.distributed.HashStore()
    groups = [None, None]
    def join(rank):
        groups[rank] = torch.distributed.ProcessGroupGloo(store, rank, 2)
    import threading
    other = threading.Thread(target=join, args=(1,))
    other.start()
    join(0)
    other.join()
    step(x)
    work = groups[0].allreduce(torch.ones(2))
    time.sleep(0.1)
    late = threading.Timer(2, lambda: groups[1].allreduce(torch.ones(2)).wait())
    late.start()
    with profile(activities=[ProfilerActivity.CPU]):  # Our timeline must end for this.
        pass
    work.wait()
    late.join()
    # This joins Gloo's threads. One that frees a tensor while Python is ending aborts the process.
    groups.clear()
    """,
        )
        for compiler in ("compile", "script"):
            self.fusescope("record", "-o", "out.fscope", "--", sys.executable, "overlap.py", compiler)
            [(duration,)] = self.query(
                "out.fscope", "SELECT duration_ns FROM named_events WHERE name = 'gloo:all_reduce'"
            )
            self.assertLess(duration, 2e9, "The op itself lasts longer than the timer.")

    def test_torch_compile(self):
        self.check(sys.executable, "compile")

    def test_torchscript(self):
        self.check(sys.executable, "script")

    @unittest.skipUnless(
        "FUSESCOPE_OLD_PYTHON" in os.environ, "FUSESCOPE_OLD_PYTHON names no Python with an old PyTorch"
    )
    def test_an_old_pytorch(self):
        self.check(os.environ["FUSESCOPE_OLD_PYTHON"], "script")
