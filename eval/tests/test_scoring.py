import json
from pathlib import Path

import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

from pointwright.agent.chromium import installed_chromium
from pointwright.data.benchmarks import Benchmark, Item, Shot
from pointwright.errors import EngineError, PointwrightError
from pointwright.eval.asking import ask
from pointwright.eval.catalog import load_benchmark
from pointwright.eval.predictions import Predictions, Source, Timing, read_predictions, write_predictions
from pointwright.eval.report import Comparison, Scored, write_report
from pointwright.eval.results import Result, score
from pointwright.eval.summary import group_table
from pointwright.examples import Answer, Zoom
from pointwright.geometry import Box, Point, Polygon, Size
from pointwright.grounding import Grounder
from pointwright.images import to_png
from pointwright.models import Identity, resolve_model
from pointwright.serve.server import serving

MARKUP = "</li><script>document.title = 'run'</script> & Save"
ITEMS = [
    Item("a", MARKUP, Box(0, 0, 10, 10), ("text",), "text"),
    Item("b", "Open", Box(10, 0, 20, 10), ("text",), "text"),
    Item("c", "Gone", None, ("icon",), "icon"),
]
TOY = Benchmark("toy", Path(), [Shot(lambda: to_png(Image.new("RGB", (40, 20), "white")), ITEMS)])
A, B, C = {"id": "a", "point": [10, 10]}, {"id": "b", "point": None}, {"id": "c", "point": None, "status": "absent"}


@pytest.fixture
def scored(tmp_path):
    def score_rows(*rows, partial=False):
        path = tmp_path / "predictions.jsonl"
        path.write_text("\r\n".join(map(json.dumps, rows)) + "\r\n\r\n", encoding="utf-8-sig")
        return score(TOY, read_predictions(path, TOY), None, partial=partial)

    return score_rows


def test_published_answers_rescore_to_the_published_figure(shared):
    benchmark = load_benchmark("screenspot-pro", shared / "screenspot-pro", with_images=False)
    result = score(benchmark, read_predictions(shared / "screenspot-pro/mai-ui-8b.predictions.jsonl", benchmark), None)
    counts = [(each.correct, each.n) for each in (result, result.groups["text"], result.groups["icon"])]
    assert counts == [(1046, 1581), (779, 977), (267, 604)]
    table = group_table(result)
    assert (table.columns, result.notes) == (["text", "icon", "all"], ())
    assert list(table.rows) == ["Dev", "Creative", "CAD", "Scientific", "Office", "OS", "all"]
    assert [sum(row[column].correct for row in list(table.rows.values())[:-1]) for column in (0, 1)] == [779, 267]


def test_real_screens_load_with_their_images(shared):
    assert len(load_benchmark("screenspot", shared / "real-screens").items) == 89


def test_a_missing_image_shows_before_any_model_loads(shared):
    with pytest.raises(PointwrightError, match=r"Cannot read .*\.png"):
        load_benchmark("screenspot-pro", shared / "screenspot-pro")


def test_both_of_screenspots_averages_are_given(scored):
    result = scored(A, B, C)
    assert (result.accuracy, result.mean_of_cells) == (2 / 3, 0.75)
    assert result.statuses == {"found": 1, "unparsable": 1, "absent": 1}


def test_a_bare_null_is_not_a_refusal(scored):
    assert scored(A, B, {"id": "c", "point": None}).groups["icon"].correct == 0


@pytest.mark.parametrize("rows", [(A, C), (A, B | {"status": "error"}, C)])
def test_a_failed_request_is_not_a_miss(scored, rows):
    with pytest.raises(PointwrightError, match="1 of 3 items have no answer"):
        scored(*rows)
    result = scored(*rows, partial=True)
    assert (result.n, result.accuracy, result.unanswered) == (2, 1, 1)


@pytest.mark.parametrize(
    "row", [A, {"id": "z", "point": None}, {"id": "b"}, B | {"status": "found"}, B | {"point": [1]}]
)
def test_a_bad_line_is_named(scored, row):
    with pytest.raises(PointwrightError, match="line 2"):
        scored(A, row)


def test_saved_answers_come_back_the_same_and_a_dead_server_stops_the_run(tiny_smol, tmp_path):
    with serving(resolve_model(tiny_smol)) as server:
        grounder = Grounder.connect(server.url)
        answers = ask(grounder, TOY, tmp_path / "saved.jsonl")
    saved = read_predictions(tmp_path / "saved.jsonl", TOY)
    assert saved == answers
    assert score(TOY, saved, grounder.identity) == score(TOY, answers, grounder.identity)
    with pytest.raises(EngineError, match="No answer from"):
        ask(grounder, TOY, tmp_path / "none.jsonl")


def test_the_report_is_one_file_in_which_text_stays_text(tmp_path):
    answers = {"a": Answer("found", Point(5, 5)), "b": Answer("found", Point(35, 5)), "c": Answer("absent")}
    answers = Predictions(answers)
    side = Scored(score(TOY, answers, None), answers)
    write_report(tmp_path / "report.html", [Comparison(TOY, {"base": side, "tuned": side})], None)
    with sync_playwright() as playwright:
        page, requests = playwright.chromium.launch(executable_path=installed_chromium()).new_page(), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((tmp_path / "report.html").as_uri())
        assert page.locator("li bdi").first.inner_text() == MARKUP
        assert page.locator(".card strong").all_inner_texts() == ["66.7%"] * 2
        assert (page.locator("g.hit circle").count(), page.locator("g.miss circle").count()) == (2, 2)
        assert len(requests) == 1


MODEL = Identity(name="m", weights_sha256=None, dialect="qwen3-vl", max_pixels=200_000)


def test_zoom_refusals_and_latency_are_counted_and_survive_saving(tmp_path):
    inside, outside, region = Point(5, 5), Point(35, 5), Box(0, 0, 20, 10)
    cases = [Answer("found", now, 0.5, Zoom(region, was, now)) for was, now in [(outside, inside)] * 3]
    cases += [Answer("found", outside, 0.5, Zoom(region, inside, outside)), Answer("absent"), Answer("unparsable")]
    cases += [Answer("found", inside, 0.5, Zoom(region, inside, None))] * 12 + [Answer("absent"), Answer("unparsable")]
    items = [Item(str(number), "Save", Box(0, 0, 10, 10) if number < 18 else None, ()) for number in range(20)]
    benchmark = Benchmark("toy", tmp_path, [Shot(Path(), [item], Size(3840, 2160)) for item in items])
    answers = Predictions({i.id: case for i, case in zip(items, cases, strict=True)}, Source.of(benchmark, MODEL, True))
    answers.timings = {item.id: Timing(number + 1, 8) for number, item in enumerate(items)}
    write_predictions(tmp_path / "saved.jsonl", answers, benchmark)
    result = score(benchmark, read_predictions(tmp_path / "saved.jsonl", benchmark), MODEL)
    assert result == score(benchmark, answers, MODEL)
    assert result.zoom.model_dump() == {"setting": "on", "zoomed": 16, "fixed": 3, "broken": 1}
    assert [(rate.refused, rate.n) for _, rate in result.refusals] == [(1, 2), (1, 18)]
    assert result.latency.model_dump() == {"median": 10.5, "p95": 19, "requests": 20, "concurrency": 8}
    assert (result.resolution.seen_at, result.resolution.unseeable, result.calibrated) == ((576, 320), 18, False)


def test_a_result_of_an_earlier_release_opens(scored):
    earlier = "n correct accuracy interval benchmark data_sha256 model groups mean_of_cells statuses unanswered"
    result = Result.model_validate(scored(A, B, C).model_dump(include=set(earlier.split())))
    assert (result.correct, result.latency) == (2, None)


def test_the_gallery_of_misses_is_bounded_and_shows_a_small_icon_large(tmp_path):
    corners = Polygon((Point(3820, 2), Point(3836, 2), Point(3828, 18)))
    items = [Item(str(number), MARKUP, corners.bounds, (), polygon=corners) for number in range(50)]
    Image.new("RGB", (3840, 2160)).save(tmp_path / "shot.jpg")
    benchmark = Benchmark("toy", tmp_path, [Shot(tmp_path / "shot.jpg", items, Size(3840, 2160))])
    miss = Answer("found", Point(3821, 17), 0.25, Zoom(Box(1920, 0, 3840, 1080), Point(3000, 50), Point(3821, 17)))
    answers = Predictions({item.id: miss for item in items}, Source.of(benchmark, MODEL, None))
    sides = {"model": Scored(score(benchmark, answers, MODEL), answers)}
    write_report(tmp_path / "report.html", [Comparison(benchmark, sides)], None)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=installed_chromium()).new_page()
        page.goto((tmp_path / "report.html").as_uri())
        assert page.locator("article").count() == 24
        first = page.locator("article").first
        assert first.locator("bdi").inner_text() == MARKUP
        assert "confidence 0.25; 3840x2160, seen at 576x320" in first.inner_text()
        assert first.locator(".zoom rect").count() == 3
        assert first.locator("polygon").nth(1).bounding_box()["width"] > 14
