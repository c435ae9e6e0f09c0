"""Reading the web: a page, a search engine, Wikipedia."""

import os
from typing import Annotated

from pydantic import Field

from crewboard import Mistake, tool

from ._html import readable
from ._network import Guard, download, download_json

EVERYWHERE = ("0.0.0.0/0", "::/0")


@tool(group="web", untrusted=True)
def fetch_url(url: str, *, allow: list[str] | str = "", allow_private: bool = False) -> str:
    """Read the web page at an address that you were given or found. Not for guessing addresses, or for binary files."""
    allowed = EVERYWHERE if allow_private else allow.split() if isinstance(allow, str) else allow
    page = download(url.strip(), transport=Guard(allowed))
    text = page.text
    if "\0" in text or page.kind == "application/pdf":
        raise Mistake(f"that is {page.kind or 'a binary file'}, which cannot be read as text.")
    if "html" in page.kind or (not page.kind and text.lstrip().startswith("<")):
        text = readable(text, page.url)
    return f"Source: {page.url}\n\n{text}" + ("\n[the page is longer than can be fetched]" if page.cut else "")


@tool(group="web", untrusted=True)
def web_search(query: str, limit: Annotated[int, Field(ge=1, le=20)] = 5, *, endpoint: str = "") -> str:
    """Search the web for current facts and for sources. It gives titles, addresses and snippets, not whole pages."""
    endpoint = endpoint or os.environ.get("CREW_SEARCH_URL", "")
    if not endpoint:
        raise Mistake("no search endpoint is set (CREW_SEARCH_URL). Do without it, and tell the user so.")
    results = download_json(endpoint, {"q": query, "format": "json"}).get("results") or []
    found = [each for each in results if each.get("url")][:limit]
    entries = [f"{each.get('title') or ''}\n{each['url']}\n{each.get('content') or ''}".strip() for each in found]
    return "\n\n".join(entries) or "Nothing was found. Try other words."


@tool(group="web", untrusted=True, pure=True)
def wikipedia(
    query: str,
    language: Annotated[str, Field(pattern=r"^[a-z]{2,6}(-[a-z]{2,9}){0,2}$")] = "en",
    *,
    endpoint: str = "https://{language}.wikipedia.org/w/api.php",
    contact: str = "",
) -> str:
    """Look a subject up on Wikipedia, and get the introductions of the best articles. Not for news or opinions."""
    answer = download_json(
        endpoint.replace("{language}", language),
        {"action": "query", "format": "json", "formatversion": 2}
        | {"generator": "search", "gsrsearch": query, "gsrlimit": 3}
        | {"prop": "extracts|info", "exintro": 1, "explaintext": 1, "inprop": "url"},
        contact or os.environ.get("CREW_CONTACT", ""),
    )
    if "error" in answer:
        raise Mistake(f"Wikipedia refused the search: {answer['error'].get('info')}")
    pages = sorted(answer.get("query", {}).get("pages", []), key=lambda page: page.get("index", 0))
    entries = [f"{page['title']}\n{page.get('fullurl', '')}\n{page.get('extract', '')}".strip() for page in pages]
    return "\n\n".join(entries) or "No article was found. Try other words."
