"""The HTTP routes in front of an engine."""

from typing import Annotated, Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.middleware.trustedhost import TrustedHostMiddleware

from pointwright.config import Settings, describe_problem
from pointwright.engines import Engine
from pointwright.errors import EngineError, PointwrightError
from pointwright.examples import Status, Zoom
from pointwright.grounding import MAX_INSTRUCTIONS, EngineGrounder
from pointwright.images import from_base64
from pointwright.models import Model
from pointwright.serve.chat_api import ChatRequest, write_completion

MAX_BODY_BYTES = 128 * 2**20


class GroundRequest(Settings):
    image: str = Field(description="The image file as base64, or as a data: URL.")
    instructions: list[Annotated[str, Field(min_length=1)]] = Field(min_length=1, max_length=MAX_INSTRUCTIONS)
    zoom: bool | None = None


class GroundResult(BaseModel):
    instruction: str
    found: bool
    status: Status
    point: tuple[int, int] | None = Field(description="Pixels of the upright image.")
    confidence: float | None = Field(description="From 0 to 1. It ranks answers, and is not calibrated.")
    zoom: Zoom | None


class GroundResponse(BaseModel):
    results: list[GroundResult]
    weights_sha256: str


def create_gateway(engine: Engine, model: Model, engine_name: str) -> FastAPI:
    # FastAPI's own docs pages load scripts from other hosts.
    app = FastAPI(title="Pointwright", docs_url=None, redoc_url=None)
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=MAX_BODY_BYTES)
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])
    grounder = EngineGrounder.of(engine, model)

    @app.exception_handler(PointwrightError)
    async def refuse(_: Request, error: PointwrightError) -> JSONResponse:
        return _error(503 if isinstance(error, EngineError) else 400, str(error))

    @app.exception_handler(RequestValidationError)
    async def refuse_shape(_: Request, error: RequestValidationError) -> JSONResponse:
        return _error(422, f"Bad request: {describe_problem(error.errors()[-1])}.")

    @app.get("/healthz")
    async def health() -> dict[str, str]:
        engine.check()
        return {"status": "ok", "engine": engine_name}

    @app.get("/v1/models")
    async def models() -> dict[str, Any]:
        card = {"id": model.name, "object": "model", "created": 0, "owned_by": "pointwright"}
        return {"object": "list", "data": [card | {"pointwright": model.identity.model_dump()}]}

    @app.post("/v1/ground")
    def ground(request: GroundRequest) -> GroundResponse:
        answers = grounder.locate_all(from_base64(request.image), request.instructions, zoom=request.zoom)
        results = [
            GroundResult(instruction=instruction, found=answer.found, **vars(answer))
            for instruction, answer in zip(request.instructions, answers, strict=True)
        ]
        return GroundResponse(results=results, weights_sha256=model.weights_sha256)

    @app.post("/v1/chat/completions")
    def chat(request: ChatRequest) -> dict[str, Any]:
        (reply,) = engine.complete([request.chat(model.dialect)], request.sampling())
        return write_completion(reply, model.name, logprobs=request.logprobs)

    return app


def _error(status: int, message: str) -> JSONResponse:
    return JSONResponse({"error": {"message": message.encode(errors="replace").decode(), "code": status}}, status)
