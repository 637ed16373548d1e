"""Instructions that a model is told of in a line each, and reads in full only when it needs them."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from pydantic import BaseModel, Field

from pointwright.config import parse_words, validate
from pointwright.errors import PointwrightError
from pointwright.files import read_text

_LONGEST_SKILL, _MOST_SKILLS = 50_000, 200
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)\n---[ \t]*(?:\n(.*))?", re.DOTALL)


class Skill(BaseModel):
    name: str = Field(min_length=1, max_length=64)
    description: str = Field(min_length=1, max_length=1024)
    body: str


class Skills:
    def __init__(self, places: Sequence[Path]) -> None:
        """Each place is a skill's file, its folder, or a folder of those."""
        self._all: dict[str, Skill] = {}
        self._read: list[Skill] = []
        for path in dict.fromkeys(path.resolve() for place in places for path in _files(place.expanduser())):
            skill = _parse(path)
            if skill.name.casefold() in self._all:
                raise PointwrightError(f"Two skills are called {skill.name}. Rename the one in {path}.")
            self._all[skill.name.casefold()] = skill
            if len(self._all) > _MOST_SKILLS:
                raise PointwrightError(f"There are over {_MOST_SKILLS} skills. Name fewer as `skills`.")

    def read(self, name: str) -> tuple[bool | None, str]:
        """Whether the step is confirmed, and what the model is told of it."""
        skill = self._all.get(name.strip().casefold())
        if skill is None:
            return False, f"ERROR: there is no such skill. There are: {', '.join(self._all) or 'none'}."
        if skill not in self._read:
            self._read.append(skill)
        return None, "It is now among the standing instructions."

    def words(self) -> str:
        unread = [f"- {each.name}: {each.description}" for each in self._all.values() if each not in self._read]
        bodies = [f"The skill {each.name}:\n{each.body}" for each in self._read]
        return "\n".join([*["Skills to read when one fits:"] * bool(unread), *unread, *bodies])


def _files(place: Path) -> Iterator[Path]:
    found = [place] if place.is_file() else [*place.glob("[Ss][Kk][Ii][Ll][Ll].md")]
    found = found or sorted([*place.glob("*/[Ss][Kk][Ii][Ll][Ll].md"), *place.glob("skill-*.md")])
    if not found:
        raise PointwrightError(f"There is no SKILL.md in {place}, or in a folder of it. Check `skills`.")
    yield from found


def _parse(path: Path) -> Skill:
    text = "\n".join(read_text(path).splitlines())
    if len(text) > _LONGEST_SKILL:
        raise PointwrightError(f"{path} has over {_LONGEST_SKILL:,} characters. Split it into several skills.")
    match = _FRONT_MATTER.fullmatch(text)
    fields = match and parse_words(match[1], str(path))
    if not match or not isinstance(fields, dict):
        raise PointwrightError(
            f"{path} has no front matter. Begin it with `name:` and `description:` between --- lines."
        )
    skill = validate(Skill, {"name": path.parent.name} | fields | {"body": (match[2] or "").strip()}, str(path))
    return skill.model_copy(update={"description": " ".join(skill.description.split())})
