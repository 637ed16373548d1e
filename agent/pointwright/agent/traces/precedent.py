"""A replay's permissions: what its recording did is allowed again, and nothing more."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from pointwright.agent.aliases import Aliases
from pointwright.agent.observation import Control
from pointwright.agent.outcome import Refusal
from pointwright.agent.permissions import Permissions
from pointwright.agent.person import Person
from pointwright.agent.rules import Approvals, Deed, Rule, Rules
from pointwright.agent.secrets import Secrets
from pointwright.agent.surface import Aim, Request
from pointwright.agent.task import Task
from pointwright.agent.traces.addresses import Addresses, path_of
from pointwright.agent.traces.flow import Flow
from pointwright.agent.urls import APP, origin_of

TAKEN = "Another replay has taken this row."


class Precedent(Permissions):
    def __init__(
        self, flow: Flow, addresses: Addresses, task: Task, person: Person, secrets: Secrets, aliases: Aliases,
        claim: Callable[[], bool],
    ) -> None:  # fmt: skip
        """`claim` is asked last before a write, and before a step while `commits` is set."""
        denied = Rules.model_validate(flow.run.header.settings.get("permissions", {})).deny
        given, again = task.permissions, dict.fromkeys(_allowed_again(flow, addresses))
        rules = Rules(allow=(*given.allow, *again), ask=given.ask, deny=(*given.deny, *denied))
        home = {origin_of(now) for _, now in addresses.starts}
        super().__init__(rules, home, person, Approvals(task.approvals), secrets, aliases)
        self.commits, self._claim = False, claim

    def permit(self, aim: Aim, doubt: str | None = None) -> None:
        # A button named like Pay was approved when it was recorded. Approving it now would cover any write that it
        # causes, so under another role it passes as a plain control, whose writes must be the recorded ones.
        def recorded(control: Control | None) -> Control | None:
            return control and control._replace(role=f"recorded {control.role}")

        found, sets_off = list(map(recorded, aim.found)), recorded(aim.sets_off)
        super().permit(replace(aim, found=found, sets_off=sets_off), doubt)
        if self.commits and not self._claim():
            raise Refusal("DENIED", TAKEN)

    def passes(self, request: Request) -> bool:
        return super().passes(request) and (not request.writes or self._claim())

    def _may_write(self, write: Deed, acted: Deed | None) -> bool:
        """In an application, the recorded press is all that is known of a write."""
        return write.origin.startswith(APP) or super()._may_write(write, acted)


def _allowed_again(flow: Flow, addresses: Addresses) -> Iterator[Rule]:
    for step in flow.steps:
        for origin in step.opened:
            whole = f"{origin}/" if origin.startswith("http") else origin
            yield from (Rule(action="navigate", origin=origin_of(url)) for url in addresses.now(whole))
        for write in step.outcome.writes if step.outcome else ():
            method, _, address = write.partition(" ")
            for url in addresses.now(address):
                # Not validated, since a path may hold a space.
                request = f"{method} {path_of(url)}"
                yield Rule.model_construct(action="write", origin=origin_of(url), element=None, request=request)
