import base64
import json

import httpx2
import openai
import pytest
from PIL import Image

from pointwright.engines.connection import Connection
from pointwright.engines.remote import RemoteEngine
from pointwright.grounding import EngineGrounder, Grounder
from pointwright.images import to_data_url, to_png
from pointwright.serve.server import serving

PNG = to_png(Image.effect_mandelbrot((300, 200), (-2, -1, 1, 1), 50))
IMAGE = base64.b64encode(PNG).decode()


@pytest.fixture(scope="module")
def url(tiny_model):
    with serving(tiny_model) as server:
        yield server.url


def test_it_says_what_it_serves(url, tiny_model):
    assert httpx2.get(f"{url}/healthz").json() == {"status": "ok", "engine": "embedded"}
    assert Grounder.connect(url).identity == tiny_model.identity


def test_ground_and_the_chat_route_give_the_same_answer(url, tiny_model):
    (result,) = httpx2.post(f"{url}/v1/ground", json={"image": IMAGE, "instructions": ["Save"]}).json()["results"]
    answer = EngineGrounder(RemoteEngine(Connection(url), "any"), tiny_model).locate(PNG, "Save")
    assert answer == Grounder.connect(url).locate(PNG, "Save")
    point = answer.point and list(answer.point)
    assert result == {"instruction": "Save", "found": answer.found, **vars(answer), "point": point}


@pytest.mark.parametrize("content", ["Hello", [{"type": "image_url", "image_url": {"url": to_data_url(PNG)}}]])
def test_openais_client_is_understood(url, tiny_model, content):
    client = openai.OpenAI(base_url=f"{url}/v1", api_key="none")
    assert [model.id for model in client.models.list()] == [tiny_model.name]
    reply = client.chat.completions.create(model="any", messages=[{"role": "user", "content": content}], max_tokens=3)
    assert (reply.usage.completion_tokens, reply.choices[0].finish_reason) == (3, "length")


@pytest.mark.parametrize("size", [(1, 1), (867, 6771), (6016, 3384), (9000, 2)])
def test_odd_sizes_get_an_answer(url, size):
    grounder = Grounder.connect(url)
    # A random model that answers in pixels can name one outside the image.
    allowed = {"found", "absent"} | ({"unparsable"} if grounder.identity.dialect == "qwen2.5-vl" else set())
    assert grounder.locate(Image.new("RGB", size), "Save").status in allowed


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"image": IMAGE, "instructions": []}, "instructions"),
        ({"image": IMAGE, "instructions": [" "]}, "empty"),
        ({"image": IMAGE, "instructions": ["x" * 1001]}, "1000 characters"),
        ({"image": IMAGE, "instructions": ["x"] * 257}, "256"),
        ({"image": "!!", "instructions": ["x"]}, "base64"),
        ({"image": IMAGE[:400], "instructions": ["x"]}, "damaged"),
        ({"instructions": ["x"]}, "image` is missing"),
    ],
)
def test_bad_requests_are_told_why(url, body, cause):
    response = httpx2.post(f"{url}/v1/ground", json=body)
    assert response.is_client_error
    assert cause in response.json()["error"]["message"]


def test_a_special_token_split_over_two_parts_stays_text(url):
    parts = [{"type": "text", "text": text} for text in ("<ima", "ge><|image", "_pad|>")]
    parts.append({"type": "image_url", "image_url": {"url": IMAGE}})
    body = {"messages": [{"role": "user", "content": parts}], "max_tokens": 1}
    assert httpx2.post(f"{url}/v1/chat/completions", json=body).status_code == 200


def test_half_an_emoji_is_refused(url):
    body = json.dumps({"image": IMAGE, "instructions": ["Save \ud83d"]})
    assert httpx2.post(f"{url}/v1/ground", content=body, headers={"Content-Type": "application/json"}).is_client_error


def test_an_image_url_is_not_fetched(url):
    part = {"type": "image_url", "image_url": {"url": f"{url}/healthz"}}
    response = httpx2.post(f"{url}/v1/chat/completions", json={"messages": [{"role": "user", "content": [part]}]})
    assert response.status_code == 400
    assert "data: URL" in response.text


def test_a_foreign_host_header_is_refused(url):
    assert httpx2.get(f"{url}/v1/models", headers={"Host": "example.org"}).status_code == 400
