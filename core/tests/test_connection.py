"""The client's side of HTTP, against a server that follows a script."""

import json
import threading
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from PIL import Image

from pointwright.chat import Caller, Message, Sampling, Token
from pointwright.engines.connection import Connection, Line
from pointwright.engines.remote import RemoteEngine
from pointwright.errors import Cancelled, EngineError, PointwrightError
from pointwright.grounding import Grounder
from pointwright.images import from_base64, load_image

BARE = {"choices": [{"message": {"content": '{"point_2d": [500, 900]}'}}]}
CHAT = [Message("user", ["hello"])]


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        self.body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        self.server.seen.append(self)
        self.server.answer(self)

    do_GET = do_POST = answer

    def send(self, status, body, headers=()):
        self.send_response(status)
        for header in dict(headers).items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

    def stream(self, *events):
        lines = "".join(f"data: {each if isinstance(each, str) else json.dumps(each)}\n\n" for each in events)
        self.send(200, lines, {"Content-Type": "text/event-stream"})

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    """Answers with the statuses in its `script`, in turn, unless a test gives it another `answer`."""
    monkeypatch.delenv("POINTWRIGHT_API_KEY", raising=False)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.seen, server.headers = f"http://127.0.0.1:{server.server_port}", [], {}
        server.answer = lambda request: request.send(
            server.script.pop(0), {"error": {"message": "the\nreason"}, "path": request.path}, server.headers
        )
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def pauses(monkeypatch):
    taken = []
    monkeypatch.setattr(Line, "pause", lambda _, seconds=0: seconds and taken.append(seconds))
    return taken


@pytest.mark.parametrize(
    ("given", "asked"),
    [
        ("/v1/", "/v1/models"),
        ("/behind/proxy", "/behind/proxy/v1/models"),
        ("/api/v1/chat/completions", "/api/v1/models"),
        ("/v1beta/openai/", "/v1beta/openai/models"),
        ("/openai/v1?api-version=2", "/openai/v1/models?api-version=2"),
    ],
)
def test_a_base_url_keeps_its_path(server, given, asked):
    server.script = [200]
    assert Connection(server.url + given).get("/v1/models")["path"] == asked


def test_passing_failures_are_retried_and_a_dead_engine_is_soon_given_up(server, pauses):
    server.script = [502, 500, 500, 200, 503, 503, 503, 200]
    assert Connection(server.url).get("/x")["path"] == "/x"
    with pytest.raises(EngineError, match="503: the reason"):
        Connection(server.url).get("/")
    assert pauses == [0.25, 0.5, 1, 0.25, 0.5]


def test_a_busy_queue_is_waited_for_as_it_asks(server, pauses):
    server.script, server.headers = [429] * 20 + [200], {"Retry-After": "7"}
    assert Connection(server.url).get("/x")["path"] == "/x"
    assert pauses == [7] * 20
    server.script, server.headers = [429], {"Retry-After": formatdate(2**33, usegmt=True)}
    with pytest.raises(EngineError, match="429"):
        Connection(server.url).get("/")


def test_a_refused_request_is_not_sent_again(server):
    server.script = [400, 200]
    with pytest.raises(PointwrightError, match="the reason"):
        Connection(server.url).get("/")
    assert server.script == [200]


def test_loopback_never_goes_through_a_proxy(server, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", server.url)
    monkeypatch.delenv("NO_PROXY", raising=False)
    server.script = [200]
    assert Connection(server.url).get("/x")["path"] == "/x"  # A proxy would be sent the whole URL.


@pytest.mark.parametrize(("status", "message"), [(401, "Set POINTWRIGHT_API_KEY"), (403, r"bad Bearer \[key\]")])
def test_the_key_comes_from_the_environment_and_is_in_no_message(server, monkeypatch, status, message):
    monkeypatch.setenv("POINTWRIGHT_API_KEY", "s3cret\n")
    server.answer = lambda request: request.send(status, {"error": f"bad {request.headers['Authorization']}"})
    with pytest.raises(EngineError, match=message) as caught:
        Connection(server.url).get("/")
    assert "s3cret" not in str(caught.value)
    assert [request.headers["Authorization"] for request in server.seen] == ["Bearer s3cret"]


@pytest.mark.parametrize("unknown", [(), ("structured_outputs",), ("structured_outputs", "logprobs", "max_tokens")])
@pytest.mark.parametrize("named", [True, False])
def test_a_plain_server_grounds_whatever_fields_it_refuses(server, unknown, named):
    def answer(request):
        if request.command == "GET":
            request.send(200, {"data": [{"id": "plain"}]})
        elif refused := [field for field in unknown if field in request.body]:
            request.send(422, {"detail": [{"loc": ["body", refused[-1]], "msg": "Extra"}]} if named else "No")
        else:
            request.send(200, BARE)

    server.answer, screen = answer, Image.effect_noise((1088, 608), 64).convert("RGB")
    grounder = Grounder.connect(server.url, dialect="qwen3-vl")
    hit = grounder.locate(screen, "x", zoom=False)
    assert (hit.point, hit.confidence) == ((544, 547), None)
    server.seen.clear()
    grounder.locate(screen, "x", zoom=False)
    (body,) = (request.body for request in server.seen)
    assert body.get("max_tokens") or body["max_completion_tokens"]
    url = body["messages"][0]["content"][0]["image_url"]["url"]
    assert url.startswith("data:image/png") and load_image(from_base64(url)).tobytes() == screen.tobytes()


def test_a_refusal_of_the_text_costs_later_requests_no_field(server):
    engine, sampling = RemoteEngine(Connection(server.url), "m"), Sampling(4, 0.5, None, {"type": "object"}, 0.9, 7)
    server.answer = lambda request: request.send(400, {"message": "Too long."})
    with pytest.raises(PointwrightError, match="Too long"):
        engine.complete([CHAT], sampling)
    server.answer = lambda request: request.send(200, BARE)
    engine.complete([CHAT], sampling)
    body = server.seen[-1].body
    assert (body["logprobs"], body["max_tokens"], body["top_p"], body["seed"]) == (True, 4, 0.9, 7)
    assert body["response_format"]["json_schema"]["schema"] == {"type": "object"}


@pytest.mark.parametrize(
    "body", ["<html>", "", [], {}, {"choices": []}, {"choices": [{"message": {"content": 3}}]}, {"error": "down"}]
)
def test_a_malformed_reply_is_an_engine_error(server, body):
    server.answer = lambda request: request.send(200, body)
    with pytest.raises(EngineError, match=server.url):
        RemoteEngine(Connection(server.url), "m").complete([CHAT], Sampling(4))


def test_a_stream_is_heard_in_pieces_and_must_reach_its_end(server):
    pieces = [
        {"choices": [{"delta": {"content": text}, "logprobs": {"content": [{"token": text, "logprob": -1}]}}]}
        for text in "ab"
    ]
    end = [{"choices": [{"delta": {}, "finish_reason": "length"}]}, {"choices": [], "usage": {"prompt_tokens": 9}}]
    heard, engine = [], RemoteEngine(Connection(server.url), "m")
    caller = Caller(hear=lambda *piece: heard.append(piece))
    server.answer = lambda request: request.stream(*pieces, *end, "[DONE]")
    (reply,) = engine.complete([CHAT], Sampling(2), caller)
    assert heard == [("a", [Token("a", -1)]), ("b", [Token("b", -1)])]
    assert (reply.text, len(reply.tokens), reply.prompt_tokens, reply.cut_off) == ("ab", 2, 9, True)
    server.answer = lambda request: request.stream(*pieces)
    with pytest.raises(EngineError, match="no whole reply"):
        engine.complete([CHAT], Sampling(2), caller)


@pytest.mark.parametrize("answered", [0, 1])
def test_a_caller_who_leaves_closes_the_open_requests_and_sends_no_more(server, answered):
    caller, closed = Caller(), threading.Semaphore(0)

    def answer(request):
        if request in server.seen[:answered]:
            return request.send(200, BARE)
        caller.gone.set()
        request.rfile.read(1)  # Until the client hangs up.
        return closed.release()

    server.answer = answer
    with pytest.raises(Cancelled):
        RemoteEngine(Connection(server.url), "m").complete([CHAT] * 100, Sampling(4), caller)
    assert len(server.seen) <= 1 + 32 * answered
    assert all(closed.acquire(timeout=30) for _ in server.seen[answered:])
