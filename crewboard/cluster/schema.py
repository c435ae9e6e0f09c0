"""The tables, which the first worker or submitter makes. DBOS keeps its own beside them, in the schema `dbos`."""

from ..board.journal import FORMAT, require_known_format
from ..errors import CrewError, UsageError
from .database import Address, Database

_TABLES = """
SELECT pg_advisory_xact_lock(hashtext('crewboard'));
CREATE SCHEMA IF NOT EXISTS crewboard;
CREATE TABLE IF NOT EXISTS crewboard.runs (
    id text PRIMARY KEY,
    number bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
    key text UNIQUE,                        -- of a batch's line
    state text NOT NULL CHECK (state IN ('queued', 'running', 'stopped')),
    asked jsonb NOT NULL,                   -- the model, address and limits that the submitter gave
    queued_after integer NOT NULL,          -- how many messages it had when it was submitted or resumed
    pausing boolean NOT NULL DEFAULT false,
    takeovers integer NOT NULL DEFAULT 0,
    worker text,
    holder text,                            -- the one token that may write its journal
    summary text,                           -- run.json, while it is stopped
    log bytea NOT NULL DEFAULT ''
);
CREATE INDEX IF NOT EXISTS runs_by_worker ON crewboard.runs (worker) WHERE state = 'running';
CREATE TABLE IF NOT EXISTS crewboard.entries (
    run text REFERENCES crewboard.runs ON DELETE CASCADE, id integer, body text NOT NULL, PRIMARY KEY (run, id)
);
CREATE TABLE IF NOT EXISTS crewboard.contents (hash text PRIMARY KEY, body bytea NOT NULL);
CREATE TABLE IF NOT EXISTS crewboard.holdings (
    run text REFERENCES crewboard.runs ON DELETE CASCADE,
    hash text REFERENCES crewboard.contents,
    PRIMARY KEY (run, hash)
);
CREATE TABLE IF NOT EXISTS crewboard.workers (
    id text PRIMARY KEY, expires timestamptz NOT NULL, draining boolean NOT NULL
);
CREATE TABLE IF NOT EXISTS crewboard.format (number integer PRIMARY KEY);
"""


def require_schema(database: Database, *, create: bool = False) -> None:
    made = database.execute("SELECT to_regclass('crewboard.format') IS NOT NULL")[0][0]
    if not made and not create:
        raise UsageError(f"there are no runs in {database.address}", 'submit one with: crew kickoff "..." --db URL')
    if not made:
        _create(database)
    found = database.execute("SELECT max(number) FROM crewboard.format")[0][0]
    # The tables are the same in each format so far. The new number only keeps older workers from the new entries.
    if found is None or (create and found < FORMAT):
        database.execute("INSERT INTO crewboard.format VALUES (%(format)s) ON CONFLICT DO NOTHING", format=FORMAT)
    require_known_format(found or FORMAT, database.address)


def _create(database: Database) -> None:
    from dbos import DBOS

    if (encoding := database.execute("SHOW server_encoding")[0][0]) not in ("UTF8", "SQL_ASCII"):
        raise UsageError(f"{database.address} is encoded in {encoding}", "make one with: createdb -E UTF8 -T template0")
    try:
        DBOS.migrate(_for_sqlalchemy(database.address))
    except Exception as error:
        raise CrewError(
            f"cannot make the tables in {database.address}: {database.address.describe(error)}",
            "the first user to connect must be allowed to create schemas there",
        ) from None
    database.execute(_TABLES)


def _for_sqlalchemy(address: Address) -> str:
    from sqlalchemy import URL

    rest = dict(address.parameters)
    user, password, name = rest.pop("user", None), rest.pop("password", None), rest.pop("dbname")
    return URL.create("postgresql", user, password, database=name, query=rest).render_as_string(hide_password=False)
