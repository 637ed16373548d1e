"""A native application as a surface, read and driven through its accessibility tree."""

import sys
import time
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from typing import Any, Literal, Self, cast

from PIL.Image import Image

from pointwright import actions
from pointwright.agent.aliases import Aliases, plain
from pointwright.agent.desktop.aiming import Pin, also_pressed, may_write, pin_focus, pin_point
from pointwright.agent.desktop.delivery import FROZEN, Courier
from pointwright.agent.desktop.listing import Entry, Listing, list_scene
from pointwright.agent.desktop.scene import Application, Unresponsive
from pointwright.agent.observation import Observation
from pointwright.agent.outcome import Outcome, Refusal, SurfaceLost
from pointwright.agent.pictures import paint_over
from pointwright.agent.refs import Snapshots, new_snapshot_id
from pointwright.agent.screens import Screen, Theme
from pointwright.agent.secrets import Secret, Secrets
from pointwright.agent.surface import Aim, Gate, act_unbound, targets_of
from pointwright.agent.urls import APP
from pointwright.errors import PointwrightError, require_extra
from pointwright.geometry import Point, Size
from pointwright.grounding import Grounder
from pointwright.images import to_png

Input = Literal["accessibility", "physical"]
_ACTIONS = ("click", "type", "press", "scroll", "select", "wait")
_SECONDS_BETWEEN_LOOKS = 0.1


class Desktop:
    def __init__(
        self,
        app: Application,
        stack: ExitStack,
        input: Input,
        secrets: Mapping[str, str | Secret],
        aliases: Aliases,
        grounder: Grounder | None,
    ) -> None:
        """Use `Desktop.open`."""
        self._app, self._stack, self._aliases, self._grounder = app, stack, aliases, grounder
        self.start_url = APP + plain(app.name)
        self.secrets = Secrets.at(self.start_url, secrets)
        self.look: Mapping[str, Any] = {}
        self.actions: Sequence[str] = (*_ACTIONS, *("drag", "hover") * (input == "physical"))
        self._snapshots, self._closed = Snapshots[tuple[Listing, Entry]](), False
        self._passwords: set[Hashable] = set()
        self._courier = Courier(app, self._read, self.secrets, aliases, is_physical=input == "physical")
        self._fresh: tuple[Listing, Image] | None = None  # The last observation, if nothing was delivered since.
        self.last_seen: Observation | None = None

    @classmethod
    def open(
        cls,
        app: str,
        *,
        input: Input = "accessibility",
        private_display: bool = False,
        viewport: tuple[int, int] = (1280, 720),
        scale: float = 1,
        theme: Theme | None = None,
        language: str | None = None,
        timeout: float = 10,
        secrets: Mapping[str, str | Secret] | None = None,
        aliases: Mapping[str, str | Sequence[str]] | None = None,
        grounder: Grounder | None = None,
    ) -> Self:
        """`app` is the name, the title or the number of an open window. With `private_display` it is a command, which
        is started on a display of its own with that `viewport`, `scale`, `theme` and `language`."""
        require_extra("desktop")
        screen = Screen(Size(*viewport), scale, theme or "light", language, show=False) if private_display else None
        if not screen and (viewport, scale, theme, language) != ((1280, 720), 1, None, None):
            raise PointwrightError(
                "A running application keeps its own size, scale, theme and language. "
                "Leave those out, or start it with --private-display."
            )
        with ExitStack() as stack:
            try:
                opened = stack.enter_context(_attach(app, screen, timeout, needs_tree=input != "physical"))
            except (Unresponsive, ConnectionError):
                raise PointwrightError(f"{app} does not answer. Wait for it, or start it again.") from None
            desktop = cls(opened, stack.pop_all(), input, secrets or {}, Aliases(aliases or {}), grounder)
        desktop.look = {"desktop": {"app": app, "input": input, "private_display": private_display}}
        return desktop

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """An application on a private display ends with it. Any other runs on."""
        self._closed = True
        self._stack.close()

    def act(self, action: actions.Action | Mapping[str, Any]) -> Outcome:
        """A program's own action, which no permissions bind. A failure is an outcome, and never raised."""
        return act_unbound(self, action, self._grounder)

    def observe(self) -> Observation:
        snapshot = new_snapshot_id()
        try:
            listing = self._read(snapshot)
            picture = self._app.photograph(listing.scene)
            # A secret may have moved or been revealed meanwhile.
            masks = listing.masks + (self._read().masks if listing.masks or self.secrets.names() else [])
        except Unresponsive:
            if self.last_seen is None:
                raise SurfaceLost(FROZEN) from None
            return replace(self.last_seen, id=snapshot, elements=[], text=FROZEN, partial=True)
        self._fresh = listing, picture
        self._snapshots.remember(snapshot, [(listing, each) for each in listing.entries])
        self.last_seen = Observation(
            id=snapshot,
            url=self.start_url,
            title=self.secrets.hide(next((pane.title for pane in reversed(listing.scene.panes) if pane.title), "")),
            png=to_png(paint_over(picture, masks)),
            scale=listing.scene.scale,
            elements=[entry.control for entry in listing.entries],
            text=listing.text,
            partial=listing.partial,
            aliases=self._aliases,
        )
        return self.last_seen

    def aim(self, action: actions.Action) -> Aim:
        if action.action not in (*_ACTIONS, "drag", "hover"):
            raise Refusal("BAD_ACTION", f"`{action.action}` does nothing in an application.")
        is_unaimed = isinstance(action, actions.Scroll) and not action.is_given
        pinned = [] if is_unaimed else list(map(self._pin, targets_of(action)))
        pins = [pin for _, pin in pinned]
        entry = pins[0].entry if pins else None
        second = entry and also_pressed(action, entry, pinned[0][0], is_physical=self._courier.is_physical)
        if isinstance(action, actions.Type):
            self.secrets.fill(action.text, self.start_url)
            if entry and "password" in entry.node.states:
                hidden = self.secrets.learn(action.text, self.start_url)
                action = action.model_copy(update={"text": hidden, "expect": None})
        found = [pin.entry.control._replace(value=None) if pin.entry else None for pin in pins]
        writes = may_write(action, entry) or bool(second and may_write(action, second))
        return Aim(action, self.start_url, found, second and second.control._replace(value=None), pins, writes)

    def deliver(self, aim: Aim) -> Outcome:
        outcome = self._courier.send(aim, cast(list[Pin], aim.pinned), self._fresh[1] if self._fresh else None)
        if outcome.delivery != "not_delivered":
            self._fresh = None
        return replace(outcome, message=self.secrets.hide(outcome.message)[:1000], target=aim.target)

    def holds(self, expect: actions.Expect, aim: Aim, seconds: float) -> bool:
        deadline, pins = time.monotonic() + seconds, cast(list[Pin], aim.pinned)
        while True:
            with suppress(Unresponsive):
                try:
                    now = self._read()
                except SurfaceLost:
                    return False
                entry = now.entry_of(pins[0].entry.node) if pins and pins[0].entry else None
                value = self.secrets.hide(entry.node.value or "") if entry else None
                places = [(expect.text, now.text), (expect.dialog, now.dialogs)]
                if all(self._aliases.occurs(words, text) for words, text in places if words) and (
                    expect.value is None or (value is not None and self._aliases.same(expect.value, value))
                ):
                    return True
            if time.monotonic() > deadline:
                return False
            time.sleep(_SECONDS_BETWEEN_LOOKS)

    def supervise(self, gate: Gate | None) -> None:
        """An application's requests cannot be seen, so `Aim.may_write` stands in for them."""

    def renew_session(self) -> None:
        """An application keeps its own."""

    def _read(self, snapshot: str = "") -> Listing:
        if self._closed:
            raise SurfaceLost("The application was let go. Open it again.")
        scene = self._app.look()
        for node in scene.nodes:
            if "password" in node.states:
                self._passwords.add(node.key)
            elif node.key in self._passwords:  # Revealed, it calls itself plain text.
                node.states, node.value = (*node.states, "password"), None
        return list_scene(scene, snapshot, self.secrets)

    def _pin(self, target: actions.Target) -> tuple[Listing, Pin]:
        if target.ref is not None:
            listing, entry = self._snapshots.look_up(target.ref)[1]
            return listing, Pin(entry)
        try:
            listing = self._fresh[0] if self._fresh and target.point else self._read()
        except Unresponsive:
            raise Refusal("TIMEOUT", f"{FROZEN} Nothing was sent.") from None
        return listing, pin_point(listing, Point(*target.point)) if target.point else pin_focus(listing)


@contextmanager
def _attach(name: str, screen: Screen | None, timeout: float, *, needs_tree: bool) -> Iterator[Application]:
    if sys.platform == "linux":
        from pointwright.agent.desktop.linux import attach

        with attach(name, screen, timeout, needs_tree=needs_tree) as app:
            yield app
    else:
        from pointwright.agent.desktop.portable import PortableApplication

        if screen:
            raise PointwrightError("A private display is for Linux. Start the application, and give its name.")
        yield PortableApplication(name, timeout, needs_tree=needs_tree)
