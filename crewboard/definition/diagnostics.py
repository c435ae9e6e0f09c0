"""What the loader has to say about a crew: its mistakes, all at once, and notices."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from typing import NoReturn

from ..errors import UsageError
from .values import Place

MOST_MISTAKES = 100


@dataclass(frozen=True)
class Flaw:
    place: Place | None
    message: str

    def __str__(self) -> str:
        return f"{self.place}: {self.message}" if self.place else self.message


class InvalidCrew(UsageError):
    """A crew with mistakes. The message has one line for each."""

    def __init__(self, flaws: Iterable[Flaw], hint: str = "") -> None:
        self.flaws = sorted(flaws, key=lambda flaw: (str(flaw.place.path), flaw.place.line) if flaw.place else ("", 0))
        lines = [str(flaw) for flaw in self.flaws]
        if len(lines) > 1:
            lines.insert(0, f"the crew has {len(lines)} mistakes{' or more' if len(lines) >= MOST_MISTAKES else ''}")
        super().__init__("\n  ".join(lines), hint)


class Diagnostics:
    def __init__(self) -> None:
        self._flaws: dict[Flaw, None] = {}
        self._notices: dict[str, dict[str, None]] = {}

    def mistake(self, place: Place | None, message: str) -> None:
        self._flaws[Flaw(place, message)] = None
        if len(self._flaws) >= MOST_MISTAKES:
            raise self._error()

    def notice(self, text: str, about: str = "") -> None:
        """Record a notice. The same text about several things makes one notice that lists them."""
        self._notices.setdefault(text, {}).update({about: None} if about else {})

    @property
    def notices(self) -> tuple[str, ...]:
        return tuple(f"{text} ({', '.join(about)})" if about else text for text, about in self._notices.items())

    def stop(self, place: Place | None, message: str) -> NoReturn:
        """Record a mistake after which nothing more can be read, and raise with all the mistakes so far."""
        self.mistake(place, message)
        raise self._error()

    def settle(self) -> None:
        """Raise if there was any mistake."""
        if self._flaws:
            raise self._error()

    def _error(self) -> InvalidCrew:
        return InvalidCrew(self._flaws, "`crew validate PATH` checks a crew, and `crew schema` lists every key")


def closest(name: str, known: Iterable[str], *, cutoff: float = 0.65) -> str | None:
    def evened(text: str) -> str:
        return unicodedata.normalize("NFKC", text[:80]).lower().replace("-", "_")

    by_spelling = {evened(other): other for other in known}
    matches = get_close_matches(evened(name), by_spelling, n=1, cutoff=cutoff)
    return by_spelling[matches[0]] if matches else None


def suggestion(name: str, known: Iterable[str]) -> str:
    """Return the end of a sentence about an unknown name: the nearest known one, or else the choices."""
    choices = sorted(set(known))
    if match := closest(name, choices):
        return f"; did you mean `{match}`?"
    return f"; choose from {', '.join(choices)}" if 0 < len(choices) <= 30 else ""


def quoted(value: object) -> str:
    """Put a value in backticks, cut short enough for a one-line message."""
    text = " ".join(str(value).split())
    return f"`{text if len(text) <= 60 else text[:57] + '...'}`"
