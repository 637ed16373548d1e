"""Goals for demonstrations, in many wordings. None shares a city, a date, a limit or a wording with the ten tasks."""

import re
from collections.abc import Callable
from dataclasses import replace
from datetime import date
from random import Random
from string import ascii_uppercase

from pointwright.data.booking import goals
from pointwright.data.booking import world as facts
from pointwright.data.booking.cases import TASKS, Task
from pointwright.data.booking.world import World

_RESERVED = {value for task in TASKS.values() for value in vars(task.goal).values()}
_CITIES = [city for city in facts.DESTINATIONS if city not in _RESERVED]
_CHOICE = re.compile(r"\[([^\[\]]*)\]")
_PLEASE = "[|||Please |Could you |Hi, |I need you to ]"


def draw_task(world_seed: int, rng: Random, kind: "Kind | None" = None) -> Task:
    kind = kind or rng.choices(list(_SHARES), list(_SHARES.values()))[0]
    while True:
        goal, pattern = kind(World(world_seed), rng)
        words = _spell(pattern, rng)
        if not any(goal == task.goal != goals.ConfirmEmail() or words == task.words for task in TASKS.values()):
            return Task(goal, words)


def _spell(pattern: str, rng: Random) -> str:
    """`[a|b]` is one of a and b."""
    while _CHOICE.search(pattern):
        pattern = _CHOICE.sub(lambda choice: rng.choice(choice[1].split("|")), pattern)
    return pattern[0].upper() + pattern[1:]


def booking(world: World, rng: Random, *, with_limit: bool = False) -> tuple[goals.Goal, str]:
    while (day := facts.any_day(rng, rng.choice([date(2027, 5, 31)] * 4 + [facts.LAST_DAY]))) in _RESERVED:
        pass
    place = rng.choice([None, None, "aisle", "aisle", "window", "window", "middle"])
    goal = goals.Book(rng.choice(_CITIES), day, place, nonstop=rng.random() < 0.3)  # type: ignore[arg-type]
    if with_limit or rng.random() < 0.4:
        goal = replace(goal, limit=_limit(goal.candidates(world)[0].price, rng, 0.5 if with_limit else 0.75))
    if rng.random() < 0.4:
        goal = replace(goal, passenger=f"{rng.choice(facts.FIRST_NAMES)} {rng.choice(facts.LAST_NAMES)}")
    if rng.random() < (0.7 if goal.passenger else 0.1):
        goal = replace(goal, passport=f"{rng.choice(ascii_uppercase)}{rng.randrange(10**6):06d}")
    goal = replace(goal, payment_seconds=2.5 * (rng.random() < 0.4))

    flight = "[a|the cheapest]" if goal.limit else "the [cheapest|cheapest|lowest-priced|least expensive]"
    flight += f"{' [nonstop|nonstop|direct]' * goal.nonstop} [flight|flight|ticket]"
    when, where = f"[on|on|for|leaving] {facts.in_words(day)}", f"to {goal.city}"
    trip = rng.choice([f"{flight} {where} {when}"] * 3 + [f"{flight} {when} {where}"])
    seat = f"{'an' if place == 'aisle' else 'a'} {place} seat"
    wishes = [f"[, in {seat}| with {seat}|, {place}|. I [like|want|prefer] {seat}|; {place} seat]"] * bool(place)
    price = "[ for less than|, below| under|. It must [cost|be] under|, if it costs less than|. Stay under| for under]"
    wishes += [f"{price} ${goal.limit}"] * bool(goal.limit)
    rng.shuffle(wishes)
    traveller = f"[ for| for|. The passenger is|, in the name of|. It is for] {goal.passenger}" * bool(goal.passenger)
    passport = f"[, passport|. Passport number:|. The passport is|, with passport| - passport no.] {goal.passport}"
    details = [*wishes, traveller + passport * bool(goal.passport)]
    rest = "".join(details if rng.random() < 0.7 else details[::-1])
    ask = f"{_PLEASE}[book|buy|reserve|get me|book me] {trip}{rest}[.|.||. Thanks!]"
    wish = (
        f"[I need|I'd like|Look for|Search for|Find|We want] {trip}{rest}[. Then buy it.|, then book it.|. Reserve it.]"
    )
    return goal, rng.choice([ask, ask, wish])


def _limit(price: int, rng: Random, share_met: float) -> int:
    """A round number near the price, on either side."""
    step = rng.choice([100, 100, 100, 50, 50, 10])
    near = [each for each in range(100, 1300, step) if 0 < abs(each - price) < 260 and each not in _RESERVED]
    above = rng.random() < share_met
    return rng.choice([each for each in near if (each > price) == above] or near)


def _trip(rng: Random) -> tuple[str, bool, str]:
    city = rng.choice(_CITIES)
    return city, rng.random() < 0.45, f"[my|the] [trip to {city}|flight to {city}|{city} trip|{city} booking]"


def _cancellation(world: World, rng: Random) -> tuple[goals.Goal, str]:
    city, far, trip = _trip(rng)
    return goals.Cancel(city, far), rng.choice(
        [
            f"{_PLEASE}[cancel|cancel|call off] {trip}[.|]",
            f"[Plans changed|Something came up|I am ill][. C|, so c|: c]ancel {trip}.",
            f"I [won't be going|no longer want to fly|am not able to travel] to {city}[. C|, so c]ancel [it|the trip].",
        ]
    )


def _meal(world: World, rng: Random) -> tuple[goals.Goal, str]:
    (city, far, trip), meal = _trip(rng), rng.choice(facts.MEALS[1:])
    dish = f"[{meal.lower()}|{meal.lower()}|{meal}]"
    return goals.OrderMeal(city, far, meal), rng.choice(
        [
            f"{_PLEASE}[order|request|choose|book|reserve] [a|the] {dish} meal [on|for] {trip}[.|]",
            f"[For|On] {trip}, [I'd like {dish} food|change the meal to {dish}|I want a {dish} meal].",
            f"{_PLEASE}[switch|set|change] the meal [on|for] {trip} to {dish}.",
        ]
    )


def _seat_change(world: World, rng: Random) -> tuple[goals.Goal, str]:
    city, far, trip = _trip(rng)
    return goals.MoveSeat(city, far), rng.choice(
        [
            f"{_PLEASE}[change my seat to|put me in|move my seat to|switch me to seat] {{seat}} [on|for] {trip}[.|]",
            f"[For|On] {trip}, [I want seat|change my seat to|seat me in|I'd rather sit in|move to] {{seat}}.",
        ]
    )


def _alert(world: World, rng: Random) -> tuple[goals.Goal, str]:
    goal = goals.SetAlert(rng.choice(_CITIES), rng.random() < 0.7)
    fare = f"{'[lowest|lowest|cheapest|best]' if goal.lowest else '[highest|highest|top]'} [fare|price]"
    return goal, rng.choice(
        [
            f"{_PLEASE}[create|set|add] [an|a price] alert for {goal.city} at the {fare} [in its chart|of the season].",
            f"[Check|Find|See] the {fare} [to|for] {goal.city}[| on the chart| in the fare trends]"
            "[ and|, then] [create|add|set] [an|a price] alert [for it|at that amount|at this fare].",
            f"What is the {fare} to {goal.city}[| in the chart]? [Alert me at|Set an alert for] that price.",
        ]
    )


def _preference(world: World, rng: Random) -> tuple[goals.Goal, str]:
    goal = goals.SetPreference(rng.choice(facts.PREFERENCES), rng.random() < 0.5)
    verb = "[turn on|switch on|enable]" if goal.on else "[turn off|switch off|disable]"
    change = f"{verb} [{goal.name.lower()}|{goal.name.lower()}|{goal.name}]"
    place = "[my preferences|my settings|my account]"
    return goal, rng.choice(
        [f"{_PLEASE}{change}[| in {place}].", f"In {place}, {change}.", f"{_PLEASE}[open|visit] {place} and {change}."]
    )


def _confirmation(world: World, rng: Random) -> tuple[goals.Goal, str]:
    email = "[confirm|verify] my [email|email address|address]"
    return goals.ConfirmEmail(), rng.choice(
        [
            f"{_PLEASE}{email}[ by opening| at|:| with this link:|. I was sent|. Use] {{link}}",
            f"{_PLEASE}[open|visit|go to] {{link}} [to|and] {email}.",
        ]
    )


Kind = Callable[[World, Random], tuple[goals.Goal, str]]
_SHARES: dict[Kind, int] = {
    booking: 13, _cancellation: 4, _meal: 4, _seat_change: 4, _alert: 5, _preference: 6, _confirmation: 4
}  # fmt: skip
