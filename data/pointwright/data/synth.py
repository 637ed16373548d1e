"""Renders seeded mock pages in Chromium on every core, and labels them from the live page."""

import asyncio
import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AsyncExitStack
from pathlib import Path
from random import Random
from typing import Any

from playwright.async_api import Error

from pointwright.agent.chromium import Camera, open_chromium
from pointwright.data.capture import capture_still
from pointwright.data.instructions.choice import spread_targets
from pointwright.data.instructions.scene import Scene
from pointwright.data.mock.lexicon import LANGUAGES
from pointwright.data.mock.pages import FAMILIES, WIDE_FAMILIES, MockPage, compose
from pointwright.data.mock.stage import Stage
from pointwright.data.settings import MockSettings, Part, Split, View
from pointwright.dataset import SCREENS_PER_SHARD, Dataset, Tally, check_same_origin, shard_path, write_shard
from pointwright.errors import PointwrightError, first_line
from pointwright.examples import Screen
from pointwright.hardware import usable_cores
from pointwright.progress import progress

_SECONDS_A_SCREEN = 60
# Left alone, the renderer holds on to hundreds of old pages, and Playwright's driver grows slowly.
_SCREENS_A_SWEEP, _SCREENS_A_BROWSER = 30, 500
_SCREENS_WORTH_A_BROWSER = 12
_FAILURES_IN_A_ROW = 5
_WIDE = 900
_MOCK_KEYS = set(MockSettings.model_fields)


def synthesize(
    folder: Path, screens: int, settings: MockSettings, split: Split = "train", part: Part | None = None
) -> Dataset:
    """Shards that an interrupted call with the same settings left behind are kept."""
    part = part or Part()
    chosen = settings.model_dump(mode="json", include=_MOCK_KEYS)
    origin = {"screens": screens, "split": split, "parts": part.of, **chosen}
    check_same_origin(folder, origin)
    indices = range(part.number, screens, part.of)
    starts = range(0, max(1, len(indices)), SCREENS_PER_SHARD)
    shards = {
        shard_path(folder, number, len(starts), part.series): indices[start : start + SCREENS_PER_SHARD]
        for number, start in enumerate(starts)
    }
    asyncio.run(
        _render_shards({path: own for path, own in shards.items() if not path.exists()}, settings, split, origin)
    )
    return Dataset(folder, part.series)


def plan_screen(settings: MockSettings, split: Split, index: int) -> tuple[str, str, View, MockPage]:
    """A screen's id, family, view and page. Its seed holds the split, so splits share no seed."""
    seed = f"{split}-{settings.seed}-{index}"
    rng = Random(seed)
    # Answers saved for other settings must not match these screens' ids.
    screen_id = f"{seed}-{zlib.crc32(settings.model_dump_json(include=_MOCK_KEYS).encode()):08x}"
    families = settings.families or FAMILIES[split]
    family = families[(index + settings.seed) % len(families)]
    view = settings.draw_view(rng, _WIDE if family in WIDE_FAMILIES else 0)
    if family in WIDE_FAMILIES and view.viewport.width < _WIDE:
        family = rng.choice([other for other in families if other not in WIDE_FAMILIES] or families)
    language = rng.choice(settings.language or ("en", "en", "en", *LANGUAGES))
    return screen_id, family, view, compose(rng, family, view.viewport, dark=view.dark, language=language)


class _Studio:
    """One browser, started when first needed and again after a failure."""

    def __init__(self) -> None:
        self._open = AsyncExitStack()
        self._set: tuple[Camera, Stage] | None = None
        self._uses = 0

    async def render(self, settings: MockSettings, split: Split, index: int, tally: Tally) -> Screen:
        self._uses += 1
        if self._uses % _SCREENS_A_BROWSER == 0:
            await self.close()
        if self._set is None:
            browser = await self._open.enter_async_context(open_chromium())
            page = await browser.new_page(offline=True, no_viewport=True)
            self._set = await Camera.on(page), await Stage.open(page)
        camera, stage = self._set
        if self._uses % _SCREENS_A_SWEEP == 0:
            await camera.collect_garbage()
        screen_id, family, view, mock = plan_screen(settings, split, index)
        await camera.set_screen(view.viewport, view.scale)
        await stage.show(mock)
        capture = await capture_still(camera)
        rng = Random(f"{screen_id}/targets")
        scene = Scene(capture.survey, mock.language, rng, known_icons=True)
        kinds = {kind: settings.kind_weights.get(kind, 1) for kind in settings.kinds}
        targets = spread_targets(capture, scene, rng, settings.targets_per_screen, kinds, tally.dropped_targets)
        return Screen(screen_id, capture.png, capture.size, "mock", family, targets, capture.fingerprint, mock.language)

    async def close(self) -> None:
        self._set = None
        await self._open.aclose()


async def _render_shards(
    shards: Mapping[Path, Sequence[int]], settings: MockSettings, split: Split, origin: dict[str, Any]
) -> None:
    total = sum(map(len, shards.values()))
    jobs: Iterator[tuple[Path, int]] = ((path, index) for path, indices in shards.items() for index in indices)
    rendered: dict[Path, dict[int, Screen | None]] = defaultdict(dict)
    tallies: dict[Path, Tally] = defaultdict(Tally)

    async def work() -> None:
        studio, failures = _Studio(), 0
        try:
            for path, index in jobs:
                try:
                    async with asyncio.timeout(_SECONDS_A_SCREEN):
                        screen, failures = await studio.render(settings, split, index, tallies[path]), 0
                except (Error, TimeoutError) as error:
                    screen, failures = None, failures + 1
                    if failures == min(total, _FAILURES_IN_A_ROW):
                        raise PointwrightError(
                            f"Chromium keeps failing ({first_line(error)}). Free some memory and try again."
                        ) from None
                    tallies[path].skipped_pages["crashed" if isinstance(error, Error) else "hung"] += 1
                    await studio.close()
                rendered[path][index] = screen
                if len(rendered[path]) == len(shards[path]):
                    whole = [screen for _, screen in sorted(rendered.pop(path).items()) if screen]
                    await asyncio.to_thread(write_shard, path, whole, origin, tallies.pop(path))
                advance()
        finally:
            await studio.close()

    for path in (path for path, indices in shards.items() if not indices):
        write_shard(path, [], origin)  # There are more parts than screens.
    with progress(f"Rendering {split} screens", total) as advance:
        await asyncio.gather(*(work() for _ in range(min(usable_cores(), 1 + total // _SCREENS_WORTH_A_BROWSER))))
