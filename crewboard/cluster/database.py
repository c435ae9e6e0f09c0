"""A connection to PostgreSQL that outlasts a restart of the server, and never tells its password."""

import re
import threading
import time
from collections.abc import Callable
from typing import Any, LiteralString
from urllib.parse import quote, urlencode

import psycopg
from psycopg.conninfo import conninfo_to_dict

from ..board import JournalError
from ..board.board import REDACTED
from ..board.journal import Conflict
from ..errors import CrewError, UsageError

RETRY_SECONDS = 0.25
_SECRET = ("password", "sslpassword")
# Without these, a server that vanished is noticed only after a quarter of an hour.
_DEFAULTS = {
    "application_name": "crewboard",
    "client_encoding": "utf8",
    "connect_timeout": "5",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "tcp_user_timeout": "30000",
}


class Address:
    """A database URL. Its `str` is the URL without the password."""

    def __init__(self, url: str) -> None:
        try:
            given = {name: str(value) for name, value in conninfo_to_dict(url).items()}
        except (psycopg.Error, ValueError):
            given = {}
        # An unescaped @ or / in a password leaves the rest of it in one of these.
        spilled = "@" in given.get("host", "") + given.get("dbname", "") or re.search(r"[^\d,]", given.get("port", ""))
        if not re.match(r"postgres(ql)?://", url) or not given.get("dbname") or spilled:
            raise UsageError(
                "--db should be a URL such as postgresql://USER@HOST:5432/DATABASE",
                "percent-encode any @ / % in a password, or put it in PGPASSWORD or ~/.pgpass",
            )
        self.parameters = _DEFAULTS | given
        self.secrets = [given[name] for name in _SECRET if given.get(name)]
        self._public = {name: value for name, value in given.items() if name not in _SECRET}

    def __str__(self) -> str:
        rest = dict(self._public)
        user = f"{quote(rest.pop('user'), safe='')}@" if "user" in rest else ""
        host = rest.pop("host") if re.fullmatch(r"[\w.-]+", rest.get("host", "")) else ""
        port = f":{rest.pop('port')}" if host and "port" in rest else ""
        name = quote(rest.pop("dbname"), safe="")
        return f"postgresql://{user}{host}{port}/{name}" + f"?{urlencode(rest, safe='/', quote_via=quote)}" * bool(rest)

    def connect(self, **more: Any) -> psycopg.Connection[Any]:
        return psycopg.connect(**self.parameters, **more)  # type: ignore[arg-type]

    def describe(self, error: Exception) -> str:
        """Return the first line of an error, with the passwords redacted."""
        text = str(error).strip().partition("\n")[0]
        for secret in self.secrets:
            text = text.replace(secret, REDACTED)
        return text


class Database:
    """Runs statements on one connection, which it reopens if need be. It is safe to use from any thread.

    Each statement is a transaction of its own, so that a frozen process holds no lock. One whose connection breaks
    is sent again for up to `retry_for` seconds, and so must be harmless if it had been carried out after all.
    """

    def __init__(self, address: Address, retry_for: float = 30, on_outage: Callable[[str], None] | None = None) -> None:
        self.address, self._retry_for, self._on_outage = address, retry_for, on_outage
        self._lock = threading.Lock()
        try:
            self._connection = address.connect(autocommit=True)
        except psycopg.Error as error:
            raise CrewError(
                f"cannot connect to {address}: {address.describe(error)}",
                "check that PostgreSQL runs there, that the database exists, and the user and password",
            ) from None

    def execute(self, statement: LiteralString, **values: Any) -> list[tuple[Any, ...]]:
        """Run a statement, and return its rows, if any. Raises `JournalError`."""
        with self._lock:
            failing_since = None
            while True:
                try:
                    if self._connection.closed:
                        self._connection = self.address.connect(autocommit=True)
                    cursor = self._connection.execute(statement, values or None)
                    return cursor.fetchall() if cursor.description else []
                except psycopg.Error as error:
                    text = f"cannot use {self.address}: {self.address.describe(error)}"
                    if isinstance(error, psycopg.errors.UniqueViolation):
                        raise Conflict(text) from None
                    if not (self._connection.closed or isinstance(error, psycopg.errors.DeadlockDetected)):
                        raise JournalError(text) from None
                if failing_since is None:
                    failing_since = time.monotonic()
                    if self._on_outage:
                        self._on_outage(text)
                elif time.monotonic() - failing_since > self._retry_for:
                    raise JournalError(text)
                time.sleep(RETRY_SECONDS)

    def close(self) -> None:
        self._connection.close()
