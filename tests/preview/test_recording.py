"""`record` on the virtual GPU."""

import os
import sys
import tempfile

from command import BUILD, CompileTest

SESSION = "run.fscope"
TRAINING = """
    import torch
    torch.manual_seed(0)
    model = torch.nn.Sequential(*[torch.nn.Linear(16, 16) for _ in range(10)]).to(DEVICE)
    optimizer = torch.optim.AdamW(model.parameters())
    compiled, step = torch.compile(model), STEP
    for _ in range(5):
        with torch.autocast(DEVICE, torch.bfloat16):
            loss = compiled(torch.ones(4, 16, device=DEVICE)).float().square().mean()
        loss.backward()
        step()
        optimizer.zero_grad()
    print(loss.item())
"""


class RecordingTest(CompileTest):
    def record(self, script, *options, status=0):
        self.write("program.py", script)
        options = options or ("--device", "preview")
        self.ran = self.fusescope(
            "record", "-o", SESSION, *options, "--", sys.executable, "program.py", status=status
        )
        return self.report(SESSION) if (self.folder / SESSION).exists() else None

    def kernels(self, call):
        sql = f"SELECT name FROM named_events WHERE kind = 'kernel' AND call_id = {call} ORDER BY start_ns"
        return [name for (name,) in self.query(SESSION, sql)]


class ScriptsForCuda(RecordingTest):
    def test_autocast_and_the_optimizer_are_cudas(self):
        caches = {name: self.folder / name for name in ("TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR")}
        redirect = f"import os; os.environ.update({ {name: str(path) for name, path in caches.items()} })"
        script = TRAINING.replace("DEVICE", "'cuda'").replace("STEP", "optimizer.step")
        report = self.record(f"\n    {redirect}{script}", "--gpu", "A100 40GB")
        self.assertEqual((report["device"], report["gpu"], report["warnings"]), ("preview", None, []))
        self.assertEqual(report["environment"]["gpu"], "Virtual NVIDIA A100 40GB")
        self.assertEqual(set(self.query(SESSION, "SELECT architecture FROM kernel_builds")), {("sm_80",)})
        self.assertEqual((report["calls"][2]["waits"], report["findings"]), (0, []))
        kernels = self.kernels(3)
        self.assertEqual(report["calls"][2]["launches"], len(kernels))
        self.assertIn(sum("multi_tensor_apply_kernel" in name for name in kernels), range(6, 12))
        self.assertIn("cublasGemmEx (library call)", kernels)
        self.assertNotIn("cublasSgemm (library call)", kernels)
        self.assertEqual({each["total_ns"] for each in report["kernels"]}, {None})
        lengths = "SELECT DISTINCT duration_ns FROM named_events WHERE kind IN ('kernel', 'memcpy', 'memset')"
        self.assertEqual(self.query(SESSION, lengths), [(0,)])
        self.assertEqual([path for path in caches.values() if path.exists()], [])

    def test_torchscript_has_its_kernels_on_its_nodes(self):
        report = self.record("""
            import torch
            @torch.jit.script
            def gate(x):
                return (x @ x).sigmoid() * x
            x = torch.rand(8, 8)
            for _ in range(4):
                torch.testing.assert_close(gate(x.cuda()).cpu(), (x @ x).sigmoid() * x)
        """)
        self.assertEqual((report["device"], report["frontend"]), ("preview", "torchscript"))
        product, group = self.kernels(3)
        self.assertRegex(product, r"cublas\w+ \(library call\)")
        self.assertEqual(group, report["groups"][0]["kernel"])

    def test_a_kernel_without_a_value_stops_the_run(self):
        script = """
            import torch
            torch.compile(lambda x: x + 1, backend="eager")(torch.ones(1))
            negate = torch.cuda.jiterator._create_jit_fn("template <typename T> T negate(T x) { return -x; }")
            print(negate(torch.ones(3, device="cuda")).tolist())
        """
        self.record(script, status=1)
        self.assertRegex(self.ran.stderr, "cannot compute the values of the kernel negate.*--no-values")
        self.assertEqual(self.record(script, "--no-values")["outcome"], "completed")

    def test_an_index_out_of_range_fails_as_on_a_gpu(self):
        self.record("import torch; print(torch.ones(3).cuda()[torch.tensor([7]).cuda()])", status=1)
        self.assertRegex(self.ran.stderr, "device-side assert triggered: index 7 is out of bounds")


class ScriptsForTheCpu(RecordingTest):
    def test_compiled_graphs_and_optimizers_get_the_gpus_plans(self):
        script = TRAINING.replace("DEVICE", "'cpu'")
        report = self.record(script.replace("STEP", "torch.compile(optimizer.step)"))
        [warning] = report["warnings"]
        self.assertIn("keeps its tensors off the GPU", warning)
        self.assertEqual(report["findings"], [])
        self.assertIn("cublasGemmEx (library call)", self.kernels(5))
        self.assertTrue(any(name.startswith("triton_for_") for name in self.kernels(6)))
        self.assertRegex(
            self.fusescope("report", SESSION).stdout, r"training step would make about \d\d launches"
        )
        self.write("eager.py", script.replace("STEP", "optimizer.step").replace("torch.compile", ""))
        self.assertAlmostEqual(float(self.ran.stdout) / float(self.python("eager.py").stdout), 1, delta=0.03)

    def test_changes_in_place_and_ops_for_the_cpu_only(self):
        report = self.record("""
            import torch
            @torch.library.custom_op("test::halve", mutates_args=(), device_types="cpu")
            def halve(x: torch.Tensor) -> torch.Tensor:
                return torch.from_numpy(x.numpy() / 2)
            halve.register_fake(torch.empty_like)
            weight = torch.ones(3, requires_grad=True)
            hidden = weight * 2
            torch.compile(lambda x: x.mul_(torch.arange(3)).sum())(hidden)
            hidden.sum().backward()
            halved = torch.compile(lambda x: halve(x) + 1)(torch.ones(1))
            print(hidden.tolist(), weight.grad.tolist(), halved.item())
        """)
        self.assertEqual(self.ran.stdout, "[0.0, 2.0, 4.0] [0.0, 2.0, 4.0] 1.5\n")
        self.assertRegex(report["warnings"][1], r"Plan \d cannot run on a GPU.*launches are missing")


LARGE = """
    import torch
    with torch.device("cuda"):
        model = torch.nn.Sequential(*[torch.nn.Linear(32768, 32768, bias=False) for _ in range(8)])
    loss = torch.compile(model, backend="aot_eager")(torch.ones(4, 32768, device="cuda")).sum()
"""


class AroundTheCalls(RecordingTest):
    def test_a_recomputation_that_stops_early_did_not_raise(self):
        report = self.record(
            """
            import torch
            from torch.utils.checkpoint import checkpoint
            layer = torch.compile(lambda x: x.sin() + 1, backend="aot_eager")
            x = torch.ones(4, device="cuda", requires_grad=True)
            checkpoint(layer, x, use_reentrant=False).sum().backward()
            """
        )
        self.assertEqual([call["error"] for call in report["calls"]], [None, None])

    def test_saving_at_the_end_is_no_wait_of_a_call_and_timed_events_are_named(self):
        report = self.record(
            """
            import torch
            model = torch.nn.Sequential(*[torch.nn.Linear(4, 4) for _ in range(20)]).cuda()
            model = torch.compile(model, backend="eager")
            start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
            start.record()
            for _ in range(3):
                model(torch.ones(4, device="cuda"))
            end.record()
            end.synchronize()
            print(start.elapsed_time(end))
            torch.save(model.state_dict(), "final.pt")
            """
        )
        self.assertEqual((report["findings"], report["calls"][-1]["waits"]), ([], 0))
        [warning] = report["warnings"]
        self.assertIn("CUDA events were timed at program.py:10.", warning)


class WithoutValues(RecordingTest):
    def test_any_size_runs_and_only_unknown_reads_are_named(self):
        self.env["PYTORCH_CUDA_ALLOC_CONF"] = "expandable_segments:True"
        report = self.record(
            LARGE
            + """
    print(torch.cuda.memory_allocated() // 2**30, torch.isfinite(loss * 2).item())
    del loss
    print((torch.zeros(1, device="cuda") + torch.arange(4, device="cuda")).tolist())
    try:
        torch.empty(50 * 2**30, dtype=torch.uint8, device="cuda")
    except torch.OutOfMemoryError:
        print("full")
    """,
            "--no-values",
        )
        self.assertEqual(self.ran.stdout, "32 True\n[0.0, 1.0, 2.0, 3.0]\nfull\n")
        [warning] = report["warnings"]
        self.assertIn("read a tensor's value at program.py:6, which preview did not compute", warning)
        self.assertEqual(report["environment"]["values"], "none")

    def test_one_rank_of_many_runs_alone(self):
        report = self.record(
            """
            import torch, torch.distributed as dist
            from torch.distributed.fsdp import fully_shard
            dist.init_process_group("nccl")
            torch.cuda.set_device(dist.get_node_local_rank())
            with torch.device("meta"):
                model = torch.nn.Linear(65536, 65536, bias=False)
            model.compile(backend="aot_eager")
            fully_shard(model).to_empty(device="cuda")
            print(dist.get_rank(), torch.cuda.current_device(), torch.cuda.memory_allocated() // 2**20)
            for _ in range(2):
                model(torch.ones(1, 65536, device="cuda")).sum().backward()
            """,
            *("--world-size", 64, "--rank", 11),
        )
        self.assertEqual(self.ran.stdout, "11 3 256\n")
        self.assertIn("NCCL reduce_scatter_base (library call)", [each["name"] for each in report["kernels"]])


WRITES = """
    import os, pathlib, shutil, subprocess
    def attempt(change):
        try:
            change()
        except OSError:
            print("refused")
    attempt(lambda: pathlib.Path("weights.pt").write_text("garbage"))
    attempt(lambda: os.rename("old/log.txt", "new.txt"))
    attempt(lambda: shutil.rmtree("old"))
    attempt(lambda: pathlib.Path(os.environ["STAGED"]).write_text("garbage"))
    attempt(lambda: pathlib.Path(os.devnull).write_text("garbage"))
    subprocess.run(["sh", "-c", "echo garbage > other.pt"], stderr=subprocess.DEVNULL)
    print(pathlib.Path("weights.pt").read_text())
"""


class TheUsersFiles(RecordingTest):
    def run_and_find_them_unchanged(self):
        (self.folder / "old").mkdir()
        self.write("old/log.txt", "kept")
        self.write("weights.pt", "trained")
        with tempfile.NamedTemporaryFile(dir="/dev/shm") as staged:
            self.env["STAGED"] = staged.name
            self.record(WRITES, "--no-values")
            self.assertEqual(staged.read(), b"")
        found = {str(each.relative_to(self.folder)) for each in self.folder.rglob("*")}
        self.assertEqual(found, {"old", "old/log.txt", "weights.pt", "program.py"})
        self.assertEqual((self.folder / "weights.pt").read_text(), "trained")
        return self.ran.stdout.split()

    def test_writes_seem_to_succeed(self):
        printed = self.run_and_find_them_unchanged()
        if "may write only temporary files" in self.ran.stderr:
            self.skipTest("needs mount namespaces")
        self.assertEqual(printed, ["garbage"])

    def test_without_namespaces_writes_are_refused(self):
        self.env["LD_PRELOAD"] = os.fspath(BUILD / "tests/preview/libno-namespaces.so")
        printed = self.run_and_find_them_unchanged()
        if "offers no way" in self.ran.stderr:
            self.skipTest("needs Landlock")
        self.assertEqual(printed, ["refused"] * 4 + ["trained"])


class Options(RecordingTest):
    def test_those_that_contradict_each_other_are_refused(self):
        for words, options in [
            ("Expected one of h100, h200", ["--gpu", "h1000"]),
            ("--gpu is for preview", ["--gpu", "l4", "--device", "cuda"]),
            ("--no-values is for preview", ["--no-values", "--device", "cpu"]),
            ("at most 7", ["--world-size", 8, "--rank", 8]),
            ("--rank requires --world-size", ["--rank", 1]),
        ]:
            self.assert_refused(words, "record", "-o", SESSION, *options, "--", "true")
