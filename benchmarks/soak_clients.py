"""One client of the soak test. It has a screenshot of its own, and knows what the idle server said about it."""

import asyncio
import json
import math
import random
import time
import uuid
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import httpx2
from PIL import Image

from pointwright.examples import Screen
from pointwright.images import load_image, to_data_url, to_png

_JSON = {"Content-Type": "application/json"}
_SAME_PLACE = 0.02  # Of the diagonal. On a GPU, the other rows of a batch move an answer a little.


@dataclass
class Log:
    statuses: Counter[str] = field(default_factory=Counter)
    seconds: defaultdict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    faults: list[str] = field(default_factory=list)
    answers: list[tuple["Client", Any]] = field(default_factory=list)  # To each client's usual question.


class Client:
    def __init__(self, number: int, screen: Screen, http: httpx2.AsyncClient, log: Log) -> None:
        self.number, self._http, self._log, self._dice = number, http, log, random.Random(number)
        self._picture = load_image(screen.image)
        large = number % 16 == 0
        picture = self._picture.resize((3840, 2160)) if large else self._picture
        self._diagonal = math.hypot(*picture.size)
        instructions = [target.instruction for target in screen.targets[:4]]
        self._usual: dict[str, Any] = {"image": to_data_url(to_png(picture)), "instructions": instructions}
        self._usual["zoom"] = None if large else False
        self.expected: Any = None

    async def learn(self) -> None:
        self.expected = (await self._http.post("/v1/ground", json=self._usual)).raise_for_status().json()["results"]

    def recognises(self, results: Any) -> bool:
        return len(results) == len(self.expected) and all(
            math.dist(ours["point"], theirs["point"]) <= _SAME_PLACE * self._diagonal
            if ours["point"] and theirs["point"]
            else ours["status"] == theirs["status"]
            for ours, theirs in zip(self.expected, results, strict=True)
        )

    async def run(self, until: float) -> None:
        weights = {self._ground: 4, self._ground_anew: 1, self._chat: 2, self._blunder: 3, self._hang_up: 1}
        while time.monotonic() < until:
            (action,) = self._dice.choices(list(weights), list(weights.values()))
            try:
                await action()
            except httpx2.TransportError as error:
                self._log.faults.append(f"Client {self.number} lost its connection: {error!r}")

    async def _post(self, kind: str, path: str, body: str, expected: range = range(200, 201)) -> str | None:
        started = time.monotonic()
        response = await self._http.post(path, content=body, headers=_JSON)
        self._log.statuses[f"{kind} {response.status_code}"] += 1
        if response.status_code == 429 and kind != "bad":
            await asyncio.sleep(int(response.headers["Retry-After"]))
        elif response.status_code in expected:
            self._log.seconds[kind].append(round(time.monotonic() - started, 3))
            return response.text
        else:
            self._log.faults.append(f"A {kind} request got {response.status_code}: {response.text:.200}")
        return None

    async def _ask(self, question: dict[str, Any]) -> Any:
        reply = await self._post("ground", "/v1/ground", json.dumps(question))
        results = reply and json.loads(reply)["results"]
        if results and [result["instruction"] for result in results] != question["instructions"]:
            self._log.faults.append(f"Client {self.number} got answers to other instructions.")
        return results

    async def _ground(self) -> None:
        if results := await self._ask(self._usual):
            self._log.answers.append((self, results))

    async def _ground_anew(self) -> None:
        await self._ask(self._unseen())

    def _unseen(self) -> dict[str, Any]:
        """A screenshot that no cache holds, so that caches keep turning over."""
        picture = self._picture.copy()
        picture.paste(Image.frombytes("RGB", (8, 8), self._dice.randbytes(8 * 8 * 3)))
        return self._usual | {"image": to_data_url(to_png(picture)), "zoom": False}

    async def _chat(self) -> None:
        """The grammar makes the model say a word that no other request has."""
        word, stream = uuid.uuid4().hex[:8], self._dice.random() < 0.5
        body = {"messages": [{"role": "user", "content": word}], "structured_outputs": {"regex": f"{word}[0-9]{{3}}"}}
        reply = await self._post("chat", "/v1/chat/completions", json.dumps(body | {"stream": stream}))
        if reply and not _said(reply, stream=stream).startswith(word):
            self._log.faults.append(f"Client {self.number} got a reply that is not its own: {reply:.200}")

    async def _blunder(self) -> None:
        image = self._usual["image"]
        changes: list[dict[str, Any]] = [
            {"instructions": []},
            {"instructions": ["x" * 5000]},
            {"instructions": ["x"] * 1000},
            {"image": "not base64!"},
            {"image": to_data_url(b"not an image")},
            {"image": image[: image.index(",") + 1 + len(image) // 8 * 4]},
            {"zoom": "maybe"},
        ]
        change = self._dice.choice([None, *changes])
        body = json.dumps(self._usual | change) if change else json.dumps(self._usual)[:-1]
        await self._post("bad", "/v1/ground", body, range(400, 429))

    async def _hang_up(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(self._dice.expovariate(0.5)):
                await self._ask(self._unseen())
                return
        self._log.statuses["hung up"] += 1


def _said(reply: str, *, stream: bool) -> str:
    if not stream:
        return str(json.loads(reply)["choices"][0]["message"]["content"])
    chunks = [json.loads(line.removeprefix("data: ")) for line in reply.splitlines() if line.startswith("data: {")]
    return "".join(choice["delta"].get("content", "") for chunk in chunks for choice in chunk.get("choices", []))
