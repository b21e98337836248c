"""No command replaces an input, a file of another kind, a read-only file or a user's notes."""

import json
import os
import re
import shutil
import sqlite3
from contextlib import closing

from command import BUILD, ScriptedWorkerTest

TRACE = json.dumps({"traceEvents": [dict(ph="X", cat="cpu_op", name="aten::mm", ts=0, dur=5, pid=1, tid=1)]})


class Overwriting(ScriptedWorkerTest):
    def setUp(self):
        super().setUp()
        self.capture("--method", "quick")
        (self.folder / "trace.json").write_text(TRACE)
        (self.folder / "letter.txt").write_text("Dear reader,\n")

    def edit(self, session, sql):
        with closing(sqlite3.connect(self.folder / session)) as database, database:
            database.execute(sql)

    def noted(self, name):
        shutil.copy(self.folder / "out.fscope", self.folder / name)
        self.edit(name, "INSERT INTO notes VALUES (1, 1, 1, 0, 0, 'An afternoon of work')")

    def writers(self):
        """Every command that writes, each without the name that ends it."""
        formats = re.search(r"--format (\S+)", self.fusescope("export", "--help").stdout)[1].split("|")
        if not (BUILD / "bin/fusescope-gui").exists():
            formats = [kind for kind in formats if kind not in ("svg", "dot")]
        return [
            ("capture", "model.pt", "--method", "quick", "-o"),
            ("import", "trace.json", "-o"),
            *(("export", "out.fscope", "--format", kind, "-o") for kind in formats),
        ]

    def test_only_an_earlier_file_of_the_same_kind_is_replaced(self):
        for index, command in enumerate(self.writers()):
            with self.subTest(command):
                for victim in ("model.pt", "trace.json", "letter.txt"):
                    self.assert_refused(victim, *command, victim)
                own = self.folder / f"own{index}"
                own.touch()
                self.fusescope(*command, own)
                self.fusescope(*command, own)
                own.chmod(0o444)
                self.assert_refused("read-only", *command, own)

    def test_a_comparison_follows_the_rule(self):
        self.assert_refused(
            "not a session", "compare", "model.pt", "--variants", "default", "-o", "letter.txt"
        )

    def test_an_input_is_known_under_any_name(self):
        os.symlink("out.fscope", self.folder / "link")
        os.link(self.folder / "out.fscope", self.folder / "twin")
        for name in ("out.fscope", "./out.fscope", "link", "twin"):
            self.assert_refused(
                "this command reads", "export", "out.fscope", "--format", "session", "-o", name
            )

    def test_the_first_file_of_a_glob_is_not_taken_for_the_output(self):
        shutil.copy(self.folder / "trace.json", self.folder / "other.json")
        self.assert_refused("not a session", "import", "-o", "other.json", "trace.json")

    def test_notes_are_kept(self):
        self.noted("noted.fscope")
        self.fusescope("export", "noted.fscope", "--format", "bundle", "-o", "noted.zip")
        self.assert_refused("1 note", "capture", "model.pt", "-o", "noted.fscope")
        self.assert_refused("1 note", "import", "trace.json", "-o", "noted.fscope")
        self.assert_refused("1 note", "export", "out.fscope", "--format", "bundle", "-o", "noted.zip")
        self.fusescope("export", "noted.fscope", "--format", "bundle", "-o", "noted.zip")

    def test_another_database_is_no_session(self):
        self.edit("shop.db", "CREATE TABLE orders (id)")
        self.assert_refused("not a session", "capture", "model.pt", "-o", "shop.db")
