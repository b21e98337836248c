"""Findings on Inductor's fusion, in regions that `fusescope.record` previews."""

import unittest

from on_virtual_gpu import fusescope, torch


def kept_apart(function):
    torch._dynamo.reset()
    with fusescope.record(device="preview") as recording:
        torch.compile(function)(torch.ones(1024, 1024, device="cuda"))
    return [each for each in recording.report()["findings"] if each["code"] == "fusion-refused"]


class Fusion(unittest.TestCase):
    def test_reductions_along_two_axes(self):
        [finding] = kept_apart(lambda x: x.softmax(1).softmax(1).softmax(0))
        self.assertRegex(finding["message"], r"So [48]\.\d\d MB is read back")
        self.assertIn("other's axis", finding["advice"])
        self.assertEqual(kept_apart(lambda x: x.softmax(1).softmax(1).softmax(1)), [])

    def test_too_many_loops(self):
        with torch._inductor.config.patch(max_fusion_size=3):
            [finding] = kept_apart(lambda x: x.softmax(1).softmax(1).softmax(1))
        self.assertIn("max_fusion_size", finding["advice"])
