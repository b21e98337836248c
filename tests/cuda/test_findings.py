"""What a preview says that a GPU would do is what the CUDA path does."""

from capture.captured import codes
from command import FOR_INDUCTOR
from standin import StandInTest

from capture import advised


class Foreseen(StandInTest):
    def test_a_kernel_that_cannot_be_generated_raises(self):
        report = self.capture(self.save(advised.ComplexShift()), "f32[4,64]", status=1)
        self.assertEqual([(each["code"], each["call"]) for each in report["findings"]], [("kernel-fails", 2)])
        self.assertIn("PYTORCH_TENSOREXPR_DONT_FUSE=add:mul", self.said)

    def test_the_waits_that_a_preview_counts_are_made(self):
        model = self.save(advised.Greedy())
        report = self.capture(model, "f32[400]", runs=5, options=["--device", "preview"])
        self.assertIn("150 times in each call", "".join(each["title"] for each in report["findings"]))
        self.capture(model, "f32[400]", runs=5)
        waits = "SELECT count(*) FROM named_events WHERE name LIKE '%Synchronize' AND node_id AND call_id = 5"
        self.assertEqual(self.column(waits), [150])
        self.assertNotIn(
            "host-sync", codes(self.capture(self.save(advised.Greedy(mended=True)), "f32[40]", runs=5))
        )


class CudaGraphs(StandInTest):
    def test_an_input_that_is_changed_in_place_keeps_them_off(self):
        self.env.update(FOR_INDUCTOR)
        (self.folder / "m.py").write_text(
            "def mutating(x):\n    return x.add_(1).sin()\ndef mended(x):\n    return x.add(1).sin()\n"
        )
        found = {}
        for name in ("mutating", "mended"):
            options = "--device", "cuda", "--mode", "reduce-overhead", "--no-verify", "--inputs", "f32[64]"
            self.fusescope("capture", f"m.py:{name}", "-o", "out.fscope", *options)
            findings = self.report("out.fscope")["findings"]
            found[name] = [each["message"] for each in findings if each["code"] == "cuda-graphs-skipped"]
        self.assertRegex(found["mutating"][0], "in place")
        self.assertEqual(found["mended"], [])
