import os
import subprocess
import sys
import tempfile

from crewboard.workspace.temporary import temporary_folder

KILLED = """
import os
from crewboard.workspace.temporary import temporary_folder
with temporary_folder() as folder:
    (folder / "file").touch()
    os.kill(os.getpid(), 9)
"""


def test_the_next_run_clears_what_a_killed_process_left_and_nothing_that_is_in_use(play, tmp_path, monkeypatch):
    (ground := tmp_path / "ground").mkdir()
    (ground / "crew-notes").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(ground))
    subprocess.run([sys.executable, "-c", KILLED], env=os.environ | {"TMPDIR": str(ground)}, check=False)
    assert len(list(ground.iterdir())) == 2
    with temporary_folder() as in_use:
        (in_use / "file").touch()
        play({"say": ["Hello"]}, "agents: {a: {role: A}}\ntasks: {say: {description: '{request}'}}")
        assert set(ground.iterdir()) == {ground / "crew-notes", in_use}
