"""The routes that score records."""

import asyncio
import json
from collections.abc import Callable
from datetime import UTC, datetime
from http import HTTPStatus
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from starlette.exceptions import HTTPException

from tocsin.records.reading import ReadOptions
from tocsin.service.web import limits
from tocsin.service.web.errors import busy
from tocsin.service.web.metrics import Metrics
from tocsin.service.web.scoring import Order, Scorers, Scores
from tocsin.service.web.warming import EXAMPLE_FLOW

ROWS, RAW = "/api/v1/score", "/api/v1/score/raw"

_ROWS_BODY = {
    "application/json": {
        "schema": {
            "type": "object",
            "required": ["records"],
            "properties": {"records": {"type": "array", "items": {"type": "object"}}},
        },
        "example": {"records": [EXAMPLE_FLOW]},
    }
}
_RAW_BODY = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}


class ScoreQuery(BaseModel):
    model_config = ConfigDict(extra="forbid")

    model: str | None = Field(None, description="Its folder's name. Needed if there are several.")
    stream: str | None = Field(
        None,
        pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$",
        description="Go on from the earlier requests that gave this name.",
    )
    explain: int = Field(
        0,
        ge=0,
        le=limits.EXPLAINED_ALERTS,
        description="Give reasons for this many of the highest-scoring alerts.",
    )
    timezone: str = Field(
        "UTC",
        pattern=r"^[A-Za-z][A-Za-z0-9/_+-]{0,63}$",
        description="The zone of times that are written without one.",
    )
    day_first: bool | None = Field(None, description="Whether 01/02/2024 is in February.")


class Score(BaseModel):
    """One record's score. The record's identifying fields follow these."""

    model_config = ConfigDict(extra="allow")

    record: int = Field(description="Its position in the request, from 0.")
    score: float | None = Field(description="Higher is worse.")
    label: str | None = Field(description="The likeliest trained class.")
    alert: bool = Field(description="Whether the score passes the model's threshold.")
    unknown: bool | None = Field(description="Whether it is unlike the training records.")
    probability: float | None = Field(
        description="That it is a threat or, if no class is benign, that its label is right. "
        "Only for a model that learned from records' own labels."
    )
    aleatoric: float | None = Field(description="Uncertainty from classes that overlap, in nats.")
    epistemic: float | None = Field(description="Uncertainty from unfamiliarity, in nats.")
    doubt: float | None = Field(description="From 0 to 1; review the highest first.")
    review: bool = Field(description="Whether the verdict is too unsure to stand unseen.")
    p_value: float | None = Field(description="The share of usual records that score as high.")
    reasons: list[str] | None = Field(None, description="Only with `explain`.")


class Scored(BaseModel):
    """The scores, and the account of what was read."""

    model: str
    layout: str = Field(description="What the records were recognised as.")
    earlier_records: int = Field(description="Those in the stream before these; 0 if it is new.")
    skipped: dict[str, int] = Field(description="What was left out, with how much of it.")
    damage: str | None = Field(description="Why reading stopped before the end.")
    masked: list[str] = Field(description="The model's features that the records lack.")
    remarks: dict[str, int] = Field(description="Other counts, such as a stream's late records.")
    scores: list[Score]


class KeptStream(BaseModel):
    name: str
    model: str
    records: int
    last_used: datetime


def score_routes(scorers: Scorers, metrics: Metrics) -> APIRouter:
    router = APIRouter(tags=["Scoring"])
    at_work = 0

    async def answer(request: Request, score: Callable[[bytes, Order], Scores]) -> Response:
        nonlocal at_work
        query = _query_of(request)
        reading = ReadOptions(timezone=query.timezone, day_first=query.day_first)
        order = Order(scorers.named(query.model), reading, query.stream, query.explain)
        if at_work >= limits.SCORING_REQUESTS:
            raise busy(f"{limits.SCORING_REQUESTS} requests are being scored; try again")
        at_work += 1
        thread = scorers.threads[order.model].pop()
        try:
            body, loop = await request.body(), asyncio.get_running_loop()
            scores = await loop.run_in_executor(thread, score, body, order)
        finally:
            at_work -= 1
            scorers.threads[order.model].append(thread)
        metrics.scored(order.model, scores.rows.height, int(scores.rows["alert"].sum()))
        return Response(_document(order, scores), media_type="application/json")

    @router.post(ROWS, response_model=Scored, openapi_extra=_taking(_ROWS_BODY))
    async def score_records(request: Request) -> Response:
        """Flows or events as JSON objects, with the keys of any layout that `scan` reads.

        A record's context is the records before it in this request and, with `stream`, in the
        earlier requests of that stream. Nothing is stored, and no rules run.
        """
        return await answer(request, scorers.score_rows)

    @router.post(RAW, response_model=Scored, openapi_extra=_taking(_RAW_BODY))
    async def score_a_body(request: Request) -> Response:
        """The bytes of a capture, a log, a table, a message or any file, read as `scan` would.

        The model decides which kind they are taken for. Context is as for records.
        """
        return await answer(request, scorers.score_raw)

    @router.get("/api/v1/streams")
    async def list_streams() -> list[KeptStream]:
        """The streams whose context is being kept. They end when the server stops."""
        return [
            KeptStream(
                name=name,
                model=model,
                records=stream.records,
                last_used=datetime.fromtimestamp(stream.last_used, UTC),
            )
            for (name, model), stream in scorers.streams.listed().items()
        ]

    @router.delete("/api/v1/streams/{name}", status_code=HTTPStatus.NO_CONTENT)
    async def end_a_stream(name: str) -> None:
        """Forget its context, for every model."""
        if not scorers.streams.forget(name):
            raise HTTPException(HTTPStatus.NOT_FOUND, "there is no such stream")

    return router


def _query_of(request: Request) -> ScoreQuery:
    """FastAPI would inspect the fields' types anew, in a tenth of the time that a flow takes."""
    try:
        return ScoreQuery.model_validate(dict(request.query_params))
    except ValidationError as error:
        faults = [fault | {"loc": ("query", *fault["loc"])} for fault in error.errors()]
        raise RequestValidationError(faults) from error


def _taking(content: dict[str, Any]) -> dict[str, Any]:
    parameters = [
        {
            "name": name,
            "in": "query",
            "required": False,
            "schema": s,
            "description": s["description"],
        }
        for name, s in ScoreQuery.model_json_schema()["properties"].items()
    ]
    return {"parameters": parameters, "requestBody": {"required": True, "content": content}}


def _document(order: Order, scores: Scores) -> str:
    """polars writes the rows many times faster than they could be made into `Score`s."""
    report = scores.report
    account = {
        "model": order.model,
        "layout": report.layout,
        "earlier_records": scores.earlier,
        "skipped": report.skipped,
        "damage": report.damage,
        "masked": scores.masked,
        "remarks": report.remarks + scores.remarks,
    }
    return f'{json.dumps(account)[:-1]}, "scores": {scores.rows.write_json()}}}'
