import asyncio
import base64
import json
import socket

import pytest

from pointwright.errors import PointwrightError
from pointwright.http_guards import Access, Guard

KEYED = Access("open:sesame", ["Proxy.example.org"])
BEARER = "Bearer open:sesame"


def status(access, path="/", **headers):
    sent = []

    async def app(scope, receive, send):
        await send({"status": 200})

    async def send(message):
        sent.append(message)

    pairs = [(name.encode(), value.encode()) for name, value in ({"host": "localhost:8000"} | headers).items()]
    asyncio.run(Guard(app, access, {"/healthz"})({"type": "http", "path": path, "headers": pairs}, None, send))
    assert sent[0]["status"] == 200 or json.loads(sent[1]["body"])["error"]["message"]
    return sent[0]["status"]


@pytest.mark.parametrize("host", ["127.0.0.1:8000", "LOCALHOST:9999", "[::1]:8000", "localhost"])
def test_loopback_is_ours_on_any_port_as_a_tunnel_has_its_own(host):
    assert status(Access(), host=host, origin=f"http://{host}") == 200


@pytest.mark.parametrize("host", ["", "example.org", "localhost.example.org", "127.0.0.1.example.org", "localhost@x"])
def test_a_foreign_name_is_refused_with_a_key_too(host):
    assert status(Access(), host=host) == status(KEYED, host=host, authorization=BEARER) == 400


@pytest.mark.parametrize("host", ["192.0.2.7:8000", "[2001:db8::7]", "gpubox", "gpubox.local:80", "proxy.example.org"])
def test_only_a_keyed_server_answers_to_its_other_names(host, monkeypatch):
    monkeypatch.setattr(socket, "gethostname", lambda: "GpuBox")
    assert status(KEYED, host=host, origin=f"https://{host}", authorization=BEARER) == 200
    assert status(Access(), host=host) == 400


@pytest.mark.parametrize("origin", ["https://example.org", "null", "http://localhost:3000", "http://localhost:8000.x"])
def test_other_pages_are_refused(origin):
    assert status(Access(), origin=origin) == status(KEYED, origin=origin, authorization=BEARER) == 403


def test_a_proxy_may_rewrite_the_host():
    assert status(KEYED, origin="https://proxy.example.org", authorization=BEARER) == 200


def test_the_key_comes_as_bearer_or_basic_and_covers_all_but_health():
    basic = f"basic {base64.b64encode(b'anyone:open:sesame').decode()}"
    assert status(KEYED, authorization=BEARER) == status(KEYED, authorization=basic) == status(KEYED, "/healthz") == 200
    for wrong in ["", "Bearer", "Bearer open", f"{BEARER}x", "open:sesame", "Basic !", "Basic é", "Bearer é"]:
        assert status(KEYED, authorization=wrong) == 401
    assert status(KEYED, "/healthz/") == 401


def test_other_machines_are_let_in_only_with_a_key(monkeypatch):
    monkeypatch.setenv("POINTWRIGHT_API_KEY", " ")
    Access.from_environment().check_address("::1")
    for address in ("0.0.0.0", "::", "192.0.2.7"):
        KEYED.check_address(address)
        with pytest.raises(PointwrightError, match="POINTWRIGHT_API_KEY"):
            Access.from_environment().check_address(address)
    with pytest.raises(PointwrightError, match="POINTWRIGHT_API_KEY"):
        Access.from_environment(["proxy.example.org"])
    assert "sesame" not in repr(KEYED)
