"""Records twenty architectures, follows each piece of advice that is a setting, and counts those that work.

python follow_advice.py [--backend NAME] [NAME...]

The sessions stay in build/advice, so that every finding can be read.
"""

import argparse
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from architectures import USES
from measuring import BUILD, FUSESCOPE, report

FOLDER = BUILD / "advice"
#: The other findings depend on how busy the machine is.
COUNTED = {"graph-break", "guard-failure", "specializations-exhausted", "runs-eagerly", "graph-explosion"}


def report_of(session: Path, run: int) -> Any:
    return json.loads(subprocess.check_output([FUSESCOPE, "report", session, "--json", "--run", str(run)]))


def harms(run: Any) -> dict[str, int]:
    codes = [each["code"] for each in run["findings"]]
    return {
        "failures": run["outcome"] != "completed",
        "breaks": codes.count("graph-break"),
        "recompilations": sum(not (each["compile_id"] or "/0").endswith("/0") for each in run["plans"]),
        "limits": codes.count("specializations-exhausted"),
    }


def why_it_failed(finding: Any, before: Any, after: Any) -> str:
    was, now = harms(before), harms(after)
    if worse := [f"{name} {was[name]} to {now[name]}" for name in was if now[name] > was[name]]:
        return "worse: " + ", ".join(worse)
    same = [
        each["code"] == finding["code"] and each["title"] == finding["title"] for each in after["findings"]
    ]
    return "it is still there" if any(same) and now == was else ""


def follow(name: str, use: str, backend: str) -> tuple[int, int, int]:
    """How many findings there are, how many advise a setting, and for how many that works."""
    session, program = FOLDER / f"{name}-{use}.fscope", Path(__file__).with_name("architectures.py")
    command: list[str | Path] = [FUSESCOPE, "record", "-o", session, "--try-advice", "--"]
    subprocess.run([*command, sys.executable, program, name, use, backend], capture_output=True, check=True)
    first = report_of(session, 1)
    settings = list(dict.fromkeys(tuple(each["setting"]) for each in first["findings"] if each["setting"]))
    findings = [each for each in first["findings"] if each["code"] in COUNTED]
    failures = [
        (each, why_it_failed(each, first, report_of(session, 2 + settings.index(tuple(each["setting"])))))
        for each in findings
        if each["setting"]
    ]
    lines = [f"{name}, {use}: {len(findings)} findings"]
    lines += [f"  {each['title']}: {' '.join(each['setting'])}: {why or 'works'}" for each, why in failures]
    print("\n".join(lines), flush=True)
    return len(findings), len(failures), sum(not why for _, why in failures)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument(
        "--backend", default="eager", help="Breaks and guards are Dynamo's, under any backend"
    )
    parser.add_argument("names", nargs="*", default=list(USES))
    given = parser.parse_args()
    FOLDER.mkdir(exist_ok=True)
    programs = [(name, use, given.backend) for name in given.names for use in USES[name]]
    with ThreadPoolExecutor(2) as pool:
        findings, tried, worked = map(sum, zip(*pool.map(lambda each: follow(*each), programs), strict=True))
    print(f"{len(programs)} programs have {findings} findings")
    report("Settings that failed", tried - worked, f"{tried} advised", (tried - worked) / max(tried, 1), 0)


if __name__ == "__main__":
    main()
