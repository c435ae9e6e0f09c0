"""Delivers the user's messages and answers to a run, on this machine or on a cluster."""

import subprocess
import sys
import tempfile
import threading
import time
from typing import TYPE_CHECKING

from ..api import user_input
from ..board.messages import Opened, UserMessage
from ..errors import CrewError
from ..report import FolderRuns, Runs

if TYPE_CHECKING:
    from ..report.server import Speaker

_STARTING_SECONDS, _POLL_SECONDS = 30, 0.1


def speaker_for(place: Runs) -> "Speaker":
    if isinstance(place, FolderRuns):
        return _FolderSpeaker(place)
    from ..cluster.client import Client
    from ..cluster.runs import DatabaseRuns

    assert isinstance(place, DatabaseRuns)
    return Client(place, {})


class _FolderSpeaker:
    def __init__(self, runs: FolderRuns) -> None:
        self._runs = runs

    def say(self, run: str, text: str, to: str | None = None) -> UserMessage:
        return user_input.say(self._runs.folder(run), text, to)

    def answer(self, run: str, said: str, *, question: int | None = None) -> None:
        """Post the answer, and have the run go on in a process of its own, which outlives this one."""
        folder = self._runs.folder(run).absolute()
        user_input.answer(folder, said, question=question)
        board = self._runs.board(run)
        openings, deadline = len(board.all(Opened)), time.monotonic() + _STARTING_SECONDS
        with tempfile.TemporaryFile() as errors:
            command = [sys.executable, "-P", "-m", "crewboard", "resume", str(folder)]
            process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=errors, start_new_session=True
            )
            threading.Thread(target=process.wait, daemon=True).start()
            while time.monotonic() < deadline:
                has_ended = process.returncode is not None
                board.refresh()
                if len(board.all(Opened)) > openings:
                    return
                if has_ended:
                    errors.seek(0)
                    why = errors.read().decode(errors="replace").strip()
                    raise CrewError(f"the answer is on the board, but the run did not go on: {why}")
                time.sleep(_POLL_SECONDS)
