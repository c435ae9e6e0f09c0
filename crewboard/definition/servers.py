"""An entry of `mcpServers`."""

import re

from .crew import McpServer
from .diagnostics import Diagnostics, quoted
from .forms import ServerForm
from .library import Library
from .values import Place

_SECRET = re.compile(r"authorization|api.?key|token|secret|password", re.IGNORECASE)


def build_server(name: str, form: ServerForm, place: Place, library: Library, diagnostics: Diagnostics) -> McpServer:
    subject = f"server `{name}`"
    if bool(form.command) == bool(form.url):
        diagnostics.mistake(place, f"{subject} has either a `command` or a `url`")
    elif form.url and not form.url.startswith(("http://", "https://", "${")):
        diagnostics.mistake(place, f"{subject}: `url` should begin with http:// or https://, not {quoted(form.url)}")
    elif form.url and (form.args or form.env):
        diagnostics.mistake(place, f"{subject}: `args` and `env` belong to a server that has a `command`")
    elif form.command and form.headers:
        diagnostics.mistake(place, f"{subject}: `headers` belong to a server that has a `url`")
    for key, value in (form.env | form.headers).items():
        if _SECRET.search(key) and "${" not in value:
            diagnostics.notice(f"`{key}` is recorded with the run; write ${{VAR}} to keep a key out of it", subject)

    def anchored(word: str) -> str:
        """Make the path of a file beside the crew file absolute, so that it is found from any folder."""
        if not re.fullmatch(r"[^-$\n][^\n]{0,200}", word) or not re.search(r"[./]", word):
            return word
        return next((str(path) for path in library.path(word, place) if path.is_file()), word)

    return McpServer(
        command=anchored(form.command) if form.command else None,
        args=tuple(map(anchored, form.args)),
        env=form.env,
        url=form.url or None,
        headers=form.headers,
        risk=form.risk,
    )
