"""`pointwright synth` beside plain Playwright scripts on the same pages, and its memory as the job grows."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import psutil
from reporting import CORES, write_report

from pointwright.agent.chromium import installed_chromium
from pointwright.data.mock.stage import standalone_html
from pointwright.data.settings import MockSettings
from pointwright.data.synth import plan_screen
from pointwright.dataset import Dataset
from pointwright.images import image_size

SEED = 2027
SCREENS = {"1080p": ("1920x1080", 1, 96), "4k": ("1920x1080", 2, 72), "4k-dense": ("3840x2160", 1, 48)}
Command = Sequence[object]


def synth_command(out: Path, screens: int, *options: object) -> Command:
    return [Path(sys.executable).with_name("pointwright"), "synth", "--screens", screens, "--out", out, *options]


def start(command: Command) -> psutil.Popen:
    return psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def seconds_for(*commands: Command) -> float:
    """Side by side, from start to exit."""
    started = time.perf_counter()
    processes = list(map(start, commands))
    if any(process.wait() for process in processes):
        sys.exit(f"Failed: {commands[0]}")
    return time.perf_counter() - started


def race(viewport: str, scale: int, screens: int, folder: Path) -> dict[str, float]:
    settings = MockSettings.model_validate({"seed": SEED, "viewport": viewport, "scale": scale})
    pages = [folder / f"{index}.html" for index in range(screens)]
    for index, page in enumerate(pages):  # Composing is timed on our side only.
        page.write_text(standalone_html(plan_screen(settings, "train", index)[3]), encoding="utf-8")

    def plain(boxes: str, share: Sequence[Path]) -> Command:
        script = Path(__file__).with_name("plain_playwright.py")
        return [sys.executable, "-P", script, installed_chromium() or "", viewport, scale, boxes, *share]

    options = ("--seed", SEED, "--viewport", viewport, "--scale", scale)
    times = {
        "pointwright": seconds_for(synth_command(folder / "ours", screens, *options)),
        "playwright": seconds_for(plain("each", pages)),
        "playwright-tuned": seconds_for(*(plain("batch", pages[core::CORES]) for core in range(CORES))),
    }
    for screen, page in zip(Dataset(folder / "ours").labels(), pages, strict=True):
        boxes = [box for box in json.loads(page.with_suffix(".json").read_text()) if box]
        centres = [((box["x"] + box["width"] / 2) * scale, (box["y"] + box["height"] / 2) * scale) for box in boxes]
        ours = [target.box for target in screen.targets if target.box]
        matched = sum(any(x0 <= x <= x1 and y0 <= y <= y1 for x, y in centres) for x0, y0, x1, y1 in ours)
        if image_size(page.with_suffix(".png")) != screen.size or matched < 0.8 * len(ours):
            sys.exit(f"The two sides did not render the same page: {screen.id}")
    return times


def peak_megabytes(screens: int, out: Path) -> int:
    """Of the command and its browsers together, with shared pages counted once."""
    process, peak = start(synth_command(out, screens, "--viewport", "1920x1080")), 0
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(each.memory_full_info().pss for each in [process, *process.children(recursive=True)]))
        time.sleep(1)
    if len(Dataset(out)) != screens:
        sys.exit(f"Screens are missing from {out}")
    return peak // 10**6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=1)
    rounds = parser.parse_args().rounds
    seconds: dict[str, list[dict[str, float]]] = {name: [] for name in SCREENS}
    ratios: dict[str, float] = {}
    memory = {}
    for name, (viewport, scale, screens) in SCREENS.items():
        for _ in range(rounds):
            with tempfile.TemporaryDirectory() as folder:
                seconds[name].append(race(viewport, scale, screens, Path(folder)))
        median = {side: statistics.median(times[side] for times in seconds[name]) for side in seconds[name][0]}
        print(
            name, *(f"{side} {screens / taken:.1f} screens/s" for side, taken in median.items()), sep="  ", flush=True
        )
        ours = median.pop("pointwright")
        ratios |= {f"{peer}/{name}": round(taken / ours, 2) for peer, taken in median.items()}
    for screens in (200, 2000):
        with tempfile.TemporaryDirectory() as folder:
            memory[screens] = peak_megabytes(screens, Path(folder))
    report = {
        "versions": {name: version(name) for name in ("pointwright", "playwright", "pillow")},
        "screens": SCREENS,
        "seconds": seconds,
        "peak_megabytes": memory,
        "ratios": ratios,
    }
    write_report("synth", report)
    print(json.dumps({"ratios": ratios, "peak_megabytes": memory}, indent=2))


if __name__ == "__main__":
    main()
