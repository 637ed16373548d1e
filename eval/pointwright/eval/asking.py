"""Asking a model a benchmark's questions: several screenshots at once, each answer saved as it comes."""

import itertools
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import replace
from pathlib import Path

from pointwright.data.benchmarks import Benchmark, Shot
from pointwright.errors import PointwrightError
from pointwright.eval.predictions import Predictions, Source, Timing, read_predictions, source_path, write_predictions
from pointwright.examples import Answer
from pointwright.grounding import Grounder
from pointwright.progress import progress, say

CONCURRENCY = 4
_SHOTS_ASKED_AGAIN = 8
_LEAST_AGREEMENT = 0.75  # Batching on a GPU moves a few answers even under the same weights.


def ask(
    grounder: Grounder, benchmark: Benchmark, save_to: Path, *, zoom: bool | None = None, concurrency: int = CONCURRENCY
) -> Predictions:
    """Goes on from the answers in `save_to`, if the same model gave them to the same questions.

    A request that still fails after its retries ends the evaluation. It never becomes a miss.
    """
    answers = _saved_answers(grounder, benchmark, save_to, zoom)
    write_predictions(save_to, answers, benchmark)  # Without a torn last line.
    waiting = [replace(shot, items=[i for i in shot.items if not answers.answered(i.id)]) for shot in benchmark.shots]
    waiting = [shot for shot in waiting if shot.items]
    total = len(benchmark.items)
    done = total - sum(len(shot.items) for shot in waiting)
    if done:
        say(f"Going on with {benchmark.name}: {save_to} holds {done:,} of {total:,} answers.")
    pool = ThreadPoolExecutor(concurrency)
    try:
        with save_to.open("a", encoding="utf-8") as file, progress(f"Asking {benchmark.name}", total, done) as advance:
            for request in as_completed([pool.submit(_ask_shot, grounder, shot, zoom) for shot in waiting]):
                batch, seconds = request.result()
                answers.update(batch)
                answers.timings |= dict.fromkeys(batch, Timing(round(seconds, 4), concurrency))
                file.write(answers.lines(batch))
                file.flush()
                advance(len(batch))
    except PointwrightError as error:
        saved = f" The {len(answers):,} answers so far are in {save_to}, and the same command goes on from them."
        raise type(error)(f"{error}{saved if answers else ''}") from None
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    write_predictions(save_to, answers, benchmark)  # In the items' order.
    return answers


def _ask_shot(grounder: Grounder, shot: Shot, zoom: bool | None) -> tuple[dict[str, Answer], float]:
    image, started = shot.source(), time.perf_counter()
    answers = grounder.locate_all(image, [item.instruction for item in shot.items], zoom=zoom)
    return {item.id: answer for item, answer in zip(shot.items, answers, strict=True)}, time.perf_counter() - started


def _saved_answers(grounder: Grounder, benchmark: Benchmark, path: Path, zoom: bool | None) -> Predictions:
    source = Source.of(benchmark, grounder.identity, zoom)
    if path.is_file() and path.stat().st_size:
        stored = Source.beside(path)
        if stored and not source.differences(stored):
            saved = read_predictions(path, benchmark)
            if grounder.identity.weights_sha256 or _answers_as_before(grounder, benchmark.shots, saved, zoom):
                saved.source = source
                return saved
        _set_aside(path)
    return Predictions(source=source)


def _answers_as_before(grounder: Grounder, shots: Sequence[Shot], saved: Predictions, zoom: bool | None) -> bool:
    """A plain server does not say which weights it holds, so some screenshots are asked about again."""
    answered = [replace(shot, items=[item for item in shot.items if saved.answered(item.id)]) for shot in shots]
    agreed = [
        (answer.status, answer.point) == (saved[item_id].status, saved[item_id].point)
        for shot in [shot for shot in answered if shot.items][:_SHOTS_ASKED_AGAIN]
        for item_id, answer in _ask_shot(grounder, shot, zoom)[0].items()
    ]
    return sum(agreed) >= _LEAST_AGREEMENT * len(agreed)


def _set_aside(path: Path) -> None:
    names = (path.with_stem(f"{path.stem}-earlier-{number}") for number in itertools.count(1))
    aside = path.rename(next(name for name in names if not name.exists()))
    if source_path(path).is_file():
        source_path(path).rename(source_path(aside))
    say(f"The saved answers may be another model's, or to other questions. They are kept as {aside}.")
