"""Chromium as a surface. Playwright runs on a thread of its own, so pages are served while a model thinks."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Literal, Self

from anyio.from_thread import start_blocking_portal

from pointwright.actions import Action, Expect
from pointwright.agent.aliases import Aliases
from pointwright.agent.browser.window import Window, open_window
from pointwright.agent.folder import Folder
from pointwright.agent.observation import Observation
from pointwright.agent.outcome import Outcome, SurfaceLost
from pointwright.agent.screens import Screen
from pointwright.agent.secrets import Secret, Secrets
from pointwright.agent.surface import Aim, Gate, act_unbound
from pointwright.agent.urls import any_url
from pointwright.geometry import Size
from pointwright.grounding import Grounder


class Browser:
    def __init__(self, start: Callable[[], Any], screen: Screen, grounder: Grounder | None) -> None:
        """Use `Browser.open`."""
        self._grounder, self._closed = grounder, False
        self.last_seen: Observation | None = None
        with ExitStack() as stack:
            self._portal = stack.enter_context(start_blocking_portal())
            self._window: Window = stack.enter_context(self._portal.wrap_async_context_manager(start()))
            self._stack = stack.pop_all()
        self.secrets, self.start_url = self._window.secrets, self._window.start_url
        self.look: Mapping[str, Any] = {"theme": screen.theme, "language": screen.language}
        self.actions: Sequence[str] = self._window.actions

    @classmethod
    def open(
        cls,
        url: str,
        *,
        viewport: tuple[int, int] = (1280, 720),
        scale: float = 1,
        theme: Literal["light", "dark"] = "light",
        language: str | None = None,
        show: bool = False,
        timeout: float = 10,
        folder: str | Path | None = None,
        secrets: Mapping[str, str | Secret] | None = None,
        aliases: Mapping[str, str | Sequence[str]] | None = None,
        grounder: Grounder | None = None,
        session: str | Path | None = None,
    ) -> Self:
        """`timeout` is the seconds that an action may take to land, and then to settle. `folder` holds files to upload
        and takes downloads. `grounder` resolves an `element_desc`. `session` is a Playwright storage state file."""
        url, screen = any_url(url), Screen(Size(*viewport), scale, theme, language, show)
        known = Secrets.at(url, secrets or {})
        files, names = Folder(Path(folder) if folder else None), Aliases(aliases or {})
        state = Path(session) if session else None
        return cls(lambda: open_window(url, screen, timeout, files, known, names, state), screen, grounder)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._closed = True
        self._stack.close()

    def act(self, action: Action | Mapping[str, Any]) -> Outcome:
        """A program's own action, which no permissions bind. A failure is an outcome, and never raised."""
        return act_unbound(self, action, self._grounder)

    def evaluate(self, function: str, argument: object = None) -> Any:
        """What a program's own JavaScript function returns in the active tab. No model is offered this."""
        return self._run(self._window.evaluate, function, argument)

    def open_behind(self, url: str) -> None:
        """Opens one more tab, and stays on the active one."""
        self._run(self._window.open_behind, any_url(url))

    def observe(self) -> Observation:
        self.last_seen = self._run(self._window.observe)
        return self.last_seen

    def aim(self, action: Action) -> Aim:
        return self._run(self._window.aim, action)

    def deliver(self, aim: Aim) -> Outcome:
        return self._run(self._window.deliver, aim)

    def holds(self, expect: Expect, aim: Aim, seconds: float) -> bool:
        return self._run(self._window.holds, expect, aim, seconds)

    def supervise(self, gate: Gate | None) -> None:
        self._window.checkpoint.gate = gate

    def renew_session(self) -> None:
        self._run(self._window.renew_session)

    def _run[Result](self, work: Callable[..., Awaitable[Result]], *arguments: object) -> Result:
        if self._closed:
            raise SurfaceLost("The browser is closed. Open another.")
        result = self._portal.start_task_soon(work, *arguments)
        try:
            return result.result()
        finally:
            result.cancel()  # After Ctrl-C.
