"""`pointwright serve` over HTTP beside transformers' `generate`, on screenshots that neither side has seen."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from statistics import median

from reporting import write_report
from serve_overhead import overhead_ms
from serve_peer import Peer

from pointwright.data.settings import MockSettings
from pointwright.data.synth import synthesize
from pointwright.examples import Screen
from pointwright.grounding import Grounder
from pointwright.hardware import find_gpu
from pointwright.models import resolve_model
from pointwright.progress import progress

SEED = 5150
QUESTIONS = 8
_SHARE_THAT_ROUNDING_MOVES = 0.1  # Beyond a near tie. In fp32 the tests find the two sides equal.


def fresh_screens(folder: Path, count: int, scale: int) -> list[Screen]:
    """Twice as many are made, since a few have too few targets."""
    settings = MockSettings.model_validate({"seed": SEED + scale, "viewport": "1920x1080", "scale": scale})
    made = synthesize(folder / str(scale), 2 * count, settings, "heldout")
    return [screen for index in range(len(made)) if len((screen := made[index]).targets) >= QUESTIONS][:count]


@contextmanager
def served(model: str) -> Iterator[Grounder]:
    command = [str(Path(sys.executable).with_name("pointwright")), "serve", model, "--port", "0", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            yield Grounder.connect(json.loads(server.stdout.readline() if server.stdout else "")["url"])
        finally:
            server.terminate()


class Race:
    """The sides take turns on each screenshot, so that a change in the machine's pace touches both."""

    def __init__(self, ours: Grounder, peer: Peer) -> None:
        self._ours, self._peer = ours, peer
        self.seconds: dict[str, list[float]] = defaultdict(list)
        self.agreement = Counter[str]()

    def beside_peer(self, screen: Screen, questions: int) -> None:
        texts, peer = [target.instruction for target in screen.targets[:questions]], self._peer
        ours = self._timed(f"pointwright-{questions}", lambda: self._ours.locate_all(screen.image, texts, zoom=False))
        theirs = self._timed(
            f"generate-{questions}", lambda: [peer.generate(screen.image, [text])[0] for text in texts]
        )
        self.agreement.update(peer.agreement(*pair, screen.size) for pair in zip(theirs, ours, strict=True))
        if questions > 1:
            self._timed(f"generate-batched-{questions}", lambda: peer.generate(screen.image, texts))
            another = [screen.targets[-1].instruction]
            self._timed("pointwright-1-cached", lambda: self._ours.locate_all(screen.image, another, zoom=False))

    def with_defaults(self, screen: Screen, questions: int) -> None:
        texts = [target.instruction for target in screen.targets[:questions]]
        self._timed(f"pointwright-{questions}-defaults", lambda: self._ours.locate_all(screen.image, texts))

    def ratio(self, theirs: str, ours: str) -> float:
        return sum(self.seconds[theirs]) / sum(self.seconds[ours])

    def _timed[Result](self, name: str, work: Callable[[], Result]) -> Result:
        started = time.perf_counter()
        result = work()
        self.seconds[name].append(time.perf_counter() - started)
        return result


def race(ours: Grounder, peer: Peer, screens: Sequence[Screen]) -> Race:
    """Each screenshot is used for one measurement, so our cache of screenshots never has it."""
    Race(ours, peer).beside_peer(screens[0], 1)
    timed = Race(ours, peer)
    events = [(event, questions) for event in (timed.beside_peer, timed.with_defaults) for questions in (QUESTIONS, 1)]
    with progress("Timing", len(screens) - 1) as advance:
        for turn, screen in enumerate(screens[1:]):
            event, questions = events[turn % len(events)]
            event(screen, questions)
            advance()
    return timed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolVLM-256M-Instruct")
    parser.add_argument("--rounds", type=int, default=3, help="Screenshots for each measurement.")
    options = parser.parse_args()
    model, gpu = resolve_model(options.model), find_gpu()
    with tempfile.TemporaryDirectory() as folder:
        screens, large = fresh_screens(Path(folder), 1 + 4 * options.rounds, 1), fresh_screens(Path(folder), 9, 2)
    with served(options.model) as ours:
        timed = race(ours, Peer(model), screens)
    if timed.agreement["different"] > _SHARE_THAT_ROUNDING_MOVES * timed.agreement.total():
        sys.exit(f"The sides did not give the same answers: {dict(timed.agreement)}")
    ratios = {
        "generate-8": timed.ratio("generate-8", "pointwright-8"),
        "generate-1": timed.ratio("generate-1", "pointwright-1"),
        "generate-batched-8": timed.ratio("generate-batched-8", "pointwright-8"),
    }
    overhead = overhead_ms(model, large, QUESTIONS)
    write_report(
        "serve",
        {
            "versions": {name: version(name) for name in ("pointwright", "torch", "transformers", "pillow")},
            "model": model.identity.model_dump(),
            "seconds": timed.seconds,
            "answers": timed.agreement,
            "overhead_ms_at_4k": overhead,
            "ratios": ratios,
        },
        gpu=gpu and gpu.name,
    )
    lines = [f"{name:28}{median(seconds):8.2f} s" for name, seconds in sorted(timed.seconds.items())]
    lines += [f"{'overhead at 4K, ' + name:28}{median(times):8.0f} ms" for name, times in overhead.items()]
    lines += [f"{'faster than ' + name:30}{ratio:6.1f}x" for name, ratio in ratios.items()]
    print(*lines, f"answers: {dict(timed.agreement)}", sep="\n")


if __name__ == "__main__":
    main()
