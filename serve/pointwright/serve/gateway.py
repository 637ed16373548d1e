"""The HTTP routes in front of an engine. A request passes the guard, the intake, an inspection and the queue."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from threading import Event
from typing import Any, Literal

from fastapi import Depends, FastAPI, Request, Response
from fastapi.security import HTTPBearer
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from pydantic import BaseModel

from pointwright.chat import Caller, Hear, Reply
from pointwright.engines import Engine
from pointwright.errors import EngineError
from pointwright.grounding import EngineGrounder
from pointwright.http_guards import Access, Guard
from pointwright.models import Identity, Model
from pointwright.serve.chat_api import ChatRequest
from pointwright.serve.completions import Completion, CompletionWriter
from pointwright.serve.failures import answer_failures, documented
from pointwright.serve.ground_api import GroundRequest, GroundResponse, GroundResult
from pointwright.serve.inspection import PromptRoom
from pointwright.serve.intake import Intake
from pointwright.serve.limits import Limits
from pointwright.serve.metrics import CountRequests, Metrics, TimedEngine
from pointwright.serve.pages import add_pages
from pointwright.serve.stops import reply_until
from pointwright.serve.work_queue import WorkQueue

_OF_WORK = (408, 413, 422, 429, 503)  # How a request for the engine can fail.
_INSPECTORS = 4  # Threads. One may have to decode an image to see whether it is whole.


class Health(BaseModel):
    status: Literal["ok"]
    engine: str


class ModelCard(BaseModel):
    id: str
    object: Literal["model"] = "model"
    created: int = 0
    owned_by: str = "pointwright"
    pointwright: Identity


class ModelList(BaseModel):
    object: Literal["list"] = "list"
    data: list[ModelCard]


def create_gateway(
    engine: Engine, model: Model, engine_name: str, access: Access | None = None, limits: Limits | None = None
) -> FastAPI:
    access, limits, metrics = access or Access(), limits or Limits(), Metrics()
    engine, queue, room = TimedEngine(engine, metrics), WorkQueue(limits, metrics), PromptRoom(model)
    grounder, inspectors = EngineGrounder.of(engine, model), ThreadPoolExecutor(_INSPECTORS, "inspector")
    # FastAPI's own docs pages load scripts from other hosts.
    app = FastAPI(
        title="Pointwright",
        version=version("pointwright"),
        description="Turns a screenshot and a phrase into a pixel.",
        docs_url=None,
        redoc_url=None,
        responses=documented(400, 403),
        generate_unique_id_function=lambda route: route.name,
    )

    def route(*failures: int, also: str | None = None) -> dict[str, Any]:
        """A route's part of the schema. The guard checks the key; the dependency only describes it."""
        success: dict[int | str, Any] = {200: {"content": {also: {}}}} if also else {}
        key = [Depends(HTTPBearer(auto_error=False))] if access.api_key else []
        return {"responses": success | documented(*failures, *([401] if key else [])), "dependencies": key}

    async def inspected[Result](inspect: Callable[[], Result]) -> Result:
        return await asyncio.get_running_loop().run_in_executor(inspectors, inspect)

    @app.post("/v1/ground", **route(*_OF_WORK))
    async def ground(request: GroundRequest, connection: Request) -> GroundResponse:
        """Find where each instruction points on a screenshot."""
        upload = await inspected(lambda: request.inspect(room, model.dialect))
        answers = await queue.run(
            lambda gone: grounder.locate_all(upload.file, request.instructions, zoom=request.zoom, caller=Caller(gone)),
            upload.size.area,
            connection.receive,
        )
        results = []
        for instruction, answer in zip(request.instructions, answers, strict=True):
            metrics.answers.labels(answer.status, "true" if answer.zoom else "false").inc()
            results.append(GroundResult(instruction=instruction, found=answer.found, **vars(answer)))
        return GroundResponse(results=results, calibrated=grounder.calibrated, weights_sha256=model.weights_sha256)

    @app.post("/v1/chat/completions", response_model=Completion, **route(*_OF_WORK, also="text/event-stream"))
    async def chat(request: ChatRequest, connection: Request) -> Completion | Response:
        """OpenAI's chat API. With `stream`, the reply is server-sent events that end with `[DONE]`."""
        uploads = await inspected(lambda: request.inspect(room))

        async def ask(hear: Hear | None) -> Reply:
            def work(gone: Event) -> Reply:
                prompt, caller = request.chat(model.dialect, uploads), Caller(gone, hear)
                return reply_until(
                    request.stops, engine, prompt, request.sampling(), caller, count_prompt=request.wants_usage
                )

            return await queue.run(work, max((upload.size.area for upload in uploads), default=0), connection.receive)

        writer = CompletionWriter(request, model.name)
        return await writer.stream(ask) if request.stream else writer.whole(await ask(None))

    @app.get("/v1/models", **route())
    async def models() -> ModelList:
        """The one model that answers here."""
        return ModelList(data=[ModelCard(id=model.name, pointwright=model.identity)])

    @app.get("/healthz", responses=documented(503))
    def health() -> Health:
        """Whether the engine can answer. It needs no key."""
        try:
            engine.check()
        except EngineError:
            if access.api_key:  # Anyone may ask, and the cause names files.
                raise EngineError("The engine has stopped. The server's output gives the cause.") from None
            raise
        return Health(status="ok", engine=engine_name)

    @app.get("/metrics", response_class=Response, **route(also="text/plain"))
    async def prometheus() -> Response:
        """Counts and times, for Prometheus."""
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    add_pages(app)
    answer_failures(app)
    app.add_middleware(Intake, limits=limits)
    app.add_middleware(Guard, access=access, keyless_paths={"/healthz"})
    app.add_middleware(CountRequests, metrics=metrics, routes=set(app.openapi()["paths"]))
    return app
