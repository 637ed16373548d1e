"""How long `pointwright train` takes to reach its first step, and its memory, as the dataset grows."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from reporting import write_report
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from pointwright.data.settings import MockSettings
from pointwright.data.synth import synthesize
from pointwright.dataset import SCREENS_PER_SHARD, shard_path

SCREENS = (20_000, 200_000)


def measure(shard: Path, screens: int, folder: Path, minutes: float) -> dict[str, float]:
    """Every shard is a link to one rendered shard, since making them all would take hours."""
    data, count = folder / "data", -(-screens // SCREENS_PER_SHARD)
    data.mkdir(parents=True)
    for index in range(count):
        shard_path(data, index, count).hardlink_to(shard)
    recipe = ["smoke", "data.screens=0", f"data.mix=[{{path: {data}}}]", f"train.minutes={minutes}"]
    started = time.time()
    process = subprocess.Popen([Path(sys.executable).with_name("pointwright"), "train", *recipe], cwd=folder)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Training on {screens:,} screens failed.")
    steps = EventAccumulator(str(folder / "runs/smoke/logs")).Reload().Scalars("train/loss")
    return {
        "seconds_to_first_step": round(steps[0].wall_time - started, 1),
        "steps": len(steps),
        "peak_megabytes": usage.ru_maxrss * 1024 // 10**6,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=0.3, help="of training on each dataset")
    minutes = parser.parse_args().minutes
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (shard,) = synthesize(folder / "shard", SCREENS_PER_SHARD, MockSettings(seed=2027)).folder.glob("*.parquet")
        figures = {str(screens): measure(shard, screens, folder / str(screens), minutes) for screens in SCREENS}
    write_report("scale", {"by_screens": figures})
    print(json.dumps(figures, indent=2))


if __name__ == "__main__":
    main()
