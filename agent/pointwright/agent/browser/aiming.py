"""From a ref, a point or the focus to one pinned element, and to the spot in the tab where input reaches it."""

import asyncio
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from PIL import Image
from playwright.async_api import Error
from playwright.async_api import Frame as PageFrame

from pointwright.actions import Target
from pointwright.agent.browser.observing import Place, control_from
from pointwright.agent.browser.script import call, owner_of
from pointwright.agent.chromium import Camera
from pointwright.agent.observation import Control, Observation
from pointwright.agent.outcome import Refusal
from pointwright.agent.pictures import look_alike
from pointwright.agent.refs import Snapshots
from pointwright.agent.urls import origin_of
from pointwright.geometry import Box, Frame, Point, Size
from pointwright.images import load_image

Slot = Literal["first", "second"]  # A drag has two targets.


class Pin(NamedTuple):
    frame: PageFrame
    slot: Slot
    control: Control | None
    submitter: Control | None
    kind: Literal["dropdown", "list", "picker", "text", "readonly", "other"]
    disabled: bool

    @property
    def origin(self) -> str:
        """Taken from the browser, never from the page. A blank frame has its parent's."""
        frame = self.frame
        while frame.url.startswith("about:") and frame.parent_frame:
            frame = frame.parent_frame
        return origin_of(frame.url)

    @property
    def frames(self) -> list[PageFrame]:
        """Its own, and each one around that."""
        frames = [self.frame]
        while parent := frames[-1].parent_frame:
            frames.append(parent)
        return frames


class Aimer:
    def __init__(self, scale: float) -> None:
        self.fresh: Observation | None = None  # The last one, if nothing was delivered since.
        self._scale = scale
        self._snapshots = Snapshots[Place]()

    def remember(self, seen: Observation, places: list[Place]) -> None:
        self.fresh = seen
        self._snapshots.remember(seen.id, places)

    async def pin(self, tab: Camera, target: Target, slot: Slot = "first") -> Pin:
        if target.ref is not None:
            frame, found = await self._pin_ref(tab, target.ref, slot)
        elif target.point is not None:
            frame, found = await self._pin_point(tab, Point(*target.point), slot)
        else:
            frame = (await _descend(tab.page.main_frame, None))[0]
            found = await call(frame, "pinFocus", slot)
        control, submitter = (found[key] and control_from(found[key]) for key in ("row", "submitter"))
        return Pin(frame, slot, control, submitter, found["kind"], found["disabled"])

    async def _pin_ref(self, tab: Camera, ref: str, slot: Slot) -> tuple[PageFrame, Any]:
        snapshot, (frame, number) = self._snapshots.look_up(ref)
        if frame.page is not tab.page or frame.is_detached():
            raise Refusal("STALE_REF", f"{ref} is in another tab, or in a frame that is gone.")
        return frame, await call(frame, "pinRef", slot, snapshot, number)

    async def _pin_point(self, tab: Camera, point: Point, slot: Slot) -> tuple[PageFrame, Any]:
        seen = self.fresh
        frame, local = await _descend(tab.page.main_frame, Point(point.x / self._scale, point.y / self._scale))
        found = await call(frame, "pinPoint", slot, seen and seen.id, local)
        if seen and (found["moved"] or not await self._is_as_seen(tab, seen, point, found)):
            raise Refusal("SCREEN_MOVED", "The screen has changed at that point since it was observed.")
        return frame, found

    async def _is_as_seen(self, tab: Camera, seen: Observation, point: Point, found: dict[str, Any]) -> bool:
        under = [each.name for each in seen.elements if each.in_view and each.box.contains(point)]
        if found["moved"] is False:  # Its own frame agrees, but that frame may have moved.
            return bool(under)
        now: Image.Image = load_image(await tab.png())
        return look_alike(load_image(seen.png), now, point, self._scale)


async def _descend(frame: PageFrame, point: Point | None) -> tuple[PageFrame, Point | None]:
    """The innermost frame at a point or, without one, with the focus."""
    for child in frame.child_frames:
        entered = None
        with suppress(Error):
            async with owner_of(child) as owner:
                entered = await call(owner, "enterFrame", point)
        if entered:
            inside = Frame(Box(*entered["inside"]), Size(*await call(child, "viewSize")))
            return await _descend(child, point and inside.from_screen(point))
    return frame, point


async def spot_of(pin: Pin, *, may_scroll: bool = True) -> Point:
    """In the tab's CSS pixels. It scrolls only if the element cannot be reached as it is."""
    frames = pin.frames
    for attempt in range(len(frames) + 2):
        scrolls = may_scroll and attempt <= len(frames)
        found = await call(pin.frame, "spotOn", pin.slot, scrolls)
        for frame in frames[:-1]:
            if "spot" in found:
                shares = [
                    value / side for value, side in zip(found["spot"], await call(frame, "viewSize"), strict=True)
                ]
                async with owner_of(frame) as owner:
                    found = await call(owner, "spotOnFrame", pin.slot, shares, scrolls)
        if "spot" in found:
            break
        await asyncio.gather(*(call(frame, "settle", 2, 500) for frame in frames))
    return Point(*found["spot"])
