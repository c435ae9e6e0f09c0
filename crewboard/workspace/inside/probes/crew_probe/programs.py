"""What the probes for cargo and go share: taking a command line apart, and following a program's output."""

from __future__ import annotations

import json
import subprocess
from collections.abc import Callable, Container, Sequence
from typing import Any


def split_options(words: Sequence[str], valued: Container[str]) -> tuple[list[list[str]], list[str]]:
    """Return each option as its name and any value, and then the other words. Those in `valued` take a value."""
    options, others, rest = [], [], list(words)
    while rest:
        word = rest.pop(0)
        name, equals, value = word.partition("=")
        if not word.startswith("-"):
            others.append(word)
        elif name in valued:
            options.append([name, value if equals or not rest else rest.pop(0)])
        else:
            options.append([word])
    return options, others


def follow(command: Sequence[str], on_message: Callable[[Any], None], on_text: Callable[[str], None]) -> int:
    """Run a command, hand on each line that it prints as a JSON object or else as text, and return its exit code."""
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8", errors="replace"
    ) as process:
        for line in process.stdout or ():
            try:
                message = json.loads(line) if line.startswith('{"') else None
            except ValueError:
                message = None
            if message is None:
                on_text(line.rstrip("\n"))
            else:
                on_message(message)
    return process.returncode
