"""How a program is divided into steps."""

import json

from record.recorded import SESSION, RecordedTest

MODEL = """
    import sys, time, torch
    from torch import nn
    def make():
        return nn.Sequential(nn.Linear(8, 8), nn.GELU(), nn.Linear(8, 8))
    model, loss, x = make(), nn.MSELoss(), torch.ones(4, 8)
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    """


class Training(RecordedTest):
    def test_micro_batches_a_teacher_and_two_optimizers_are_one_step(self):
        report = self.record(
            MODEL
            + """
    teacher, other = make(), torch.optim.SGD([nn.Parameter(torch.ones(1))], 0.1)
    for number in range(9):
        for _ in range(3):
            guess = model(x)
            with torch.no_grad():
                wanted = teacher(x)
            loss(guess, wanted).backward()
        optimizer.step()
        other.step()
        if number % 4 == 3:
            with torch.no_grad():
                for _ in range(number // 4 + 1):
                    loss(model(x), x)
    """
        )
        train, evaluate = ["training"], ["evaluation"]
        self.assertEqual(self.kinds(report), train * 4 + evaluate + train * 4 + evaluate * 2 + train)
        self.assertEqual((report["frontend"], report["calls"], report["warnings"]), ("eager", [], []))
        self.assertRegex(self.fusescope("report", SESSION).stdout, r"A\ssteady\straining\sstep\stakes\s\d")

    def test_layers_that_are_compiled_one_by_one_are_calls_of_one_step(self):
        report = self.record(
            MODEL
            + """
    model = nn.Sequential(*[torch.compile(make(), backend="eager") for _ in range(5)])
    step = torch.compile(torch.optim.SGD(model.parameters(), 0.1).step, backend="eager")
    for _ in range(12):
        model(x).sum().backward()
        step()
    """
        )
        self.assertEqual([(step["kind"], step["calls"]) for step in report["steps"]], [("training", 6)] * 12)
        self.assertEqual([step["warm_up"] for step in report["steps"]], [True] * 2 + [False] * 10)
        shares = {each["name"]: each["compiled_share"] for each in report["modules"]}
        self.assertEqual([shares[f"Sequential.{layer}"] > 0 for layer in range(5)], [True] * 5)

    def test_the_program_is_ended_after_whole_steps(self):
        source = (
            MODEL
            + """
    try:
        for number in range(10**9):
            model(x).sum().backward()
            if number % 8 == 7:
                optimizer.step()
    finally:
        print(number)
    """
        )
        report = self.record(source, "--steps", 3)
        self.assertEqual((self.ran.stdout, self.kinds(report)), ("23\n", ["training"] * 3))
        self.assertEqual(report["outcome"], "completed")
        forever = "import torch\nmodel = torch.nn.Linear(1, 1)\nwhile True:\n    model(torch.ones(1))"
        self.assertEqual(len(self.record(forever, "--steps", 5)["steps"]), 5)
        self.assert_refused("--steps", "record", "-o", "none.fscope", "--steps", 0, "--", "true")

    def test_diff_sees_what_happens_outside_the_calls(self):
        source = (
            MODEL
            + """
    for _ in range(30):
        model(x).sum().backward()
        time.sleep(float(sys.argv[1]))
        optimizer.step()
    """
        )
        self.record(source, arguments=[0.01])
        (self.folder / SESSION).rename(self.folder / "before.fscope")
        self.record(source, arguments=[0.04])
        said = self.fusescope("diff", "before.fscope", SESSION, "--fail-on-regression", 50, status=3)
        self.assertIn("Time per step", said.stdout)
        diff = json.loads(self.fusescope("diff", "before.fscope", SESSION, "--json").stdout)
        self.assertEqual(diff["verdict"], "slower")


class OtherLoops(RecordedTest):
    def test_a_model_whose_methods_call_its_modules(self):
        report = self.record(
            MODEL
            + """
    class Task(nn.Module):
        def __init__(self):
            super().__init__()
            self.body, self.head = make(), nn.Linear(8, 1)
        def run(self):
            return self.head(self.body(x)).sum()
    task = Task()
    task.compile(backend="eager")
    for _ in range(2):
        with torch.no_grad():
            task.run(), task.run()
        task.run().backward()
        optimizer.step()
    """
        )
        self.assertEqual(self.kinds(report), ["evaluation", "evaluation", "training"] * 2)
        self.assertIn("Task.head", [each["name"] for each in report["modules"]])
        self.assertEqual(self.findings(report)["runs-eagerly"]["source"], "program.py:13")

    def test_marks_are_awaited_before_the_program_is_ended(self):
        source = f"""{MODEL}import fusescope
    for number in range(99):
        for _ in range(3):
            model(x).sum().backward()
            optimizer.step()
        print(number)
        fusescope.step()
    """
        self.assertEqual(len(self.record(source, "--steps", 2)["steps"]), 2)
        self.assertEqual(self.ran.stdout, "0\n1\n")

    def test_prefill_and_decode(self):
        report = self.record("""
            import torch
            model = torch.nn.Embedding(8, 8)
            with torch.no_grad():
                for _ in range(2):
                    for length in (5, 1, 1, 1):
                        model(input=torch.zeros(2, length, dtype=torch.long))
            """)
        self.assertEqual(self.kinds(report), ["prefill", "decode", "decode", "decode"] * 2)

    def test_marks_by_hand_and_by_the_programs_profiler(self):
        for body in ("model(x); model(x); fusescope.step()", "fusescope.step(); model(x); model(x)"):
            report = self.record(f"{MODEL}import fusescope\n    for _ in range(4): {body}")
            self.assertEqual(len(report["steps"]), 4, body)
        report = self.record(
            "import fusescope, torch\nfor _ in range(4): torch.ones(2).sin(); fusescope.step()"
        )
        self.assertEqual(self.kinds(report), ["step"] * 4)
        report = self.record(
            MODEL
            + """
    with torch.profiler.profile(schedule=torch.profiler.schedule(wait=3, warmup=1, active=1)) as profiler:
        for _ in range(5):
            model(x)
            profiler.step()
    """
        )
        self.assertEqual(len(report["steps"]), 5)
        self.assertRegex(
            report["warnings"][0], "^Step 4 has no whole timeline, since the program ran its own profiler"
        )

    def test_a_call_that_raised_and_calls_on_other_threads(self):
        report = self.record(
            MODEL
            + """
    from concurrent.futures import ThreadPoolExecutor
    for _ in range(3):
        with ThreadPoolExecutor(1) as pool:
            pool.submit(model, x).result()
    try:
        model(torch.ones(3))
    except RuntimeError:
        time.sleep(0.01)
        model(x)
        model(x)
    """
        )
        self.assertEqual((len(report["steps"]), report["warnings"]), (6, []))
        self.assertEqual(self.ran.stderr, f"Wrote {SESSION}: 1 run, 6 steps.\n")
        products = "SELECT count(*) FROM named_events WHERE name = 'aten::gelu'"
        self.assertEqual(self.query(SESSION, products), [(5,)])

    def test_torchscript_goes_by_the_optimizers_steps(self):
        report = self.record(
            MODEL
            + """
    model = torch.jit.script(model)
    for _ in range(6):
        (model(x) + model(x)).sum().backward()
        optimizer.step()
    """
        )
        self.assertEqual((report["frontend"], report["runs"]), ("torchscript", 1))
        self.assertEqual([step["calls"] for step in report["steps"]], [2] * 6)
        linked = "SELECT count(node_id) FROM named_events WHERE name = 'aten::gelu' AND kind = 'op'"
        self.assertEqual(self.query(SESSION, linked), [(12,)])
