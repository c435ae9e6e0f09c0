"""Runs on many machines. The journal lives in PostgreSQL, and workers take runs from a DBOS queue there."""

from importlib.util import find_spec

from ..errors import UsageError

if not (find_spec("dbos") and find_spec("psycopg")):
    raise UsageError("--db needs the extra `cluster`", "install crewboard again, as crewboard[cluster]")
