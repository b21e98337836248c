"""Records compiled functions in the test's own process, which is quick."""

import os
import sys
import unittest

from command import FOR_INDUCTOR, PACKAGE, untimed

os.environ.update(FOR_INDUCTOR)
sys.path.insert(0, str(PACKAGE))

import fusescope  # noqa: E402
import torch  # noqa: E402

X = torch.ones(4)


def recorded(work, *path, **options):
    torch._dynamo.reset()
    with fusescope.record(*path, device="cpu", **options) as recording:
        work()
    return recording


def findings(function, *calls, **options):
    """A call is its arguments, or a function that makes it."""

    def work():
        compiled = torch.compile(function, backend="eager", **options)
        for call in calls or [(X,)]:
            call(compiled) if callable(call) else compiled(*call)

    return untimed(recorded(work).report()["findings"])


class AdviceTest(unittest.TestCase):
    def only(self, code, advice, *arguments, **options):
        [finding] = findings(*arguments, **options)
        self.assertEqual(finding["code"], code)
        self.assertIn(advice, finding["advice"])
        return finding

    def none(self, *arguments, **options):
        self.assertEqual(findings(*arguments, **options), [])
