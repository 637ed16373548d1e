"""An X display and a session bus that only one application uses. It needs no desktop, and touches none."""

import os
import shlex
import shutil
import signal
import struct
import subprocess
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path
from secrets import token_hex
from typing import Any, Self

from pointwright.agent.screens import Screen
from pointwright.errors import PointwrightError

_PACKAGES = {"Xvfb": "xvfb", "dbus-daemon": "dbus"}
_OF_THE_DESKTOP = ("WAYLAND_DISPLAY", "AT_SPI_BUS_ADDRESS", "NO_AT_BRIDGE", "GTK_A11Y", "SESSION_MANAGER")
_SECONDS_TO_END = 3


class PrivateDisplay:
    def __init__(self, screen: Screen) -> None:
        for program, package in _PACKAGES.items():
            if not shutil.which(program):
                raise PointwrightError(f"A private display needs {program}. Install the package {package}.")
        self.cookie = token_hex(8).encode()  # Without one, any user of this machine could watch and type.
        with ExitStack() as self._stack:
            folder = Path(self._stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
            fields = (b"", b"", b"MIT-MAGIC-COOKIE-1", self.cookie)
            authority = folder / "authority"
            authority.write_bytes(b"\xff\xff" + b"".join(struct.pack(">H", len(each)) + each for each in fields))
            self.environment = _environment(screen) | {"XAUTHORITY": str(authority), "XDG_RUNTIME_DIR": str(folder)}
            size = "x".join(str(round(side * screen.scale)) for side in screen.viewport)
            options = ["-auth", str(authority), "-nolisten", "tcp", "-noreset", "-screen", "0", f"{size}x24"]
            self.name = self.environment["DISPLAY"] = ":" + self._serve("Xvfb", "-displayfd", "1", *options)
            self.bus_address = self._serve("dbus-daemon", "--session", "--nofork", "--print-address")
            self.environment["DBUS_SESSION_BUS_ADDRESS"] = self.bus_address
            running = self._stack.pop_all()
        self._stack = running

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def start(self, command: str) -> subprocess.Popen[str]:
        """The command is split as a shell would, and no shell runs it."""
        try:
            return self._spawn([os.path.expanduser(word) for word in shlex.split(command)], subprocess.DEVNULL)  # noqa: PTH111
        except (OSError, ValueError, IndexError) as error:
            cause = getattr(error, "strerror", error)
            raise PointwrightError(f"Cannot start `{command}` ({cause}). Give the application's command.") from None

    def _serve(self, *command: str) -> str:
        """Each says where it listens once it does."""
        process = self._spawn(list(command), subprocess.PIPE)
        if not (process.stdout and (place := process.stdout.readline().strip())):
            raise PointwrightError(f"{command[0]} did not start. Run it in a terminal to see why.")
        return place

    def _spawn(self, command: list[str], output: int) -> subprocess.Popen[str]:
        quiet: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": subprocess.DEVNULL}
        process = subprocess.Popen(command, env=self.environment, text=True, start_new_session=True, **quiet)
        self._stack.callback(_end, process)
        return process


def _environment(screen: Screen) -> dict[str, str]:
    environment = {name: value for name, value in os.environ.items() if name not in _OF_THE_DESKTOP}
    environment |= {"GDK_BACKEND": "x11", "QT_QPA_PLATFORM": "xcb", "XDG_SESSION_TYPE": "x11"}
    environment |= {"QT_LINUX_ACCESSIBILITY_ALWAYS_ON": "1", "ACCESSIBILITY_ENABLED": "1"}
    environment |= {"GDK_SCALE": str(max(1, int(screen.scale))), "QT_SCALE_FACTOR": str(screen.scale)}
    environment |= {"GTK_THEME": "Adwaita:dark"} if screen.theme == "dark" else {}
    return environment | ({"LANGUAGE": screen.language.replace("-", "_")} if screen.language else {})


def _end(process: subprocess.Popen[str]) -> None:
    for stop in (signal.SIGTERM, signal.SIGKILL):
        with suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(process.pid, stop)
            process.wait(_SECONDS_TO_END)
    if process.stdout:
        process.stdout.close()
