"""What both workers must do in their own language comes out the same."""

import numpy
from captured import SESSION
from command import CompileTest

MODEL = """
import torch

class Echo(torch.nn.Module):
    def forward(self, xs: list[torch.Tensor]):
        layouts = [torch.tensor([int(x.requires_grad)] + list(x.stride())) for x in xs]
        return [x.detach().clone() for x in xs], layouts

class Square(torch.nn.Module):
    def forward(self, x):
        return x @ x
"""
FRONTENDS = ["--frontend", "script"], ["--backend", "eager"]
TENSORS = [
    *(f"{dtype}[3,5]" for dtype in ("f16", "bf16", "f32", "f64", "i8", "u8", "i16", "i32", "i64", "bool")),
    "f32[]",
    "f32[0,3]",
    "f32[40]:-0.5..1e3",
    "i64[40]:-3..4",
    "f32[2]:ones",
    "i32[2]:zeros",
    "f32[2,3,4]:transposed",
    "f32[2,3,4,5]:channels_last",
    "f32[2,3,4,5,6]:channels_last",
    "f32[3,2]:transposed:grad",
    "f32[3]:cpu",
]
ARRAY = numpy.arange(-5, 19).reshape(2, 3, 4)
ARRAYS = [
    *(ARRAY.astype(dtype) for dtype in ("f2", "f4", "f8", "i1", "u1", "i4", "u4", "i8", "?", "c8")),
    ARRAY.astype(">f4"),
    (ARRAY * (1 + 2j)).astype(">c16"),
    numpy.asfortranarray(ARRAY, ">i2"),
    numpy.float32(2.5),
    numpy.zeros((0, 3), "f4"),
]


class BothWorkers(CompileTest):
    def setUp(self):
        super().setUp()
        self.write("models.py", MODEL)

    def arguments(self, model, spec, frontend):
        options = "--inputs", spec, "--device", "cpu", "--runs", 3, "--no-verify", *frontend
        return "capture", f"models.py:{model}", "-o", SESSION, *options

    def echoed(self, items, frontend):
        """Each tensor that the model was given, then whether each needs a gradient and its strides."""
        self.fusescope(
            *self.arguments("Echo", f"[{', '.join(items)}]", frontend), "--save-io", "io", "--seed", 7
        )
        return [numpy.load(self.folder / f"io/output_{number}.npy") for number in range(2 * len(items))]

    def test_specs_and_arrays_give_the_same_tensors(self):
        for number, array in enumerate(ARRAYS):
            numpy.save(self.folder / f"{number}.npy", array)
        items = [f"@{number}.npy" for number in range(len(ARRAYS))] + TENSORS
        scripted, compiled = (self.echoed(items, frontend) for frontend in FRONTENDS)
        for item, first, second in zip(items * 2, scripted, compiled, strict=True):
            numpy.testing.assert_array_equal(first, second, item, strict=True)
        for array, read in zip(ARRAYS, compiled, strict=False):
            numpy.testing.assert_array_equal(read, array)

    def test_an_array_that_cannot_be_read_is_refused_in_the_same_words(self):
        numpy.save(self.folder / "text.npy", numpy.array(["a"]))
        numpy.save(self.folder / "cut.npy", ARRAY)
        (self.folder / "cut.npy").write_bytes((self.folder / "cut.npy").read_bytes()[:-1])
        for file, words in [("text.npy", 'its NumPy type "U1"'), ("cut.npy", "shorter than its shape says")]:
            for frontend in FRONTENDS:
                self.assert_refused(words, *self.arguments("Square", f"@{file}", frontend))

    def test_the_same_peaks_are_measured(self):
        for spec, measures in [("f32[4,4]", ["memory", "f32"]), ("f64[4,4]", ["memory", "f32", "f64"])]:
            for frontend in FRONTENDS:
                self.fusescope(*self.arguments("Square", spec, frontend))
                found = self.query(SESSION, "SELECT measure FROM peaks WHERE per_second > 1e7")
                self.assertEqual([row[0] for row in found], measures, frontend)
