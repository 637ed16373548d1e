"""The benchmarks by name, from a local folder or from the hub."""

import hashlib
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from pointwright import hub
from pointwright.data.benchmarks import Benchmark, Shot, read_dataset
from pointwright.data.osworld_g import read_osworld_g
from pointwright.data.screenspot import read_screenspot, read_screenspot_pro
from pointwright.errors import PointwrightError
from pointwright.files import read_bytes
from pointwright.images import image_size
from pointwright.progress import progress, say

BenchmarkName = Literal["heldout", "validation", "app", "screenspot", "screenspot-v2", "screenspot-pro", "osworld-g"]
OWN_BENCHMARKS: tuple[BenchmarkName, ...] = ("heldout", "validation", "app")  # A run makes these itself.


class _Published(NamedTuple):
    read: Callable[[Path], Benchmark]
    items: int
    repository: str
    labels: str
    images: str | None = None  # Where they are apart from the labels.


_PUBLISHED = {
    "screenspot": _Published(read_screenspot, 1272, "rootsautomation/ScreenSpot", "data/test-*"),
    "screenspot-v2": _Published(
        partial(read_screenspot, name="screenspot-v2"),
        1272,
        "OS-Copilot/ScreenSpot-v2",
        "screenspot_*_v2.json",
        "screenspotv2_image.zip",
    ),
    "screenspot-pro": _Published(
        read_screenspot_pro, 1581, "likaixin/ScreenSpot-Pro", "annotations/*.json", "images/*"
    ),
    "osworld-g": _Published(read_osworld_g, 564, "MMInstruction/OSWorld-G", "*.parquet"),
}


def load_benchmark(name: BenchmarkName, path: Path | None, *, with_images: bool = True) -> Benchmark:
    """With images, every file is checked now, so that a missing one does not show an hour in."""
    if name in OWN_BENCHMARKS:
        if path is None:
            raise PointwrightError(
                f"No run with {name} screens was found. Pass --data DIR, a folder from `pointwright synth`."
            )
        return read_dataset(name, path)
    published = _PUBLISHED[name]
    patterns = [published.labels, *([published.images] if published.images and with_images else [])]
    benchmark = published.read(path or hub.download(published.repository, patterns, kind="dataset"))
    if name == "screenspot-v2" != benchmark.name:
        raise PointwrightError(f"{path} holds the first ScreenSpot, not its v2. Score it as `screenspot`.")
    if benchmark.name != name:
        say(f"{benchmark.folder} holds {benchmark.name}, so the score goes by that name.")
    if (count := len(benchmark.items)) != published.items:
        note = f"These are {count:,} items, and leaderboards score {published.items:,}, so the figures do not compare."
        benchmark = replace(benchmark, notes=(note, *benchmark.notes))
    return _with_checked_images(benchmark) if with_images else benchmark


def _with_checked_images(benchmark: Benchmark) -> Benchmark:
    shots = []
    with progress(f"Checking the images of {benchmark.name}", len(benchmark.shots)) as advance:
        for shot in benchmark.shots:
            shots.append(_checked(shot))
            advance()
    return replace(benchmark, shots=shots)


def _checked(shot: Shot) -> Shot:
    source = shot.source()
    name, encoded = (source, read_bytes(source)) if isinstance(source, Path) else (shot.items[0].id, source)
    try:
        size = image_size(encoded)
    except PointwrightError as error:
        raise PointwrightError(f"{name}: {error}") from None
    if shot.size and size != shot.size:
        raise PointwrightError(f"{name} is {size}, but its boxes are for {shot.size}. Use the original image.")
    return replace(shot, size=size, sha256=hashlib.sha256(encoded).hexdigest())
