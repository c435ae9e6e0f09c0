from pathlib import Path
from textwrap import dedent

import pytest

from crewboard import UsageError, load_crew


@pytest.fixture
def write():
    """Write a file under the working folder, which is a new one for each test."""

    def write(name, content):
        path = Path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else dedent(content).lstrip("\n").encode())
        return path.resolve()

    return write


@pytest.fixture
def load(write):
    return lambda content, **options: load_crew(write("crew.yaml", content), **options)


@pytest.fixture
def mistakes(write):
    """The lines of the error that loading gives: this text as crew.yaml, or else the path `at`."""

    def mistakes(content=None, at="crew.yaml"):
        if content is not None:
            write(at, content)
        with pytest.raises(UsageError) as caught:
            load_crew(at)
        lines = [line.strip() for line in caught.value.message.splitlines()]
        return lines[1:] or lines

    return mistakes
