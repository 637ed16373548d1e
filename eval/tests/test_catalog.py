import json
import random
import shutil
import tracemalloc
import zipfile
from fnmatch import fnmatch
from typing import get_args

import datasets
import pytest
from PIL import Image

from pointwright import hub
from pointwright.cli import eval_commands
from pointwright.errors import PointwrightError
from pointwright.eval.catalog import BenchmarkName, load_benchmark
from pointwright.eval.predictions import Predictions
from pointwright.eval.results import score
from pointwright.eval.summary import group_table
from pointwright.examples import Answer
from pointwright.files import write_json
from pointwright.geometry import Point
from pointwright.images import to_png

PNG = to_png(Image.new("RGB", (200, 100)))
SPOT = {"img_filename": "a.png", "bbox": [10, 20, 30, 40], "instruction": "Close", "data_type": "icon"}
HUB_SPOT = {"image": {"bytes": PNG}, "bbox": [0, 0, 1, 1], "instruction": "Close", "data_type": "icon"}
COMMON = {"image_path": "a.png", "image_size": [200, 100], "instruction": "Close", "GUI_types": ["Icon"]}
OSWORLD = [
    COMMON | {"id": "box", "box_type": "bbox", "box_coordinates": [10, 20, 30, 40]},
    COMMON | {"id": "polygon", "box_type": "polygon", "box_coordinates": [0, 0, 40, 0, 0, 40]},
    COMMON | {"id": "gone", "box_type": "refusal", "box_coordinates": [0, 0, 0, 0]},
]


@pytest.fixture
def repository(tmp_path, monkeypatch):
    """A folder that stands for the hub, from which only the files asked for arrive."""
    remote, local = tmp_path / "remote", tmp_path / "local"
    remote.mkdir()

    def download(name, patterns, kind):
        for file in remote.rglob("*.*"):
            if any(fnmatch(str(file.relative_to(remote)), pattern) for pattern in patterns):
                (local / file.relative_to(remote)).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(file, local / file.relative_to(remote))
        return local

    monkeypatch.setattr(hub, "download", download)
    return remote


def test_the_command_offers_every_benchmark():
    assert get_args(eval_commands._Benchmark) == get_args(BenchmarkName)


def test_v2_comes_from_its_authors_archive_which_rescoring_does_not_fetch(repository):
    write_json(repository / "screenspot_web_v2.json", [SPOT])
    with zipfile.ZipFile(repository / "screenspotv2_image.zip", "w") as archive:
        archive.writestr("screenspotv2_image/a.png", PNG)
    labels = load_benchmark("screenspot-v2", None, with_images=False)
    assert not list(labels.folder.glob("*.zip"))
    whole = load_benchmark("screenspot-v2", None)
    assert (whole.name, whole.sha256, whole.shots[0].source()) == ("screenspot-v2", labels.sha256, PNG)
    assert "1 items, and leaderboards score 1,272" in whole.notes[0]


def test_a_score_goes_by_the_edition_in_the_files(tmp_path, capsys):
    write_json(tmp_path / "v1/screenspot_web.json", [SPOT])
    write_json(tmp_path / "v2/screenspot_web_v2.json", [SPOT])
    assert load_benchmark("screenspot", tmp_path / "v2", with_images=False).name == "screenspot-v2"
    assert "holds screenspot-v2" in capsys.readouterr().err
    with pytest.raises(PointwrightError, match="holds the first ScreenSpot"):
        load_benchmark("screenspot-v2", tmp_path / "v1", with_images=False)
    shutil.copy(tmp_path / "v1/screenspot_web.json", tmp_path / "v2")
    for name, file in [("screenspot", "screenspot_web.json"), ("screenspot-v2", "screenspot_web_v2.json")]:
        assert [item.id for item in load_benchmark(name, tmp_path / "v2", with_images=False).items] == [f"{file}:0"]


def test_parquet_is_told_by_its_counts_or_said_to_be_unknown(tmp_path):
    rows = [HUB_SPOT | {"data_source": source} for source in ["ios"] * 501 + ["macos"] * 334 + ["shop"] * 437]
    datasets.Dataset.from_list(rows).to_parquet(tmp_path / "whole.parquet")
    datasets.Dataset.from_list(rows[:5]).to_parquet(tmp_path / "part.parquet")
    whole, part = (load_benchmark("screenspot", tmp_path / f"{name}.parquet") for name in ("whole", "part"))
    assert (whole.name, whole.notes, part.name) == ("screenspot-v2", (), "screenspot")
    assert "do not say which edition" in part.notes[-1]


def test_embedded_images_are_not_held_in_memory(tmp_path):
    rng = random.Random(0)
    images = [to_png(Image.frombytes("L", (400, 400), rng.randbytes(160_000))) for _ in range(100)]
    rows = [HUB_SPOT | {"image": {"bytes": image}, "data_source": "ios"} for image in images]
    datasets.Dataset.from_list(rows).to_parquet(tmp_path / "test.parquet")
    tracemalloc.start()
    benchmark = load_benchmark("screenspot", tmp_path)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < sum(map(len, images)) / 3
    assert [shot.source() for shot in benchmark.shots] == images


def test_osworld_g_scores_boxes_polygons_and_refusals_by_capability(tmp_path):
    write_json(tmp_path / "benchmark/OSWorld-G.json", OSWORLD)
    classified = {"layout_understanding": OSWORLD[:2], "text_matching": OSWORLD[:1], "refusal": OSWORLD[2:]}
    write_json(tmp_path / "benchmark/classification_result.json", {"classified": classified})
    (tmp_path / "benchmark/images").mkdir()
    (tmp_path / "benchmark/images/a.png").write_bytes(PNG)
    benchmark = load_benchmark("osworld-g", tmp_path)

    def correct(*answers):
        result = score(benchmark, Predictions(dict(zip(["box", "polygon", "gone"], answers, strict=True))), None)
        return [(group, each.correct) for group, [each] in group_table(result).rows.items()][:3]

    right = correct(Answer("found", Point(40, 60)), Answer("found", Point(20, 20)), Answer("absent"))
    assert right == [("text matching", 1), ("layout understanding", 2), ("refusal", 1)]
    wrong = correct(Answer("absent"), Answer("found", Point(21, 20)), Answer("found", Point(0, 0)))
    assert [count for _, count in wrong] == [0, 0, 0]


def test_the_hubs_osworld_g_says_what_it_lacks(repository):
    rows = [row | {"image": {"bytes": PNG}} for row in (OSWORLD[0], OSWORLD[1] | {"box_coordinates": [5, 6, 40, 30]})]
    datasets.Dataset.from_list(rows).to_parquet(repository / "data/test-00000-of-00001.parquet")
    benchmark = load_benchmark("osworld-g", None)
    assert [item.target for item in benchmark.items] == [(10, 20, 40, 60), (5, 6, 40, 30)]
    assert benchmark.items[0].groups == ("type: Icon", "shape: bbox")
    assert "No item here calls for a refusal" in benchmark.notes[-1]


@pytest.mark.parametrize(
    "change",
    [{"box_type": "ring"}, {"box_coordinates": [1, 2, 3]}, {"box_type": "polygon", "box_coordinates": [1] * 7}],
)
def test_a_bad_osworld_g_record_is_named(tmp_path, change):
    (tmp_path / "OSWorld-G.json").write_text(json.dumps([OSWORLD[1], OSWORLD[0] | change]))
    with pytest.raises(PointwrightError, match=r"OSWorld-G\.json:1"):
        load_benchmark("osworld-g", tmp_path)
