"""The agent's JavaScript (see page/), which every document gets before its own."""

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import cache
from importlib.resources import files
from typing import Any

from playwright.async_api import ElementHandle, Error, Frame

from pointwright.agent.elements import collector_source
from pointwright.agent.outcome import Refusal

_ENTRY = "window[Symbol.for('pointwright')]"
_OWN_SIZE = "const [innerWidth, innerHeight] = windowSize();"
_COLLECTING = (
    "look, frameView, pinRef, pinPoint, pinFocus, enterFrame, spotOn, spotOnFrame, viewSize, isPinned, hasSlipped, "
    "awaitsClick, focusPinned, setPicker, optionsOfPinned, chooseOption, readBack, scrollPage"
)


@cache
def page_script() -> str:
    """The collector remembers what it has measured, so each call gets a fresh copy of it."""
    collector = "\n".join([_OWN_SIZE, collector_source(), *map(_read, ("reveal", "identity", "look", "aim", "fields"))])
    collect = f"function collect(name, ...given) {{\n{collector}\nreturn {{ {_COLLECTING} }}[name](...given);\n}}"
    return "\n".join(["(() => {", _read("natives"), collect, *map(_read, ("settle", "ticking", "witness")), "})()"])


async def call(place: Frame | ElementHandle, name: str, *arguments: object) -> Any:
    """On a handle, its element is the first argument. JSON text crosses Playwright's bridge faster than objects."""
    own = "node, " if isinstance(place, ElementHandle) else ""
    code = f"({own}given) => {_ENTRY}?.('{name}', {own}...JSON.parse(given))"
    reply = await place.evaluate(code, json.dumps(arguments))
    if reply is None:  # The document was there before the script was registered, as a pop-up's can be.
        await place.evaluate(f"() => {page_script()}")
        reply = await place.evaluate(code, json.dumps(arguments))
    result = json.loads(reply)
    if isinstance(result, dict) and "refusal" in result:
        raise Refusal(*result["refusal"])
    return result


@asynccontextmanager
async def owner_of(frame: Frame) -> AsyncIterator[ElementHandle]:
    """The iframe element in the parent's document."""
    owner = await frame.frame_element()
    try:
        yield owner
    finally:
        with suppress(Error):
            await owner.dispose()


def _read(name: str) -> str:
    return files(__package__).joinpath(f"page/{name}.js").read_text(encoding="utf-8")
