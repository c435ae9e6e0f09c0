"""Turns the bytes of a user's file into text."""

from dataclasses import dataclass

_UNICODE = ("utf_8", "utf_16", "utf_32")


@dataclass(frozen=True)
class Decoded:
    text: str
    encoding: str
    has_mark: bool = False
    """The bytes began with a byte-order mark, which the text does not have."""


def decode(content: bytes, *others: str, declared: str | None = None) -> Decoded | None:
    """Read the bytes by their mark, as they declare, as UTF-8, or else in the likeliest of the `others` that fits."""
    if content.isascii() and b"\0" not in content:
        return Decoded(content.decode(), declared or "utf_8")
    from charset_normalizer import CharsetMatch, from_bytes

    def rank(match: CharsetMatch) -> tuple[bool, ...]:
        fits = match.could_be_from_charset
        return not match.bom, "\0" in str(match), "utf_8" not in fits, declared not in fits

    # No reading is dropped for looking untidy, as source code and tables often do.
    candidates = [*_UNICODE, *filter(None, [declared]), *others]
    matches = from_bytes(content, cp_isolation=candidates, threshold=float("inf"), preemptive_behaviour=False)
    best = min(matches, key=rank, default=None)
    return None if best is None else Decoded(str(best), best.encoding, best.bom)
