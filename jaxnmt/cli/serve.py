"""The `serve` command."""

import importlib.util
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from jaxnmt.cli.options import Glossary, read_argument
from jaxnmt.cli.process import tune_for_jax, warn_of_unused_card
from jaxnmt.cli.translate import with_search_options
from jaxnmt.errors import UserError

_MODULES = ("fastapi", "fastapi_offline", "python_multipart", "uvicorn")


@with_search_options
def serve(
    models: Annotated[list[Path], read_argument("MODEL...", help="One for each direction.")],
    host: Annotated[str, Option(metavar="H", help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(metavar="N", min=0, max=65_535, help="0 is any free one.")] = 5000,
    api_key: Annotated[
        str | None,
        Option(metavar="KEY", envvar="JAXNMT_API_KEY", help="What clients must send as api_key."),
    ] = None,
    no_api_key: Annotated[
        bool, Option("--no-api-key", help="Answer anyone who can reach the address.")
    ] = False,
    allow_origin: Annotated[
        list[str] | None, Option(metavar="URL", help="A site whose pages may call it. Repeatable.")
    ] = None,
    glossary: Glossary = None,
    **search: Any,
) -> None:
    """Translate over HTTP, with LibreTranslate's API and a page to try it on."""
    if not all(map(importlib.util.find_spec, _MODULES)):
        raise UserError("Serving needs the `serve` extra. Install it: pip install 'jaxnmt[serve]'")
    tune_for_jax()
    from jaxnmt.server.access import Access
    from jaxnmt.server.process import bind, run_server, without_line_warnings
    from jaxnmt.server.service import Service

    with bind(host, port) as socket:
        access = Access.on(socket.getsockname()[0], api_key, no_api_key, allow_origin or [])
        warn_of_unused_card()
        with without_line_warnings():
            run_server(Service.load(models, glossary, search), access, socket)
