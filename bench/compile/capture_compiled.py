"""Previews well-known models beside PyTorch's own counters, and times a capture beside a plain
compilation.
"""

import json
import os
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import compile_zoo
from measuring import BUILD, FUSESCOPE, measure, report

ZOO = compile_zoo.__file__


def preview(name: str, session: Path) -> None:
    options = compile_zoo.options_for(name)
    target = [f"{ZOO}:{name}", "--device", "preview", *options]
    os.environ["XDG_CACHE_HOME"] = tempfile.mkdtemp(dir=session.parent)
    cost = measure(FUSESCOPE, "capture", "-o", session, *target)
    again = measure(FUSESCOPE, "capture", "-o", session, *target)
    os.environ["XDG_CACHE_HOME"] = tempfile.mkdtemp(dir=session.parent)
    pictures = subprocess.check_output(
        [BUILD / "bin/bench_first_picture", *target],
        env={**os.environ, "QT_QPA_PLATFORM": "offscreen"},
        stderr=subprocess.DEVNULL,
        text=True,
    )
    ours = json.loads(subprocess.check_output([FUSESCOPE, "report", "--json", session]))
    with closing(sqlite3.connect(session)) as database:
        [(recompilations,)] = database.execute(
            "SELECT count(*) FROM plans WHERE recompilation AND parent_id IS NULL"
        )
        with_module = {
            group
            for (group,) in database.execute(
                "SELECT g.id FROM fusion_groups g JOIN nodes n ON n.id = g.node_id WHERE module_id"
            )
        }
    counts = {
        "graphs": sum(plan["kind"] == "frame" for plan in ours["plans"]),
        "breaks": len(ours["graph_breaks"]),
        "recompilations": recompilations,
    }
    theirs = json.loads(
        subprocess.check_output([sys.executable, ZOO, name, "eager"], stderr=subprocess.DEVNULL)
    )
    lineless = {group["id"] for group in ours["groups"] if not group["sources"]}
    window = measure(FUSESCOPE, session, "--screenshot", session.with_suffix(".png"))
    print(
        f"{name}: {cost}, and {again.seconds:.1f} s the next time; "
        f"{counts} {'equal' if counts == theirs else f'DIFFER FROM {theirs},'} "
        "PyTorch's counters; "
        f"{len(ours['groups'])} groups, {len(lineless)} with no line, "
        f"{len(lineless - with_module)} with no module either; "
        f"the window in {window.seconds:.2f} s; warnings: {ours['warnings']}\n"
        f"Opened in the window from empty caches, it shows:\n{pictures}",
        flush=True,
    )


def cost_on_the_cpu(name: str, folder: Path) -> None:
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(folder / "cold")
    plain = measure(sys.executable, ZOO, name, "inductor")
    options = compile_zoo.options_for(name)
    ours = measure(
        FUSESCOPE, "capture", f"{ZOO}:{name}", "--device", "cpu", "-o", folder / "cpu.fscope", *options
    )
    report(
        f"Capturing {name} on the CPU",
        ours,
        f"a cold torch.compile and a check by hand: {plain}",
        ours.seconds / plain.seconds,
        1.25,
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for model in sys.argv[1:] or compile_zoo.CALLS:
            preview(model, Path(scratch) / f"{model}.fscope")
        cost_on_the_cpu("resnet18", Path(scratch))
