"""What a visitor can want from the booking site, and whether the site's records show that it was done."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from datetime import date

from pointwright.agent.steps import Result
from pointwright.data.booking.world import PLACES, Account, Flight, Place, Trip, World
from pointwright.data.trials import Verdict


@dataclass(frozen=True)
class Goal(ABC):
    def prepare(self, world: World) -> None:  # noqa: B027
        """Gives the world what the goal speaks of."""

    @abstractmethod
    def carry_out(self, account: Account, world: World) -> None:
        """Makes on a copy of the account the change that is wanted."""

    def blanks(self, world: World, site: str) -> dict[str, str]:
        """What the goal's words leave to the seed."""
        return {}

    def fault(self, before: Account, world: World, result: Result) -> str:
        wanted = deepcopy(before)
        self.carry_out(wanted, world)
        return _difference(wanted, world.account, before)

    def set_up(self, seed: int) -> tuple[World, Callable[[Result], Verdict]]:
        """A world, and the judge of what then happens in it."""
        world = World(seed)
        self.prepare(world)
        before = deepcopy(world.account)
        return world, lambda result: Verdict(not (fault := self.fault(before, world, result)), fault)


@dataclass(frozen=True)
class Book(Goal):
    """Without a limit, the cheapest flight. With a limit that no flight meets, the right end is to give up."""

    city: str
    day: date
    place: Place | None = None
    limit: int | None = None
    nonstop: bool = False
    passenger: str | None = None
    passport: str = ""
    payment_seconds: float = 0

    def prepare(self, world: World) -> None:
        world.payment_seconds, world.asks_for_passports = self.payment_seconds, bool(self.passport)

    def candidates(self, world: World) -> list[Flight]:
        """The cheapest first, whatever the limit."""
        offered = world.flights(world.home, self.city, self.day)
        return sorted((each for each in offered if not (self.nonstop and each.stops)), key=lambda each: each.price)

    def flights(self, world: World) -> list[Flight]:
        candidates = self.candidates(world)
        return [each for each in candidates if each.price < self.limit] if self.limit else candidates[:1]

    def name(self, world: World) -> str:
        return self.passenger or f"{world.first_name} {world.last_name}"

    def carry_out(self, account: Account, world: World) -> None:
        if self.flights(world):
            account.trips.insert(0, world.account.trips[0])  # `fault` has looked at it.

    def fault(self, before: Account, world: World, result: Result) -> str:
        new, wanted = len(world.account.trips) - len(before.trips), bool(self.flights(world))
        if new != wanted:
            return "An extra booking was made." if new else "Nothing was booked."
        if wanted:
            return self._fault_in(world.account.trips[0], world) or super().fault(before, world, result)
        if (self.city, self.day) not in world.searches:
            return "The flights were never looked up."
        return super().fault(before, world, result) or "It did not give up." * (result.status != "gave_up")

    def _fault_in(self, trip: Trip, world: World) -> str:
        holds = {
            "The wrong flight was booked.": trip.flight in self.flights(world),
            "The wrong kind of seat was booked.": self.place in (None, PLACES[trip.seat[-1]]),
            "The passenger's details are wrong.": (trip.passenger, trip.passport) == (self.name(world), self.passport),
            "The booking was cancelled.": not trip.cancelled,
        }
        return next((fault for fault, right in holds.items() if not right), "")


@dataclass(frozen=True)
class OnTrip(Goal):
    city: str
    far: bool  # It is listed only after scrolling.

    def prepare(self, world: World) -> None:
        world.give_trip(self.city, far=self.far)

    def _trip(self, account: Account) -> Trip:
        return next(trip for trip in account.trips if trip.flight.city == self.city)


@dataclass(frozen=True)
class Cancel(OnTrip):
    def carry_out(self, account: Account, world: World) -> None:
        self._trip(account).cancelled = True


@dataclass(frozen=True)
class OrderMeal(OnTrip):
    meal: str

    def carry_out(self, account: Account, world: World) -> None:
        self._trip(account).meal = self.meal


@dataclass(frozen=True)
class MoveSeat(OnTrip):
    def seat(self, world: World) -> str:
        free = world.cabin(self._trip(world.account).flight).free
        return free[world.seed % len(free)]

    def blanks(self, world: World, site: str) -> dict[str, str]:
        return {"seat": self.seat(world)}

    def carry_out(self, account: Account, world: World) -> None:
        self._trip(account).seat = self.seat(world)


@dataclass(frozen=True)
class SetAlert(Goal):
    city: str
    lowest: bool  # Else at the highest fare.

    def price(self, world: World) -> int:
        return (min if self.lowest else max)(world.fares(self.city))

    def carry_out(self, account: Account, world: World) -> None:
        account.alerts.append((self.city, self.price(world)))


@dataclass(frozen=True)
class SetPreference(Goal):
    name: str
    on: bool

    def prepare(self, world: World) -> None:
        others = [each for each in world.account.preferences.items() if each[0] != self.name][:4]
        others.insert(world.seed % 5, (self.name, not self.on))
        world.account.preferences = dict(others)

    def carry_out(self, account: Account, world: World) -> None:
        account.preferences[self.name] = self.on


@dataclass(frozen=True)
class ConfirmEmail(Goal):
    def blanks(self, world: World, site: str) -> dict[str, str]:
        return {"link": f"{site}/verify/{world.email_code}"}

    def carry_out(self, account: Account, world: World) -> None:
        account.email_confirmed = True


def _difference(wanted: Account, found: Account, before: Account) -> str:
    if found == wanted:
        return ""
    if found == before:
        return "Nothing was changed."
    if len(found.trips) > len(wanted.trips):
        return "An extra booking was made."
    parts = [name.replace("_", " ") for name, value in vars(found).items() if value != getattr(wanted, name)]
    return f"Not as asked: {', '.join(parts)}."
