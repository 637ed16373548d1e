"""What our engine sends to vLLM, with a stand-in for the parts of it that need a GPU."""

import json
import socketserver
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import pytest
from PIL import Image

from pointwright.chat import Message, Sampling
from pointwright.engines.connection import Connection
from pointwright.errors import EngineError
from pointwright.images import from_base64
from pointwright.serve.vllm_engine import VllmEngine, cause_of_death


class StandIn(BaseHTTPRequestHandler):
    """It replies with the image's last bytes. A server that `forgets` has evicted every image."""

    def do_GET(self):
        self.send(self.server.health, None)

    def do_POST(self):
        server = self.server
        part = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"][0]["content"][0]
        server.seen.append((part, self.headers))
        if url := part["image_url"] and part["image_url"]["url"]:
            file = from_base64(url) if url.startswith("data:") else Path(url.removeprefix("file://")).read_bytes()
            server.cache[part["uuid"]] = file[-3:].hex()
        elif server.forgets:
            return self.send(400, {"error": {"message": "Cache miss for image at index 0 but data is not provided."}})
        return self.send(200, {"choices": [{"message": {"content": server.cache[part["uuid"]]}}]})

    def send(self, status, body):
        self.send_response_only(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


@pytest.fixture
def vllm(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("POINTWRIGHT_API_KEY", "for-the-gateway")
    folder = tmp_path_factory.mktemp("v")
    with (
        socketserver.ThreadingUnixStreamServer(str(folder / "s"), StandIn, bind_and_activate=False) as server,
        subprocess.Popen([sys.executable, "-c", "import sys; sys.stdin.read()"], stdin=subprocess.PIPE) as process,
    ):
        server.server_bind()
        server.socket.listen(64)
        server.seen, server.cache, server.forgets, server.health, server.log = [], {}, False, 200, folder / "log"
        connection = Connection("http://localhost", socket=folder / "s")
        server.engine = lambda images=None, replicas=1: VllmEngine(connection, process, server.log, images, replicas)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def ask(engine, last_pixel):
    image = Image.new("RGB", (64, 48), "white")
    image.putpixel((63, 47), (0, 0, last_pixel))
    return [reply.text for reply in engine.complete([[Message("user", [image, text])] for text in "abc"], Sampling(4))]


@pytest.mark.parametrize("folder", [".", "gone", None])
@pytest.mark.parametrize("forgets", [False, True])
def test_pixels_travel_once_unless_they_were_evicted(vllm, tmp_path, folder, forgets):
    vllm.forgets, engine = forgets, vllm.engine(folder and tmp_path / folder)
    assert ask(engine, 1) + ask(engine, 2) == ["000001"] * 3 + ["000002"] * 3
    assert sum(bool(part["image_url"]) for part, _ in vllm.seen) == (6 if forgets else 2)
    assert len(vllm.cache) == 2
    assert not list(tmp_path.iterdir())
    assert not any("Authorization" in headers for _, headers in vllm.seen)


def test_a_screenshot_stays_on_one_replica_and_all_are_used(vllm):
    for pixel in [*range(12)] * 2:
        ask(vllm.engine(replicas=3), pixel)
    placed = {(part["uuid"], headers["X-data-parallel-rank"]) for part, headers in vllm.seen}
    assert len(placed) == 12
    assert {rank for _, rank in placed} == {"0", "1", "2"}


def test_a_dead_engine_core_fails_the_check_while_the_front_end_lives(vllm):
    engine = vllm.engine()
    engine.check()
    vllm.health = 503
    vllm.log.write_text("(APIServer pid=1) ValueError: a bad request\n(EngineCore pid=2) RuntimeError: CUDA error")
    with pytest.raises(EngineError, match=r"vLLM stopped \(RuntimeError: CUDA error"):
        engine.check()


def test_a_start_up_warning_is_not_taken_for_the_cause():
    log = "WARNING 01-04 [x.py:1] can cause `OSError: Too many open files`\n"
    assert cause_of_death(log) is None
    log += "(EngineCore pid=1) ERROR 01-04 [core.py:9] torch.OutOfMemoryError: CUDA out of memory\nRuntimeError: failed"
    assert cause_of_death(log) == "OutOfMemoryError: CUDA out of memory"
