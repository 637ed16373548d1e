import shutil
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from pointwright.agent import Desktop
from pointwright.agent.screens import Screen
from pointwright.geometry import Size

FORM = f"/usr/bin/python3 '{Path(__file__).with_name('order_form.py')}'"
PACKAGES = "at-spi2-core dbus featherpad gir1.2-gtk-3.0 gir1.2-gtk-4.0 mousepad openbox python3-gi xvfb"


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    """Editors keep settings and sessions, and traces go to the working folder."""
    if not all(map(shutil.which, ("Xvfb", "dbus-daemon", "mousepad", "featherpad", "openbox"))):
        pytest.skip(f"The desktop's tests need the packages {PACKAGES}")
    for name in ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME", "XDG_STATE_HOME"):
        monkeypatch.setenv(name, str(tmp_path / name))
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "DBUS_SESSION_BUS_ADDRESS"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("LC_ALL", "C.UTF-8")
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def start():
    """Starts a command, by default the order form, on a private display."""
    with ExitStack() as stack:
        yield lambda command=FORM, more="", **options: stack.enter_context(
            Desktop.open(f"{command} {more}", private_display=True, **options)
        )


class UsersDesktop:
    """A display with a window manager, which the environment names as it would a person's."""

    def __init__(self, display, stack):
        self.display, self._stack = display, stack

    def launch(self, command=FORM, **environment):
        process = subprocess.Popen(
            f"exec {command}", shell=True, env=self.display.environment | environment, stdout=subprocess.PIPE, text=True
        )
        self._stack.callback(process.communicate)
        self._stack.callback(process.kill)
        self.until("xdotool", "search", "--onlyvisible", "--pid", str(process.pid))
        return process

    def until(self, *command):
        while (finished := subprocess.run(command, capture_output=True, text=True)).returncode:
            time.sleep(0.05)
        return finished.stdout

    def open(self, name="orders", **options):
        return self._stack.enter_context(Desktop.open(name, **options))


@pytest.fixture
def desktop(monkeypatch):
    from pointwright.agent.desktop.linux.private_display import PrivateDisplay

    with ExitStack() as stack:
        display = stack.enter_context(PrivateDisplay(Screen(Size(1280, 900), 1, "light", None, show=False)))
        for name in ("DISPLAY", "XAUTHORITY", "DBUS_SESSION_BUS_ADDRESS"):
            monkeypatch.setenv(name, display.environment[name])
        users = UsersDesktop(display, stack)
        display.start("openbox")
        users.until("xdotool", "get_num_desktops")
        yield users


@pytest.fixture
def on():
    """Acts on the one element with a name."""

    def act(ui, action, name, role=None, context=None, **details):
        return ui.act({"action": action, "ref": ui.observe().find(name=name, role=role, context=context).ref} | details)

    return act
