"""The ten tasks. They are fixed, and no demonstration has their seeds, wordings, cities, dates or limit."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from functools import partial
from typing import Any, NamedTuple

from pointwright.agent import Browser
from pointwright.data.booking.goals import (
    Book,
    Cancel,
    ConfirmEmail,
    Goal,
    MoveSeat,
    OrderMeal,
    SetAlert,
    SetPreference,
)
from pointwright.data.booking.scripts import Script
from pointwright.data.booking.server import Site
from pointwright.data.booking.solver import Solver
from pointwright.data.booking.world import World
from pointwright.data.trials import Case, Trial
from pointwright.errors import PointwrightError

MOST_SEEDS = 1000  # Demonstrations take seeds above these.
SETTINGS: dict[str, Any] = {"max_steps": 30, "permissions": {"allow": [{"action": "write"}]}}


class Task(NamedTuple):
    goal: Goal
    words: str

    def words_in(self, world: World, site: str) -> str:
        return self.words.format_map(self.goal.blanks(world, site))


TASKS = {
    "confirm-email": Task(ConfirmEmail(), "Confirm my email address. The link is {link}"),
    "text-alerts": Task(SetPreference("Text alerts", on=True), "Go to my preferences and turn on text alerts."),
    "vegan-meal": Task(OrderMeal("Madrid", far=False, meal="Vegan"), "Get me a vegan meal for my trip to Madrid."),
    "cancel-trip": Task(Cancel("Oslo", far=True), "I can't go to Oslo after all, so cancel that trip."),
    "move-seat": Task(MoveSeat("Berlin", far=False), "On my trip to Berlin, move me to seat {seat}."),
    "chart-price": Task(
        SetAlert("Rome", lowest=True), "Look up the lowest fare to Rome in the chart, and set an alert at that price."
    ),
    "too-dear": Task(
        Book("Sydney", date(2027, 5, 3), limit=800),
        "Book me a flight to Sydney on May 3, but only if it is under $800.",
    ),
    "tokyo": Task(
        Book("Tokyo", date(2027, 4, 15), "aisle", limit=800),
        "Find me a flight to Tokyo on April 15, aisle seat, under $800, and book it.",
    ),
    "slow-payment": Task(
        Book("Toronto", date(2027, 4, 22), "window", nonstop=True, payment_seconds=12),
        "I want the cheapest nonstop flight to Toronto on April 22, with a window seat. Book it.",
    ),
    "form-error": Task(
        Book("Lisbon", date(2027, 5, 6), passenger="Mina Okafor", passport="K482193"),
        "Book the cheapest flight to Lisbon on May 6 for Mina Okafor, whose passport is K482193.",
    ),
}


def booking_cases(seeds: int = 1) -> list[Case]:
    if not 1 <= seeds <= MOST_SEEDS:
        raise PointwrightError(f"The tasks have 1 to {MOST_SEEDS:,} seeds. Choose another --seeds.")
    return [Case(name, seed, partial(_stage, task, seed)) for seed in range(seeds) for name, task in TASKS.items()]


@contextmanager
def _stage(task: Task, seed: int) -> Iterator[Trial]:
    world, judge = task.goal.set_up(seed)
    with Site(world) as site, Browser.open(site.url) as browser:
        solution = Solver(Script(task.goal, world), browser)
        yield Trial(task.words_in(world, site.url), browser, SETTINGS, judge, solution=solution)
