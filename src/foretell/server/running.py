"""Running the service on a socket, until it is told to stop."""

import gc
import os
import signal
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import uvicorn

from foretell.base.errors import ForetellError
from foretell.server.app import create_app
from foretell.server.gate import Access
from foretell.server.service import Service, ServiceSettings

_SWITCH = 0.0005  # seconds; a question gives up the GIL at each kernel, and must get it back soon from a plot
_KEEP_ALIVE = 120  # seconds; a feed that posts now and then should not find its connection closed
_GRACE = 10  # seconds that open requests get at a stop


def run(path: Path, port: int, access: Access, upkeep: ServiceSettings, ready: Callable[[str], None]) -> None:
    """Serve a model file. `ready` gets the page's address once connections are accepted."""
    with _listener(access.host, port) as listener, Service(path, upkeep) as service:
        config = uvicorn.Config(
            create_app(service, access),
            ws="none",
            log_level="warning",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=_KEEP_ALIVE,
            timeout_graceful_shutdown=_GRACE,
        )
        gc.freeze()  # a full collection would otherwise walk all of numba and the rest, and stall a request
        sys.setswitchinterval(_SWITCH)
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(access.host, access.host)
        # uvicorn raises the signal again after its shutdown. As an exception, it lets the last checkpoint happen.
        previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            ready(f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}/")
            uvicorn.Server(config).run([listener])
        signal.signal(signal.SIGTERM, previous)


def _listener(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        reason = os.strerror(code) if (code := getattr(error, "errno", None) or 0) > 0 else error
        raise ForetellError(f"Cannot listen on {host}, port {port}: {reason}. Try another --port or --host.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or a body would wait for its headers' ACK
    return listener
