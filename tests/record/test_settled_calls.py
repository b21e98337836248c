"""Settled calls are recorded with none of the recorder's Python, and must be recorded as any other."""

import signal
import sys

from command import CompileTest

SETTLED = """
    import os, sys, threading, time, weakref, torch
    def work(x, *more, fail=False, **others):
        if fail:
            act()
        return x.sin() + 1
    @torch.compiler.disable
    def act():
        return actions.pop()()
    actions, x = [], torch.ones(2)
    step = torch.compile(work, backend="eager")
    def settle(*args, **kwargs):
        for _ in range(10):
            if kwargs.get("fail"):
                actions.append(int)
            step(*args, **kwargs)
    recorder, in_python = sys.modules["fusescope.program"].recorders["steps"], []
    for name in ("describe", "at_edge", "meet_function"):
        setattr(recorder, name, lambda *args, ask=getattr(recorder, name): in_python.append(1) or ask(*args))
    """


class SettledCalls(CompileTest):
    def record(self, program, status=0):
        self.write("program.py", SETTLED + program)
        return self.fusescope(
            "record", "-o", "out.fscope", "--", sys.executable, "program.py", status=status
        ).stdout

    def calls(self, *keys):
        return [tuple(call.get(key) for key in keys) for call in self.report("out.fscope")["calls"]]

    def test_each_keeps_its_own_inputs_and_nothing_alive(self):
        printed = self.record("""
    nested = torch.nested.nested_tensor([x, torch.ones(3)])
    others = [(), (True,), (False,), (None,), (1,), (x.half(),), (torch.ones(3, 1),), (nested,)]
    settle(x)
    for turn in range(3):
        in_python.clear()
        for more in others:
            step(x, *more)
        step(x, mask=x)
        step(x, bias=x)
    last = torch.ones(2)
    is_alive = weakref.ref(last)
    step(last)
    del last
    print(len(in_python), is_alive())
    """)
        self.assertEqual(printed, "0 None\n")
        more = ["True", "False", "None", "int", "f16[2]", "f32[3,1]", "Tensor", "mask=f32[2]", "bias=f32[2]"]
        turn = [("work(f32[2])",), *((f"work(f32[2], {each})",) for each in more)]
        self.assertEqual(self.calls("inputs")[10:-1], turn * 3)

    def test_errors_nested_calls_and_a_kill(self):
        self.record(
            """
    settle(x, fail=True)
    in_python.clear()
    actions.append(lambda: 1 / 0)
    try:
        step(x, fail=True)
    except ZeroDivisionError:
        actions.append(int)
        step(x, fail=True)
    actions += [int, lambda: (step(x, fail=True), time.sleep(0.2))]
    step(x, fail=True)
    assert not in_python
    actions.append(lambda: os.kill(os.getpid(), 9))
    step(x, fail=True)
    """,
            status=-signal.SIGKILL,
        )
        self.assertEqual(
            self.query("out.fscope", "SELECT error FROM calls WHERE id > 9"),
            [("",), ("ZeroDivisionError: division by zero",), ("",), ("",), ("It did not return.",)],
        )
        self.assertEqual(
            self.query("out.fscope", "SELECT id FROM calls WHERE id = 13 AND end_ns - start_ns >= 2e8"),
            [(13,)],
        )

    def test_a_late_compilation_belongs_to_its_call(self):
        self.record("""
    for _ in range(4):
        settle(x)
    settle(x.double())
    """)
        self.assertEqual(self.calls("plans_compiled"), [(number in (1, 41),) for number in range(1, 51)])
        kept = self.query("out.fscope", "SELECT id FROM calls WHERE NOT timeline_left_out")
        self.assertEqual([call for (call,) in kept], [*range(1, 8), *range(42, 48)])

    def test_a_backward_pass_prolongs_its_call(self):
        printed = self.record("""
    step, weight = torch.compile(work), torch.ones(2, requires_grad=True)
    for number in range(1, 13):
        if number == 9:  # Its timeline has ended.
            in_python.clear()
        loss = step(weight).sum()
        if number == 11:
            time.sleep(0.2)
        if number < 12:
            loss.backward()
    print(len(in_python))
    """)
        self.assertEqual(printed, "0\n")
        self.assertEqual(self.calls("groups_run"), [(2,)] * 11 + [(1,)])
        self.assertGreaterEqual(self.query("out.fscope", "SELECT end_ns - start_ns FROM calls")[10][0], 2e8)

    def test_threads_lose_no_call(self):
        self.record("""
    settle(x)
    sys.setswitchinterval(1e-4)
    def run(size):
        other = torch.ones(size)
        for _ in range(12_000):
            step(x, other)
    threads = [threading.Thread(target=run, args=(size,)) for size in (3, 4, 5)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(in_python) < 1000, len(in_python)
    """)
        self.assertEqual(
            self.query(
                "out.fscope", "SELECT inputs, count(*), sum(error != '') FROM calls WHERE id > 10 GROUP BY 1"
            ),
            [(f"work(f32[2], f32[{size}])", 12_000, 0) for size in (3, 4, 5)],
        )

    def test_the_programs_overrides_do_not_hear_of_the_recorder(self):
        printed = self.record("""
    class Loud(torch.Tensor):
        @classmethod
        def __torch_function__(cls, function, *args, **kwargs):
            print(function)
            return super().__torch_function__(function, *args, **kwargs)
    class Lazy:
        shape = property(print)
    settle(x, x.as_subclass(Loud), Lazy())
    """)
        self.assertEqual(printed, "")
        self.assertEqual(self.calls("inputs"), [("work(f32[2], f32[2], Lazy)",)] * 10)
