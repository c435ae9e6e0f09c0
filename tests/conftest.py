import os

import pytest


@pytest.fixture(autouse=True)
def isolated(monkeypatch, tmp_path_factory):
    """No test sees the developer's keys or settings, or leaves anything in their folders but cached downloads."""
    for name in list(os.environ):
        if name.startswith(("CREW_", "OPENAI_")) or name.endswith("_API_KEY"):
            monkeypatch.delenv(name)
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("CREW_HOME", str(home))
    monkeypatch.chdir(home)
