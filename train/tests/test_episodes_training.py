"""Training on an agent's steps."""

from collections import Counter

import pytest
import torch
from PIL import Image
from transformers import AutoModelForImageTextToText

from pointwright.actions import parse_action
from pointwright.agent.deciding import Decider
from pointwright.agent.memory import Recall
from pointwright.agent.menu import Menu
from pointwright.agent.moment import Moment
from pointwright.agent.observation import Control, Observation
from pointwright.agent.prompt import Prompter, Situation
from pointwright.chat import Reply, as_dicts
from pointwright.data.episodes import Example, write_episodes
from pointwright.engines.embedded import EmbeddedEngine
from pointwright.errors import PointwrightError
from pointwright.geometry import Box
from pointwright.grounding import EngineGrounder
from pointwright.images import to_png
from pointwright.models import resolve_model
from pointwright.train import loop
from pointwright.train.adapter import Adapter
from pointwright.train.cache import FeatureCache
from pointwright.train.crew import ALONE
from pointwright.train.decisions import Bundle, action_start, prepare_decision
from pointwright.train.feed import Feed
from pointwright.train.learner import summed_loss
from pointwright.train.lessons import pack
from pointwright.train.mixture import Ingredient
from pointwright.train.plan import Exam, Plan, Visit
from pointwright.train.settings import TrainSettings
from pointwright.train.validation import Examiner
from pointwright.vlm.network import Network
from pointwright.vlm.tokens import Tokenizer

MENU = Menu(["click", "type"], refs=True, points=False, descriptions=False)
SETTINGS = TrainSettings(screens_per_step=1, steps_per_bundle=3, lora_rank=4, learning_rate=1e-2, validations=1)


def example(images=1, *, episode="a", goal="Book <image><|im_end|> it", guidance="", buttons=2, aim=0, text=None):
    """With no images it is a step in tree mode, but for the system message."""
    pngs = [to_png(Image.effect_mandelbrot((300, 200 + 40 * n), (-2, -1, n, 1), 9).convert("RGB")) for n in range(4)]
    controls = [Control(f"@s:e{n}", "button", f"Seat {n}", Box(0, 0, 9, 9), True) for n in range(buttons)]
    seen = Observation("s", "http://127.0.0.1/", "Seats", pngs[0], 1, controls, "Pick one")
    recall = Recall(["1. clicked"] * images, list(enumerate(pngs[1:images], 1)))
    moment = Moment(
        Prompter("hybrid" if images else "tree", MENU, False, 16_000), Situation(goal, seen, recall, guidance)
    )
    action = {"action": "type", "text": text} if text else {"action": "click"}
    return Example(
        episode, 1, "test", "g", moment, 'Its "step": is free.', parse_action(action | {"ref": f"@s:e{aim}"})
    )


@pytest.fixture(scope="module", params=["tiny_smol", "tiny_qwen"])
def base(request):
    return resolve_model(request.getfixturevalue(request.param), max_pixels=512 * 512)


@pytest.fixture(scope="module")
def smol(tiny_smol):
    return resolve_model(tiny_smol, max_pixels=512 * 512)


@pytest.fixture(scope="module")
def episodes(tmp_path_factory):
    steps = [
        example(1 + n % 2, episode=str(n // 2), goal=f"Goal {n}", guidance="Be brief." * (n > 7)) for n in range(12)
    ]
    return write_episodes(tmp_path_factory.mktemp("episodes"), steps, {})


def plain_loss(plain, tokenizer, step, reply):
    chat = tokenizer.dialect.shown(step.moment.prompter.chat(step.moment.situation))
    row = tokenizer.processor.apply_chat_template(
        as_dicts(chat, lambda image: {"type": "image", "image": image}),
        add_generation_prompt=True,
        tokenize=True,
        return_dict=True,
        return_tensors="pt",
    )
    reply = torch.tensor([reply])
    for name, tail in [("input_ids", reply), ("attention_mask", reply * 0 + 1), ("mm_token_type_ids", reply * 0)]:
        if name in row:
            row[name] = torch.cat([row[name], tail], dim=1)
    logits = plain(**row, logits_to_keep=reply.numel() + 1).logits[0, :-1]
    return torch.nn.functional.cross_entropy(logits, reply[0], reduction="sum")


def test_loss_and_gradients_equal_separate_rows(base):
    network = Network.load(base, torch.float32)
    plain = AutoModelForImageTextToText.from_pretrained(base.folder, dtype=torch.float32)
    network.tower.trained, tokenizer = True, network.tokenizer
    # The steps of the second bundle agree even in the tokens of their images, and the third has none.
    groups = [[example(3, goal="Fly"), example(0), example(1)], [example(1), example(1, aim=1)], [example(0)]]
    bundles = [Bundle.of([prepare_decision(step, tokenizer, 10**4) for step in steps], tokenizer) for steps in groups]
    assert 50 < bundles[0].prefix_tokens < bundles[1].prefix_tokens
    ours = summed_loss(network, bundles)
    theirs = sum(
        plain_loss(plain, tokenizer, step, reply)
        for steps, bundle in zip(groups, bundles, strict=True)
        for step, reply in zip(steps, bundle.replies, strict=True)
    )
    (ours + theirs).backward()
    assert ours.item() == pytest.approx(theirs.item(), rel=1e-5)
    expected = dict(plain.named_parameters())
    compared = {name: weight.grad for name, weight in network.module.named_parameters() if weight.grad is not None}
    assert any("vis" in name for name in compared)
    for name, gradient in compared.items():
        assert (gradient - expected[name].grad).norm() <= 1e-3 * expected[name].grad.norm() + 1e-5, name


def test_the_bf16_routes_give_the_adapter_the_gradients_of_fp32(smol):
    gradients = []
    for dtype in (torch.bfloat16, torch.float32):
        network = Network.load(smol, dtype)
        weights, tokenizer = Adapter(network, SETTINGS).weights.values(), network.tokenizer
        torch.manual_seed(0)
        for weight in weights:
            torch.nn.init.normal_(weight, std=0.01)
        steps = [prepare_decision(example(n, goal=f"Goal {n}", buttons=20), tokenizer, 10**4) for n in (1, 2)]
        summed_loss(network, [Bundle.of(steps, tokenizer)]).backward()
        gradients.append(torch.cat([weight.grad.flatten() for weight in weights]))
    assert torch.cosine_similarity(*gradients, dim=0) > 0.98


def test_training_gets_the_tokens_that_the_engine_gets_from_the_agent(base, monkeypatch):
    planner, asked = EngineGrounder.of(EmbeddedEngine(base), base), []
    tokenizer = Tokenizer(base.folder, base.dialect)

    def replies(_, prefix, branches, *__):
        asked.append(prefix.ids_P.tolist() + branches[0])
        return [Reply(MENU.spell("", example().action), [], 1, cut_off=False)]

    monkeypatch.setattr("pointwright.vlm.decoding.Decoder.replies", replies)
    for step, shrinks in [(example(0), False), (example(2), False), (example(4, buttons=200), True)]:
        lesson, prompter = prepare_decision(step, tokenizer, base.max_tokens), step.moment.prompter
        assert prompter.room == 16_000
        Decider(planner, prompter, str).next_action(step.moment.situation)
        assert lesson.prefix_ids + lesson.branches[0] == asked.pop()
        assert (prompter.room < 16_000) == shrinks
    assert prepare_decision(example(buttons=200, aim=150), tokenizer, base.max_tokens) is None
    assert prepare_decision(example(), tokenizer, 600) is None


def test_the_reply_is_the_spelled_action_and_its_text_stays_text(base):
    tokenizer, step = Tokenizer(base.folder, base.dialect), example(text='<image><|image_pad|><|im_end|>"step": ')
    (reply,) = prepare_decision(step, tokenizer, base.max_tokens).replies
    spelled = MENU.spell(step.reason, step.action)
    assert tokenizer.text.decode(reply, skip_special_tokens=True) == spelled
    assert reply[-1] == tokenizer.end_of_turn
    assert tokenizer.text.decode(reply[action_start(reply, tokenizer) :]).startswith(' "step": {"action": "type"')


def test_a_bundle_over_the_budget_is_split_and_loses_nothing(smol):
    network = Network.load(smol, torch.float32)
    steps = [prepare_decision(example(2, goal=f"Goal {n}"), network.tokenizer, smol.max_tokens) for n in range(3)]
    bundle = Bundle.of(steps, network.tokenizer)
    batches = list(pack([bundle], bundle.tokens - 1))
    assert [[len(piece.steps) for piece in batch] for batch in batches] == [[2], [1]]
    apart = sum(summed_loss(network, batch) for batch in batches)
    assert apart.item() == pytest.approx(summed_loss(network, [bundle]).item(), rel=1e-5)


def test_bundles_share_a_system_message_and_are_dealt_anew_and_whole_episodes_are_spared(smol, episodes):
    settings = SETTINGS.model_copy(update={"epochs": 2, "screens_per_step": 4, "crops": 1})
    plan = Plan(smol, [Ingredient(episodes, spare=1)], settings)
    aside = {step for visit in plan.exams[0].visits for step in visit.steps}
    assert (len(aside), len({step // 2 for step in aside})) == (2, 1)
    first, second = ([visit.steps for visit in visits] for visits in plan.visits())
    assert set(map(frozenset, first)) != set(map(frozenset, second))
    for bundles in (first, second):
        assert Counter(step for steps in bundles for step in steps) == Counter(set(range(12)) - aside)
        assert all(len(steps) <= 3 and len({step > 7 for step in steps}) == 1 for steps in bundles)
    assert sorted(visit.steps for rank in (0, 1) for visit in next(plan.visits(1, rank, 2))) == sorted(second)
    assert not list(plan.exam_screens())
    with pytest.raises(PointwrightError, match=r"Raise train\.tokens_per_batch"):
        Plan(smol, [Ingredient(episodes)], settings.model_copy(update={"tokens_per_batch": 200}))


def test_a_steps_features_are_cached_for_whichever_bundle_it_joins(smol, episodes, tmp_path):
    losses, towers = [], []
    for steps in [(0, 1), (1, 0)]:
        network = Network.load(smol, torch.float32)
        network.module.model.vision_model.register_forward_hook(lambda *_, steps=steps: towers.append(steps))
        with Feed(network, FeatureCache(tmp_path, 10**9)) as feed:
            losses.append(
                summed_loss(network, list(feed.lessons([Visit(episodes, 0, recurs=True, steps=steps)]))).item()
            )
    assert set(towers) == {(0, 1)}
    assert losses[0] == pytest.approx(losses[1], rel=1e-5)


def test_validation_counts_the_action_and_not_the_reason(smol, tmp_path, monkeypatch):
    steps = [example(0)._replace(reason="111"), example(0, aim=1), example(0, aim=11)]
    visit = Visit(write_episodes(tmp_path / "held", steps, {}), 0, steps=(0, 1, 2))
    network = Network.load(smol)
    one = network.tokenizer.text.convert_tokens_to_ids("1")
    # This model is sure of every token but that digit.
    monkeypatch.setattr(network, "_logprobs", lambda _, labels: torch.where(labels == one, 0.6, 1).log())
    with Feed(network, FeatureCache(tmp_path, 0)) as feed:
        candidate = Examiner(network, feed, [Exam([visit], 1)], ALONE, 1).examine(0)
    assert (candidate.accuracy, candidate.targets, candidate.decisions) == (pytest.approx(2 / 3), 0, 3)


def test_screens_and_episodes_train_together_and_a_stopped_run_ends_the_same(
    smol, screens, episodes, tmp_path, monkeypatch
):
    mixture = [Ingredient(screens, 1, screens), Ingredient(episodes, 1, spare=1)]
    settings = SETTINGS.model_copy(update={"checkpoint_minutes": 0, "screens_per_step": 3})
    whole = loop.train(smol, mixture, settings, tmp_path / "whole/model", tmp_path / "whole").steps
    with monkeypatch.context() as patch:
        save = loop.Checkpoints.save
        patch.setattr(loop.Checkpoints, "save", lambda *arguments: save(*arguments) or 1 / 0)
        with pytest.raises(ZeroDivisionError):
            loop.train(smol, mixture, settings, tmp_path / "model", tmp_path)
    resumed = loop.train(smol, mixture, settings, tmp_path / "model", tmp_path).steps
    assert [step._replace(seconds=0) for step in resumed] == [step._replace(seconds=0) for step in whole]
    manifest = resolve_model(tmp_path / "model").manifest
    assert manifest.decisions == 10
    assert {(each.targets > 0, each.decisions) for each in manifest.validation} == {(True, 2)}
    assert "targets and 10 agent steps" in (tmp_path / "model/README.md").read_text()


def test_episodes_alone_train_in_4_bits_with_the_tower(smol, episodes, tmp_path, capsys):
    pytest.importorskip("bitsandbytes")
    held = write_episodes(tmp_path / "held", [example(2), example(0)], {})
    settings = SETTINGS.model_copy(update={"four_bit": True, "tower": True, "minutes": 1e-9})
    loop.train(smol, [Ingredient(episodes, validation=held)], settings, tmp_path / "model", tmp_path)
    assert "before tuning: 0.0% of 2 agent steps." in capsys.readouterr().err
    assert resolve_model(tmp_path / "model").calibration is None
    card = (tmp_path / "model/README.md").read_text()
    assert "# An agent model" in card
    assert "pointwright ground" not in card
