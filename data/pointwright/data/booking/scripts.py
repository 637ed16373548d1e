"""Scripted solutions. Each move follows from the page alone, so a script also finds its way back from a mistake.

Reasons quote what they rest on, since a small model copies from its prompt long before it can search or compare.
"""

import re
from datetime import datetime
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from pointwright.agent.menu import short_ref
from pointwright.agent.observation import Control, Observation
from pointwright.agent.vision import can_read_text
from pointwright.data.booking import goals
from pointwright.data.booking.world import PLACES, World, in_words

_CHART = [170, 190, 1110, 560]  # Holds it in every layout, with or without a notice above.


class Move(NamedTuple):
    reason: str
    action: dict[str, Any]
    on: Control | None = None
    to: Control | None = None
    share: float = 1  # Of such steps, how many are worth teaching. Some are the same in every booking.


class Script:
    def __init__(self, goal: goals.Goal, world: World) -> None:
        self._goal, self._world = goal, world
        self._read_chart = False

    def move(self, seen: Observation) -> Move:
        page, goal = _Page(seen), self._goal
        match goal:
            case goals.Book():
                return self._book(goal, page)
            case goals.OnTrip():
                return self._manage(goal, page)
            case goals.SetAlert():
                return self._set_alert(goal, page)
            case goals.SetPreference():
                return _set_preference(goal, page)
        if page.says("Your email address is confirmed"):
            return _done("The address is confirmed.")
        return Move("Open the link.", {"action": "navigate", "url": goal.blanks(self._world, page.site)["link"]})

    def _book(self, goal: goals.Book, page: "_Page") -> Move:
        match page.section:
            case "" | "flights" if page.seen.title == "Search":
                return _search(goal, page)
            case "flights":
                return self._choose_flight(goal, page)
            case "seats":
                return _choose_seat(goal, page)
            case "passenger":
                first, last = goal.name(self._world).split()
                who = f"The passenger is {goal.passenger or 'me'}."
                wanted = {"First name": first, "Last name": last, "Passport number": goal.passport}
                for field in page.seen.find_all(role="textbox"):
                    if (text := wanted.get(field.name)) and text != field.value:
                        return _type(who + " It asks for a passport." * (text == goal.passport), field, text)
                return page.click(who, "Continue", share=0.5)
            case "pay" if page.says("being processed"):
                wait = {"action": "wait", "seconds": 60, "expect": {"text": "confirmed"}}
                return Move("It is being processed, and must not be paid twice.", wait)
            case "pay" if not page.is_ticked("I accept the fare rules"):
                return page.click("Accept the rules.", "I accept the fare rules", share=0.3)
            case "pay":
                return page.click("All is set.", "Pay now", share=0.3)
            case "confirmation":
                return _done("The flight is booked.")
        return Move("This is the wrong page.", {"action": "navigate", "url": "back"})

    def _choose_flight(self, goal: goals.Book, page: "_Page") -> Move:
        if not page.says(f"{goal.city}, {in_words(goal.day)}\n"):
            return page.click(f"I need {goal.city}, {in_words(goal.day)}.", "Change search")
        if (order := page.seen.find(name="Sort by")).value != "Cheapest":
            return Move("Sort by price.", {"action": "select", "option": "Cheapest"}, order, share=0.2)
        reason = f"I need {'a nonstop' if goal.nonstop else 'any'} flight."
        if goal.nonstop != page.is_ticked("Nonstop only"):
            return page.click(reason, "Nonstop only")
        cheapest = goal.candidates(self._world)[0]
        reason += f" The limit is {f'${goal.limit}' if goal.limit else 'open'}, the cheapest ${cheapest.price}"
        reason += f": {_comparison(cheapest.price, goal.limit)}" if goal.limit else ""
        if not goal.flights(self._world):
            return Move(f"{reason}.", {"action": "done", "success": False, "message": "No flight is cheap enough."})
        return _click(f"{reason}.", page.seen.find(name="Select", context=cheapest.number))

    def _manage(self, goal: goals.OnTrip, page: "_Page") -> Move:
        if page.section != "trips" or (page.seen.title != "Trips" and not page.says(f"rip to {goal.city}")):
            return page.click(f"I need the trip to {goal.city}.", "My trips")
        if page.seen.title == "Trips":
            if listed := page.seen.find_all(name="Manage", context=goal.city):
                return _click(f"I need {mention(listed[0])}.", listed[0])
            return Move(f'I need "Manage" in "{goal.city}", further down.', {"action": "scroll", "direction": "down"})
        own_page = {goals.Cancel: "Cancel trip", goals.MoveSeat: "Change seat"}.get(type(goal), "Trip")
        if page.seen.title not in ("Trip", own_page):
            return page.click("This is the wrong page.", "Back")
        if isinstance(goal, goals.OrderMeal):
            if (meal := page.seen.find(name="Meal")).value != goal.meal:
                return Move(f"The meal is {goal.meal}.", {"action": "select", "option": goal.meal}, meal)
            return _done("The meal is saved.") if page.says("is saved") else page.click("Save it.", "Save meal")
        if isinstance(goal, goals.MoveSeat):
            return _move_seat(goal.seat(self._world), page)
        if page.seen.title == own_page:
            return page.click("It is the right trip.", "Yes, cancel")
        return _done("The trip is cancelled.") if page.says("is cancelled") else page.click("Cancel it.", own_page)

    def _set_alert(self, goal: goals.SetAlert, page: "_Page") -> Move:
        if page.section != "fares":
            return page.click("I need the fare chart.", "Fare trends")
        if page.says("Alert created"):
            return _done("The alert is set.")
        if not page.says(f"Fares to {goal.city}\n"):
            return _fill_in_city("Destination", goal.city, page) or page.click("Show them.", "Show fares")
        if not self._read_chart:
            self._read_chart = True
            return Move("Read the chart.", {"action": "screenshot_region", "box": _CHART, "ocr": can_read_text()})
        price = str(goal.price(self._world))
        if (field := page.seen.find(name="Alert price")).value != price:
            return _type(f"It says {'Low' if goal.lowest else 'High'} ${price}.", field, price)
        return page.click("The price is entered.", "Create alert")


class _Page:
    def __init__(self, seen: Observation) -> None:
        address = urlsplit(seen.url)
        self.seen, self.site, self.section = seen, f"http://{address.netloc}", address.path.split("/")[1]

    def says(self, words: str) -> bool:
        return words in self.seen.text + "\n"

    def is_ticked(self, name: str) -> bool:
        return "checked" in self.seen.find(name=name).states

    def click(self, reason: str, name: str, *, share: float = 1) -> Move:
        return _click(reason, self.seen.find(name=name))._replace(share=share)


def mention(control: Control) -> str:
    """As the prompt lists it."""
    return f'"{control.name}"' + f' in "{control.context}"' * control.in_record + f" {short_ref(control.ref)}"


def _comparison(price: int, limit: int) -> str:
    """By their leading digits, as far as it takes."""
    place = next(place for place in (100, 10, 1) if price // place != limit // place)
    return f"{price // place} is {'less' if price < limit else 'more'} than {limit // place}"


def _search(goal: goals.Book, page: _Page) -> Move:
    day, field = in_words(goal.day), page.seen.find(name="Date")
    if page.seen.find_all(name="Next month"):
        month, year = re.findall(r"(\w+) (\d{4})", page.seen.text)[0]
        cells = page.seen.find_all(name=str(goal.day.day))
        reason = f"I need {day}{''.join(f': {mention(cell)}' for cell in cells)}. Shown is"
        if ahead := goal.day.month - datetime.strptime(month, "%B").month:
            return page.click(f"{reason} {month} {year}.", "Next month" if ahead > 0 else "Previous month", share=0.5)
        return _click(f"{reason} {day}.", cells[0])
    if move := _fill_in_city("To", goal.city, page):
        return move._replace(share=0.25)
    if field.value != day:
        return _click(f"The date is {day}.", field)._replace(share=1 if field.value else 0.25)
    return page.click("All is set.", "Search", share=0.25)


def _fill_in_city(label: str, city: str, page: _Page) -> Move | None:
    if offered := page.seen.find_all(role="option", name=city):
        return _click("Pick it.", offered[0])
    field = page.seen.find(name=label)
    return _type(f"The city is {city}.", field, city) if field.value != city else None


def _choose_seat(goal: goals.Book, page: _Page) -> Move:
    seats = [each for each in page.seen.elements if each.name[:1].isdigit()]
    fitting = [each for each in seats if goal.place in (None, PLACES[each.name[-1]])]
    if any("selected" in each.states for each in fitting):
        return page.click("The seat is chosen.", "Continue", share=0.5)
    looked_at = seats[: seats.index(fitting[0]) + 1] if goal.place else []
    findings = "".join(f". {mention(each)} is {PLACES[each.name[-1]]}" for each in looked_at)
    return _click(f"I want {goal.place or 'any'} seating{findings}{' seating' * bool(findings)}.", fitting[0])


def _move_seat(seat: str, page: _Page) -> Move:
    if page.seen.title == "Trip":
        return _done("The seat is changed.") if page.says(f"seat {seat}") else page.click("Change it.", "Change seat")
    if page.says(f"Your seat: {seat}"):
        return page.click("Save it.", "Save seat")
    return Move("Drag it.", {"action": "drag"}, page.seen.find(name="You"), page.seen.find(name=seat))


def _set_preference(goal: goals.SetPreference, page: _Page) -> Move:
    if page.section != "preferences":
        if page.seen.find_all(name="Preferences"):
            return page.click("The menu is open.", "Preferences")
        return Move("Preferences are under Account.", {"action": "hover"}, page.seen.find(name="Account"))
    if page.is_ticked(goal.name) != goal.on:
        return page.click(f"Turn it {'on' if goal.on else 'off'}.", goal.name)
    return _done("The preference is saved.") if page.says("Preferences saved") else page.click("Save it.", "Save")


def _click(reason: str, control: Control) -> Move:
    return Move(reason, {"action": "click"}, control)


def _type(reason: str, field: Control, text: str) -> Move:
    return Move(reason, {"action": "type", "text": text}, field)


def _done(news: str) -> Move:
    return Move(news, {"action": "done", "success": True}, share=0.3 if "booked" in news else 1)
