"""The routes, and the checks that a request to the model passes before it is queued.

Those checks come before the body is read, and only a few bodies are held at once, so memory is
bounded whatever clients send.
"""

import asyncio
import hmac
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

import orjson
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from stream_learner.settings.monitoring import is_loopback
from stream_learner.web.console import routes as console
from stream_learner.web.predict import Refusal

if TYPE_CHECKING:
    from stream_learner.web.server import Http

Ask = Callable[[bytes], Awaitable[bytes]]

MAX_REQUESTS = 16
# Refusing takes the interpreter from the loop too, so a client that retries at once is slowed down.
PLACE_SECONDS = 1.0
# For a whole body: a trickle must not hold its place for ever.
BODY_SECONDS = 10.0
_JSON = "application/json"
_METRICS = "text/plain; charset=utf-8; version=0.0.4"
_ERROR_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    405: {"Allow": "POST"},
    429: {"Retry-After": "1"},
    503: {"Retry-After": "1"},
}


def application(http: "Http") -> ASGIApp:
    telemetry, places = http.telemetry, asyncio.Semaphore(MAX_REQUESTS)
    pages = {
        "/metrics": lambda: Response(telemetry.metrics(), media_type=_METRICS),
        "/healthz": lambda: _probe(telemetry.health.why_dead()),
        "/readyz": lambda: _probe(telemetry.health.why_not_ready()),
        "/status": lambda: _pretty(telemetry.status()),
        "/openapi.json": lambda: _pretty(http.openapi),
    }

    async def page(request: Request) -> Response:
        return pages[request.scope["path"]]()

    async def guarded(request: Request, ask: Ask) -> Response:
        try:
            return Response(await _admit(request, http, places, ask), media_type=_JSON)
        except Refusal as refusal:
            return _Refused(request, refusal)

    async def predict(request: Request) -> Response:
        response = await guarded(request, http.queue.ask)
        telemetry.predict_request(response.status_code)
        return response

    routes = [
        *(Route(path, page) for path in pages),
        Route("/predict", predict, methods=["POST"]),
        *console.pages(http),
        *(
            Route(path, partial(guarded, ask=ask), methods=["POST"])
            for path, ask in console.questions(http.queue).items()
        ),
    ]
    app = Starlette(routes=routes, exception_handlers={404: _no_route, 405: _no_route})
    app.router.redirect_slashes = False
    unguarded = http.token is None and is_loopback(http.settings.http_host)
    return _for_local_names(app) if unguarded else app


def _for_local_names(app: ASGIApp) -> ASGIApp:
    """Any web page can point a name of its own at 127.0.0.1, and then read what is served there."""

    async def checked(scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        host = re.sub(r":\d*$", "", request.headers.get("Host", "localhost")).strip("[]")
        if is_loopback(host):
            return await app(scope, receive, send)
        detail = "ask for localhost or 127.0.0.1; to serve other names, set --predict-token-file"
        return await _Refused(request, Refusal(403, "host", detail))(scope, receive, send)

    return checked


async def _admit(request: Request, http: "Http", places: asyncio.Semaphore, ask: Ask) -> bytes:
    if not http.settings.http_predict:
        raise Refusal(404, "off", "start the daemon with --http-predict")
    scheme, _, token = request.headers.get("Authorization", "").encode("latin-1").partition(b" ")
    bearer = token.strip() if scheme.lower() == b"bearer" else b""
    if http.token is not None and not hmac.compare_digest(bearer, http.token):
        raise Refusal(401, "token", "send Authorization: Bearer TOKEN")
    if "Transfer-Encoding" in request.headers or "Content-Length" not in request.headers:
        raise Refusal(411, "length", "send Content-Length, not chunks")
    length, limit = int(request.headers["Content-Length"]), http.settings.predict_max_bytes
    if length > limit:
        raise Refusal(413, "too_large", f"{length} bytes; --predict-max-bytes is {limit}")
    # Not readiness: a model that is cut off from Kafka can still answer.
    if (phase := http.telemetry.health.phase) != "running":
        raise Refusal(503, "not_ready", phase)
    try:
        await asyncio.wait_for(places.acquire(), PLACE_SECONDS)
    except TimeoutError:
        detail = f"{MAX_REQUESTS} requests are waiting; send batches, or add predictors"
        raise Refusal(429, "busy", detail) from None
    try:
        with suppress(TimeoutError, ClientDisconnect):
            if len(body := await asyncio.wait_for(request.body(), BODY_SECONDS)) == length:
                return await ask(body)
        raise Refusal(408, "incomplete", "the body did not arrive")
    finally:
        places.release()


async def _no_route(request: Request, _: Exception) -> Response:
    if request.method not in ("GET", "HEAD", "POST"):
        return _Refused(request, Refusal(501, "method", "use GET or POST"))
    if request.scope["path"] == "/predict":
        return _Refused(request, Refusal(405, "method", "use POST"))
    detail = "GET /, /status, /metrics, /healthz, /readyz or /openapi.json, or POST /predict"
    return _Refused(request, Refusal(404, "not_found", detail))


class _Refused(Response):
    def __init__(self, request: Request, refusal: Refusal) -> None:
        body = orjson.dumps({"error": refusal.reason, "detail": refusal.detail})
        headers = {"Connection": "close", **_ERROR_HEADERS.get(refusal.status, {})}
        super().__init__(body, refusal.status, headers, _JSON)
        self._unread = request.stream()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start = {"status": self.status_code, "headers": self.raw_headers}
        await send({"type": "http.response.start", **start})
        await send({"type": "http.response.body", "body": self.body, "more_body": True})
        # Closing with a body unread resets the connection, and the client loses the reason.
        with suppress(TimeoutError, ClientDisconnect):
            async with asyncio.timeout(BODY_SECONDS):
                async for _ in self._unread:
                    pass
        await send({"type": "http.response.body"})


def _probe(why: str | None) -> Response:
    return PlainTextResponse(f"{why or 'ok'}\n".encode(errors="replace"), 503 if why else 200)


def _pretty(value: object) -> Response:
    options = orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE
    return Response(orjson.dumps(value, option=options), media_type=_JSON)
