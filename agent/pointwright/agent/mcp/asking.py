"""Runs a tool's work on one thread, and takes its questions to the client's user.

In the older protocol a server asks while the call is open. In the newer one it ends the call with the question, and
the client calls again with the answer. The work waits through either.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from secrets import token_urlsafe
from typing import Any, NamedTuple

import mcp_types as types
from mcp import MCPError
from mcp.server import ServerRequestContext

from pointwright.agent.mcp.tools import forgotten
from pointwright.agent.person import Verdict

_SECONDS_FOR_AN_ANSWER, _SECONDS_BETWEEN_SIGNS = 300, 5
_FORM: dict[str, Any] = {
    "type": "object",
    "properties": {"always": {"type": "boolean", "title": "Allow this from now on", "default": False}},
}
Work = Callable[[Callable[[], bool]], types.CallToolResult]  # It is given a way to tell that nobody waits any more.


class _Question(NamedTuple):
    words: str
    answer: "asyncio.Future[Verdict]"


class _Call:
    def __init__(self) -> None:
        self.events = asyncio.Queue[_Question | types.CallToolResult | BaseException]()
        self.over = asyncio.get_running_loop().create_future()
        self.signs = count(1)

    def abandon(self) -> None:
        if not self.over.done():
            self.over.set_result(None)

    async def ask(self, words: str) -> Verdict:
        question = _Question(words, asyncio.get_running_loop().create_future())
        self.events.put_nowait(question)
        await asyncio.wait([question.answer, self.over], timeout=_SECONDS_FOR_AN_ANSWER, return_when="FIRST_COMPLETED")
        return question.answer.result() if question.answer.done() else "no"


class Desk:
    """It is also the `Person` of the session."""

    def __init__(self) -> None:
        self.worker = ThreadPoolExecutor(1)
        self._running: _Call | None = None
        self._waiting: dict[str, tuple[_Call, _Question]] = {}

    def approve(self, question: str) -> Verdict:
        """Between calls, as when a page's timer sends something, there is nobody to ask."""
        call = self._running
        if call is None or call.over.done():
            return "no"
        return asyncio.run_coroutine_threadsafe(call.ask(question), call.over.get_loop()).result()

    def take_over(self, reason: str) -> str | None:
        return None

    def abandon_questions(self) -> None:
        while self._waiting:
            self._waiting.popitem()[1][0].abandon()

    async def serve(
        self, context: ServerRequestContext[Any], params: types.CallToolRequestParams, work: Work
    ) -> types.CallToolResult | types.InputRequiredResult:
        if params.request_state is None:
            self.abandon_questions()  # Their clients have moved on, and they hold the one thread.
            call = _Call()
            self.worker.submit(self._work, call, work)
        elif params.request_state in self._waiting:
            call, question = self._waiting.pop(params.request_state)
            question.answer.set_result(_verdict((params.input_responses or {}).get("approval")))
        else:
            return forgotten()
        try:
            return await self._follow(context, call)
        except BaseException:
            call.abandon()
            raise

    def _work(self, call: _Call, work: Work) -> None:
        if call.over.done():
            return
        self._running = call
        result: types.CallToolResult | BaseException
        try:
            result = work(call.over.done)
        except Exception as error:
            result = error
        self._running = None
        with suppress(RuntimeError):  # The server has stopped.
            call.over.get_loop().call_soon_threadsafe(call.events.put_nowait, result)

    async def _follow(
        self, context: ServerRequestContext[Any], call: _Call
    ) -> types.CallToolResult | types.InputRequiredResult:
        session = context.session
        takes = session.client_capabilities and session.client_capabilities.elicitation
        while True:
            try:
                event = await asyncio.wait_for(call.events.get(), _SECONDS_BETWEEN_SIGNS)
            except TimeoutError:
                await session.report_progress(next(call.signs))
                continue
            if isinstance(event, BaseException):
                raise event
            if not isinstance(event, _Question):
                call.abandon()
                return event
            if not takes or (takes.url and not takes.form):
                event.answer.set_result("no")
            elif session.can_send_request:
                reply = None
                with suppress(MCPError, TimeoutError):
                    async with asyncio.timeout(_SECONDS_FOR_AN_ANSWER):
                        reply = await session.elicit_form(event.words, _FORM, context.request_id)
                if reply is None:
                    call.abandon()
                event.answer.set_result(_verdict(reply))
            else:
                self._waiting[state := token_urlsafe()] = call, event
                asked = types.ElicitRequest(
                    params=types.ElicitRequestFormParams(message=event.words, requested_schema=_FORM)
                )
                return types.InputRequiredResult(input_requests={"approval": asked}, request_state=state)


def _verdict(reply: object) -> Verdict:
    if not isinstance(reply, types.ElicitResult) or reply.action != "accept":
        return "no"
    return "always" if (reply.content or {}).get("always") is True else "yes"
