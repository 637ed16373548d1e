"""The served half of the parity check: corner targets on screens that are not square, and a server's replies."""

import math
from dataclasses import dataclass

from PIL import Image, ImageDraw, ImageFont

from pointwright.chat import Chat, Reply, Sampling
from pointwright.dialects import Dialect
from pointwright.engines import Engine
from pointwright.examples import Answer
from pointwright.geometry import Size
from pointwright.grounding import Grounder
from pointwright.progress import progress

# Across the top, then across the bottom. Each screen has other words, so that no cache can stand in for it.
_LABELS = (("Save", "Close", "Help", "Next"), ("Back", "Search", "Delete", "Share"), ("Open", "Print", "Undo", "Send"))
_COLOURS = ("#0d6efd", "#b02a37", "#146c43", "#495057")
_FREE_TOKENS = 40


@dataclass(frozen=True)
class Probe:
    """One screen. `clicks` are the answers of a gateway's own grounding route."""

    size: Size
    instructions: list[str]
    chats: list[Chat]
    replies: list[Reply]
    free_replies: list[Reply]  # Without the grammar, under which each server scales log-probabilities in its own way.
    clicks: list[Answer] | None


def probe_server(engine: Engine, dialect: Dialect, gateway: Grounder | None = None) -> list[Probe]:
    # The last is past the pixel budget, so that any lower cap shows.
    width = max(1920, math.ceil(1.05 * math.sqrt(dialect.max_pixels * 16 / 9)))
    sizes = [Size(1080, 608), Size(440, 900), Size(width, width * 9 // 16)]
    probes = []
    with progress("Asking the server", len(sizes)) as advance:
        for size, labels in zip(sizes, _LABELS, strict=True):
            screen, instructions = draw_corners(size, labels), [f"the {label} button" for label in labels]
            fitted = dialect.fit(screen)
            chats = [dialect.prompt(fitted, instruction) for instruction in instructions]
            replies = engine.complete(chats, dialect.sampling)
            free_replies = engine.complete(chats, Sampling(min(dialect.max_answer_tokens, _FREE_TOKENS)))
            clicks = gateway.locate_all(screen, instructions, zoom=False) if gateway else None
            probes.append(Probe(size, instructions, chats, replies, free_replies, clicks))
            advance()
    return probes


def draw_corners(size: Size, labels: tuple[str, ...]) -> Image.Image:
    screen = Image.new("RGB", size, "#f4f5f7")
    pen = ImageDraw.Draw(screen)
    width, height, margin = size.width * 0.18, size.height * 0.08, min(size) * 0.02
    font = ImageFont.load_default(min(height / 2, width / 4))
    for corner, (label, colour) in enumerate(zip(labels, _COLOURS, strict=True)):
        left = size.width - margin - width if corner % 2 else margin
        top = size.height - margin - height if corner // 2 else margin
        pen.rounded_rectangle((left, top, left + width, top + height), height / 6, fill=colour)
        pen.text((left + width / 2, top + height / 2), label, fill="white", font=font, anchor="mm")
    return screen
