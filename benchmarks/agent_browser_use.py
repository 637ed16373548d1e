"""browser-use's side: the two calls that its agent makes around the model. Writing the prompt is not timed."""

import base64
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from typing import Any

from agent_job import HEIGHT, ROLES, WIDTH, Harness, Job, Seen, run
from anyio.from_thread import BlockingPortal, start_blocking_portal
from browser_use import BrowserSession, Tools  # type: ignore[import-not-found]

# No option lifts the half second for which a click waits to see if a download starts.
_NO_WAITS = {
    "minimum_wait_page_load_time": 0,
    "wait_for_network_idle_page_load_time": 0,
    "wait_between_actions": 0,
    "highlight_elements": False,
}


class Session:
    def __init__(self, portal: BlockingPortal, browser: Any) -> None:
        self._portal, self._browser, self._tools = portal, browser, Tools()
        self._action = self._tools.registry.create_action_model(include_actions=["click"])
        portal.call(self._observe)

    def step(self, ref: str) -> str | None:
        return self._portal.call(self._click, int(ref))

    def seen(self) -> Seen:
        page = self._state.dom_state
        nodes = {str(index): node.ax_node for index, node in page.selector_map.items()}
        controls = [(node.name or "", ref) for ref, node in nodes.items() if node and node.role in ROLES]
        return Seen(controls, page.llm_representation(), base64.b64decode(self._state.screenshot or ""))

    async def _click(self, index: int) -> str | None:
        result = await self._tools.act(self._action.model_validate({"click": {"index": index}}), self._browser)
        await self._observe()
        return result.error or None

    async def _observe(self) -> None:
        self._state = await self._browser.get_browser_state_summary(include_screenshot=True)


def main() -> None:
    job = Job.given()
    options = {
        "executable_path": job.chromium,
        "headless": True,
        "chromium_sandbox": False,  # As on every other side.
        "enable_default_extensions": False,  # They are downloads.
        "viewport": {"width": WIDTH, "height": HEIGHT},
        **(_NO_WAITS if job.variant == "nowait" else {}),
    }

    @contextmanager
    def opened(url: str) -> Iterator[Harness]:
        # Its event loop keeps running between steps, as it does while its agent waits for a model.
        with start_blocking_portal() as portal:
            browser = portal.call(lambda: BrowserSession(**options))
            try:
                portal.call(browser.start)
                portal.call(browser.navigate_to, url)
                yield Session(portal, browser)
            finally:
                portal.call(browser.kill)

    run(job, opened, {name: version(name) for name in ("browser-use", "cdp-use")})


if __name__ == "__main__":
    main()
