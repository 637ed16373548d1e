"""Before a long run, the real model goes through a few steps, the merge, the server and the parity check.

It all happens in a child process, which gives back all of its GPU memory and belongs to no launcher's group.
"""

import hashlib
import os
import shutil
import signal
import sys
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from pointwright.cli.preflight import check_machine
from pointwright.cli.preparation import prepare_data
from pointwright.cli.recipes import Recipe
from pointwright.cli.runs import Run
from pointwright.config import load_settings
from pointwright.data.episodes import open_either
from pointwright.dataset import Dataset
from pointwright.errors import PointwrightError
from pointwright.files import read_text, write_json, write_text
from pointwright.grounding import Grounder
from pointwright.hardware import GIB, find_gpu
from pointwright.models import Model, resolve_model
from pointwright.progress import say
from pointwright.serve.tether import tethered
from pointwright.serve.vllm_memory import weights_gib
from pointwright.train.settings import ADJUSTABLE, RoundSettings

_STEPS = 3
_EPISODES = 1
_LONG_MINUTES = 20
_GPU_FLOPS = 1e14
_SCREENS_OF_A_CRAWL = 500  # How many it gives is not known before it is made.
_STEPS_OF_AN_EPISODE = 10
_FAILURE = "failure.txt"


def rehearse_if_due(recipe: Recipe, base: Model, run: Run) -> None:
    """Once for each run. The stamp and the folder are hidden, so that they do not count as a run's work."""
    stamp, folder = run.folder / ".rehearsed", run.folder / ".rehearsal"
    shutil.rmtree(folder, ignore_errors=True)  # Gigabytes, if a kill came during the last one.
    subject = f"{base.identity!r} {recipe.train.model_dump(exclude=set(ADJUSTABLE))}"
    digest = hashlib.sha256(subject.encode()).hexdigest()
    done = (stamp.exists() and read_text(stamp) == digest) or any(run.folder.glob("checkpoints/*"))
    if done or not is_wanted(recipe, base):
        return
    check_machine(training=True, serving=True)
    say("Rehearsing a few steps, the merge and serving, so that a broken link shows now. rehearse=false skips it.")
    folder.mkdir(mode=0o700)
    try:
        write_json(Run(folder).recipe, _shortened(recipe, base).model_dump(mode="json"))
        _run_child(folder)
    finally:
        shutil.rmtree(folder, ignore_errors=True)
    write_text(stamp, digest)
    say("The rehearsal passed. Now for the run itself.")


def is_wanted(recipe: Recipe, base: Model) -> bool:
    if recipe.rehearse != "auto":
        return recipe.rehearse
    return bool(find_gpu() and find_spec("vllm")) and _rough_minutes(recipe, base) > _LONG_MINUTES


def _rough_minutes(recipe: Recipe, base: Model) -> float:
    """As if every screen were of the largest size. A weight takes two bytes, and six operations a token."""
    data, train = recipe.data, recipe.train
    mixed = sum(len(open_either(each.path)) for each in data.mix)
    screens = data.screens + mixed + _SCREENS_OF_A_CRAWL * bool(data.from_) + _STEPS_OF_AN_EPISODE * data.demonstrations
    a_screen = 3 * weights_gib(base) * GIB * base.max_tokens / _GPU_FLOPS / 60
    plain, rounds = a_screen * screens * train.epochs, 2 * a_screen * recipe.rounds.screens * recipe.rounds.count
    return min(plain, train.minutes or plain) + min(rounds, recipe.rounds.minutes or rounds)


def _shortened(recipe: Recipe, base: Model) -> Recipe:
    """Without validation, the weights that are merged are the tuned ones. The user's application is left alone."""
    data = {"screens": 2 * _STEPS, "validation_screens": 0, "heldout_screens": 1, "from_": None}
    data |= {"demonstrations": min(recipe.data.demonstrations, _EPISODES), "validation_demonstrations": 0}
    train = {"epochs": 1, "minutes": None, "screens_per_step": 2}
    benchmarks = ("heldout", *(name for name in recipe.eval.benchmarks if name not in ("heldout", "app")))
    changes = {
        "model": recipe.model.model_copy(update={"revision": base.revision}),
        "data": recipe.data.model_copy(update=data),
        "train": recipe.train.model_copy(update=train),
        "rounds": RoundSettings(),
        "eval": recipe.eval.model_copy(update={"benchmarks": benchmarks, "task_seeds": 0}),
    }
    return recipe.model_copy(update=changes)


def _run_child(folder: Path) -> None:
    from pointwright.train.crew import LAUNCHER_KEYS

    launched = (*LAUNCHER_KEYS, "ACCELERATE_") if "LOCAL_RANK" in os.environ else ()
    environment = {name: value for name, value in os.environ.items() if not name.startswith(launched)}
    with tethered([sys.executable, "-P", "-m", __name__, str(folder)], environment, sys.stderr.buffer) as child:
        code = child.wait()
    if code:
        stated = folder / _FAILURE
        cause = read_text(stated) if stated.exists() else f"It ended with exit code {code}; see the lines above."
        raise PointwrightError(
            f"The rehearsal failed, so the run was not started. {cause} To train all the same, add rehearse=false."
        )


def _rehearse(run: Run) -> None:
    from pointwright.cli.doctor_endpoint import ask_endpoint
    from pointwright.serve.parity import compare
    from pointwright.serve.server import serving
    from pointwright.train.loop import train

    recipe = load_settings(Recipe, run.recipe)
    # This also tries the paths of the user's datasets and benchmarks. Only what is made here is used.
    mixture, _ = prepare_data(recipe, run)
    made = [each for each in mixture if each.dataset.folder.resolve().is_relative_to(run.folder.resolve())]
    train(recipe.model.resolve(), made, recipe.train, run.model, run.folder)
    tuned = resolve_model(run.model)
    with serving(tuned) as server:
        probes = ask_endpoint(server.url, Grounder.connect(server.url), tuned)
    parity = compare(tuned, probes)  # The server has left the GPU.
    if parity.drifts:
        raise PointwrightError(" ".join(parity.drifts))
    say(f"{parity.summary}.")
    Grounder.load(run.model).locate(
        Dataset(run.data("heldout"))[0].image, "the first button", zoom=True
    )  # As calibration asks.


def _main(folder: Path) -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        try:
            _rehearse(Run(folder))
        except (PointwrightError, OSError) as error:
            write_text(folder / _FAILURE, str(error))
        else:
            return 0
    return 1


if __name__ == "__main__":
    sys.exit(_main(Path(sys.argv[1])))
