"""Who may talk to the service."""

import hmac
import ipaddress
import re
from dataclasses import dataclass, field

from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from foretell.base.errors import ForetellError
from foretell.server import limits
from foretell.server.limits import Refusal

_TOKEN = re.compile(r"[!-~]{16,}")
_AUTHORITY = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9._-]+))(?::\d+)?")
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


@dataclass(frozen=True)
class Access:
    host: str = "127.0.0.1"
    """The address to listen on."""
    token: str | None = field(default=None, repr=False)
    names: tuple[str, ...] = ()
    """Further host names by which the service is reached, such as a proxy's."""

    def __post_init__(self) -> None:
        if self.token is not None and not _TOKEN.fullmatch(self.token):
            raise ForetellError("The token must have at least 16 ASCII characters, and no spaces.")
        if self.token is None and (outside := [name for name in (self.host, *self.names) if not _is_loopback(name)]):
            raise ForetellError(
                f"Other machines could reach the service at {outside[0]!r}, so it needs a token. "
                "Set FORETELL_TOKEN to a secret of at least 16 characters."
            )

    def admit(self, path: str, headers: dict[bytes, bytes]) -> None:
        host = headers.get(b"host", b"").decode("latin-1").lower()
        name, known = _host_name(host), [name.lower() for name in self.names]
        # A foreign page can have its own name resolve to this machine, but it cannot do that with an address.
        if name not in (*_LOOPBACK, self.host.lower(), *known) and not (self.token and _address(name)):
            raise Refusal("The Host header names another server. Add its name with --allow-host.", "Host", 403)
        if (origin := headers.get(b"origin")) is not None:
            authority = origin.decode("latin-1").lower().partition("://")[2]
            if authority != host and _host_name(authority) not in known:
                raise Refusal("The Origin header names another site.", "Origin", 403)
        if self.token and not (path in ("/", "/api/health") or path.startswith("/static/")):
            scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
            if scheme.lower() != b"bearer" or not hmac.compare_digest(token.strip(), self.token.encode()):
                raise Refusal("Send the service's token as `Authorization: Bearer TOKEN`.", "Authorization", 401)


class Gate:
    """ASGI middleware that turns a request away before any of its body is read."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self.app, self.access = app, access
        self._under_way = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)
        try:
            self.access.admit(scope["path"], dict(scope["headers"]))
            if self._under_way >= limits.AT_ONCE and scope["method"] == "POST":
                raise Refusal(f"{limits.AT_ONCE} requests are under way, which is the limit. Try again.", status=429)
        except Refusal as refusal:
            return await refused(refusal)(scope, receive, send)
        self._under_way += 1
        try:
            await self.app(scope, receive, send)
        finally:
            self._under_way -= 1


def refused(refusal: Refusal) -> JSONResponse:
    headers = {401: {"WWW-Authenticate": "Bearer"}, 408: {"Connection": "close"}}.get(refusal.status)
    return JSONResponse({"error": str(refusal), "field": refusal.field}, refusal.status, headers)


def _host_name(authority: str) -> str:
    found = _AUTHORITY.fullmatch(authority)
    return found[1] or found[2] if found else "?"


def _address(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name)
    except ValueError:
        return None


def _is_loopback(name: str) -> bool:
    return address.is_loopback if (address := _address(name)) else name.lower() == "localhost"
