import json
import threading
from dataclasses import replace

import pytest
import torch
from PIL import Image

from pointwright.chat import Caller, Message, Sampling
from pointwright.engines.embedded import EmbeddedEngine
from pointwright.errors import Cancelled, PointwrightError
from pointwright.models import resolve_model
from pointwright.vlm.decoding import Decoder
from pointwright.vlm.network import Network

SCREEN = Image.effect_mandelbrot((700, 400), (-2, -1, 1, 1), 50).convert("RGB")
HELLO = [Message("user", ["Hello"])]


@pytest.fixture(scope="module")
def smol(tiny_smol):
    return resolve_model(tiny_smol)


@pytest.fixture(scope="module")
def engine(smol):
    return EmbeddedEngine(smol, cached_screenshots=2)


@pytest.fixture
def layers_run():
    """The class of every module that runs, on whichever thread."""
    seen = []
    with torch.nn.modules.module.register_module_forward_pre_hook(lambda layer, _: seen.append(type(layer).__name__)):
        yield seen


def chats_about(model, image, *instructions):
    fitted = model.dialect.fit(image)
    return [model.dialect.prompt(fitted, instruction) for instruction in instructions]


def test_a_kept_screenshot_and_skipped_tokens_change_no_answer(tiny_model, monkeypatch):
    monkeypatch.setattr("pointwright.vlm.network.fastest_dtype", lambda _: torch.float32)
    engine, network, sampling = EmbeddedEngine(tiny_model), Network.load(tiny_model), tiny_model.dialect.sampling
    chats = chats_about(tiny_model, SCREEN, "the Save button", "the cog", "Open")
    engine.complete(chats_about(tiny_model, SCREEN, "something else"), sampling)
    replies, prompts = engine.complete(chats, sampling), network.tokenizer.prompts(chats)
    monkeypatch.setattr(Decoder, "_skip_ahead", lambda _, draft, room: draft)
    for reply, plain in zip(
        replies, Decoder(network).replies(network.encode(prompts), prompts.branches, sampling), strict=True
    ):
        assert (reply.text, reply.prompt_tokens) == (plain.text, plain.prompt_tokens)
        assert [token.logprob for token in reply.tokens] == pytest.approx(
            [token.logprob for token in plain.tokens], abs=1e-3
        )


def test_a_recent_screenshot_is_not_encoded_again_and_answers_the_same(engine, smol, layers_run):
    def ask(image):
        layers_run.clear()
        return engine.complete(chats_about(smol, image, "a", "b"), Sampling(1)), layers_run.count("LlamaModel")

    touched = SCREEN.copy()
    touched.putpixel((350, 200), (255, 0, 0))
    replies, passes = ask(SCREEN)
    assert ask(SCREEN) == (replies, passes - 1)
    assert ask(touched)[1] == ask(SCREEN.rotate(180))[1] == passes
    assert ask(SCREEN) == (replies, passes)  # Two are kept.


@pytest.mark.parametrize("tiny_model", ["tiny_smol", "tiny_qwen"], indirect=True)
def test_a_system_message_is_run_once_and_changes_no_answer(tiny_model, monkeypatch):
    monkeypatch.setattr("pointwright.vlm.network.fastest_dtype", lambda _: torch.float32)
    engine, network, fed = EmbeddedEngine(tiny_model, cached_screenshots=0), Network.load(tiny_model), []
    engine._network.module.get_input_embeddings().register_forward_hook(lambda _, ids, __: fed.append(ids[0].numel()))
    rules, image = Message("system", ["Be brief. " * 30]), tiny_model.dialect.fit(SCREEN)
    for number, parts in enumerate([["Goal", image, "Next?"], ["Other"], ["Goal", image, "Next?"]]):
        chat = [rules, Message("user", parts)]
        fed.clear()
        (reply,), prompts = engine.complete([chat], Sampling(3)), network.tokenizer.prompts([chat])
        assert (sum(fed) < reply.prompt_tokens - 80) == (number > 0)
        (plain,) = Decoder(network).replies(network.encode(prompts), prompts.branches, Sampling(3))
        assert (reply.text, reply.prompt_tokens) == (plain.text, plain.prompt_tokens)
        assert reply.tokens[-1].logprob == pytest.approx(plain.tokens[-1].logprob, abs=1e-3)


def test_the_pieces_of_a_stream_add_up_to_its_reply(engine):
    pieces = []
    sampling = Sampling(60, temperature=1, regex="[🙂語ß]{6}", seed=1)
    (reply,) = engine.complete([HELLO], sampling, Caller(hear=lambda *piece: pieces.append(piece)))
    assert len(reply.text) == 6 < len(reply.tokens)
    assert "".join(text for text, _ in pieces) == reply.text
    assert [token for _, tokens in pieces for token in tokens] == reply.tokens


def test_seed_top_p_and_a_schema_are_honoured(engine):
    def text(sampling):
        return engine.complete([HELLO], sampling)[0].text

    warm = Sampling(8, temperature=1, seed=7)
    assert text(warm) == text(warm) != text(replace(warm, seed=-7))
    assert text(replace(warm, top_p=0)) == text(Sampling(8))
    schema = {
        "type": "object",
        "properties": {"key": {"enum": ["a", "b"]}},
        "required": ["key"],
        "additionalProperties": False,
    }
    assert json.loads(text(Sampling(30, json_schema=schema))) in ({"key": "a"}, {"key": "b"})
    for broken in (Sampling(8, regex="("), Sampling(8, json_schema={"type": "nothing"})):
        with pytest.raises(PointwrightError, match="cannot constrain"):
            text(broken)


def test_a_caller_who_leaves_frees_the_engine(engine):
    heard, left = [], threading.Event()

    def hear(*piece):
        heard.append(piece)
        caller.gone.set()
        left.wait()

    caller = Caller(hear=hear)
    with pytest.raises(Cancelled):
        engine.complete([HELLO], Sampling(500, regex="[ab]{2000}"), caller)
    left.set()
    assert len(engine.complete([HELLO], Sampling(2))[0].tokens) == 2
    assert len(heard) == 1


def test_a_prompt_that_does_not_fit_is_refused_before_the_model_runs(engine, smol, layers_run):
    with pytest.raises(PointwrightError, match="the limit is"):
        engine.complete([[Message("user", [smol.dialect.fit(SCREEN)] * 8)]], Sampling(1))
    assert not layers_run
