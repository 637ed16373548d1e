import threading
from dataclasses import replace
from pathlib import Path

import pytest

from pointwright.data.benchmarks import Benchmark, Item, Shot
from pointwright.errors import EngineError
from pointwright.eval.asking import ask
from pointwright.eval.predictions import read_predictions
from pointwright.examples import Answer
from pointwright.geometry import Box, Point
from pointwright.grounding import Grounder
from pointwright.models import Identity

MODEL = Identity(name="m", weights_sha256="aa", dialect="qwen3-vl", max_pixels=200_000)
SHOTS = [Shot(Path(), [Item(f"é{n}", str(n), Box(0, 0, 9, 9), ())], sha256=str(n)) for n in range(12)]
TOY = Benchmark("toy", Path(), SHOTS)


class Scripted(Grounder):
    def __init__(self, identity=MODEL, y=0, before=lambda instruction: None):
        self.identity, self.y, self.before, self.asked = identity, y, before, []

    def locate_all(self, image, instructions, *, zoom=None):
        self.before(instructions[0])
        self.asked += instructions
        return [Answer("found", Point(int(text), self.y), 0.5) for text in instructions]


def stop_at_ten(instruction):
    if instruction in ("10", "11"):
        raise EngineError("Gone.")


def begin(path, identity=MODEL):
    with pytest.raises(EngineError, match="the same command goes on"):
        ask(Scripted(identity, before=stop_at_ten), TOY, path, concurrency=1)
    return path


def test_a_file_cut_at_any_byte_goes_on_with_just_what_is_missing(tmp_path):
    path = tmp_path / "p.jsonl"
    whole, saved = ask(Scripted(), TOY, path), path.read_bytes()
    line = saved.index(b"\n")
    for cut in [0, 1, 11, line - 1, line, line + 1, line + 20, len(saved) - 2, len(saved)]:
        path.write_bytes(saved[:cut])
        kept, grounder = len(read_predictions(path, TOY)), Scripted()
        assert ask(grounder, TOY, path) == whole == read_predictions(path, TOY)
        assert len(grounder.asked) == 12 - kept == 12 - saved[: cut + 1].count(b"\n")


def test_answers_are_saved_while_an_earlier_request_is_still_out(tmp_path):
    path, pause = tmp_path / "p.jsonl", threading.Event()

    def hold_the_first(instruction):
        for _ in range(3000):
            if instruction != "0" or path.read_text().count("\n") == 11:
                return
            pause.wait(0.01)
        raise EngineError("The other answers were not saved.")

    assert len(ask(Scripted(before=hold_the_first), TOY, path, concurrency=2)) == 12


@pytest.mark.parametrize(
    "change",
    [
        {"weights_sha256": "bb"},
        {"calibration": "cc"},
        {"dialect": "computer_use"},
        {"max_pixels": 300_000},
        {"zoom": False},
        {"shot": replace(SHOTS[0], sha256="other pixels")},
        {"shot": replace(SHOTS[0], items=[replace(SHOTS[0].items[0], instruction="77")])},
    ],
)
def test_answers_given_another_way_are_set_aside(tmp_path, change):
    path, fields = begin(tmp_path / "p.jsonl"), {key: change[key] for key in change if key in Identity.model_fields}
    benchmark = replace(TOY, shots=[change.get("shot", SHOTS[0]), *SHOTS[1:]])
    answers = ask(Scripted(MODEL.model_copy(update=fields), y=1), benchmark, path, zoom=change.get("zoom"))
    assert {answer.point.y for answer in answers.values()} == {1}
    assert len(read_predictions(tmp_path / "p-earlier-1.jsonl", TOY)) == 10


@pytest.mark.parametrize(("y", "requests"), [(0, 8 + 2), (1, 8 + 12)])
def test_a_plain_server_goes_on_only_if_it_still_answers_the_same(tmp_path, y, requests):
    plain = MODEL.model_copy(update={"weights_sha256": None})
    grounder = Scripted(plain, y)
    answers = ask(grounder, TOY, begin(tmp_path / "p.jsonl", plain))
    assert ({answer.point.y for answer in answers.values()}, len(grounder.asked)) == ({y}, requests)
