"""The booking site's pages: what each request shows, and what it changes."""

import re
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import date
from functools import cache
from random import Random
from typing import Any, NamedTuple
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined

from pointwright.data.booking import world as facts
from pointwright.data.booking.world import Flight, Trip, World

Form = Mapping[str, str]
ORDERS: dict[str, Callable[[Flight], int]] = {
    "Recommended": lambda flight: 0,
    "Cheapest": lambda flight: flight.price,
    "Fastest": lambda flight: flight.minutes,
    "Earliest": lambda flight: flight.departs,
}


class Redirect(NamedTuple):
    to: str


class Missing(Exception):
    """There is no such page."""


@dataclass
class _Checkout:
    flight: Flight
    seat: str = ""
    traveller: dict[str, str] = field(default_factory=dict)
    paid_at: float | None = None


class Pages:
    """`get_x` and `post_x` answer for /x, and take the rest of the path as arguments."""

    def __init__(self, world: World) -> None:
        self.world = world
        self._search: Form = {}
        self._checkout: _Checkout | None = None
        self._notice = ""

    def get_(self, query: Form, *, error: str = "") -> str:
        search = {"from": self.world.home, "to": "", "date": "", **(self._search if "again" in query else {}), **query}
        return self._show("search", search=search, day=_day(search["date"]), error=error)

    def get_flights(self, query: Form) -> str:
        query = query or self._search
        origin, city, day = _city(query.get("from", "")), _city(query.get("to", "")), _day(query.get("date", ""))
        if not (origin and city and origin != city and day):
            return self.get_(query, error="Choose two cities from the list." if day or not city else "Choose a date.")
        self._search = {"from": origin, "to": city, "date": day.isoformat()}
        self.world.searches.append((city, day))
        flights = self.world.flights(origin, city, day)
        return self._show("flights", flights=flights, city=city, day=day, orders=ORDERS)

    def get_seats(self, query: Form, *, error: str = "") -> str | Redirect:
        if "flight" in query and self._search:
            offered = self.world.flights(
                self._search["from"], self._search["to"], date.fromisoformat(self._search["date"])
            )
            self._checkout = next((_Checkout(each) for each in offered if each.number == query["flight"]), None)
        if not (checkout := self._checkout):
            return Redirect("/")
        return self._show("seats", checkout=checkout, cabin=self.world.cabin(checkout.flight), error=error)

    def post_seats(self, form: Form) -> str | Redirect:
        if not self._checkout or form.get("seat") not in self.world.cabin(self._checkout.flight).free:
            return self.get_seats({}, error="Choose a seat first.")
        self._checkout.seat = form["seat"]
        return Redirect("/passenger")

    def get_passenger(self, query: Form, *, error: str = "") -> str | Redirect:
        world, checkout = self.world, self._checkout
        if not (checkout and checkout.seat):
            return Redirect("/seats")
        own = {"first": world.first_name, "last": world.last_name, "email": f"{world.first_name.lower()}@example.com"}
        return self._show("passenger", checkout=checkout, traveller={**own, **checkout.traveller, **query}, error=error)

    def post_passenger(self, form: Form) -> str | Redirect:
        given = {key: " ".join(form.get(key, "").split()) for key in ("first", "last", "email")}
        if self.world.asks_for_passports:
            given["passport"] = form.get("passport", "").strip().upper()
        if (error := _fault_in(given)) or not self._checkout:
            return self.get_passenger(given, error=error)
        self._checkout.traveller = given
        return Redirect("/pay")

    def get_pay(self, query: Form, *, error: str = "") -> str | Redirect:
        if not ((checkout := self._checkout) and checkout.traveller):
            return Redirect("/passenger")
        left = None if checkout.paid_at is None else checkout.paid_at + self.world.payment_seconds - time.monotonic()
        if left is not None and left <= 0:
            self._checkout = None
            return Redirect(f"/confirmation/{self.world.account.trips[0].code}")
        return self._show("pay", checkout=checkout, seconds_left=left, error=error)

    def post_pay(self, form: Form) -> str | Redirect:
        """Like a careless real site, it charges for every press of the button."""
        if not ((checkout := self._checkout) and checkout.traveller and "rules" in form):
            return self.get_pay({}, error="Accept the fare rules first.")
        trips, traveller = self.world.account.trips, checkout.traveller
        code, name = facts.code(Random(f"{self.world.seed}-{len(trips)}")), f"{traveller['first']} {traveller['last']}"
        trips.insert(0, Trip(code, checkout.flight, checkout.seat, name, traveller.get("passport", "")))
        checkout.paid_at = time.monotonic()
        return Redirect("/pay")

    def get_confirmation(self, query: Form, code: str) -> str:
        return self._show("confirmation", trip=self._trip(code))

    def get_trips(self, query: Form, code: str = "", part: str = "") -> str:
        if not code:
            start, trips = int(query["from"]) if query.get("from", "").isdecimal() else 0, self.world.account.trips
            end = start + facts.TRIPS_AT_ONCE
            return self._show("cards" if start else "trips", trips=trips[start:end], more=end * (end < len(trips)))
        trip = self._trip(code)
        if part not in ("", "seat", "cancel") or (part and trip.cancelled):
            raise Missing
        return self._show(f"trip_{part}" if part else "trip", trip=trip, cabin=self.world.cabin(trip.flight))

    def post_trips(self, form: Form, code: str, part: str) -> Redirect:
        trip = self._trip(code)
        if trip.cancelled:
            raise Missing
        if part == "cancel":
            trip.cancelled = True
        elif part == "meal" and form.get("meal") in facts.MEALS:
            trip.meal, self._notice = form["meal"], "Your meal is saved."
        elif part == "seat" and form.get("seat") in self.world.cabin(trip.flight).free:
            trip.seat, self._notice = form["seat"], "Your seat is changed."
        return Redirect(f"/trips/{code}")

    def get_fares(self, query: Form, *, error: str = "") -> str:
        city = _city(query.get("to", ""))
        error = error or "Choose a city from the list." * ("to" in query and not city)
        return self._show("fares", city=city, fares=self.world.fares(city) if city else [], error=error)

    def post_fares(self, form: Form) -> str | Redirect:
        city, price = _city(form.get("to", "")), re.fullmatch(r"\$?([0-9]{2,5})", form.get("price", "").strip())
        if not (city and price):
            return self.get_fares(form, error="Enter the price in whole dollars.")
        self.world.account.alerts.append((city, int(price[1])))
        self._notice = f"Alert created for {city} at ${price[1]}."
        return Redirect(f"/fares?{urlencode({'to': city})}")

    def get_preferences(self, query: Form) -> str:
        return self._show("preferences")

    def post_preferences(self, form: Form) -> Redirect:
        account = self.world.account
        account.preferences, self._notice = {name: name in form for name in account.preferences}, "Preferences saved."
        return Redirect("/preferences")

    def get_profile(self, query: Form) -> str:
        return self._show("profile")

    def get_verify(self, query: Form, code: str) -> str:
        """The link in a confirmation email. Nothing on the site leads here."""
        if code != self.world.email_code:
            raise Missing
        self.world.account.email_confirmed, self._notice = True, "Your email address is confirmed."
        return self._show("profile")

    def not_found(self) -> str:
        return self._show("missing")

    def _trip(self, code: str) -> Trip:
        for trip in self.world.account.trips:
            if trip.code == code:
                return trip
        raise Missing

    def _show(self, template: str, **values: Any) -> str:
        notice, self._notice = self._notice, ""
        return (
            _templates()
            .get_template(f"{template}.html")
            .render({"error": ""} | values, world=self.world, notice=notice)
        )


@cache
def _templates() -> Environment:
    templates = Environment(loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined)
    templates.globals["facts"] = facts
    templates.filters["in_words"] = facts.in_words
    return templates


def _city(typed: str) -> str | None:
    return next((city for city in facts.CITIES if city.casefold() == typed.strip().casefold()), None)


def _day(text: str) -> date | None:
    try:
        day = date.fromisoformat(text)
    except ValueError:
        return None
    return day if facts.TODAY <= day <= facts.LAST_DAY else None


def _fault_in(traveller: Form) -> str:
    if not (traveller["first"] and traveller["last"]):
        return "Enter the passenger's first and last name."
    if not re.fullmatch(r"[^@\s]+@[^@\s.]+\.[^@\s]+", traveller["email"]):
        return "Enter a valid email address."
    if "passport" in traveller and not re.fullmatch("[A-Z][0-9]{6}", traveller["passport"]):
        return "This route needs a passport number: a letter and six digits."
    return ""
