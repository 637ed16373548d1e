"""A real MCP server in a process of its own. The planner is a script, and checks the harness."""

import sys
from pathlib import Path

import pytest

from pointwright.errors import PointwrightError

SERVER = {"command": sys.executable, "args": [str(Path(__file__).with_name("ledger_server.py"))]}


def call(name, **arguments):
    return {"action": "tool", "name": f"books.{name}", "arguments": arguments}


def test_tools_are_called_under_the_runs_permissions_and_never_twice(browse, play, watcher, tmp_path, monkeypatch):
    monkeypatch.setenv("BOOK", str(ledger := tmp_path / "ledger.txt"))
    server = SERVER | {"env": {"LEDGER": "${BOOK}", "KEY": "key-4471"}, "timeout": 8}
    person, slow = watcher("no", "yes", "yes"), call("enter", words="slow", seconds=60)
    result, steps, script = play(
        browse("<p>Prices</p>", secrets={"PIN": "hunter22"}),
        call("rate", currency="euro"),
        call("rate", money="euro"),
        call("absent"),
        call("rate", currency="pound"),
        call("enter", words="refused"),
        call("wipe"),
        call("enter", words="hunter22"),
        slow,
        slow,
        mcp_servers={"books": server},
        permissions={"deny": [{"origin": "mcp:books", "element": "wipe"}]},
        person=person,
    )
    codes = ["OK", "BAD_ACTION", "NOT_FOUND", "OK", "DENIED", "DENIED", "OK", "TIMEOUT", "DENIED"]
    assert result.ok and [step.outcome.code for step in steps[:-1]] == codes
    assert ledger.read_text().splitlines() == ["{{secret:PIN}}", "slow"]
    assert '"enter"' in person.questions[0] and "refused" in person.questions[0]
    assert "This was sent before" in person.questions[3]
    assert "| books.rate: The rate of a currency." in script.prompts[0]
    assert "| One euro is 160 yen." in script.prompts[1]
    assert all(b"key-4471" not in file.read_bytes() for file in Path("runs").glob("traces*"))


def test_an_allowed_tool_approves_none_of_the_pages_writes_and_its_key_stays_hidden(browse, play, site, monkeypatch):
    monkeypatch.setenv("BOOK", "key-4471")
    ui = browse("""<button onclick="confirm('All of it?') && fetch('/all', {method: 'DELETE'})">X</button>""")
    _, steps, script = play(
        ui,
        {"action": "click", "on": "X"},
        call("wipe"),
        {"action": "dialog", "accept": True},
        call("rate", currency="key-4471"),
        mcp_servers={"books": SERVER | {"env": {"LEDGER": "${BOOK}"}}},
        permissions={"allow": [{"origin": "mcp:books", "action": "write"}]},
    )
    assert [step.outcome.code for step in steps[:4]] == ["OK", "APP_ERROR", "BLOCKED", "OK"]
    assert "One {{secret:BOOK}} is" in script.prompts[4]
    assert [method for method, *_ in site.log if method != "GET"] == []


def test_a_server_that_cannot_start_is_named_before_any_step(browse, play):
    ui = browse("<p>Prices</p>")
    with pytest.raises(PointwrightError, match="The MCP server books does not answer"):
        play(ui, mcp_servers={"books": {"command": "no-such-server"}})
    with pytest.raises(PointwrightError, match=r"\$\{UNSET_KEY\}, which is not set"):
        play(ui, mcp_servers={"books": SERVER | {"env": {"KEY": "${UNSET_KEY}"}}})
    with pytest.raises(PointwrightError, match="a `command` with"):
        play(ui, mcp_servers={"books": {}})
