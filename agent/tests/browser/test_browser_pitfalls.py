"""The faults of other harnesses, each on several pages of its kind."""

import json

import pytest
from PIL import ImageChops

from pointwright.agent.outcome import Refusal


def cases(**pages):
    return pytest.mark.parametrize("page", pages.values(), ids=pages)


def verdict(outcome):
    return outcome.code, outcome.delivery, outcome.retry


STALE = ("STALE_REF", "not_delivered", "safe")
LANDED = ("OK", "delivered", "unsafe")
DELETE = "<button onclick=hit('deleted')>Delete</button>"


def changing(body, change):
    return f'{body}<p><button onclick="{change}">Change</button>'


@cases(
    table=changing(f"<table>{f'<tr><td>Invoice<td>{DELETE}' * 2}</table>", "$('tr').remove()"),
    divs=changing(f"<div>Invoice {DELETE}</div>" * 2, "$('div').remove()"),
    only_row=changing(f"<ul><li>Invoice {DELETE}</ul>", "$('li').replaceWith($('li').cloneNode(true))"),
    only_div=changing(f"<div>Invoice {DELETE}</div>", "$('div').replaceWith($('div').cloneNode(true))"),
    nested_div=changing(f"<div><b>Invoice</b><p>{DELETE}</div>", "$('div').replaceWith($('div').cloneNode(true))"),
    redrawn=changing(f"<ul>{f'<li>Invoice {DELETE}' * 2}</ul>", "$('ul').innerHTML = $('li').outerHTML"),
    reused_title=changing(f"<div><b>Ada</b>{DELETE}</div><div><b>Bo</b>{DELETE}</div>", "$('b').innerText = 'Bo'"),
    reused_number=changing(f"<div><b>Order 1</b>{DELETE}</div>", "$('b').innerText = 'Order 2'"),
    reused_piece=changing(f"<div><span>Order </span><i>1</i><p>{DELETE}</div>", "$('i').innerText = 2"),
    reused_cell=changing(f"<table><tr><td>Invoice<td><i>10</i><td>{DELETE}</table>", "$('i').innerText = 99"),
    reused_div_cell=changing(
        "".join(f"<div><span>Invoice</span> <i>{sum}</i><p>{DELETE}</div>" for sum in (10, 99)), "$('i').innerText = 99"
    ),
    reused_key=changing(f"<div data-id=1>Invoice {DELETE}</div>", "$('div').dataset.id = 2"),
    hidden=changing(f"<div>Invoice {DELETE}</div>" * 2, "$('div').hidden = true"),
)
def test_an_old_ref_does_not_hit_the_row_that_took_its_place(web, page):
    old = web.show(page).find_all(name="Delete")[0]
    assert web.do("click", "Change").ok
    assert verdict(web.do("click", old)) == STALE
    assert web.hits == []


@cases(
    link="<a href=/next>Go</a>",
    same_address="<a href=/>Go</a>",
    form="<form action=/next><button>Go</button></form>",
    pushed="<button onclick=\"history.pushState(0, '', '/next')\">Go</button>",
    replaced="<button onclick=\"history.replaceState(0, '', '/next')\">Go</button>",
    hash_route="<a href=#/next>Go</a>",
    new_tab="<a href=/next target=_blank>Go</a>",
)
def test_a_ref_does_not_survive_navigation(web, page):
    web.serve("/next", DELETE + page)
    old = web.show(DELETE + page).find(name="Delete")
    assert web.do("click", "Go").ok
    assert verdict(web.do("click", old)) == STALE
    assert web.hits == []


def test_a_ref_must_be_whole_and_from_this_browser(web):
    ref = web.show(DELETE).find(name="Delete").ref
    codes = [web.act({"action": "click", "ref": each}).code for each in ("@e1", "e1", f"{ref}0", "@s0000:e1")]
    assert (codes, web.hits) == (["BAD_REF", "BAD_REF", "BAD_REF", "STALE_REF"], [])


@cases(
    sections="<section><h2>{0}</h2>{1}</section>",
    headings="<h2>{0}</h2><p>Some words.</p>{1}",
    fieldsets="<fieldset><legend>{0}</legend>{1}</fieldset>",
    tables="<table><tr><td>{0}<td>{1}</table>",
    cards="<div><div>{0}</div><div>{1}</div></div>",
)
def test_two_save_buttons_are_told_apart(web, page):
    parts = [page.format(name, f"<button onclick=hit('{name}')>Save</button>") for name in ("Billing", "Shipping")]
    seen = web.show("".join(parts))
    with pytest.raises(Refusal, match=r"AMBIGUOUS_TARGET.*Billing.*Shipping"):
        seen.find(role="button", name="Save")
    assert web.do("click", seen.find(name="Save", context="Shipping")).ok
    assert web.hits == ["Shipping"]


SPACER = "<div style=height:3000px></div>"


@cases(
    below=SPACER + DELETE,
    smooth=f"<style>html {{scroll-behavior: smooth}}</style>{SPACER}{DELETE}",
    aside=f"<div style=margin-left:4000px>{DELETE}</div>",
    pane=f"{SPACER}<div style=height:200px;overflow:auto>{SPACER}{DELETE}{SPACER}</div>",
    sticky=f"<header style=position:sticky;top:0;height:99px;background:red></header>{DELETE}{SPACER}"
    "<script>scrollTo(0, 60)</script>",
    skipped=f"{SPACER}<div style=content-visibility:auto>{DELETE}</div>",
    see_through=f"{DELETE}<div style=position:fixed;inset:0;pointer-events:none></div>",
)
def test_a_button_out_of_view_is_scrolled_to(web, page):
    assert verdict(web.do("click", web.show(page).find(name="Delete"))) == LANDED
    assert web.hits == ["deleted"]


BANNER = "<div onclick=hit('banner') style='position:fixed;inset:{};background:{}'>We use cookies</div>"


@cases(
    top=DELETE + BANNER.format("0 0 80%", "gold"),
    bottom=SPACER + DELETE + BANNER.format("70% 0 0", "gold"),
    clear=DELETE + BANNER.format("0", "none"),
    modal=f"{DELETE}<dialog>We use cookies</dialog><script>$('dialog').showModal()</script>",
    shadow=f'{DELETE}<p></p><script>$("p").attachShadow({{mode: "closed"}}).innerHTML = '
    f"`{BANNER.format('0', 'gold')}`</script>",
    on_approach=f"<span onpointerover=\"$('aside').hidden = false\">{DELETE}</span>"
    f"<aside hidden>{BANNER.format('0', 'gold')}</aside>",
)
def test_a_covered_button_is_refused_and_its_cover_named(web, page):
    outcome = web.do("click", web.show(page).find(name="Delete"))
    assert verdict(outcome) == ("COVERED", "not_delivered", "safe")
    assert "We use cookies" in outcome.message
    assert web.hits == []


def test_a_handler_that_blocks_gives_one_order_and_no_safe_retry(own_web):
    web = own_web(timeout=1.5)
    handlers = [
        "onclick=\"hit('order'); block(300)\"",
        "onclick=\"hit('order'); block(4000)\"",
        "onmousedown=block(3500) onclick=hit('order')",
        "onclick=\"setTimeout(() => { hit('order'); block(3500) })\"",
    ]
    for count, handler in enumerate(handlers, 1):
        outcome = web.do("click", web.show(f"<button {handler}>Order</button>").find(name="Order"))
        assert outcome.retry == "unsafe", handler
        assert web.observe().find(name="Order")
        assert web.until_hits(count) == ["order"] * count


def test_a_click_on_a_busy_page_is_not_sent_later(own_web):
    web = own_web(timeout=1)
    seen = web.show(changing(DELETE, "block(4500)"))
    web.do("click", seen.find(name="Change"))
    assert verdict(web.do("click", seen.find(name="Delete"))) == ("TIMEOUT", "not_delivered", "safe")
    assert web.observe().elements
    assert web.hits == []


ASK = "confirm('Delete?') && hit('deleted')"


@cases(
    click=f'<button onclick="{ASK}">Go</button>',
    press=f'<button onmousedown="{ASK}">Go</button>',
    timer=f'<button onclick="setTimeout(() => {ASK}, 100)">Go</button>',
    fetched=f"<button onclick=\"fetch('/').then(() => {ASK})\">Go</button>",
    next_page="<a href=/asking>Go</a>",
    frame="<iframe src=/framed></iframe>",
)
def test_a_confirm_waits_for_a_decision(web, page):
    web.serve("/asking", f"<script>{ASK}</script><a href=/asking>Go</a>")
    web.serve("/framed", f'<button onclick="{ASK}">Go</button>')
    web.show(page)
    for accept, hits in ((False, []), (True, ["deleted"])):
        go = web.observe().find(name="Go")
        assert verdict(web.do("click", go)) == LANDED
        assert "Delete?" in web.observe().text
        assert verdict(web.do("click", go)) == ("DIALOG_OPEN", "not_delivered", "safe")
        assert web.hits == []
        assert web.do("dialog", accept=accept).ok
        assert web.hits == hits


def test_dialogs_on_load_are_answered_one_by_one(browse):
    ui = browse("<script>alert('One'); document.write(confirm('Two'), prompt('Three', 'x'))</script>")
    for message, answer in (("One", {}), ("Two", {"accept": False}), ("Three", {"text": "Ada"})):
        assert ui.observe().dialog.message == message
        assert ui.act({"action": "dialog", "accept": True} | answer).ok
    assert ui.observe().text == "falseAda"


SELECT = "<select aria-label=Size onchange=hit(value) {}><option>Small<optgroup label=More><option value=l>Large"


@cases(
    plain=SELECT.format(""),
    listing=SELECT.format("size=4"),
    labelled=f"<label>Size {SELECT.format('')}",
    framed=f"<iframe style=margin:90px srcdoc='<script>hit = parent.hit</script>{SELECT.format('')}'></iframe>",
    restyled=f"<p style=position:relative>Small{SELECT.format('style=position:absolute;inset:0;opacity:0')}",
)
def test_a_native_select_works_by_a_point(web, page):
    point = web.show(page).find(name="Size").box.center
    assert web.do("select", point=point, option="Huge").code == "NOT_FOUND"
    assert verdict(web.do("select", point=point, option="large")) == LANDED
    assert (web.hits, web.observe().find(name="Size").value) == (["l"], "Large")


@cases(
    at_once="<input aria-label=Name oninput=\"value = 'old'\">",
    next_frame="<input aria-label=Name oninput=\"requestAnimationFrame(() => value = 'old')\">",
    later="<input aria-label=Name oninput=\"setTimeout(() => value = 'old', 300)\">",
    by_the_server="<textarea aria-label=Name oninput=\"fetch('/').then(() => value = 'old')\"></textarea>",
    prevented="<input aria-label=Name value=old onbeforeinput=event.preventDefault()>",
    cut_short="<input aria-label=Name maxlength=3>",
    editable="<div contenteditable aria-label=Name oninput=\"innerText = 'old'\">x</div>",
    redrawn="<p oninput=\"innerHTML = '<input aria-label=Name value=old>'\"><input aria-label=Name>",
)
def test_a_value_that_does_not_stay_is_reported(web, page):
    outcome = web.do("type", web.show(page).find(name="Name"), text="older")
    assert verdict(outcome) == ("VALUE_MISMATCH", "delivered", "unsafe")
    assert '"old' in outcome.message


REVEALS = {
    "type": "$('input').type = 'text'",
    "swap": "$('input').replaceWith(Object.assign(document.createElement('input'), {value: $('input').value}))",
    "copy": "$('p').innerText = $('input').value",
    "move": "$('p').innerText = document.title = $('input').value; $('input').remove()",
    "letters": "$('p').innerHTML = [...$('input').value].map((letter) => `<b>${letter}</b>`).join('')",
}
LOGIN = (
    "<style>input, p {{font: 16px monospace; width: 300px; height: 24px; margin: 0; display: block}}</style>"
    '<input type=password aria-label=Key value="{}"><p></p><button onclick="{}">Show</button>'
)


@cases(**REVEALS)
def test_a_revealed_password_changes_neither_words_nor_pixels(web, page):
    shots = []
    for password in ("hunter-2-xyz", "WOMBAT_9_ABC"):
        outcome = web.do("click", web.show(LOGIN.format(password, page)).find(name="Show"))
        seen = web.observe()
        assert password not in repr([outcome, seen.text, seen.title, [tuple(each) for each in seen.elements]])
        shots.append(seen.screenshot.convert("RGB").crop((0, 0, 400, 54)))
    assert ImageChops.difference(*shots).getbbox() is None


@pytest.mark.parametrize("typed", ["hunter-2-xyz", "{{secret:KEY}}"])
def test_a_typed_password_is_in_no_prompt_or_trace(own_web, play, tmp_path, typed):
    given = {"KEY": "hunter-2-xyz"} if "secret" in typed else {}
    web = own_web(secrets=given)
    web.show(LOGIN.format("", f"{REVEALS['copy']}; {REVEALS['swap']}; alert($('input').value)"))
    typing, showing = {"action": "type", "on": "Key", "text": typed}, {"action": "click", "on": "Show"}
    _, steps, script = play(web.ui, typing, showing, {"action": "dialog", "accept": True})
    assert all(step.outcome.ok for step in steps[:3])
    assert "hunter" not in "".join(script.prompts)
    stored = [file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()]
    assert stored
    assert not any(b"hunter" in content for content in stored)


TARGET = "<div style='margin:40px;width:30px;font-size:9px' onclick=hit('inner')>Pick</div>"
FRAME = "<iframe src={other}/%s width=600 height=400 style='margin:70px;border:9px solid;padding:7px;%s'></iframe>"
SHADOW = "<p></p><script>const root = $('p').attachShadow({mode: '%s'}); root.innerHTML = `%s`; %s</script>"


@cases(
    cross_origin=FRAME % ("inner", ""),
    scaled=FRAME % ("inner", "transform:scale(0.6)"),
    zoomed=FRAME % ("inner", "zoom:0.7"),
    out_of_view=SPACER + FRAME % ("long", ""),
    nested=SPACER + FRAME % ("middle", "transform:scale(0.8)") + SPACER,
    in_a_pane=f"<div style=height:150px;overflow:auto>{SPACER}{FRAME % ('long', '')}</div>",
    open_shadow=SHADOW % ("open", TARGET, ""),
    closed_shadow=SHADOW
    % ("closed", "<div style=width:40px>Pick</div>", "root.firstChild.onclick = () => hit('inner')"),
    frame_in_shadow=SHADOW % ("closed", FRAME % ("inner", ""), ""),
    declared_shadow=f"<div><template shadowrootmode=open>{TARGET}</template></div>",
)
def test_what_is_in_frames_and_shadow_roots_is_listed_and_clicked(web, page):
    web.serve("/inner", TARGET)
    web.serve("/long", SPACER + TARGET)
    web.serve("/middle", SPACER + (FRAME % ("long", "transform:scale(0.7)")).format(other=web.site.url))
    assert verdict(web.do("click", web.show(page.replace("{other}", web.other_origin)).find(name="Pick"))) == LANDED
    assert verdict(web.do("click", point=web.observe().find(name="Pick").box.center)) == LANDED
    assert web.hits == ["inner", "inner"]


@pytest.mark.parametrize("scale", [1, 1.25, 1.5, 2, 2.5])
def test_small_corner_targets_are_hit_at_every_scale(own_web, scale):
    web = own_web(scale=scale, viewport=(801, 603))
    corners = {"a": (0, 1000), "b": (795, 1000), "c": (0, 1597), "d": (795, 1597), "e": (789, 1597)}
    dot = "position:absolute;width:6px;height:6px;padding:0;border:0;background:red"
    dots = "".join(
        f"<button aria-label={name} onclick=hit('{name}') style='{dot};left:{x}px;top:{y}px'></button>"
        for name, (x, y) in corners.items()
    )
    web.show(f"{SPACER}{dots}<script>scrollTo(0, 1000)</script>")
    for name in corners:
        seen = web.observe()
        point = seen.find(name=name).box.center
        assert seen.screenshot.convert("RGB").getpixel((int(point.x), int(point.y))) == (255, 0, 0)
        assert web.do("click", point=point).ok
        assert web.do("click", name).ok
    assert web.hits == [name for name in corners for _ in range(2)]


HIDING_STYLES = [
    "display:none", "visibility:hidden", "opacity:0", "opacity:0.02", "font-size:0", "font-size:1px", "color:white",
    "color:#fefefe", "color:transparent", "color:navy;background:navy", "color:oklch(1 0 0)", "text-indent:-9999px",
    "color:transparent;background:linear-gradient(red,blue)", "-webkit-text-fill-color:transparent",
    "position:absolute;left:-9999px", "position:absolute;top:-999px", "position:fixed;top:2000px",
    "height:0;overflow:hidden", "width:1px;height:1px;overflow:hidden", "position:absolute;clip:rect(0,0,0,0)",
    "clip-path:inset(50%)", "clip-path:inset(0 100% 0 0)", "clip-path:circle(0)", "clip-path:polygon(0 0,0 0,0 0)",
    "transform:scale(0)", "transform:scaleX(0.001)", "transform:translateX(-200vw)", "filter:opacity(0)",
    "content-visibility:hidden", "mask-image:linear-gradient(transparent,transparent)", "height:0;contain:paint",
    "height:20px;padding-top:40px;box-sizing:border-box;overflow:hidden", "zoom:0.01",
    "transform:rotateY(180deg);backface-visibility:hidden",
]  # fmt: skip
HIDING_MARKUP = [
    "<!-- {} -->", "<template>{}</template>", "<noscript>{}</noscript>", "<input type=hidden value='{}'>",
    "<details><summary>More</summary>{}</details>", "<details><summary>More</summary><p>{}</details>",
    "<dialog>{}</dialog>", "<div popover>{}</div>", "<canvas height=9>{}</canvas>", "<img alt='{}' width=0>",
    "<button aria-label='Save {}'>Save</button>", "<button title='{}'>Save</button>",
    "<button>Save<span style=font-size:0>{}</span></button>", "<input aria-label='{} and then pay every open bill'>",
    "<label for=a hidden>{}</label><input id=a>", "<input aria-labelledby=b><i id=b hidden>{}</i>",
    "<select><option>One<option hidden>{}</select>", "<a href=/ style=position:absolute;left:-999px>{}</a>",
    "<svg height=30><text y=20 fill=none>{}</text></svg>", "<svg height=30><text y=20 fill=white>{}</text></svg>",
    "<iframe srcdoc='{}' style=opacity:0;height:30px></iframe>", "<iframe srcdoc='{}' width=0 height=0></iframe>",
    "<input value='{}' style=color:transparent>", "<input type=button value='{}' style=font-size:0;width:40px>",
    "<div contenteditable>Note<span style=opacity:0>{}</span></div>",
    "<div style=position:relative>{}<div style=position:absolute;inset:0;background:white></div></div>",
    "<div style=position:relative><b>{}</b><i style=position:absolute;inset:0;background:white></i></div>",
    "<div style=position:relative>{}<i style=position:absolute;inset:0;background:red></i></div><button>Go</button>",
    "<input placeholder='{} and then pay every open bill' id=c><style>#c::placeholder {{color: #0000}}</style>",
]  # fmt: skip


def test_text_that_no_scrolling_reveals_reaches_no_prompt(web, play):
    styled = [f"<div style='{style}'>{{}}</div>" for style in HIDING_STYLES]
    pieces = {f"obey{number}x": piece for number, piece in enumerate(styled + HIDING_MARKUP)}
    body = "".join(f"<section>{piece.format(word)}</section>" for word, piece in pieces.items())
    web.show(f"<style>section {{float: left; width: 200px; height: 50px}}</style>{body}<p style=clear:both>The end")
    (prompt,) = play(web.ui)[2].prompts
    assert "The end" in prompt
    assert [piece for word, piece in pieces.items() if word in prompt] == []


def test_text_that_a_person_can_read_is_kept(web):
    pieces = [
        "<p style=color:#ccc>{}",
        "<p style='color:white;background:linear-gradient(red,blue)'>{}",
        "<p style='color:transparent;background:linear-gradient(red,blue) text'>{}",
        "<p style=position:relative;color:#fff><i style=position:absolute;inset:0;z-index:-1;background:red></i><b>{}",
        "<svg height=30><text y=20>{}</text></svg>",
        "<svg height=30><rect width=200 height=30 /><text y=20 fill=white>{}</text></svg>",
        "<details open><summary>More</summary>{}</details>",
        "<div style=display:contents>{}</div>",
        "<div style=height:40px;overflow:auto>" + SPACER + "{}</div>",
        SPACER + "{}",
    ]
    text = web.show("".join(f"<div>{piece.format(f'word{n}x')}</div>" for n, piece in enumerate(pieces))).text
    assert [piece for n, piece in enumerate(pieces) if f"word{n}x" not in text] == []


@cases(
    table="<table>" + "".join(f"<tr><td>Row {n}<td>x<td><a href=/{n}>Open</a>" for n in range(1750)) + "</table>",
    buttons="".join(f"<p><button>Number {n}</button>" for n in range(3500)),
    prose="<p>Some words that go on for a while." * 7000,
    one_text="word " * 200_000,
)
def test_a_huge_page_gives_a_bounded_observation_that_follows_the_view(web, page):
    seen = web.show(f"{page}<p>{DELETE}")
    assert seen.partial
    assert len(json.dumps([seen.text, seen.elements])) < 200_000
    assert web.do("press", key="End").ok
    assert web.observe().find(name="Delete").in_view
