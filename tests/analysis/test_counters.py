"""Nsight Compute's CSV. The figures are from public exports of a V100 and a B200, in rows written here."""

import csv
import io

from analysis.test_diagnosis import Trace
from command import CommandTest

TENSOR = "sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_active"
CUTLASS = "cutlass3x_sm100_tensorop_s128x256x16gemm"


def table(rows, **options):
    text = io.StringIO()
    csv.writer(text, **{"quoting": csv.QUOTE_ALL, "lineterminator": "\n", **options}).writerows(rows)
    return text.getvalue()


LONG = [
    ["ID", "Process ID", "Kernel Name", "Section Name", "Metric Name", "Metric Unit", "Metric Value"],
    *(
        [number, 7, kernel, "GPU Speed Of Light", *reading]
        for number, kernel, readings in [
            (
                0,
                "cuda_compute_step_factor(int, float *)",
                [
                    ("Duration", "nsecond", "8,992"),
                    ("Memory [%]", "%", "46.47"),
                    ("SM [%]", "%", "22.48"),
                    ("Achieved Occupancy", "%", "48.00"),
                ],
            ),
            (
                1,
                CUTLASS,
                [
                    ("Duration", "us", "406.24"),
                    ("Memory Throughput", "Gbyte/s", "1,204.10"),
                    ("Compute (SM) Throughput", "%", "23.59"),
                ],
            ),
        ]
        for reading in readings
    ),
]
RAW = [
    ["ID", "Kernel Name", "gpu__time_duration.sum", TENSOR],
    ["", "", "ns", "%"],
    [0, "void w13_kernel<4, 1>(const float *)", "28,448", "31.50"],
    [1, "w2_batch_reduce_kernel(float *)", "13,312", "0"],
]
LOG = "==PROF== Connected to process 7\nthe program's own, output\n==PROF== Disconnected from process 7\n"


class Counters(CommandTest):
    def kernels(self, *arguments):
        return {kernel.pop("name"): kernel for kernel in self.report(*arguments)["kernels"]}

    def read(self, text, encoding="utf-8"):
        (self.folder / "ncu.csv").write_bytes(text.encode(encoding))
        return self.kernels("ncu.csv")

    def test_the_long_layout(self):
        cutlass, rodinia = self.read(LOG + table(LONG)).values()
        self.assertEqual((cutlass["total_ns"], rodinia["total_ns"]), (406_240, 8992))
        self.assertEqual(list(rodinia["counters"].values()), [None, 46.47, 22.48, 48.0])
        self.assertEqual(list(cutlass["counters"].values()), [None, None, 23.59, None])
        self.assertEqual(
            [(each["tensor_cores"], each["evidence"]) for each in (cutlass, rodinia)],
            [(True, "name"), (None, None)],
        )

    def test_the_raw_layout(self):
        self.assertEqual(
            [
                (each["total_ns"], each["tensor_cores"], each["evidence"])
                for each in self.read(table(RAW)).values()
            ],
            [(28_448, True, "counters"), (13_312, False, "counters")],
        )

    def test_files_as_people_save_them(self):
        clean = self.read(table(LONG))
        german = [[*row[:-1], row[-1].translate(str.maketrans(",.", ".,"))] for row in LONG]
        for text, encoding in [
            (table(LONG, lineterminator="\r\n"), "utf-16"),
            (table(LONG, quoting=csv.QUOTE_MINIMAL), "utf-8-sig"),
            (table(german, delimiter=";"), "utf-8"),
        ]:
            self.assertEqual(self.read(text, encoding), clean)

    def test_counters_join_a_session_and_outrank_a_name(self):
        trace = Trace()
        trace.launch("aten::mm", "void (anonymous namespace)::w13_kernel<4, true>(float const*)", 0, 30)
        trace.launch("aten::mm", "void w13_kernel<8, true>(float const*)", 50, 20)
        self.fusescope("import", trace.save(self.folder / "trace.json"), "-o", "a.fscope")
        self.read(table(RAW))
        self.fusescope("import", "a.fscope", "--counters", "ncu.csv", "-o", "b.fscope")
        self.assertEqual(
            [(each["total_ns"], each["tensor_cores"]) for each in self.kernels("b.fscope").values()],
            [(30_000, True), (20_000, None)],
        )
        self.assertIn("yes (counters)", self.fusescope("report", "b.fscope").stdout)
        self.read(table(LONG))
        self.assert_refused("kernel", "import", "a.fscope", "--counters", "ncu.csv", "-o", "c.fscope")
        (self.folder / "ncu.csv").write_text("==ERROR== ERR_NVGPUCTRPERM - no permission\n")
        self.assert_refused("administrators", "import", "a.fscope", "--counters", "ncu.csv", "-o", "c.fscope")

    def test_columns_and_rows_in_another_order(self):
        for layout in LONG, RAW:
            clean = self.read(table(layout))
            self.assertEqual(self.read(table(row[::-1] for row in layout)), clean)
            self.assertEqual(self.read(table(row[1:] for row in layout)), clean)
        by_metric = [LONG[0], *sorted(LONG[1:], key=lambda row: row[4][::-1])]
        self.assertEqual(self.read(table(by_metric)), self.read(table(LONG)))

    def durations(self, unit, *numbers):
        rows = [[at, 7, f"k{at}", "", "Duration", unit, each] for at, each in enumerate(numbers)]
        return [each["total_ns"] for _, each in sorted(self.read(table([LONG[0], *rows])).items())]

    def test_marks_between_thousands(self):
        for numbers in ("1.013.312", "28.448"), ("1,013,312", "28,448"), ("1\u202f013\u202f312", "28'448"):
            self.assertEqual(self.durations("ns", *numbers), [1_013_312, 28_448])
        self.assertEqual(self.durations("nsecond", "28.448", "992"), [28_448, 992])
        self.assertEqual(self.durations("us", "1.013,31", "28,448"), [1_013_310, 28_448])
        self.assertEqual(self.durations("us", "0,992", "28,448"), [992, 28_448])
        self.assertNotIn("Nothing in the file", " ".join(self.report("ncu.csv")["warnings"]))

    def test_numbers_that_are_ambiguous(self):
        self.assertEqual(self.durations("us", "28,448"), [28_448])
        self.assertIn("the mark in 28,448 us", self.report("ncu.csv")["warnings"][-1])
        rows = [[at, 7, "k", "", "Duration", "us", each] for at, each in enumerate(["1.5", "1,5"])]
        (self.folder / "ncu.csv").write_text(table([LONG[0], *rows]))
        self.assert_refused("in two ways, as in 1.5 and 1,5", "report", "ncu.csv")

    def test_counts_of_tensor_instructions(self):
        hmma, any_kind = "sm__inst_executed_pipe_tensor_op_hmma.sum", "smsp__inst_executed_pipe_tensor.sum"
        cases = {
            "blend_tiles": ("8.0", hmma, "1,048,576", (True, "counters", 1_048_576)),
            "ampere_h16816gemm": ("8.0", hmma, "0", (False, "counters", 0)),
            "ampere_i8816gemm": ("8.0", hmma, "0", (True, "name", None)),
            "on_hopper": ("9.0", hmma, "0", (None, None, None)),
            "on_hopper_too": ("9.0", any_kind, "0", (False, "counters", 0)),
        }
        rows = [
            [at, name, each[0], each[1], "inst", each[2]] for at, (name, each) in enumerate(cases.items())
        ]
        read = self.read(
            table([["ID", "Kernel Name", "CC", "Metric Name", "Metric Unit", "Metric Value"], *rows])
        )
        self.assertEqual(
            {
                name: (each["tensor_cores"], each["evidence"], each["tensor_instructions"])
                for name, each in read.items()
            },
            {name: each[3] for name, each in cases.items()},
        )
        self.assertEqual(self.report("ncu.csv")["findings"], [], "With no times, nothing is at stake.")
