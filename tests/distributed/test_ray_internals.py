"""Each private name of Ray's still has the effect that it is patched for. No cluster starts here."""

import inspect
import os
import re
from pathlib import Path

import pytest

import foretell

ray = pytest.importorskip("ray", reason="the ray extra is not installed")

from foretell.distributed import ray_internals  # noqa: E402


def test_this_machine_is_known_by_its_loopback_address(monkeypatch):
    from ray._private import services

    monkeypatch.setattr(services, "node_ip_address_from_perspective", lambda *_: "the outward address")
    with ray_internals.on_loopback():
        assert ray.util.get_node_ip_address() in ("127.0.0.1", "::1")


def test_a_token_is_demanded_inside_the_block_also_where_the_user_turned_tokens_off(monkeypatch):
    from ray._private.authentication.authentication_utils import is_token_auth_enabled

    with monkeypatch.context() as user:
        user.setenv("RAY_AUTH_MODE", "disabled")
        ray_internals.reset_auth_token_state()
        with ray_internals.private_nodes():
            assert is_token_auth_enabled()
        assert not is_token_auth_enabled()
    ray_internals.reset_auth_token_state()
    assert "RAY_AUTH_TOKEN" not in os.environ


def test_the_server_that_asks_metadata_services_is_started_by_the_patched_method_alone():
    from ray._private import node

    call = "services.start_api_server("
    assert inspect.getsource(node).count(call) == inspect.getsource(node.Node.start_api_server).count(call) == 1
    with ray_internals.private_nodes():
        assert call not in inspect.getsource(node.Node.start_api_server)


def test_files_are_listed_on_one_thread():
    from ray.data._internal.datasource_v2.common.non_sampling_file_indexer import NonSamplingFileIndexer

    with ray_internals.serial_file_listing():
        assert NonSamplingFileIndexer(ignore_missing_paths=False)._num_workers == 1


def test_no_other_module_uses_private_names():
    sources = Path(foretell.__file__).parent.rglob("*.py")
    assert [path.name for path in sources if re.search(r"\bray(\.\w+)*\._", path.read_text())] == ["ray_internals.py"]
