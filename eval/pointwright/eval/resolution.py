"""What the pixel budget leaves of a benchmark's screenshots."""

from pydantic import BaseModel

from pointwright.data.benchmarks import Benchmark
from pointwright.dialects import DIALECTS
from pointwright.dialects.base import LEAST_VISIBLE, ROUNDING
from pointwright.geometry import Frame, Size
from pointwright.models import Identity


class Resolution(BaseModel):
    screenshots: int
    shrunk: int
    largest: Size  # Of the shrunk ones.
    seen_at: Size
    unseeable: int  # Targets that shrinking left under `LEAST_VISIBLE` on the first look. They are still scored.


def shrunk_to(screenshot: Size, model: Identity) -> Size | None:
    """The size that the model sees, if that is smaller."""
    for dialect in DIALECTS:
        if dialect.name == model.dialect:
            seen = dialect(model.max_pixels).input_size(screenshot)
            if screenshot.shrink_to(seen) > ROUNDING:
                return seen
    return None


def effective_resolution(benchmark: Benchmark, model: Identity) -> Resolution | None:
    """None if no screenshot is known to have been shrunk."""
    shrunk = [
        (shot.size, seen, shot.items) for shot in benchmark.shots if shot.size and (seen := shrunk_to(shot.size, model))
    ]
    if not shrunk:
        return None
    boxes = [
        Frame.whole(size, seen).box_from_screen(item.box) for size, seen, items in shrunk for item in items if item.box
    ]
    largest, seen_at, _ = max(shrunk, key=lambda each: each[0].area)
    return Resolution(
        screenshots=len(benchmark.shots),
        shrunk=len(shrunk),
        largest=largest,
        seen_at=seen_at,
        unseeable=sum(min(box.width, box.height) < LEAST_VISIBLE for box in boxes),
    )
