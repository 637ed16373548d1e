"""Running a suite's cases: only those that are missing, each stored as it ends."""

from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing
from threading import Event

from pointwright.data.trials import Case
from pointwright.errors import PointwrightError
from pointwright.eval.tasks.attempting import attempt
from pointwright.eval.tasks.records import Attempt, Models, Suite, Variant
from pointwright.eval.tasks.store import Store
from pointwright.progress import progress, say


def run_cases(suite: Suite, variant: Variant, models: Models, store: Store, jobs: int = 1) -> list[Attempt]:
    """An attempt for each case, in their order. A model's server that is down ends it, and never becomes a failure."""
    found = (store.judged(variant, case) for case in suite.cases)
    attempts = {(each.task, each.seed): each for each in found if each}
    waiting = [case for case in suite.cases if (case.name, case.seed) not in attempts]
    title, total = f"{suite.name}, {variant.label}", len(suite.cases)
    if attempts:
        say(f"{title}: {store.folder} holds {len(attempts):,} of {total:,} results.")

    def run(case: Case, stop: Event) -> Attempt:
        made = attempt(case, variant, models, store, stop)
        store.keep(variant, case, made)
        return made

    try:
        with progress(title, total, len(attempts)) as advance, closing(_each(run, waiting, jobs)) as finished:
            for made in finished:
                attempts[made.task, made.seed] = made
                advance(note=f"{sum(each.passed for each in attempts.values()):,} passed")
    except PointwrightError as error:
        saved = f" The results so far are in {store.folder}, and the same command goes on from them."
        raise PointwrightError(f"{error}{saved if attempts else ''}") from None
    return [attempts[case.name, case.seed] for case in suite.cases]


def _each(run: Callable[[Case, Event], Attempt], cases: Sequence[Case], jobs: int) -> Generator[Attempt]:
    stop = Event()
    if jobs == 1:  # On this thread, Ctrl-C does not have to wait for the model's reply.
        yield from (run(case, stop) for case in cases)
        return
    pool = ThreadPoolExecutor(jobs)
    try:
        yield from (each.result() for each in as_completed([pool.submit(run, case, stop) for case in cases]))
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)
