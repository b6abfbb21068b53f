"""The routes."""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import asynccontextmanager
from functools import partial
from importlib.metadata import version
from importlib.resources import files
from typing import Any

from fastapi import FastAPI, Request, Response
from pydantic_core import to_json
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from foretell.base.errors import ForetellError
from foretell.server import limits
from foretell.server.bodies import Body, record
from foretell.server.gate import Access, Gate, refused
from foretell.server.limits import Refusal
from foretell.server.overview import overview
from foretell.server.posting import Posting
from foretell.server.questions import Endpoint
from foretell.server.service import Service
from foretell.storage.log import StorageError

Work = Callable[[dict[str, Any]], tuple[bytes, str]]

_JSON = "application/json"
_ASKERS = 8  # threads
_FILE_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; connect-src 'self'; img-src 'self'; "
        "style-src 'self' 'unsafe-inline'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}
_ERROR = {
    "type": "object",
    "properties": {"error": {"type": "string"}, "field": {"type": ["string", "null"]}},
    "required": ["error", "field"],
}
_ERRORS: dict[int | str, dict[str, Any]] = {
    "default": {"description": "The cause, and the field at fault.", "content": {_JSON: {"schema": _ERROR}}}
}


def create_app(service: Service, access: Access | None = None) -> FastAPI:
    access, served = access or Access(), service.served
    # Writes queue on a thread of their own, so that they can never take up those that answer questions.
    askers, writer = ThreadPoolExecutor(_ASKERS, "ask"), ThreadPoolExecutor(1, "write")

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with askers, writer:
            yield

    stated = ", ".join(f"{name} {value:,}" for name, value in limits.STATED.items())
    app = FastAPI(
        title="Foretell",
        version=version("foretell"),
        description=f"Each question takes the options of the Python method of its name. Limits: {stated}.",
        docs_url=None,  # those pages load their scripts from the network
        redoc_url=None,
        lifespan=lifespan,
        responses=_ERRORS,
        exception_handlers=dict.fromkeys((ForetellError, HTTPException, ClientDisconnect, Exception), _on_error),
    )
    app.add_middleware(Gate, access=access)

    with served.reading() as model:
        questions = [Endpoint(name) for name in model.methods]
    for question in questions:
        work, media = partial(question.answer, served), question.formats.values()
        _add_post(app, question.name, question.description, question.body, askers, work, tuple(media))
    if not served.read_only:
        _add_writes(app, service, writer)

    @app.get("/api/health", operation_id="health")
    async def health() -> Response:
        """Whether the service can answer. It needs no token."""
        if served.broken:
            raise Refusal(served.broken, status=503)
        return Response(b'{"status":"ok"}', media_type=_JSON)

    @app.get("/api/model", operation_id="model")
    def describe() -> Response:
        """The model, its history, the questions that it answers, and the state of the log and of a refit."""
        return Response(to_json(overview(service) | {"questions": [q.name for q in questions]}), media_type=_JSON)

    @app.get("/api/score", operation_id="score")
    async def score() -> Response:
        """How the forecasts have done on the events that arrived since the start, or since the last refit."""
        return Response(to_json(service.score.report()), media_type=_JSON)

    _add_page(app)
    if access.token:
        description = app.openapi()
        description.setdefault("components", {})["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        description["security"] = [{"token": []}]
    return app


def _add_writes(app: FastAPI, service: Service, writer: Executor) -> None:
    posting, empty = Posting(service), Body(record("Nothing", {}, {}))

    def add(name: str, description: str, body: Body, work: Callable[[dict[str, Any]], Mapping[str, Any]]) -> None:
        _add_post(app, name, description, body, writer, lambda values: (to_json(work(values)), _JSON), (_JSON,))

    for write in posting.writes:
        add(*write)
    add("checkpoint", "Fold the log into the model file now.", empty, lambda _: {"folded": service.served.checkpoint()})
    add(
        "refit",
        "Fit the model again on all of its events, in the background. It takes over when it is ready.",
        empty,
        lambda _: {"new": service.refitter.start()} | service.refitter.report(),
    )


def _add_post(
    app: FastAPI, name: str, description: str, body: Body, threads: Executor, work: Work, media: tuple[str, ...]
) -> None:
    async def endpoint(request: Request) -> Response:
        sent = await _content(request)
        job = threads.submit(lambda: work(body.read(sent)))
        # After the body, the only message is that the client has left. Then a job that still waits is dropped.
        leaving = asyncio.ensure_future(request.receive())
        leaving.add_done_callback(lambda left: left.cancelled() or job.cancel())
        try:
            await asyncio.wait([done := asyncio.wrap_future(job)])
        finally:
            leaving.cancel()
        if job.cancelled():
            raise Refusal("The client has left.", status=408)
        content, kind = done.result()
        return Response(content, media_type=kind, headers=None if kind == _JSON else _HEADERS)

    app.add_api_route(
        f"/api/{name}",
        endpoint,
        methods=["POST"],
        operation_id=name,
        summary=description.partition("\n")[0],
        description=description,
        responses={200: {"content": {kind: {} for kind in media}}},
        openapi_extra={"requestBody": {"required": True, "content": {_JSON: {"schema": body.schema}}}},
    )


async def _content(request: Request) -> bytes:
    """The body, whether or not its length is declared."""
    parts, size, loop = [], 0, asyncio.get_running_loop()
    if int(request.headers.get("content-length", 0)) <= limits.BODY_BYTES:
        began = loop.time()
        try:
            async with asyncio.timeout(limits.BODY_SECONDS) as patience:
                async for part in request.stream():
                    parts.append(part)
                    if (size := size + len(part)) > limits.BODY_BYTES:
                        break
                    patience.reschedule(began + limits.BODY_SECONDS + size / limits.BODY_RATE)
                else:
                    return b"".join(parts)
        except TimeoutError:
            raise Refusal("The body came too slowly, or not at all.", "body", 408) from None
    raise Refusal(f"The body is larger than {limits.BODY_BYTES >> 20} MB. Send smaller batches.", "body", 413)


def _add_page(app: FastAPI) -> None:
    views = files("foretell.results") / "templates"
    sources = [*(files("foretell.server") / "static").iterdir(), views / "style.css", views / "paths.js"]
    contents = {source.name: source.read_bytes() for source in sources}

    @app.get("/static/{name}", include_in_schema=False)
    async def static(name: str) -> Response:
        if name not in contents:
            raise HTTPException(404)
        return Response(contents[name], media_type=_FILE_TYPES[name.rpartition(".")[2]], headers=_HEADERS)

    @app.get("/", include_in_schema=False)
    async def page() -> Response:
        return await static("index.html")


async def _on_error(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        hint = "/openapi.json lists what this model and this service offer."
        response = refused(Refusal(f"{error.detail}: {request.method} {request.scope['path']}. {hint}"))
        response.status_code = error.status_code
        response.headers.update(error.headers or {})
        return response
    if isinstance(error, ClientDisconnect):
        return refused(Refusal("The client has left.", status=408))
    if not isinstance(error, ForetellError):
        return refused(Refusal("Foretell failed on this request. The service's standard error says why.", status=500))
    status = 507 if isinstance(error, StorageError) else 422
    return refused(error if isinstance(error, Refusal) else Refusal(str(error), status=status))
