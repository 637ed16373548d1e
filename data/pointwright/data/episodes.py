"""Agent episodes as a dataset: a folder of Parquet shards with one row for each step that is worth imitating."""

import hashlib
import json
from collections import Counter
from collections.abc import Container, Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
from PIL import Image

from pointwright.actions import Action, as_json, parse_action
from pointwright.agent.menu import Menu
from pointwright.agent.moment import Moment
from pointwright.agent.steps import Step
from pointwright.agent.traces.store import Traces
from pointwright.chat import images_of
from pointwright.dataset import Dataset
from pointwright.errors import PointwrightError
from pointwright.geometry import Size
from pointwright.images import image_size, to_png
from pointwright.shards import IMAGE, Layout, Shards, header_of, shards_in, write_series

FORMAT_VERSION = 1
STEPS_PER_SHARD = 128
_SCHEMA = pa.schema(
    [
        ("episode", pa.string()),
        ("step", pa.int32()),
        ("source", pa.string()),
        ("group", pa.string()),
        ("images", pa.list_(IMAGE)),
        ("image_sizes", pa.list_(pa.list_(pa.int32()))),
        ("moment", pa.string()),  # JSON, as is the action.
        ("reason", pa.string()),
        ("action", pa.string()),
    ]
)
_PLAIN_COLUMNS = ("episode", "step", "source", "group", "reason")
LAYOUT = Layout("episodes", FORMAT_VERSION, _SCHEMA, {"images": [{"_type": "Image"}]}, 1, "pointwright trace export")


class Example(NamedTuple):
    episode: str
    step: int
    source: str
    group: str  # What splits go by.
    moment: Moment
    reason: str
    action: Action  # As the model should write it.


class Outline(NamedTuple):
    episode: str
    group: str
    standing: str  # Equal for steps with the same system message.
    characters: int  # Of the prompt after the system message, and of the reply.
    images: list[Size]  # Those that the prompt shows.


class Episodes(Shards[Example]):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder, LAYOUT, _from_row)

    def counts(self) -> dict[str, Counter[str]]:
        """Of steps, by their episode, source, action and mode."""
        counts: dict[str, Counter[str]] = {name: Counter() for name in ("episode", "source", "action", "mode")}
        for each in self.labels():
            values = (each.episode, each.source, each.action.action, each.moment.prompter.mode)
            for count, value in zip(counts.values(), values, strict=True):
                count[value] += 1
        return counts

    def outline(self) -> Iterator[Outline]:
        """It is measured on the prompt as this release words it."""
        for example in self.labels():
            prompter = example.moment.prompter
            system, *rest = prompter.chat(example.moment.situation)
            texts = [part for message in rest for part in message.parts if isinstance(part, str)]
            yield Outline(
                example.episode,
                example.group,
                hashlib.sha256(ascii(system.parts).encode()).hexdigest()[:16],
                sum(map(len, texts)) + len(prompter.menu.spell(example.reason, example.action)),
                [Size(*image.size) for image in images_of(rest)],
            )


def open_either(folder: Path) -> Dataset | Episodes:
    return Episodes(folder) if holds_episodes(folder) else Dataset(folder)


def holds_episodes(folder: Path) -> bool:
    header = next(map(header_of, shards_in(folder)), None)
    return header is not None and header["kind"] == LAYOUT.kind


def write_episode_shard(path: Path, examples: Iterable[Example], origin: dict[str, Any]) -> None:
    """`origin` records how the steps were made. With `"private": True` they show a user's own application."""
    rows, digest = list(map(_to_row, examples)), hashlib.sha256()
    for row in rows:
        for image in row["images"]:
            digest.update(image["bytes"])
        digest.update(json.dumps([row["moment"], row["reason"], row["action"]]).encode())
    LAYOUT.write(path, rows, {"sha256": digest.hexdigest(), "origin": origin})


def write_episodes(folder: Path, examples: Iterable[Example], origin: dict[str, Any]) -> Episodes:
    write_series(
        folder, "steps", examples, STEPS_PER_SHARD, lambda path, batch, _: write_episode_shard(path, batch, origin)
    )
    return Episodes(folder)


def examples_of(traces: Traces, run: str, *, source: str, group: str, skip: Container[int] = ()) -> Iterator[Example]:
    """A step that is left out still shows in the history of later ones, which so teach how to recover."""
    for step in traces.steps(run):
        if step.number in skip or not is_worth_imitating(step):
            continue
        if (moment := traces.moment(run, step.number)) is None:
            raise PointwrightError(
                f"Step {step.number} of run {run} was stored without what its model saw, as earlier releases did. "
                "Run the task again to export it."
            )
        action = parse_action(_as_written(step.action or {}, moment.prompter.menu))
        yield Example(run, step.number, source, group, moment, step.reason, action)


def is_worth_imitating(step: Step) -> bool:
    # An action that went well, with only strangers' requests blocked, counts as confirmed.
    went_well = step.confirmed or (step.confirmed is None and (step.outcome is None or step.outcome.ok))
    return step.by == "model" and step.action is not None and went_well


def _as_written(target: dict[str, Any], menu: Menu) -> dict[str, Any]:
    """Without the points that the grounder added to descriptions."""
    is_grounded = menu.descriptions and "element_desc" in target
    kept = {key: value for key, value in target.items() if not (key == "point" and is_grounded)}
    return kept | ({"to": _as_written(kept["to"], menu)} if "to" in kept else {})


def _to_row(example: Example) -> dict[str, Any]:
    pngs = example.moment.pngs()
    return {name: getattr(example, name) for name in _PLAIN_COLUMNS} | {
        "images": [{"bytes": png, "path": None} for png in pngs],
        "image_sizes": [list(image_size(png)) for png in pngs],
        "moment": json.dumps(example.moment.facts()),
        "action": json.dumps(as_json(example.action)),
    }


def _from_row(row: dict[str, Any]) -> Example:
    """Where the images were left unread, blank ones of their sizes stand in."""
    pngs = [image["bytes"] for image in row.get("images", ())] or [_blank(*size) for size in row["image_sizes"]]
    return Example(
        moment=Moment.restore(json.loads(row["moment"]), pngs),
        action=parse_action(json.loads(row["action"])),
        **{name: row[name] for name in _PLAIN_COLUMNS},
    )


@lru_cache(64)
def _blank(width: int, height: int) -> bytes:
    return to_png(Image.new("1", (width, height)))
