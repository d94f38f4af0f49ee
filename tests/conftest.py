import os
from uuid import uuid4

import pytest
from hypothesis import settings

from tmbench.base import remembered

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def _own_cache(tmp_path_factory):
    """Gives the whole run and its workers one cache, so that the user's own is left alone."""
    base = tmp_path_factory.getbasetemp()
    shared_by_workers = base.parent if os.environ.get("PYTEST_XDIST_WORKER") else base
    os.environ["TMBENCH_CACHE"] = str(shared_by_workers / "cache")


@pytest.fixture(autouse=True)
def _nothing_remembered(monkeypatch):
    """A test that patches the compiler between two runs must see the patch. A tmbench that a test
    starts as a process of its own still remembers."""
    monkeypatch.setattr(remembered, "_seal", lambda *_: uuid4().bytes)


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    """Build folders and reports land in the test's own folder, never in the checkout."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(os.environ, "COLUMNS", "100")
