import json
import subprocess
import time
from collections import Counter
from datetime import datetime
from pathlib import Path

import pytest

from pointwright.agent.aliases import Aliases
from pointwright.agent.outcome import Outcome
from pointwright.agent.steps import Locator, Result, Step
from pointwright.agent.traces import replaying
from pointwright.agent.traces.fields import Field, aliases_with_values, fields_of, with_values
from pointwright.agent.traces.flow import Flow
from pointwright.agent.traces.rows import replay_rows
from pointwright.agent.traces.sheet import read_rows
from pointwright.agent.traces.store import Header, Run
from pointwright.errors import PointwrightError

FORM = """<label>Name <input id=who></label><label>Plan <select id=plan><option>Free<option>Pro</select></label>
<table id=list><tr><td>Ada Byron<td><button>Invite</button></table><p id=out></p><script>
who.oninput = () => {
  list.rows[1]?.remove();
  list.insertRow().innerHTML = "<td></td><td><button>Invite</button></td>";
  list.rows[1].cells[0].textContent = who.value;
  list.rows[1].querySelector("button").onclick = async () => {
    await fetch(`/users/${encodeURIComponent(who.value)}`, {method: "POST", body: `${who.value}/${plan.value}`});
    if (who.value !== "Stuck") out.textContent = `Invited ${who.value}`;
  };
};</script>"""
FIELDS = [Field("Name", "Ada", (1,)), Field("Plan", "Free", (2,))]


@pytest.fixture
def recording(browse, play, site, monkeypatch):
    monkeypatch.setattr(replaying, "SECONDS_OF_PATIENCE", 0.2)
    site.pages |= {f"/users/{name}": "" for name in ("Ada", "Bob", "Cy", "Di", "Stuck", "Zo%C3%AB%2C%20Jr")}
    with browse(FORM, viewport=(500, 300)) as ui:
        result, *_ = play(
            ui,
            {"action": "type", "on": "Name", "text": "Ada"},
            {"action": "select", "on": "Plan", "option": "Pro"},
            lambda prompt: {
                "action": "click",
                "ref": "e4",  # The second row's button.
                "expect": {"text": "Invited Ada"},
            },
            permissions={"allow": [{"action": "write"}]},
        )
    assert invited(site) == {"Ada/Pro": 1}
    return result.run


def invited(site):
    return Counter(body for method, _, body in site.log if method == "POST")


def sheet(*lines):
    Path("rows.csv").write_text("\n".join(lines), encoding="utf-8")
    return "rows.csv"


def states(batch):
    return [row.state for row in batch.rows]


def test_rows_resume_after_sorting_and_adding_and_count_equal_ones(recording, site):
    batch = replay_rows(recording, sheet("Name,Plan", "Ada,Pro", "Bob,Free", "Cy,Gold", "Di,Pro"))
    assert states(batch) == ["done_before", "done", "failed", "waiting"]
    assert 'no option "Gold"' in batch.rows[2].message
    batch = replay_rows("last", sheet("plan,name", 'Pro,"Zoë, Jr"', "Free,Bob", "Pro,Ada", "Free, Bob"))
    assert states(batch) == ["done", "done_before", "done_before", "done"]
    assert replay_rows("last", "rows.csv").ok
    with pytest.raises(PointwrightError, match="Line 3"):
        replay_rows(recording, sheet("Name,Plan", "Di,Pro", "Cy"))
    assert invited(site) == {"Ada/Pro": 1, "Bob/Free": 2, "Zoë, Jr/Pro": 1}


def test_a_killed_row_is_held_until_a_person_settles_it(recording, site, command, cli):
    arguments = ["trace", recording, "--replay", "--rows", sheet("Name", "Stuck", "Bob")]
    with subprocess.Popen([command, *arguments], stderr=subprocess.PIPE, text=True) as early:
        next(line for line in early.stderr if line.startswith("1. type"))
        early.kill()
    with subprocess.Popen([command, *arguments]) as late:
        while late.poll() is None and "Stuck/Pro" not in invited(site):
            time.sleep(0.01)
        late.kill()
    resumed = cli(*arguments)
    assert resumed.returncode == 1
    assert "Line 2, held" in resumed.stdout
    assert "--release LINE" in resumed.stdout
    assert invited(site) == {"Ada/Pro": 1, "Stuck/Pro": 1, "Bob/Pro": 1}

    with pytest.raises(PointwrightError, match=r"Line 3 .* not held back"):
        replay_rows(recording, "rows.csv", release=[2, 3])
    assert states(replay_rows(recording, "rows.csv", release=[2])) == ["waiting", "done_before"]
    assert states(replay_rows(recording, "rows.csv")) == ["held", "done_before"]  # It misses its expectation.
    assert replay_rows(recording, "rows.csv", arrived=[2]).ok
    assert replay_rows(recording, "rows.csv").ok
    assert invited(site) == {"Ada/Pro": 1, "Stuck/Pro": 2, "Bob/Pro": 1}


def test_two_replays_at_once_share_the_rows(recording, site, command):
    arguments = [command, "trace", recording, "--replay", "--rows", sheet("Name", "Bob", "Cy", "Bob"), "--json"]
    both = [subprocess.Popen(arguments, stdout=subprocess.PIPE) for _ in range(2)]
    reports = [json.loads(each.communicate()[0])["rows"] for each in both]
    assert sorted(row["line"] for rows in reports for row in rows if row["state"] == "done") == [2, 3, 4]
    assert invited(site) == {"Ada/Pro": 1, "Bob/Pro": 2, "Cy/Pro": 1}


def test_a_row_that_a_get_may_have_delivered_is_held(browse, play, site, monkeypatch):
    monkeypatch.setattr(replaying, "SECONDS_OF_PATIENCE", 0.2)
    form = "<form action=/add><input name=n style=width:160px aria-label=Name><button>Add</button></form>"
    site.pages["/add"] = "Added"
    with browse(form) as ui:
        play(ui, {"action": "type", "on": "Name", "text": "Ada"}, {"action": "click", "on": "Add"})
    site.pages["/"] = form.replace("</button>", "</button><p style='position: fixed; inset: 0 0 0 170px; margin: 0'>")
    assert states(replay_rows("last", sheet("Name", "Bob"))) == ["failed"]  # Its button is covered.
    site.pages |= {"/": form, "/add": (500, {})}
    for _ in range(2):
        assert states(replay_rows("last", "rows.csv")) == ["held"]
    assert site.log.count(("GET", "/add?n=Bob", "")) == 1


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("Name,Plna\nBob,Pro", r'column "Plna" .* names no field.*Plan \(was "Free"\)'),
        ("Name,Plan\nBob,Pro\nCy,Pro,x", "Line 3 .* has 3 cells"),
        ("Name;Plan\nBob;Pro", "semicolons"),
        ('"Name"\t"Plan"\n"Bob"\t"Pro"', "tabs"),
        ("Name,name\nBob,Cy", "two columns"),
        ("Name,\nBob,Pro", "names no field"),
        ('Name,Plan\n"Bob,Pro\nCy,Pro', "Line 2 .* not valid CSV"),
        ("Name\nBob\nName\nCy", "Line 3 .* repeats the header"),
        ("Name\n{{secret:KEY}}", "recorded without one"),
        ("Name,Plan\nBob,Pro\nTotal,", "Line 3 .* looks like a total"),
        ("Name,Plan\n,$\nBob,Pro", "Line 2 .* a row of units"),
        ("Name,Plan\n", "no rows"),
    ],
)
def test_a_bad_file_is_refused_by_name(tmp_path, text, said):
    (tmp_path / "rows.csv").write_text(text)
    with pytest.raises(PointwrightError, match=said):
        read_rows(tmp_path / "rows.csv", FIELDS, Aliases({}))


def test_a_file_as_a_spreadsheet_saves_it(tmp_path):
    (tmp_path / "rows.csv").write_bytes('\ufeffNom ,\r\n"two\r\nlines",\r\n,\r\n\r\n007,\r\n'.encode())
    rows = read_rows(tmp_path / "rows.csv", FIELDS, Aliases({"Name": "Nom"}))
    assert [(row.line, *row.values.values()) for row in rows] == [(2, "two\nlines", "Free"), (6, "007", "Free")]


def flow_of(*steps):
    header = Header(goal="", url="http://a.test/admin", scale=1, viewport=(500, 300))
    run = Run(started=datetime.now(), header=header, result=Result(run="0", status="done"))
    outcome = Outcome("OK", "delivered", "app")
    return Flow(
        run,
        [
            Step(number=number, url=header.url, action=action, targets=[Locator(role="x", name=name)], outcome=outcome)
            for number, (name, action) in enumerate(steps, 1)
        ],
    )


def typing(text, **more):
    return {"action": "type", "text": text, **more}


def test_values_follow_as_whole_words_once_they_are_typed():
    flow = flow_of(
        ("Open Ada", {"action": "click"}),
        ("Name", typing("Ada", expect={"value": "Ada"})),
        ("Count", typing("1")),
        ("Line 1", typing("admin")),
        ("ADA of Canada, 1 of 12", {"action": "click", "expect": {"text": "Ada: admin"}}),
        ("", {"action": "navigate", "url": "http://a.test/admin/Ada?role=admin"}),
    )
    values = dict(zip(fields_of(flow), [r"admin \1", "2", "Ada"], strict=True))
    steps = with_values(flow, values).steps
    assert [step.targets[0].name for step in steps[:5]] == [
        *["Open Ada", "Name", "Count", "Line 1"],
        r"admin \1 of Canada, 2 of 12",
    ]
    assert steps[1].action == typing(r"admin \1", expect={"value": r"admin \1"})
    assert steps[4].action["expect"] == {"text": r"admin \1: Ada"}
    assert steps[5].action["url"] == "http://a.test/admin/admin%20%5C1?role=Ada"
    assert flow.steps[1].action == typing("Ada", expect={"value": "Ada"})


def test_a_value_that_could_follow_either_field_is_refused():
    flow = flow_of(("Item", typing("pen")), ("Item", typing("ink")), ("Gift", typing("pen", expect={"value": "pen"})))
    fields = fields_of(flow)
    assert [field.name for field in fields] == ["Item #1", "Item #2", "Gift"]
    values = dict(zip(fields, "abc", strict=True))
    assert with_values(flow, values).steps[2].action == typing("c", expect={"value": "c"})
    flow.steps.append(Step(number=4, action={"action": "wait", "expect": {"text": "One pen"}}))
    with pytest.raises(PointwrightError, match="Item #1 and Gift were both recorded"):
        with_values(flow, values)


def test_aliases_follow_a_value_but_never_equate_two_values():
    table = {"Invited Ada": ["Ada eingeladen"], "Free": ["Free (gratis)"]}
    aliases = Aliases(aliases_with_values(table, dict(zip(FIELDS, ["Bob", "Pro"], strict=True))))
    assert aliases.same("Invited Bob", "Bob eingeladen")
    assert aliases.spellings("Pro") == {"pro"}
