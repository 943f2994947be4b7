"""The server's socket, and its life from ready to stopped."""

import contextlib
import logging
import signal
import socket
from collections.abc import Iterator

import uvicorn

from jaxnmt.errors import UserError
from jaxnmt.server.access import Access
from jaxnmt.server.app import MAX_BODY_BYTES, create_app
from jaxnmt.server.service import Service

SECONDS_TO_FINISH = 600  # After a signal. It bounds the wait for a client that has stalled.


def bind(host: str, port: int) -> socket.socket:
    """Returns a socket that holds the port. It refuses connections until the server is ready."""
    try:
        family, kind, protocol, _, address = socket.getaddrinfo(host, port, 0, socket.SOCK_STREAM)[
            0
        ]
        bound = socket.socket(family, kind, protocol)
        bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        bound.bind(address)
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", error)
        raise UserError(
            f"Port {port} of {host} cannot be used: {cause}. Give another --host or --port."
        ) from None
    return bound


@contextlib.contextmanager
def without_line_warnings() -> Iterator[None]:
    """Silences the translator's warnings. They name lines of a batch, which nobody can look up."""
    log = logging.getLogger("jaxnmt.translate")
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        yield
    finally:
        log.setLevel(level)


def run_server(service: Service, access: Access, bound: socket.socket) -> None:
    """Prints the address, and answers until SIGTERM or Ctrl-C. It finishes what is in flight."""
    config = uvicorn.Config(
        create_app(service, access),
        access_log=False,  # A query string may hold the text and the key.
        log_level="warning",
        http="h11",
        h11_max_incomplete_event_size=MAX_BODY_BYTES,
        timeout_graceful_shutdown=SECONDS_TO_FINISH,
    )
    server = uvicorn.Server(config)
    # Uvicorn raises the signal again once it has stopped, and that is no failure.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, server.handle_exit)
    bound.listen()
    host, port = bound.getsockname()[:2]
    print(f"Ready at http://{f'[{host}]' if ':' in host else host}:{port}", flush=True)
    server.run([bound])
