"""`pointwright mcp` with the official client. Scripts choose the actions, so these check the harness and no model."""

import asyncio
import base64
import json
import os
import signal
import subprocess
import threading
from contextlib import asynccontextmanager, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from mcp_types import ElicitResult

from pointwright.agent.observation import Control, Observation
from pointwright.agent.traces.store import Traces
from pointwright.data.booking.cases import TASKS
from pointwright.data.booking.scripts import Script
from pointwright.data.booking.server import Site
from pointwright.geometry import Box
from pointwright.images import image_size

KEY = "test-key"
SHOP = "<button onclick=\"fetch('/orders', {method: 'POST'})\">Go</button> <a href='http://localhost:1/'>Away</a>"


@contextmanager
def listening(command, folder, *arguments):
    options = {"cwd": folder, "env": os.environ | {"POINTWRIGHT_API_KEY": KEY}, "stdout": subprocess.PIPE}
    with subprocess.Popen([command, "mcp", "--port", "0", "--json", *arguments], **options) as server:
        try:
            yield json.loads(server.stdout.readline())["url"]
        finally:
            server.send_signal(signal.SIGTERM)


@pytest.fixture
def connect(command, tmp_path):
    @asynccontextmanager
    async def connected(transport, *arguments, **options):
        if transport == "stdio":
            server = StdioServerParameters(
                command=command, args=["mcp", *arguments], env=dict(os.environ), cwd=tmp_path
            )
            async with Client(server, **options) as client:
                yield client
            return
        with listening(command, tmp_path, *arguments) as url:
            async with (
                httpx2.AsyncClient(headers={"Authorization": f"Bearer {KEY}"}, timeout=60) as http,
                Client(streamable_http_client(url, http_client=http), **options) as client,
            ):
                yield client

    return connected


def observation_in(result):
    facts = result.structured_content["observation"]
    blank = {"name": "", "in_view": True}
    elements = [Control(**blank | each | {"box": Box(*each.get("box", [0] * 4))}) for each in facts["elements"]]
    elements = [each._replace(value=each.value or "") for each in elements]
    return Observation("", facts["url"], facts["title"], b"", 1, elements, facts["text"])


def verdict(result):
    return (result.is_error, *(result.structured_content[key] for key in ("code", "delivery", "retry")))


@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_the_tokyo_flight_is_booked_through_observe_and_act(connect, tmp_path, transport):
    goal = TASKS["tokyo"].goal
    world, judge = goal.set_up(0)
    script = Script(goal, world)

    async def book(url):
        async with connect(transport, "--url", url, "--allow", "action=write") as client:
            assert [tool.name for tool in (await client.list_tools()).tools] == ["observe", "act", "locate", "run_task"]
            result = await client.call_tool("observe", {"screenshot": True})
            assert image_size(base64.b64decode(result.content[1].data)) == (1280, 720)
            while (move := script.move(observation_in(result))).action["action"] != "done":
                assert move.on is None or move.on.ref in result.content[0].text
                result = await client.call_tool("act", move.action | ({"ref": move.on.ref} if move.on else {}))
                assert not result.is_error, result.content[0].text

    with Site(world) as site:
        asyncio.run(book(site.url))
    with Traces(tmp_path / "runs" / "traces.sqlite") as traces:
        (run,) = traces.runs()
    assert run.result.status == "ended" and run.result.steps > 10
    assert judge(run.result).passed


@pytest.mark.parametrize(("transport", "mode"), [("stdio", "legacy"), ("http", "auto")])
def test_permissions_hold_and_the_clients_user_is_asked(connect, site, transport, mode):
    site.pages |= {"/": SHOP, "/orders": "Thanks"}
    answers, questions = ["decline", "accept"], []

    async def answer(context, asked):
        questions.append(asked.message)
        return ElicitResult(action=answers.pop(0))

    async def work():
        async with connect(transport, "--url", site.url, mode=mode, elicitation_callback=answer) as client:

            async def click(name):
                ref = observation_in(await client.call_tool("observe")).find(name=name).ref
                return verdict(await client.call_tool("act", {"action": "click", "ref": ref, "point": None}))

            assert await click("Go") == (True, "BLOCKED", "delivered", "unsafe")
            assert not [each for each in site.log if each[0] == "POST"]
            assert await click("Go") == (False, "OK", "delivered", "unsafe")
            assert await click("Away") == (True, "BLOCKED", "delivered", "unsafe")
            for name, arguments, code in [
                ("act", {"action": "navigate", "url": "file:///no-such-file"}, "DENIED"),
                ("act", {"action": "click", "ref": "@szzzz:e1"}, "STALE_REF"),
                ("act", {"action": "done", "success": True}, "BAD_ACTION"),
                ("act", {"action": "fly"}, "BAD_ACTION"),
                ("locate", {"descriptions": ["Go"], "image": "picture.png"}, "BAD_ACTION"),
                ("run_task", {"goal": " "}, "BAD_ACTION"),
            ]:
                assert verdict(await client.call_tool(name, arguments)) == (True, code, "not_delivered", "safe")

    asyncio.run(work())
    assert len(questions) == 2 and "POST" in questions[0]
    assert [each[:2] for each in site.log if each[0] == "POST"] == [("POST", "/orders")]


class Scripted(BaseHTTPRequestHandler):
    """An OpenAI-compatible server that points at the top left, and plans one click there."""

    def do_POST(self):
        asked = self.rfile.read(int(self.headers["Content-Length"])).decode()
        step = {"action": "done", "success": True, "message": "Pressed."}
        step = step if "1. click" in asked else {"action": "click", "element_desc": "Go"}
        words = json.dumps({"reason": "", "step": step}) if "next step" in asked else '{"point_2d": [20, 25]}'
        self.reply({"choices": [{"message": {"content": words}, "finish_reason": "stop"}]})

    def do_GET(self):
        self.reply({"data": [{"id": "script"}]})

    def reply(self, value):
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(value).encode())

    def log_message(self, *_):
        pass


def test_a_sub_agent_returns_only_its_report_and_with_nobody_to_ask_nothing_is_sent(connect, site):
    site.pages["/"] = SHOP + "<p>Words of the page</p>"

    async def work(url):
        async with connect("stdio", "--url", site.url, "--endpoint", url, "--dialect", "qwen3-vl") as client:
            (found,) = (await client.call_tool("locate", {"descriptions": ["Go"]})).structured_content["results"]
            assert found["found"] and found["point"] == pytest.approx([25.6, 18], abs=1)
            report = await client.call_tool("run_task", {"goal": "Press Go"})
            assert not report.is_error and report.structured_content["message"] == "Pressed."
            assert "Words of the page" not in report.model_dump_json()
            cut_short = await client.call_tool("run_task", {"goal": "Press Go", "max_steps": 1})
            assert verdict(cut_short) == (True, "LIMIT", "unknown", "unsafe")
            own = await client.call_tool("act", {"action": "click", "element_desc": "Go"})
            assert verdict(own)[1] == "BLOCKED"

    with ThreadingHTTPServer(("127.0.0.1", 0), Scripted) as model:
        threading.Thread(target=model.serve_forever, args=(0.01,), daemon=True).start()
        asyncio.run(work(f"http://127.0.0.1:{model.server_port}/v1"))
        model.shutdown()
    assert not [each for each in site.log if each[0] == "POST"]


def test_http_has_the_gateways_rules_for_binding_and_keys(command, cli, tmp_path):
    refused = cli("mcp", "--port", "0", "--host", "0.0.0.0", env={"POINTWRIGHT_API_KEY": ""})
    assert refused.returncode == 1 and "needs an API key" in refused.stderr
    signed = {"Authorization": f"Bearer {KEY}"}
    with listening(command, tmp_path) as url:
        asked = [{}, signed | {"Origin": "http://other.test"}, signed | {"Host": "other.test"}]
        assert [httpx2.post(url, json={}, headers=headers).status_code for headers in asked] == [401, 403, 400]


def test_stdout_carries_only_protocol_and_listing_tools_opens_nothing(command, site, tmp_path):
    site.pages["/"] = SHOP
    (tmp_path / "task.yaml").write_text("commands: {after_action: echo noise}")
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "cwd": tmp_path}
    with subprocess.Popen([command, "mcp", "--url", site.url, "--task", "task.yaml"], **pipes) as server:

        def ask(number, method, **params):
            print(json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": params}), file=server.stdin)
            server.stdin.flush()
            return json.loads(server.stdout.readline())["result"]

        ask(1, "initialize", **hello)
        print(json.dumps({"jsonrpc": "2.0", "method": "notifications/initialized"}), file=server.stdin)
        assert len(ask(2, "tools/list")["tools"]) == 4
        assert not site.log and not (tmp_path / "runs").exists()
        assert not ask(3, "tools/call", name="act", arguments={"action": "scroll", "direction": "down"})["isError"]
        server.send_signal(signal.SIGTERM)
        assert server.stdout.read() == "" and server.wait() == 130
    with Traces(tmp_path / "runs" / "traces.sqlite") as traces:
        assert traces.find("last").result.status == "ended"
