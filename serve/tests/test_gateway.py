"""The routes, over a real server and a real tiny model."""

import base64
import io
import json
import re

import httpx2
import openai
import pytest
from PIL import Image

from pointwright.chat import MAX_IMAGES
from pointwright.engines.connection import Connection
from pointwright.engines.remote import RemoteEngine
from pointwright.grounding import EngineGrounder, Grounder
from pointwright.images import to_data_url, to_png
from pointwright.serve.server import serving

PICTURE = Image.effect_mandelbrot((300, 200), (-2, -1, 1, 1), 50)
PNG = to_png(PICTURE)
IMAGE = base64.b64encode(PNG).decode()
PART = {"type": "image_url", "image_url": {"url": to_data_url(PNG)}}
WORDS = "[0-9]{4} and [0-9]{40}"
HELLO = {"model": "any", "messages": [{"role": "user", "content": "Hello"}], "max_tokens": 8}


def saved(image, format):
    buffer = io.BytesIO()
    image.save(buffer, format)
    return buffer.getvalue()


@pytest.fixture(scope="module")
def client(gateway):
    return openai.OpenAI(base_url=f"{gateway.base_url}/v1", api_key="none", max_retries=0)


def test_every_family_gives_one_answer_by_ground_and_by_chat(tiny_model):
    with serving(tiny_model) as server:
        served = Grounder.connect(server.url)
        assert served.identity == tiny_model.identity
        by_chat = EngineGrounder.of(RemoteEngine(Connection(server.url), "any"), tiny_model)
        assert by_chat.locate(PNG, "Save", zoom=False) == served.locate(PNG, "Save", zoom=False)
        # A random model that answers in pixels can name one outside the image.
        allowed = {"found", "absent"} | ({"unparsable"} if tiny_model.dialect.name == "qwen2.5-vl" else set())
        for size in [(1, 1), (867, 6771), (6016, 3384), (9000, 2)]:
            assert served.locate(Image.new("L", size), "Save").status in allowed
        split_token = [{"type": "text", "text": text} for text in ("<ima", "ge><|image", "_pad|>")]
        body = {"messages": [{"role": "user", "content": [*split_token, PART]}], "max_tokens": 1}
        assert httpx2.post(f"{server.url}/v1/chat/completions", json=body).status_code == 200


def test_ground_zooms_as_asked_and_says_that_it_is_not_calibrated(gateway):
    assert gateway.get("/healthz").json() == {"status": "ok", "engine": "embedded"}
    body = {"image": IMAGE, "instructions": ["Save", "Open", "Close"]}
    plain, zoomed = (gateway.post("/v1/ground", json=body | {"zoom": zoom}).json() for zoom in (False, True))
    assert plain["calibrated"] is False
    assert any(result["found"] for result in plain["results"])
    for once, twice in zip(plain["results"], zoomed["results"], strict=True):
        assert once["zoom"] is None
        assert (twice["zoom"] and twice["zoom"]["first"]) == once["point"]


@pytest.mark.parametrize(
    ("format", "mode"), [("PNG", "P"), ("PNG", "LA"), ("PNG", "I;16"), ("JPEG", "CMYK"), ("WEBP", "RGBA"), ("BMP", "1")]
)
def test_any_colour_mode_works_and_a_cut_off_file_does_not(gateway, format, mode):
    file = saved(PICTURE.convert(mode), format)
    whole, cut = (
        gateway.post("/v1/ground", json={"image": to_data_url(each), "instructions": ["x"], "zoom": False})
        for each in (file, file[: len(file) * 9 // 10])
    )
    assert (whole.status_code, cut.status_code) == (200, 400)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"image": IMAGE, "instructions": []}, "`instructions`"),
        ({"image": IMAGE, "instructions": [" "]}, "empty"),
        ({"image": IMAGE, "instructions": ["x" * 1001]}, "1000 characters"),
        ({"image": IMAGE, "instructions": ["x"] * 257}, "256"),
        ({"image": IMAGE, "instructions": ["Save \ud83d"]}, "`instructions.0`"),
        ({"image": IMAGE, "instructions": ["x"], "zoom": "yes"}, "`zoom`"),
        ({"image": IMAGE, "instructions": IMAGE}, "list"),
        ({"image": [IMAGE], "instructions": ["x"]}, "`image`"),
        ({"image": "!!", "instructions": ["x"]}, "base64"),
        ({"image": IMAGE[:400], "instructions": ["x"]}, "damaged"),
        ({"instructions": ["x"]}, "`image` is missing"),
        ([IMAGE], "JSON object"),
    ],
)
def test_bad_requests_are_told_why_without_an_echo(gateway, body, cause):
    response = gateway.post("/v1/ground", content=json.dumps(body), headers={"Content-Type": "application/json"})
    assert response.is_client_error
    assert cause in response.json()["error"]["message"]
    assert IMAGE[:16] not in response.text


def test_other_errors_have_the_same_shape(gateway):
    as_json = {"Content-Type": "application/json"}
    for status, response in [
        (404, gateway.get("/v1/nothing")),
        (404, gateway.get("/assets/nothing.js")),
        (405, gateway.get("/v1/ground")),
        (422, gateway.post("/v1/ground", content="{", headers=as_json)),
        (422, gateway.post("/v1/ground", data={"image": IMAGE})),
        (422, gateway.post("/v1/ground", content="[" * 20_000, headers=as_json)),
        (413, gateway.post("/v1/ground", json=[[]] * 20_000)),
    ]:
        assert response.status_code == response.json()["error"]["code"] == status


def test_openais_client_may_pass_the_usual_parameters(client):
    assert len(client.models.list().data) == 1
    plain = client.chat.completions.create(**HELLO)
    assert (plain.usage.completion_tokens, plain.choices[0].finish_reason) == (8, "length")
    usual = {"top_p": 1, "seed": 3, "user": "me", "n": 1, "frequency_penalty": 0, "presence_penalty": 0.0, "stop": None}
    nulls = {"temperature": None, "tools": None, "stream": None, "reasoning_effort": None}
    assert client.chat.completions.create(**HELLO, **usual, **nulls, response_format={"type": "text"}).choices == (
        plain.choices
    )
    history = [
        {"role": "developer", "content": "Be brief."},
        {"role": "user", "content": [PART, PART, {"type": "text", "text": "Which?"}]},
        plain.choices[0].message.model_dump(),
        {"role": "user", "content": [PART]},
    ]
    assert client.chat.completions.create(**HELLO | {"messages": history}).usage.prompt_tokens > 3 * 64


def test_a_seed_repeats_a_sampled_reply(client):
    first, again, other = (client.chat.completions.create(**HELLO, temperature=2, seed=seed) for seed in (1, 1, 2))
    assert first.choices == again.choices != other.choices


def test_a_response_format_shapes_the_reply(client):
    shape = {"properties": {"ok": {"type": "boolean"}}, "required": ["ok"], "additionalProperties": False}
    asked = {"type": "json_schema", "json_schema": {"name": "verdict", "schema": shape | {"type": "object"}}}
    reply = client.chat.completions.create(**HELLO | {"max_tokens": 100}, response_format=asked)
    assert json.loads(reply.choices[0].message.content) in ({"ok": True}, {"ok": False})
    reply = client.chat.completions.create(**HELLO, response_format={"type": "json_object"})
    assert reply.choices[0].message.content.startswith("{")


@pytest.mark.parametrize(("stop", "text"), [(None, WORDS), ("and", "[0-9]{4} "), (["d ", " and!"], "[0-9]{4} an")])
def test_a_stream_adds_up_to_the_plain_reply(client, stop, text):
    request = HELLO | {"max_tokens": 60, "stop": stop, "extra_body": {"structured_outputs": {"regex": WORDS}}}
    plain = client.chat.completions.create(**request, logprobs=True)
    assert re.fullmatch(text, plain.choices[0].message.content)
    *chunks, last = client.chat.completions.create(
        **request, logprobs=True, stream=True, stream_options={"include_usage": True}
    )
    choices = [chunk.choices[0] for chunk in chunks]
    assert len(choices) > 3
    assert "".join(choice.delta.content or "" for choice in choices) == plain.choices[0].message.content
    assert [token for choice in choices for token in choice.logprobs.content] == plain.choices[0].logprobs.content
    assert (choices[0].delta.role, choices[-1].finish_reason) == ("assistant", "stop")
    assert (last.choices, last.usage) == ([], plain.usage)
    assert plain.usage.prompt_tokens == client.chat.completions.create(**HELLO).usage.prompt_tokens


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"n": 2}, "`n`"),
        ({"frequency_penalty": 0.5}, "`frequency_penalty`"),
        ({"tools": [{"type": "function"}]}, "`tools`"),
        ({"audio": {"voice": "alloy"}}, "`audio` is not supported"),
        ({"stop": [""]}, "`stop.0`"),
        ({"response_format": {"type": "yaml"}}, "`response_format.type`"),
        ({"response_format": {"type": "json_schema", "json_schema": {"schema": {"type": "?"}}}}, "JSON schema"),
        ({"structured_outputs": {"regex": "("}}, "regular expression"),
        ({"messages": [{"role": "tool", "content": "x"}]}, "`messages.0.role`"),
        ({"messages": [{"role": "user", "content": [{"type": "file"}]}]}, "`messages.0.content.0.type`"),
        ({"messages": [{"role": "user", "content": [PART] * (MAX_IMAGES + 1)}]}, f"{MAX_IMAGES} images"),
        ({"messages": [{"role": "user", "content": [PART] * MAX_IMAGES}], "max_tokens": 1800}, "for images"),
        ({"messages": [{"role": "user", "content": "word " * 5000}]}, "for text"),
        ({"max_tokens": 2113}, "lower max_tokens"),  # Only the engine sees that this is too many.
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name_before_a_stream_starts(client, change, cause):
    with pytest.raises(openai.APIStatusError, match=re.escape(cause)) as refusal:
        client.chat.completions.create(**HELLO, stream=True, extra_body=change)
    assert refusal.value.status_code in (400, 422)


def test_no_url_is_fetched(gateway, site):
    part = {"type": "image_url", "image_url": {"url": f"{site.url}/shot.png"}}
    schema = {"type": "json_schema", "json_schema": {"schema": {"$ref": f"{site.url}/schema.json"}}}
    for path, body in [
        ("/v1/ground", {"image": f"{site.url}/shot.png", "instructions": ["x"]}),
        ("/v1/chat/completions", {"messages": [{"role": "user", "content": [part]}]}),
        ("/v1/chat/completions", HELLO | {"response_format": schema}),
    ]:
        assert gateway.post(path, json=body).status_code == 400
    assert site.log == []
