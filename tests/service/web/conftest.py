from contextlib import ExitStack

import httpx
import pytest

from tests.service.web.stores import SIGNED, TOKEN, serving
from tocsin.service.web.access import Access
from tocsin.service.web.app import create_app
from tocsin.store import Store


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path / "cases.db", create=True) as store:
        yield store


@pytest.fixture
def app_of(store):
    return lambda models=None, **options: create_app(store, models or {}, Access(TOKEN), **options)


@pytest.fixture
def client_of(app_of):
    """Starts a server with these models, and gives a client that has its token."""

    def client(models=None, **options):
        url = stack.enter_context(serving(app_of(models, **options)))
        made = httpx.Client(base_url=url, headers=SIGNED, timeout=120, trust_env=False)
        return stack.enter_context(made)

    with ExitStack() as stack:
        yield client
