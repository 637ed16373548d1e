import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import Draft202012Validator
from PIL import Image

from pointwright.actions import ACTIONS, as_json, parse_action
from pointwright.agent.deciding import Decider
from pointwright.agent.memory import ActionLog, make_memory
from pointwright.agent.menu import Menu
from pointwright.agent.observation import Control, Observation
from pointwright.agent.outcome import Outcome
from pointwright.agent.prompt import Prompter, Situation
from pointwright.agent.secrets import Secret, Secrets
from pointwright.agent.steps import Step
from pointwright.chat import Reply, Sampling, images_of
from pointwright.errors import PointwrightError
from pointwright.geometry import Box
from pointwright.grounding import Grounder
from pointwright.images import to_png
from pointwright.models import resolve_model
from pointwright.vlm.grammar import Grammars
from pointwright.vlm.tokens import Tokenizer

MENU = Menu(list(ACTIONS), refs=True, points=True, descriptions=True)
PNG = to_png(Image.new("RGB", (64, 36)))
REF = {"ref": "@s8f3k:e8"}
EVERY_ACTION = [
    {"action": "click", **REF, "count": 2, "expect": {"text": "Saved"}},
    {"action": "type", "element_desc": "the city", "text": "東京"},
    {"action": "press", "key": "Enter"},
    {"action": "scroll", "direction": "down"},
    {"action": "drag", "point": [1, 2], "to": REF},
    {"action": "select", **REF, "option": "Aisle"},
    {"action": "hover", "point": [1, 2], "element_desc": "the menu"},
    {"action": "navigate", "url": "back"},
    {"action": "tab", "do": "switch", "number": 2},
    {"action": "dialog", "accept": False},
    {"action": "upload", **REF, "file": "a.pdf"},
    {"action": "download", **REF},
    {"action": "wait", "seconds": 1.5},
    {"action": "screenshot_region", "box": [0, 0, 9, 9]},
    {"action": "note", "text": "A fact."},
    {"action": "tool", "name": "notes.add", "arguments": {"text": "Hello"}},
    {"action": "skill", "name": "refunds"},
    {"action": "done", "success": False},
]


def page(number, controls=3000):
    elements = [
        Control(f"@s8f3k:e{n}", "link", f"Row {n} " * 9, Box(0, 0, 9, 9), n > controls - 9) for n in range(1, controls)
    ]
    return Observation(
        "s8f3k", f"http://shop.test/{number}", "Shop", PNG, 1, elements, f"Line of page {number}\n" * 5000
    )


def length(chat):
    return sum(len(part) for message in chat for part in message.parts if isinstance(part, str))


def test_the_schema_and_the_parser_take_every_action_and_only_listed_refs():
    validator = Draft202012Validator(MENU.schema(["e8"]))
    assert [action["action"] for action in EVERY_ACTION] == list(ACTIONS)
    for action in EVERY_ACTION:
        reply = MENU.spell("why", parse_action(action))
        validator.validate(json.loads(reply))
        assert as_json(MENU.parse(f"```json\n{reply}\n```", "s8f3k")[1]) == action
    for wrong in [{"action": "click"}, {"action": "click", "ref": "@e8"}, {"action": "click", "ref": "e9"}]:
        assert not validator.is_valid({"reason": "", "step": wrong})


def test_a_spelled_reply_is_one_that_the_grammar_allows(tiny_smol):
    tokenizer = Tokenizer(tiny_smol, resolve_model(tiny_smol).dialect)
    grammars = Grammars(tokenizer.text, len(tokenizer.text), tokenizer.end_of_turn)
    matchers = grammars.matchers(Sampling(512, json_schema=MENU.schema(["e8"])), len(EVERY_ACTION))
    for action, matcher in zip(EVERY_ACTION, matchers, strict=True):
        (tokens,) = tokenizer.replies([MENU.spell('It says "hi".', parse_action(action))])
        assert matcher.consume_tokens(tokens), action


def test_a_whole_ref_keeps_its_own_snapshot():
    assert MENU.parse(json.dumps({"action": "hover", "ref": "@sold1:e8"}), "s8f3k")[1].ref == "@sold1:e8"


def test_a_name_is_said_once_unless_it_is_a_title_and_namesakes_say_where_they_are():
    def control(number, role, name, context):
        return Control(f"@s8f3k:e{number}", role, name, Box(0, 0, 9, 9), True, context=context)

    elements = [control(1, "link", "Home", "Shop"), control(2, "link", "Lamp", "Shop")]
    elements += [control(3, "button", "Buy", "Lamp"), control(4, "button", "Buy", "Desk")]
    seen = Observation("s8f3k", "http://shop.test/", "", PNG, 1, elements, "Home\nLamp\n$9\nBuy\nDesk\n$90\nBuy")
    (prompt,) = Prompter("tree", MENU, False, 2000).chat(Situation("Go", seen, ActionLog().recall()))[1].parts[1:]
    assert prompt.partition("Elements:\n")[2].splitlines()[:-1] == [
        *['| link "Home" e1', '| link "Lamp" e2', '| button "Buy" in "Lamp" e3', '| button "Buy" in "Desk" e4'],
        *["Text:", "| Lamp", "| $9", "| Desk", "| $90"],
    ]


JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.text(), lambda inner: st.lists(inner, max_size=3), max_leaves=4
)
KEYS = st.sampled_from(sorted({key for kind in ACTIONS.values() for key in kind.model_fields}))


@given(st.sampled_from(EVERY_ACTION), st.dictionaries(KEYS, JSON, max_size=2), st.integers(0, 40))
def test_a_damaged_reply_is_an_action_or_a_reason(action, damage, cut):
    whole = json.dumps(action | damage)
    try:
        parsed = MENU.parse(whole[: len(whole) - cut], "s8f3k")[1]
    except PointwrightError as error:
        assert "\n" not in str(error)
    else:
        assert (cut, parse_action(as_json(parsed))) == (0, parsed)


def test_the_schema_constrains_a_real_decoder(tiny_smol):
    small = Menu(["click", "scroll"], refs=True, points=False, descriptions=False).schema(["e8"])
    grounder, chat = (
        Grounder.load(tiny_smol),
        Prompter("hybrid", MENU, False, 500).chat(Situation("Go", page(1, 3), ActionLog().recall())),
    )
    assert grounder.chat(chat, Sampling(4, json_schema=MENU.schema(["e8"]))).text.startswith('{"reason": "')
    small["properties"]["reason"]["maxLength"] = 3
    small["$defs"]["expect"] = {"const": {"text": "a"}}
    small["properties"]["step"]["anyOf"] = small["properties"]["step"]["anyOf"][:1]
    assert MENU.parse(grounder.chat(chat, Sampling(200, json_schema=small)).text, "s8f3k")[1].ref == REF["ref"]


@pytest.mark.parametrize(("kind", "screenshots"), [("log", 1), ("summary", 4), ("skip-frame", 4)])
def test_the_prompt_stays_bounded_over_200_steps(kind, screenshots):
    summaries = []
    memory = make_memory(kind, lambda lines: summaries.append(lines) or "So far, so good. " * 500)
    prompter, lengths = Prompter("hybrid", MENU, False, 16_000), []
    for number in range(1, 201):
        seen = page(number, 3000 if number % 50 == 0 else 20)
        outcome = Outcome("OK", "delivered", "app", "long " * 400, writes=["POST /orders"] * (number == 7))
        memory.add(Step(number=number, action={"action": "type", "text": "x" * 9000}, outcome=outcome), seen)
        chat = prompter.chat(Situation("Go", seen, memory.recall()))
        lengths.append(length(chat))
        assert len(images_of(chat)) <= screenshots
    assert len(images_of(chat)) == screenshots
    assert max(lengths) < 16_000 + 4500
    assert len(summaries) == 40 * (kind == "summary")
    assert "e2999" in prompter.refs  # What is in view comes first.
    assert kind == "summary" or memory.recall().writes[0].startswith("7. type")
    assert kind != "skip-frame" or memory.recall().screenshots[0][0] < 196


def test_the_prompt_shrinks_to_a_short_context():
    class Short:
        def chat(self, chat, sampling):
            if length(chat) > 5000:
                raise PointwrightError("The prompt and reply need 9000 tokens, and the limit is 2384.")
            return Reply('{"action": "wait"}', [], 0, False)

    decider = Decider(Short(), Prompter("hybrid", MENU, False, 16_000), str)
    assert decider.next_action(Situation("Go", page(1), ActionLog().recall()))[1].action == "wait"


@given(st.text(st.characters(codec="utf-8", categories=["L", "P", "S"]), min_size=14), st.text())
def test_a_secret_is_hidden_wherever_it_stands(secret, around):
    secrets = Secrets({"A": Secret(secret, "o")})
    hidden = secrets.hide({"list": [around + secret + around]})["list"][0]
    assert secret not in hidden
    assert secrets.hide(hidden) == hidden
    assert secrets.fill("{{secret:A}}", "o") == secret
