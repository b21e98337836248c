"""--launcher on its own, with a stand-in for a scheduler."""

import json
import os
import signal

from elsewhere import ElsewhereTest
from host import write_script


class Launcher(ElsewhereTest):
    def test_starts_capture_in_the_job_and_reads_shared_files_in_place(self):
        said = self.capture("--launcher", self.srun).stderr
        self.assertRegex(said, r"(?s)job 7 queued.*Using --inputs 'f32\[2,4\]': a reason")
        self.assertEqual((self.cluster / "asked").read_text(), "-G1\n")
        opening = json.loads((self.cluster / "requests.log").read_text().splitlines()[0])
        self.assertEqual(opening["settings"]["target"]["path"], str(self.folder.resolve() / "model.pt"))
        self.assertEqual(self.report("out.fscope")["outcome"], "completed")

    def test_a_job_that_does_not_see_the_same_file_is_sent_a_copy(self):
        self.capture("--launcher", "touch -d 2001-01-01 model.pt; " + self.srun, "--runs", 0)
        opening = json.loads((self.cluster / "requests.log").read_text().splitlines()[0])
        self.assertRegex(opening["settings"]["target"]["path"], r"near-tmp/fusescope-.*/model\.pt$")

    def test_cancelling_withdraws_a_queued_job(self):
        (self.cluster / "full").touch()
        process = self.start("--launcher", f"true && {self.srun}")
        self.assertIn("queued", process.stderr.readline())
        process.send_signal(signal.SIGINT)
        self.assertIn("cancelled", self.finish(process, 2))
        self.assertTrue((self.cluster / "withdrawn").exists())
        self.assertFalse((self.folder / "out.fscope").exists())

    def test_a_job_that_is_told_to_stop_keeps_what_it_recorded(self):
        write_script(self.cluster / "job", 'cd "$(dirname "$0")"; echo $$ >job.pid; exec "$@"')
        process = self.start("--launcher", f"'{self.cluster}/job'", "--method", "hang")
        self.wait_for((self.cluster / "pids").exists)
        os.kill(int((self.cluster / "job.pid").read_text()), signal.SIGTERM)
        self.finish(process, 1)
        self.assertEqual(self.report("out.fscope")["outcome"], "cancelled")

    def test_says_what_is_wrong_with_a_launcher(self):
        write_script(self.cluster / "twice", '"$@" </dev/null | head -n 1 | sed p; cat >/dev/null')
        for launcher, words in [
            ("no-such-scheduler -G1", "ended with status 127 before Fusescope had started"),
            ("echo Submitted batch job 7; true", "It said:\nSubmitted batch job 7"),
            ("</dev/null", "without its standard input"),
            (f"'{self.cluster}/twice'", "more than one Fusescope"),
        ]:
            with self.subTest(launcher):
                self.refused(words, "--launcher", launcher)
        self.refused("needs --remote or --launcher", "--remote-fusescope", "fusescope")

    def test_notices_another_version_and_changed_bytes(self):
        write_script(self.cluster / "older", '"$@" | sed -u \'s/"hello":"/&0.0./\'')
        version = self.fusescope("--version").stdout.split()[1]
        for words in (f"This is Fusescope {version} ", f"has 0.0.{version} ", "Install the same version"):
            self.refused(words, "--launcher", f"'{self.cluster}/older'")
        write_script(self.cluster / "lossy", "\"$@\" | LC_ALL=C sed -u 's/CREATE/Create/'")
        self.refused("changed on the way", "--launcher", f"'{self.cluster}/lossy'")
