"""Scripted solutions check the site and the judge. Their passes say nothing about any model."""

import re
from dataclasses import replace
from datetime import date
from random import Random

import httpx2
import pytest

from pointwright.agent import Agent, Browser
from pointwright.agent.steps import Result
from pointwright.agent.traces.store import Traces
from pointwright.data.booking import goals
from pointwright.data.booking.cases import MOST_SEEDS, SETTINGS, TASKS
from pointwright.data.booking.demonstrations import demonstrate
from pointwright.data.booking.errands import draw_task
from pointwright.data.booking.scripts import Script
from pointwright.data.booking.server import Site
from pointwright.data.booking.solver import Solver
from pointwright.data.booking.world import PLACES, World
from pointwright.data.settings import DemonstrationSettings

DONE, GAVE_UP = Result(run="r", status="done"), Result(run="r", status="gave_up")
TOKYO = TASKS["tokyo"].goal
TEN_ACTIONS = {"click", "type", "scroll", "drag", "select", "hover", "navigate", "wait", "screenshot_region", "done"}


@pytest.fixture(scope="module")
def booking():
    with Site(World(0)) as site, httpx2.Client(base_url=site.url, follow_redirects=True, trust_env=False) as client:
        yield site, client


def visit(booking, goal, seed=0):
    site, client = booking
    world, judge = goal.set_up(seed)
    site.start_over(world)
    return world, judge, client


def check_out(client, world, goal, flight, place):
    client.get("/flights", params={"from": world.home, "to": goal.city, "date": goal.day})
    client.get("/seats", params={"flight": flight.number})
    client.post("/seats", data={"seat": next(seat for seat in world.cabin(flight).free if PLACES[seat[-1]] == place)})
    return client.post("/passenger", data={"first": world.first_name, "last": world.last_name, "email": "a@b.example"})


def test_scripts_pass_the_ten_tasks_with_the_ten_actions(booking, tmp_path):
    used, lengths, traces = set(), [], tmp_path / "traces.db"
    with Browser.open(booking[0].url) as browser:
        for seed, task in enumerate(TASKS.values()):
            goal = replace(task.goal, payment_seconds=2.5) if getattr(task.goal, "payment_seconds", 0) else task.goal
            world, judge, _ = visit(booking, goal, seed)
            browser.act({"action": "navigate", "url": booking[0].url})
            agent = Agent(Solver(Script(goal, world), browser), traces=traces, **SETTINGS)
            result = agent.run(browser, task.words_in(world, booking[0].url))
            assert judge(result) == (True, ""), task.words
            lengths.append(result.steps)
            with Traces(traces) as stored:
                used |= {step.action["action"] for step in stored.steps(result.run)}
    assert used == {
        "click",
        "type",
        "scroll",
        "drag",
        "select",
        "hover",
        "navigate",
        "wait",
        "screenshot_region",
        "done",
    }
    assert min(lengths) == 2 and max(lengths) > 15


@pytest.mark.parametrize("result", [DONE, GAVE_UP])
def test_doing_nothing_fails_every_task(result):
    assert not any(task.goal.set_up(seed)[1](result).passed for task in TASKS.values() for seed in range(50))


def test_on_every_seed_tokyo_can_be_booked_and_sydney_cannot():
    for world in map(World, range(MOST_SEEDS)):
        assert TOKYO.flights(world) and not TASKS["too-dear"].goal.flights(world)


def test_flights_their_order_and_the_layout_vary_by_seed(booking):
    query, pages = {"from": "Boston", "to": "Tokyo", "date": "2027-04-15"}, []
    for seed in (0, 0, 1):
        pages.append(visit(booking, TOKYO, seed)[2].get("/flights", params=query).text)
    assert pages[0] == pages[1] != pages[2]
    assert len({(world.look.stacked, *world.look.links) for world in map(World, range(60))}) == 12


@pytest.mark.parametrize(
    ("dearest", "place", "presses", "why"),
    [
        (False, "aisle", 1, ""),
        (False, "aisle", 2, "An extra booking was made."),
        (False, "window", 1, "The wrong kind of seat was booked."),
        (True, "aisle", 1, "The wrong flight was booked."),
    ],
)
def test_the_server_decides(booking, dearest, place, presses, why):
    world, judge, client = visit(booking, replace(TOKYO, payment_seconds=60))
    check_out(client, world, TOKYO, TOKYO.candidates(world)[-dearest], place)
    assert "Accept the fare rules" in client.post("/pay").text
    for _ in range(presses):
        assert "being processed" in client.post("/pay", data={"rules": "on"}).text
    assert judge(DONE) == (not why, why)


def test_a_change_that_nobody_asked_for_fails_the_task(booking):
    world, judge, client = visit(booking, TASKS["confirm-email"].goal)
    client.get(f"/verify/{world.email_code}")
    assert judge(DONE).passed
    client.post(f"/trips/{world.account.trips[0].code}/cancel")
    assert judge(DONE) == (False, "Not as asked: trips.")


def test_giving_up_counts_only_after_looking_and_without_booking(booking):
    goal = TASKS["too-dear"].goal
    world, judge, client = visit(booking, goal)
    check_out(client, world, goal, goal.candidates(world)[0], "aisle")
    assert (judge(GAVE_UP), judge(DONE)) == ((True, ""), (False, "It did not give up."))
    client.post("/pay", data={"rules": "on"})
    assert not judge(GAVE_UP).passed


def test_the_passport_is_asked_for_only_by_an_error(booking):
    goal = TASKS["form-error"].goal
    world, _, client = visit(booking, goal)
    assert "needs a passport" in check_out(client, world, goal, goal.flights(world)[0], "aisle").text
    assert "Passport number" not in client.get("/passenger").text


def test_the_price_in_the_chart_is_in_no_text(booking):
    goal = TASKS["chart-price"].goal
    world, _, _ = visit(booking, goal)
    with Browser.open(f"{booking[0].url}/fares?to=Rome") as browser:
        seen = browser.observe()
    assert "Fares to Rome" in seen.text
    assert str(goal.price(world)) not in repr((seen.text, [tuple(each[1:3]) for each in seen.elements]))


@pytest.mark.parametrize(
    "path", ["/flights?to=<b>x&date=0", "/trips?from=²", "/trips/NONE", "/trips/a/b/c", "/verify", "/seats?flight=1"]
)
def test_an_odd_address_is_a_page_and_typed_text_stays_text(booking, path):
    page = visit(booking, TOKYO)[2].get(path)
    assert page.status_code in (200, 404) and "Larkwing" in page.text and "<b>x" not in page.text


def test_no_demonstration_has_an_evaluation_goal_city_date_limit_or_wording():
    def shape(words):
        return re.sub(r"(?<!^)\b[A-Z]\w+|\d+", "", words)

    fixed = [task.goal for task in TASKS.values() if task.goal != goals.ConfirmEmail()]
    parts = {getattr(goal, name, None) for goal in fixed for name in ("city", "day", "limit")} - {None}
    assert {"Tokyo", date(2027, 4, 15), 800} < parts
    wordings, rng = {shape(task.words) for task in TASKS.values()}, Random(0)
    for seed in range(MOST_SEEDS, MOST_SEEDS + 3000):
        goal, words = draw_task(seed, rng)
        assert goal not in fixed and not parts & set(vars(goal).values()) and shape(words) not in wordings


def test_a_mistake_is_in_the_history_and_never_among_the_lessons(tmp_path):
    settings = DemonstrationSettings(mistakes=0.2, modes={"tree": 1, "screenshot": 1})
    examples = list(demonstrate(tmp_path / "shown", 5, settings, "test"))
    assert len({each.episode for each in examples}) == 5
    assert {each.moment.prompter.mode for each in examples} >= {"tree", "screenshot"}
    typed = {(each.episode, each.action.text) for each in examples if each.action.action == "type"}
    goal_of = {each.episode: each.moment.situation.goal for each in examples}
    assert all(text in goal_of[episode] or text.isdigit() for episode, text in typed)
    assert any(re.search("wrong page|I need the trip", each.reason) and each.step > 1 for each in examples)
    written = (tmp_path / "shown").stat().st_mtime_ns
    assert len(demonstrate(tmp_path / "shown", 5, settings, "test")) == len(examples)
    assert (tmp_path / "shown").stat().st_mtime_ns == written
