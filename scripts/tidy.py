"""Runs clang-tidy on C++ files, skipping those that have passed before.

A pass is remembered under the hash of the file, the project headers it includes, its flags, the
configuration and clang-tidy's version, so checkouts in different folders share the results.

Nearly all of clang-tidy's time goes to the library headers that every file includes. So files with the
same flags are first checked joined into one, and a batch that fails is halved until single files speak.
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
TIDY = ["clang-tidy", "--quiet", f"--config-file={ROOT / '.clang-tidy'}", "--extra-arg=-w"]
BATCH_SIZE = 16
DECLARED = re.compile(
    r"^(?!namespace|using namespace)[\w\[][^\n(={]*?([\w:]+)(?: final)?\s*(?:[(={;]|: )", re.MULTILINE
)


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


def batches_of(files: list[Path], commands: dict[Path, str]) -> list[list[Path]]:
    """Files go together if they have the same flags, and no two declare the same name."""
    batches: list[tuple[tuple[str, ...], set[str], list[Path]]] = []
    for file in files:
        flags, names = flags_of(commands[file]), set(DECLARED.findall(file.read_text()))
        for batch_flags, taken, members in batches:
            if batch_flags == flags and len(members) < BATCH_SIZE and not taken & names:
                taken |= names
                members.append(file)
                break
        else:
            batches.append((flags, names, [file]))
    return sorted((members for _, _, members in batches), key=len, reverse=True)


def run_tidy(files: list[Path], flags: tuple[str, ...]) -> subprocess.CompletedProcess[str]:
    with tempfile.NamedTemporaryFile("w", suffix=".cpp") as joined:
        # After a directive about a macro, clang-tidy no longer takes an include for a repeated one.
        joined.write("\n#undef FUSESCOPE_NEXT_FILE\n".join(file.read_text() for file in files))
        joined.flush()
        source = joined.name if len(files) > 1 else str(files[0])
        folders = [f"-iquote{folder}" for folder in {file.parent for file in files}]
        command = [*TIDY, source, "--", *flags, *folders]
        return subprocess.run(command, cwd=BUILD, capture_output=True, text=True, check=False)


def check(files: list[Path], flags: tuple[str, ...], stamps: dict[Path, Path]) -> bool:
    result = run_tidy(files, flags)
    if result.returncode == 0:
        for file in files:
            stamps[file].touch()
        return True
    if len(files) == 1:
        print(result.stdout or result.stderr, flush=True)
        return False
    halves = files[: len(files) // 2], files[len(files) // 2 :]
    return [check(half, flags, stamps) for half in halves] == [True, True]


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
        passed = list(
            pool.map(
                lambda batch: check(batch, flags_of(commands[batch[0]]), stamps),
                batches_of(pending, commands),
            )
        )
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
