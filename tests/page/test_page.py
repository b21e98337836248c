"""export --format html, read in a browser. The session is sessions/sample_run.cpp unless a test makes one."""

import json
import re
import sqlite3
import unittest
from contextlib import closing

from browser import Browser
from command import BUILD, SOURCE, ScriptedWorkerTest

HAS_GRAPHVIZ = "FUSESCOPE_GUI:BOOL=OFF" not in (BUILD / "CMakeCache.txt").read_text()
EXAMPLE = BUILD / "share/fusescope/examples/changing-batch.pt"
needs_pictures = unittest.skipUnless(HAS_GRAPHVIZ, "needs a build with Graphviz")
TAB, ENTER, ESCAPE, LEFT, RIGHT, DOWN = "\ue004", "\ue007", "\ue00c", "\ue012", "\ue014", "\ue015"
# Where resources/page/timeline.js puts things.
GUTTER, RULER, SECTION = 140, 22, 24


class Page(ScriptedWorkerTest):
    @classmethod
    def setUpClass(cls):
        cls.browser = Browser()
        cls.addClassCleanup(cls.browser.driver.quit)

    def setUp(self):
        super().setUp()
        self.capture("--runs", "0")
        self.page = self.folder / "page.html"
        self.edit("DELETE FROM notes")
        self.edit("DELETE FROM selections")

    def tearDown(self):
        self.assertEqual(self.browser.errors(), [])
        self.assertLessEqual(set(self.browser.requests()), {self.page.as_uri()})

    def edit(self, sql, *values):
        with closing(sqlite3.connect(self.folder / "out.fscope")) as database, database:
            self.assertGreater(database.execute(sql, values).rowcount, 0)

    def add_note(self, text, node=None, start=0, end=0):
        number = self.query("out.fscope", "SELECT count(*) + 1 FROM notes")[0][0]
        self.edit("INSERT INTO notes VALUES (1, ?, ?, ?, ?, ?)", number, node, start, end, text)

    def open(self, source="out.fscope", *options, **screen):
        self.fusescope("export", source, "--format", "html", "-o", self.page, *options)
        self.browser.open(self.page, **screen)
        return self.browser

    def write_trace(self, name, launches):
        """Each op launches a kernel 10 µs after the one before."""
        events = []
        for at in range(launches):
            span = {"ph": "X", "pid": 1, "tid": 1, "args": {"correlation": at + 1}}
            kernel = {"device": 0, "stream": 7, "correlation": at + 1, "grid": [8, 1, 1], "block": [64, 1, 1]}
            events += [
                {**span, "cat": "cpu_op", "name": "aten::relu", "ts": at * 10, "dur": 5},
                {**span, "cat": "cuda_runtime", "name": "cudaLaunchKernel", "ts": at * 10 + 1, "dur": 2},
                {**span, "cat": "kernel", "name": "void at::relu_kernel<4>(int)", "ts": at * 10 + 4, "dur": 8}
                | {"pid": 0, "tid": 7, "args": kernel},
            ]
        (self.folder / name).write_text(json.dumps({"traceEvents": events}))
        return name

    def title(self):
        return self.browser.text("#details h2")

    def click_timeline(self, share, section):
        width = self.browser.one("canvas").rect["width"] - GUTTER
        y = RULER + section * SECTION + SECTION / 2
        self.browser.point_at("canvas", GUTTER + share * width, y).click().perform()

    def test_opens_on_findings_and_asks_for_nothing_but_itself(self):
        page = self.open()
        self.assertEqual(page.requests(), [self.page.as_uri()])
        self.assertEqual(page.driver.title, "modèle '1'.pt – Fusescope")
        titles = [finding["title"] for finding in self.report("out.fscope")["findings"]]
        self.assertTrue(titles)
        self.assertEqual([each.text.split("\n")[0] for each in page.all(".finding summary")], titles)
        self.assertIn("A warning; DROP TABLE runs; --", page.text("#findings"))
        self.assertIn("In place (1)", page.text("#findings"))

    @needs_pictures
    def test_clicking_a_group_shows_its_source_and_its_members(self):
        page = self.open()
        page.click("#after .box", "return")
        self.assertEqual(page.all("#cuda"), [])
        page.click("#after .box", "Fusion group 1")
        self.assertEqual(page.text("#cuda"), 'extern "C" __global__ void fused_sin_add() {}')
        self.assertIn("16 registers, 4 B spilled on sm_90", page.text("#details"))
        lit = [box.get_property("textContent").split()[0] for box in page.all("#before .related")]
        self.assertEqual(lit, ["sin", "add"])

        page.click("#before .box", "sin")
        self.assertEqual(self.title(), "aten::sin")
        self.assertIn("Fusion group 1", page.one("#after .related").get_property("textContent"))
        group = page.one("#after .related")
        page.point_at("#after .related", group.rect["width"] / 2, 20).double_click().perform()
        self.assertEqual(page.text("#after select:last-child :checked"), "All open")
        page.click("#before .box", "sin")
        self.assertEqual(page.one("#after .selected").get_property("textContent").split()[0], "sin")

    @needs_pictures
    def test_a_picture_zooms_and_a_drag_selects_nothing(self):
        page = self.open()
        width = page.one("#before svg").rect["width"]
        for _ in range(5):
            page.one('#before [aria-label="Zoom in"]').click()
        self.assertGreater(page.one("#before svg").rect["width"], 2.5 * width)
        top = page.one("#before svg").rect["y"]
        page.point_at("#before .picture", 100, 100).click_and_hold().move_by_offset(0, 40).release().perform()
        self.assertAlmostEqual(page.one("#before svg").rect["y"], top + 40, delta=1)
        self.assertEqual(self.title(), "Fusion group 1")
        page.press("0")
        self.assertLessEqual(
            page.one("#before svg").rect["height"], page.one("#before .picture").rect["height"]
        )

    def test_a_group_is_clicked_in_the_text_too(self):
        page = self.open()
        if HAS_GRAPHVIZ:
            page.choose("After graph's form", "IR text")
        self.assertEqual("without Graphviz" in page.text("#findings"), not HAS_GRAPHVIZ)
        page.one("#after .scroll").send_keys(ESCAPE)
        self.assertEqual((self.title(), page.all("#cuda")), ("About this run", []))
        page.click("#after .has-node", "with prim::TensorExprGroup")
        self.assertIn("fused_sin_add", page.text("#cuda"))

    def test_a_kernel_leads_to_its_group(self):
        page = self.open()
        page.click("#timeline button", "Fit")
        self.click_timeline(0.72, section=1)
        self.assertEqual(self.title(), "fused_sin_add")
        self.assertRegex(page.text("#details"), r"(?s)1\.00 µs.*Stream 7.*512 × 1 × 1.*In Fusion group 1")
        self.assertIn("__global__", page.text("#cuda"))
        page.click(".calls button", "3 ")
        self.assertIn("f32[3,4]", page.text("#details"))

    def test_the_keyboard_alone_gets_everywhere(self):
        page = self.open()

        def tab_to(selector):
            for _ in range(60):
                page.press(TAB)
                if page.driver.switch_to.active_element in page.all(selector):
                    return
            self.fail(f"Tab never reaches {selector}")

        page.press(ESCAPE, "g")
        self.assertEqual(self.title(), "Fusion group 1")
        page.press(ESCAPE)
        tab_to("#findings .words .link")
        page.press(ENTER)
        self.assertEqual(self.title(), "Fusion group 1")
        page.press(ESCAPE)
        tab_to("#after .scroll")
        seen = set()
        for _ in range(8):
            page.press(DOWN)
            seen.add(self.title())
        self.assertLessEqual({"Guard 1", "Fusion group 1"}, seen)
        tab_to(".tracks")
        page.press("0", RIGHT, LEFT, RIGHT)
        self.assertEqual(self.title(), "Call 2")
        page.press(DOWN)
        self.assertEqual(self.title(), "fused_sin_add")
        page.press(DOWN, DOWN, DOWN)
        self.assertEqual(self.title(), "cuLaunchKernel")
        page.press("?")
        self.assertIn("fusion group", page.text("#keys"))

    def test_notes_lead_to_their_places(self):
        [(node,)] = self.query("out.fscope", "SELECT node_id FROM guards")
        self.add_note("Fails on\nthe third call", node)
        self.add_note("A gap", start=9000, end=10_000)
        page = self.open()
        notes = [note.text for note in page.all("#findings .note")]
        self.assertEqual(notes, ["Guard 1\nFails on\nthe third call", "1.00 µs from 9.00 µs\nA gap"])
        page.click(".note .link", "Guard 1")
        self.assertRegex(
            page.text("#details"), r"(?s)1 passed, 1 failed.*shape \[3, 4\], not \[2, 4\].*third call"
        )
        page.click(".note .link", "1.00 µs")
        self.click_timeline(0.99, section=0)
        self.assertEqual(self.title(), "Call 3")

    def test_opens_on_what_was_selected(self):
        self.edit("INSERT INTO selections (run, id, event_id, start_ns, end_ns) VALUES (1, 1, 3, 0, 0)")
        self.open()
        self.assertEqual(self.title(), "cuLaunchKernel")

    def test_opens_on_the_node_that_raised(self):
        self.capture("--method", "crash", status=1)
        self.edit("DELETE FROM selections")
        page = self.open()
        self.assertRegex(
            page.text("#findings"), rf"(?s)did not complete: it ended in {self.title()}.*crashed"
        )

    def test_a_redacted_page_still_works(self):
        page = self.open("out.fscope", "--redact")
        self.assertNotIn("modèle", self.page.read_text())
        self.assertIn("__global__", page.text("#cuda"))

    def test_text_from_a_model_stays_text(self):
        text = "</script></template></svg><!--<script><b id=planted>{{script}}&amp;\"'\u2028"
        for table, column in [
            ("runs", "name"),
            ("runs", "error"),
            ("fusion_groups", "cuda"),
            ("calls", "inputs"),
        ]:
            self.edit(f"UPDATE {table} SET {column} = ?", text)
        self.edit("UPDATE names SET text = ? || id", text)
        self.edit("UPDATE node_versions SET kind = ? WHERE kind = 'aten::sin'", "<b id=planted>")
        self.add_note(text, start=1, end=2)
        self.edit("INSERT INTO notes VALUES (1, 2, NULL, 1, 2, CAST(? AS TEXT))", b"not UTF-8: \xff\x00.")
        page = self.open()
        for selector in ("#name", "p.error", "#cuda", ".note p", "td"):
            self.assertIn(text.strip(), page.one(selector).get_property("textContent"))
        self.assertIn("<b id=planted>", page.one("#before").get_property("textContent"))
        self.assertIn("not UTF-8: \ufffd", page.text("#findings"))
        page.click(".calls button", "1 ")
        self.assertIn(text.strip(), page.one("#details").get_property("textContent"))
        self.assertEqual((page.all("b"), len(page.all("script"))), ([], 2))

    def test_follows_the_desktop_theme_until_told(self):
        page = self.open(scheme="dark")
        grounds = [("body", "background-color")] + [("#after svg rect", "fill")] * HAS_GRAPHVIZ

        def reds():
            return [int(re.search(r"\d+", page.one(at).value_of_css_property(key))[0]) for at, key in grounds]

        self.assertLess(max(reds()), 50)
        page.one("#theme").click()
        self.assertGreater(min(reds()), 240)

    def test_has_the_colours_of_the_window(self):
        theme = re.sub(
            r"0x(\w\w), 0x(\w\w), 0x(\w\w)\)", r"0x\1\2\3", (SOURCE / "ui/widgets/theme.cpp").read_text()
        )
        theme += (SOURCE / "ui/timeline/track_painter.cpp").read_text()
        colours = set(re.findall(r": #(\w{6});", (SOURCE / "resources/page/page.css").read_text()))
        self.assertGreater(len(colours), 30)
        self.assertEqual(colours - set(re.findall(r"0x(\w{6})\b", theme)), set())

    def test_fits_a_narrow_screen(self):
        page = self.open(width=420)
        for pane in page.all(".pane"):
            self.assertLessEqual(pane.rect["x"] + pane.rect["width"], 420)
            self.assertGreater(pane.rect["width"], 380)

    def test_shows_each_rank_of_an_imported_trace(self):
        ranks = [self.write_trace("a.json", 1), self.write_trace("b.json", 3)]
        self.fusescope("import", *ranks, "-o", "ranks.fscope")
        page = self.open("ranks.fscope")
        self.assertEqual(page.all("#graphs"), [])
        self.click_timeline(0.5, section=0)
        self.assertRegex(page.text("#details"), r"(?s)8\.00 µs.*aten::relu.*void at::relu_kernel<4>\(int\)")
        page.choose("Run", "Run 2 of 2: b.json")
        self.assertRegex(page.text("tbody tr"), r"relu_kernel\s+3 24\.0 µs")
        self.assertEqual(self.open("ranks.fscope", "--run", "2").text("#name"), "b.json")
        self.assertFalse(page.one('[aria-label="Run"]').is_displayed())
        self.assert_refused(
            "no run 3", "export", "ranks.fscope", "--format", "html", "--run", 3, "-o", "x.html"
        )

    def test_a_long_trace_is_merged_and_says_so(self):
        page = self.open(self.write_trace("long.json", 40_000))
        self.assertLess(self.page.stat().st_size, 1_000_000)
        self.assertRegex(page.text("#findings"), r"(89,99\d|90,000) of 120,000 events are merged")
        self.assertIn("40,000", page.text("tbody tr"))
        self.click_timeline(0.5, section=0)
        self.assertEqual(self.title(), "relu_kernel")
        page.press("0")
        self.click_timeline(0.8, section=0)
        self.assertRegex(self.title(), r"(29,99\d|30,000) merged")

    def test_a_source_that_does_not_fit_is_said_to_be_missing(self):
        self.edit("UPDATE fusion_groups SET cuda = ?", "x = 1;\n" * 400_000)
        page = self.open()
        self.assertLess(self.page.stat().st_size, 200_000)
        self.assertIn("The source of 1 group did not fit", page.text("#findings"))
        self.assertIn("left out of this page", page.text("#details"))

    @unittest.skipUnless(EXAMPLE.exists(), "needs a build with capture")
    def test_each_group_of_a_real_capture_has_its_own_source_and_plan(self):
        del self.env["FUSESCOPE_TORCH_DIR"], self.env["FUSESCOPE_WORKER"]
        inputs = ["--inputs", "f32[8,128]", "--inputs", "f32[16,128]"]
        self.fusescope("capture", EXAMPLE, "-o", "real.fscope", "--device", "preview", "--runs", 3, *inputs)
        page = self.open("real.fscope")
        for group, plan in [(2, "Fallback of guard 1"), (1, "forward")]:
            page.click("#findings .link", f"Group {group}")
            source = self.fusescope("show", "real.fscope", "--cuda", group).stdout
            self.assertEqual(page.text("#cuda").split(), source.split())
            self.assertEqual(page.text('[aria-label="Plan"] :checked'), plan)
            self.assertIn(
                "Group" if not HAS_GRAPHVIZ else f"group {group}",
                page.one("#after .selected").get_property("textContent"),
            )
