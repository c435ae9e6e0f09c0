import json
from dataclasses import dataclass

import pytest

from crewboard.cli import main


@dataclass
class Done:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out.splitlines()[-1])


@pytest.fixture
def crew_eval(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["crew", "eval", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return Done(stopped.value.code, *capsys.readouterr())

    return run
