"""What the booking site knows. Everything follows from a seed, and only a visitor's requests change it."""

from dataclasses import dataclass, field
from datetime import date, timedelta
from random import Random
from typing import Literal, NamedTuple

TODAY, LAST_DAY = date(2027, 3, 8), date(2027, 6, 30)
HOMES = ("San Francisco", "Chicago", "Boston", "Seattle")
# By about what their lowest fare is.
_CITIES_BY_FARE = {
    220: "Toronto,Montreal,Denver,Austin,Miami,Vancouver,Mexico City,Atlanta,Calgary,New Orleans,Havana,San Diego",
    380: "Dublin,Lisbon,Lima,Bogota,Reykjavik,London,Panama City,Honolulu,Porto,Quito,Glasgow,Manchester",
    480: "Madrid,Rome,Oslo,Berlin,Paris,Vienna,Prague,Zurich,Milan,Munich,Amsterdam,Barcelona,Brussels,Stockholm",
    590: "Athens,Warsaw,Helsinki,Istanbul,Cairo,Santiago,Budapest,Casablanca,Buenos Aires,Tallinn,Sofia,Riga",
    700: "Tokyo,Seoul,Osaka,Taipei,Dubai,Hong Kong,Shanghai,Manila,Lagos,Accra,Doha,Beijing,Tunis",
    800: "Bangkok,Delhi,Singapore,Hanoi,Nairobi,Mumbai,Jakarta,Kuala Lumpur,Colombo",
    900: "Sydney,Auckland,Melbourne,Cape Town,Perth,Brisbane,Wellington,Johannesburg",
}
_USUAL_FARE = {city: fare for fare, cities in _CITIES_BY_FARE.items() for city in cities.split(",")}
DESTINATIONS = tuple(_USUAL_FARE)
CITIES = tuple(sorted((*HOMES, *DESTINATIONS)))
MEALS = ("Standard", "Vegetarian", "Vegan", "Halal", "Kosher", "Gluten-free", "Low-salt", "Seafood")
PREFERENCES = (
    *("Text alerts", "Newsletter", "Price drop emails", "Automatic check-in", "Paper tickets", "Upgrade offers"),
    *("Gate reminders", "Carbon offsets", "Partner offers", "Travel insurance"),
)
FIRST_NAMES = (
    *("Ada", "Bruno", "Carla", "Dmitri", "Elena", "Farid", "Greta", "Hugo", "Imani", "Jonas", "Keiko", "Liam"),
    *("Marta", "Nikhil", "Olga", "Pablo", "Rosa", "Sven", "Tara", "Umar", "Vera", "Wei", "Yusuf", "Zoe"),
)
LAST_NAMES = (
    *("Abbott", "Baptiste", "Costa", "Dalton", "Eriksen", "Fischer", "Garcia", "Haddad", "Ito", "Jensen", "Kowalski"),
    *("Lindqvist", "Moreau", "Novak", "Oyelaran", "Patel", "Quinn", "Rossi", "Silva", "Tanaka", "Varga", "Walsh"),
)
Place = Literal["window", "middle", "aisle"]
PLACES: dict[str, Place] = {"A": "window", "B": "middle", "C": "aisle", "D": "aisle", "E": "middle", "F": "window"}
TRIPS_AT_ONCE = 4
_CODE_LETTERS = "ABCDEFGHJKLMNPQRSTUVWXYZ23456789"


class Flight(NamedTuple):
    number: str
    origin: str
    city: str
    day: date
    departs: int  # Minutes after midnight.
    minutes: int
    stops: int
    price: int


class Cabin(NamedTuple):
    rows: range
    free: tuple[str, ...]


@dataclass
class Trip:
    code: str
    flight: Flight
    seat: str
    passenger: str
    passport: str = ""
    meal: str = MEALS[0]
    cancelled: bool = False


@dataclass
class Account:
    """All that a visitor can change for good. A task is judged on this."""

    trips: list[Trip]
    preferences: dict[str, bool]
    alerts: list[tuple[str, int]] = field(default_factory=list)
    email_confirmed: bool = False


class Look(NamedTuple):
    hue: int
    links: list[str]
    banner: bool
    stacked: bool  # Forms in a column, and filters at the side.
    surname_first: bool


class World:
    def __init__(self, seed: int) -> None:
        self.seed, rng = seed, Random(f"booking-{seed}")
        self.home = rng.choice(HOMES)
        self.first_name, self.last_name = rng.choice(FIRST_NAMES), rng.choice(LAST_NAMES)
        self.email_code = code(rng)
        self.payment_seconds = 0.0
        self.asks_for_passports = False
        self.searches: list[tuple[str, date]] = []
        links = rng.sample(["trips", "fares", "account"], 3)
        self.look = Look(rng.randrange(360), links, *(rng.random() < 0.5 for _ in range(3)))
        trips = [self._old_trip(city, rng) for city in rng.sample(DESTINATIONS, 2 * TRIPS_AT_ONCE)]
        self.account = Account(trips, {name: rng.random() < 0.5 for name in rng.sample(PREFERENCES, 5)})

    def flights(self, origin: str, city: str, day: date) -> list[Flight]:
        """In the order that the site recommends. At least one is nonstop, and no two cost the same."""
        rng = Random(f"{self.seed}-{origin}-{city}-{day}")
        lowest, count = _USUAL_FARE.get(city, 200) + rng.randint(-70, 80), rng.randint(3, 5)
        prices = [lowest + extra for extra in (0, *rng.sample(range(15, 380), count - 1))]
        stops = rng.sample([0, 1, *rng.choices([0, 1, 2], k=count - 2)], count)
        flights = [
            Flight(f"LW{number}", origin, city, day, rng.randrange(360, 1320, 5), lowest + 130 * stop + 40, stop, price)
            for number, stop, price in zip(rng.sample(range(10, 99), count), stops, prices, strict=True)
        ]
        return rng.sample(flights, count)

    def cabin(self, flight: Flight) -> Cabin:
        """Each kind of seat is still to be had."""
        rng = Random(f"{self.seed}-{flight}")
        rows = range(first := rng.randint(10, 30), first + 4)
        letters = [rng.choice("AF"), rng.choice("BE"), rng.choice("CD"), *rng.choices("ABCDEF", k=4)]
        return Cabin(rows, tuple(sorted({f"{rng.choice(rows)}{letter}" for letter in letters})))

    def fares(self, city: str) -> list[int]:
        """For each of the next six months. The site draws them, and never writes them."""
        rng = Random(f"{self.seed}-fares-{city}")
        return [_USUAL_FARE.get(city, 200) + extra for extra in rng.sample(range(-90, 260, 7), 6)]

    def give_trip(self, city: str, *, far: bool) -> None:
        """A far trip is listed only after scrolling."""
        rng = Random(f"{self.seed}-trip-{city}")
        others = [trip for trip in self.account.trips if trip.flight.city != city][: 2 * TRIPS_AT_ONCE - 1]
        others.insert(rng.randrange(TRIPS_AT_ONCE) + TRIPS_AT_ONCE * far, self._old_trip(city, rng))
        self.account.trips = others

    def _old_trip(self, city: str, rng: Random) -> Trip:
        flight = self.flights(self.home, city, any_day(rng))[0]
        cabin = self.cabin(flight)
        taken = [seat for row in cabin.rows for letter in PLACES if (seat := f"{row}{letter}") not in cabin.free]
        return Trip(code(rng), flight, rng.choice(taken), f"{self.first_name} {self.last_name}")


def code(rng: Random) -> str:
    return "".join(rng.choices(_CODE_LETTERS, k=5))


def any_day(rng: Random, last: date = LAST_DAY) -> date:
    return TODAY + timedelta(rng.randint(1, (last - TODAY).days))


def in_words(day: date) -> str:
    return f"{day:%B} {day.day}"
