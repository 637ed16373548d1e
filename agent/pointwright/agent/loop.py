"""The agent: observe, decide, act, verify."""

import time
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn

from PIL.Image import Image

from pointwright import actions
from pointwright.agent.briefing import home_of, menu_for, notes_for, permissions_for, standing_instructions
from pointwright.agent.deciding import Decider, Unparsable
from pointwright.agent.doubts import Doubts
from pointwright.agent.hands import Hands, timed
from pointwright.agent.hooks import Hooks, objection_of
from pointwright.agent.memory import line_of, make_memory
from pointwright.agent.moment import Moment
from pointwright.agent.observation import Observation
from pointwright.agent.outcome import Refusal, SurfaceLost
from pointwright.agent.person import YES, Nobody, Person, printable
from pointwright.agent.planners import Planner
from pointwright.agent.prompt import Prompter, Situation
from pointwright.agent.settings import AgentSettings, check_goal
from pointwright.agent.skills import Skills
from pointwright.agent.steps import Result, Status, Step
from pointwright.agent.surface import Surface
from pointwright.agent.traces.store import Header, Traces
from pointwright.agent.urls import origin_of
from pointwright.agent.verifying import Progress
from pointwright.agent.vision import enlarge, read_text
from pointwright.config import validate
from pointwright.errors import EngineError, PointwrightError
from pointwright.geometry import Box
from pointwright.grounding import Grounder
from pointwright.progress import say


class Agent:
    def __init__(
        self,
        grounder: Grounder | None = None,
        *,
        planner: Planner | None = None,
        person: Person | None = None,
        hooks: Hooks | None = None,
        traces: str | Path | None = None,
        **settings: Any,
    ) -> None:
        """The grounder's model also decides, unless there is a planner. `settings` are those of `AgentSettings`."""
        if not (decides := planner or grounder):
            raise PointwrightError("An agent needs a model. Give a grounder, a planner or both.")
        self.grounder, self.planner, self.person, self.traces = grounder, decides, person or Nobody(), traces
        # For a run that goes on where another left off, which may be on a stranger's page.
        self.home: Collection[str] = ()
        self.doubts: Doubts | None = None
        self.settings = validate(AgentSettings, settings, "Agent")
        self.hooks = replace(
            self.settings.commands.hooks(), **{name: hook for name, hook in vars(hooks or Hooks()).items() if hook}
        )

    def run(self, surface: Surface, goal: str, *, until: Callable[[], bool] | None = None) -> Result:
        """However it ends, the trace is whole. Only Ctrl-C and a fault in the user's own files or hooks are raised.

        `until` is asked after each step, for an environment that ends a run by itself.
        """
        check_goal(goal)
        tools: Sequence[str] = ()
        with Traces(self.traces) as traces, ExitStack() as stack:
            if self.settings.mcp_servers:
                from pointwright.agent.mcp.client import with_tools  # The SDK takes half a second to import.

                surface, tools = stack.enter_context(with_tools(surface, self.settings.mcp_servers))
            try:
                run = _Run(self, surface, tools, goal, traces, until)
            except SurfaceLost as error:
                header = Header(goal=goal, url=surface.start_url, scale=1, viewport=(0, 0)).without(surface.secrets)
                traces.end(
                    header, result := Result(run=traces.begin(header), status="crashed", message=str(error)), None
                )
                return result
            try:
                run.work()
            except _End as end:
                return run.end(*end.args)
            except (SurfaceLost, EngineError) as error:
                return run.end("crashed" if isinstance(error, SurfaceLost) else "model_failed", str(error))
            except BaseException as error:
                run.end("interrupted", str(error))
                raise


class _End(Exception):
    """Its arguments are the status and the message."""


class _Run:
    def __init__(
        self,
        agent: Agent,
        surface: Surface,
        tools: Sequence[str],
        goal: str,
        traces: Traces,
        until: Callable[[], bool] | None,
    ) -> None:
        self._agent, self._surface, self._traces, self._goal = agent, surface, traces, goal
        self._settings = settings = agent.settings
        self._until, self._secrets_at_start = until, surface.secrets.names()
        self._guidance = standing_instructions(settings)
        self._skills, self._tools, self._tool_result = Skills(settings.skills), tools, ""
        self._seen = seen = surface.observe()
        self._notes = notes_for(settings, seen.url if surface.start_url == "about:blank" else surface.start_url)
        permissions = permissions_for(settings, agent.home or home_of(surface, seen), surface, seen, agent.person)
        self._prompter = prompter = Prompter(
            settings.mode, menu_for(settings, surface, agent.grounder), settings.marks, settings.prompt_characters
        )
        self._decider = Decider(agent.planner, prompter, surface.secrets.hide)
        self._memory, self._progress = make_memory(settings.memory, self._decider.summarize), Progress()
        self._header = Header.of(
            goal, seen, agent.planner.name, settings.for_a_trace(), url=surface.start_url, **surface.look
        )
        self._id = traces.begin(self._header.without(surface.secrets))
        self._hands = Hands(surface, permissions, traces, self._id, agent.hooks, agent.grounder, agent.doubts)
        self._started, self._steps, self._actions, self._billed = time.monotonic(), 0, 0, 0
        self._plan = self._advice = ""
        self._close_up: tuple[Image, str] | None = None
        self._checked: bool | None = None
        self._no_sign_in: str | None = None

    def work(self) -> NoReturn:
        if self._settings.plan:
            self._make_plan(anew=False)
        while True:
            self._check_limits()
            if self._is_signed_out():
                self._hand_over(
                    f"The session has expired. Sign in again, with `pointwright login {self._surface.start_url}`."
                )
                # If they hand back on such a page, its password field is for something else.
                self._no_sign_in = self._seen.url if self._seen.signed_out else None
            step = self._take(self._new_step(), None)
            recover = self._agent.hooks.recover
            if step.confirmed is False and recover and (remedy := recover(step, self._seen)):
                self._take(self._new_step(by="hook"), actions.parse_action(remedy))
            match self._progress.after(step, self._seen):
                case "plan anew":
                    self._make_plan(anew=True)
                case "hand over":
                    self._hand_over(f"The agent is getting nowhere. Its last step: {line_of(step)}")

    def end(self, status: Status, message: str) -> Result:
        secrets, seconds = self._surface.secrets, round(time.monotonic() - self._started, 1)
        counts: dict[str, Any] = {"steps": self._actions, "tokens": self._decider.tokens, "seconds": seconds}
        result = Result(run=self._id, status=status, message=secrets.hide(message), checked=self._checked, **counts)
        if secrets.names() != self._secrets_at_start:
            self._traces.hide_learned(self._id, secrets)
        self._traces.end(self._header.without(secrets), result, self._seen.png)
        return result

    def _take(self, step: Step, action: actions.Action | None) -> Step:
        seen, moment = self._seen, None
        if action is None:
            try:
                with timed(step, "decide"):
                    situation = self._situation()
                    step.reason, action, step.rejected = self._decider.next_action(situation)
            except Unparsable as error:
                step.rejected, step.remark = error.complaints, "No reply was an action."
                self._keep(step, seen)
                raise _End("unparsable", str(error)) from None
            moment = Moment(replace(self._prompter), situation)
        self._actions, self._close_up = self._actions + 1, None
        step.tokens, self._billed = self._decider.tokens - self._billed, self._decider.tokens
        if isinstance(action, actions.OnPage | actions.Tool):
            self._seen = self._hands.act(step, action, seen)
            if isinstance(action, actions.Tool) and step.outcome:
                self._tool_result = step.outcome.message
        else:
            step.action = actions.as_json(action)
            self._off_page(step, action)
        self._keep(step, seen)
        if moment:
            self._traces.save_moment(self._id, step.number, moment, self._surface.secrets)
        if isinstance(action, actions.Done) and step.confirmed is not False:
            raise _End("done" if action.success else "gave_up", action.message)
        if self._until and self._until():
            raise _End("ended", "The environment ended the run.")
        return step

    def _off_page(self, step: Step, action: actions.Action) -> None:
        if isinstance(action, actions.Note):
            self._notes.add(self._surface.secrets.hide(action.text))
        elif isinstance(action, actions.Skill):
            step.confirmed, step.remark = self._skills.read(action.name)
        elif isinstance(action, actions.ScreenshotRegion):
            try:
                region = enlarge(self._seen, Box(*action.box))
                self._close_up = region, read_text(region) if action.ocr else ""
                step.remark = self._close_up[1]
            except Refusal as refusal:
                step.confirmed, step.remark = False, f"ERROR {refusal}"
        elif isinstance(action, actions.Done):
            objection = self._agent.hooks.before_stop and self._agent.hooks.before_stop(step)
            if not objection and action.success and self._settings.check:
                objection = objection_of(self._settings.check)(step)
                self._checked = not objection
            if objection:
                step.confirmed, step.remark = False, f"ERROR: the run is not over. The user's check says: {objection}"
                self._seen = self._surface.observe()

    def _make_plan(self, *, anew: bool) -> None:
        self._plan = self._surface.secrets.hide(self._decider.plan(self._situation(), anew=anew))
        self._keep(self._new_step(reason=self._plan, remark="Made a new plan." if anew else "Made a plan."), self._seen)
        if self._settings.plan and self._agent.person.approve(f"The plan:\n{self._plan}\nGo ahead?") not in YES:
            raise _End("declined", "The plan was not approved.")

    def _hand_over(self, reason: str) -> None:
        seen, asked = self._seen, time.monotonic()
        with self._hands.let_go():
            advice = self._agent.person.take_over(reason)
            if advice is None:
                raise _End("needs_person", reason)
            self._surface.renew_session()
        self._started += time.monotonic() - asked
        self._advice, self._seen, self._actions = advice or self._advice, self._surface.observe(), self._actions + 1
        self._keep(
            self._new_step(by="person", reason=reason, remark=f"A person took over, and handed back. {advice}"), seen
        )

    def _is_signed_out(self) -> bool:
        """With a secret for this origin, the model can sign in by itself."""
        seen = self._seen
        return seen.signed_out and seen.url != self._no_sign_in and not self._surface.secrets.names(self._origin())

    def _origin(self) -> str:
        return origin_of(self._surface.secrets.restore(self._seen.url))

    def _check_limits(self) -> None:
        spent = {
            "steps": self._actions,
            "minutes": (time.monotonic() - self._started) / 60,
            "tokens": self._decider.tokens,
        }
        for name, amount in spent.items():
            if amount >= (limit := getattr(self._settings, f"max_{name}")):
                raise _End("limit", f"The limit of {limit:,} {name} was reached.")

    def _situation(self) -> Situation:
        guidance = "\n".join(filter(None, [self._guidance, self._skills.words()]))
        return Situation(
            self._goal, self._seen, self._memory.recall(), guidance, self._notes.read(), self._plan, self._advice,
            self._surface.secrets.names(), self._close_up, tools=self._tools, tool_result=self._tool_result,
        )  # fmt: skip

    def _new_step(self, **fields: Any) -> Step:
        return Step(number=self._steps + 1, **fields)

    def _keep(self, step: Step, seen: Observation) -> None:
        self._steps = step.number
        self._hands.save(step, seen)
        say(printable(line_of(step)))
        self._memory.add(step, seen)
