"""Makes binaries that need only the C++ runtime and the torch package."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from gpu_check import PROBES, ROOT, expect

MAX_BYTES = 64 * 2**20
PORTABLE = re.compile(r"(lib(c|m|dl|pthread|gcc_s|stdc\+\+|torch\w*|c10\w*)|ld-linux[\w-]*)\.so")


def foreign_libraries(program: Path) -> list[str]:
    """Those it needs that a bare machine with PyTorch may lack."""
    dynamic = subprocess.run(["readelf", "-d", program], check=True, capture_output=True, text=True).stdout
    return [name for name in re.findall(r"\(NEEDED\).*\[(.*)\]", dynamic) if not PORTABLE.match(name)]


def pack(programs: list[Path], folder: Path, libraries: Iterable[Path] = ()) -> int:
    """Copies them stripped, with the Python package and the libraries that the build put beside them.

    Returns the size.
    """
    beside = [program.with_name(name) for program in programs for name in foreign_libraries(program)]
    programs = programs + [library for library in beside if library.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    for program in programs:
        subprocess.run(["strip", "-o", folder / program.name, program], check=True)
    shutil.copytree(ROOT / "python", folder / "share/fusescope/python", dirs_exist_ok=True)
    (folder / "lib/fusescope").mkdir(parents=True, exist_ok=True)
    for library in libraries:
        subprocess.run(["strip", "-o", folder / "lib/fusescope" / library.name, library], check=True)
    size = sum(
        each.stat().st_size
        for each in [*folder.glob("lib/fusescope/*"), *(folder / program.name for program in programs)]
    )
    expect(size <= MAX_BYTES, f"The binaries take {size:,} bytes, over the limit of {MAX_BYTES:,}.")
    return size


def build_and_pack(folder: Path) -> int:
    own = Path(sys.prefix).resolve() == (ROOT / ".venv").resolve()
    environment = dict(os.environ) if own else {**os.environ, "FUSESCOPE_PYTHON": sys.executable}
    subprocess.run([ROOT / "scripts/setup"], check=True, env=environment)
    # The worker is the same in every build, and takes minutes to compile; only the command differs.
    subprocess.run(
        [ROOT / "scripts/build", "fusescope-capture", "fusescope-record", "gpu-check-probes"],
        check=True,
        env=environment,
    )
    server = ROOT / "build-server"
    options = ["-DFUSESCOPE_GUI=OFF", "-DFUSESCOPE_TESTS=OFF", f"-DFUSESCOPE_PYTHON={sys.executable}"]
    subprocess.run(
        ["cmake", "-S", ROOT, "-B", server, "-G", "Ninja", "--log-level=WARNING", *options], check=True
    )
    subprocess.run(["cmake", "--build", server, "--target", "fusescope"], check=True)
    programs = [server / "bin/fusescope", ROOT / "build/bin/fusescope-capture", ROOT / "build/bin" / PROBES]
    for program in programs:
        foreign = [name for name in foreign_libraries(program) if not program.with_name(name).exists()]
        expect(not foreign, f"{program.name} needs {', '.join(foreign)}, which a GPU server may not have.")
    recorder = (ROOT / "build/lib/fusescope").glob("libfusescope-record-*.so")
    return pack(programs, folder, [*(server / "lib/fusescope").glob("*.so"), *recorder])
