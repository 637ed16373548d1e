import asyncio
import json
import re
import stat

import datasets
import pytest
from PIL import Image

from pointwright.agent.chromium import open_chromium
from pointwright.data.inspection import measure, page_path, write_page
from pointwright.dataset import Dataset, Tally, write_dataset
from pointwright.errors import PointwrightError
from pointwright.examples import Screen, Target
from pointwright.geometry import Box, Size
from pointwright.images import to_png

MARKUP = '</bdi></title><img src="x.png" onerror="document.title = 1"> {{ 7 * 7 }} &amp;'
PERSIAN = "ذخیرهٔ فایل (۲)"


def screen(name, *targets, size=(320, 180), group="shop", language="en"):
    return Screen(name, to_png(Image.new("RGB", size, "teal")), Size(*size), "test", group, targets, name, language)


def make_dataset(folder, **origin):
    tally = Tally()
    tally.add({"dropped_targets": {"covered": 3}, "skipped_pages": {"blank": 1}})
    first = screen(
        "first",
        Target(MARKUP, Box(0, 0, 10, 10), "text", "icon"),
        Target("Undo", None, "absent"),
        Target("Save", Box(100, 50, 180, 66), "text", "label"),
        group=MARKUP,
    )
    second = screen(
        "second", Target(PERSIAN, Box(560, 280, 640, 360), "relation", "icon"), size=(640, 360), language="fa"
    )
    return write_dataset(folder, [first, second], origin, tally)


@pytest.fixture
def dataset(tmp_path):
    return make_dataset(tmp_path / "data")


def test_counts_need_no_image(dataset, monkeypatch):
    monkeypatch.setattr(Dataset, "__getitem__", None)
    found = measure(dataset)
    counts = {name: {value: tuple(row.values()) for value, row in rows.items()} for name, rows in found.by.items()}
    assert (found.screens, found.targets) == (2, 4)
    assert (found.dropped_targets, found.skipped_pages) == ({"covered": 3}, {"blank": 1})
    assert counts == {
        "kind": {"text": (1, 2), "absent": (1, 1), "relation": (1, 1)},
        "element": {"icon": (2, 2), "label": (1, 1), "not on the screen": (1, 1)},
        "target_size": dict.fromkeys(["under 16 px", "16 to 31 px", "64 px and more", "not on the screen"], (1, 1)),
        "language": {"en": (1, 3), "fa": (1, 1)},
        "group": {MARKUP: (1, 3), "shop": (1, 1)},
        "screen_size": {"320x180": (1, 3), "640x360": (1, 1)},
    }
    cells = {(x, y): count for y, row in enumerate(found.heat_map) for x, count in enumerate(row) if count}
    assert cells == {(0, 0): 1, (14, 5): 1, (30, 16): 1}


def test_the_page_loads_nothing_keeps_text_as_text_and_draws_boxes_in_place(dataset, tmp_path):
    write_page(tmp_path / "page.html", dataset, measure(dataset), 60)

    async def look():
        async with open_chromium() as browser:
            page, requests = await browser.new_page(), []
            page.on("request", lambda request: requests.append(request.url))
            await page.goto((tmp_path / "page.html").as_uri())
            assert [url for url in requests if not url.startswith("data:")] == [page.url]
            assert await page.locator("img, script").count() == 0
            assert await page.locator("li bdi").all_text_contents() == [MARKUP, "Undo", "Save", PERSIAN]
            assert await page.locator("li bdi:dir(rtl)").all_text_contents() == [PERSIAN]
            assert await page.locator("figure text").all_text_contents() == ["1", "3", "1"]
            image, box = [await page.locator(f"figure {tag}").last.bounding_box() for tag in ("image", "rect")]
            assert (box["x"] - image["x"]) / image["width"] == pytest.approx(560 / 640, abs=0.005)
            assert (box["y"] - image["y"]) / image["height"] == pytest.approx(280 / 360, abs=0.005)

    asyncio.run(look())


def test_the_gallery_is_a_seeded_sample(tmp_path):
    dataset = write_dataset(tmp_path / "data", (screen(f"screen-{index}") for index in range(70)), {})

    def shown(seed):
        write_page(tmp_path / "page.html", dataset, measure(dataset), 5, seed)
        return re.findall(r"screen-\d+", (tmp_path / "page.html").read_text(encoding="utf-8"))

    assert len(set(shown(0))) == 5
    assert shown(0) == shown(0) != shown(1)


def test_the_default_page_is_outside_the_dataset(cli, dataset, tmp_path):
    before = sorted(dataset.folder.iterdir())
    result = json.loads(cli("inspect", "data", "--json").stdout)
    assert result["report"] == f"runs/inspect/data-{dataset.sha256[:8]}.html"
    assert result["by"]["language"]["fa"] == {"screens": 1, "targets": 1}
    assert (tmp_path / result["report"]).is_file()
    assert sorted(dataset.folder.iterdir()) == before
    assert result["report"] in cli("inspect", "data").stdout


def test_a_page_inside_the_dataset_is_hidden_from_its_readers(dataset, tmp_path):
    page = page_path(dataset, None, dataset.folder / "runs/inspect")
    assert page == page_path(dataset, dataset.folder, tmp_path) == dataset.folder / ".inspect.html"
    write_page(page, dataset, measure(dataset), 1)
    loaded = datasets.load_dataset("parquet", data_dir=str(dataset.folder), cache_dir=str(tmp_path / "cache"))
    assert len(loaded["train"]) == len(Dataset(dataset.folder)) == 2
    with pytest.raises(PointwrightError, match="part of the dataset"):
        page_path(dataset, dataset.folder / "page.html", tmp_path)


def test_a_private_page_is_for_its_owner_and_the_folder_keeps_its_mode(cli, dataset, tmp_path):
    make_dataset(tmp_path / "mine", private=True)
    pages = tmp_path / "pages"
    pages.mkdir()
    pages.chmod(0o755)
    for folder in ("data", "mine"):  # The private page replaces one that anyone could read.
        assert cli("inspect", folder, "--out", pages).returncode == 0
    assert [stat.S_IMODE(path.stat().st_mode) for path in (pages, pages / "inspect.html")] == [0o755, 0o600]


def test_another_file_is_never_overwritten(cli, dataset, tmp_path):
    (tmp_path / "notes.html").write_text("mine")
    assert "never overwritten" in cli("inspect", "data", "--out", "notes.html").stderr
    assert (tmp_path / "notes.html").read_text() == "mine"
