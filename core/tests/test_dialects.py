import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from transformers.models.idefics3.image_processing_idefics3 import _resize_output_size_rescale_to_max_len
from transformers.models.qwen2_vl.image_processing_qwen2_vl import smart_resize

from pointwright.chat import Message
from pointwright.dialects import DIALECTS, Qwen3VL, SmolVLM
from pointwright.geometry import Box, Size
from pointwright.vlm.tokens import Tokenizer

sizes = st.builds(Size, st.integers(1, 9000), st.integers(1, 9000))
budgets = st.integers(512 * 512, 20_000_000)
each_family = pytest.mark.parametrize("family", DIALECTS, ids=lambda family: family.name)
each_dialect = pytest.mark.parametrize("dialect", [dialect() for dialect in DIALECTS], ids=lambda d: d.name)


@given(sizes, budgets)
def test_qwens_processor_leaves_our_size_alone(screenshot, budget):
    dialect = Qwen3VL(budget)
    size, limits = dialect.input_size(screenshot), dialect.processor_size()
    assert size.area <= budget
    assert smart_resize(*size, 32, limits["shortest_edge"], limits["longest_edge"]) == size


@given(sizes, budgets)
def test_smolvlms_processor_leaves_our_size_alone(screenshot, budget):
    dialect = SmolVLM(budget)
    size = dialect.input_size(screenshot)
    assert size.area <= budget
    assert size.width % 512 == size.height % 512 == 0
    assert _resize_output_size_rescale_to_max_len(*size, max_len=dialect.processor_size()["longest_edge"]) == size


def test_qwens_pixel_budget_holds():
    assert Qwen3VL(200_000).input_size(Size(1920, 1080)).area == 180 * 32**2
    assert Qwen3VL().input_size(Size(1920, 1080)).area == 2040 * 32**2
    assert Qwen3VL().input_size(Size(3840, 2160)).area == 8160 * 32**2


@pytest.mark.parametrize(
    ("reply", "screenshot", "pixel"),
    [
        ("[500, 900]", (1080, 608), (540, 547)),
        ("[500, 500]", (3840, 2160), (1920, 1080)),
        ("[1000, 0]", (9, 9), (8, 0)),
    ],
)
def test_qwen_answers_in_thousandths_whatever_the_size(reply, screenshot, pixel):
    assert Qwen3VL().parse(f'{{"point_2d": {reply}}}', Size(*screenshot)).point == pixel


@each_dialect
@given(sizes, st.floats(0, 1), st.floats(0, 1))
def test_an_answer_parses_back_to_its_target(dialect, screenshot, across, down):
    x, y = across * screenshot.width, down * screenshot.height
    point = dialect.parse(dialect.answer(Box(x, y, x, y), screenshot), screenshot).point
    assert abs(point.x - x) <= screenshot.width / dialect.grid.width / 2 + 1
    assert abs(point.y - y) <= screenshot.height / dialect.grid.height / 2 + 1


@each_dialect
def test_a_refusal_parses_back(dialect):
    assert dialect.parse(dialect.answer(None, Size(9, 9)), Size(9, 9)).status == "absent"


@each_dialect
@pytest.mark.parametrize(
    "reply",
    [
        "",
        "(12,",
        "(1200,-3)",
        "123 45",
        "١٢ ٣٤",
        '{"point_2d": [1200, 3]}',
        '```json\n{"point_2d": [1, 2]}\n```',
        'Not (0, 0) or 10 10, so {"point_2d": [1, 2]}',
    ],
)
def test_a_malformed_reply_is_never_a_click(dialect, reply):
    answer = dialect.parse(reply, Size(1000, 1000))
    assert (answer.status, answer.point) == ("unparsable", None)


@each_dialect
@given(st.data(), sizes)
def test_whatever_the_grammar_allows_lands_on_the_screen(dialect, data, screenshot):
    answer = dialect.parse(data.draw(st.from_regex(re.compile(dialect.answer_pattern), fullmatch=True)), screenshot)
    assert answer.status == "absent" or Box(0, 0, screenshot.width - 1, screenshot.height - 1).contains(answer.point)


def test_every_special_token_in_an_instruction_stays_text(tiny_model):
    dialect, tokenizer = tiny_model.dialect, Tokenizer(tiny_model.folder, tiny_model.dialect)
    special = tokenizer.text.get_added_vocab()
    image = dialect.fit(Image.new("RGB", (300, 200)))
    prompts = tokenizer.prompts([dialect.prompt(image, text) for text in ("Save", "".join(special), "<<image>>")])
    plain, *loaded = ([token for token in branch if token in special.values()] for branch in prompts.branches)
    assert loaded == [plain, plain]


@pytest.mark.parametrize(
    ("budget", "screenshots"),
    [(512**2, [(1, 1), (1920, 1080)]), (1024**2, [(999, 999), (300, 2000)]), (4096**2, [(4000, 300), (100, 3000)])],
)
def test_image_tokens_are_a_tight_bound_on_the_processors(tiny_model, budget, screenshots):
    dialect = type(tiny_model.dialect)(budget)
    tokenizer = Tokenizer(tiny_model.folder, dialect)

    def length(*parts):
        prompts = tokenizer.prompts([[Message("user", [*parts, "Save"])]])
        return len(prompts.prefix + prompts.branches[0])

    for size in screenshots:
        taken = length(dialect.fit(Image.new("RGB", size))) - length()
        assert taken <= dialect.image_tokens(Size(*size)) <= taken * 1.02


@each_family
@given(sizes, budgets)
def test_no_screenshot_takes_more_than_the_most_tokens(family, screenshot, budget):
    assert 0 < family(budget).image_tokens(screenshot) <= family(budget).max_image_tokens()
