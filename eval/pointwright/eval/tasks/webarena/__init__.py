"""WebArena and VisualWebArena: their own task files, on sites that the user hosts."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from pointwright.agent import Browser
from pointwright.agent.planners import Planner
from pointwright.agent.steps import Result
from pointwright.agent.urls import origin_of
from pointwright.data.trials import Case, Trial, Unjudgeable, Verdict
from pointwright.errors import PointwrightError
from pointwright.eval.tasks.webarena.evaluators import Evaluators
from pointwright.eval.tasks.webarena.sites import Sites
from pointwright.eval.tasks.webarena.task_files import Task, read_tasks
from pointwright.files import write_json
from pointwright.images import to_png

_STEPS = 30
_VIEWPORT = {"width": 1280, "height": 720}
_ASKS_FOR_A_PASSWORD = "() => document.querySelector('input[type=password]')?.checkVisibility() && location.href"


def webarena_cases(
    task_files: Path, sites: Mapping[str, str], judge: Planner | None, *, visual: bool = False
) -> list[Case]:
    """`visual` chooses VisualWebArena's rules or WebArena's."""
    hosted = Sites(sites)
    return [Case(str(task.task_id), 0, partial(_stage, task, hosted, judge)) for task in read_tasks(task_files, visual)]


@contextmanager
def _stage(task: Task, sites: Sites, judge: Planner | None) -> Iterator[Trial]:
    with ExitStack() as stack:
        with _or_unjudgeable():
            task = task.on(sites)
            own = sorted({*map(sites.url, task.sites), *map(sites.owner_of, task.start_urls)})
            evaluators = Evaluators(task, sites, own, judge)
            sites.check_up(own)
            scratch = Path(stack.enter_context(TemporaryDirectory()))
            images = _saved_images(task, sites, scratch / "images")
            browser = stack.enter_context(_open(task, scratch, images))
            _check_signed_in(task, browser)
            for url in [*task.start_urls[1:], *(image.as_uri() for image in images)]:
                browser.open_behind(url)

        def judge_run(result: Result) -> Verdict:
            with _or_unjudgeable():
                try:
                    return evaluators.verdict(result, browser)
                finally:
                    sites.check_up(own)

        readable = [{"origin": origin} for origin in sites.origins]
        writable = [{"origin": origin_of(url), "action": "write"} for url in own]
        settings = {"max_steps": _STEPS, "permissions": {"allow": readable + writable}}
        yield Trial(_goal(task, images), browser, settings, judge_run)


@contextmanager
def _or_unjudgeable() -> Iterator[None]:
    """A file that is damaged, a page that does not open or a judge that is down is no failure of the agent's."""
    try:
        yield
    except PointwrightError as error:
        raise Unjudgeable(str(error)) from None


def _saved_images(task: Task, sites: Sites, folder: Path) -> list[Path]:
    paths = [folder / f"input_{number}.png" for number in range(len(task.images))]
    for source, path in zip(task.images, paths, strict=True):
        folder.mkdir(exist_ok=True)
        path.write_bytes(to_png(task.picture(source, sites)))
    return paths


def _open(task: Task, scratch: Path, images: list[Path]) -> Browser:
    if task.storage_state:
        session = task.find(task.storage_state, "Make it with the benchmark's auto_login.py")
    else:  # The task is set for a visitor, whatever `pointwright login` has saved.
        write_json(session := scratch / "session.json", {})
    size = _VIEWPORT | (task.viewport_size or {})
    folder = images[0].parent if images else None
    return Browser.open(task.start_urls[0], viewport=(size["width"], size["height"]), folder=folder, session=session)


def _check_signed_in(task: Task, browser: Browser) -> None:
    asked_at = task.storage_state and browser.evaluate(_ASKS_FOR_A_PASSWORD)
    if asked_at and asked_at.rstrip("/") != task.start_urls[0].rstrip("/"):
        raise Unjudgeable(f"The sign-in in {task.storage_state} has expired. Make the file again.")


def _goal(task: Task, images: list[Path]) -> str:
    """A goal is words alone, so each image that belongs to it is shown in a tab."""
    lines = [
        f"Input image {number} is open in tab {len(task.start_urls) + number}, and is the file {image.name}."
        for number, image in enumerate(images, 1)
    ]
    return "\n".join([task.intent, *lines])
