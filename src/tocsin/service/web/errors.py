"""Every failure as `{"error": "..."}`, with a status that says whose fault it was."""

import json
from collections.abc import Mapping
from http import HTTPStatus

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse

from tocsin.records import wording
from tocsin.records.errors import TocsinError

_PROBLEMS_SHOWN, _NAME_SHOWN = 3, 60


class AsciiJson(JSONResponse):
    """Scanned text may hold a terminal's codes, or half of a character, which UTF-8 cannot."""

    def render(self, content: object) -> bytes:
        return json.dumps(content, allow_nan=False).encode()


class Problem(BaseModel):
    """What failed, and what to do next."""

    error: str


def refusal(status: int, why: str, headers: Mapping[str, str] | None = None) -> JSONResponse:
    return AsciiJson({"error": why}, status, headers)


def busy(why: str) -> HTTPException:
    return HTTPException(HTTPStatus.TOO_MANY_REQUESTS, why, {"Retry-After": "1"})


def answer_errors(app: FastAPI, statuses: Mapping[type[TocsinError], int]) -> None:
    """`statuses` has those of Tocsin's errors that are not plainly a bad request."""

    @app.exception_handler(HTTPException)
    async def refused(_: Request, error: HTTPException) -> JSONResponse:
        return refusal(error.status_code, error.detail, error.headers)

    @app.exception_handler(TocsinError)
    async def failed(_: Request, error: TocsinError) -> JSONResponse:
        known = (status for kind, status in statuses.items() if isinstance(error, kind))
        return refusal(next(known, HTTPStatus.UNPROCESSABLE_ENTITY), str(error))

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> JSONResponse:
        problems = map(_worded, error.errors()[:_PROBLEMS_SHOWN])
        return refusal(HTTPStatus.UNPROCESSABLE_ENTITY, "; ".join(problems))


def _worded(problem: Mapping[str, object]) -> str:
    place = problem["loc"]
    assert isinstance(place, tuple | list)
    if problem["type"] == "json_invalid":
        return "the body is not valid JSON"
    if len(place) == 1:
        return "the body must be a JSON object, sent as Content-Type: application/json"
    return f"{wording.shortened('.'.join(map(str, place[1:])), _NAME_SHOWN)}: {problem['msg']}"
