"""The queue, hang-ups and a dying engine. The real engine stands behind a gate that the test opens."""

import json
import socket
import struct
import threading
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx2
import openai
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from prometheus_client.parser import text_string_to_metric_families

from pointwright.errors import EngineError
from pointwright.http_guards import Access
from pointwright.images import to_data_url, to_png
from pointwright.ports import claim_port
from pointwright.serve.gateway import create_gateway
from pointwright.serve.limits import Limits
from pointwright.serve.server import listening
from pointwright.serve.stops import StopFilter

PNG = to_png(Image.effect_mandelbrot((300, 200), (-2, -1, 1, 1), 50))
GROUND = {"image": to_data_url(PNG), "instructions": ["Save"], "zoom": False}
CHAT = {"model": "any", "messages": [{"role": "user", "content": "Hello"}], "max_tokens": 2}


class GatedEngine:
    def __init__(self, engine):
        self.engine, self.open, self.calls, self.death = engine, threading.Event(), 0, None

    def complete(self, chats, sampling, caller=None):
        self.calls += 1
        self.check()
        if caller.hear:
            caller.hear("So", [])
        while not self.open.wait(0.01):
            caller.check()
            self.check()
        return self.engine.complete(chats, sampling, caller)

    def check(self):
        if self.death:
            raise EngineError(self.death)


@pytest.fixture
def engine(server):
    return GatedEngine(server.engine)


@pytest.fixture
def start(engine, one_tile_model):
    with ExitStack() as stack:

        def start(access=None, **limits):
            app = create_gateway(engine, one_tile_model, "gated", access, Limits(**limits))
            url = stack.enter_context(listening(app, claim_port()))
            return stack.enter_context(httpx2.Client(base_url=url, timeout=60))

        yield start
        engine.open.set()


def metric(client, name, **labels):
    samples = (
        sample for family in text_string_to_metric_families(client.get("/metrics").text) for sample in family.samples
    )
    return sum(
        each.value for each in samples if each.name == f"pointwright_{name}" and labels.items() <= each.labels.items()
    )


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def until_line(client, running, waiting):
    until(lambda: (metric(client, "requests_running"), metric(client, "requests_waiting")) == (running, waiting))


def send(client, path, body, length=None):
    """A request on a socket of its own, whose response the test may never read."""
    payload, connection = json.dumps(body), socket.create_connection(("127.0.0.1", client.base_url.port), 60)
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    connection.sendall(f"{head}Content-Length: {length or len(payload)}\r\n\r\n{payload}".encode())
    return connection


def test_a_full_queue_answers_429_and_still_refuses_bad_requests_for_what_they_are(start, engine):
    client = start(waiting=2)
    header = b"IHDR" + struct.pack(">II", 10_000, 9_000) + PNG[24:29]
    vast = PNG[:12] + header + struct.pack(">I", zlib.crc32(header)) + PNG[33:]
    with ThreadPoolExecutor() as pool:
        accepted = [pool.submit(client.post, "/v1/ground", json=GROUND) for _ in range(3)]
        until_line(client, running=1, waiting=2)
        for path, body in [("/v1/ground", GROUND), ("/v1/chat/completions", CHAT | {"stream": True})]:
            response = client.post(path, json=body)
            assert (response.status_code, response.headers["Retry-After"]) == (429, "1")
        for file, cause in [(PNG[:-100], "cut off"), (vast, "pixels")]:
            assert cause in client.post("/v1/ground", json=GROUND | {"image": to_data_url(file)}).text
        assert client.get("/healthz").status_code == 200
        engine.open.set()
        assert [each.result().status_code for each in accepted] == [200] * 3
    until(lambda: metric(client, "requests_total", route="/v1/ground", status="200") == 3)
    assert metric(client, "answers_total") == metric(client, "engine_seconds_count") == 3
    assert 0 < metric(client, "engine_seconds_sum") < metric(client, "request_seconds_sum", route="/v1/ground")


@pytest.mark.parametrize(("path", "body"), [("/v1/ground", GROUND), ("/v1/chat/completions", CHAT | {"stream": True})])
def test_a_hang_up_frees_its_work_whether_waiting_or_running(start, engine, path, body):
    client = start()
    with send(client, path, body):
        until(lambda: engine.calls)
        with send(client, path, body):
            until_line(client, running=1, waiting=1)
        until_line(client, running=1, waiting=0)
    until_line(client, running=0, waiting=0)
    until(lambda: metric(client, "requests_total", status="499") == 2)
    assert engine.calls == 1


def test_requests_run_together_as_far_as_their_pixels_allow(start):
    client = start(running=4, running_pixels=2 * 300 * 200)
    with ExitStack() as stack:
        for _ in range(3):
            stack.enter_context(send(client, "/v1/ground", GROUND))
        until_line(client, running=2, waiting=1)
    until_line(client, running=0, waiting=0)


def test_bodies_are_bounded_singly_and_together(start, engine):
    size = len(json.dumps(GROUND))
    client = start(body_bytes=size, held_bytes=size * 3 // 2, silence_seconds=0.5)
    with send(client, "/v1/ground", {}, length=size + 1) as announced:
        assert b" 413 " in announced.recv(100)
    assert client.post("/v1/ground", content=iter([b" " * size, b" "])).status_code == 413
    with send(client, "/v1/ground", {}, length=100) as stalled:
        assert b" 408 " in stalled.recv(100)
    with send(client, "/v1/ground", GROUND) as first:
        until_line(client, running=1, waiting=0)
        assert client.post("/v1/ground", json=GROUND).status_code == 429
        engine.open.set()
        assert b" 200 " in first.recv(100)
    assert client.post("/v1/ground", json=GROUND).status_code == 200


def test_a_dead_engine_gives_503_and_no_path_to_strangers(start, engine):
    client = start(Access("sesame"))
    chat = openai.OpenAI(base_url=f"{client.base_url}/v1", api_key="sesame", max_retries=0).chat.completions
    under_way = chat.create(**CHAT, stream=True)
    engine.death = "It stopped. Read /var/log/engine.log."
    with pytest.raises(openai.APIError, match="It stopped"):
        list(under_way)
    with pytest.raises(openai.InternalServerError, match="503"):
        chat.create(**CHAT, stream=True)
    health = client.get("/healthz")
    assert health.status_code == 503
    assert "/var" not in health.text


def test_labels_hold_nothing_that_a_client_chose(gateway):
    gateway.request("PATCH", "/my-own-words")
    until(lambda: metric(gateway, "requests_total", route="other", status="404"))
    assert "my-own" not in gateway.get("/metrics").text


@given(st.lists(st.text("abc", max_size=4)), st.lists(st.text("abc", min_size=1, max_size=3), max_size=3))
def test_a_stop_cuts_at_the_same_place_however_the_text_arrives(pieces, stops):
    whole, cutter = "".join(pieces), StopFilter(stops)
    end = next((end for end in range(len(whole) + 1) if whole[:end].endswith(tuple(stops))), None)
    expected = whole if end is None else min((whole[:end].removesuffix(stop) for stop in stops), key=len)
    assert "".join(map(cutter.feed, pieces)) + cutter.rest() == expected
    assert cutter.stopped == (end is not None)
