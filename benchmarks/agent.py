"""One agent step (click by ref, settle, screenshot and elements) beside BrowserGym, browser-use and Playwright MCP."""

import argparse
import statistics
import sys
import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from agent_job import HEIGHT, WARM_UP, WIDTH, Job
from agent_pages import PAGES, SEED, serve_pages
from agent_sides import OURS, SIDES, WHOLE, command_for, run_side
from agent_truth import Expected, rehearse
from playwright.sync_api import sync_playwright
from reporting import write_report
from rich.console import Console
from rich.table import Table

from pointwright.agent.chromium import installed_chromium
from pointwright.progress import say


@dataclass(frozen=True)
class Timing:
    """Of one side on one page."""

    median: float
    seconds: list[float]
    warm_up_seconds: list[float]
    faults: dict[int, dict[str, Any]]  # By timed step, for those that have any.


def judge(job: Job, page: str, steps: list[dict[str, Any]], expected: list[Expected]) -> Timing:
    faults = {}
    for number, step in enumerate(steps[WARM_UP:], WARM_UP):
        found = expected[number].faults(step["error"], step["names"], step["text"], job.screenshot(page, number))
        if any(found):
            faults[number - WARM_UP] = {kind: detail for kind, detail in found._asdict().items() if detail}
    seconds = [round(step["seconds"], 5) for step in steps]
    return Timing(statistics.median(seconds[WARM_UP:]), seconds[WARM_UP:], seconds[:WARM_UP], faults)


def ratios_to(ours: str, timings: dict[str, dict[str, Timing]]) -> dict[str, float]:
    return {
        f"{side}/{page}": round(timing.median / timings[ours][page].median, 2)
        for side, pages in timings.items()
        for page, timing in pages.items()
        if ours in timings and SIDES[side][0] != OURS
    }


def show(timings: dict[str, dict[str, Timing]], ratios: dict[str, float]) -> None:
    table = Table("Side", *next(iter(timings.values())), title="Median ms a step, and how many times faster we are")
    remarks = []
    for side, pages in timings.items():
        cells = []
        for page, timing in pages.items():
            ratio = ratios.get(f"{side}/{page}")
            cells.append(f"{timing.median * 1000:,.0f}" + (f" ({ratio}x)" if ratio else ""))
            if faults := timing.faults:
                kinds = ", ".join(sorted({kind.replace("_", " ") for found in faults.values() for kind in found}))
                remarks.append(f"{side}/{page}, in {len(faults)} of {len(timing.seconds)} steps: {kinds}.")
        table.add_row(side, *cells)
    Console().print(table)
    print("\n".join(remarks) or "Every observation showed the change, a screenshot and every control on screen.")


def parse_options() -> argparse.Namespace:
    example = f'Example: make bench-agent ARGS="--sides {OURS} --pages 30 7000 --steps 10"'
    parser = argparse.ArgumentParser(description=__doc__, epilog=example)
    parser.add_argument("--sides", nargs="+", choices=SIDES, default=list(SIDES), metavar="SIDE", help=", ".join(SIDES))
    parser.add_argument("--pages", nargs="+", choices=PAGES, default=list(PAGES))
    parser.add_argument("--steps", type=int, default=15, help="the most timed steps on a page")
    parser.add_argument(
        "--seconds", type=float, default=5, help="a side stops early once three or more steps took this"
    )
    options = parser.parse_args()
    if options.steps < 1:
        parser.error("--steps must be at least 1")
    return options


def main() -> None:
    options = parse_options()
    for side in options.sides:
        command_for(SIDES[side][0])  # Installs it, so that a failure comes before any timing.
    timings: dict[str, dict[str, Timing]] = {}
    sizes, expected = {}, {}
    runs = Path("runs").resolve()  # The trace belongs on the disk that real ones go to, and /tmp may be memory.
    runs.mkdir(exist_ok=True)
    with serve_pages() as served, tempfile.TemporaryDirectory(dir=runs) as folder:
        urls = {page: served[page] for page in options.pages}
        with sync_playwright() as playwright:
            chromium = installed_chromium(visible=True) or playwright.chromium.executable_path
            browser = playwright.chromium.launch(executable_path=chromium)
            versions: dict[str, object] = {"chromium": browser.version}
            tab = browser.new_page(viewport={"width": WIDTH, "height": HEIGHT})
            for page, url in urls.items():
                sizes[page], expected[page] = rehearse(tab, url, WARM_UP + options.steps)
        targets = {page: [step.target for step in steps] for page, steps in expected.items()}
        for side in options.sides:
            say(f"Timing {side}")
            harness, variant = SIDES[side]
            job = Job(variant, chromium, urls, targets, options.seconds, str(Path(folder, side)))
            outcome = run_side(harness, job)
            versions[harness] = outcome["versions"]
            timings[side] = {page: judge(job, page, steps, expected[page]) for page, steps in outcome["pages"].items()}
    ratios = ratios_to(OURS, timings)
    ours = [timing for side, pages in timings.items() if SIDES[side][0] == OURS for timing in pages.values()]
    faults = [timing.faults for timing in ours if timing.faults]
    report = {
        "versions": versions,
        "seed": SEED,
        "viewport": [WIDTH, HEIGHT],
        "pages": sizes,
        "sides": {side: {page: asdict(timing) for page, timing in pages.items()} for side, pages in timings.items()},
        "ratios": {} if faults else ratios,
        "ratios_of_whole_step": {} if faults else ratios_to(WHOLE, timings),
    }
    write_report("agent", report)
    show(timings, ratios)
    if faults:
        sys.exit(f"Our observations were wrong, so no ratio counts: {faults[0]}")


if __name__ == "__main__":
    main()
