"""Each action, on the kinds of page that people really build."""

import pytest

from pointwright.actions import parse_action
from pointwright.agent.chromium import installed_chromium

SAVE = "<button onclick=hit('saved')>Save</button>"
SPACER = "<div style=height:3000px></div>"
# It runs on each beat of a poll. The server starts the beats, so that they come after the observation.
TICK = """<script>let n = 0;
setInterval(async () => {{ if ((await fetch('/beat')).ok) {{ n++; {}; if (n === 3) hit('ticked') }} }}, 60)</script>"""
ROWS = "['Ada', 'Bo'].map((who) => `<tr><td>${who}<td><button onclick=hit('saved')>Save</button>`).join('')"
LIVELY = {
    "clock": f"<div><b>12:00:00</b>{SAVE}</div>" + TICK.format("$('b').innerText = `12:00:${10 + n}`"),
    "counter": f"<div><b>Updated 0 times</b>{SAVE}</div>" + TICK.format("$('b').innerText = `Updated ${n} times`"),
    "polled_cell": f"<table><tr><td>Job<td><b>0 %</b><td>{SAVE}</table>" + TICK.format("$('b').innerText = `${n} %`"),
    "redrawn_button": f"<div>{SAVE}</div>" + TICK.format("if (n === 1) $('div').innerHTML += ''"),
    "redrawn_table": f"<table></table><script>$('table').innerHTML = {ROWS}</script>"
    + TICK.format(f"if (n === 1) $('table').innerHTML = {ROWS}"),
}


@pytest.fixture(scope="module", params=["whole", "shell"])
def chromium(request):
    """They differ in tabs and downloads."""
    return installed_chromium(visible=request.param == "whole")


@pytest.mark.parametrize("page", LIVELY.values(), ids=LIVELY)
def test_a_ref_outlasts_a_page_that_keeps_itself_up_to_date(web, page):
    save = web.show(page).find_all(name="Save")[0]
    web.serve("/beat", "")
    web.until_hits(1)
    outcome = web.do("click", save)
    assert (outcome.code, outcome.settled, web.hits) == ("OK", True, ["ticked", "saved"])


CLICKABLE = {
    "label": "<label><input type=checkbox onchange=hit('saved')> Save</label>",
    "custom_checkbox": "<input id=c type=checkbox hidden onchange=hit('saved')><label for=c>Save</label>",
    "clear_checkbox": "<label><input type=checkbox style=opacity:0 onchange=hit('saved')>Save</label>",
    "opens_on_hover": "<button onmouseover=\"ariaExpanded = 'true'\" onclick=hit('saved')>Save</button>",
    "acts_on_pointerdown": "<div role=menuitem onpointerdown=\"hit('saved'); this.remove()\">Save</div>",
    "opens_on_pointerdown": "<button onpointerdown=\"hit('saved'); $('dialog').showModal()\">Save</button><dialog>Hi",
    "listener": "<span>Save</span><script>$('span').addEventListener('mousedown', () => hit('saved'))</script>",
    "modal": f"<dialog>{SAVE}</dialog><script>$('dialog').showModal()</script>",
    "icon": "<button onclick=hit('saved')><svg width=9 height=9 /><i style=font-size:0>Save</i></button>",
    "wrapped_link": "<p style=width:99px>Some words <a href=# onclick=hit('saved')>Save</a>",
    "prevents_defaults": f"{SAVE}<script>addEventListener('click', (e) => e.preventDefault(), true)</script>",
    "forwards": "<button onclick=\"$('i').click()\">Save</button><i hidden onclick=hit('saved')></i>",
    "rewrites": "<button onclick=\"hit('saved'); document.write('Done')\">Save</button>",
}


@pytest.mark.parametrize("page", CLICKABLE.values(), ids=CLICKABLE)
def test_a_click_lands_once(web, page):
    outcome = web.do("click", web.show(page).find(name="Save"))
    assert (outcome.code, outcome.delivery, web.hits) == ("OK", "delivered", ["saved"])


@pytest.mark.parametrize("change", ["style.marginTop = '200px'", "innerHTML += ''"])
def test_a_press_that_becomes_no_click_is_not_called_ok(web, change):
    web.show(f'<input autofocus onblur="$(\'p\').{change}"><p>{SAVE}<script>$("input").focus()</script>')
    outcome = web.do("click", "Save")
    assert (outcome.code, outcome.delivery, web.hits) == ("MISSED", "unknown", [])


def test_other_buttons_and_double_clicks(web):
    web.show("<button ondblclick=hit('double') oncontextmenu=hit('menu')>Go</button><button disabled>Off</button>")
    assert web.do("click", "Go", count=2).ok
    assert web.do("click", "Go", button="right").ok
    assert web.do("click", "Off").code == "DISABLED"
    assert web.hits == ["double", "menu"]


def test_a_point_is_refused_once_something_else_is_there(web):
    page = f"<p>{SAVE}<p><button onclick=hit('other')>Other</button>"
    point = web.show(page + TICK.format("if (n === 1) $('p').remove()")).find(name="Save").box.center
    web.serve("/beat", "")
    web.until_hits(1)
    assert [web.do("click", point=each).code for each in (point, (5000, 5))] == ["SCREEN_MOVED", "NOT_FOUND"]
    assert web.hits == ["ticked"]


def test_a_hover_menu_stays_open_for_the_click(web):
    style = "<style>ul {display: none; margin: 0} nav:hover ul {display: block}</style>"
    assert not web.show(f"{style}<nav><a href=#>File</a><ul><li>{SAVE}</ul></nav>").find_all(name="Save")
    assert web.do("hover", "File").ok
    assert web.do("click", "Save").ok
    assert web.hits == ["saved"]


# As React does, it ignores an input event if the value was set through the element's own property.
CONTROLLED = """<script>
const field = $("input"), native = Object.getOwnPropertyDescriptor(HTMLInputElement.prototype, "value");
let state = "", tracked = "";
Object.defineProperty(field, "value", {get: native.get, set(value) { native.set.call(this, (tracked = value)) }});
field.oninput = () => { if (field.value !== tracked) state = field.value; field.value = state };
</script>"""
FIELDS = {
    "replaces": ("<input aria-label=F value=old>", "new"),
    "clears": ("<input aria-label=F value=old>", ""),
    "emoji": ("<input aria-label=F>", "Zoë 👩‍👩‍👧 日本 <b>{Enter}+"),
    "lines": ("<textarea aria-label=F onkeydown=\"event.key === 'Enter' && hit('sent')\">old</textarea>", "a\n\tb\n"),
    "editable": ("<div contenteditable aria-label=F><b>old</b></div>", "<i>one</i>\ntwo"),
    "number": ("<input aria-label=F type=number value=3>", "-12.5"),
    "date": (f"<input aria-label=F type=date>{CONTROLLED}", "2027-04-15"),
    "range": ("<input aria-label=F type=range>", "70"),
    "controlled": (f"<input aria-label=F>{CONTROLLED}", "Ada"),
    "suggesting": ("<input placeholder=F role=combobox onfocus=\"ariaExpanded = 'true'\">", "Tokyo"),
    "hinting": ("<div><b></b><input aria-label=F onfocus=\"$('b').innerText = 'A hint'\"></div>", "Ada"),
}


@pytest.mark.parametrize(("page", "text"), FIELDS.values(), ids=FIELDS)
def test_typed_text_stays_text(web, page, text):
    outcome = web.do("type", web.show(page).find(name="F"), text=text)
    assert (outcome.code, web.observe().elements[0].value, web.hits) == ("OK", text, [])


@pytest.mark.parametrize("page", ["<input aria-label=F type=email value=a@b>", "<p contenteditable aria-label=F>a@b"])
def test_typing_can_append(web, page):
    assert web.do("type", web.show(page).find(name="F"), text=".org", append=True).ok
    assert web.observe().find(name="F").value == "a@b.org"


def test_only_a_key_press_sends_a_form(web):
    web.show("<form onsubmit=\"hit($('input').value); return false\"><input aria-label=F></form>" + SAVE)
    assert web.do("type", "F", text="one\ntwo\n").ok
    assert web.do("type", "Save", text="x").code == "WRONG_ELEMENT"
    assert web.do("press", key="Control+Nonsense").code == "BAD_ACTION"
    assert web.hits == []
    for key in ("enter", "ctrl+a", "x", "Enter", "Tab", "Space"):
        assert web.do("press", key=key).ok
    assert web.hits == ["one two", "x", "saved"]


def test_typing_that_a_dialog_cuts_short_is_not_called_ok(web):
    web.show("<input aria-label=F oninput=\"alert('No')\">")
    outcome = web.do("type", "F", text="Ada")
    assert (outcome.code, outcome.retry) == ("DIALOG_OPEN", "unsafe")


def test_a_canvas_takes_points_and_keys(web):
    web.show("<canvas tabindex=0 style=position:fixed;inset:0></canvas><script>onkeydown = (e) => hit(e.key)</script>")
    assert web.do("type", point=(50, 50), text="ab").ok
    assert web.hits == ["a", "b"]


SCROLLING = {
    "page": f"<div style=height:900px></div>{SAVE}{SPACER}",
    "pane": f"<main style=position:fixed;inset:0;overflow:auto><div style=height:900px></div>{SAVE}{SPACER}</main>",
    "frame": "<iframe src=/inner style=position:fixed;inset:0;width:100%;height:100%></iframe>",
}


@pytest.mark.parametrize("page", SCROLLING.values(), ids=SCROLLING)
@pytest.mark.parametrize("target", [{}, {"point": (600, 300)}], ids=["untargeted", "at_a_point"])
def test_scrolling_shows_in_the_next_observation(web, page, target):
    web.serve("/inner", SCROLLING["page"])
    assert not web.show(page).find(name="Save").in_view
    for direction, in_view in (("down", True), ("up", False)):
        assert web.do("scroll", direction=direction, **target).ok
        assert web.observe().find(name="Save").in_view == in_view


BIN = "<p><button style=margin:99px {}>Bin</button>"
DRAGS = {
    "html5": "<p draggable=true style=width:50px>Card</p>"
    + BIN.format("ondragover=event.preventDefault() ondrop=hit('dropped')"),
    "mouse": "<button onmousedown='held = true'>Card</button>" + BIN.format("onmouseup=\"held && hit('dropped')\""),
    "following": """<button style=position:absolute>Card</button><script>
        const card = $("button");
        card.onpointerdown = (down) => {
          card.setPointerCapture(down.pointerId);
          card.onpointermove = (move) => (card.style.translate = `${move.x - down.x}px ${move.y - down.y}px`);
          card.onpointerup = (up) => document.elementsFromPoint(up.x, up.y).includes($("p button")) && hit("dropped");
        };</script>"""
    + BIN.format(""),
}


@pytest.mark.parametrize("page", DRAGS.values(), ids=DRAGS)
def test_dragging(web, page):
    seen = web.show(page)
    assert web.do("drag", seen.find(name="Card"), to={"ref": seen.find(name="Bin").ref}).ok
    assert web.hits == ["dropped"]


def test_dragging_a_slider(web):
    slider = web.show("<input type=range aria-label=Volume onchange=hit(value)>").find(name="Volume")
    assert web.do("drag", slider, to={"point": (slider.box.x1 + 40, slider.box.center.y)}).ok
    assert web.hits == ["100"]


def test_a_select_says_what_it_cannot_do(web):
    web.show("<select aria-label=Size onchange='selectedIndex = 0'><option>S<option>M<option disabled>L</select>")
    assert web.do("click", "Size").code == "WRONG_ELEMENT"
    assert [web.do("select", "Size", option=each).code for each in "SML"] == ["OK", "VALUE_MISMATCH", "DISABLED"]


def test_navigating(web):
    web.serve("/next", "Next")
    web.show("First")
    for url, text in (("/next", "Next"), ("back", "First"), ("forward", "Next"), ("reload", "Next")):
        assert web.do("navigate", url=url).ok
        assert web.observe().text == text
    assert web.do("navigate", url="forward").code == "NOT_FOUND"
    assert web.do("navigate", url="/missing").code == "APP_ERROR"


def test_a_page_can_ask_before_it_is_left(web):
    web.serve("/next", "Next")
    web.show('<button onclick="onbeforeunload = (event) => event.preventDefault()">Edit</button>')
    web.do("click", "Edit")
    for accept, text in ((False, "Edit"), (True, "Next")):
        web.do("navigate", url="/next")
        assert web.observe().dialog.kind == "beforeunload"
        assert web.do("dialog", accept=accept).ok
        assert web.observe().text == text


def test_tabs(web):
    web.serve("/next", "Next")
    web.show("<a href=/next target=_blank>Open</a>")
    assert web.do("tab", do="close").code == "BAD_ACTION"
    assert web.do("click", "Open").ok
    assert (web.observe().text, web.observe().size) == ("Next", (1280, 720))
    for details, active in (
        ({"do": "switch", "number": 1}, [True, False]),
        ({"do": "new"}, [False, False, True]),
        ({"do": "close", "number": 2}, [False, True]),
        ({"do": "close"}, [True]),
    ):
        assert web.do("tab", **details).ok
        assert [tab.active for tab in web.observe().tabs] == active


def test_a_pop_up_can_close_itself(web):
    web.serve("/ask", "<button onclick=\"hit('agreed'); opener.document.body.append('Welcome'); window.close()\">Agree")
    web.serve("/brief", "<script>window.close()</script>")
    web.show("<button onclick=\"window.open('/ask', '', 'popup')\">Ask</button><a href=/brief target=_blank>Brief</a>")
    for name in ("Brief", "Ask", "Agree"):
        outcome = web.do("click", name)
        assert (outcome.code, outcome.delivery) == ("OK", "delivered"), name
    seen = web.observe()
    assert (len(seen.tabs), "Welcome" in seen.text, web.hits) == (1, True, ["agreed"])


def test_a_blocked_pop_up_leaves_no_tab(web):
    away = web.other_origin
    web.site.pages["/out"] = (302, {"Location": away})
    web.show(
        f"<a href={away} target=_blank>A</a> <a href=/out target=_blank>B</a>"
        f"<button onclick=\"first = window.open('{away}')\">C</button>"
        f"<button onclick=\"(second = window.open()).location = '{away}'\">D</button>"
        "<button onclick=hit([first.closed,second.closed])>Count</button>"
    )
    for name in "ABCD":
        aim = web.ui.aim(parse_action({"action": "click", "ref": web.observe().find(name=name).ref}))
        web.ui.supervise(lambda request: not request.url.startswith(away))
        assert web.ui.deliver(aim).code == "BLOCKED"
        assert [tab.url for tab in web.observe().tabs] == [f"{web.site.url}/"]
    assert (web.do("click", "Count").ok, web.hits) == (True, ["true,true"])


READS = "onchange=files[0].text().then(hit)"
UPLOADS = {
    "plain": f"<input type=file aria-label=Attach {READS}>",
    "label": f"<label>Attach<input type=file hidden {READS}></label>",
    "button": f"<button onclick=$('input').click()>Attach</button><input type=file hidden {READS}>",
}


@pytest.mark.parametrize("page", UPLOADS.values(), ids=UPLOADS)
def test_uploads_come_only_from_the_folder(web, folder, tmp_path, page):
    (folder / "note.txt").write_text("Hello")
    (outside := tmp_path / "outside.txt").write_text("Private")
    (link := folder / f"{tmp_path.name}.txt").symlink_to(outside)
    web.show(page)
    codes = [web.do("upload", "Attach", file=name).code for name in (str(outside), link.name, "no.txt", "note.txt")]
    assert (codes, web.until_hits(1)) == (["DENIED", "DENIED", "NOT_FOUND", "OK"], ["Hello"])


def test_downloads_go_to_the_folder_and_overwrite_nothing(web, folder):
    web.site.pages["/file"] = (200, {"Content-Disposition": 'attachment; filename="report.txt"'})
    web.show(
        "<a href=/file>Plain</a> <a href=/file target=_blank>Tab</a> <a href=data:,Made download=report.txt>Made</a>"
    )
    outcomes = [web.do("download", name) for name in ("Plain", "Tab", "Made")]
    assert [each.files for each in outcomes] == [["report.txt"], ["report (2).txt"], ["report (3).txt"]]
    assert [(folder / each.files[0]).read_text() for each in outcomes] == ["Sorry", "Sorry", "Made"]
    assert len(web.observe().tabs) == 1


def test_what_is_expected_is_recorded_apart_from_delivery(web):
    late = "setTimeout(() => document.body.append('Saved'), 1500)"
    web.show(f'<input aria-label=F><button onclick="{late}">Go</button><button onclick=alert(42)>Ask</button>')
    assert web.do("type", "F", text="Ada", expect={"value": "Ada"}).expected is True
    assert web.do("click", "Go", expect={"text": "saved"}).expected is True
    missed = web.do("wait", seconds=0.1, expect={"text": "Deleted"})
    assert (missed.ok, missed.expected) == (True, False)
    assert web.do("click", "Ask", expect={"dialog": "42"}).expected is True


def test_a_write_that_the_application_refuses(web):
    web.site.pages["/save"] = (422, {})
    web.show("<button onclick=\"fetch('/save', {method: 'POST'})\">Go</button>")
    outcome = web.do("click", "Go")
    assert (outcome.code, outcome.stage, outcome.writes) == ("APP_ERROR", "app", [f"POST {web.site.url}/save"])
