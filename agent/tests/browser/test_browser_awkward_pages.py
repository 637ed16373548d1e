"""Ordinary pages whose own scripts or styles get between an action and its target."""

import pytest

BUTTON = "<button id=b onclick=\"hit('b')\">Save</button>"


@pytest.mark.parametrize(
    "handler",
    [
        'onchange="b.disabled = true; setTimeout(() => b.disabled = false, 200)"',
        'onchange="veil.hidden = false"',
        'onblur="b.hidden = true"',
    ],
)
def test_a_button_that_the_blur_takes_away_is_not_reported_as_clicked(web, handler):
    web.show(f"<input aria-label=Name {handler}>{BUTTON}<div id=veil hidden style='position:fixed;inset:0'></div>")
    assert web.do("type", "Name", text="Ada").ok
    outcome = web.do("click", "Save")
    assert (outcome.code, outcome.retry, web.hits) == ("MISSED", "unsafe", [])


def test_a_suggestion_that_acts_on_the_press_is_reported_as_clicked(web):
    web.show(
        "<input aria-label=City onblur='s.hidden = true'><div id=s role=option onmousedown=\"hit('s')\">Oslo</div>"
    )
    web.do("type", "City", text="O")
    assert (web.do("click", "Oslo").code, web.hits) == ("OK", ["s"])


@pytest.mark.parametrize("shape", ["<li><b>Invoice</b> %s</li>", "<section><h2>Customer</h2>%s</section>"])
def test_a_ref_does_not_follow_its_pane_to_another_record(web, shape):
    seen = web.show(
        shape % f"<p id=who>Ada</p>{BUTTON}" + "<a href=# onclick=\"who.textContent = 'Bob'; return false\">Next</a>"
    )
    web.do("click", seen.find(name="Next"))
    assert (web.do("click", seen.find(name="Save")).code, web.hits) == ("STALE_REF", [])


@pytest.mark.parametrize(
    "page",
    [
        f"<table><tr><td>Ada<td>{BUTTON}<td class=tip>More</table>",
        "<button onclick=\"hit('b')\">Save <span class=tip>for later</span></button>",
        f"<li>Ada {BUTTON} <span class=tip>More</span><li>Ada <button>Save</button> <span class=tip>More</span>",
        "<a href=#done onclick=\"hit('b')\"><button>Save</button></a>",
        f"<script>class Node {{}}; const scheduler = {{}}; var innerWidth = 9, navigation = 1</script>{BUTTON}",
        "<button onclick=\"clearInterval(setTimeout(() => {}, 500)); hit('b')\">Save</button>",
    ],
)
def test_a_plain_click_lands_and_settles(web, page):
    web.act({"action": "hover", "point": [1200, 700]})
    control = web.show(
        "<style>.tip {visibility: hidden} :is(tr, li, button):hover .tip {visibility: visible}</style>" + page
    ).elements[0]
    outcome = web.do("click", control)
    assert (control.in_view, outcome.code, outcome.settled, web.hits) == (True, "OK", True, ["b"])


def test_a_drag_into_a_frame_presses_only_its_own_target(web):
    web.serve(
        "/inner",
        "<button onmouseup=\"hit('bin')\">Bin</button>"
        "<button onmousedown=\"hit('wipe')\" style='position:fixed;inset:30%'>Wipe</button>",
    )
    seen = web.show("<button onmousedown=\"hit('card'); return false\">Card</button><iframe src=/inner></iframe>")
    web.do("drag", seen.find(name="Card"), to={"ref": seen.find(name="Bin").ref})
    assert web.hits[0] == "card"
    assert "wipe" not in web.hits


def test_lines_go_into_an_editor_of_paragraphs(web):
    web.show("<div contenteditable aria-label=Letter><p><br></p></div>")
    assert web.do("type", "Letter", text="Dear Ann\nThanks").ok
    assert web.observe().text == "Dear Ann\nThanks"


def test_text_that_is_drawn_as_dots_stays_hidden(web):
    seen = web.show("<body style='-webkit-text-security: disc'><input aria-label=PIN value=s3cretpin><p>s3cond</p>")
    assert (seen.find(name="PIN").value, seen.text) == (None, "")
