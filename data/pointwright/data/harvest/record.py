"""Harvests each new state of an application while a person clicks through it."""

import asyncio
import signal
import time
from collections.abc import Awaitable
from contextlib import suppress
from pathlib import Path

from playwright.async_api import BrowserContext, Error, Page

from pointwright.agent.chromium import Camera, open_chromium
from pointwright.agent.elements import survey_page
from pointwright.agent.sessions import open_window, until_person_is_done
from pointwright.data.capture import capture_live
from pointwright.data.harvest.journal import Visit
from pointwright.data.harvest.labelling import check_selectors, label, report_unused_masks, unfit_reason
from pointwright.data.harvest.recording import Recording, State, recording_in, state_of
from pointwright.data.harvest.sources import Source
from pointwright.data.settings import HarvestSettings
from pointwright.dataset import Dataset
from pointwright.errors import PointwrightError
from pointwright.progress import say

_SECONDS_BETWEEN_LOOKS = 0.25
_SECONDS_A_LOOK = 15


def record_app(folder: Path, text: str, settings: HarvestSettings, screens: int | None = None) -> Dataset:
    source = Source.parse(text)
    if len(source.starts) > 1 and not source.folder:
        raise PointwrightError("A recording starts from one page. Give --from a single URL.")
    origin = {"recorded": source.place_of(source.starts[0]), "mask": list(settings.mask)}
    with recording_in(folder, origin, screens) as recording:
        recorder = Recorder(source, settings, recording)
        asyncio.run(_in_a_window(recorder, source.starts[0], settings))
        report_unused_masks(settings, recorder.used_masks)
        return recording.finish()


class Recorder:
    def __init__(self, source: Source, settings: HarvestSettings, recording: Recording) -> None:
        self._source = source
        self._settings = settings
        self._recording = recording
        self._cameras: dict[Page, Camera] = {}
        self._last: dict[Page, State] = {}
        self._known: set[State] = set()
        self.used_masks: set[str] = set()

    async def watch(self, context: BrowserContext, until: Awaitable[object]) -> None:
        ending = asyncio.ensure_future(until)
        while not ending.done() and not self._recording.is_full:
            started = time.monotonic()
            for page in context.pages:
                with suppress(Error, TimeoutError):  # It is between two documents, or shows a dialog.
                    await asyncio.wait_for(self._look_at(page), _SECONDS_A_LOOK)
            # Reading a large page takes time from it, so such a page is read less often.
            await asyncio.wait([ending], timeout=min(1, max(_SECONDS_BETWEEN_LOOKS, time.monotonic() - started)))
        ending.cancel()

    async def _look_at(self, page: Page) -> None:
        if not self._source.holds(page.url) or self._recording.is_full:
            return
        state = state_of(await survey_page(page, self._settings.mask))
        at_rest, self._last[page] = self._last.get(page) == state, state
        if not at_rest or state in self._known:
            return
        if page not in self._cameras:
            self._cameras[page] = await Camera.on(page)
        capture = await capture_live(self._cameras[page], self._settings.mask)
        if capture is None or state_of(capture.survey) != state or not self._source.holds(page.url):
            return
        self._known.add(state)
        self.used_masks.update(capture.survey.used_masks)
        visit = Visit(skipped=await unfit_reason(page, capture.survey))
        if visit.skipped:
            say(f"Not labelled ({visit.skipped}): {self._source.place_of(page.url)}")
            return
        self._recording.add(await label(page, capture, self._source, self._settings, visit.tally), visit)


async def _in_a_window(recorder: Recorder, url: str, settings: HarvestSettings) -> None:
    async with open_chromium(visible=True) as browser:
        context = (await open_window(browser, url)).context
        await check_selectors(context.pages[0], settings)
        say("Click through the application. To end, press Enter here or close the window.")
        person = asyncio.ensure_future(until_person_is_done(context))
        with suppress(NotImplementedError):  # Ctrl-C is a natural way to end it, and must not lose it.
            asyncio.get_running_loop().add_signal_handler(signal.SIGINT, person.cancel)
        await recorder.watch(context, person)
