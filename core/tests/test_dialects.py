import json
import re

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from transformers.models.idefics3.image_processing_idefics3 import _resize_output_size_rescale_to_max_len
from transformers.models.qwen2_vl.image_processing_qwen2_vl import smart_resize
from transformers.utils.chat_template_utils import render_jinja_template

from pointwright.chat import Message, Sampling
from pointwright.dialects import DIALECTS, ComputerUse, Qwen3VL, Qwen25VL, SmolVLM, SmolVLMTiles
from pointwright.files import read_json
from pointwright.geometry import Box, Size
from pointwright.vlm.decoding import Decoder
from pointwright.vlm.network import Network
from pointwright.vlm.rows import Row
from pointwright.vlm.tokens import Tokenizer

sizes = st.builds(Size, st.integers(1, 9000), st.integers(1, 9000))
budgets = st.integers(512 * 512, 20_000_000)
CLICK = ComputerUse().answer(Box(1, 2, 1, 2), Size(1000, 1000))
each_family = pytest.mark.parametrize("family", DIALECTS, ids=lambda family: family.name)
each_dialect = pytest.mark.parametrize("dialect", [dialect() for dialect in DIALECTS], ids=lambda d: d.name)


@pytest.mark.parametrize(("family", "cell"), [(Qwen3VL, 32), (Qwen25VL, 28)])
@given(sizes, st.integers(256 * 256, 20_000_000))
def test_qwens_processor_leaves_our_size_alone(family, cell, screenshot, budget):
    dialect = family(budget)
    size, limits = dialect.input_size(screenshot), dialect.processor_size()
    assert size.area <= budget
    assert smart_resize(*size, cell, limits["shortest_edge"], limits["longest_edge"]) == size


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


def test_qwen25_answers_in_pixels_of_the_resized_image():
    dialect, screenshot = Qwen25VL(1_003_520), Size(1920, 1080)
    assert dialect.input_size(screenshot) == (1316, 728)
    assert dialect.answer(Box(1790, 990, 1810, 1010), screenshot) == '{"point_2d": [1234, 674]}'
    assert dialect.parse('{"point_2d": [1234, 674]}', screenshot).point == (1800, 1000)


@given(sizes, budgets, st.integers(-30, 30), st.integers(-30, 30))
def test_qwen25_never_clicks_for_an_answer_outside_the_image(screenshot, budget, right, below):
    dialect = Qwen25VL(budget)
    width, height = dialect.input_size(screenshot)
    answer = dialect.parse(json.dumps({"point_2d": [max(0, width + right), max(0, height + below)]}), screenshot)
    assert (answer.status, answer.point is None) == (
        ("unparsable", True) if max(right, below) > 0 else ("found", False)
    )


@pytest.mark.parametrize(
    ("family", "question", "click", "refusal"),
    [
        (SmolVLM, "Point to: Save", "50 89", "none"),
        (SmolVLMTiles, "Point to: Save", "110603", "none"),
        (
            Qwen3VL,
            'Point to where one should click. Reply with JSON: {"point_2d": [x, y]}, '
            "with null for the point if it is not on the screen.\nTarget: Save",
            '{"point_2d": [500, 900]}',
            '{"point_2d": null}',
        ),
    ],
)
def test_stored_models_are_asked_as_they_were_taught(family, question, click, refusal):
    dialect, image, screenshot = family(), Image.new("RGB", (1, 1)), Size(1080, 608)
    assert dialect.prompt(image, "Save") == [Message("user", [image, question])]
    assert [dialect.answer(box, screenshot) for box in (Box(540, 547, 540, 547), None)] == [click, refusal]


@pytest.mark.parametrize(
    ("box", "arguments"),
    [
        (Box(540, 547, 540, 547), {"action": "left_click", "coordinate": [500, 900]}),
        (None, {"action": "terminate", "status": "failure"}),
    ],
)
def test_a_tool_call_is_what_the_chat_template_writes(qwen_processor, box, arguments):
    template = read_json(qwen_processor / "chat_template.json")["chat_template"]
    turn = {"role": "assistant", "content": "", "tool_calls": [{"name": "computer_use", "arguments": arguments}]}
    (written,), _ = render_jinja_template([[turn]], chat_template=template)
    assert written == f"<|im_start|>assistant\n{ComputerUse().answer(box, Size(1080, 608))}<|im_end|>\n"


@each_dialect
def test_a_dialects_own_prompt_passes_the_chat_route_unchanged(dialect):
    chat = dialect.prompt(Image.new("RGB", (1, 1)), "<tool_call> Save")
    texts = [part for message in chat for part in message.parts if isinstance(part, str)]
    assert [dialect.defuse(text) for text in texts] == texts
    assert "<tool_call>" not in texts[-1] + dialect.defuse(texts[0] + "<tool_call>")


@each_dialect
@given(sizes, st.floats(-1e5, 1e5), st.floats(-1e5, 1e5))
def test_a_target_past_the_edge_is_still_spelled_as_a_click(dialect, screenshot, x, y):
    assert dialect.parse(dialect.answer(Box(x, y, x, y), screenshot), screenshot).status == "found"


@each_dialect
@given(sizes, st.floats(0, 1), st.floats(0, 1))
def test_an_answer_parses_back_to_its_target(dialect, screenshot, across, down):
    x, y = across * screenshot.width, down * screenshot.height
    point = dialect.parse(dialect.answer(Box(x, y, x, y), screenshot), screenshot).point
    assert abs(point.x - x) <= screenshot.width / dialect.grid(screenshot).width / 2 + 1
    assert abs(point.y - y) <= screenshot.height / dialect.grid(screenshot).height / 2 + 1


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
        CLICK.removesuffix("</tool_call>"),
        CLICK.replace("left_click", "right_click"),
        CLICK.replace("[1, 2]", "[1200, 2]"),
        CLICK.replace("[1, 2]", "[1, -2]"),
        f"{CLICK}\n{CLICK}",
        ComputerUse().answer(None, Size(9, 9)).replace("failure", "success"),
    ],
)
def test_a_malformed_reply_is_never_a_click(dialect, reply):
    answer = dialect.parse(reply, Size(1000, 1000))
    assert (answer.status, answer.point) == ("unparsable", None)


@each_dialect
@given(st.data(), sizes)
def test_whatever_the_grammar_allows_clicks_only_on_the_screen(dialect, data, screenshot):
    answer = dialect.parse(data.draw(st.from_regex(re.compile(dialect.answer_pattern), fullmatch=True)), screenshot)
    if answer.found:
        assert Box(0, 0, screenshot.width - 1, screenshot.height - 1).contains(answer.point)
    else:  # Only answers in terms of the resized image can overshoot.
        assert answer.status == "absent" or isinstance(dialect, Qwen25VL | SmolVLMTiles)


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


def test_the_grammar_lets_a_model_say_the_very_tokens_it_was_taught(tiny_model, monkeypatch):
    dialect, network = tiny_model.dialect, Network.load(tiny_model, torch.float32)
    prompts = network.tokenizer.prompts([[Message("user", ["Save"])]])
    decoder, prefix = Decoder(network), network.encode(prompts)
    vocabulary = network.module.config.get_text_config().vocab_size
    fed, grow = [], Row.grow  # Tokens that the grammar forces are fed without being asked for.
    monkeypatch.setattr(Row, "grow", lambda row, tokens, stem: fed.extend(tokens) or grow(row, tokens, stem))
    for box in (Box(0, 0, 0, 0), Box(990, 20, 1010, 40), None):
        text = dialect.answer(box, Size(1000, 1000))
        (taught,) = network.tokenizer.replies([text])
        script = torch.nn.functional.one_hot(torch.tensor(taught), vocabulary).float().split(1)
        fed.clear()
        monkeypatch.setattr(
            network, "logits", lambda _, among, script=script: script[len(fed) - len(prompts.branches[0])][:, among]
        )
        sampling = Sampling(dialect.max_answer_tokens, regex=dialect.answer_pattern)
        (reply,) = decoder.replies(prefix, prompts.branches, sampling)
        assert [token.text for token in reply.tokens] == [network.tokenizer.text.decode([token]) for token in taught]
        assert reply.text == text


def test_a_checkpoints_own_pixel_limits_do_not_resize_again(tiny_qwen25):
    dialect = Qwen25VL()
    tokenizer = Tokenizer(tiny_qwen25, dialect)
    for size in [(1120, 560), (224, 224)]:
        prompts = tokenizer.prompts([dialect.prompt(dialect.fit(Image.new("RGB", size)), "Save")])
        assert prompts.pixels["image_grid_thw"].tolist() == [[1, size[1] // 14, size[0] // 14]]
