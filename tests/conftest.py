import pytest

from hedgerow.grow import grower


@pytest.fixture(autouse=True)
def share_small_tables_among_threads(monkeypatch):
    """The tests' tables are small, and would otherwise rarely be divided."""
    monkeypatch.setattr(grower, "VALUES_PER_SHARE", 4_000)
