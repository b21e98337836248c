"""The sessions that scripts/gpu-check has saved from real GPUs."""

import unittest

from command import SOURCE, CommandTest

SESSIONS = sorted((SOURCE / "tests/gpu_sessions").glob("*.fscope"))


@unittest.skipUnless(SESSIONS, "tests/gpu_sessions has no session: scripts/gpu-check has not run on a GPU")
class RecordedSessions(CommandTest):
    def test_each_is_redacted_and_real_with_kernels_on_ops(self):
        for path in SESSIONS:
            with self.subTest(path.name):
                report = self.report(path)
                self.assertEqual((report["device"], report["environment"]["redacted"]), ("cuda", "true"))
                self.assertNotIn("stand-in", report["environment"]["gpu"])
                self.assertEqual(report["gpu"]["attributed"], report["gpu"]["kernels"])
