"""Starts a side of the agent benchmark in its own process, and a peer in its own environment."""

import dataclasses
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from agent_job import Job

from pointwright.files import read_json, write_json

OURS = "pointwright"
# A side's harness and variant.
SIDES = {OURS: (OURS, ""), f"{OURS}-whole": (OURS, "whole")}
_HERE = Path(__file__).resolve().parent


def run_side(harness: str, job: Job) -> Any:
    out = Path(job.out)
    write_json(out / "job.json", dataclasses.asdict(job))
    finished = subprocess.run(
        [sys.executable, _HERE / f"agent_{harness.replace('-', '_')}.py", out / "job.json"],
        cwd=out,
        env=os.environ | {"POINTWRIGHT_CHROMIUM": job.chromium},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    if finished.returncode:
        sys.exit(f"{finished.stdout[-4000:]}\n{out.name} failed.")
    return read_json(job.outcome)
