"""Task files in the benchmarks' format, on local pages. Scripted runs say nothing about any model."""

import json
import random
import statistics
from contextlib import suppress
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageFilter

from pointwright.agent import Agent
from pointwright.agent.steps import Result
from pointwright.chat import Reply, images_of
from pointwright.data.trials import Unjudgeable
from pointwright.errors import PointwrightError
from pointwright.eval.tasks.webarena import evaluators, webarena_cases
from pointwright.eval.tasks.webarena.locators import Unsupported, parse_lambda, parse_locator
from pointwright.eval.tasks.webarena.matching import url_rule, words
from pointwright.eval.tasks.webarena.similarity import similarity
from pointwright.eval.tasks.webarena.sites import Sites
from pointwright.eval.tasks.webarena.task_files import read_tasks
from pointwright.images import to_png

ANSWER_IS_3 = {"eval_types": ["string_match"], "reference_answers": {"exact_match": "3"}}
NOISE = Image.frombytes("L", (40, 30), random.Random(0).randbytes(1200))


class Script:
    name = "script"

    def __init__(self, *replies):
        self.replies, self.chats = list(replies), []

    def chat(self, chat, sampling):
        self.chats.append(chat)
        reply = self.replies.pop(0)
        return Reply(reply if isinstance(reply, str) else json.dumps({"reason": "", "step": reply}), [], 0, False)


def ended(message="", status="done"):
    return Result(run="r", status=status, message=message)


def on_page(locator, url="last", prep_actions=(), **wanted):
    return {"url": url, "locator": locator, "prep_actions": prep_actions, "required_contents": wanted}


def page_checks(*checks):
    return {"eval_types": ["program_html"], "program_html": checks}


@pytest.fixture
def shop(site, monkeypatch):
    """The local site, which also serves `files` as they are."""

    class Handler(site.RequestHandlerClass):
        def answer(self):
            if (body := site.files.get(self.path.partition("?")[0])) is None:
                return super().answer()
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            is_open = "/rest/V1" not in self.path or self.headers["Authorization"] == "Bearer token"
            self.send_response(200 if is_open else 401)
            self.end_headers()
            return self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

        do_GET = do_POST = answer

    monkeypatch.setattr(evaluators, "SECONDS_AFTER_LOADING", 0)
    site.RequestHandlerClass, site.files, site.pages["/"] = Handler, {}, "<h1>Shop</h1>"
    return site


@pytest.fixture
def write(tmp_path):
    def write_task(check=ANSWER_IS_3, **keys):
        task = {"task_id": 7, "sites": ["shopping"], "start_url": "__SHOPPING__", "intent": "Count.", "eval": check}
        path = tmp_path / "config_files" / "tasks.json"
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps([task | keys]), encoding="utf-8-sig")
        return path

    return write_task


@pytest.fixture
def checks(shop, write):
    """A task's evaluators alone, so that one browser serves many."""

    def prepare(check, judge=None, visual=True):
        sites = Sites({"SHOPPING": shop.url})
        return evaluators.Evaluators(read_tasks(write(check), visual)[0].on(sites), sites, [shop.url], judge)

    return prepare


def test_a_run_is_signed_in_has_its_tabs_and_writes_only_to_its_own_sites(shop, write, tmp_path):
    wiki = shop.url.replace("127.0.0.1", "localhost")
    form = "<form method=post action={}><button style='position:fixed;inset:0'>Delete</button></form>"
    shop.pages |= {"/": form.format("/orders"), "/orders": "<p>Gone &amp;amp; done", "/wiki": form.format("/edit")}
    shop.pages["/help"], shop.files["/input.png"] = "Help", to_png(NOISE)
    (tmp_path / ".auth").mkdir()
    cookie = {"name": "user", "value": "7", "url": shop.url}
    (tmp_path / ".auth/shopping_state.json").write_text(json.dumps({"cookies": [cookie], "origins": []}))
    check = page_checks(on_page("document.querySelector('p').outerText", exact_match="gone & done"))
    check |= {"eval_types": ["url_match", "program_html"], "reference_url": "__SHOPPING__/x |OR| __SHOPPING__/orders"}
    keys = {"storage_state": "./.auth/shopping_state.json", "start_url": "__SHOPPING__ |AND| __SHOPPING__/help"}
    path = write(check, viewport_size={"width": 430}, image="__SHOPPING__/input.png", **keys)
    [case] = webarena_cases(path, {"shopping": f"{shop.url}/", "WIKIPEDIA": wiki}, None, visual=False)
    click = {"action": "click", "point": [20, 10]}
    visits = [{"action": "navigate", "url": url} for url in (f"{wiki}/wiki", shop.url)]
    script = Script(visits[0], click, visits[1], click, {"action": "done", "success": True})

    with case.stage() as trial:
        seen = trial.browser.observe()
        assert (case.name, seen.size, [tab.active for tab in seen.tabs]) == ("7", (430, 720), [True, False, False])
        assert trial.goal == "Count.\nInput image 1 is open in tab 3, and is the file input_0.png."
        assert list(seen.files) == ["input_0.png"] and trial.browser.evaluate("() => document.cookie") == "user=7"
        assert trial.judge(ended()).why.startswith(f"The run ended on {shop.url}/, not on")
        result = Agent(planner=script, traces=tmp_path / "traces.db", **trial.settings).run(trial.browser, trial.goal)
        assert trial.judge(result) == (True, "")
        assert ("GET", "/wiki", "") in shop.log
        assert [path for method, path, _ in shop.log if method == "POST"] == ["/orders"]
        shop.pages["/"] = (502, {})
        with pytest.raises(Unjudgeable, match="is down"):
            trial.judge(result)


PAGE = """<div id=main><a class=fg-inherit>op</a>{0}{1}</div>
<select><option>a<option selected>b</select><input type=checkbox checked><input id=n value="1,200">
<ul><li class=item><a href=/a>Tea</a><i>2</i><li class=item><img src=/noise.png><b>Mo's cake</b><i>10</i></ul>
<button onclick="this.textContent = 'Open'">Shut</button><p class=rating-result title=80%>$12.50</p>
<p id=tab-label-reviews-title>Reviews 12</p><div class=product-info-main><div class=product-info-price>
<div class="price-box price-final_price"><span><span>$9.50</span></span></div></div></div>
<table id=my-orders-table><tbody><tr><td class="col name">Tea<dl><dt>Size<dd>Large</dl><td class="col sku">B01
<td class="col qty">Ordered2</table>
<table><tr><td data-label=Account><span class=gl-avatar-labeled-sublabel>@bot</span><td class=col-max-role><span>Guest
</table><table id=productDetails_detailBullets_sections1><tr><th>Item Weight<td>2 kg</table>"""
COMMENT = """<div class=comment data-level={}><div class=comment__main><header><h1><a class=fg-inherit>{}</a>
<span><time datetime=2023-01-0{}></time></span></h1></header><p class=comment__content>{}</div>{}</div>"""
READINGS = {
    "document.querySelector('select').selectedIndex": "1",
    "document.querySelector('[type=\"checkbox\"]').checked.toString()": "true",
    "document.querySelector('#none').value": "",
    "document.querySelector('a').getAttribute('none')": "None",
    "document.querySelectorAll('li')[1].lastElementChild.outerText.substring(0, 1)": "1",
    "document.querySelector('i').outerText + (document.querySelector('#none')?.outerText || '!')": "2!",
    "[...document.querySelectorAll('ul [href],ul [src]')].map(e => e.getAttribute('href') || e.getAttribute('src'))"
    ".join(' ')": "/a /noise.png",
    "lambda:(() => { try { return Array.from(document.querySelectorAll('.item')).find(el => el.textContent"
    ".includes('Mo\\'s')).querySelector('i').textContent.trim() } catch (e) { return '' }})()": "10",
    "lambda:(() => { res = parseFloat(document.querySelector('.rating-result').outerText.substr(1)); "
    "return res ? res : 0; })()": "12.5",
    "func:get_query_text(__page__, 'li > b')": "Mo's cake",
    "func:get_query_text(__page__, \"b'); location = '/ran'; ('\")": "",
    "func:gitlab_get_project_memeber_role(__page__, 'bot')": "Guest",
    "func:reddit_get_latest_comment_content_by_username(__page__, 'bot')": "Newer",
    "func:reddit_get_parent_comment_username_of_latest_comment_by_username(__page__, 'bot')": "other",
    "func:shopping_get_num_reviews(__page__)": "12",
    "func:shopping_get_product_price(__page__)": "9.5",
    "func:shopping_get_order_product_name_list(__page__)": "Tea\nSize\nLarge",
    "func:shopping_get_rating_as_percentage(__page__)": "80",
    "func:shopping_get_order_product_quantity(__page__,'B00 |OR| B01')": "2",
    "func:shopping_get_order_product_option(__page__, 'B01', 'Size')": "Large",
    "func:shopping_get_product_attributes(__page__, 'size |OR| weight')": "2 kg",
    "func:shopping_get_sku_latest_review_rating('B01')": "100",
}
# The benchmark, what is asked for, an answer that passes and one that fails.
ANSWERS = [
    (False, {"exact_match": "Tea"}, ' "TEA" ', "Tea."),
    (False, {"must_include": ["0"]}, "I found 0.", "10"),
    (False, {"must_include": ["12"]}, "120", "1 2"),
    (True, {"must_include": ["12"]}, "It is $12.", "120"),
    (True, {"must_include": ["2 |OR| two", "green tea"]}, "Two green teas", "two teas"),
    (True, {"must_exclude": ["red"]}, "bored", "It's red!"),
    (True, {"one_of": ["red", "pink"]}, "Reddish", "blue"),
    (True, {"required_values": [">= 1000", "< 5 |OR| == 1200"]}, "1,200", "1200 items"),
]


def test_evaluators_give_the_benchmarks_verdicts(shop, write, checks):
    reply = COMMENT.format(2, "bot", 3, "Newer", "")
    shop.pages["/"] = PAGE.format(COMMENT.format(1, "other", 1, "Hi", reply), COMMENT.format(1, "bot", 2, "Older", ""))
    shop.pages |= {"/f/tea/5/": "The post", "/sales/order/view/order_id/190/": "Order 190", "/f/tea/5/-/9": "<input>"}
    shop.files = {
        "/noise.png": to_png(NOISE),
        "/larger.png": to_png(NOISE.resize((80, 60), Image.Resampling.LANCZOS)),
        "/other.png": to_png(NOISE.rotate(180)),
        "/rest/default/V1/integration/admin/token": "token",
        "/rest/V1/products/B01/reviews": [{"ratings": [{"percent": percent}]} for percent in (20, 100)],
        "/rest/V1/orders": {"items": [{"increment_id": "000000190"}]},
    }
    with webarena_cases(write(), {"SHOPPING": shop.url}, None)[0].stage() as trial:
        ui = trial.browser

        def fault(check, result=None, **options):
            return checks(check, **options).verdict(result or ended(), ui).why

        def answered(wanted, *result, **options):
            return not fault({"eval_types": ["string_match"], "reference_answers": wanted}, ended(*result), **options)

        for visual, wanted, right, wrong in ANSWERS:
            assert answered(wanted, right, visual=visual) and not answered(wanted, wrong, visual=visual), wanted
        assert not answered({"must_include": ["30"]}, "The limit of 30 steps was reached.", "limit")
        assert answered({"fuzzy_match": "N/A"}, "No such page.", "gave_up", judge=Script())
        assert not answered({"fuzzy_match": "N/A"}, "It is 3.", judge=Script("No."))
        assert not answered({"fuzzy_match": ["a", "b"]}, "a", judge=Script("Yes", "no"))
        assert answered({"fuzzy_match": ["a", "b"]}, "a and b", judge=Script("Yes", "yes"))
        with pytest.raises(Unjudgeable, match="neither yes nor no"):
            answered({"fuzzy_match": ["a"]}, "a", judge=Script("Nothing to say"))

        for locator, text in READINGS.items():
            assert not fault(page_checks(on_page(locator, exact_match=text)))
            assert fault(page_checks(on_page(locator, exact_match="wrong")))
        assert not fault(page_checks(on_page("document.querySelector('#n').value", required_values=["> 1000"])))
        assert not fault(page_checks(on_page("", must_include=['<input id="n"'])))
        button = "document.querySelector('button')"
        assert not fault(page_checks(on_page(f"{button}.outerText", "last", [f"{button}.click()"], exact_match="Open")))

        def pictured(judge=None, where=".item", **query):
            query |= {"eval_image_url": "last", "eval_image_class": where}
            return not fault({"eval_types": ["page_image_query"], "page_image_query": [query]}, judge=judge)

        assert pictured(eval_fuzzy_image_match="__SHOPPING__/other.png |OR| __SHOPPING__/larger.png")
        assert not pictured(eval_fuzzy_image_match="__SHOPPING__/other.png")
        asked, judge = [{"question": "Is it noise?", "answer": "yes"}], Script("Yes.", "No.")
        assert pictured(judge, eval_vqa=asked) and not pictured(judge, eval_vqa=asked)
        assert images_of(judge.chats[0])[0].size == NOISE.size and not pictured(judge, ".none", eval_vqa=asked)

        ui.act({"action": "navigate", "url": f"{shop.url}/f/tea/5/-/9"})
        ui.evaluate("() => { onbeforeunload = (event) => event.preventDefault() }")
        ui.act({"action": "type", "ref": ui.observe().find(role="textbox").ref, "text": "Unsaved"})
        post = on_page("", "func:reddit_get_post_url('__last_url__')", must_include=["The post"])
        order = on_page("", "func:shopping_get_latest_order_url()", must_include=["Order 190"])
        assert not fault(page_checks(post, order, on_page("", must_include=["Order 190"])))
        assert "Sorry" in fault(page_checks(on_page("", "__SHOPPING__/never-made", must_include=["made it"])))


CODE = [
    "document.title; fetch('/ran')",
    "document.querySelector('a').constructor.constructor('alert(1)')()",
    "document.querySelector('a')['click']()",
    "document.querySelector('form').click()",
    "document.cookie",
    "document.body.innerHTML = ''",
    "lambda:(() => { try { return eval('1') } catch { return '' } })()",
    "func:__import__('os').getcwd()",
    "func:get_query_text(__page__, open('x').read())",
    "func:shopping_get_auth_token()",
    "(" * 900 + "document" + ")" * 900,
]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        *(({"check": page_checks(on_page(code, exact_match=""))}, "not supported") for code in CODE),
        ({"check": page_checks(on_page("", "last", ["location.reload()"], exact_match=""))}, "not a click"),
        ({"check": page_checks(on_page("", "file:///none", exact_match=""))}, "none of the sites"),
        ({"check": page_checks(on_page("", sounds_like=""))}, "not supported"),
        ({"check": page_checks(on_page("", "func:shopping_get_latest_order_url()", exact_match=""))}, "admin token"),
        ({"check": page_checks()}, "nothing to compare"),
        ({"check": {"eval_types": ["rouge"]}}, "not supported"),
        ({"check": ANSWER_IS_3 | {"reference_answers": {"fuzzy_match": "N/A"}}}, "needs a judge model"),
        ({"start_url": "__SHOPPING__ |AND| __SHOPPING_ADMIN__"}, "SHOPPING_ADMIN was not given"),
        ({"storage_state": "./.auth/none.json"}, "auto_login"),
        ({"image": ["__SHOPPING__/none.png"]}, "404"),
        ({"image": "../private.png"}, "outside"),
    ],
)
def test_what_cannot_be_judged_is_known_before_the_run(shop, write, keys, cause):
    [case] = webarena_cases(write(**keys), {"SHOPPING": shop.url}, None)
    with pytest.raises(Unjudgeable, match=cause), case.stage():
        pass


def test_an_expired_sign_in_and_a_stopped_site_are_not_failures(shop, write, tmp_path):
    shop.cookie, shop.pages["/login"] = "user=7", "<input type=password>"
    (tmp_path / "state.json").write_text('{"cookies": []}')
    [case] = webarena_cases(write(storage_state="state.json"), {"SHOPPING": shop.url}, None)
    with pytest.raises(Unjudgeable, match="has expired"), case.stage():
        pass
    shop.shutdown()
    shop.server_close()
    with pytest.raises(Unjudgeable, match="is down"), case.stage():
        pass


def test_a_folder_is_read_in_order_and_a_mistake_is_named(write, tmp_path):
    task = json.loads(write().read_text(encoding="utf-8-sig"))[0]
    for number, keys in {10: {"image": None}, 2: {}}.items():
        (tmp_path / f"{number}.json").write_text(json.dumps(task | keys | {"task_id": number}))
    assert [each.task_id for each in read_tasks(tmp_path, False)] == [2, 10]
    for content, cause in [
        (task | {"task_id": 2}, "again in"),
        ({"task_id": 3}, "`intent` is missing"),
        (3, "neither"),
        (task | {"task_id": 3, "visual_difficulty": "easy"}, "eval visualwebarena"),
    ]:
        (tmp_path / "3.json").write_text(json.dumps(content))
        with pytest.raises(PointwrightError, match=cause):
            read_tasks(tmp_path, False)


def test_addresses_and_words():
    covers = url_rule("http://a/list?sort=new |OR| http://a/all?sort=top", None, visual=False)
    assert covers("http://a/list/2?page=1&sort=top") and not covers("http://a/list?sort=old")
    exact = url_rule("http://localhost/item/", None, visual=True)
    assert exact("http://127.0.0.1/item") and not exact("http://127.0.0.1/item/2")
    assert "|".join(words("it's $1,200.50, (so) don't e-mail. ok.")) == "it|'s|$|1,200.50|,|(|so|)|do|n't|e-mail|.|ok|."


@given(st.lists(st.sampled_from([*"()[].,+'\"`=;0x", "document", ".querySelector(", ".map(x=>", "'a'", "?.", "[..."])))
def test_a_locator_is_parsed_or_refused(pieces):
    with suppress(Unsupported):
        tree = parse_lambda("".join(pieces))
        assert json.loads(json.dumps(tree)) == tree


@given(st.text(st.characters(exclude_characters="\n")))
def test_a_selector_stays_text(selector):
    quoted = selector.replace("\\", "\\\\").replace("'", "\\'")
    assert parse_locator(f"document.querySelector('{quoted}')")[3] == [["constant", selector]]


def test_similarity_follows_its_formula():
    first = NOISE.crop((0, 0, 12, 9))
    second, indexes = first.filter(ImageFilter.SMOOTH), []
    for left, top in product(range(6), range(3)):
        x, y = (each.crop((left, top, left + 7, top + 7)).tobytes() for each in (first, second))
        a, b, spread = statistics.mean(x), statistics.mean(y), statistics.variance(x) + statistics.variance(y)
        shape = (2 * statistics.covariance(x, y) + 7.65**2) / (spread + 7.65**2)
        indexes.append(shape * (2 * a * b + 2.55**2) / (a * a + b * b + 2.55**2))
    assert similarity(first, second) == pytest.approx(statistics.mean(indexes), abs=1e-4)
