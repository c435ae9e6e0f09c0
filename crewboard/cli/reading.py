"""Text that the user gives a command: in an argument, in a file, or on standard input."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path

from ..errors import UsageError
from ..text import decode


def read_text(file: str | None, hint: str, *, most: int = -1) -> str:
    """Read a file or, with None, standard input, if it is under `most` bytes. `hint` is for a missing file."""
    name = "standard input" if file is None else file
    try:
        if file is None:
            raw = sys.stdin.buffer.read(most)
        else:
            with Path(file).expanduser().open("rb") as opened:
                raw = opened.read(most)
    except OSError as error:
        raise UsageError(f"cannot read {name}: {error.strerror}", hint) from None
    if len(raw) == most:
        raise UsageError(f"{name} is too long for a request", "put long material in files, and give them with --repo")
    if (found := decode(raw)) is None:
        raise UsageError(f"{name} is neither UTF-8 nor UTF-16 text", "save it as UTF-8")
    return found.text


def read_request(request: str | None) -> str:
    """Return a request's text: standard input for `-`, a file's content for `@FILE`, or else the argument."""
    from ..api.starting import LONGEST_REQUEST

    if request is None or (request != "-" and not request.startswith("@")):
        return os.fsencode(request or "").decode(errors="replace")
    file = None if request == "-" else request[1:]
    return read_text(file, "@FILE takes the request from a file", most=4 * LONGEST_REQUEST + 4).replace("\r\n", "\n")


def read_inputs(pairs: Iterable[str] | None) -> dict[str, str]:
    inputs = {}
    for pair in pairs or ():
        name, equals, value = os.fsencode(pair).decode(errors="replace").partition("=")
        if not equals or not name.strip():
            raise UsageError(f"--input {pair} is not KEY=VALUE")
        inputs[name.strip()] = value
    return inputs
