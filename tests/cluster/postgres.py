"""A PostgreSQL of the tests' own, which listens on a socket in its own folder and nowhere else."""

import os
import pwd
import secrets
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

PASSWORD = "correct-horse-battery"


def _programs():
    on_path = shutil.which("initdb")
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3]))
    return debian[-1].parent if debian else Path(on_path).resolve().parent if on_path else None


class Postgres:
    def __init__(self, programs):
        self._programs = programs
        # Not under pytest's folder, which another user cannot enter, and whose path is too long for a socket.
        self.folder = Path(tempfile.mkdtemp(prefix="crew-pg-", dir="/tmp"))
        self._user = {}
        (self.folder / "password").write_text(PASSWORD)
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            self._user = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            for path in (self.folder, self.folder / "password"):
                os.chown(path, nobody.pw_uid, nobody.pw_gid)
        self._run("initdb", "-U", "crew", "--pwfile=password", "-A", "scram-sha-256", "-E", "UTF8", "--no-locale", "-N")

    def _run(self, program, *arguments, check=True):
        command = [self._programs / program, "-D", self.folder / "data", *arguments]
        ran = subprocess.run(
            command, cwd=self.folder, env={"LC_ALL": "C"}, capture_output=True, text=True, **self._user
        )
        assert ran.returncode == 0 or not check, ran.stdout + ran.stderr

    def start(self):
        self._run("pg_ctl", "start", "-w", "-l", "log", "-o", f"-c listen_addresses= -k {self.folder} -c fsync=off")

    def crash(self):
        self._run("pg_ctl", "stop", "-m", "immediate", check=False)

    def url(self, name):
        return f"postgresql://crew:{PASSWORD}@/{name}?host={self.folder}&port=5432"

    def query(self, url, statement):
        import psycopg

        with psycopg.connect(url, autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def new_database(self):
        name = f"crew_{secrets.token_hex(4)}"
        self.query(self.url("postgres"), f"CREATE DATABASE {name}")
        return self.url(name)


@pytest.fixture(scope="session")
def postgres():
    pytest.importorskip("dbos", reason="the extra `cluster` is not installed")
    if not (programs := _programs()):
        pytest.skip("PostgreSQL is not installed: no initdb on the PATH or in /usr/lib/postgresql")
    server = Postgres(programs)
    try:
        server.start()
        yield server
    finally:
        server.crash()
        shutil.rmtree(server.folder)
