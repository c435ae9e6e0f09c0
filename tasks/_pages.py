"""The web pages of a project."""

import re
from pathlib import PurePosixPath

from crewboard import Context

from ._files import text_of

_NOT_FOR_USERS = {"test", "tests", "__tests__", "fixtures", "testdata", "templates", "views", "partials"}
_TEMPLATE_TAG = re.compile(r"\{%|<%")


def pages_of(context: Context) -> list[str]:
    """List the HTML files that are whole pages, and no template or test data. An index comes first."""
    found = [
        path
        for path in context.paths()
        if path.endswith((".html", ".htm")) and _NOT_FOR_USERS.isdisjoint(PurePosixPath(path).parts)
        if not _TEMPLATE_TAG.search(text_of(context, path) or "")
    ]
    return sorted(found, key=lambda path: (PurePosixPath(path).stem != "index", path.count("/"), path))
