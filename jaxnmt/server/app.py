"""The HTTP routes, with the requests, answers and errors of LibreTranslate's API."""

import asyncio
import json
import logging
import traceback
from collections import defaultdict
from collections.abc import Callable, Coroutine
from importlib import resources
from typing import Annotated, Any, Literal, TypeVar

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import HTMLResponse, JSONResponse
from fastapi.routing import APIRoute
from fastapi_offline import FastAPIOffline
from pydantic import BaseModel, Field, ValidationError
from starlette.datastructures import ImmutableMultiDict
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from jaxnmt import __version__
from jaxnmt.rules.checks import REASONS
from jaxnmt.server.access import Access, Refusal
from jaxnmt.server.batching import MAX_REQUEST_CHARACTERS
from jaxnmt.server.service import Answer, Service
from jaxnmt.server.texts import cut_html, cut_text
from jaxnmt.storage.manifests import Json
from jaxnmt.tokenize.languages import english_name

log = logging.getLogger(__name__)

MAX_BODY_BYTES = 2**21  # Room for the longest text, with every character escaped.
MAX_TEXTS = 1000
AUTO = "auto"


class DetectRequest(BaseModel):
    """A text whose language is wanted."""

    q: Annotated[str, Field(min_length=1)]
    api_key: str | None = None


class TranslateRequest(BaseModel):
    """A text or a list of texts. `source` is a language's code, or `auto`."""

    q: str | list[str]
    source: Annotated[str, Field(min_length=1, max_length=35)]
    target: Annotated[str, Field(min_length=1, max_length=35)]
    format: Literal["text", "html"] = "text"
    alternatives: Annotated[int, Field(ge=0)] = 0
    api_key: str | None = None


Parameters = TypeVar("Parameters", DetectRequest, TranslateRequest)


def create_app(service: Service, access: Access) -> FastAPI:
    """Returns the application. `/docs` shows its API, and loads nothing from another host."""
    router = APIRouter(route_class=_guarded_route(access))

    @router.post("/translate", openapi_extra=_described(TranslateRequest))
    async def translate(request: Request) -> Response:
        """Gives `translatedText` and its `reasons` for review. For a list, each is a list."""
        return JSONResponse(
            await _translate(service, await _read(request, TranslateRequest, access))
        )

    @router.post("/detect", openapi_extra=_described(DetectRequest))
    async def detect(request: Request) -> list[Json]:
        """Ranks the server's languages by how likely the text is to be in each."""
        text = (await _read(request, DetectRequest, access)).q
        return [each._asdict() for each in service.detect(text, service.languages)]

    @router.post("/languages", include_in_schema=False)
    @router.get("/languages")
    async def languages() -> list[Json]:
        """Lists each language, and those into which it is translated."""
        return [
            {"code": code, "name": english_name(code), "targets": service.targets(code)}
            for code in service.languages
        ]

    @router.get("/health")
    async def health() -> Json:
        """Answers once every model is loaded and compiled."""
        return {"status": "ok"}

    @router.get("/frontend/settings")
    async def settings() -> Json:
        """Gives the limit on a request, whether it needs a key, and what each reason means."""
        has_key = bool(access.api_key)
        return {"charLimit": MAX_REQUEST_CHARACTERS, "keyRequired": has_key, "reasons": REASONS}

    @router.get("/", include_in_schema=False)
    async def page() -> Response:
        return HTMLResponse(resources.files(__package__).joinpath("page.html").read_bytes())

    app = FastAPIOffline(title="jaxnmt", version=__version__, openapi_url="/spec", redoc_url=None)
    app.include_router(router)
    app.exception_handler(HTTPException)(lambda _, x: _error(x.status_code, x.detail))
    if access.origins:
        app.add_middleware(CORSMiddleware, allow_origins=access.origins, allow_methods=["POST"])
    return app


async def _translate(service: Service, asked: TranslateRequest) -> Json:
    """Returns the answer to a request. With `auto`, each of its texts has its own language."""
    texts = [asked.q] if isinstance(asked.q, str) else asked.q
    cuts = list(map(cut_html if asked.format == "html" else cut_text, texts))
    target, fields = service.language(asked.target), dict[str, list[Any]]()
    if asked.source == AUTO:
        candidates = service.sources(target)
        detected = await asyncio.to_thread(
            lambda: [service.detect(cut.prose, candidates)[0] for cut in cuts]
        )
        fields["detectedLanguage"] = [each._asdict() for each in detected]
        sources = [each.language for each in detected]
    else:
        sources = [service.language(asked.source)] * len(texts)
    rows, answers = defaultdict(list), [Answer(text, [], ()) for text in texts]
    for row, source in enumerate(sources):
        if source != target:
            rows[source].append(row)
    for source, alike in rows.items():
        found = await service.translate(
            [cuts[x] for x in alike], source, target, asked.alternatives
        )
        for row, answer in zip(alike, found, strict=True):
            answers[row] = answer
    fields["translatedText"] = [each.text for each in answers]
    fields["reasons"] = [each.reasons for each in answers]
    if asked.alternatives:
        fields["alternatives"] = [each.alternatives for each in answers]
    return {key: x[0] if isinstance(asked.q, str) else x for key, x in fields.items()}


async def _read(request: Request, kind: type[Parameters], access: Access) -> Parameters:
    """Returns the checked parameters of a query string, and of a JSON body or a form."""
    given = _as_mapping(request.query_params) | await _body_parameters(request)
    access.check_key(given.get("api_key"))
    try:
        asked = kind.model_validate({key: x for key, x in given.items() if x is not None})
    except ValidationError as error:
        first = error.errors()[0]
        name = first["loc"][0]
        cause = (
            f"missing {name} parameter" if first["type"] == "missing" else f"{name}: {first['msg']}"
        )
        raise Refusal(400, f"Invalid request: {cause}") from None
    texts = [asked.q] if isinstance(asked.q, str) else asked.q
    if len(texts) > MAX_TEXTS or sum(map(len, texts)) > MAX_REQUEST_CHARACTERS:
        raise _too_large()
    try:
        "".join(texts).encode()
    except UnicodeEncodeError:
        raise Refusal(400, "Invalid request: q holds half of a surrogate pair") from None
    return asked


async def _body_parameters(request: Request) -> Json:
    if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
        raise _too_large()
    body = bytearray()
    async for part in request.stream():
        body += part
        if len(body) > MAX_BODY_BYTES:
            raise _too_large()
    # curl calls whatever it is given a form, and no form begins with a brace.
    if "json" in request.headers.get("content-type", "") and body or body.startswith(b"{"):
        try:
            return {**json.loads(body)}
        except (ValueError, TypeError, RecursionError):
            raise Refusal(400, "Invalid request: the body is no JSON object") from None

    async def receive() -> Json:
        return {"type": "http.request", "body": bytes(body)}

    limits = {"max_files": 0, "max_fields": 2 * MAX_TEXTS, "max_part_size": MAX_BODY_BYTES}
    return _as_mapping(await Request(request.scope, receive).form(**limits))


def _as_mapping(given: ImmutableMultiDict) -> Json:
    """A repeated `q` is a list of texts."""
    texts = given.getlist("q")
    return dict(given) | ({"q": texts} if texts[1:] else {})


def _too_large() -> Refusal:
    limits = f"{MAX_TEXTS:,} texts, {MAX_REQUEST_CHARACTERS:,} characters and {MAX_BODY_BYTES:,}"
    return Refusal(413, f"A request may have {limits} bytes. Send it in parts.")


def _guarded_route(access: Access) -> type[APIRoute]:
    """Returns a class of route that checks its caller, and turns any failure into an `error`."""

    class GuardedRoute(APIRoute):
        def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
            handle = super().get_route_handler()

            async def guarded(request: Request) -> Response:
                try:
                    access.check_caller(
                        request.headers.get("host", ""), request.headers.get("origin")
                    )
                    return await handle(request)
                except Refusal as refusal:
                    return _error(refusal.status, str(refusal))
                except HTTPException as error:
                    return _error(error.status_code, error.detail)
                except ClientDisconnect:
                    return _error(400, "The request was cut short.")
                except Exception as error:  # Its message is left out, as it may quote the text.
                    frames = "".join(traceback.format_tb(error.__traceback__))
                    log.error("A request failed with %s:\n%s", type(error).__name__, frames)
                    return _error(
                        500, "Cannot translate text. The server's log says where it failed."
                    )

            return guarded

    return GuardedRoute


def _error(status: int, message: str) -> Response:
    text = message.encode(errors="replace").decode()
    return JSONResponse({"error": text}, status, {"Retry-After": "5"} if status == 429 else None)


def _described(kind: type[BaseModel]) -> Json:
    types = "application/json", "application/x-www-form-urlencoded"
    return {"requestBody": {"content": {x: {"schema": kind.model_json_schema()} for x in types}}}
