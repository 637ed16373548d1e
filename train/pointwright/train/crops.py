"""A screen as zooming will show it: a part of it, enlarged to the whole."""

import dataclasses
from random import Random

from pointwright.examples import Screen, Target
from pointwright.geometry import Box, Frame, Point

_AIM_ERROR = 0.2  # Of the screen's side. A first answer is seldom right on its target.


def random_crop(screen: Screen, rng: Random) -> tuple[Box, Screen]:
    """The region, and the screen with the targets that still hold, as if the region were the whole screenshot."""
    size, whole = screen.size, Box(0, 0, *screen.size)
    centres = [target.box.center for target in screen.targets if target.box and _stands_alone(target)]
    if not centres:
        return whole, screen
    aim = zip(rng.choice(centres), size, strict=True)
    frame = Frame.zoomed(size, Point(*(value + side * rng.uniform(-_AIM_ERROR, _AIM_ERROR) for value, side in aim)))
    targets = [
        dataclasses.replace(target, box=target.box and frame.box_from_screen(target.box))
        for target in screen.targets
        if _stands_alone(target) and (target.box is None or frame.region.overlap(target.box) == target.box)
    ]
    if not any(target.box for target in targets):
        return whole, screen
    return frame.region, dataclasses.replace(screen, targets=tuple(targets))


def _stands_alone(target: Target) -> bool:
    """A crop may cut off what "the third tab" or "next to Oslo" counts from."""
    return target.kind not in ("order", "relation")
