"""Our flags and requests against vLLM's real front end, which runs without a GPU."""

import os
from dataclasses import replace
from importlib.util import find_spec

import httpx2
import psutil
import pytest

from pointwright.chat import MAX_IMAGES, Message, Sampling
from pointwright.errors import EngineError, PointwrightError
from pointwright.geometry import Box, Size
from pointwright.hardware import Gpu
from pointwright.images import load_image, to_data_url
from pointwright.models import resolve_model
from pointwright.ports import claim_port
from pointwright.serve.gateway import create_gateway
from pointwright.serve.server import listening
from pointwright.serve.vllm import VllmOptions, launch_environment, start_vllm
from pointwright.serve.vllm_memory import plan_memory
from pointwright.train.lessons import prepare_lesson, teachable_targets
from pointwright.train.loop import train
from pointwright.train.mixture import Ingredient
from pointwright.train.settings import TrainSettings
from pointwright.vlm.network import Network
from pointwright.vlm.tokens import Tokenizer

needs_vllm = pytest.mark.skipif(not find_spec("vllm"), reason="vLLM is installed on Linux only")


@needs_vllm
# Each start takes half a minute, and tiny_owl is tiny_qwen with a longer prompt.
@pytest.mark.parametrize("tiny_model", ["tiny_smol", "tiny_qwen25", "tiny_owl"], indirect=True)
def test_vllm_sees_the_tokens_of_training_and_its_death_is_reported(tiny_model, screens, tmp_path, monkeypatch):
    monkeypatch.setenv("VLLM_TARGET_DEVICE", "cpu")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path.parent))
    train(tiny_model, [Ingredient(screens)], TrainSettings(), tmp_path / "model", tmp_path)
    model, screen = resolve_model(tmp_path / "model"), screens[0]
    dialect, network = model.dialect, Network.load(model)
    sampling = Sampling(dialect.max_answer_tokens, regex=dialect.answer_pattern)
    lesson, image = prepare_lesson(screen, network.tokenizer), load_image(screen.image)
    fitted = dialect.fit(image)
    taught = [dialect.prompt(fitted, target.instruction) for target in teachable_targets(screen, dialect)]
    cases = [(taught, [lesson.prefix.prefix + branch for branch in lesson.branches])]
    for size in [(3840, 2160), (1000, 1000), (300, 2000), (1, 1)]:
        chats = [dialect.prompt(dialect.fit(image.resize(size)), "<|im_end|><image> Größe ändern")]
        prompts = network.tokenizer.prompts(chats)
        cases.append((chats, [prompts.prefix + prompts.branches[0]]))

    if dialect.name != "smolvlm":  # Its images are all large.
        chats = [[Message("user", [dialect.fit(image.resize((300, 200 + 40 * i))) for i in range(MAX_IMAGES)])]]
        prompts = network.tokenizer.prompts(chats)
        cases.append((chats, [prompts.prefix + prompts.branches[0]]))

    with start_vllm(model, VllmOptions(replicas=2), ("launch", "render")) as engine:

        def render(request):
            return engine.connection.post("/v1/chat/completions/render", request | {"mm_payload": "none"})

        for chats, expected in cases:
            with engine.questions(chats, sampling) as questions:
                with pytest.raises(PointwrightError, match="Cache miss"):  # Never an answer about another image.
                    render(questions[0].by_name)
                requests = [questions[0].with_pixels, *(question.by_name for question in questions)]
                for rendered, ids in zip(map(render, requests), expected[:1] + expected, strict=True):
                    assert rendered["token_ids"] == ids
                    parameters = rendered["sampling_params"]
                    assert (parameters["temperature"], parameters["max_tokens"]) == (0, dialect.max_answer_tokens)
                    assert parameters["structured_outputs"]["regex"] == dialect.answer_pattern
        free = Sampling(9, temperature=0.5, json_schema={"type": "object"}, top_p=0.9, seed=7)
        with engine.questions([[Message("user", ["hello"])]], free, stream=True) as (question,):
            parameters = render(question.with_pixels)["sampling_params"]
        assert (parameters["top_p"], parameters["seed"]) == (0.9, 7)
        assert parameters["structured_outputs"]["json"] == free.json_schema
        engine.check()

        processes = psutil.Process(os.getpid()).children(recursive=True)
        assert not [c for process in processes for c in process.net_connections("inet") if c.status == "LISTEN"]
        for process in processes:
            if process.cmdline()[1:2] == ["-P"]:
                process.kill()
        with claim_port() as listener, listening(create_gateway(engine, model, "vllm"), listener) as url:
            reply = httpx2.post(f"{url}/v1/ground", json={"image": to_data_url(screen.image), "instructions": ["x"]})
            assert reply.status_code == httpx2.get(f"{url}/healthz").status_code == 503
            assert "vLLM stopped" in reply.json()["error"]["message"]


@needs_vllm
def test_vllms_grammar_allows_the_tokens_of_training_and_its_reply_keeps_them(tiny_model):
    import xgrammar
    from vllm.v1.structured_output.backend_xgrammar import XgrammarBackend

    dialect, tokenizer = tiny_model.dialect, Tokenizer(tiny_model.folder, tiny_model.dialect)
    everything = xgrammar.TokenizerInfo.from_huggingface(tokenizer.text, stop_token_ids=[tokenizer.end_of_turn])
    vocabulary = XgrammarBackend._filter_special_tokens(tokenizer.text, everything)
    grammar = xgrammar.GrammarCompiler(vocabulary).compile_regex(dialect.answer_pattern)
    texts = [dialect.answer(box, Size(1000, 1000)) for box in (Box(990, 20, 1010, 40), None)]
    for text, taught in zip(texts, tokenizer.replies(texts), strict=True):
        matcher = xgrammar.GrammarMatcher(grammar)
        assert all(matcher.accept_token(token) for token in taught)
        assert matcher.is_terminated()
        assert tokenizer.text.decode(taught, skip_special_tokens=True) == text


@needs_vllm
def test_a_failed_start_names_its_log(tiny_smol, tmp_path, monkeypatch):
    monkeypatch.setenv("VLLM_TARGET_DEVICE", "cpu")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with (
        pytest.raises(EngineError, match=r"vLLM stopped \(.*invalid choice.*Read .*\.log"),
        start_vllm(resolve_model(tiny_smol), VllmOptions(), ("no-such-command",)),
    ):
        pass
    assert [path.suffix for path in tmp_path.glob("pointwright-*")] == [".log"]


@pytest.fixture
def qwen_4b(qwen_processor, tiny_qwen, tmp_path):
    """The real config, and an empty file as large as the real weights."""
    (tmp_path / "config.json").write_bytes((qwen_processor / "config.json").read_bytes())
    with (tmp_path / "model.safetensors").open("wb") as sparse:
        sparse.truncate(8_876_000_000)
    return replace(resolve_model(tiny_qwen), folder=tmp_path)


def card(total, free):
    return Gpu("card", total, free, "580", 9)


def test_vllm_takes_what_the_model_needs_and_what_is_free(qwen_4b):
    def taken(*cards, cached=None):
        return plan_memory(qwen_4b, cards, cached).share * cards[0].total_gib

    assert taken(card(80, 79)) == pytest.approx(taken(card(140, 139)))
    assert taken(card(80, 79)) < 30 < taken(card(80, 79), cached=2) < 45
    assert taken(card(80, 20)) == taken(card(80, 79), card(80, 20)) == pytest.approx(19)
    assert taken(card(16, 15.5)) == pytest.approx(14.4)
    with pytest.raises(PointwrightError, match=r"9\.0 GiB free"):
        taken(card(24, 23), card(24, 9))
    with pytest.raises(PointwrightError, match="holds 4 screenshots"):
        taken(card(80, 79), cached=5)


def test_the_encoder_cache_holds_the_crops_but_gives_way_to_the_prompt(qwen_4b):
    assert plan_memory(qwen_4b, [card(80, 79)]).encoder_cache_tokens >= 10 * 8160
    assert plan_memory(qwen_4b, [card(16, 15.5)]).encoder_cache_tokens == qwen_4b.max_tokens


def test_the_users_environment_opens_nothing(monkeypatch):
    for name in ("VLLM_NO_USAGE_STATS", "VLLM_HOST_IP", "VLLM_API_KEY", "GLOO_SOCKET_IFNAME"):
        monkeypatch.setenv(name, "0")
    given = launch_environment([replace(card(80, 79), index=index) for index in "20"])
    assert (given["VLLM_NO_USAGE_STATS"], given["VLLM_HOST_IP"], given["GLOO_SOCKET_IFNAME"]) == (
        "1",
        "127.0.0.1",
        "lo",
    )
    assert (given["CUDA_VISIBLE_DEVICES"], given.get("VLLM_API_KEY")) == ("2,0", None)
