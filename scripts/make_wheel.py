"""Builds the wheel. scripts/wheel runs it, with conda-forge's compiler for glibc 2.28.

An old system also has an old C++ library, which PyTorch and the recording library must share. So the programs
link to GCC 7's, and take only what that lacks from the compiler's static one. conda-forge's Qt needs a newer
one, so it gives the headers, and the Qt Company's own build of the same version gives the libraries.
"""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD, DIST, CONDA = ROOT / "build-wheel", ROOT / "dist", Path(sys.prefix)
QT = Path(sysconfig.get_path("purelib")) / "PySide6/Qt"
PLUGINS = [
    "platforms/libqxcb.so",
    "platforms/libqoffscreen.so",
    "platforms/libqwayland-generic.so",
    "platforminputcontexts/libcomposeplatforminputcontextplugin.so",
    "wayland-shell-integration/libxdg-shell.so",
    "wayland-decoration-client/libbradient.so",
    "imageformats/libqsvg.so",
]
COMPILED_IN = {"cli11", "nlohmann_json", "utfcpp", "xxhash", "libstdcxx"}
PYPI_LIMIT = 100_000_000


def run(*command: str | Path, **variables: str) -> None:
    subprocess.run(command, check=True, env={**os.environ, **variables})


def emptied(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder


def only_wheel(folder: Path) -> Path:
    return next(folder.glob("*.whl"))


def compile_wheel(into: Path) -> None:
    oldest = next((ROOT / ".tools/oldest-cxx").rglob("libstdc++.so.6.*"))
    newest = subprocess.check_output([os.environ["CXX"], "-print-file-name=libstdc++.a"], text=True).strip()
    linking = emptied(BUILD / "cxx")
    (linking / "libstdc++.so").write_text(f'INPUT("{oldest}" "{newest}")\n')
    run(
        *(
            sys.executable,
            "-m",
            "pip",
            "wheel",
            "--no-build-isolation",
            "--verbose",
            "--wheel-dir",
            into,
            ROOT,
        ),
        *(
            "-C",
            f"build-dir={BUILD}",
            "-C",
            "build.tool-args=-k0",
            "-C",
            f"cmake.define.FUSESCOPE_PYTHON={os.environ['FUSESCOPE_PYTHON']}",
        ),
        LDFLAGS=f"-L{linking} -Wl,--exclude-libs,libstdc++.a {os.environ['LDFLAGS']}",
    )


@contextmanager
def edited(wheel: Path, into: Path) -> Iterator[Path]:
    """Gives its files, and then packs them again."""
    work = emptied(BUILD / "unpacked")
    run("wheel", "unpack", "--dest", work, wheel)
    [files] = work.iterdir()
    yield files
    run("wheel", "pack", "--dest-dir", into, files)


def prepare_for_repair(installed: Path) -> None:
    """Qt looks for plugins beside the program.

    With no search paths of their own, all files take the libraries that repair() names.
    """
    for plugin in PLUGINS:
        (installed / "bin" / plugin).parent.mkdir(exist_ok=True)
        shutil.copy(QT / "plugins" / plugin, installed / "bin" / plugin)
    for path in [*installed.glob("bin/fusescope*"), *installed.rglob("*.so")]:
        run("patchelf", "--remove-rpath", path)


def repair(wheel: Path, into: Path) -> None:
    run(
        *(
            "auditwheel",
            "repair",
            "--plat",
            "manylinux_2_28_x86_64",
            "--only-plat",
            "--wheel-dir",
            into,
            wheel,
        ),
        *("--exclude", "libtorch*", "--exclude", "libc10*"),
        AUDITWHEEL_LD_LIBRARY_PATH=f"{QT}/lib:{CONDA}/lib:{CONDA}/lib/graphviz",
    )


def add_licences(files: Path) -> None:
    """Each package's own texts, and a list of which files they cover."""
    folder = emptied(next(files.glob("*.dist-info")) / "licenses/third-party")
    libraries = {
        path.name.split(".so")[0].rpartition("-")[0] for path in (files / "fusescope.libs").iterdir()
    }
    lines = []
    for record in sorted(CONDA.glob("conda-meta/*.json")):
        package = json.loads(record.read_text())
        covered = libraries & {Path(name).name.split(".so")[0] for name in package["files"] if ".so." in name}
        if covered or package["name"] in COMPILED_IN:
            lines.append(
                f"{package['name']}: {package['license']}: {', '.join(sorted(covered)) or 'compiled in'}\n"
            )
            for texts in Path(package["extracted_package_dir"]).glob("info/licenses"):
                shutil.copytree(texts, folder / package["name"])
    lines.append("Qt Wayland: LGPL-3.0-only, whose text is under qt6-main: libQt6WaylandClient\n")
    (folder / "README.txt").write_text("".join(lines))


if __name__ == "__main__":
    compiled, prepared, repaired = (emptied(BUILD / step) for step in ("compiled", "prepared", "repaired"))
    compile_wheel(compiled)
    with edited(only_wheel(compiled), prepared) as unpacked:
        prepare_for_repair(unpacked / "fusescope/installed")
    repair(only_wheel(prepared), repaired)
    with edited(only_wheel(repaired), emptied(DIST)) as unpacked:
        add_licences(unpacked)
    size = only_wheel(DIST).stat().st_size
    print(f"{only_wheel(DIST)}: {size / 1e6:.1f} MB")
    sys.exit("That is over PyPI's limit." if size > PYPI_LIMIT else 0)
