"""`cluster`: the block inside which work goes to Ray."""

import logging
import os
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from urllib.parse import urlsplit

from foretell.base import workers
from foretell.base.errors import ForetellError
from foretell.base.extras import require_extra
from foretell.base.progress import notice
from foretell.base.threads import thread_count

_CONNECT_SECONDS = 3  # seconds for a head node to answer
_HTTP2_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4\0\0\0\0\0"  # HTTP/2's preface, and an empty SETTINGS frame
_ONE_THREAD = dict.fromkeys(("NUMBA_NUM_THREADS", "POLARS_MAX_THREADS", "OMP_NUM_THREADS"), "1")


@contextmanager
def cluster(address: str) -> Iterator[None]:
    """Spread the batch questions, backtests and fits inside this `with` block over a Ray cluster.

    Args:
        address: "host:port" of the head node, or "local" for a cluster on this machine that ends with the block.
    """
    require_extra("ray", "A cluster")
    host = None if address == "local" else _probe_head(address)

    import ray

    from foretell.distributed.ray_internals import on_loopback, private_nodes
    from foretell.distributed.workers import RayWorkers

    if ray.is_initialized():
        raise ForetellError("This process is already connected to Ray. End that connection first.")
    with ExitStack() as stack:
        options = {}
        if host is None:
            options = stack.enter_context(private_nodes()) | {"num_cpus": thread_count()}
        elif host in ("localhost", "127.0.0.1", "::1"):
            stack.enter_context(on_loopback())
        stack.callback(ray.shutdown)
        try:
            ray.init(
                address,
                logging_level=logging.ERROR,
                log_to_driver=False,
                runtime_env={"env_vars": _ONE_THREAD},
                **options,
            )
        except (OSError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
            raise ForetellError(f"Cannot use the Ray cluster at {address}. {error}") from error
        if not ray.cluster_resources().get("CPU"):
            notice("The cluster has no CPUs yet. Work waits until a node brings some.")
        stack.callback(workers.cluster.reset, workers.cluster.set(RayWorkers()))
        yield


def _probe_head(address: str) -> str:
    """The host of a head node that answers. Ray itself would keep trying for minutes."""
    try:
        parts = urlsplit(f"//{address}")
        if parts.netloc != address or not parts.hostname or not parts.port:
            raise ValueError(address)
        with socket.create_connection((parts.hostname, parts.port), _CONNECT_SECONDS) as head:
            if os.environ.get("RAY_USE_TLS", "0").lower() not in ("1", "true"):
                head.sendall(_HTTP2_PREFACE)
                if head.recv(9)[3:4] != b"\4":
                    raise OSError("something else listens there")
    except ValueError as error:
        raise ForetellError(f'A cluster is "local" or HOST:PORT, such as 10.0.0.5:6379, not {address!r}.') from error
    except OSError as error:
        raise ForetellError(
            f"No Ray cluster answers at {address}: {error.strerror or error}. "
            'Give the address that `ray start --head` printed, or "local".'
        ) from error
    return parts.hostname
