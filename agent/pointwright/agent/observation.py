"""What a surface shows at one moment. Boxes are in pixels of its screenshot."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from PIL import Image

from pointwright.agent.aliases import NO_ALIASES, Aliases
from pointwright.agent.outcome import Refusal
from pointwright.geometry import Box, Size

_CANDIDATES_LISTED = 8


class Control(NamedTuple):
    ref: str  # Empty for what is under a point, and was not listed.
    role: str
    name: str
    box: Box
    in_view: bool
    states: Sequence[str] = ()  # disabled, checked, expanded, selected, haspopup, focused, password, covered.
    value: str | None = None  # Never a password's.
    context: str = ""  # The row, card or heading that it belongs to.
    options: Sequence[str] = ()  # Of a native drop-down list.
    other_names: Sequence[str] = ()  # Not drawn, so `find` knows them and no model is told.
    in_record: bool = False  # It is in a row or a list item, and `context` says which.

    def __str__(self) -> str:
        return f'{self.role} "{self.name}"' + (f' in "{self.context}"' if self.context else "")

    def __repr__(self) -> str:
        return f"<{self.ref} {self}>"


class Dialog(NamedTuple):
    kind: str  # alert, confirm, prompt or beforeunload.
    message: str


class TabTitle(NamedTuple):
    url: str
    active: bool


@dataclass(frozen=True)
class Observation:
    id: str
    url: str
    title: str
    png: bytes = field(repr=False)
    scale: float  # Screenshot pixels for one of the layout's.
    elements: Sequence[Control]
    text: str
    first_line_in_view: int = 0  # Of `text`.
    partial: bool = False  # Some elements or text out of view were left out.
    dialog: Dialog | None = None
    tabs: Sequence[TabTitle] = ()
    files: Sequence[str] = ()  # In the folder for uploads and downloads.
    signed_out: bool = False  # A saved session was loaded, and the page asks for a password.
    aliases: Aliases = field(default=NO_ALIASES, repr=False)

    @cached_property
    def screenshot(self) -> Image.Image:
        return Image.open(io.BytesIO(self.png))

    @property
    def size(self) -> Size:
        return Size(*self.screenshot.size)

    def find_all(
        self, *, name: str | None = None, role: str | None = None, context: str | None = None
    ) -> list[Control]:
        """Names match whole, whatever their case and spacing, or through an alias."""
        same = self.aliases.same
        return [
            each
            for each in self.elements
            if role in (None, each.role)
            and (name is None or any(same(name, own) for own in (each.name, *each.other_names)))
            and (context is None or same(context, each.context))
        ]

    def find(self, *, name: str | None = None, role: str | None = None, context: str | None = None) -> Control:
        """Exactly one element, or a `Refusal` whose code is NOT_FOUND or AMBIGUOUS_TARGET."""
        found = self.find_all(name=name, role=role, context=context)
        wanted = (role or "element") + (f' "{name}"' if name else "") + (f' in "{context}"' if context else "")
        if not found:
            unlisted = " Some out of view are not listed: scroll to them." if self.partial else ""
            raise Refusal("NOT_FOUND", f"There is no {wanted}.{unlisted}")
        if len(found) > 1:
            places = (f"{each.ref} {each} at ({each.box.center.x:.0f}, {each.box.center.y:.0f})" for each in found)
            listing = "; ".join(list(places)[:_CANDIDATES_LISTED])
            raise Refusal("AMBIGUOUS_TARGET", f"{len(found)} match {wanted}: {listing}. Give a context or a ref.")
        return found[0]
