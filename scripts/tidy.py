"""Runs clang-tidy on C++ files, skipping those that have passed before.

A pass is remembered under the hash of the file, the project headers it includes, its flags, the
configuration and clang-tidy's version, so checkouts in different folders share the results.

Nearly all of clang-tidy's time goes to the library headers that every file includes. So files that the
build compiles as one are checked joined too, and each finding is then traced back to its own file.
"""

import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "fusescope/clang-tidy"
INCLUDE = re.compile(rb'^\s*#\s*include\s*"([^"]+)"', re.MULTILINE)
# GCC's warning options mean nothing to clang, and the build has already given the warnings.
TIDY = ["clang-tidy-22", "--quiet", f"--config-file={ROOT / '.clang-tidy'}", "--extra-arg=-w"]
# After a directive about a macro, clang-tidy no longer takes an include for a repeated one.
SEPARATOR = "#undef FUSESCOPE_NEXT_FILE\n"


@functools.cache
def headers_of(file: Path) -> list[Path]:
    names = [name.decode() for name in INCLUDE.findall(file.read_bytes())]
    return [path for name in names for path in (ROOT / name, file.parent / name) if path.is_file()]


def with_headers(file: Path) -> list[Path]:
    found = [file]
    for reached in found:
        found.extend(header for header in headers_of(reached) if header not in found)
    return found


def stamp_of(file: Path, command: str, tool: bytes) -> Path:
    portable = command.replace(str(ROOT), "").replace(str((ROOT / ".venv").resolve()), "/.venv")
    digest = hashlib.sha256(tool + portable.encode())
    for path in with_headers(file):
        digest.update(hashlib.sha256(path.read_bytes()).digest())
    return CACHE / digest.hexdigest()


def flags_of(command: str) -> tuple[str, ...]:
    words = shlex.split(command)
    return tuple(words[1 : words.index("-o")])


def check(files: list[Path], flags: tuple[str, ...], stamps: dict[Path, Path]) -> bool:
    texts = [file.read_text() + SEPARATOR for file in files]
    with tempfile.NamedTemporaryFile("w", suffix=".cpp") as joined:
        joined.write("".join(texts))
        joined.flush()
        folders = [f"-iquote{folder}" for folder in {file.parent for file in files}]
        command = [*TIDY, joined.name, "--", *flags, *folders]
        result = subprocess.run(command, cwd=BUILD, capture_output=True, text=True, check=False)
    if result.returncode == 0:
        for file in files:
            stamps[file].touch()
        return True
    places = [
        f"{file}:{line}"
        for file, text in zip(files, texts, strict=True)
        for line in range(1, text.count("\n") + 1)
    ]
    place = re.compile(re.escape(joined.name) + r":(\d+)")
    print(place.sub(lambda found: places[int(found[1]) - 1], result.stdout or result.stderr), flush=True)
    return False


def generate_mocs(files: list[Path], commands: dict[Path, str]) -> None:
    """A Qt Test includes its moc file, which only the build makes."""
    targets = set()
    for file in files:
        if b'.moc"' in file.read_bytes():
            targets.update(re.findall(r"/(\w+_autogen)/include", commands[file]))
    if targets:
        subprocess.run(
            ["cmake", "--build", BUILD, "--target", *targets], check=True, stdout=subprocess.DEVNULL
        )


def sources_in(unit: Path) -> list[Path]:
    """A unity build's unit includes the files that it stands for."""
    return headers_of(unit) if unit.parent.name == "Unity" else [unit]


def main() -> int:
    entries = json.loads((BUILD / "compile_commands.json").read_text())
    commands = {
        file.resolve(): entry["command"] for entry in entries for file in sources_in(Path(entry["file"]))
    }
    version = subprocess.check_output([TIDY[0], "--version"]).partition(b"Host CPU")[0]
    tool = version + (ROOT / ".clang-tidy").read_bytes()
    files = [Path(name).resolve() for name in sys.argv[1:]]
    stamps = {file: stamp_of(file, commands[file], tool) for file in files if file in commands}
    for file in files:
        if file not in commands:
            print(f"clang-tidy: {file.relative_to(ROOT)} is not in this build")
    pending = [file for file, stamp in stamps.items() if not stamp.exists()]
    print(f"clang-tidy: {len(pending)} files to check, {len(stamps) - len(pending)} unchanged", flush=True)
    CACHE.mkdir(parents=True, exist_ok=True)
    generate_mocs(pending, commands)
    units: dict[str, list[Path]] = {}
    for file in pending:
        units.setdefault(commands[file], []).append(file)
    largest_first = sorted(units, key=lambda command: -len(units[command]))
    with ThreadPoolExecutor(int(os.environ.get("FUSESCOPE_JOBS", "2"))) as pool:
        passed = list(
            pool.map(lambda command: check(units[command], flags_of(command), stamps), largest_first)
        )
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
