"""How soon a file's answers come from the command, the window and the page.

each_interface.py FILE...

Each is a session or anything else that `report` opens. It runs on the Python that has Selenium.
"""

import sys
import tempfile
import time
from pathlib import Path

from browser import Browser
from measuring import FUSESCOPE, best_in_turns

CLICKED = ".finding summary", "#findings .link", ".picture .box", ".calls button", "#tables button", "canvas"
MOST_CLICKS_OF_A_KIND = 4
# The click is made in the page, so that Selenium's own round trips do not count. It ends with the layout.
TIMED_CLICK = """
    const target = document.querySelectorAll(arguments[0])[arguments[1]];
    if (!target) return 0;
    const {x, y, width, height} = target.getBoundingClientRect();
    const place = {bubbles: true, clientX: x + width / 2, clientY: y + height / 2};
    const start = performance.now();
    target.dispatchEvent(new MouseEvent("click", place));
    document.body.offsetHeight;
    return performance.now() - start;
"""
AFTER_PAINTING = "requestAnimationFrame(() => setTimeout(arguments[0]))"


def commands(file: Path, folder: Path) -> dict[str, list[str | Path]]:
    def export(form: str, name: str) -> list[str | Path]:
        return [FUSESCOPE, "export", file, "--format", form, "-o", folder / name]

    return {
        "report": [FUSESCOPE, "report", file],
        "--json": [FUSESCOPE, "report", file, "--json"],
        "diff": [FUSESCOPE, "diff", file, file],
        "query": [FUSESCOPE, "query", file, "SELECT * FROM ops"],
        "bundle": [*export("bundle", "bug.zip"), "--redact"],
        "window": [FUSESCOPE, file, "--screenshot", folder / "window.png"],
        "page": export("html", "page.html"),
    }


def in_browser(browser: Browser, page: Path) -> tuple[float, float]:
    """The seconds until the page is painted, and those of its slowest click."""
    start = time.perf_counter()
    browser.open(page)
    browser.driver.execute_async_script(AFTER_PAINTING)
    opening = time.perf_counter() - start
    clicks = [
        browser.driver.execute_script(TIMED_CLICK, selector, at)
        for selector in CLICKED
        for at in range(MOST_CLICKS_OF_A_KIND)
    ]
    if errors := browser.errors():
        raise RuntimeError(errors)
    return opening, max(clicks) / 1000


def main() -> None:
    browser = Browser()
    for file in map(Path, sys.argv[1:]):
        with tempfile.TemporaryDirectory() as scratch:
            timed = commands(file, Path(scratch))
            times = dict(
                zip(timed, (each.seconds for each in best_in_turns(3, *timed.values())), strict=True)
            )
            tries = [in_browser(browser, Path(scratch) / "page.html") for _ in range(3)]
            times["opening it"], times["its slowest click"] = map(min, zip(*tries, strict=True))
        print(f"{file.name}:", ", ".join(f"{name} {each:.3f} s" for name, each in times.items()), flush=True)
    browser.driver.quit()


main()
