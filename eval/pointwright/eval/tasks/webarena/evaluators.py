"""A task's `eval`, made into checks before the run, so that what cannot be judged is known in time."""

import html
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal

from PIL.Image import Image
from pydantic import BaseModel, Field

from pointwright import actions
from pointwright.agent import Browser
from pointwright.agent.outcome import Refusal
from pointwright.agent.planners import Planner
from pointwright.agent.steps import Result
from pointwright.agent.urls import origin_of
from pointwright.config import Settings, validate
from pointwright.data.trials import Unjudgeable, Verdict
from pointwright.errors import PointwrightError
from pointwright.eval.tasks.webarena.locators import Unsupported, parse_preparation
from pointwright.eval.tasks.webarena.matching import alternatives, cleaned, comparison, includes, url_rule
from pointwright.eval.tasks.webarena.readings import address_of, read_page, reading_of
from pointwright.eval.tasks.webarena.referee import Referee
from pointwright.eval.tasks.webarena.similarity import similarity
from pointwright.eval.tasks.webarena.sites import Missing, Sites
from pointwright.eval.tasks.webarena.task_files import Task
from pointwright.images import load_image

SECONDS_AFTER_LOADING = 3.0  # The benchmarks give a page this long to draw itself.
_NOT_ACHIEVABLE = "N/A"

_Check = Callable[[Browser, str], str | None]  # From the browser and the answer to what is wrong, if anything is.
_Rule = Callable[[Any], bool]


class _Wanted(Settings):
    """In the order in which `program_html` looks for them."""

    exact_match: str | None = None
    must_include: list[str] | None = None
    must_exclude: list[str] | None = None
    required_values: list[str] | None = None
    one_of: list[str] | None = None
    fuzzy_match: str | list[str] | None = None


class _Content(BaseModel):
    url: str
    locator: str
    required_contents: _Wanted
    prep_actions: list[str] = []


class _Question(BaseModel):
    question: str
    answer: str


class _ImageQuery(BaseModel):
    eval_image_url: str
    eval_image_class: str
    eval_vqa: list[_Question] = []
    eval_fuzzy_image_match: str | None = None
    ssim_threshold: float = 0.8


class _Eval(BaseModel):
    eval_types: list[Literal["string_match", "url_match", "program_html", "page_image_query"]] = Field(min_length=1)
    reference_answers: _Wanted | None = None
    string_note: str | None = None
    reference_url: str | None = None
    url_note: str | None = None
    program_html: list[_Content] | None = None
    page_image_query: list[_ImageQuery] | None = None


class Evaluators:
    def __init__(self, task: Task, sites: Sites, own: Sequence[str], judge: Planner | None) -> None:
        """`own` are the task's sites, the only ones that its pages may write to."""
        self._task, self._sites, self._judge, self._visual = task, sites, judge, task.visual
        self._writable = {origin_of(url) for url in own}
        self._eval = validate(_Eval, task.eval, "The evaluator is not supported")
        self._checks = [check for kind in self._eval.eval_types for check in self._checks_of(kind)]

    def verdict(self, result: Result, browser: Browser) -> Verdict:
        # Any other run's message is ours, and a number in it must not pass for an answer.
        answer = {"done": result.message, "gave_up": _NOT_ACHIEVABLE}.get(result.status, "")
        browser.supervise(lambda sent: origin_of(sent.url) in (self._writable if sent.writes else self._sites.origins))
        _close_dialog(browser, leaving=False)
        fault = next(filter(None, (check(browser, answer) for check in self._checks)), "")
        return Verdict(not fault, fault)

    def _checks_of(self, kind: str) -> list[_Check]:
        given = self._eval
        if kind == "string_match" and given.reference_answers:
            return [self._answer_check(given.reference_answers)]
        if kind == "url_match" and given.reference_url:
            return [self._url_check(given.reference_url)]
        if kind == "program_html" and given.program_html:
            return [self._content_check(content) for content in given.program_html]
        if kind == "page_image_query" and given.page_image_query:
            return [self._image_check(query) for query in given.page_image_query]
        raise Unsupported(f"{kind} has nothing to compare with")

    def _answer_check(self, wanted: _Wanted) -> _Check:
        rules = {kind: self._rule(kind, value, on_page=False) for kind, value in _stated(wanted).items()}

        def check(_: Browser, answer: str) -> str | None:
            failed = next((kind for kind, rule in rules.items() if not rule(cleaned(answer, self._visual))), None)
            return failed and f"The answer {answer!r:.200} fails {failed} {getattr(wanted, failed)!r:.200}."

        return check

    def _url_check(self, reference: str) -> _Check:
        matches = url_rule(reference, self._eval.url_note, self._visual)

        def check(browser: Browser, _: str) -> str | None:
            url = read_page(browser, "address")
            return None if matches(url) else f"The run ended on {url:.200}, not on {reference:.200}."

        return check

    def _content_check(self, content: _Content) -> _Check:
        address, reading = address_of(content.url, self._sites), reading_of(content.locator, self._sites)
        clicks = [parse_preparation(action) for action in content.prep_actions]
        kind, value = next(iter(_stated(content.required_contents).items()))  # The benchmarks ignore any others.
        rule = self._rule(kind, value, on_page=True)

        def check(browser: Browser, _: str) -> str | None:
            _go(browser, address(browser))
            for click in clicks:
                read_page(browser, "locator", click)
            found = reading(browser)
            if found is not None and rule(found if self._visual else html.unescape(str(found))):
                return None
            return f"{content.locator or 'The page':.100} gives {found!r:.200}, which fails {kind} {value!r:.200}."

        return check

    def _image_check(self, query: _ImageQuery) -> _Check:
        if not (query.eval_vqa or query.eval_fuzzy_image_match):
            raise Unsupported("page_image_query has nothing to compare with")
        address = address_of(query.eval_image_url, self._sites)
        questions = [(Referee(self._judge, "page_image_query"), each) for each in query.eval_vqa]
        sources = alternatives(query.eval_fuzzy_image_match) if query.eval_fuzzy_image_match else []
        references = [self._task.picture(source, self._sites) for source in sources]

        def check(browser: Browser, _: str) -> str | None:
            _go(browser, address(browser))
            shown = list(self._pictures(read_page(browser, "images", query.eval_image_class.strip(), otherwise=[])))
            for referee, asked in questions:
                if not any(referee.sees(picture, asked.question, asked.answer) for picture in shown):
                    return f"Of {len(shown)} pictures, none gets {asked.answer!r} to {asked.question!r:.200}."
            scores = (similarity(picture, reference) for reference in references for picture in shown)
            if references and not any(score > query.ssim_threshold for score in scores):
                return f"Of {len(shown)} pictures, none is like the reference."
            return None

        return check

    def _pictures(self, urls: Sequence[str]) -> Iterator[Image]:
        """A broken picture is none. One on a site that was not given leaves the task unjudged."""
        for url in dict.fromkeys(url for url in urls if url.startswith(("http://", "https://"))):
            try:
                encoded = self._sites.fetch(url)
            except Missing:
                continue
            with suppress(PointwrightError):
                yield load_image(encoded)

    def _rule(self, kind: str, value: Any, *, on_page: bool) -> _Rule:
        visual = self._visual

        def has(found: object, wanted: str) -> bool:
            # WebArena takes only a lone character in an answer for a word.
            by_word = visual or (not on_page and len(value) == 1 and len(cleaned(wanted, visual)) == 1)
            return includes(str(found), wanted, visual=visual, by_word=by_word)

        match kind:
            case "exact_match":
                return lambda found: cleaned(str(found), visual) == cleaned(value, visual)
            case "must_include":
                return lambda found: all(any(has(found, one) for one in alternatives(each)) for each in value)
            case "must_exclude":
                return lambda found: not any(has(found, each) for each in value)
            case "one_of":
                return lambda found: any(cleaned(each, visual) in str(found).lower() for each in value)
            case "required_values":
                conditions = [[comparison(one) for one in alternatives(each)] for each in value]
                return lambda found: all(any(holds(found) for holds in either) for either in conditions)
        return self._fuzzy_rule(value)

    def _fuzzy_rule(self, value: str | list[str]) -> _Rule:
        referee, intent = Referee(self._judge, "fuzzy_match"), self._task.intent
        if value == _NOT_ACHIEVABLE:
            reason = self._eval.string_note or ""
            return lambda found: found == _NOT_ACHIEVABLE.lower() or referee.gives_the_reason(intent, reason, found)
        references = alternatives(value) if isinstance(value, str) else value  # VisualWebArena asks for each one.
        return lambda found: all(referee.means_the_same(intent, reference, str(found)) for reference in references)


def _stated(wanted: _Wanted) -> Mapping[str, Any]:
    if stated := {kind: value for kind, value in wanted if value not in (None, [])}:
        return stated
    raise Unsupported("a check has nothing to compare with")


def _go(browser: Browser, url: str | None) -> None:
    """In the agent's own tab, as in the benchmarks, so a later `last` is this page."""
    if url is None:
        return
    outcome = browser.deliver(browser.aim(actions.Navigate(action="navigate", url=url)))
    # A page that is not found is judged like any other, since making it can be the task.
    if outcome.delivery != "delivered" or any(request.startswith("GET ") for request in outcome.blocked):
        raise Unjudgeable(f"{url:.200} did not open for the check. {outcome.message}")
    _close_dialog(browser, leaving=True)
    time.sleep(SECONDS_AFTER_LOADING)


def _close_dialog(browser: Browser, *, leaving: bool) -> None:
    """An open dialog keeps a page from answering. Only the question whether to leave is ever accepted."""
    with suppress(Refusal):  # None is open.
        answer = browser.aim(actions.AnswerDialog(action="dialog", accept=False))
        if leaving and (dialog := browser.observe().dialog) and dialog.kind == "beforeunload":
            answer = browser.aim(actions.AnswerDialog(action="dialog", accept=True))
        browser.deliver(answer)
