"""The triage pages. Every change goes through the API, so these routes only read."""

from collections import Counter
from datetime import UTC, datetime, timedelta
from functools import cache, partial
from http import HTTPStatus
from importlib.resources import files
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import APIRouter, Query, Request, Response
from jinja2 import ChoiceLoader, Environment, PackageLoader
from starlette.exceptions import HTTPException
from starlette.responses import HTMLResponse

from tocsin.alerts.suppression import scopes_for
from tocsin.records.allowing import DEFAULT_DAYS, SCOPE
from tocsin.records.evidence import Severity
from tocsin.reports import html
from tocsin.reports.records import misses_sentence, record_line
from tocsin.reports.wireshark import display_filter
from tocsin.service.web import plots, reference
from tocsin.service.web.guard import STATIC
from tocsin.service.web.schemas import CaseQuery
from tocsin.store import Store, queue
from tocsin.store.verdicts import Status

_OFFERS, _RUNS = 8, 5
_MEDIA_TYPES = {"css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}


def door() -> str:
    return _templates().get_template("door.html").render()


def page_routes(store: Store) -> APIRouter:
    router = APIRouter(include_in_schema=False)
    assets = _assets()

    @router.get(STATIC + "{name}")
    async def asset(name: str) -> Response:
        if name not in assets:
            raise HTTPException(HTTPStatus.NOT_FOUND, "there is no such file")
        return Response(assets[name], media_type=_MEDIA_TYPES[name.rpartition(".")[2]])

    @router.get("/")
    def queue_page(query: Annotated[CaseQuery, Query()]) -> Response:
        page = store.queue(query.for_store())
        if not page.cases and query.offset:  # verdicts have emptied the last page
            last = max(page.total - 1, 0) // query.limit * query.limit
            query = query.model_copy(update={"offset": last})
            page = store.queue(query.for_store())
        link = partial(_link, query)
        return _page("queue", page=page, query=query, link=link, runs=store.runs(_RUNS))

    @router.get("/cases/{case_id}")
    def case_page(case_id: str) -> Response:
        stored = store.case(case_id)
        records = store.records(stored.id)
        return _page(
            "case",
            stored=stored,
            case=stored.case,
            records=records,
            related=store.related(stored.id),
            wireshark=display_filter(stored.case, records),
        )

    @router.get("/forms/suppress")
    def suppress_form(case: str | None = None) -> Response:
        offers = scopes_for(store.case(case).case)[:_OFFERS] if case else []
        return _page("suppress", offers=offers, parts=SCOPE)

    @router.get("/unsure")
    def unsure_page() -> Response:
        judged = sum(doubt.lot is None for doubt in store.doubts.judged())
        return _page("unsure", doubts=store.doubts.waiting(), judged=judged)

    @router.get("/spot-checks")
    def spot_checks_page() -> Response:
        misses = list(map(misses_sentence, store.doubts.misses()))
        return _page("spot_checks", doubts=store.doubts.spot_checks(), misses=misses)

    @router.get("/suppressions")
    def suppressions_page() -> Response:
        return _page("suppressions", suppressions=store.suppressions.all()[::-1])

    @router.get("/exports")
    def exports_page() -> Response:
        judged = store.queue(queue.Query((Status.TRUE, Status.FALSE), limit=0))
        doubts = Counter(doubt.record.layout.kind for doubt in store.doubts.judged())
        return _page("exports", judged=judged, doubts=doubts, rules=store.suppressions.in_force())

    @router.get("/docs")
    def reference_page(request: Request) -> Response:
        document = request.app.openapi()
        return _page(
            "reference",
            operations=list(reference.operations(document)),
            objects=list(reference.objects(document)),
            address=str(request.base_url),
        )

    return router


def _page(name: str, **values: Any) -> Response:
    template = _templates().get_template(f"{name}.html")
    return HTMLResponse(template.render(values, here=name, now=datetime.now(UTC)))


def _link(query: CaseQuery, **changes: Any) -> str:
    """The queue's address with these changes, from its first page unless they say otherwise."""
    given = query.model_dump(mode="json", exclude_defaults=True, exclude={"offset"}) | changes
    kept = {name: value for name, value in given.items() if value not in (None, "")}
    return f"/?{urlencode(kept, doseq=True)}".removesuffix("?")


@cache
def _templates() -> Environment:
    shared = html.environment()
    assert shared.loader
    pages = shared.overlay(loader=ChoiceLoader([PackageLoader(__package__), shared.loader]))
    pages.globals = pages.globals | {
        "plots": plots,
        "DEFAULT_DAYS": DEFAULT_DAYS,
        "RECORDS_SHOWN": 200,
        "DAY": timedelta(1),
        "record_line": record_line,
        "SEVERITIES": sorted(Severity, reverse=True),
    }
    return pages


def _assets() -> dict[str, bytes]:
    """Read once, so that no name in a request ever meets the file system."""
    own = {file.name: file.read_bytes() for file in files(__package__).joinpath("static").iterdir()}
    return own | {"style.css": files(html).joinpath("style.css").read_bytes()}
