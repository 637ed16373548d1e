"""Gives a peer an environment of its own, under runs/peers."""

import os
import subprocess
import sys
from functools import cache
from pathlib import Path

from pointwright.files import write_text

_HERE = Path(__file__).resolve().parent
PEERS = Path("runs/peers").resolve()
_OLDER_PYTHON = {"agent_browsergym.txt": "3.12"}  # The greenlet that it pins has no later build.


@cache
def python_with(requirements: str, *, constrained: bool = True) -> Path:
    """`requirements` is a file here, such as train_trl.txt. What it leaves open, constraints.txt may decide."""
    if ready := os.environ.get("POINTWRIGHT_PEER_PYTHON"):  # For a machine that cannot install anything.
        return Path(ready)
    uv, pins = Path(sys.executable).with_name("uv"), _HERE / requirements
    folder = PEERS / pins.stem.partition("_")[2]
    own = {line.partition("==")[0] for line in pins.read_text().splitlines() if "==" in line}
    ours = (_HERE.parent / "constraints.txt").read_text().splitlines() if constrained else []
    python = _OLDER_PYTHON.get(requirements, sys.executable)
    shared = folder.with_suffix(".txt")
    write_text(shared, "\n".join(line for line in ours if line.partition("==")[0] not in own))
    for command in (
        [uv, "venv", "--quiet", "--allow-existing", "--python", python, folder],
        [uv, "pip", "install", "--quiet", "--python", folder, "--requirements", pins, "--constraints", shared],
    ):
        if subprocess.run(list(map(str, command))).returncode:
            sys.exit(f"Cannot install {pins} into {folder}.")
    return folder / "bin" / "python"
