"""The check of a user's task. It is data, which is read against the page and the server, and never runs."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, Self
from urllib.parse import unquote, urljoin, urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from pointwright.actions import parse_action
from pointwright.agent import Browser, Refusal
from pointwright.agent.aliases import plain
from pointwright.agent.observation import Control, Observation
from pointwright.agent.steps import Result
from pointwright.config import Settings
from pointwright.data.trials import Unjudgeable

_STATUS = """() => performance.getEntriesByType("navigation")[0]?.responseStatus
  || (location.protocol === "chrome-error:" ? null : 0)"""
_TEXT = '() => document.body?.innerText ?? ""'
_SOURCE = '() => /json/.test(document.contentType) ? document.querySelector("pre")?.textContent : null'
_SPACED = r"[^\W\u0e00-\u0eff\u3040-\u9fff]"  # A letter or digit of a script that puts spaces between words.
_NOT_PART_OF_A_NUMBER = r"(?<!\d[.,])(?<!(?<!\w)[-−])"
_TICKS = {"true": "checked", "yes": "checked", "false": "unchecked", "no": "unchecked"}
_TICKED_ROLES = ("checkbox", "radio", "switch")


def _not_blank(words: str) -> str:
    if not plain(words):
        raise ValueError("a blank text would match anything. Write the words to look for")
    return words


_Text = Annotated[str, Field(max_length=1000), AfterValidator(_not_blank)]
_Texts = Annotated[tuple[_Text, ...], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)]


class _Words(Settings):
    text: _Texts = ()
    no_text: _Texts = ()

    def faults_in(self, text: str, place: str) -> Iterator[str]:
        """In doubt it fails: what is wanted must be whole words, and what is not may be part of one."""
        whole = plain.__wrapped__(text)
        yield from (f'{place} does not hold "{words}".' for words in self.text if not has_words(whole, words))
        yield from (f'{place} holds "{words}".' for words in self.no_text if plain(words) in whole)


class Fetch(_Words):
    url: _Text

    @field_validator("url")
    @classmethod
    def _is_on_the_web(cls, url: str) -> str:
        if urlsplit(url).scheme not in ("", "http", "https"):
            raise ValueError("it must be a path, such as /api/orders, or start with http:// or https://")
        return url

    def faults(self, browser: Browser) -> Iterator[str]:
        status = visit(browser, url := urljoin(browser.start_url, self.url))
        if status is None or status >= 500 or status in (401, 403):
            raise Unjudgeable(f"{self.url} {_answers(status)}, so the check cannot be made.")
        if status >= 400:
            yield f"{self.url} {_answers(status)}."
            return
        seen = browser.observe()
        if not self.text and _path_of(browser.secrets.restore(seen.url)) != _path_of(url):
            # A sign-in page, for one, lacks whatever `no_text` names.
            raise Unjudgeable(f"{self.url} leads to {seen.url}. Give the check that address, or a `text` as well.")
        yield from self.faults_in(_spellings_of_json(browser.evaluate(_SOURCE)) or _whole_text(browser, seen), self.url)


class Check(_Words):
    url: _Text | None = None
    fields: dict[_Text, str] = {}  # noqa: RUF012
    fetch: Annotated[
        tuple[Fetch, ...], BeforeValidator(lambda given: [given] if isinstance(given, dict) else given)
    ] = ()
    answer: _Texts = ()
    gives_up: bool = False

    @model_validator(mode="after")
    def _asks_something(self) -> Self:
        if not (self._reads_the_page or self.fetch or self.reads_the_end):
            raise ValueError(f"the check is empty. Give it one of: {', '.join(type(self).model_fields)}")
        return self

    @property
    def reads_the_end(self) -> bool:
        """Whether it matters how the model ended the run."""
        return bool(self.answer or self.gives_up)

    @property
    def _reads_the_page(self) -> bool:
        return bool(self.text or self.no_text or self.url or self.fields)

    def faults_of_end(self, result: Result) -> Iterator[str]:
        if self.gives_up and result.status != "gave_up":
            yield "The goal should have been given up."
        elif self.answer and not (self.gives_up or result.ok):
            yield "There is no answer."
        else:
            yield from _Words(text=self.answer).faults_in(result.message, f'The answer "{result.message[:200]}"')

    def faults_of_page(self, browser: Browser) -> Iterator[str]:
        if not self._reads_the_page:
            return
        seen = browser.observe()
        if seen.dialog:
            yield "A dialog is still open."
            return
        status = None if seen.url == "about:blank" else status_of(browser)
        if status is None or status >= (400 if self.no_text else 500):  # It would lack whatever `no_text` names.
            yield f"The last page {_answers(status)}."
            return
        yield from self.faults_in(_whole_text(browser, seen), "The page")
        address = browser.secrets.restore(seen.url)
        if self.url and "=" not in self.url and "?" not in self.url:  # Or /login?next=/settings would be /settings.
            address = re.sub(r"\?[^#]*", "", address)
        if self.url and not has_words(plain(f"{address} {unquote(address)}"), self.url):
            yield f'The address is {seen.url}, which does not hold "{self.url}".'
        for name, wanted in self.fields.items():
            yield from _faults_of_field(seen, name, browser.secrets.hide(wanted))

    def faults_of_server(self, browser: Browser) -> Iterator[str]:
        """It leaves the page."""
        for fetch in self.fetch:
            yield from fetch.faults(browser)


def has_words(whole: str, words: str) -> bool:
    """`whole` is plain text. 42 is not in 142, -42, 42.5 or 1,42, nor "saved" in "unsaved"."""
    words = plain(words)
    before = rf"(?<!{_SPACED})" * bool(re.match(_SPACED, words[0])) + _NOT_PART_OF_A_NUMBER * words[0].isdigit()
    after = rf"(?!{_SPACED})" * bool(re.match(_SPACED, words[-1])) + r"(?![.,]\d)" * words[-1].isdigit()
    return re.search(before + re.escape(words) + after, whole) is not None


def status_of(browser: Browser) -> int | None:
    """Of the page that is open. None if its server gave no answer."""
    status: int | None = browser.evaluate(_STATUS)
    return status


def is_down(status: int | None) -> bool:
    return status is None or status >= 500


def visit(browser: Browser, url: str) -> int | None:
    """Opens it with the run's cookies and storage, and returns its status. A new tab is never asked to stay."""

    def do(**action: object) -> bool:
        with suppress(Refusal):
            return browser.deliver(browser.aim(parse_action(action))).delivery == "delivered"
        return False

    # The agent's page is still live, and may try again to send what was held back.
    browser.supervise(lambda request: not request.writes or (request.leaves and request.method == "GET"))
    do(action="dialog", accept=False)
    if not do(action="tab", do="new"):
        return None
    do(action="navigate", url=url)
    return None if browser.observe().url == "about:blank" else status_of(browser)


def _path_of(url: str) -> str:
    return unquote(urlsplit(url).path).rstrip("/")


def _answers(status: int | None) -> str:
    return "gives no page" if status is None else f"answers with status {status}"


def _whole_text(browser: Browser, seen: Observation) -> str:
    """An observation covers frames and shadow roots, but leaves out the far parts of a long page."""
    text = browser.secrets.restore(seen.text)
    return f"{text}\n{browser.evaluate(_TEXT)}" if seen.partial else text


def _spellings_of_json(source: str | None) -> str | None:
    """Servers differ in their spaces and escapes."""
    with suppress(ValueError, RecursionError):
        value, spacings = json.loads(source or ""), [(", ", ": "), (",", ":")]
        return "\n".join([source or "", *(json.dumps(value, ensure_ascii=False, separators=each) for each in spacings)])
    return source


def _faults_of_field(seen: Observation, name: str, wanted: str) -> Iterator[str]:
    values = [value for each in seen.find_all(name=name) if (value := _value_of(each)) is not None]
    if len(values) > 1 or (not values and seen.partial):
        raise Unjudgeable(f'The check cannot tell which field is "{name}" on this page. Check it in another way.')
    if not values:
        yield f'The page has no field "{name}".'
    elif plain(values[0]) not in (plain(wanted), _TICKS.get(plain(wanted))):
        yield f'The field "{name}" is "{values[0][:200]}", not "{wanted}".'


def _value_of(control: Control) -> str | None:
    if control.role in _TICKED_ROLES:
        return "checked" if "checked" in control.states else "unchecked"
    return control.value
