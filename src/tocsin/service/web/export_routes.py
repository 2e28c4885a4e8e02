"""The routes that hand over what the verdicts and suppressions come to."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from tocsin.reports.allow_lists import as_allow_list
from tocsin.reports.block_lists import block_list
from tocsin.reports.labels import labels_csv
from tocsin.service.web import schemas
from tocsin.store import Store

_BLOCK_LISTS = {"plain": "txt", "nftables": "nft", "suricata": "rules"}


class _Table(Response):
    media_type = "text/csv"


class _Text(Response):
    media_type = "text/plain"


def export_routes(store: Store) -> APIRouter:
    router = APIRouter(prefix="/api/v1/exports", tags=["Exports"])

    @router.get("/labels", response_class=_Table)
    def export_labels(query: Annotated[schemas.LabelsQuery, Query()]) -> Response:
        """The records that have a verdict, with a `label` column to train on."""
        kind = query.kind
        return _Table(labels_csv(store, kind), headers=_named(f"{kind or 'tocsin'}-labels.csv"))

    @router.get("/allow-list", response_class=_Table)
    def export_the_allow_list() -> Response:
        """The suppressions in force, as `scan --allow` reads them."""
        rules = store.suppressions.in_force()
        return _Table(as_allow_list(rules), headers=_named("allow-list.csv"))

    @router.get("/block-list", response_class=_Text)
    def export_a_block_list(query: Annotated[schemas.BlockListQuery, Query()]) -> Response:
        """The outside addresses of confirmed cases, never an allowed one. Comments say why."""
        made = block_list(store, query.format, days=query.days)
        name = f"block-list.{_BLOCK_LISTS[query.format]}"
        return _Text(
            made.text + "".join(f"# {why}\n" for why in made.left_out), headers=_named(name)
        )

    return router


def _named(name: str) -> dict[str, str]:
    return {"Content-Disposition": f'attachment; filename="{name}"'}
