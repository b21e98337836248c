"""fusescope query, and report --only. The session is sessions/sample_run.cpp."""

import json
import re
import sqlite3
from contextlib import closing

from command import SOURCE, ScriptedWorkerTest


class Query(ScriptedWorkerTest):
    def setUp(self):
        super().setUp()
        self.capture("--runs", "0")

    def ask(self, sql, file="out.fscope"):
        return json.loads(self.fusescope("query", file, sql, "--json").stdout)

    def test_every_table_and_view_of_the_file_has_the_same_rows(self):
        for (name,) in self.query("out.fscope", "SELECT name FROM sqlite_schema WHERE type != 'index'"):
            columns = ", ".join(row[1] for row in self.query("out.fscope", f"PRAGMA table_info({name})"))
            if name != "steps":
                sql = f"SELECT {columns} FROM {name}"
                with self.subTest(name):
                    self.assertEqual(
                        [tuple(row.values()) for row in self.ask(sql)], self.query("out.fscope", sql)
                    )

    def test_the_computed_tables_are_the_reports(self):
        report = self.report("out.fscope")
        for table, sql, keys in [
            ("findings", "SELECT code, title, stake_ns FROM findings", ["code", "title", "stake_ns"]),
            ("steps", "SELECT name, duration_ns, launches FROM steps", ["name", "duration_ns", "launches"]),
            ("modules", "SELECT path AS name, type, gpu_ns FROM modules", ["name", "type", "gpu_ns"]),
        ]:
            self.assertTrue(report[table], table)
            self.assertEqual(self.ask(sql), [{key: row[key] for key in keys} for row in report[table]])

    def test_a_trace_is_queried_as_it_is(self):
        span = {"ph": "X", "cat": "kernel", "name": "a\x1b[31m,b", "pid": 0, "tid": 7, "args": {"stream": 7}}
        (self.folder / "t.json").write_text(json.dumps([span | {"ts": at * 9, "dur": 2} for at in range(3)]))
        text = self.fusescope("query", "t.json", "select name, count, total_ns / 1e3 us from kernels;").stdout
        self.assertEqual(text.split(), ["name", "count", "us", "a?[31m,b", "3", "6"])
        self.assertEqual(self.ask("SELECT 1 AS a, NULL AS a -- twice", "t.json"), [{"a": 1, "a:1": None}])
        self.assertEqual(self.ask("SELECT * FROM modules", "t.json"), [])

    def test_it_only_reads_and_says_what_is_wrong(self):
        before = self.contents()
        for words, sql in [
            ("can only read", "DELETE FROM notes"),
            ("can only read", "ATTACH 'other.db' AS other"),
            ("can only read", "VACUUM INTO 'copy.db'"),
            ("can only read", "PRAGMA user_version = 9"),
            ("can only read", "CREATE TEMP TABLE t (a)"),
            ("one statement", "SELECT 1; SELECT 2"),
            ("empty", " -- nothing"),
            ("call_times, calls", "SELECT * FROM op"),
            ("The columns of ops are: run, id, name", "SELECT time FROM ops"),
            ("syntax error", "SELEC 1"),
        ]:
            with self.subTest(sql):
                self.assert_refused(words, "query", "out.fscope", sql)
        self.assertEqual(self.contents(), before)

    def test_a_files_own_views_never_run(self):
        with closing(sqlite3.connect(self.folder / "out.fscope")) as database:
            database.executescript(
                "DROP VIEW call_times; CREATE VIEW call_times AS SELECT 'planted' AS inputs"
            )
        self.assertNotIn(
            "planted", self.fusescope("query", "out.fscope", "SELECT inputs FROM call_times").stdout
        )

    def test_the_manuals_and_the_windows_examples_run(self):
        examples = re.findall(r"```sql\n(.*?)```", (SOURCE / "docs/query.md").read_text(), re.DOTALL)
        panel = re.sub(r'"\s*\n\s*"', "", (SOURCE / "ui/panels/query_panel.cpp").read_text())
        examples += re.findall(r'"(SELECT [^"]*FROM[^"]*)"', panel)
        self.assertGreater(len(examples), 8)
        for sql in examples:
            self.assertIsInstance(self.ask(sql), list)

    def test_only_keeps_the_keys_asked_for(self):
        whole = self.report("out.fscope")
        self.assertEqual(
            self.report("out.fscope", "--only", "Findings, calls", "--only", "name"),
            {key: whole[key] for key in ("name", "calls", "findings")},
        )
        self.assert_refused(
            "no key 'finding'. It has: name,", "report", "out.fscope", "--json", "--only", "finding"
        )
        self.assert_refused("--json", "report", "out.fscope", "--only", "findings")
