"""Finds an application's window on the X display, and its tree on the accessibility bus."""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress

import xcffib
from anyio.from_thread import start_blocking_portal
from dbus_fast.errors import InvalidAddressError

from pointwright.agent.desktop.linux.application import LinuxApplication
from pointwright.agent.desktop.linux.bus import Bus, Remote
from pointwright.agent.desktop.linux.private_display import PrivateDisplay
from pointwright.agent.desktop.linux.tree import ROOT
from pointwright.agent.desktop.linux.x11 import Display, Window
from pointwright.agent.desktop.scene import CONTROLS, Candidate, the_window
from pointwright.agent.outcome import Refusal
from pointwright.agent.screens import Screen
from pointwright.errors import PointwrightError

_LAUNCHER = Remote("org.a11y.Bus", "/org/a11y/bus")
_REGISTRY, _DAEMON = Remote("org.a11y.atspi.Registry", ROOT), Remote("org.freedesktop.DBus", "/org/freedesktop/DBus")
_SECONDS_TO_START, _SECONDS_FOR_A_TREE = 60, 3
_PRIVATE = "give its command as --app with --private-display"
_OR_PHYSICAL = "With --input physical, a grounder can work on the picture alone."


@contextmanager
def attach(name: str, screen: Screen | None, timeout: float, *, needs_tree: bool) -> Iterator[LinuxApplication]:
    with ExitStack() as stack:
        private = stack.enter_context(PrivateDisplay(screen)) if screen else None
        display = stack.enter_context(closing(Display(private.name, private.cookie) if private else _users_display()))
        session = Bus(stack.enter_context(start_blocking_portal()), private.bus_address if private else None, timeout)
        stack.callback(session.close)
        bus = _accessibility_bus(session)
        if bus:
            stack.callback(bus.close)
        window = _started(private, name, display) if private else _running(name, display)
        deadline = time.monotonic() + _SECONDS_FOR_A_TREE * bool(private)
        while bus and not (root := _root_of(bus, window.pid)) and time.monotonic() < deadline:
            time.sleep(0.05)
        if bus and root:
            # A connection straight to the application saves the daemon's half of each call.
            direct = bus.one(root.call("Application.GetApplicationBusAddress"))
            with suppress(ConnectionError, InvalidAddressError):
                nearer = stack.enter_context(closing(bus.another(address=direct)))
                bus = nearer if nearer.one(root.call("Accessible.GetRole")) else bus
            app = LinuxApplication(display, window, bus, root, is_private=bool(private))
            while not _has_controls(app) and time.monotonic() < deadline:
                time.sleep(0.05)
        else:
            app = LinuxApplication(display, window, None, None, is_private=bool(private))
        if needs_tree and not _has_controls(app):
            raise PointwrightError(f"{_why_no_tree(app.name, session, bus)} {_OR_PHYSICAL}")
        yield app


def _users_display() -> Display:
    name = os.environ.get("DISPLAY", "")
    with suppress(xcffib.ConnectionException):
        if name:
            return Display(name)
    if os.environ.get("WAYLAND_DISPLAY"):
        raise PointwrightError(f"Wayland lets no program capture another's window. To use an X display, {_PRIVATE}.")
    cause = f"The display {name} does not answer" if name else "There is no display"
    raise PointwrightError(f"{cause}. Set DISPLAY to the application's, or {_PRIVATE}.")


def _running(name: str, display: Display) -> Window:
    windows = [each for each in display.windows() if each.is_main]
    try:
        return the_window(name, [(Candidate(each.names, each.title, hex(each.id)), each) for each in windows])[1]
    except Refusal as refusal:
        if refusal.code != "NOT_FOUND" or not os.environ.get("WAYLAND_DISPLAY"):
            raise
        wayland = f"Wayland lets no program capture its own windows: start it with GDK_BACKEND=x11, or {_PRIVATE}."
        raise Refusal("NOT_FOUND", f"{refusal.reason} {wayland}") from None


def _started(private: PrivateDisplay, command: str, display: Display) -> Window:
    process, deadline = private.start(command), time.monotonic() + _SECONDS_TO_START
    while not (windows := [each for each in display.windows() if each.is_main]):
        if process.poll() or time.monotonic() > deadline:
            how = f"ended with code {process.returncode}" if process.poll() else f"ran for {_SECONDS_TO_START} s"
            raise PointwrightError(f"`{command}` {how}, and opened no window. Check it in a terminal.")
        time.sleep(0.03)
    return windows[-1]


def _accessibility_bus(session: Bus) -> Bus | None:
    with suppress(ConnectionError, InvalidAddressError):
        if address := session.one(_LAUNCHER.call("org.a11y.Bus.GetAddress")):
            return session.another(address=address)
    return None


def _root_of(bus: Bus, pid: int) -> Remote | None:
    """Only the daemon is asked, so that another application that hangs does not hold this up."""
    roots = [Remote(*each) for each in bus.one(_REGISTRY.call("Accessible.GetChildren")) or ()]
    pids = bus.ask(_DAEMON.call("org.freedesktop.DBus.GetConnectionUnixProcessID", "s", each.owner) for each in roots)
    return next((root for root, own in zip(roots, pids, strict=True) if own == pid), None)


def _has_controls(app: LinuxApplication) -> bool:
    return any(node.role in (*CONTROLS, "text") for node in app.look().nodes)


def _why_no_tree(name: str, session: Bus, bus: Bus | None) -> str:
    if bus is None:
        return "There is no accessibility bus. Install at-spi2-core, and run this inside the desktop's session."
    if not session.one(_LAUNCHER.get("org.a11y.Status.IsEnabled")) and not session.address:
        return (
            f"Accessibility is switched off, and {name} shows no tree. Run `gsettings set "
            "org.gnome.desktop.interface toolkit-accessibility true`, and start it again."
        )
    return (
        f"The accessibility tree of {name} is empty. Start it without NO_AT_BRIDGE or, if it is built on Chromium, "
        "with --force-renderer-accessibility."
    )
