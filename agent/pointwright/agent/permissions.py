"""Decides what a model may do. The guard rests on the request that an action causes, whatever its button says."""

import re
from collections.abc import Collection
from urllib.parse import unquote, urlsplit

from pointwright import actions
from pointwright.agent.aliases import NO_ALIASES, Aliases
from pointwright.agent.outcome import Refusal
from pointwright.agent.person import YES, Person
from pointwright.agent.requests import DESTROYS, plain_words
from pointwright.agent.rules import Approvals, Deed, Rule, Rules, Ruling
from pointwright.agent.secrets import Secrets
from pointwright.agent.surface import Aim, Request
from pointwright.agent.urls import origin_of

# A second line only, for applications that keep their data in the browser.
_COMMITS = re.compile(
    r"\b(?:pay|buy|purchase|place order|send|transfer|publish|(?:be)?zahlen|kaufen|bestellen|(?:ab)?senden"
    r"|payer|acheter|commander|envoyer|pagar|comprar|enviar|paga|acquista|invia|оплатить|купить|отправить)\b"
    r"|支付|购买|发送|購入|送信|支払"
)
_LONGEST_COMMAND = 5  # Words. A longer name is a headline that happens to hold one.
_PRESSED_ROLES = ("button", "link", "menuitem", "dialog")


class Permissions:
    def __init__(
        self, rules: Rules, home: Collection[str], person: Person, approvals: Approvals, secrets: Secrets,
        aliases: Aliases = NO_ALIASES,
    ) -> None:  # fmt: skip
        self._rules, self._home, self._person, self._approvals = rules, home, person, approvals
        self._secrets, self._aliases = secrets, aliases
        self._aim: Aim | None = None  # Requests count as caused by the last action.
        self._writes_approved = False
        self._opening: str | None = None
        self._refused: set[Deed] = set()

    def permit(self, aim: Aim, doubt: str | None = None) -> None:
        """Raises `Refusal`. A `doubt` needs a person's yes whatever the rules allow."""
        action = aim.action
        # A dialog finishes what the step before it began.
        goes_on = isinstance(action, actions.AnswerDialog) and self._writes_approved
        deed, commits = Deed(action.action, aim.origin, _names(aim)), aim.may_write or (_commits(aim) and not goes_on)
        opens = isinstance(action, actions.Navigate)
        if opens and aim.origin.lower().startswith("javascript:"):
            raise Refusal("DENIED", "An address cannot be a script.")
        ruling = self._for_opening(deed) if opens else self._ruling(deed) or "allow"
        if commits and ruling != "deny":
            write = deed._replace(action="write")
            ruling = self._ruling(write) or ("allow" if ruling == "allow" and self._may_write(write, deed) else "ask")
        what = f"{action.action} {aim.target}".strip() + f" on {aim.origin}"
        if ruling == "deny":
            raise Refusal("DENIED", f"It is not permitted to {what}.")
        if doubt and self._person.approve(f"{doubt} Really {what} again?") not in YES:
            raise Refusal("DENIED", f"{doubt} It is not repeated. See what it did first.")
        if ruling == "ask" and not self._ask(deed, f"May the agent {what}?"):
            raise Refusal("DENIED", f"To {what} needs approval, which was not given.")
        approves = (commits or goes_on) and not isinstance(action, actions.Tool)  # A tool is no part of the page.
        self._aim, self._writes_approved, self._refused = aim, approves, set()
        self._opening = aim.origin if opens else None

    def forget_last_action(self) -> None:
        """After somebody else has acted, a request is no longer its doing."""
        self._aim, self._writes_approved, self._opening = None, False, None

    def passes(self, request: Request) -> bool:
        aim, origin = self._aim, origin_of(request.url)
        line = self._secrets.hide(f"{request.method} {unquote(urlsplit(request.url).path) or '/'}")
        shown, cause = (
            self._secrets.hide(str(request)),
            f" after {aim.action.action} {aim.target}".rstrip() if aim else "",
        )
        if request.leaves:
            deed = Deed("navigate", origin, request=line)
            ruling = self._for_opening(deed)
            if ruling == "deny" or (
                ruling == "ask"
                and origin != self._opening
                and not self._ask(deed, f"May the page open {shown}{cause}?")
            ):
                return False
        if not request.writes:
            return True
        deed = Deed("write", origin, _names(aim) if aim else (), line)
        acted = Deed(aim.action.action, origin, deed.names) if aim else None
        approved = self._writes_approved and (origin in self._home or (aim is not None and origin == aim.origin))
        ruling = self._ruling(deed) or ("allow" if approved or self._may_write(deed, acted) else "ask")
        if ruling != "ask":
            return ruling == "allow"
        if request.beacon and origin not in self._home:  # Statistics for a third party are not worth a question.
            return False
        return self._ask(deed, f"May the page send {shown}{cause}?")

    def _ruling(self, deed: Deed) -> Ruling | None:
        def binds(rule: Rule) -> bool:
            # A rule against the `navigate` action alone does not stop a link.
            is_load = deed.action == "navigate" and deed.request is not None
            return rule.matches(deed, self._aliases) and bool(rule.origin or rule.request or not is_load)

        return "deny" if any(map(binds, self._rules.deny)) else "ask" if any(map(binds, self._rules.ask)) else None

    def _for_opening(self, deed: Deed) -> Ruling:
        on_web = deed.origin.startswith(("http://", "https://"))

        def opens(rule: Rule) -> bool:
            # "*" is the whole web, and never a local file.
            return rule.origin is not None and (on_web or rule.origin[0] != "*") and rule.matches(deed, self._aliases)

        if deed.origin in self._home or deed.origin == "about:blank" or any(map(opens, self._rules.allow)):
            return self._ruling(deed) or "allow"
        return "ask" if self._ruling(deed) == "ask" and any(map(opens, self._rules.ask)) else "deny"

    def _may_write(self, write: Deed, acted: Deed | None) -> bool:
        """Allowing an origin or an action lets the agent go there and do that, not pay."""
        return any(
            rule.matches(deed, self._aliases)
            and (rule.element or rule.request or rule.action == "write")
            and (rule.origin or deed.origin in self._home)
            for rule in self._rules.allow
            for deed in filter(None, [write, acted])
        )

    def _ask(self, deed: Deed, question: str) -> bool:
        if deed in self._approvals:
            return True
        verdict = "no" if deed in self._refused else self._person.approve(question)  # A page may try again and again.
        if verdict == "always":
            self._approvals.add(deed)
        if verdict not in YES and deed.request:
            self._refused.add(deed)
        return verdict in YES


def _names(aim: Aim) -> tuple[str, ...]:
    if aim.may_write and isinstance(aim.action, actions.Press) and not aim.action.activates:
        return ()  # A shortcut does the same whichever element has the focus.
    return tuple(name for control in aim.controls for name in (control.name, *control.other_names) if name)


def _commits(aim: Aim) -> bool:
    action = aim.action
    presses = isinstance(action, actions.Press) and action.activates
    if not presses and not isinstance(action, actions.Click | actions.Download | actions.Upload | actions.AnswerDialog):
        return False
    names = [
        words
        for control in aim.controls
        for words in map(plain_words, (control.name, *control.other_names))
        if control.role in _PRESSED_ROLES and (control.role == "dialog" or len(words.split()) <= _LONGEST_COMMAND)
    ]
    return any(DESTROYS.search(words) or _COMMITS.search(words) for words in names)
