"""Playwright MCP's side, over stdio. The client is bare JSON-RPC, so that no library's time is charged to it."""

import base64
import json
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from agent_job import HEIGHT, ROLES, WIDTH, Harness, Job, Seen, run

_NO_WAITS = ("--timeout-settle", "0", "--snapshot-mode", "none")
_CONTROL = re.compile(rf"""^ *- '?(?:{"|".join(ROLES)}) "([^"]*)".*?\[ref=(\w+)\]""", re.MULTILINE)
_SNAPSHOT_FILE = re.compile(r"\[Snapshot\]\((.+?)\)")


class Client:
    def __init__(self, server: "subprocess.Popen[str]", url: str, *, clicks_give_snapshots: bool) -> None:
        assert server.stdin and server.stdout
        self._to, self._from, self._sent = server.stdin, server.stdout, 0
        self._clicks_give_snapshots = clicks_give_snapshots
        client = {"name": "bench-agent", "version": "1"}
        self._ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
        self._send(method="notifications/initialized")
        if (opened := self._call("browser_navigate", url=url)).get("isError"):
            sys.exit(_text_of(opened))
        self._observe(None)

    def step(self, ref: str) -> str | None:
        clicked = self._call("browser_click", target=ref)
        failed = clicked.get("isError")
        self._observe(clicked if self._clicks_give_snapshots and not failed else None)
        return _text_of(clicked) if failed else None

    def seen(self) -> Seen:
        text = _text_of(self._snapshot)
        if linked := _SNAPSHOT_FILE.search(text):
            text = Path(linked[1]).read_text(encoding="utf-8")
        image = next((part["data"] for part in self._screenshot["content"] if part["type"] == "image"), "")
        return Seen(_CONTROL.findall(text), text, base64.b64decode(image))

    def _observe(self, snapshot: Any) -> None:
        self._snapshot = snapshot or self._call("browser_snapshot")
        self._screenshot = self._call("browser_take_screenshot", scale="css")

    def _call(self, tool: str, **arguments: str) -> Any:
        return self._ask("tools/call", name=tool, arguments=arguments)

    def _ask(self, method: str, **params: object) -> Any:
        self._sent += 1
        self._send(id=self._sent, method=method, params=params)
        reply: Any = next((each for each in map(json.loads, self._from) if "method" not in each), {})
        return reply.get("result") or sys.exit(f"Playwright MCP did not answer {method}: {reply}")

    def _send(self, **message: object) -> None:
        print(json.dumps({"jsonrpc": "2.0", **message}), file=self._to, flush=True)


def _text_of(result: Any) -> str:
    return "\n".join(part["text"] for part in result["content"] if part["type"] == "text")


def main() -> None:
    job, package = Job.given(), Path(sys.argv[1])
    waits = job.variant != "nowait"
    command = ["node", str(package / "cli.js"), "--headless", "--isolated", "--no-sandbox"]
    command += [
        "--executable-path",
        job.chromium,
        "--viewport-size",
        f"{WIDTH}x{HEIGHT}",
        *(() if waits else _NO_WAITS),
    ]

    @contextmanager
    def opened(url: str) -> Iterator[Harness]:
        # It closes its browser and exits when its input ends.
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8") as server:
            yield Client(server, url, clicks_give_snapshots=waits)

    about = json.loads((package / "package.json").read_text(encoding="utf-8"))
    node = subprocess.check_output(["node", "--version"], text=True).strip()
    run(job, opened, {about["name"]: about["version"], **about["dependencies"], "node": node})


if __name__ == "__main__":
    main()
