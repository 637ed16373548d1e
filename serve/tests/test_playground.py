"""The pages, in Chromium, on a server that needs a key."""

import asyncio
import base64
import io
from dataclasses import replace

import httpx2
import pytest
from PIL import Image
from playwright.async_api import expect

from pointwright.agent.chromium import open_chromium
from pointwright.http_guards import Access
from pointwright.images import load_image, to_png
from pointwright.ports import claim_port
from pointwright.serve.gateway import create_gateway
from pointwright.serve.server import listening

INSTRUCTIONS = ["Save", "<img src=x> Open", "Close"]
HAND_OVER = """([type, encoded]) => {
  const data = new DataTransfer();
  data.items.add(new File([Uint8Array.fromBase64(encoded)], "shot.png", { type: "image/png" }));
  const options = { clipboardData: data, dataTransfer: data, bubbles: true, cancelable: true };
  document.body.dispatchEvent(new (type === "paste" ? ClipboardEvent : DragEvent)(type, options));
}"""
expect.set_options(timeout=60_000)


class Clicking:
    """Left to itself, a random model may refuse everything."""

    def __init__(self, engine):
        self.engine, self.check = engine, engine.check

    def complete(self, chats, sampling, caller):
        return self.engine.complete(chats, replace(sampling, regex="[0-9]{2} [0-9]{2}"), caller)


@pytest.fixture(scope="module")
def url(server, one_tile_model):
    app = create_gateway(Clicking(server.engine), one_tile_model, "embedded", Access("sesame"))
    with listening(app, claim_port()) as url:
        yield url


def test_the_key_covers_every_route_but_health(url):
    for path in ("/", "/docs", "/openapi.json", "/metrics", "/v1/models", "/v1/ground", "/assets/docs.js", "/nothing"):
        assert httpx2.get(url + path).status_code == 401
    assert httpx2.get(f"{url}/healthz").status_code == 200
    assert httpx2.get(f"{url}/healthz", headers={"Host": "example.org"}).status_code == 400
    assert httpx2.get(url, auth=("", "sesame"), headers={"Origin": "https://example.org"}).status_code == 403


def turned_jpeg():
    """Upright it is 300x400, and red at the top right."""
    stored, exif, file = Image.new("RGB", (400, 300), "white"), Image.Exif(), io.BytesIO()
    stored.paste("red", (0, 0, 200, 150))
    exif[0x0112] = 6
    stored.save(file, "JPEG", exif=exif)
    return file.getvalue()


async def locate(page):
    async with page.expect_response("**/v1/ground") as response:
        await page.get_by_role("button", name="Locate").click()
    return await (await response.value).json()


async def shown_at(page, selector):
    """The corners of an element, in pixels of the 300x400 screenshot."""
    box, whole = [await page.locator(each).bounding_box() for each in (selector, "#screenshot")]
    x, y, scale = box["x"] - whole["x"], box["y"] - whole["y"], 300 / whole["width"]
    return [value * scale for value in (x, y, x + box["width"], y + box["height"])]


async def use_the_playground(page):
    await page.get_by_role("button", name="Locate").click()
    await expect(page.get_by_role("alert")).to_contain_text("no screenshot")
    await page.set_input_files("#file", {"name": "notes.png", "mimeType": "image/png", "buffer": b"words"})
    await expect(page.get_by_role("alert")).to_contain_text("not an image")
    for width, gesture in enumerate(("paste", "drop"), 64):
        await page.evaluate(HAND_OVER, [gesture, base64.b64encode(to_png(Image.new("L", (width, 48)))).decode()])
        await expect(page.locator("#about")).to_have_text(f"{width} × 48 pixels")

    await page.set_input_files("#file", {"name": "photo.jpg", "mimeType": "image/jpeg", "buffer": turned_jpeg()})
    await expect(page.locator("#about")).to_have_text("300 × 400 pixels")
    shown = load_image(await page.locator("#screenshot").screenshot()).resize((2, 2), Image.Resampling.BOX)
    assert [shown.getpixel((x, y))[1] < 128 for y in (0, 1) for x in (0, 1)] == [False, True, False, False]

    await page.get_by_label("What to point at").fill("\n\n".join(INSTRUCTIONS))
    await page.get_by_label("Zoom").select_option("always")
    results = (await locate(page))["results"]
    await expect(page.locator("li .instruction")).to_have_text(INSTRUCTIONS)
    await expect(page.locator("li .confidence")).to_contain_text(["not calibrated"] * 3)
    for number, result in enumerate(results, 1):
        card = page.locator("li").nth(number - 1)
        await expect(card.locator("canvas")).to_be_visible()
        await card.hover()
        x0, y0, x1, y1 = await shown_at(page, f"[data-number='{number}']")
        assert [(x0 + x1) / 2, (y0 + y1) / 2] == pytest.approx(result["point"], abs=1)
        assert await shown_at(page, ".region.chosen") == pytest.approx(result["zoom"]["region"], abs=1)

    refusal = results[0] | {"found": False, "status": "absent", "point": None, "zoom": None, "confidence": 0.9}
    await page.route(
        "**/v1/ground", lambda route: route.fulfill(json={"results": [refusal], "calibrated": True}), times=1
    )
    await locate(page)
    await expect(page.locator("li")).to_contain_text(["Not on the screen Confidence 90%"])
    await expect(page.locator(".point")).to_have_count(0)

    await page.get_by_label("What to point at").fill("x" * 1001)
    await locate(page)
    await expect(page.get_by_role("alert")).to_contain_text("1000 characters")


def test_both_pages_work_with_this_server_alone(url):
    async def visit():
        async with open_chromium() as browser:
            page = await browser.new_page(http_credentials={"username": "me", "password": "sesame"})
            page.on("request", lambda request: requested.append(request.url))
            page.on("pageerror", complaints.append)
            page.on("console", lambda line: "Content Security Policy" in line.text and complaints.append(line.text))
            await page.goto(url)
            await use_the_playground(page)
            await page.get_by_role("link", name="API docs").click()
            await expect(page.locator("#docs")).to_contain_text("/v1/chat/completions")

    requested, complaints = [], []
    asyncio.run(visit())
    assert complaints == []
    assert all(each.startswith((f"{url}/", "data:")) for each in requested)
