"""A web page as text that a model can read."""

import re
from contextlib import suppress
from html.parser import HTMLParser
from urllib.parse import urljoin

_UNSEEN = {"script", "style", "noscript", "template", "svg", "nav"}
_BLOCKS = {"p", "div", "br", "tr", "ul", "ol", "table", "section", "article", "blockquote", "pre", "title", "dt", "dd"}
_MARKS = {f"h{level}": f"\n{'#' * level} " for level in range(1, 7)} | {"li": "\n- ", "td": " | ", "th": " | "}


def readable(html: str, url: str) -> str:
    """Turn HTML into text, with headings, lists and links in Markdown, and without scripts, styles and menus."""
    reader = _Reader(url)
    reader.feed(html)
    reader.close()
    return "\n".join(line.rstrip() for line in "".join(reader.parts).splitlines() if line.strip())


class _Reader(HTMLParser):
    def __init__(self, url: str) -> None:
        super().__init__()
        self.parts = ["\n"]
        self._url = url
        self._unseen = 0
        self._verbatim = False
        self._link = ""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._unseen += tag in _UNSEEN
        if self._unseen:
            return
        self._verbatim |= tag == "pre"
        if tag in _BLOCKS or tag in _MARKS:
            self.parts.append(_MARKS.get(tag, "\n"))
        elif tag == "a" and (target := dict(attrs).get("href")) and not target.startswith(("#", "javascript:")):
            with suppress(ValueError):
                self._link = urljoin(self._url, target)
                self.parts.append("[")

    def handle_endtag(self, tag: str) -> None:
        self._verbatim &= tag != "pre"
        if tag in _UNSEEN:
            self._unseen = max(0, self._unseen - 1)
        elif tag == "a" and self._link:
            self.parts.append(f"]({self._link})")
            self._link = ""
        elif tag in _BLOCKS or _MARKS.get(tag, "").startswith("\n"):
            self.parts.append("\n")

    def handle_data(self, data: str) -> None:
        if not self._verbatim:
            data = re.sub(r"\s+", " ", data)
            data = data.lstrip() if self.parts[-1][-1].isspace() else data
        if data and not self._unseen:
            self.parts.append(data)
