"""`synth` and `login`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option, Typer

from pointwright.cli.output import AsJson, show, table
from pointwright.errors import PointwrightError

Several = list[str] | None


def register(app: Typer) -> None:
    app.command(epilog="Example: pointwright synth --from http://localhost:3000 --out runs/my-app")(synth)
    app.command(epilog="Example: pointwright login http://localhost:3000")(login)


def synth(
    out: Annotated[Path, Option(help="The dataset folder.")],
    screens: Annotated[int | None, Option(min=1, max=10_000_000, help="How many; with --from, at most.")] = None,
    seed: Annotated[int, Option(help="One seed always gives the same screens.")] = 0,
    viewport: Annotated[Several, Option(metavar="WxH", help="In CSS pixels. Repeat it for a mix.")] = None,
    scale: Annotated[list[float] | None, Option(help="Pixels for each CSS pixel, 1 to 3.")] = None,
    theme: Annotated[Literal["light", "dark"] | None, Option(help="Default: both.")] = None,
    shard: Annotated[str, Option(metavar="I/N", help="Do one share of the work, as one of N jobs.")] = "0/1",
    split: Annotated[
        Literal["train", "validation", "heldout"] | None, Option(help="Mock: which layout families. Default: train.")
    ] = None,
    family: Annotated[Several, Option(help="Mock: only this layout family.")] = None,
    language: Annotated[Several, Option(help="Mock: only en, de, fr, ru, fa or ar.")] = None,
    source: Annotated[
        str | None, Option("--from", help="Harvest a URL, a file of URLs, an HTML file or a folder of pages.")
    ] = None,
    app: Annotated[str | None, Option(help="Harvest a running desktop application while you click through it.")] = None,
    record: Annotated[bool, Option("--record", help="Harvest while you click through a browser window.")] = False,
    pages: Annotated[int | None, Option(min=1, help="Harvest: visit at most this many. Default: 50.")] = None,
    mask: Annotated[Several, Option(metavar="SELECTOR", help="Harvest: paint over these elements.")] = None,
    allow: Annotated[Several, Option(metavar="PATH", help="Harvest: let any request to this path through.")] = None,
    as_json: AsJson = False,
) -> None:
    """Make a labelled dataset, from mock pages or from your own application."""
    from pointwright.config import validate
    from pointwright.data.settings import HarvestSettings, MockSettings, Part

    part = Part.parse(shard)
    given = {"seed": seed, "viewport": viewport, "scale": scale, "theme": theme}
    given |= {"families": family, "language": language, "pages": pages, "mask": mask, "allow": allow}
    given = {key: value for key, value in given.items() if value is not None}
    if app:
        from pointwright.data.harvest.desktop import record_desktop

        of_pages = {"viewport": viewport, "scale": scale, "theme": theme, "pages": pages, "mask": mask, "from": source}
        _refuse("has no effect on --app", shard=part.of > 1, split=split, family=family, language=language)
        _refuse("has no effect on --app", allow=allow, **of_pages)
        dataset = record_desktop(out, app, seed, screens)
    elif source is None:
        from pointwright.data.synth import synthesize

        _refuse("needs --from", record=record, pages=pages, mask=mask, allow=allow)
        if screens is None:
            raise PointwrightError("Say how many mock screens with --screens, or what to harvest with --from.")
        dataset = synthesize(out, screens, validate(MockSettings, given, "synth"), split or "train", part)
    else:
        from pointwright.data.harvest.crawl import crawl
        from pointwright.data.harvest.record import record_app

        _refuse("is for mock pages, not for --from", split=split, family=family, language=language)
        settings = validate(HarvestSettings, given, "synth")
        if record:
            unused = {"viewport": viewport, "scale": scale, "theme": theme, "pages": pages, "allow": allow}
            _refuse("has no effect on --record", shard=part.of > 1, **unused)
            dataset = record_app(out, source, settings, screens)
        else:
            dataset = crawl(out, source, settings, screens, part)

    summary = {"out": str(out), "screens": len(dataset), "targets": sum(len(s.targets) for s in dataset.labels())}
    counts = {
        name.replace("_", " "): ", ".join(f"{count:,} {reason}" for reason, count in reasons.most_common())
        for name, reasons in vars(dataset.tally).items()
        if reasons
    }
    show(summary | vars(dataset.tally), table(summary | counts), as_json=as_json)


def login(url: Annotated[str, Argument(help="A page of the application.")], as_json: AsJson = False) -> None:
    """Sign in once in a browser window. Later commands on that origin use the session."""
    import asyncio

    from pointwright.agent.sessions import log_in
    from pointwright.agent.urls import web_url

    path = asyncio.run(log_in(web_url(url)))
    show({"session": str(path)}, f"Saved to {path}. Delete that file to forget the session.", as_json=as_json)


def _refuse(reason: str, **options: object) -> None:
    for name, value in options.items():
        if value:
            raise PointwrightError(f"--{name} {reason}. Remove it, or see --help.")
