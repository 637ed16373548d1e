"""Which of a screen's possible instructions become its targets."""

import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from random import Random

from pointwright.agent.elements import Element
from pointwright.data.capture import Capture
from pointwright.data.instructions.scene import KINDS, Kind, Scene, wording
from pointwright.examples import Target

_ICON_SHARE = 0.5
_NEAR_MISS_SHARE = 1 / 16
_CELLS_A_SIDE = 4
# How readily a kind is taken where an element allows several.
_WEIGHTS: dict[Kind, int] = {"text": 3, "function": 5, "look": 3, "relation": 2, "order": 2}
_Options = tuple[Element, dict[Kind, str]]


def spread_targets(
    capture: Capture, scene: Scene, rng: Random, limit: int, kinds: Mapping[Kind, float], dropped: Counter[str]
) -> tuple[Target, ...]:
    """Up to `limit` targets, half of them icons where there are enough, from all over the screen.

    `kinds` says how much likelier than usual each is.
    """
    options = _options(capture, scene, kinds, dropped)
    rng.shuffle(options)
    targets = _near_misses(scene, rng, limit * kinds.get("absent", 0)) if options else []
    crowding: Counter[tuple[int, int]] = Counter()

    def cell(element: Element) -> tuple[int, int]:
        x, y = element.box.center
        return int(x * _CELLS_A_SIDE / capture.size.width), int(y * _CELLS_A_SIDE / capture.size.height)

    cells = {id(element): cell(element) for element, _ in options}
    used: Counter[str] = Counter()
    while options and len(targets) < limit:
        wants_icon = sum(target.element == "icon" for target in targets) <= _ICON_SHARE * len(targets)

        def cost(option: _Options, wants_icon: bool = wants_icon) -> tuple[bool, int]:
            element = option[0]
            return (element.form == "icon") != wants_icon, crowding[cells[id(element)]] + used[wording(element)]

        element, instructions = options.pop(min(range(len(options)), key=lambda index: cost(options[index])))
        crowding[cells[id(element)]] += 1
        used[wording(element)] += 1
        kind = _pick_kind({kind: kinds[kind] for kind in instructions}, rng)
        targets.append(_target(element, kind, instructions[kind]))
    return _distinct(targets)


def all_targets(capture: Capture, scene: Scene, rng: Random, dropped: Counter[str]) -> tuple[Target, ...]:
    """Every uniquely named control by its name, and every control in one other way if there is one."""
    targets = []
    for element, instructions in _options(capture, scene, KINDS, dropped):
        named_as: Kind = "function" if element.form == "icon" else "text"
        if named_as in instructions:
            targets.append(_target(element, named_as, scene.by_name(element)))
        if others := {kind: 1 for kind in instructions if kind != named_as}:
            kind = _pick_kind(others, rng)
            targets.append(_target(element, kind, instructions[kind]))
    return _distinct(targets + _near_misses(scene, rng, len(targets)))


def _options(capture: Capture, scene: Scene, kinds: Collection[Kind], dropped: Counter[str]) -> list[_Options]:
    options = []
    for element in capture.survey.elements:
        if element.problem == "offscreen":
            continue
        possible = {} if element.problem else scene.instructions(element)
        if instructions := {kind: text for kind, text in possible.items() if kind in kinds}:
            options.append((element, instructions))
        else:
            dropped[element.problem or ("ambiguous" if wording(element) else "unnamed")] += 1
    return options


def _near_misses(scene: Scene, rng: Random, among: float) -> list[Target]:
    misses = scene.near_misses() if among else []
    count = min(len(misses), math.floor(among * _NEAR_MISS_SHARE + rng.random()))
    return [Target(instruction, None, "absent") for instruction in rng.sample(misses, count)]


def _pick_kind(kinds: Mapping[Kind, float], rng: Random) -> Kind:
    return rng.choices(list(kinds), [_WEIGHTS[kind] * boost for kind, boost in kinds.items()])[0]


def _target(element: Element, kind: Kind, instruction: str) -> Target:
    return Target(instruction, element.box, kind, element.form, f"{element.role} {wording(element)}".strip())


def _distinct(targets: Sequence[Target]) -> tuple[Target, ...]:
    """Different frames can still spell the same sentence, as around a button named "click Save"."""
    uses = Counter(target.instruction.casefold() for target in targets)
    return tuple(target for target in targets if uses[target.instruction.casefold()] == 1)
