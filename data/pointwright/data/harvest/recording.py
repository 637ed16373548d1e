"""The screens that are kept while a person clicks through an application, in a browser or on the desktop."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pointwright.agent.elements import Survey
from pointwright.data.harvest.journal import Journal, Visit
from pointwright.data.settings import Part
from pointwright.dataset import Dataset
from pointwright.errors import PointwrightError
from pointwright.examples import Screen
from pointwright.progress import say

_NO_DIGITS = str.maketrans("", "", "0123456789")
State = frozenset[tuple[str, str, int, int]]


class Recording:
    def __init__(self, journal: Journal, limit: int | None = None) -> None:
        self._journal, self._limit = journal, limit
        self.keys: list[str] = []
        while journal.recall(str(len(self.keys))):  # From a recording that was killed.
            self.keys.append(str(len(self.keys)))

    @property
    def is_full(self) -> bool:
        return self._limit is not None and len(self.keys) >= self._limit

    def add(self, screen: Screen, visit: Visit) -> None:
        if screen.targets:
            visit.screens.append(screen)
            self._journal.store(str(len(self.keys)), visit)
            self.keys.append(str(len(self.keys)))
            say(f"Screen {len(self.keys)}: {len(screen.targets)} targets on {screen.group}")

    def finish(self) -> Dataset:
        if not self.keys:
            raise PointwrightError("No screen was recorded. Open the application's pages before you end the recording.")
        return self._journal.finish(self.keys)


@contextmanager
def recording_in(folder: Path, origin: dict[str, Any], limit: int | None) -> Iterator[Recording]:
    journal = Journal(folder, origin, Part())
    with journal.open():
        if journal.finished():
            raise PointwrightError(
                f"{folder} holds an earlier recording, which is never overwritten. Choose another --out."
            )
        yield Recording(journal, limit)


def state_of(survey: Survey) -> State:
    """Which controls show, and about where. Typing, hovering and a ticking clock are no new state."""
    return frozenset(
        (element.role, element.name.translate(_NO_DIGITS), round(element.box.x0 / 16), round(element.box.y0 / 16))
        for element in survey.elements
        if not element.problem
    )
