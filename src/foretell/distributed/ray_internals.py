"""The only module that uses Ray's private names, mostly to keep a cluster on one machine off the network.

Ray has no setting for these, or only a variable that it reads once, on import. A patch whose target has moved raises
an error before anything starts.
"""

import os
import secrets
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any
from unittest.mock import patch

from ray._private.authentication_test_utils import reset_auth_token_state


@contextmanager
def on_loopback() -> Iterator[None]:
    """Otherwise Ray swaps 127.0.0.1 for the machine's outward address, which it finds by aiming at a public one."""
    with _environment(RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0"), patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", 0):
        yield


@contextmanager
def private_nodes() -> Iterator[dict[str, Any]]:
    """Nodes that start inside, with the options yielded, listen on loopback, obey this process and report nothing."""
    settings = _environment(
        RAY_USAGE_STATS_ENABLED="0",
        RAY_worker_niceness="0",  # the priority of the threads that they stand in for, not the lowest
        RAY_AUTH_MODE="token",
        RAY_AUTH_TOKEN=secrets.token_hex(32),
        GLOO_SOCKET_IFNAME="lo0" if sys.platform == "darwin" else "lo",
    )
    # Even with the dashboard and usage reports off, this server starts, and asks three clouds' metadata services.
    no_server = patch("ray._private.node.Node.start_api_server", lambda node, **_: setattr(node, "_webui_url", ""))
    try:
        with on_loopback(), settings, no_server:
            reset_auth_token_state()
            yield {"include_dashboard": False, "resources": {"TPU": 0}}  # Ray asks a metadata service about TPUs too
    finally:
        reset_auth_token_state()


def serial_file_listing() -> AbstractContextManager[Any]:
    """Ray Data's threads for listing files race on an optional import, and now and then fail where it is missing."""
    indexer = "ray.data._internal.datasource_v2.common.non_sampling_file_indexer.NonSamplingFileIndexer"
    return patch(f"{indexer}._DEFAULT_NUM_WORKERS", 1)


@contextmanager
def _environment(**values: str) -> Iterator[None]:
    before = {name: os.environ[name] for name in values if name in os.environ}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            os.environ.pop(name, None)
        os.environ.update(before)
