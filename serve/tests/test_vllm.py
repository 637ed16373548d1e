"""Our flags and requests against vLLM's real front end, which runs without a GPU."""

import os
from importlib.util import find_spec

import httpx2
import psutil
import pytest

from pointwright.chat import Sampling
from pointwright.errors import EngineError, PointwrightError
from pointwright.geometry import Box, Size
from pointwright.hardware import Gpu
from pointwright.images import load_image, to_data_url
from pointwright.models import resolve_model
from pointwright.serve.gateway import create_gateway
from pointwright.serve.server import claim_port, listening
from pointwright.serve.vllm import cause_of_death, memory_share, start_vllm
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

    with start_vllm(model, 0.9, ("launch", "render")) as engine:
        for chats, expected in cases:
            for request, ids in zip(engine.requests(chats, sampling), expected, strict=True):
                rendered = engine.connection.post("/v1/chat/completions/render", request)
                assert rendered["token_ids"] == ids
                parameters = rendered["sampling_params"]
                assert (parameters["temperature"], parameters["max_tokens"]) == (0, dialect.max_answer_tokens)
                assert parameters["structured_outputs"]["regex"] == dialect.answer_pattern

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
        start_vllm(resolve_model(tiny_smol), 0.9, ("no-such-command",)),
    ):
        pass
    assert [path.suffix for path in tmp_path.glob("pointwright-*")] == [".log"]


def test_the_memory_share_fits_what_is_free(tiny_model):
    assert memory_share(Gpu("card", 80, 79, "580", 9), tiny_model) * 80 == pytest.approx(4, abs=0.1)
    assert memory_share(Gpu("card", 24, 4, "580", 8.9), tiny_model) * 24 == 3
    with pytest.raises(PointwrightError, match=r"2\.0 GiB free"):
        memory_share(Gpu("card", 24, 2, "580", 8.9), tiny_model)


def test_a_start_up_warning_is_not_taken_for_the_cause():
    log = "WARNING 01-04 [x.py:1] can cause `OSError: Too many open files`\n"
    assert cause_of_death(log) is None
    log += "(EngineCore pid=1) ERROR 01-04 [core.py:9] torch.OutOfMemoryError: CUDA out of memory\nRuntimeError: failed"
    assert cause_of_death(log) == "OutOfMemoryError: CUDA out of memory"
