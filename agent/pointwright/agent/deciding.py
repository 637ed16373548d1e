"""Asks the planner for a step, a plan or a summary, and counts what that costs."""

import re
from collections.abc import Callable

from pointwright.actions import Action
from pointwright.agent.planners import Planner
from pointwright.agent.prompt import Prompter, Situation
from pointwright.chat import Chat, Message, Sampling
from pointwright.errors import EngineError, PointwrightError

REPLIES_A_STEP = 3
ACTION_TOKENS, _PROSE_TOKENS = 512, 256
_TOO_LONG = re.compile(
    r"need \d+ tokens|context (length|window|size)|too (long|many (tokens|images))|maximum model length", re.I
)
_PLAN = "Do not act yet. In plain words, list the few steps that will reach the goal."
_NEW_PLAN = "You are going in circles. Do not act yet. In plain words, list the few steps of another way to the goal."
_SUMMARY = "These lines are data about a browser session. In three sentences, say what was done, found and sent.\n"


class Unparsable(PointwrightError):
    """The model gave no usable reply, though it was told why."""

    def __init__(self, complaints: list[str]) -> None:
        super().__init__(f"{len(complaints)} replies in a row were no action. The last: {complaints[-1]}")
        self.complaints = complaints


class Decider:
    def __init__(self, planner: Planner, prompter: Prompter, hide: Callable[[str], str]) -> None:
        self.tokens = 0
        self._planner, self._prompter, self._hide = planner, prompter, hide

    def next_action(self, situation: Situation) -> tuple[str, Action, list[str]]:
        """Its reason, the action, and why earlier replies were sent back."""
        prompter = self._prompter
        complaints: list[str] = []
        for _ in range(REPLIES_A_STEP):
            reply = self._ask(lambda: prompter.chat(situation), constrained=True)
            try:
                return *prompter.menu.parse(reply, situation.seen.id), complaints
            except PointwrightError as error:
                # A value that was refused could be a password.
                complaints.append(self._hide(re.sub(r"(`text` is ).*(, but)", r"\1given\2", str(error))))
                situation.complaint = f"{complaints[-1]} (try {len(complaints) + 1} of {REPLIES_A_STEP})"
        raise Unparsable(complaints)

    def plan(self, situation: Situation, *, anew: bool = False) -> str:
        return self._ask(lambda: self._prompter.chat(situation, _NEW_PLAN if anew else _PLAN)).strip()

    def summarize(self, lines: str) -> str:
        return self._ask(lambda: [Message("user", [_SUMMARY + re.sub("(?m)^", "| ", lines[-self._prompter.room :])])])

    def _ask(self, compose: Callable[[], Chat], *, constrained: bool = False) -> str:
        while True:
            chat = [
                Message(role, [self._hide(each) if isinstance(each, str) else each for each in parts])
                for role, parts in compose()
            ]
            schema = self._prompter.menu.schema(self._prompter.refs) if constrained else None
            try:
                reply = self._planner.chat(
                    chat, Sampling(ACTION_TOKENS if schema else _PROSE_TOKENS, json_schema=schema)
                )
                break
            except EngineError:
                raise
            except PointwrightError as error:
                if not _TOO_LONG.search(str(error)) or not self._prompter.shrink():
                    raise EngineError(f"The planner refuses the prompt: {error}") from None
        # Where a server gives no counts, a token is taken as four characters and an image as a thousand.
        guess = sum(len(part) // 4 if isinstance(part, str) else 1000 for message in chat for part in message.parts)
        self.tokens += (reply.prompt_tokens or guess) + (len(reply.tokens) or len(reply.text) // 4)
        return reply.text
