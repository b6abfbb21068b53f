from contextlib import ExitStack, contextmanager
from itertools import count

import pytest
from fastapi.testclient import TestClient

from foretell.server.app import create_app
from foretell.server.service import Service, ServiceSettings
from tests import samples


@pytest.fixture
def path(tmp_path):
    """A saved baseline model, whose events run from time 0 to 59."""
    samples.fitted("frequency").save(tmp_path / "model.foretell")
    return tmp_path / "model.foretell"


@pytest.fixture(scope="session")
def served():
    """`with served(path) as client`: the whole service, in this process and without a socket."""

    @contextmanager
    def serve(path, access=None, **upkeep):
        with (
            Service(path, ServiceSettings(**upkeep)) as service,
            TestClient(create_app(service, access), "http://127.0.0.1:8000") as client,
        ):
            client.service = service
            yield client

    return serve


@pytest.fixture
def client(served, path):
    with served(path) as client:
        yield client


@pytest.fixture
def client_of(served, tmp_path):
    """Serves a model until the end of the test."""
    numbers = count()
    with ExitStack() as stack:

        def serve(model, **upkeep):
            model.save(path := tmp_path / f"{next(numbers)}.foretell")
            return stack.enter_context(served(path, **upkeep))

        yield serve
