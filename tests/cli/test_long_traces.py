"""A trace with too many events to be held while it is imported."""

import json

from command import CommandTest

STEPS, OPS_IN_STEP = 340, 1000
LAUNCH = (
    '{"ph":"X","cat":"kernel","name":"gemm","pid":0,"tid":7,"ts":%(n)d7,"dur":4,"args":{"stream":7,"correlation":%(n)d}},'
    '{"ph":"X","cat":"cuda_runtime","name":"cudaLaunchKernel","pid":9,"tid":9,"ts":%(n)d2,"dur":3,"args":{"correlation":%(n)d}},'
    '{"ph":"X","cat":"cpu_op","name":"aten::mm","pid":9,"tid":9,"ts":%(n)d0,"dur":8},\n'
)
STEP = '{"ph":"X","cat":"user_annotation","name":"ProfilerStep#%d","pid":9,"tid":9,"ts":%d0,"dur":%d0},\n'


class LongTrace(CommandTest):
    def test_it_is_joined_on_disk_as_it_is_in_memory(self):
        with (self.folder / "long.json").open("w") as file:
            file.write('{"traceEvents":[')
            for step in reversed(range(1, STEPS + 1)):
                file.write(STEP % (step, step * OPS_IN_STEP, OPS_IN_STEP))
                file.writelines(LAUNCH % {"n": step * OPS_IN_STEP + op} for op in range(OPS_IN_STEP))
            file.write("{}]}")
        self.assertIn("1,020,340 events", self.fusescope("import", "long.json", "-o", "out.fscope").stderr)
        report = self.report("out.fscope")
        self.assertEqual(report, self.report("long.json"))
        kernels = STEPS * OPS_IN_STEP
        self.assertEqual((report["gpu"]["kernels"], report["gpu"]["attributed"]), (kernels, kernels))
        self.assertEqual({call["launches"] for call in report["calls"]}, {OPS_IN_STEP})
        self.assertLess((self.folder / "out.fscope").stat().st_size, 12 * 3 * kernels)
        [(text,)] = self.query("out.fscope", "SELECT text FROM overviews")
        stored = json.loads(text)
        self.assertGreater(stored["sampled_events"], 900_000)
        self.assertEqual(*({each["code"] for each in one["findings"]} for one in (stored, report)))

        self.env["TMPDIR"] = str(self.folder / "missing")
        self.assert_refused("TMPDIR", "import", "long.json", "-o", "out.fscope")
        self.assertEqual(self.query("out.fscope", "SELECT count(*) FROM calls"), [(STEPS,)])
