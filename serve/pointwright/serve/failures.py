"""Every failure as `{"error": {"message": ...}}`, and how OpenAPI describes them."""

import re
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ConfigDict, Field
from starlette.exceptions import HTTPException

from pointwright.errors import Cancelled, EngineError, PointwrightError
from pointwright.http_guards import Refusal
from pointwright.serve.metrics import HUNG_UP

_ENCODED = re.compile(r"[\w+/=-]{200,}|(?<=base64,)[\w+/=]+")  # An engine's complaint may quote the request.
_UNION_BRANCH = re.compile(r".*\[.*|(constrained-)?str")  # Pydantic puts these among the names of fields.
_MEANINGS = {
    400: "The content cannot be used, such as a damaged image or a prompt that is too long; or the Host is foreign.",
    401: "The API key is missing or wrong.",
    403: "The Origin header names another site.",
    408: "The body stopped arriving.",
    413: "The body is too large.",
    422: "The body is not JSON of this schema.",
    429: "The queue is full.",
    503: "The engine has stopped.",
}


class Strict(BaseModel):
    """Part of a request. It takes what its schema says and converts nothing."""

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class Problem(BaseModel):
    message: str = Field(description="The cause and the remedy.")
    code: int = Field(description="The HTTP status.")


class Failure(BaseModel):
    error: Problem


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    retry = {"Retry-After": {"description": "Seconds to wait.", "required": True, "schema": {"type": "integer"}}}
    return {
        status: {"model": Failure, "description": _MEANINGS[status]} | ({"headers": retry} if status == 429 else {})
        for status in statuses
    }


def answer_failures(app: FastAPI) -> None:
    async def respond(_: Request, error: Exception) -> Response:
        refusal = as_refusal(error)
        return Response(refusal.body, refusal.status, refusal.headers, "application/json")

    for kind in (PointwrightError, Cancelled, RequestValidationError, HTTPException, Exception):
        app.add_exception_handler(kind, respond)


def as_refusal(error: BaseException) -> Refusal:
    match error:
        case Refusal():
            return error
        case Cancelled():
            return Refusal(HUNG_UP, "The client hung up.")
        case PointwrightError():
            return Refusal(503 if isinstance(error, EngineError) else 400, _ENCODED.sub("...", str(error)))
        case RequestValidationError():
            return Refusal(422, _describe(error.errors()))
        case HTTPException():
            return Refusal(error.status_code, f"{error.detail}. See /docs for the routes.", error.headers)
    return Refusal(500, "The server failed. Its log has the cause.")


def _describe(problems: Sequence[Mapping[str, Any]]) -> str:
    """Names the field and never its value, which may be a screenshot."""
    problem = max(problems, key=lambda each: len(each["loc"]))  # Of a union's branches, the one that got furthest.
    *parents, last = problem["loc"]
    if problem["type"] == "json_invalid":
        return f"The body is not valid JSON, at character {last}. Check its quotes and commas."
    if not parents:
        return "The body is not a JSON object. Send one, with the header `Content-Type: application/json`."
    steps = (f"{step!s:.40}" for step in problem["loc"][1:] if not _UNION_BRANCH.fullmatch(f"{step!s:.200}"))
    name = ".".join(step for step, _ in groupby(steps))  # A part's type repeats the name of its content.
    match problem["type"]:
        case "missing":
            return f"`{name}` is missing. Add it."
        case "extra_forbidden" | "none_required":
            return f"`{name}` is not supported. Remove it."
        case "union_tag_invalid":
            return f"`{name}.type` is not supported. Use one of {problem['ctx']['expected_tags']}."
    return f"`{name}` is not accepted. {problem['msg']}."
