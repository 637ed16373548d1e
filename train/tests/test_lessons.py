"""From screens to batches."""

import dataclasses
import io
from random import Random

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from pointwright.dataset import write_dataset
from pointwright.dialects import Qwen3VL, SmolVLM
from pointwright.examples import Screen, Target
from pointwright.geometry import Box, Frame, Size
from pointwright.images import load_image, to_png, view
from pointwright.models import resolve_model
from pointwright.train.cache import FeatureCache
from pointwright.train.crops import random_crop
from pointwright.train.feed import Feed
from pointwright.train.learner import Learner
from pointwright.train.lessons import pack, prepare_lesson, teachable_targets
from pointwright.train.mixture import Ingredient
from pointwright.train.plan import Plan, Visit
from pointwright.train.settings import TrainSettings
from pointwright.train.survey import Wording, survey
from pointwright.vlm.network import Network
from pointwright.vlm.tokens import Tokenizer


def screen_of(size, *targets, image=None):
    return Screen("s", to_png(image) if image else b"", Size(*size), "mock", "g", targets, "f")


@pytest.fixture(scope="module")
def smol(tiny_smol):
    return resolve_model(tiny_smol)


def count_calls(module):
    calls = []
    module.register_forward_hook(lambda *_: calls.append(1))
    return calls


def test_a_target_that_the_budget_hides_is_not_taught_and_is_counted(tmp_path, capsys):
    icon, button = Target("icon", Box(100, 100, 116, 116), "look"), Target("button", Box(0, 0, 300, 90), "text")
    screen = screen_of((3840, 2160), icon, button)
    assert teachable_targets(screen, Qwen3VL()) == (icon, button)
    assert teachable_targets(screen, Qwen3VL(200_000)) == teachable_targets(screen, SmolVLM(512 * 512)) == (button,)
    survey(write_dataset(tmp_path, [screen], {}), Qwen3VL(200_000), Wording(0, 0, 0), 10_000)
    assert "3840x2160, is seen at 576x320. Left out as too small: 1." in capsys.readouterr().err


def test_the_survey_counts_what_the_lessons_teach(tiny_model, tmp_path):
    rng = Random(0)

    def target(size):
        width, height = (rng.uniform(1, 60) for _ in size)
        box = Box.from_xywh(rng.uniform(0, size[0] - width), rng.uniform(0, size[1] - height), width, height)
        return Target("a", box if rng.random() < 0.9 else None, "text")

    sizes = [(rng.randint(100, 4000), rng.randint(100, 4000)) for _ in range(150)]
    screens = [screen_of(size, *(target(size) for _ in range(rng.randint(0, 30)))) for size in sizes]
    surveyed = survey(write_dataset(tmp_path, screens, {}), tiny_model.dialect, Wording(0, 0, 0), 10_000)
    assert surveyed.targets.tolist() == [len(teachable_targets(screen, tiny_model.dialect)) for screen in screens]


def test_only_the_answer_and_its_end_are_supervised_and_text_stays_text(tiny_model):
    tokenizer, box, size = Tokenizer(tiny_model.folder, tiny_model.dialect), Box(10, 10, 90, 90), Size(300, 200)
    answer = tiny_model.dialect.answer(box, size)
    texts = ["Save", f"assistant Assistant: {answer}", "<|image_pad|><image><|im_end|><end_of_utterance>"]
    screen = screen_of(size, *(Target(text, box, "text") for text in texts), image=Image.new("RGB", size))
    lesson, special = prepare_lesson(screen, tokenizer), tokenizer.text.added_tokens_decoder
    assert {tokenizer.text.decode(reply) for reply in lesson.replies} == {answer + tiny_model.dialect.end_of_turn}
    assert len({tuple(token for token in branch if token in special) for branch in lesson.branches}) == 1


def test_training_sees_the_upright_pixels_that_serving_sees(smol):
    upright, turned, exif = Image.linear_gradient("L").resize((300, 200)), io.BytesIO(), Image.Exif()
    exif[274] = 6
    upright.rotate(90, expand=True).save(turned, "PNG", exif=exif)
    clean = screen_of((300, 200), Target("a", Box(10, 10, 90, 90), "text"), image=upright.convert("RGB"))
    tokenizer = Tokenizer(smol.folder, smol.dialect)
    taught = prepare_lesson(dataclasses.replace(clean, image=turned.getvalue()), tokenizer).prefix
    served = tokenizer.prompts([smol.dialect.prompt(smol.dialect.fit(load_image(clean.image)), "a")])
    assert torch.equal(taught.pixels["pixel_values"], served.pixels["pixel_values"])


@settings(max_examples=40)
@given(st.integers(200, 900), st.integers(200, 900), st.integers())
def test_a_cropped_box_lies_on_its_own_pixels(width, height, seed):
    rng, image = Random(seed), Image.new("RGB", (width, height))
    places = [(rng.randrange(width - 20), 20 * row) for row in rng.sample(range(height // 20), 6)]
    targets = [Target(str(40 + 40 * index), Box.from_xywh(*at, 20, 20), "text") for index, at in enumerate(places)]
    for target in targets:
        image.paste((int(target.instruction), 0, 0), target.box)
    counted = Target("the second", targets[0].box, "order")
    region, cropped = random_crop(screen_of(image.size, counted, *targets), rng)
    assert Box(0, 0, width, height).overlap(region) == region
    assert cropped.targets
    assert region.width == width or "order" not in {target.kind for target in cropped.targets}
    seen = view(image, Frame(region, cropped.size))
    for target in (target for target in cropped.targets if target.kind == "text"):
        assert seen.getpixel(tuple(map(int, target.box.center)))[0] == int(target.instruction)


@pytest.mark.parametrize("budget", [10, 400, 700, 5000])
def test_packing_keeps_to_the_budget_and_never_cuts_a_prompt(smol, screens, budget):
    tokenizer = Tokenizer(smol.folder, smol.dialect)
    lessons = [prepare_lesson(screen, tokenizer) for screen in screens]
    batches = list(pack(lessons, budget))
    pieces = [piece for batch in batches for piece in batch]
    for batch in batches:
        assert sum(piece.tokens for piece in batch) <= budget or [len(piece.branches) for piece in batch] == [1]
    assert [(id(each.prefix), branch) for each in pieces for branch in each.branches] == [
        (id(each.prefix), branch) for each in lessons for branch in each.branches
    ]
    assert (len(batches) == 1) == (budget == 5000)


def test_equal_tiles_are_encoded_once(smol):
    network = Network.load(smol, torch.float32)
    image = Image.new("RGB", (1024, 1024), "white")
    image.paste("red", (10, 10, 200, 200))
    prompts = network.tokenizer.prompts([smol.dialect.prompt(image, "a")])
    calls = count_calls(network.module.model.vision_model)
    features = network.encode(prompts).features_LND
    assert len(calls) == 3  # The marked tile, a blank one, and the overview.
    together = network.module.model.get_image_features(**prompts.pixels).pooler_output[0]
    torch.testing.assert_close(features[0], together, atol=1e-4, rtol=0)


@pytest.mark.parametrize(("cap", "encodings"), [(0, 6), (200_000, 5), (10**9, 3)])
def test_cached_features_are_used_again_within_their_cap(tiny_qwen, screens, tmp_path, cap, encodings):
    network = Network.load(resolve_model(tiny_qwen), torch.float32)
    calls, epochs = count_calls(network.module.model.visual), []
    for _ in range(2):
        with Feed(network, FeatureCache(tmp_path, cap)) as feed:
            epochs.append(list(feed.lessons(Visit(screens, index, recurs=True) for index in range(3))))
    assert len(calls) == encodings
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) <= cap
    for first, second in zip(*epochs, strict=True):
        assert dataclasses.replace(second, prefix=None) == dataclasses.replace(first, prefix=None)
        torch.testing.assert_close(vars(second.prefix), vars(first.prefix), atol=0, rtol=0)


def test_the_largest_batch_is_tried_first(tiny_qwen, tmp_path):
    base, target = resolve_model(tiny_qwen), Target("a", Box(0, 0, 99, 99), "text")
    sizes = [(300, 200)] * 20 + [(1280, 720)] + [(300, 200)] * 20
    dataset = write_dataset(tmp_path, [screen_of(size, target, image=Image.new("RGB", size)) for size in sizes], {})
    options = TrainSettings(crops=1, tokens_per_batch=1500)
    plan, network = Plan(base, [Ingredient(dataset)], options), Network.load(base)
    assert next(plan.visits())[0] == plan.largest == Visit(dataset, 20)

    learner, rows = Learner(network, options, 1500), []
    before = learner.adapter.snapshot()
    network.module.get_input_embeddings().register_forward_hook(lambda _, ids, __: rows.append(ids[0].numel()))
    learner.rehearse(prepare_lesson(dataset[20], network.tokenizer), plan.most_tokens_a_step)
    assert 1430 < max(rows) <= 1500
    torch.testing.assert_close(learner.adapter.snapshot(), before, atol=0, rtol=0)


@pytest.mark.parametrize(("groups", "spared", "shared_groups"), [(1, 5, 1), (25, 4, 0)])
def test_validation_sets_aside_whole_routes_if_it_can_and_never_trains_on_them(
    smol, tmp_path, groups, spared, shared_groups
):
    screen = screen_of((300, 200), Target("a", None, "absent"))
    dataset = write_dataset(tmp_path, [dataclasses.replace(screen, group=str(n % groups)) for n in range(50)], {})
    plan = Plan(smol, [Ingredient(dataset, spare=32)], TrainSettings(epochs=2))
    (exam,) = plan.exams
    aside, taught = {visit.screen for visit in exam.visits}, {visit.screen for step in plan.visits() for visit in step}
    assert (len(aside), len(taught), len(aside | taught)) == (spared, 50 - spared, 50)
    assert len({n % groups for n in aside} & {n % groups for n in taught}) == shared_groups
