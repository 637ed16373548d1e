"""Follows an application's links within a page budget."""

import asyncio
import dataclasses
from collections import Counter
from contextlib import AsyncExitStack
from pathlib import Path

from playwright.async_api import Browser, BrowserContext, Error

from pointwright.agent.chromium import open_chromium
from pointwright.agent.sessions import open_context
from pointwright.agent.urls import origin_of
from pointwright.data.harvest.guard import Guard
from pointwright.data.harvest.journal import Journal, Visit
from pointwright.data.harvest.labelling import check_selectors, report_unused_masks
from pointwright.data.harvest.sources import Source
from pointwright.data.harvest.visit import REFUSED, visit_page
from pointwright.data.settings import HarvestSettings, Part
from pointwright.dataset import Dataset
from pointwright.errors import PointwrightError
from pointwright.progress import progress, say

DEFAULT_PAGES = 50
_PAGES_AT_ONCE = 4  # Gentle on the application, and fixed, so that the order of visits is too.


def crawl(
    folder: Path, text: str, settings: HarvestSettings, screens: int | None = None, part: Part | None = None
) -> Dataset:
    part, source = part or Part(), Source.parse(text)
    chosen = settings.model_dump(mode="json", include=set(HarvestSettings.model_fields))
    places = [source.place_of(url) for url in source.starts]
    journal = Journal(folder, {"from": places, "screens": screens, **chosen}, part)
    with journal.open():
        if finished := journal.finished():
            say(f"{folder} already holds this harvest. For a fresh one, choose another --out.")
            return finished
        limit = screens and len(range(part.number, screens, part.of))
        visits = asyncio.run(_explore(source, settings, journal, limit, part))
        # Another job's share may well be empty. The first holds the start page.
        if part.number == 0 and not any(visit.screens for visit in visits.values()):
            journal.discard()
            raise _nothing_found(text, Counter(visit.skipped for visit in visits.values() if visit.skipped))
        return journal.finish(list(visits), limit)


class _Crawler:
    """A guarded browser with a context for each origin. It starts again if it dies."""

    def __init__(self, stack: AsyncExitStack, source: Source, settings: HarvestSettings) -> None:
        self.guard = Guard(settings.allow, source.starts)
        self._stack = stack
        self._source = source
        self._settings = settings
        self._browser: Browser | None = None
        self._contexts: dict[str, BrowserContext] = {}
        self._starting = asyncio.Lock()

    async def visit(self, url: str, *, shoot: bool) -> Visit:
        try:
            return await visit_page(
                await self._context(url), url, self._source, self._settings, self.guard, shoot=shoot
            )
        except Error:
            return Visit(skipped="crashed")

    async def _context(self, url: str) -> BrowserContext:
        async with self._starting:
            if self._browser is None or not self._browser.is_connected():
                self._browser, self._contexts = await self._stack.enter_async_context(open_chromium()), {}
                await self.guard.watch_browser(self._browser)
                await check_selectors(await self._browser.new_page(), self._settings)
            if origin_of(url) not in self._contexts:
                context = await open_context(self._browser, url, service_workers=False)
                await self.guard.watch_context(context)
                self._contexts[origin_of(url)] = context
            return self._contexts[origin_of(url)]


async def _explore(
    source: Source, settings: HarvestSettings, journal: Journal, limit: int | None, part: Part
) -> dict[str, Visit]:
    """This job's visits. Every job walks the same pages in the same order, and shoots its own share."""
    budget = settings.pages or max(DEFAULT_PAGES, len(source.starts))
    routes = {url: source.route_of(url) for url in source.starts}  # Of every page that is known.
    waiting, visited, own = list(routes), Counter[str](), {}
    asked = set(source.starts)
    shot: set[str] = set()
    avoided: set[str] = set()
    used_masks: set[str] = set()

    async def visit(url: str, *, shoot: bool) -> Visit:
        done = journal.recall(url)
        if done is None:
            done = await crawler.visit(url, shoot=shoot)
            if done.skipped == REFUSED and url not in asked:
                raise PointwrightError(
                    f"{origin_of(url)} stopped answering. Start it, and run the command again to go on."
                )
            journal.store(url, done)
            done.screens = [dataclasses.replace(screen, image=b"") for screen in done.screens]
        advance()
        return done

    async with AsyncExitStack() as stack:
        crawler, advance = _Crawler(stack, source, settings), stack.enter_context(progress("Harvesting pages", budget))
        while waiting and visited.total() < budget and (limit is None or len(shot) < limit):
            batch: dict[str, bool] = {}
            while waiting and len(batch) < _PAGES_AT_ONCE and visited.total() < budget:
                # The pages that were asked for come first, then a new route before a tenth order.
                url = min(waiting, key=lambda url: -1 if url in asked else visited[routes[url]])
                waiting.remove(url)
                batch[url] = visited.total() % part.of == part.number
                visited[routes[url]] += 1
            visits = (visit(url, shoot=shoot) for url, shoot in batch.items())
            results = await asyncio.gather(*visits, return_exceptions=True)  # So that the others are stored first.
            for (url, shoot), done in zip(batch.items(), results, strict=True):
                if isinstance(done, BaseException):
                    raise done
                avoided.update(done.avoided)
                used_masks.update(done.used_masks)
                found = {link: source.route_of(link) for link in done.links if link not in routes}
                routes |= found
                waiting = [link for link in [*waiting, *found] if link not in avoided or link in asked]
                if shoot:
                    own[url] = done
                    shot |= {screen.fingerprint for screen in done.screens}
                    if done.skipped:
                        say(f"Not labelled ({done.skipped}): {source.place_of(url)}")
    report_unused_masks(settings, used_masks)
    _report("Held back requests that might write", crawler.guard.blocked)
    _report("Did not follow links that might act", Counter(source.route_of(url) for url in sorted(avoided - {*own})))
    if waiting:
        say(f"Stopped after {visited.total()} pages, with {len(waiting)} more links known.")
    return own


def _report(what: str, counts: Counter[str]) -> None:
    if counts:
        examples = ", ".join(name for name, _ in counts.most_common(8)) + (", ..." if len(counts) > 8 else "")
        say(f"{what} ({counts.total()}): {examples}. If one only reads, allow its path.")


def _nothing_found(text: str, reasons: Counter[str]) -> PointwrightError:
    if "sign-in" in reasons or "left the origin" in reasons:
        remedy = f"Sign in first, with `pointwright login {text}`."
    else:
        remedy = "Check that it opens in a browser. If its controls need clicks to show, use --record."
    counts = ", ".join(f"{reason}: {count}" for reason, count in reasons.items())
    return PointwrightError(f"No page of {text} could be labelled ({counts}). {remedy}")
