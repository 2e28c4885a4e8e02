"""What every request must pass before it is routed, and what every response carries."""

import asyncio
import logging
import os
import re
import time
from collections.abc import Callable, Collection, Mapping
from http import HTTPStatus

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import HTMLResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tocsin.reports.escaping import for_terminal
from tocsin.service.web import limits
from tocsin.service.web.access import Access, bearer
from tocsin.service.web.errors import refusal
from tocsin.service.web.metrics import Metrics

LOOPBACK_NAMES = frozenset({"localhost", "127.0.0.1", "::1"})
STATIC, SESSION = "/static/", "/api/v1/session"

_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9._-]+))(?::\d{1,5})?")
_CHALLENGE = {"WWW-Authenticate": "Bearer"}
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_HEADERS = [
    (b"content-security-policy", _POLICY.encode()),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"no-referrer"),
    (b"cross-origin-opener-policy", b"same-origin"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"cache-control", b"no-store"),
]
_log = logging.getLogger(__name__)


class Guard:
    """Middleware.

    Args:
        hosts: The names and addresses by which the server may be asked for, on any port.
        body_bytes: The limits of those paths that take more than `limits.OTHER_BYTES`.
        door: The page for a browser that has not shown a session. It holds no data.
    """

    def __init__(
        self,
        app: ASGIApp,
        *,
        access: Access,
        hosts: Collection[str],
        body_bytes: Mapping[str, int],
        door: Callable[[], str],
        metrics: Metrics,
    ) -> None:
        self._app, self._access, self._hosts = app, access, hosts
        self._body_bytes, self._door, self._metrics = body_bytes, door, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return
        started, status = time.perf_counter(), 0

        async def send_guarded(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message.get("headers", ()), *_HEADERS]
            await send(message)

        most_bytes = self._body_bytes.get(scope["path"], limits.OTHER_BYTES)
        answer = self._refusal(scope, most_bytes) or self._app
        try:
            await answer(scope, _limited(receive, most_bytes), send_guarded)
        except ClientDisconnect:
            return
        except (asyncio.CancelledError, KeyboardInterrupt, SystemExit):
            raise
        except BaseException as error:  # a panic in polars is not an Exception
            _log_fault(scope, error)
            if not status:
                why = "this is a fault in Tocsin; the server's standard error names it"
                await refusal(HTTPStatus.INTERNAL_SERVER_ERROR, why)(scope, receive, send_guarded)
        route = getattr(scope.get("route"), "name", "none")
        self._metrics.answered(route, status, time.perf_counter() - started)

    def _refusal(self, scope: Scope, most_bytes: int) -> Response | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "").lower()
        # Another name for this address is how a foreign page would come to share its origin.
        if host_name(host) not in self._hosts:
            why = "the Host header is not a name of this server; --allow-host adds one"
            return refusal(HTTPStatus.BAD_REQUEST, why)
        is_visit = scope["method"] == "GET" and "text/html" in headers.get("accept", "")
        is_followed_link = is_visit and headers.get("sec-fetch-dest") == "document"
        is_own = headers.get("sec-fetch-site", "none") in ("none", "same-origin")
        origin = headers.get("origin", f"http://{host}").lower()
        if origin not in (f"http://{host}", f"https://{host}") or not (is_own or is_followed_link):
            return refusal(HTTPStatus.FORBIDDEN, "requests from pages of other origins are refused")
        is_open = scope["path"].startswith(STATIC) or scope["path"] == SESSION
        if not (is_open or self._access.admits(bearer(headers.get("authorization", "")))):
            if is_visit:
                return HTMLResponse(self._door(), HTTPStatus.UNAUTHORIZED, _CHALLENGE)
            why = "send the server's token in the header `Authorization: Bearer TOKEN`"
            return refusal(HTTPStatus.UNAUTHORIZED, why, _CHALLENGE)
        if int(headers.get("content-length", 0)) > most_bytes:
            error = _too_large(most_bytes)
            return refusal(error.status_code, error.detail)
        return None


def host_name(header: str) -> str | None:
    """The name or address in a Host header, without its port."""
    named = _HOST.fullmatch(header.lower())
    return named[1] or named[2] if named else None


def _too_large(most_bytes: int) -> HTTPException:
    why = f"the body is over the limit of {most_bytes:,} bytes"
    return HTTPException(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, why)


def _limited(receive: Receive, most_bytes: int) -> Receive:
    """A chunked body states no length, and a slow one would hold its place for ever."""
    received, deadline = 0, asyncio.get_running_loop().time() + limits.BODY_SECONDS

    async def receive_some() -> Message:
        nonlocal received
        try:
            async with asyncio.timeout_at(deadline):
                message = await receive()
        except TimeoutError:
            why = f"the body took more than {limits.BODY_SECONDS} s to arrive"
            raise HTTPException(HTTPStatus.REQUEST_TIMEOUT, why) from None
        received += len(message.get("body", b""))
        if received > most_bytes:
            raise _too_large(most_bytes)
        return message

    return receive_some


def _log_fault(scope: Scope, error: BaseException) -> None:
    line = f"{scope['method']} {scope['path']:.200} failed: {type(error).__name__}: {error!s:.500}"
    _log.error(for_terminal(line), exc_info=bool(os.environ.get("TOCSIN_TRACEBACK")))
