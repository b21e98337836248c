"""The `fusescope` command that belongs to this package. A wheel's console script starts here."""

import os
import shutil
import signal
import sys
from pathlib import Path

# The wheel's copies of these libraries would look for their data where they were built.
SYSTEM_DATA = {"FONTCONFIG_PATH": "/etc/fonts", "XKB_CONFIG_ROOT": "/usr/share/X11/xkb"}


def command() -> str:
    here = Path(__file__).resolve().parent
    # The pack for a GPU machine has its programs at its top.
    homes = (here / "installed", *here.parents[3:4])
    beside = [folder / name for folder in homes for name in ("bin/fusescope", "fusescope")]
    found = next((str(each) for each in beside if each.is_file()), None) or shutil.which("fusescope")
    if not found:
        raise FileNotFoundError("The fusescope command is neither beside its Python package nor on the PATH.")
    return found


def main() -> None:
    os.environ.setdefault("FUSESCOPE_PYTHON", sys.executable)
    if sys.argv[1:2] != ["record"]:
        for name, folder in SYSTEM_DATA.items():
            os.environ.setdefault(name, folder)
    # Python ignores these, which a recorded program would inherit.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(command(), ["fusescope", *sys.argv[1:]])
