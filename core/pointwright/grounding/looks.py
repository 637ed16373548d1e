"""One or two looks at a target, and the answer that follows from them."""

import math
from dataclasses import dataclass, replace

from pointwright.calibration import Calibration, Case, Evidence
from pointwright.dialects.base import ROUNDING
from pointwright.examples import Answer, Zoom
from pointwright.geometry import Box, Frame, Point, Size

SURE = 0.8
_AGREEMENT = 0.02  # Of the diagonal. Without calibration, looks this far apart halve the confidence.


def zoom_region(screenshot: Size, point: Point) -> Box:
    """The nearest of nine half-size windows, which leaves an eighth of the screen or its edge on every side.

    Fixed windows let any number of instructions share nine encodings, and none affects another's answer.
    """
    nearest = (round(4 * value / side) * side / 4 for value, side in zip(point, screenshot, strict=True))
    return Frame.zoomed(screenshot, Point(*nearest)).region


@dataclass(frozen=True)
class Looks:
    """Each look's confidence is the model's own, before calibration."""

    screenshot: Size
    seen_as: Size
    first: Answer
    second: Answer | None = None
    trusts_zoom: bool = True

    @property
    def region(self) -> Box | None:
        return zoom_region(self.screenshot, self.first.point) if self.first.point else None

    @property
    def shrink(self) -> float:
        return max(1, self.screenshot.shrink_to(self.seen_as))

    def wants_zoom(self, calibration: Calibration | None) -> bool:
        confidence = self.answer(calibration).confidence
        return self.shrink > ROUNDING or (confidence is not None and confidence < SURE)

    def candidates(self) -> dict[Case, Answer]:
        """The answers to choose from, the one to keep without calibration first."""
        if not self.first.found:
            return {"refusal": self.first}
        if self.second is None:
            return {"one_look": self.first}
        if not self.second.found:  # A crop can cut off what the instruction counts from, so the click stands.
            return {"unconfirmed": self.first}
        if self.trusts_zoom or (self.second.confidence or 0) >= (self.first.confidence or 0):
            return {"second_of_two": self.second, "first_of_two": self.first}
        return {"first_of_two": self.first, "second_of_two": self.second}

    def evidence(self) -> Evidence | None:
        """None for an unparsable reply, or one without probabilities."""
        first, second = self.first, self.second
        if first.confidence is None or first.status == "unparsable":
            return None
        evidence = Evidence(first.confidence, self.shrink)
        if second and second.confidence:
            evidence = evidence._replace(second_sureness=second.confidence)
        if first.point and second and second.point:
            evidence = evidence._replace(gap=math.dist(first.point, second.point) / math.hypot(*self.screenshot))
        return evidence

    def answer(self, calibration: Calibration | None) -> Answer:
        """With calibration, the look that is likelier to be right."""
        candidates, evidence = self.candidates(), self.evidence()
        case, confidence = next(iter(candidates)), self.first.confidence
        if evidence and calibration:
            chances = {each: calibration.chance(each, evidence) for each in candidates}
            case = max(chances, key=lambda each: chances[each])
            confidence = chances[case]
        elif evidence:
            confidence = _rank(case, evidence)
        region, first = self.region, self.first.point
        zoom = Zoom(region, first, self.second.point) if self.second and region and first else None
        return replace(candidates[case], confidence=confidence, zoom=zoom)


def _rank(case: Case, evidence: Evidence) -> float:
    if case in ("first_of_two", "second_of_two"):
        return max(evidence.sureness, evidence.second_sureness) / (1 + evidence.gap / _AGREEMENT)
    return evidence.sureness * (1 - evidence.second_sureness if case == "unconfirmed" else 1)
