"""Our side: `act` then `observe`. The variant `whole` adds permissions, the SQLite trace and verification."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

from agent_job import HEIGHT, WIDTH, Harness, Job, Seen, run

from pointwright.actions import parse_action
from pointwright.agent import Browser, Hooks
from pointwright.agent.hands import Hands
from pointwright.agent.permissions import Permissions
from pointwright.agent.person import Nobody
from pointwright.agent.rules import Approvals, Rules
from pointwright.agent.steps import Step
from pointwright.agent.traces.store import Header, Traces
from pointwright.agent.urls import origin_of


class ActThenObserve:
    def __init__(self, browser: Browser) -> None:
        self._browser, self._seen = browser, browser.observe()

    def step(self, ref: str) -> str | None:
        outcome = self._browser.act({"action": "click", "ref": ref})
        self._seen = self._browser.observe()
        return None if outcome.ok and outcome.settled else str(outcome)

    def seen(self) -> Seen:
        in_view = [each for each in self._seen.elements if each.in_view]
        controls = [(name, each.ref) for each in in_view for name in {each.name, *each.other_names}]
        return Seen(controls, self._seen.text, self._seen.png)


class WholeStep(ActThenObserve):
    def __init__(self, browser: Browser, traces: Traces) -> None:
        super().__init__(browser)
        permissions = Permissions(Rules(), {origin_of(browser.start_url)}, Nobody(), Approvals(None), browser.secrets)
        trace = traces.begin(Header.of("Hold and release orders", self._seen, None, {}))
        self._hands, self._steps = Hands(browser, permissions, traces, trace, Hooks(), None), 0

    def step(self, ref: str) -> str | None:
        self._steps += 1
        step = Step(number=self._steps)
        self._seen = self._hands.act(step, parse_action({"action": "click", "ref": ref}), self._seen)
        return None if step.confirmed else f"Unconfirmed: {step.outcome}"


def main() -> None:
    job = Job.given()

    @contextmanager
    def opened(url: str) -> Iterator[Harness]:
        with Browser.open(url, viewport=(WIDTH, HEIGHT)) as browser, Traces(Path(job.out, "traces.sqlite")) as traces:
            yield WholeStep(browser, traces) if job.variant == "whole" else ActThenObserve(browser)

    run(job, opened, {name: version(name) for name in ("pointwright", "playwright")})


if __name__ == "__main__":
    main()
