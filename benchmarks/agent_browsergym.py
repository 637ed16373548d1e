"""BrowserGym's side: one `step` of its open-ended task. Flattening its tree for a prompt is not timed."""

import io
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partialmethod
from importlib.metadata import version
from typing import Any

from agent_job import HEIGHT, ROLES, WIDTH, Harness, Job, Seen, run
from browsergym.core.env import BrowserEnv  # type: ignore[import-not-found]
from browsergym.core.task import OpenEndedTask  # type: ignore[import-not-found]
from PIL import Image
from playwright.sync_api import BrowserType

_NO_WAITS = {"slow_mo": 0, "pre_observation_delay": 0}


class Gym:
    def __init__(self, environment: Any) -> None:
        self._environment = environment
        self._observation, _ = environment.reset()

    def step(self, ref: str) -> str | None:
        self._observation, *_ = self._environment.step(f"click({ref!r})")
        return self._observation["last_action_error"] or None

    def seen(self) -> Seen:
        named = [node for node in self._observation["axtree_object"]["nodes"] if "value" in node.get("name", ())]
        controls = [(node["name"]["value"], node["browsergym_id"]) for node in named if node["role"]["value"] in ROLES]
        picture = io.BytesIO()
        Image.fromarray(self._observation["screenshot"]).save(picture, "BMP")
        return Seen(controls, "\n".join(node["name"]["value"] for node in named), picture.getvalue())


def main() -> None:
    job = Job.given()
    # Its chat window starts a second browser, which takes no options and would need Playwright's own download.
    BrowserType.launch = partialmethod(BrowserType.launch, executable_path=job.chromium)  # type: ignore[assignment,method-assign]

    @contextmanager
    def opened(url: str) -> Iterator[Harness]:
        options = {"viewport": {"width": WIDTH, "height": HEIGHT}, **(_NO_WAITS if job.variant == "nowait" else {})}
        with closing(BrowserEnv(OpenEndedTask, {"start_url": url}, **options)) as environment:
            yield Gym(environment)

    run(job, opened, {name: version(name) for name in ("browsergym-core", "playwright")})


if __name__ == "__main__":
    main()
