"""The routes that read and judge what is in the store."""

from http import HTTPStatus
from typing import Annotated

from fastapi import APIRouter, Query
from starlette.exceptions import HTTPException

from tocsin.records.allowing import Suppression
from tocsin.records.evidence import Severity
from tocsin.reports.documents import case_document
from tocsin.reports.wireshark import display_filter
from tocsin.service.web import schemas
from tocsin.store import Store


def case_routes(store: Store) -> APIRouter:
    router = APIRouter(prefix="/api/v1/cases", tags=["Cases"])

    @router.get("")
    def list_cases(query: Annotated[schemas.CaseQuery, Query()]) -> schemas.CasePage:
        """The open ones, worst first, unless asked otherwise."""
        return schemas.CasePage.model_validate(store.queue(query.for_store()))

    @router.get("/{case_id}")
    def get_a_case(case_id: str) -> schemas.WholeCase:
        """The start of an id will do, and so will an id that the case had before it grew."""
        stored = store.case(case_id)
        return schemas.WholeCase(
            **vars(stored.listed) | case_document(stored.case),
            history=list(map(schemas.Entry.model_validate, stored.history)),
            suppressions=list(map(schemas.KeptSuppression.of, stored.suppressions)),
            wireshark_filter=display_filter(stored.case, store.records(stored.id)),
        )

    @router.get("/{case_id}/records")
    def get_its_records(case_id: str) -> list[schemas.Record]:
        """Those that the store kept, earliest first."""
        return list(map(schemas.Record.model_validate, store.records(case_id)))

    @router.post("/{case_id}/verdict")
    def give_a_verdict(case_id: str, given: schemas.Verdict) -> schemas.CaseLine:
        """Earlier verdicts stay in the case's history."""
        now = store.case(case_id).listed
        if given.severity and now.severity > Severity[given.severity.upper()]:
            raise HTTPException(HTTPStatus.CONFLICT, "the case has grown graver; read it again")
        if given.gist and given.gist != now.gist:
            raise HTTPException(HTTPStatus.CONFLICT, "the case has changed; read it again")
        stored = store.mark(case_id, given.is_threat, given.note, given.author)
        return schemas.CaseLine.model_validate(stored.listed)

    @router.delete("/{case_id}/verdict")
    def undo_a_verdict(case_id: str) -> schemas.CaseLine:
        """Take back the latest, so that the one before it stands again."""
        return schemas.CaseLine.model_validate(store.undo(case_id).listed)

    @router.post("/{case_id}/notes")
    def add_a_note(case_id: str, note: schemas.Note) -> schemas.CaseLine:
        """It leaves the case's status as it is."""
        return schemas.CaseLine.model_validate(store.note(case_id, note.text, note.author).listed)

    return router


def suppression_routes(store: Store) -> APIRouter:
    router = APIRouter(prefix="/api/v1/suppressions", tags=["Suppressions"])

    @router.get("")
    def list_suppressions() -> list[schemas.KeptSuppression]:
        """Oldest first, the expired too, with how much each covers now."""
        return list(map(schemas.KeptSuppression.of, store.suppressions.all()))

    @router.post("", status_code=HTTPStatus.CREATED)
    def suppress(given: schemas.NewSuppression) -> schemas.KeptSuppression:
        """It applies at once, to past cases too. The same scope again replaces the earlier one."""
        return schemas.KeptSuppression.of(store.suppressions.add(given.rule(), given.author))

    @router.post("/preview")
    def preview_a_suppression(scope: schemas.Scope) -> schemas.Preview:
        """Nothing is changed."""
        rule = Suppression(**scope.model_dump())
        return schemas.Preview(wording=str(rule), cases=store.suppressions.preview(rule))

    @router.delete("/{number}", status_code=HTTPStatus.NO_CONTENT)
    def lift_a_suppression(number: int) -> None:
        """Its cases come back."""
        store.suppressions.lift(number)

    return router


def unsure_routes(store: Store) -> APIRouter:
    router = APIRouter(prefix="/api/v1", tags=["Single records"])

    @router.get("/unsure")
    def list_unsure_records() -> list[schemas.Unsure]:
        """Those of which each model has the most doubt, and that have no verdict."""
        return list(map(schemas.Unsure.model_validate, store.doubts.waiting()))

    @router.get("/spot-checks")
    def list_spot_checks() -> schemas.SpotChecks:
        """Unflagged records, drawn at random. Judge them in order, the harmless too."""
        return schemas.SpotChecks(
            waiting=list(map(schemas.Unsure.model_validate, store.doubts.spot_checks())),
            misses=list(map(schemas.Misses.model_validate, store.doubts.misses())),
        )

    @router.post("/unsure/{record_id}/verdict", status_code=HTTPStatus.NO_CONTENT)
    def judge_a_record(record_id: str, given: schemas.Judgement) -> None:
        """An unsure one or a spot check. It is exported with the labels."""
        store.doubts.mark(record_id, given.is_threat)

    return router
