from dataclasses import replace

import datasets
import pyarrow.parquet as pq
import pytest
from PIL import Image

from pointwright import dataset
from pointwright.dataset import Dataset, shard_path, write_shard
from pointwright.errors import PointwrightError
from pointwright.examples import Screen, Target
from pointwright.geometry import Box, Size
from pointwright.images import to_png


def screen(number):
    targets = (
        Target("Größe", Box(1, 2, 3.5, 4), "text", "label", "button Größe", True),
        Target("not here", None, "absent"),
    )
    return Screen(
        f"s{number}", to_png(Image.new("RGB", (8, 6), (number, 0, 0))), Size(8, 6), "mock", "g", targets, "f", "de"
    )


@pytest.fixture
def folder(tmp_path):
    write_shard(shard_path(tmp_path / "data", 0, 2), [screen(number) for number in range(11)], {})
    write_shard(shard_path(tmp_path / "data", 1, 2), [screen(11)], {})
    return tmp_path / "data"


def test_screens_come_back_whole_and_in_order(folder):
    assert list(Dataset(folder)) == [screen(number) for number in range(12)]


def test_the_datasets_library_opens_it_with_pictures(folder, tmp_path):
    rows = datasets.load_dataset("parquet", data_dir=str(folder), split="train", cache_dir=str(tmp_path / "cache"))
    assert isinstance(rows.features["image"], datasets.Image)
    assert rows[3]["image"].getpixel((0, 0)) == (3, 0, 0)
    assert [target["box"] for target in rows[3]["targets"]] == [[1, 2, 3.5, 4], None]


def test_a_missing_shard_is_noticed(folder):
    shard_path(folder, 1, 2).unlink()
    with pytest.raises(PointwrightError, match="1 of 2 shards"):
        Dataset(folder)


def test_a_cut_off_shard_is_named(folder):
    shard_path(folder, 1, 2).write_bytes(b"PAR1")
    with pytest.raises(PointwrightError, match=r"00001-of-00002\.parquet is damaged"):
        Dataset(folder)


def test_a_shard_that_does_not_name_its_kind_holds_screens(folder):
    before = list(Dataset(folder))
    for shard in folder.glob("*.parquet"):
        table = pq.read_table(shard)
        header = table.schema.metadata[b"pointwright"].replace(b'"kind": "screens", ', b"")
        assert b'"screens"' not in header
        pq.write_table(table.replace_schema_metadata({"pointwright": header}), shard, row_group_size=8)
    assert list(Dataset(folder)) == before


def test_a_later_format_is_refused(folder, monkeypatch):
    monkeypatch.setattr(dataset, "_LAYOUT", replace(dataset._LAYOUT, format_version=0))
    with pytest.raises(PointwrightError, match="Upgrade"):
        Dataset(folder)
