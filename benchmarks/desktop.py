"""Observing a GTK window of 500 elements beside a plain pyatspi walk, and the start of the MCP server."""

import argparse
import asyncio
import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from mcp import Client, StdioServerParameters
from reporting import write_report

from pointwright.agent import Desktop
from pointwright.agent.desktop.linux.private_display import PrivateDisplay
from pointwright.agent.screens import Screen
from pointwright.geometry import Size

_GTK_SIDE = ["/usr/bin/python3", str(Path(__file__).with_name("desktop_gtk.py"))]  # The system's has GTK and pyatspi.


def observe(elements: int, rounds: int) -> dict[str, list[float]]:
    times: dict[str, list[float]] = {"pointwright": [], "pyatspi": []}
    with PrivateDisplay(Screen(Size(2560, 4320), 1, "light", None, show=False)) as display:
        os.environ |= display.environment
        pipes = subprocess.PIPE
        with subprocess.Popen([*_GTK_SIDE, "show", str(elements)], stdout=pipes) as window, ExitStack() as stack:
            stack.callback(window.kill)
            assert window.stdout and window.stdout.readline()
            with Desktop.open("grid") as ui, subprocess.Popen([*_GTK_SIDE, "walk"], stdin=pipes, stdout=pipes) as peer:
                assert peer.stdin and peer.stdout
                for _ in range(rounds + 1):
                    started, seen = time.perf_counter(), ui.observe()
                    times["pointwright"].append(time.perf_counter() - started)
                    peer.stdin.write(b"\n")
                    peer.stdin.flush()
                    walked = json.loads(peer.stdout.readline())
                    times["pyatspi"].append(walked["seconds"])
                    ours = {*(each.value or each.name for each in seen.elements), *seen.text.splitlines()}
                    if len(ours) != elements or ours != set(walked["words"]):
                        sys.exit("The two sides did not read the same elements.")
    return {side: own[1:] for side, own in times.items()}


async def seconds_to_list_tools() -> float:
    command, started = str(Path(sys.executable).with_name("pointwright")), time.perf_counter()
    async with Client(StdioServerParameters(command=command, args=["mcp", "--url", "localhost:3000"])) as client:
        assert (await client.list_tools()).tools
        return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--elements", type=int, default=500)
    parser.add_argument("--rounds", type=int, default=15)
    options = parser.parse_args()
    starts = [asyncio.run(seconds_to_list_tools()) for _ in range(5)]
    times = observe(options.elements, options.rounds)
    medians = {side: round(median(own), 4) for side, own in (times | {"mcp-start": starts}).items()}
    summary = {"median_seconds": medians, "ratios": {"pyatspi": round(medians["pyatspi"] / medians["pointwright"], 2)}}
    write_report("desktop", summary | {"options": vars(options), "seconds": times | {"mcp-start": starts}})
    print(json.dumps(summary, indent=2))


if __name__ == "__main__":
    main()
