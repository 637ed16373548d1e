"""What a model is told of the steps behind it. Each kind stays the same size however long the run."""

import json
from collections import deque
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

from pointwright.agent.observation import Observation
from pointwright.agent.steps import Step
from pointwright.agent.urls import origin_of
from pointwright.agent.verifying import digest
from pointwright.files import read_text, staged

MemoryKind = Literal["log", "summary", "skip-frame"]
_LINES_KEPT = 20
_LONGEST_LINE = 600
_STEPS_A_SUMMARY = 5
_EARLIER_SCREENSHOTS = 3  # With the present one, four.
_LONGEST_NOTES = 4000


class Recall(NamedTuple):
    lines: list[str]
    screenshots: list[tuple[int, bytes]]  # Each with the step that was decided on it.
    writes: Sequence[str] = ()  # Older steps that changed something. Forgotten, they might be done again.


class Memory(Protocol):
    def add(self, step: Step, seen: Observation) -> None:
        """`seen` is what the step was decided on."""

    def recall(self) -> Recall: ...


def make_memory(kind: MemoryKind, summarize: Callable[[str], str]) -> Memory:
    return SummaryChain(summarize) if kind == "summary" else SkipFrame() if kind == "skip-frame" else ActionLog()


def line_of(step: Step) -> str:
    """Refs are left out, since they have expired."""
    action, outcome = step.action or {}, step.outcome
    details = {key: value for key, value in action.items() if key not in ("action", "ref", "to")}
    places = " to ".join(f'{each.role} "{each.name}"' for each in step.targets if each.role)
    asked = " ".join(
        filter(None, [action.get("action"), places, json.dumps(details, ensure_ascii=False)[:200] * bool(details)])
    )
    said = [step.remark]
    if outcome:
        missed = "What you expected did not happen." if outcome.expected is False else "Nothing changed."
        said = [
            "OK." if outcome.ok else f"ERROR {outcome.code} ({outcome.delivery}, retry {outcome.retry}).",
            outcome.message,
            missed * (outcome.ok and step.confirmed is False),
            f"Sent {', '.join(outcome.writes[:3])}.".replace(f" {origin_of(step.url)}/", " /") * bool(outcome.writes),
            f"Saved {', '.join(outcome.files)}." * bool(outcome.files),
            step.remark,
        ]
    return " ".join(f"{step.number}. {asked}{' ->' * bool(asked)} {' '.join(said)}".split())[:_LONGEST_LINE]


class ActionLog:
    def __init__(self) -> None:
        self._lines: deque[str] = deque(maxlen=_LINES_KEPT)
        self._writes: deque[str] = deque(maxlen=_LINES_KEPT // 4)

    def add(self, step: Step, seen: Observation) -> None:
        self._lines.append(line_of(step))
        if step.outcome and (step.wrote or step.outcome.writes or step.outcome.delivery == "unknown"):
            self._writes.append(self._lines[-1])

    def recall(self) -> Recall:
        recent = list(self._lines)[-_LINES_KEPT // 4 :]
        return Recall(list(self._lines), [], [line for line in self._writes if line not in recent])


class SkipFrame(ActionLog):
    """The log, and a few earlier screenshots that lie further apart the older they are."""

    def __init__(self) -> None:
        super().__init__()
        self._frames: list[tuple[int, bytes]] = []
        self._last = b""

    def add(self, step: Step, seen: Observation) -> None:
        super().add(step, seen)
        if self._last != (page := digest(seen)):
            self._last = page
            self._frames.append((step.number, seen.png))
        if len(frames := self._frames) > _EARLIER_SCREENSHOTS:
            age = [step.number + 1 - number for number, _ in frames]
            # The one goes whose neighbours are closest for their age. The oldest goes once the log has lost it.
            crowded = min(range(1, len(frames) - 1), key=lambda place: age[place - 1] / age[place + 1])
            del frames[0 if age[0] > _LINES_KEPT else crowded]

    def recall(self) -> Recall:
        return super().recall()._replace(screenshots=list(self._frames))


class SummaryChain:
    """Every five steps, the model folds them into its last summary."""

    def __init__(self, summarize: Callable[[str], str]) -> None:
        self._summarize = summarize
        self._summary: list[str] = []
        self._lines: list[str] = []
        self._frames: deque[tuple[int, bytes]] = deque(maxlen=_EARLIER_SCREENSHOTS)

    def add(self, step: Step, seen: Observation) -> None:
        self._fold()
        self._lines.append(line_of(step))
        self._frames.append((step.number, seen.png))

    def recall(self) -> Recall:
        self._fold()
        return Recall(self._summary + self._lines, list(self._frames))

    def _fold(self) -> None:
        """Not before it is needed, since the fifth step may be the run's last."""
        if len(self._lines) == _STEPS_A_SUMMARY:
            summary = " ".join(self._summarize("\n".join(self._summary + self._lines)).split())[: 2 * _LONGEST_LINE]
            # The last step stays as it is, since the next decision may rest on its error.
            self._summary, self._lines = [f"Up to step {self._frames[-1][0]}: {summary}", self._lines[-1]], []


class Notes:
    """A Markdown file that lasts between runs. A person can edit it."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def read(self) -> str:
        return self._whole()[-_LONGEST_NOTES:].strip()

    def add(self, note: str) -> None:
        line, whole = f"- {' '.join(note.split())}", self._whole()
        if line not in whole.splitlines():
            with staged(self._path) as draft:
                draft.touch(0o600)
                draft.write_text(f"{whole.rstrip()}\n{line}\n".lstrip(), encoding="utf-8", errors="replace")

    def _whole(self) -> str:
        return read_text(self._path) if self._path.exists() else ""
