"""Starts a side of the training benchmark in its own process, and a peer in its own environment."""

import dataclasses
import json
import os
import subprocess
import sys
from pathlib import Path

from peers import python_with
from train_job import Job, Outcome

from pointwright.files import write_text
from pointwright.progress import say

_HERE = Path(__file__).parent
_OFFLINE = {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "USE_HF": "1"}
# Our trainer tells glibc to keep freed memory. Anyone can do that for a peer, so the peers get it too.
_ALLOCATOR = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**30)}


def python_for(trainer: str) -> Path:
    return Path(sys.executable) if trainer == "ours" else python_with(f"train_{trainer}.txt")


def run_side(trainer: str, job: Job, benchmark: str = "train") -> Outcome:
    """`trainer` is ours, trl or swift."""
    out = Path(job.out)
    say(f"Training: {out.name}")
    write_text(out / "job.json", json.dumps(dataclasses.asdict(job)))
    caches = {"HF_DATASETS_CACHE": str(out / "cache"), "MODELSCOPE_CACHE": str(out / "cache")}
    environment = {**os.environ, **_OFFLINE, **caches, **({} if trainer == "ours" else _ALLOCATOR)}
    finished = subprocess.run(
        [python_for(trainer), _HERE / f"{benchmark}_{trainer}.py", out / "job.json"],
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    if finished.returncode:
        sys.exit(f"{finished.stdout[-4000:]}\n{out.name} failed.")
    return Outcome.read(job.outcome)
