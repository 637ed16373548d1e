"""Fixtures for every part's tests. Tiny models have random weights and the real processors."""

import gc
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from hypothesis import settings

from pointwright import hub
from pointwright.data.settings import MockSettings
from pointwright.data.synth import synthesize
from pointwright.errors import PointwrightError
from pointwright.files import read_json, write_json
from pointwright.models import resolve_model

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

os.environ["CUDA_VISIBLE_DEVICES"] = ""  # The tests compare in fp32 on the CPU, on a GPU box too.
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ["OMP_NUM_THREADS"] = "1"  # Workers that each take every core slow one another to a crawl.
gc.set_threshold(50_000)  # With torch loaded, each full collection takes most of a second.
# Hundreds of tests start Playwright's driver.
os.environ.setdefault("NODE_COMPILE_CACHE", str(Path(__file__).parent / ".node_cache"))
SHARED = os.environ.get("POINTWRIGHT_SHARED")
PROCESSOR_FILES = ["*.json", "*.txt", "*.jinja"]


@pytest.fixture(scope="session")
def shared():
    if not SHARED:
        pytest.skip("POINTWRIGHT_SHARED does not name the folder of outside test files")
    return Path(SHARED).resolve()


def copy_processor(source, folder):
    for pattern in PROCESSOR_FILES:
        for file in source.glob(pattern):
            if not file.name.endswith(".index.json"):
                shutil.copyfile(file, folder / file.name)
    return folder


def write_tiny_model(folder, text, vision):
    """Shrinks the config in `folder`, and writes random weights for it."""
    import torch
    from transformers import AutoConfig, AutoModelForImageTextToText

    config = AutoConfig.from_pretrained(folder)
    shape = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 3}
    # Large weights make positions and attention matter, so that a wrong mask shows in the loss.
    config.text_config.update(shape | {"num_attention_heads": 4, "num_key_value_heads": 2, "initializer_range": 0.2})
    config.text_config.update(text)
    config.vision_config.update({"hidden_size": 32, "intermediate_size": 64} | vision)
    torch.manual_seed(0)
    AutoModelForImageTextToText.from_config(config).to(torch.bfloat16).save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def qwen_processor():
    if SHARED:
        return Path(SHARED) / "models/Qwen3-VL-4B-Instruct"
    try:
        return hub.download("Qwen/Qwen3-VL-4B-Instruct", PROCESSOR_FILES)
    except PointwrightError as error:
        pytest.skip(f"The Qwen processor is not at hand: {error}")


@pytest.fixture(scope="session")
def tiny_qwen(qwen_processor, tmp_path_factory):
    vision = {"depth": 3, "num_heads": 2, "out_hidden_size": 32, "deepstack_visual_indexes": [0, 1]}
    return write_tiny_model(copy_processor(qwen_processor, tmp_path_factory.mktemp("tiny-qwen")), {}, vision)


@pytest.fixture(scope="session")
def tiny_owl(tiny_qwen, tmp_path_factory):
    """The same weights, under a name that makes them speak `computer_use`."""
    return shutil.copytree(tiny_qwen, tmp_path_factory.mktemp("tiny-GUI-Owl-1.5-"), dirs_exist_ok=True)


@pytest.fixture(scope="session")
def tiny_qwen25(qwen_processor, tmp_path_factory):
    """Qwen2.5-VL's model and processor classes, with Qwen3-VL's vocabulary and chat template."""
    from transformers import Qwen2_5_VLConfig

    folder = copy_processor(qwen_processor, tmp_path_factory.mktemp("tiny-qwen25"))
    (folder / "video_preprocessor_config.json").unlink()
    # As published, the limits are under their old names and the language model's settings at the top level.
    # The limits are narrow, so that it shows if they win over the dialect's.
    processor = {"processor_class": "Qwen2_5_VLProcessor", "image_processor_type": "Qwen2VLImageProcessor"}
    write_json(folder / "preprocessor_config.json", processor | {"min_pixels": 100_000, "max_pixels": 200_000})
    text = {"vocab_size": 151936, "num_hidden_layers": 3, "rope_scaling": {"type": "mrope", "mrope_section": [2, 1, 1]}}
    Qwen2_5_VLConfig(**text, tie_word_embeddings=True).save_pretrained(folder)
    write_tiny_model(folder, {}, {"depth": 2, "num_heads": 2, "out_hidden_size": 32, "fullatt_block_indexes": [1]})
    config = read_json(folder / "config.json")
    write_json(folder / "config.json", config.pop("text_config") | config | {"sliding_window": 32768})
    return folder


@pytest.fixture(scope="session")
def tiny_smol(tmp_path_factory):
    source = hub.download("HuggingFaceTB/SmolVLM-256M-Instruct", PROCESSOR_FILES)
    vision = {"num_hidden_layers": 1, "num_attention_heads": 2}
    return write_tiny_model(copy_processor(source, tmp_path_factory.mktemp("tiny-smol")), {"head_dim": 16}, vision)


@pytest.fixture(scope="session", params=["tiny_smol", "tiny_qwen", "tiny_qwen25", "tiny_owl"])
def tiny_model(request):
    return resolve_model(request.getfixturevalue(request.param), max_pixels=1024 * 1024)


@pytest.fixture(scope="session")
def screens(tmp_path_factory):
    look = MockSettings(families="panel", viewport="640x400", targets_per_screen=4)
    return synthesize(tmp_path_factory.mktemp("screens"), 3, look)


@pytest.fixture(scope="session")
def command():
    """The installed `pointwright` command."""
    return str(Path(sys.executable).with_name("pointwright"))


@pytest.fixture
def cli(command, tmp_path):
    """Runs the command in the test's own folder."""

    def run(*arguments, env=None):
        return subprocess.run(
            [command, *map(str, arguments)], cwd=tmp_path, env=os.environ | (env or {}), capture_output=True, text=True
        )

    return run


@pytest.fixture
def fake_nvidia_smi(tmp_path):
    """Returns an environment in which nvidia-smi prints `output`."""

    def install(output, code=0):
        script = tmp_path / "bin" / "nvidia-smi"
        script.parent.mkdir(exist_ok=True)
        script.write_text(f"#!/bin/sh\ncat <<'END'\n{output}\nEND\nexit {code}\n")
        script.chmod(0o755)
        return {"PATH": f"{script.parent}{os.pathsep}{os.environ['PATH']}", "CUDA_VISIBLE_DEVICES": "0"}

    return install


class Site(ThreadingHTTPServer):
    """A local application. `pages` maps a path to HTML, or to a status and headers. `log` is what reached it."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), SiteHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.pages, self.log, self.cookie = {}, [], None


class SiteHandler(BaseHTTPRequestHandler):
    def answer(self):
        site = self.server
        site.log.append((self.command, self.path, self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()))
        page = site.pages.get(self.path.partition("?")[0], (404, {}))
        if site.cookie and site.cookie not in self.headers.get("Cookie", "") and self.path != "/login":
            page = (302, {"Location": "/login"})
        status, headers = (200, {"Content-Type": "text/html; charset=utf-8"}) if isinstance(page, str) else page
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(f"<!doctype html>{page}".encode() if isinstance(page, str) else b"Sorry")

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = answer

    def log_message(self, *_):
        pass


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    umask = os.umask(0o022)  # A harvest tightens it for the whole process.
    with Site() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
    os.umask(umask)
