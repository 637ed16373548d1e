"""Takes a recorded flow's steps again with no model, and stops where the page differs."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from pointwright import actions
from pointwright.agent.hands import Hands
from pointwright.agent.hooks import objection_of
from pointwright.agent.memory import line_of
from pointwright.agent.outcome import Refusal, SurfaceLost
from pointwright.agent.person import Nobody, Person, printable
from pointwright.agent.secrets import PLACEHOLDER
from pointwright.agent.steps import Result, Status, Step
from pointwright.agent.surface import Aim, Surface
from pointwright.agent.task import Task
from pointwright.agent.traces.addresses import Addresses
from pointwright.agent.traces.flow import Flow, action_of, with_action
from pointwright.agent.traces.ledger import Claim
from pointwright.agent.traces.matching import Matcher, OutOfView, check_aim, difference
from pointwright.agent.traces.precedent import TAKEN, Precedent
from pointwright.agent.traces.store import Header, Traces
from pointwright.agent.urls import any_url
from pointwright.config import validate
from pointwright.errors import PointwrightError
from pointwright.geometry import Size
from pointwright.progress import say

SECONDS_OF_PATIENCE = 3.0  # The recorded page also had the time in which a model thought.
_SECONDS_BETWEEN_LOOKS = 0.1


def replay(
    run: str,
    task: Task | None = None,
    *,
    surface: Surface | None = None,
    traces: str | Path | None = None,
    person: Person | None = None,
    **settings: Any,
) -> Result:
    """`settings` are a task file's keys, such as `url` and `scale`. Without a `surface`, it opens the recorded one."""
    with Traces(traces, create=False) as store:
        flow = Flow.load(store, run)
        task = task_for(flow, task, settings, opens=surface is None)
        if surface:
            return Replay(flow.with_secrets(surface.secrets.names()), surface, task, store, person).run()
        flow = flow.with_secrets(task.secrets)
        with task.open_surface() as opened:
            return Replay(flow, opened, task, store, person).run()


def task_for(flow: Flow, task: Task | None, settings: dict[str, Any], *, opens: bool = True) -> Task:
    """What is not given is as it was recorded."""
    task = validate(Task, (task.model_dump(exclude_unset=True) if task else {}) | settings, "A replay")
    header = flow.run.header
    if then := header.desktop:
        chosen = {"app": task.app or then["app"], "input": task.input or then["input"]}
        if (then["private_display"] or task.private_display) and not task.app and opens:
            # A trace's words are never run as a command, and a running namesake is somebody's own work.
            raise PointwrightError("It was recorded on a private display. Give a --task file with its `app` command.")
        return task.model_copy(update=chosen)
    if not task.url and PLACEHOLDER.search(header.url):
        raise PointwrightError("The recorded address held a secret, and was not stored. Give it with --url.")
    recorded = header.model_dump(include={"scale", "theme", "language"}) | {"viewport": Size(*header.viewport)}
    screen = {name: value for name, value in recorded.items() if getattr(task, name) is None}
    return task.model_copy(update=screen | {"url": any_url(task.url or header.url)})


class Replay:
    def __init__(
        self,
        flow: Flow,
        surface: Surface,
        task: Task,
        traces: Traces,
        person: Person | None,
        claim: Claim | None = None,
    ) -> None:
        self._flow, self._surface, self._task, self._traces, self._claim = flow, surface, task, traces, claim
        self._seen = seen = surface.observe()
        recorded, self._hooks = flow.run.header, task.commands.hooks()
        self._addresses = Addresses([(recorded.url, surface.start_url), (flow.landing, seen.url)])
        self._matcher = Matcher(recorded.scale, partial(traces.screenshot, flow.run.id))
        self._permissions = Precedent(
            flow, self._addresses, task, person or Nobody(), surface.secrets, seen.aliases,
            lambda: claim is None or claim.take(self._id),
        )  # fmt: skip
        settings = task.model_dump(mode="json", include={"permissions", "check"}, exclude_defaults=True)
        screen = {"url": surface.start_url, **surface.look}
        self._header = Header.of(recorded.goal, seen, None, settings, replays=flow.run.id, **screen)
        self._id: str = traces.begin(self._header.without(surface.secrets))
        self._hands = Hands(surface, self._permissions, traces, self._id, self._hooks, None)
        self._started, self._steps = time.monotonic(), 0
        self._checked: bool | None = None

    def run(self) -> Result:
        try:
            return self._end(*self._work())
        except SurfaceLost as error:
            return self._end("crashed", str(error))
        except BaseException as error:
            self._end("interrupted", str(error))
            raise

    def _work(self) -> tuple[Status, str]:
        flow = self._flow
        for recorded in flow.steps:
            self._permissions.commits = self._claim is not None and recorded.number in self._claim.steps
            writes = self._hands.writes
            step = self._take(recorded)
            assert step.outcome
            if self._claim and self._claim.lost:
                return "declined", TAKEN
            was_permitted = "deliver" in step.seconds
            if self._claim and self._permissions.commits and was_permitted and step.outcome.retry == "safe":
                self._claim.take_back()
            differs = difference(recorded, step) or self._missing_write(recorded, writes)
            if not differs and recorded is flow.steps[-1] and recorded.led_to:
                refusal = self._patiently(partial(self._check_address, recorded.led_to))
                differs = refusal.reason if refusal else None
            if differs:
                status: Status = "crashed" if step.outcome.code == "CRASHED" else "differs"
                return status, f"Step {recorded.number} of the recording ({action_of(recorded)['action']}): {differs}"
        if flow.stop:
            return "needs_person", f"{flow.stop} The steps before it were replayed."
        objection = self._hooks.before_stop and self._hooks.before_stop(step)
        if not objection and self._task.check:
            objection = objection_of(self._task.check)(step)
            self._checked = not objection
        if objection:
            return "differs", f"Every step was replayed, and the check says: {objection}"
        ended = flow.run.result.status
        return "done", "Every step was replayed." + f" The recording itself ended as {ended}." * (ended != "done")

    def _take(self, recorded: Step) -> Step:
        if action_of(recorded)["action"] == "navigate":
            recorded = with_action(recorded, "url", lambda url: self._addresses.now(url)[0] if ":" in url else url)
        refusal = self._patiently(partial(self._match, recorded))
        if isinstance(refusal, OutOfView):
            hover = actions.Hover(action="hover", ref=refusal.ref)
            self._act(hover, f"To bring the target of step {recorded.number} into view.", None)
        reason = f"Step {recorded.number} of the recording. {recorded.reason}".strip()
        return self._act(actions.parse_action(recorded.action), reason, partial(self._aim, recorded))

    def _act(self, action: actions.Action, reason: str, find: Callable[[], Aim] | None) -> Step:
        self._steps += 1
        step = Step(number=self._steps, by="replay", reason=reason)
        self._seen = self._hands.act(step, action, self._seen, find)
        say(printable(line_of(step)))
        return step

    def _match(self, recorded: Step) -> actions.Action:
        self._check_address(recorded.url)
        return self._matcher.action(recorded, self._seen)

    def _aim(self, recorded: Step) -> Aim:
        aim = self._surface.aim(self._match(recorded))
        check_aim(recorded, aim, self._seen)
        return aim

    def _check_address(self, recorded: str) -> None:
        if not self._addresses.agree(recorded, self._seen.url):
            wanted = self._addresses.now(recorded)[0]
            raise Refusal("NOT_FOUND", f"The page is at {self._seen.url}, and should be at {wanted}.")

    def _missing_write(self, recorded: Step, before: int) -> str | None:
        """A form that refuses a value looks much like one that takes it."""

        def check() -> None:
            if recorded.outcome and recorded.wrote and self._hands.writes == before:
                writes = ", ".join(recorded.outcome.writes[-3:])
                raise Refusal("NOT_FOUND", f"It was delivered and sent nothing, where the recording sent {writes}.")

        refusal = self._patiently(check)
        return refusal.reason if refusal else None

    def _patiently(self, check: Callable[[], object]) -> Refusal | None:
        """Looks again for as long as `check` refuses. A page that is as recorded costs no wait."""
        deadline = time.monotonic() + SECONDS_OF_PATIENCE
        while True:
            try:
                check()
            except Refusal as refusal:
                if isinstance(refusal, OutOfView) or time.monotonic() > deadline:
                    return refusal
            else:
                return None
            time.sleep(_SECONDS_BETWEEN_LOOKS)
            self._seen = self._surface.observe()

    def _end(self, status: Status, message: str) -> Result:
        secrets, seconds = self._surface.secrets, round(time.monotonic() - self._started, 1)
        message = secrets.hide(message.strip())
        result = Result(
            run=self._id, status=status, message=message, checked=self._checked, steps=self._steps, seconds=seconds
        )
        self._traces.end(self._header.without(secrets), result, self._seen.png)
        return result
