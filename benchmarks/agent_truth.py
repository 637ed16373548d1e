"""What each step must show, read from the page itself in a plain browser, and what a side's observation lacks."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from agent_job import HEIGHT, WIDTH
from PIL import Image
from playwright.sync_api import Page

_ROWS_CLICKED = 4  # In turn, so that the pointer has to move. The smallest page has no more.
_COLOUR_TOLERANCE = 8  # For JPEG.
_CONTROLS = "a[href], button, input, select"
_READ_PAGE = """(selector) => {
  const inView = ({ top, left, bottom, right }) => bottom > 0 && right > 0 && top < innerHeight && left < innerWidth;
  const notice = document.getElementById("notice");
  const { left, top, width, height } = notice.getBoundingClientRect();
  return {
    controls: [...document.querySelectorAll(selector)]
      .filter((control) => inView(control.getBoundingClientRect()))
      .map((control) => control.ariaLabel ?? (control.labels?.[0] ?? control).textContent),
    notice: notice.textContent,
    spot: [left + 0.75 * width, top + height / 2].map(Math.round),
    colour: getComputedStyle(notice).backgroundColor.match(/\\d+/g).map(Number),
  };
}"""


class Faults(NamedTuple):
    """All are false or empty for a good observation."""

    click_failed: str | None
    no_screenshot: bool
    change_not_in_screenshot: bool
    change_not_in_text: bool
    controls_left_out: list[str]


@dataclass(frozen=True)
class Expected:
    target: str
    controls: list[str]  # The names of those on screen after the click.
    notice: str  # It counts the clicks, so a lost or a doubled one shows too.
    spot: list[int]  # A point of the notice's background.
    colour: list[int]

    def faults(self, error: str | None, names: list[str], text: str, screenshot: Path) -> Faults:
        colour = self._colour_in(screenshot)
        stale = colour and any(abs(a - b) > _COLOUR_TOLERANCE for a, b in zip(colour, self.colour, strict=True))
        left_out = Counter(self.controls) - Counter(names)
        return Faults(error, colour is None, bool(stale), self.notice not in text, list(left_out.elements()))

    def _colour_in(self, screenshot: Path) -> bytes | None:
        x, y = self.spot
        try:
            with Image.open(screenshot) as image:
                whole = image.size == (WIDTH, HEIGHT)
                return image.convert("RGB").crop((x, y, x + 1, y + 1)).tobytes() if whole else None
        except OSError:
            return None


def rehearse(page: Page, url: str, steps: int) -> tuple[dict[str, int], list[Expected]]:
    """The page's size, and its state after each click. No side's browser is touched, so this costs none of them."""
    page.goto(url)
    expected = []
    for number in range(steps):
        button = page.locator("[data-hold]").nth(number % _ROWS_CLICKED)
        target = f"order {button.get_attribute('data-hold')}"
        button.dispatch_event("click")
        expected.append(Expected(target, **page.evaluate(_READ_PAGE, _CONTROLS)))
    size = {"elements": page.locator("*").count(), "controls": page.locator(_CONTROLS).count()}
    return size | {"controls_on_screen": len(expected[0].controls)}, expected
