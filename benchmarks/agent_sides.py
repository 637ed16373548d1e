"""Starts a side of the agent benchmark in its own process, and a peer in its own environment."""

import dataclasses
import os
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

from agent_job import Job
from peers import PEERS, python_with

from pointwright.files import read_json, write_json

OURS, WHOLE = "pointwright", "pointwright-whole"
# A side's harness and variant.
SIDES = {OURS: (OURS, ""), WHOLE: (OURS, "whole")} | {
    side: (peer, variant)
    for peer in ("browsergym", "browser-use", "playwright-mcp")
    for side, variant in ((peer, ""), (f"{peer}-nowait", "nowait"))
}
_HERE = Path(__file__).resolve().parent
_PLAYWRIGHT_MCP = "0.0.88"  # It pins its two dependencies.
_OFFLINE = {
    "ANONYMIZED_TELEMETRY": "false",
    "BROWSER_USE_CLOUD_SYNC": "false",
    "BROWSER_USE_VERSION_CHECK": "false",
    "PLAYWRIGHT_SKIP_BROWSER_DOWNLOAD": "1",
}


@cache
def command_for(harness: str) -> list[str | Path]:
    stem = f"agent_{harness.replace('-', '_')}"
    script = _HERE / f"{stem}.py"
    if harness == OURS:
        return [sys.executable, script]
    if harness == "playwright-mcp":
        return [sys.executable, script, _install_playwright_mcp()]
    return [python_with(f"{stem}.txt", constrained=harness != "browser-use"), script]


def _install_playwright_mcp() -> Path:
    folder = PEERS / "playwright-mcp"
    package = folder / "node_modules/@playwright/mcp"
    if not (shutil.which("node") and shutil.which("npm")):
        sys.exit("Playwright MCP needs Node.js 20 or later, with npm. Install it, or leave that peer out with --sides.")
    if not (package / "package.json").exists() or read_json(package / "package.json")["version"] != _PLAYWRIGHT_MCP:
        quietly = ["--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier", "--loglevel=error"]
        command = ["npm", "install", "--prefix", str(folder), *quietly, f"@playwright/mcp@{_PLAYWRIGHT_MCP}"]
        if subprocess.run(command, stdout=sys.stderr).returncode:
            sys.exit(f"Cannot install Playwright MCP into {folder}.")
    return package


def run_side(harness: str, job: Job) -> Any:
    out = Path(job.out)
    write_json(out / "job.json", dataclasses.asdict(job))
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        # Peers leave profiles and settings behind, and would read the user's own.
        private = {"TMPDIR": scratch, "BROWSER_USE_CONFIG_DIR": scratch}
        finished = subprocess.run(
            [*command_for(harness), out / "job.json"],
            cwd=out,
            env=os.environ | _OFFLINE | private | {"POINTWRIGHT_CHROMIUM": job.chromium},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
    if finished.returncode:
        sys.exit(f"{finished.stdout[-4000:]}\n{out.name} failed.")
    return read_json(job.outcome)
