"""Imports crewAI late, once, and without the side effects that its import has."""

import functools
import gc
import logging
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from ..workspace.temporary import temporary_folder

_IMPORTING = threading.Lock()


def switch_off_telemetry() -> None:
    """Switch off crewAI's telemetry. Call this before anything that may import crewAI, such as a user's tools."""
    os.environ.update(
        CREWAI_DISABLE_TELEMETRY="true", CREWAI_TRACING_ENABLED="false", CREWAI_DISABLE_VERSION_CHECK="true"
    )


def load_crewai() -> None:
    """Import crewAI, which takes seconds. It is safe to call this from any thread, and again."""
    with _IMPORTING:
        _import_quietly()


class _NoLogin:
    """Stands in for the store of crewAI's cloud tokens, which writes a key file under HOME when it is made."""

    def get_token(self) -> None:
        return None


@functools.cache
def _import_quietly() -> None:
    """Keep the import from reading `.env` and from writing in the user's folders."""
    switch_off_telemetry()
    with (
        temporary_folder() as scratch,
        _without_collecting(),
        _variables_set(CREWAI_STORAGE_DIR=str(scratch), PYTHON_DOTENV_DISABLED="1"),
    ):
        # Changing HOME instead would mislead the other threads.
        from crewai_core import settings
        from crewai_core.auth import token

        with (
            patch.object(settings, "DEFAULT_CONFIG_PATH", Path(scratch, "settings.json")),
            patch.object(token, "TokenManager", _NoLogin),
        ):
            from crewai.events.event_listener import event_listener

    # It prints panels and warnings to standard output whatever `verbose` says.
    event_listener.formatter.verbose = False
    logging.getLogger("crewai").addHandler(logging.NullHandler())


@contextmanager
def _variables_set(**values: str) -> Iterator[None]:
    """Set environment variables for a block.

    Restore only these variables afterwards, because other threads may set others meanwhile.
    """
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value


@contextmanager
def _without_collecting() -> Iterator[None]:
    """Pause the garbage collector.

    The import makes little garbage, and the collector would take an eighth of its time to find that out.
    """
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            if not gc.get_freeze_count():
                gc.freeze()  # Together, these move all that is new to the oldest generation without a look at it.
                gc.unfreeze()
            gc.enable()
