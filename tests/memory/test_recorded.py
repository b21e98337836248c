"""Recorded programs, held to PyTorch's own counters."""

import json

from with_memory import MIB, MemoryTest

TRAINING = """
    model = nn.Sequential(*(Block(256) for _ in range(6))).to(sys.argv[1])
    optimizer = torch.optim.Adam(model.parameters())
    for block in model if "compile" in sys.argv else ():
        block.compile()
    for rows in map(int, sys.argv[2].split(",")):
        model(torch.ones(rows, 256, device=sys.argv[1])).mean().backward()
        optimizer.step()
        optimizer.zero_grad(set_to_none=False)
    print(torch.cuda.max_memory_allocated(), torch.cuda.max_memory_reserved())
"""
WEIGHTS = 6 * 4 * (2 * 256 * 1024 + 1024 + 256)


class Peaks(MemoryTest):
    def train(self, rows, *more):
        report = self.record(TRAINING, arguments=("cuda", ",".join(map(str, rows)), *more))
        memory = self.memory_of(report)
        counted = [memory["peak_allocated_bytes"], memory["peak_reserved_bytes"]]
        self.assertEqual(counted, list(map(int, self.printed.stdout.split())))
        self.assertEqual([memory["kinds"][kind] for kind in ("parameters", "gradients")], [WEIGHTS] * 2)
        self.assertEqual(memory["kinds"]["optimizer"], 2 * WEIGHTS)
        return report, memory

    def test_a_late_peak_has_its_lines_though_its_step_has_no_timeline(self):
        report, memory = self.train([64] * 12 + [8192, 64])
        self.assertEqual((memory["step"], memory["capacity_bytes"]), (13, 81_079 * MIB))
        self.assertEqual(
            {(each["op"], each["module"], each["source"], each["kind"]) for each in memory["holders"][:2]},
            {
                ("aten::linear", "Sequential.*.up", self.line("block"), "activations"),
                ("aten::sin", "Sequential.*", self.line("block"), "activations"),
            },
        )
        self.assertEqual(self.findings(report), {})
        kept = [each for each in memory["holders"] if "cuBLAS" in each["kept_by"]]
        self.assertEqual({each["kind"] for each in kept}, {"other"})

    def test_layers_that_share_a_plan_each_hold_their_own_activations(self):
        report, memory = self.train([2**16] * 4, "compile")
        top = memory["holders"][0]
        self.assertEqual((top["kind"], top["source"]), ("activations", self.line("block")))
        self.assertGreaterEqual(top["tensors"], 5)
        self.assertIn(".*", top["module"])
        advice = self.findings(report)["large-activations"]
        self.assertIn("Checkpoint each Block", advice["advice"])
        self.assertIn("activation_memory_budget", advice["setting"][1])

    def test_a_first_step_of_many_passes_has_lines_in_each(self):
        report = self.record(
            """
            model = nn.Sequential(*(Block(64) for _ in range(3))).cuda()
            optimizer = torch.optim.SGD(model.parameters())
            for rows in (8, 8, 8, 4096, 8):
                model(torch.ones(rows, 64, device="cuda")).sum().backward()
            optimizer.step()
            """
        )
        saved = [each for each in report["memory"]["holders"] if each["kind"] == "activations"]
        self.assertEqual(saved[0]["source"], self.line("block"))

    def test_on_the_cpu_and_redacted(self):
        report = self.record(TRAINING, "--device", "cpu", arguments=("cpu", "512,512,512"))
        memory = self.memory_of(report)
        self.assertEqual((memory["gpu"], memory["capacity_bytes"]), (None, None))
        self.assertEqual((memory["kinds"]["parameters"], memory["kinds"]["gradients"]), (WEIGHTS, WEIGHTS))
        self.assertGreater(memory["kinds"]["activations"], 5 * 2 * 512 * 1024 * 4)
        self.fusescope("export", "out.fscope", "--format", "session", "--redact", "-o", "shared.fscope")
        self.assertEqual(self.report("shared.fscope")["memory"]["kinds"], memory["kinds"])
        self.assertNotIn(b"program.py", (self.folder / "shared.fscope").read_bytes())

    def test_a_region_counts_what_was_there_before_it(self):
        self.write_program(
            """
            import fusescope
            model, table = Block(256).cuda(), torch.empty(2**20, device="cuda")
            with fusescope.record("region.fscope"):
                for _ in range(3):
                    model(torch.ones(64, 256, device="cuda")).sum().backward()
            print(torch.cuda.max_memory_allocated())
            """
        )
        self.env.update(json.loads(self.fusescope("preview-environment", self.folder).stdout))
        peak = int(self.python("program.py").stdout)
        memory = self.memory_of(self.report("region.fscope"))
        self.assertEqual(memory["peak_allocated_bytes"], peak)
        self.assertEqual(memory["kinds"]["parameters"], WEIGHTS // 6)

    def test_a_diff_says_which_tensors_made_the_difference(self):
        for rows, output in (("4096", "a.fscope"), ("16384", "b.fscope")):
            self.record(TRAINING, output=output, arguments=("cuda", f"{rows},{rows},{rows}"))
        said = " ".join(self.fusescope("diff", "a.fscope", "b.fscope").stdout.split())
        self.assertRegex(
            said, rf"B raises peak memory .* It adds \S+ MiB of activations from {self.line('block')}"
        )


class RunningOut(MemoryTest):
    def test_the_session_survives_and_names_the_request(self):
        report = self.record(TRAINING, "--gpu", "t4", "--no-values", status=1, arguments=("cuda", "8,400000"))
        asked = (
            self.printed.stderr.partition("Tried to allocate ")[2].partition(". GPU")[0].replace(".00", "")
        )
        finding = report["findings"][0]
        self.assertEqual((finding["code"], finding["source"]), ("out-of-memory", self.line("block")))
        self.assertIn(f"for {asked} of", finding["message"])
        self.assertRegex(finding["message"], "Fragmentation was not the (main )?cause")
        self.assertIn("Checkpoint each Block", finding["advice"])
        self.assertNotIn("fragmentation", self.findings(report))

    def test_before_the_first_step(self):
        report = self.record(
            """
            with torch.device("cuda"):
                model = nn.Sequential(*(Block(8192) for _ in range(40)))
            """,
            "--gpu=t4",
            "--no-values",
            status=1,
        )
        self.assertIn("The weights take most", self.findings(report)["out-of-memory"]["advice"])
        self.assertEqual(self.memory_of(report)["holders"][0]["source"], "program.py:6")

    def test_fragmentation_and_the_setting_that_cures_it(self):
        report = self.record(
            """
            model, kept = Block(8).cuda(), []
            model(torch.ones(8, device="cuda"))
            pieces = [torch.empty(2**30, dtype=torch.uint8, device="cuda") for _ in range(13)]
            while pieces:
                pieces.pop()
                kept.append(torch.empty(2**21, dtype=torch.uint8, device="cuda"))
                pieces.append(torch.empty(2**30 - 2**21, dtype=torch.uint8, device="cuda"))
                kept.append(pieces.pop())
            del kept[1::2]
            torch.empty(2**32, dtype=torch.uint8, device="cuda")  # large
            """,
            *("--gpu", "t4", "--no-values", "--try-advice"),
            status=1,
        )
        findings = self.findings(report)
        self.assertEqual(findings["out-of-memory"]["source"], self.line("large"))
        self.assertIn("Fragmentation was the cause", findings["out-of-memory"]["message"])
        self.assertIn("expandable_segments", findings["fragmentation"]["setting"][1])
        again = self.report("out.fscope", "--run", 2)
        self.assertEqual((again["outcome"], self.findings(again)), ("completed", {}))
        self.assertNotIn("is new", again["trial"]["sentence"])
        self.assertIn("It fits", again["trial"]["sentence"])

    def test_logits_in_float32_whether_they_fit_or_not(self):
        source = """
            head = nn.Linear(64, 128_000, dtype=torch.bfloat16, device="cuda")
            rows = int(sys.argv[1])
            x, labels = head.weight.new_ones(rows, 64), torch.zeros(rows, dtype=torch.long, device="cuda")
            for _ in range(3):
                nn.functional.cross_entropy(head(x).float(), labels).backward()  # loss
        """
        for rows, status in (("8192", 0), ("100000", 1)):
            finding = self.findings(self.record(source, status=status, arguments=[rows]))["large-activations"]
            self.assertEqual(
                (finding["title"][:15], finding["source"]), ("The logits take", self.line("loss"))
            )


class Growth(MemoryTest):
    LOOP = """
        import collections
        def main():
            model = Block(256).cuda()
            x, kept, total = torch.ones(2048, 256, device="cuda"), {holder}, 0
            for step in range(60):
                {body}
        main()
    """

    def growth(self, body, holder="[]"):
        return self.findings(self.record(self.LOOP.format(body=body, holder=holder))).get("memory-growth")

    def test_results_in_a_list(self):
        finding = self.growth("with torch.no_grad(): kept.append(model(x).softmax(-1))  # kept")
        self.assertEqual(
            (finding["title"], finding["source"]),
            ("Memory grows by 2.00 MiB in each step", self.line("kept")),
        )

    def test_a_sum_that_keeps_autograds_graphs(self):
        finding = self.growth("total += model(x).mean()")
        self.assertEqual(finding["source"], self.line("block"))
        self.assertIn(".item() or .detach()", finding["advice"])

    def test_a_bounded_buffer_and_a_cache_that_is_replaced_are_no_leak(self):
        self.assertIsNone(self.growth("kept.append(model(x).detach())", "collections.deque(maxlen=20)"))
        self.assertIsNone(
            self.growth("kept = torch.cat([kept, model(x).detach()])", "torch.ones(1, 256).cuda()")
        )
