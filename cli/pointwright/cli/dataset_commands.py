"""The commands that read other tools' labels and show a dataset. Each imports its stage when called."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option, Typer

from pointwright.cli.output import AsJson, show, table
from pointwright.errors import PointwrightError

FormatName = Literal["screenspot", "seeclick", "coco", "label-studio", "ms-swift"]
_VALUES_A_LINE = 8


def register(app: Typer) -> None:
    app.command("import", epilog="Example: pointwright import coco labels.json --out runs/mine")(import_dataset)
    app.command("inspect", epilog="Example: pointwright inspect runs/mine --screens 20")(inspect_dataset)


def import_dataset(
    format_name: Annotated[FormatName, Argument(metavar="FORMAT", help="It decides the boxes' units.")],
    path: Annotated[Path, Argument(metavar="PATH", help="An annotation file, or a folder of them.")],
    out: Annotated[Path, Option(help="The dataset folder, new or empty.")],
    images: Annotated[Path | None, Option(help="The screenshots' folder. Default: beside the annotations.")] = None,
    as_json: AsJson = False,
) -> None:
    """Turn another tool's labelled screenshots into a dataset."""
    from pointwright.cli.runs import claim_folder
    from pointwright.data.imports.importer import import_annotations
    from pointwright.files import is_vacant

    is_new = not out.exists()
    with claim_folder(out, out):
        try:
            dataset = import_annotations(format_name, path, out, images)
        finally:
            if is_new and is_vacant(out):
                shutil.rmtree(out, ignore_errors=True)
    summary = {"out": str(out), "screens": len(dataset), "targets": sum(len(s.targets) for s in dataset.labels())}
    left_out = vars(dataset.tally)
    show(summary | left_out, table(summary | _count_lines(left_out)), as_json=as_json)


def inspect_dataset(
    folder: Annotated[Path, Argument(metavar="DIR", help="A dataset folder.")],
    out: Annotated[Path | None, Option(help="An .html file, or a folder for one. Default: in runs/inspect/.")] = None,
    screens: Annotated[int, Option(min=0, max=2000, help="How many screens the gallery shows.")] = 60,
    seed: Annotated[int, Option(help="Another seed shows other screens.")] = 0,
    as_json: AsJson = False,
) -> None:
    """Count a dataset's targets, and draw a gallery of its boxes. Of an agent's episodes, count the steps."""
    from pointwright.cli.runs import RUNS
    from pointwright.data.episodes import holds_episodes
    from pointwright.data.inspection import measure, page_path, write_page
    from pointwright.dataset import Dataset

    if holds_episodes(folder):
        if out:
            raise PointwrightError(f"{folder} holds episodes, which are counted and have no gallery. Leave out --out.")
        _count_episodes(folder, as_json=as_json)
        return
    dataset = Dataset(folder)
    page = page_path(dataset, out, RUNS / "inspect")
    statistics = measure(dataset)
    write_page(page, dataset, statistics, screens, seed)
    counts = {name: {value: row["targets"] for value, row in rows.items()} for name, rows in statistics.by.items()}
    lines = _count_lines({f"by_{name}": row for name, row in counts.items()} | vars(dataset.tally))
    text = table({"screens": f"{statistics.screens:,}", "targets": f"{statistics.targets:,}", **lines, "report": page})
    show(vars(statistics) | {"report": str(page)}, text, as_json=as_json)


def _count_episodes(folder: Path, *, as_json: bool) -> None:
    from pointwright.actions import ACTIONS
    from pointwright.data.episodes import Episodes

    episodes = Episodes(folder)
    counts = episodes.counts()
    totals = {"episodes": len(counts.pop("episode")), "steps": len(episodes)}
    by = {name: dict(count.most_common()) for name, count in counts.items()}
    lines = {name: f"{total:,}" for name, total in totals.items()}
    lines |= _count_lines({f"by_{name}": row for name, row in by.items()}, len(ACTIONS))
    show(totals | {"by": by, "private": episodes.private}, table(lines), as_json=as_json)


def _count_lines(sections: Mapping[str, Mapping[str, int]], most: int = _VALUES_A_LINE) -> dict[str, str]:
    lines = {}
    for title, counts in sections.items():
        if counts:
            shown = [f"{value}: {count:,}" for value, count in counts.items()]
            more = [f"and {len(shown) - most:,} more"] if len(shown) > most else []
            lines[title.replace("_", " ")] = ", ".join(shown[:most] + more)
    return lines
