"""Refs, which name an element of one snapshot, and the recent snapshots that they can be looked up in."""

import random
import re
import string
from collections import OrderedDict
from collections.abc import Sequence

from pointwright.agent.outcome import Refusal

_REF = re.compile(r"@(s[a-z0-9]{4}):e([1-9][0-9]*)")
_SNAPSHOTS_KEPT = 8
_ids = random.SystemRandom()


def new_snapshot_id() -> str:
    return "s" + "".join(_ids.choices(string.ascii_lowercase + string.digits, k=4))


def ref_of(snapshot: str, index: int) -> str:
    return f"@{snapshot}:e{index + 1}"


class Snapshots[Place]:
    def __init__(self) -> None:
        self._places: OrderedDict[str, Sequence[Place]] = OrderedDict()

    def remember(self, snapshot: str, places: Sequence[Place]) -> None:
        self._places[snapshot] = places
        if len(self._places) > _SNAPSHOTS_KEPT:
            self._places.popitem(last=False)

    def look_up(self, ref: str) -> tuple[str, Place]:
        """Its snapshot's id, and what the surface noted of it then."""
        match = _REF.fullmatch(ref)
        if match is None:
            raise Refusal("BAD_REF", f"{ref!r} is no ref. Give a whole one from the observation, such as @s8f3k:e8.")
        places = self._places.get(match[1])
        if places is None:
            raise Refusal("STALE_REF", f"The snapshot of {ref} is too old, or another window's. Observe again.")
        if int(match[2]) > len(places):
            raise Refusal("BAD_REF", f"That snapshot has no {ref}.")
        return match[1], places[int(match[2]) - 1]
