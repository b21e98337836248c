"""Runs clang-tidy on C++ files, skipping those that have passed before.

A pass is remembered under the hash of the file, the project headers it includes, its flags, the
configuration and clang-tidy's version, so checkouts in different folders share the results.
"""

import functools
import hashlib
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "fusescope/clang-tidy"
INCLUDE = re.compile(rb'^\s*#\s*include\s*"([^"]+)"', re.MULTILINE)
# GCC's warning options mean nothing to clang, and the build has already given the warnings.
TIDY = ["clang-tidy", "--quiet", "-p", str(BUILD), "--extra-arg=-w"]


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


def check(file: Path, stamp: Path) -> bool:
    result = subprocess.run([*TIDY, str(file)], capture_output=True, text=True, check=False)
    if result.returncode == 0:
        stamp.touch()
    else:
        print(result.stdout or result.stderr, flush=True)
    return result.returncode == 0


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


def main() -> int:
    entries = json.loads((BUILD / "compile_commands.json").read_text())
    commands = {Path(entry["file"]).resolve(): entry["command"] for entry in entries}
    version = subprocess.check_output(["clang-tidy", "--version"]).partition(b"Host CPU")[0]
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
    with ThreadPoolExecutor(int(os.environ.get("FUSESCOPE_JOBS", "2"))) as pool:
        passed = list(pool.map(lambda file: check(file, stamps[file]), pending))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
