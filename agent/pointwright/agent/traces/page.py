"""A run as one HTML file that needs nothing else."""

import json
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from jinja2 import StrictUndefined, Template

from pointwright.agent.steps import Step
from pointwright.agent.traces.flow import action_of
from pointwright.agent.traces.matching import describe
from pointwright.agent.traces.store import Run, Traces
from pointwright.agent.traces.wording import region_of, verdict_of
from pointwright.files import staged
from pointwright.geometry import Size
from pointwright.images import load_image, thumbnail_url

MAX_PICTURE_BYTES = 12_000_000  # Of all pictures together, as the page holds them.
_LONGEST_SIDE, _SMALLEST_SIDE = 1280, 64
_LONGEST_TEXT = 1500


class _Picture(NamedTuple):
    url: str
    size: Size  # Of the screenshot, in whose pixels the marks are.


def write_page(traces: Traces, run: Run, path: Path) -> None:
    steps = traces.steps(run.id)
    numbers = [*(step.number for step in steps), None]
    room, pictures = MAX_PICTURE_BYTES, {}
    for place, number in enumerate(numbers):
        png = traces.screenshot(run.id, number)
        pictures[number] = picture = _picture(png, room // (len(numbers) - place)) if png else None
        room -= len(picture.url) if picture else 0
    source = files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    template = Template(source, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    helpers = {"short": _short, "describe": describe, "verdict": verdict_of, "region": region_of, "details": _details}
    page = template.render(run=run, steps=steps, pictures=pictures, **helpers)
    with staged(path) as draft:
        draft.touch(0o600)
        draft.write_text(page, encoding="utf-8", errors="replace")


def _picture(png: bytes, room: int) -> _Picture:
    image, side = load_image(png), _LONGEST_SIDE
    while len(url := thumbnail_url(image, side)) > room and side > _SMALLEST_SIDE:
        side = max(_SMALLEST_SIDE, int(min(side, max(image.size)) * min(0.85, (room / len(url)) ** 0.5)))
    return _Picture(url, Size(*image.size))


def _short(value: object, longest: int = _LONGEST_TEXT) -> str:
    text = str(value).replace("\0", "\ufffd")
    return text if len(text) <= longest else f"{text[:longest]}… ({len(text) - longest:,} more characters)"


def _details(step: Step) -> dict[str, str]:
    # A replay's ref or point is the recording's until it is resolved, and `targets` tells it after that.
    told_apart = ("action", "expect", *(("ref", "point", "to") if step.by == "replay" else ()))
    return {
        key: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for key, value in action_of(step).items()
        if key not in told_apart
    }
