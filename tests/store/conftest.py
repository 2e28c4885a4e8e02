import pytest

from tocsin.store import Store


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path / "cases.db", create=True) as opened:
        yield opened
