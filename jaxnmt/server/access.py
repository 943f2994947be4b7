"""Who may use the server: its API key, and the hosts and origins that it answers."""

import dataclasses
import hmac
import ipaddress
import re
from collections.abc import Sequence

from jaxnmt.errors import UserError


class Refusal(Exception):
    """A request that is not served. The client gets the status, and the message as `error`."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


@dataclasses.dataclass(frozen=True)
class Access:
    """With `is_local`, only requests that call this machine by a loopback name are answered."""

    api_key: str | None = None
    origins: Sequence[str] = ()
    is_local: bool = True

    @classmethod
    def on(
        cls, address: str, api_key: str | None, is_open: bool, origins: Sequence[str]
    ) -> "Access":
        """Returns the rules for a server on this IP address, or refuses ones that expose it."""
        if api_key and is_open:
            raise UserError("There is an API key, and also --no-api-key. Give one of them.")
        if not (api_key or is_open or _is_loopback(address)):
            raise UserError(
                f"Other machines can reach {address}. Set JAXNMT_API_KEY to a key that clients "
                "must send, or give --no-api-key to answer anyone."
            )
        origins = [each.lower().removesuffix("/") for each in origins]
        for each in origins:
            if not re.fullmatch(r"\*|[a-z][a-z+.-]*://[^/\s]+", each):
                raise UserError(f"--allow-origin is {each!r}; write it as in https://example.org.")
        return cls(api_key or None, origins, is_local=not (api_key or is_open))

    def check_caller(self, host: str, origin: str | None) -> None:
        """Refuses a request that another site's page sent, given its Host and Origin headers.

        A browser posts a form to any site, and a site can point its own name at 127.0.0.1.
        """
        if self.is_local and not _is_loopback(re.sub(r":\d*$", "", host).strip("[]")):
            raise Refusal(
                403,
                "This server answers only as localhost. Behind a proxy, start it with an API key "
                "or with --no-api-key.",
            )
        is_own = origin is None or origin.partition("://")[2] == host
        if not (is_own or origin in self.origins or "*" in self.origins):
            raise Refusal(403, "This origin is not allowed. See the server's --allow-origin.")

    def check_key(self, given: object) -> None:
        """Refuses a request that lacks the API key, if there is one."""
        if self.api_key and not hmac.compare_digest(ascii(given), ascii(self.api_key)):
            raise Refusal(403, "Invalid API key")


def _is_loopback(name: str) -> bool:
    try:
        return ipaddress.ip_address(name).is_loopback
    except ValueError:
        return name.lower() == "localhost"
