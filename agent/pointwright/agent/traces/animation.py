"""A run as a small GIF: the goal, each step on its screenshot, and how it ended."""

import bisect
import io
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from PIL import Image, ImageDraw, ImageFont

from pointwright.agent.steps import Step
from pointwright.agent.traces.flow import action_of
from pointwright.agent.traces.store import Run, Traces
from pointwright.agent.traces.wording import in_words, region_of, verdict_of
from pointwright.errors import PointwrightError
from pointwright.files import staged
from pointwright.geometry import Box, Frame, Point, Size
from pointwright.images import image_size, load_image, view

MAX_STEPS = 100  # All frames are in memory at once.
_BYTES_A_STEP, _BYTES_ALWAYS_ALLOWED = 45_000, 680_000
_LOOKS = ((960, 128), (960, 48), (800, 32), (640, 24))  # The longest side and the colours, until the file is small.
_NARROWEST = 640
_MARGIN, _LINE, _FOOT = 18, 24, 62
_BAR, _WHITE, _FAINT, _MARK, _GOOD, _BAD = "#171a21", "#ffffff", "#9aa3b5", "#ff2d6f", "#62cf8c", "#ffb454"
_ARROW = ((0, 0), (0, 19), (5, 15), (8, 22), (11, 21), (8, 14), (14, 14))
_GLIDE = (0.15, 0.45, 0.75, 0.93)  # Shares of the pointer's way.
_GLIDE_MS, _STEP_MS, _END_MS = 60, 1300, 4000
_FINE = 4  # Pillow's shapes have hard edges, so marks are drawn this much larger and reduced.


class _Scene(NamedTuple):
    screen: Image.Image
    label: str
    words: str
    aside: str
    tone: str = _WHITE
    boxes: Sequence[Box] = ()
    points: Sequence[Point] = ()  # Where the pointer goes. A drag has two.


def write_animation(traces: Traces, run: Run, path: Path) -> None:
    steps = traces.steps(run.id)
    if not 0 < len(steps) <= MAX_STEPS:
        raise PointwrightError(
            f"Run {run.id} has {len(steps):,} steps, and an animation takes 1 to {MAX_STEPS}. "
            f"`pointwright trace {run.id}` shows it as a page."
        )
    for side, colours in _LOOKS:
        gif = _encoded(list(_scenes(traces, run, steps, side)), run.header.goal, colours)
        if len(gif) <= max(_BYTES_ALWAYS_ALLOWED, _BYTES_A_STEP * len(steps)):
            break
    with staged(path) as draft:
        draft.touch(0o600)
        draft.write_bytes(gif)


def _scenes(traces: Traces, run: Run, steps: list[Step], side: int) -> Iterator[_Scene]:
    """The model's `done` is told by the last scene."""
    shown = steps[:-1] if run.result.status in ("done", "gave_up") and not run.header.replays else steps
    png = traces.screenshot(run.id, steps[0].number)
    if png is None:
        raise PointwrightError(f"Run {run.id} has no screenshots. Name another run.")
    whole = image_size(png)
    factor = min(side / max(whole), 1 / run.header.scale)
    size = Size(round(whole.width * factor), round(whole.height * factor))
    for step in [*shown, None]:
        png = traces.screenshot(run.id, step.number if step else None) or png  # A killed run has no last one.
        screenshot = load_image(png)
        frame = Frame(Box(0, 0, *screenshot.size), size)
        screen = view(screenshot, frame)
        if step is None:
            ending = run.result.status.replace("_", " ").capitalize()
            yield _Scene(screen, "", ending, run.result.message, _GOOD if run.result.ok else _BAD)
            return
        boxes = filter(None, [*(each.box for each in step.targets), region_of(step)])
        points = filter(None, (each.point or (each.box and each.box.center) for each in step.targets))
        tone, verdict = verdict_of(step)
        failed = tone in ("bad", "unsure")
        yield _Scene(
            screen, f"{step.number} / {len(steps)}", in_words(step) + f" ({verdict})" * failed,
            step.reason or str(action_of(step).get("message", "")), _BAD if failed else _WHITE,
            [Box(*frame.from_screen(Point(*box[:2])), *frame.from_screen(Point(*box[2:]))) for box in boxes],
            list(map(frame.from_screen, points)),
        )  # fmt: skip


def _encoded(scenes: list[_Scene], goal: str, colours: int) -> bytes:
    palette = _palette([scene.screen for scene in scenes], colours)
    frames, durations = [], []
    for picture, milliseconds in _frames(scenes, goal):
        # One palette and no dithering, so that a frame stores only what has changed.
        frames.append(picture.quantize(palette=palette, dither=Image.Dither.NONE))
        durations.append(milliseconds)
    buffer = io.BytesIO()
    frames[0].save(buffer, "GIF", save_all=True, append_images=frames[1:], duration=durations, loop=0, disposal=1)
    return buffer.getvalue()


def _palette(screens: list[Image.Image], colours: int) -> Image.Image:
    width, height = (max(1, side // 3) for side in screens[0].size)
    sample = Image.new("RGB", (width, height * len(screens)))
    for place, screen in enumerate(screens):
        sample.paste(screen.resize((width, height), Image.Resampling.NEAREST), (0, place * height))
    found = sample.quantize(colours, Image.Quantize.FASTOCTREE).getpalette() or []
    blends = [(_BAR, each) for each in (_WHITE, _FAINT, _GOOD, _BAD)] + [(_WHITE, _MARK)]
    for under, over in blends:  # For the soft edges of letters and marks.
        ends = [Image.new("RGB", (1, 1), each) for each in (under, over)]
        found += [value for share in range(6) for value in Image.blend(ends[0], ends[1], share / 5).tobytes()]
    palette = Image.new("P", (1, 1))
    palette.putpalette(found)
    return palette


def _frames(scenes: list[_Scene], goal: str) -> Iterator[tuple[Image.Image, int]]:
    size = Size(*scenes[0].screen.size)
    width = max(size.width, _NARROWEST)
    caption = _wrapped(goal, _font(17, 600), width - 2 * _MARGIN, lines=3)
    left, top = (width - size.width) // 2, _MARGIN + _LINE * len(caption) + 4
    blank = Image.new("RGB", (width, top + size.height + _FOOT), _BAR)
    for place, line in enumerate(caption):
        ImageDraw.Draw(blank).text((_MARGIN, 11 + _LINE * (place + 0.5)), line, _WHITE, _font(17, 600), "lm")
    pointer = Point(size.width / 2, size.height / 2)

    def picture(backdrop: Image.Image, screen: Image.Image, at: Point | None) -> Image.Image:
        whole, screen = backdrop.copy(), screen.copy()
        if at:
            screen.paste(_arrow(), (round(at.x) - 2, round(at.y) - 2), _arrow())
        whole.paste(screen, (left, top))
        return whole

    for number, scene in enumerate(scenes, 1):
        backdrop, marked = blank.copy(), _marked(scene)
        _write_foot(backdrop, scene, number / len(scenes))
        for stop in scene.points:
            for share in _GLIDE:
                between = Point(*(old + (new - old) * share for old, new in zip(pointer, stop, strict=True)))
                yield picture(backdrop, marked, between), _GLIDE_MS
            pointer = stop
        is_last = number == len(scenes)
        yield picture(backdrop, marked, None if is_last else pointer), _END_MS if is_last else _STEP_MS


def _marked(scene: _Scene) -> Image.Image:
    if not scene.boxes and not scene.points:
        return scene.screen
    mask = Image.new("L", (scene.screen.width * _FINE, scene.screen.height * _FINE))
    pen = ImageDraw.Draw(mask)
    rings = [] if len(scene.boxes) >= len(scene.points) else [Box(x - 9, y - 9, x + 9, y + 9) for x, y in scene.points]
    for box in (*scene.boxes, *rings):
        (x0, x1), (y0, y1) = sorted(box[::2]), sorted(box[1::2])  # A model's region can be inside out.
        corners = [_FINE * each for each in (x0 - 4, y0 - 4, x1 + 4, y1 + 4)]
        pen.rounded_rectangle(corners, _FINE * (13 if box in rings else 6), outline=255, width=3 * _FINE)
    if len(scene.points) > 1:
        pen.line([(_FINE * x, _FINE * y) for x, y in scene.points], 255, 2 * _FINE)
    marked = scene.screen.copy()
    marked.paste(_MARK, mask=mask.reduce(_FINE))
    return marked


def _write_foot(backdrop: Image.Image, scene: _Scene, share_done: float) -> None:
    pen, top = ImageDraw.Draw(backdrop), backdrop.height - _FOOT
    pen.rectangle((0, top, backdrop.width * share_done, top + 2), _MARK)
    pen.text((backdrop.width - _MARGIN, top + 22), scene.label, _FAINT, _font(14, 400), "rm")
    rows = [(scene.words, _font(17, 600), scene.tone, 22, 80), (scene.aside, _font(14, 400), _FAINT, 45, 0)]
    for text, font, colour, down, kept_free in rows:
        for line in _wrapped(text, font, backdrop.width - 2 * _MARGIN - kept_free, lines=1):
            pen.text((_MARGIN, top + down), line, colour, font, "lm")


def _wrapped(text: str, font: ImageFont.FreeTypeFont, width: float, lines: int) -> list[str]:
    """The last line ends in an ellipsis if more would follow."""
    rest = " ".join("".join(each if each.isprintable() else " " for each in text[:1000]).split())
    wrapped: list[str] = []
    while rest and len(wrapped) < lines:
        fits = bisect.bisect(range(1, len(rest) + 1), width, key=lambda end: font.getlength(rest[:end] + "…"))
        end = len(rest) if fits == len(rest) else max(rest.rfind(" ", 0, fits + 1), 0) or max(fits, 1)
        wrapped.append(rest[:end] + "…" * (end < len(rest) and len(wrapped) == lines - 1))
        rest = rest[end:].lstrip()
    return wrapped


@cache
def _arrow() -> Image.Image:
    arrow = Image.new("RGBA", (19 * _FINE, 27 * _FINE))
    outline = [((x + 2) * _FINE, (y + 2) * _FINE) for x, y in (*_ARROW, *_ARROW[:2])]
    ImageDraw.Draw(arrow).line(outline, _WHITE, 3 * _FINE, "curve")
    ImageDraw.Draw(arrow).polygon(outline, _BAR)
    return arrow.reduce(_FINE)


@cache
def _font(size: int, weight: int) -> ImageFont.FreeTypeFont:
    font = ImageFont.truetype(str(files("fontpkg_inter") / "files" / "Inter[opsz,wght].ttf"), size)
    font.set_variation_by_axes([14, weight])
    return font
