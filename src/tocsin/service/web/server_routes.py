"""The routes about the server itself: sessions, health and metrics."""

from collections.abc import Iterator
from datetime import datetime
from http import HTTPStatus
from typing import Literal

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.responses import PlainTextResponse

from tocsin.records.evidence import Severity
from tocsin.service.web.access import Access, bearer
from tocsin.service.web.guard import SESSION
from tocsin.service.web.metrics import MEDIA_TYPE, Metrics, family
from tocsin.service.web.scoring import Scorers
from tocsin.store import Store
from tocsin.store.queue import Query
from tocsin.store.verdicts import Status


class Health(BaseModel):
    status: Literal["ok"] = "ok"
    version: str
    models: dict[str, str] = Field(description="The kind of each, by its name.")
    last_stored: datetime | None = Field(description="When a scan or watch last wrote to it.")


def server_routes(store: Store, scorers: Scorers, access: Access, metrics: Metrics) -> APIRouter:
    router = APIRouter(tags=["Server"])

    @router.get("/health")
    def health(request: Request) -> Health:
        """It reads the store, and answers 503 if that fails."""
        kinds = {name: model.kind.name for name, model in scorers.models.items()}
        return Health(version=request.app.version, models=kinds, last_stored=_last_stored(store))

    @router.get("/metrics", response_class=PlainTextResponse)
    async def prometheus_metrics() -> Response:
        """Cases by status and severity, the time of the last run, and counts of requests."""
        of_store = await run_in_threadpool("".join, _store_lines(store))
        return Response(of_store + "".join(metrics.lines()), media_type=MEDIA_TYPE)

    @router.post(SESSION, include_in_schema=False)
    async def sign_in(request: Request) -> dict[str, str]:
        if session := access.sign_in(bearer(request.headers.get("authorization", ""))):
            return {"session": session}
        why = "that is not this server's token, or the link is used up"
        raise HTTPException(HTTPStatus.UNAUTHORIZED, why, {"WWW-Authenticate": "Bearer"})

    @router.delete(SESSION, include_in_schema=False, status_code=HTTPStatus.NO_CONTENT)
    async def sign_out(request: Request) -> None:
        access.sign_out(bearer(request.headers.get("authorization", "")))

    return router


def _last_stored(store: Store) -> datetime | None:
    return next((run.updated for run in store.runs(1)), None)


def _store_lines(store: Store) -> Iterator[str]:
    page = store.queue(Query(limit=0))
    for name, meaning, samples in (
        ("cases", "Stored cases.", [({"status": s}, page.statuses[s]) for s in Status]),
        ("open_cases", "Open cases.", [({"severity": s}, page.severities[s]) for s in Severity]),
        ("suppressions", "Suppressions in force.", [({}, len(store.suppressions.in_force()))]),
        (
            "last_stored_timestamp_seconds",
            "When a scan or watch last wrote to the store.",
            [({}, last.timestamp())] if (last := _last_stored(store)) else [],
        ),
    ):
        yield from family(f"tocsin_{name}", "gauge", meaning, samples)
