"""`fusescope --screenshot`, with no display."""

import shutil
import struct

from command import BUILD, CommandTest

MLP = BUILD / "tests/models/mlp.pt"


class ScreenshotTest(CommandTest):
    def setUp(self):
        super().setUp()
        self.env["XDG_CONFIG_HOME"] = self.env["TMPDIR"] = str(self.folder)
        self.env["XDG_RUNTIME_DIR"] = str(self.folder)

    def picture(self, *arguments, status=0):
        self.result = self.fusescope(*arguments, "--screenshot", "out.png", status=status)
        return (self.folder / "out.png").read_bytes()

    def test_takes_a_capture_at_the_size_asked_for_and_leaves_nothing_else(self):
        png = self.picture(MLP, "--inputs", "f32[2,4]", "--runs", 3, "--size", "1366 × 768")
        self.assertEqual(png[:4], b"\x89PNG")
        self.assertEqual(struct.unpack(">II", png[16:24]), (1366, 768))
        self.assertEqual(list(self.contents()), ["out.png"])
        self.assertEqual(self.result.stderr, "")

    def test_waits_until_a_session_is_laid_out(self):
        self.fusescope("capture", MLP, "-o", "mlp.fscope", "--inputs", "f32[2,4]", "--runs", 3)
        light = self.picture("mlp.fscope")
        self.assertTrue(light == self.picture("mlp.fscope", "--theme", "light"))
        self.assertTrue(light != self.picture("mlp.fscope", "--theme", "dark"))
        self.assertTrue(light != self.picture())

    def test_a_model_that_raises_is_pictured_with_status_1(self):
        self.picture(MLP, "--inputs", "f32[2,5]", status=1)
        self.assertIn("cannot be multiplied", self.result.stderr)

    def test_bad_input_writes_nothing(self):
        self.assert_refused("missing.pt", "missing.pt", "--screenshot", "out.png")
        self.assert_refused("argument", MLP, "--inputs", "f32[2,4], 1, 2", "--screenshot", "out.png")
        self.assert_refused("1920x1080", "--size", "wide", "--screenshot", "out.png")
        self.assert_refused("nowhere", "--screenshot", "nowhere/out.png")

    def test_only_a_picture_is_replaced(self):
        shutil.copy(MLP, self.folder / "a.pt")
        self.assert_refused("this command reads", "a.pt", "--screenshot", "a.pt")
        self.assert_refused("not a PNG", "--screenshot", "a.pt")
        self.assertTrue(self.picture() != self.picture("--theme", "dark"))
