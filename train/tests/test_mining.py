"""What is rewarded, and which targets are kept."""

from random import Random
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pointwright.examples import Answer, Target
from pointwright.geometry import Box, Point
from pointwright.train.mining import Finding, judge, kind_weights, select, why_nothing
from pointwright.train.reward import advantages, reward

SAVE, CANCEL = Box(100, 100, 160, 130), Box(170, 100, 230, 130)
REFUSAL = Answer("absent")


def click(x, y=110):
    return Answer("found", Point(x, y))


def findings(verdict, count, kind="text"):
    passed = {"easy": 1, "hard": 0.5}.get(verdict, 0)
    return [Finding(0, number, kind, kind == "absent", passed, verdict) for number in range(count)]


def test_a_hit_and_a_right_refusal_pay_and_a_wrong_refusal_is_worse_than_a_miss():
    assert reward(click(160), SAVE) == reward(REFUSAL, None) == 1
    assert reward(click(161), SAVE) == reward(click(110), None) == reward(Answer("unparsable"), None) == 0
    assert reward(REFUSAL, SAVE) < 0


@given(st.lists(st.tuples(st.sampled_from([1, 0, -0.5]), st.integers(1, 8)), min_size=1, max_size=8))
def test_advantages_cancel_out_over_a_group(group):
    rewards, counts = zip(*group, strict=True)
    own = advantages(rewards, counts)
    assert bool(own) == (len(set(rewards)) > 1)
    assert sum(map(float.__mul__, own, map(float, counts))) == pytest.approx(0, abs=1e-9)
    assert not own or own[rewards.index(max(rewards))] > 0


@pytest.mark.parametrize(
    ("box", "answers", "verdict"),
    [
        (SAVE, [click(110)] * 8, "easy"),
        (SAVE, [click(110)] + [click(200)] * 7, "hard"),
        (SAVE, [click(200)] * 7 + [REFUSAL], "suspect"),
        (SAVE, [click(600 + step, 400) for step in range(8)], "suspect"),
        (SAVE, [click(130, 135)] * 8, "unreached"),
        (SAVE, [click(300 + 90 * step, 400) for step in range(8)], "unreached"),
        (SAVE, [REFUSAL] * 8, "unreached"),
        (None, [REFUSAL] * 8, "easy"),
        (None, [click(200)] * 8, "suspect"),
    ],
)
def test_verdicts(box, answers, verdict):
    groups = [[(SimpleNamespace(count=1), answer) for answer in own] for own in (answers, [REFUSAL])]
    assert next(judge(0, [Target("a", box, "text"), Target("b", CANCEL, "text")], groups)).verdict == verdict


def test_hard_targets_are_kept_with_a_share_of_easy_ones():
    found = findings("hard", 80) + findings("easy", 500) + findings("unreached", 9) + findings("suspect", 9)
    verdicts = [each.verdict for each in select(found, 0.2, Random(0))]
    assert (verdicts.count("hard"), verdicts.count("easy"), len(verdicts)) == (80, 20, 100)


@given(st.integers(0, 30), st.integers(0, 300), st.integers(0, 300))
def test_refusing_everything_earns_less_than_missing_everything(present, absent, easy_absent):
    found = findings("hard", present) + findings("hard", absent, "absent") + findings("easy", easy_absent, "absent")
    kept = select(found, 0.5, Random(0))
    assert bool(kept) == bool(present)
    assert not kept or sum(reward(REFUSAL, None if each.is_absent else SAVE) for each in kept) < 0


def test_weak_kinds_weigh_more_and_rare_ones_say_little():
    found = findings("easy", 180) + findings("unreached", 20) + findings("suspect", 100, "relation")
    weights = kind_weights(found + findings("easy", 1, "order"))
    assert weights["text"] < 0.5 < 0.7 < weights["order"] < 1 < 2 < weights["relation"]


def test_with_nothing_mixed_it_says_which_way_the_data_is_off():
    assert "too easy" in why_nothing(findings("easy", 9) + findings("unreached", 2))
    assert "too hard" in why_nothing(findings("easy", 20, "absent") + findings("easy", 2) + findings("unreached", 9))
