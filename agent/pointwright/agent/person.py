"""Whoever watches a run, if anyone does."""

import sys
import threading
from typing import Literal, Protocol

Verdict = Literal["yes", "always", "no"]
YES = ("yes", "always")  # Any other answer is a no.


class Person(Protocol):
    def approve(self, question: str) -> Verdict: ...

    def take_over(self, reason: str) -> str | None:
        """Returns once they are done, with any advice for the model. None ends the run."""


class Nobody:
    def approve(self, question: str) -> Verdict:
        return "no"

    def take_over(self, reason: str) -> str | None:
        return None


class AtTerminal:
    def __init__(self) -> None:
        self._one_at_a_time = threading.Lock()  # A page can ask for a request while another question is open.

    def approve(self, question: str) -> Verdict:
        answer = (self._ask(f"{question} [y]es, [a]lways, [N]o: ") or "").lower()
        return "yes" if answer in ("y", "yes") else "always" if answer in ("a", "always") else "no"

    def take_over(self, reason: str) -> str | None:
        answer = self._ask(f"{reason}\nPress Enter to go on, type advice for the model, or type q to stop: ")
        return None if answer in ("q", "Q") else answer

    def _ask(self, prompt: str) -> str | None:
        with self._one_at_a_time:
            print(printable(prompt), end="", file=sys.stderr, flush=True)
            line = sys.stdin.readline()
        return line.strip() if line else None


def printable(text: str) -> str:
    """A page's words must not steer the terminal."""
    return "".join(letter if letter.isprintable() or letter == "\n" else " " for letter in text)
