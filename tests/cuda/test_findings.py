"""What a preview says that a GPU would do is what the CUDA path does."""

from capture import advised
from capture.captured import codes
from standin import StandInTest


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
