"""The report, `crew diff` and `crew apply` tell of the same changes, whatever the files and however many revisions."""

import shutil
import subprocess
import tempfile
from html.parser import HTMLParser
from pathlib import Path

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from crewboard.board import messages as m

from ..fixtures.replies import contents
from . import stage
from .commands import crew

PATHS = st.sampled_from(["a.txt", "b c.py", "pkg/d.txt", "pkg/deep/e.md", "名.txt"])
LINES = st.sampled_from(["one", "two", "", " ", "-- a", "+ b", "@@ -1 +1 @@", "<b>&amp;</b>", "\\", "\t名"])
TEXTS = st.lists(LINES, max_size=12).map(lambda lines: "".join(f"{line}\n" for line in lines).encode())
ANY_BYTES = TEXTS | st.binary(max_size=70) | TEXTS.map(lambda text: text.replace(b"\n", b"\r\n")[:-1])
PROPERTY = settings(max_examples=25, deadline=None, database=None, suppress_health_check=list(HealthCheck))


def histories(files):
    """A repository, the changes of a run and of those that revise it, and how many of the earlier ones were applied."""
    changes = st.lists(st.dictionaries(PATHS, files | st.none(), min_size=1), min_size=1, max_size=3)
    return st.tuples(st.dictionaries(PATHS, files), changes, st.integers(0, 2))


def play(root, history):
    """Return a copy of the repository as it was, the repository after `crew apply`, and the last run."""
    (files, changes, applied), repo, run = history, root / "repo", None
    repo.mkdir()
    stage.changed_repo(root / "unused", repo, files, {})
    untouched = shutil.copytree(repo, root / "untouched")
    for number, change in enumerate(changes):
        change = {path: new for path, new in change.items() if new != files.get(path)}
        parent = run and run.folder.name
        run = stage.Stage(
            root / "out", f"2026010{number + 1}-run", base=files, repo=m.Repository(path=str(repo)), parent=parent
        )
        run.submit("dev", "code", change)
        kept = {path: new for path, new in change.items() if new is not None}
        run.end("accepted", "done", kept, deleted=tuple(change.keys() - kept.keys()))
        files = {path: new for path, new in (files | change).items() if new is not None}
        if number < applied or number == len(changes) - 1:
            crew("apply", run.folder)
    assert contents(repo) == files
    return untouched, repo, run


class PageAsPatch(HTMLParser):
    """Reads a patch off the page: each file's change, or the whole of one that is new."""

    def __init__(self, page):
        super().__init__()
        self.files, self._into, self._in_change = [], None, False
        self.feed(page.partition('<section id="files">')[2].partition("</section>")[0])

    def handle_starttag(self, tag, attrs):
        names = dict(attrs)
        classes = names.get("class", "").split()
        if "file" in classes:
            self.files.append({"path": "", "state": "", "hunks": "", "source": ""})
        elif tag == "details":
            self._in_change = names["id"].endswith("-change")
        elif self.files and tag == "code" and not self.files[-1]["path"]:
            self._into = "path"
        elif self.files and classes == ["tag", "plain"]:
            self._into = "state"
        elif "diff" in classes and self._in_change:
            self._into = "hunks"
        elif "gutter" in classes:
            self._into = "gutter"
        elif tag == "code" and self._into == "gutter":
            self._into = "source"

    def handle_endtag(self, tag):
        if (tag, self._into) in [("code", "path"), ("span", "state"), ("code", "hunks"), ("code", "source")]:
            self._into = None

    def handle_data(self, data):
        if self._into:
            self.files[-1][self._into] = self.files[-1].get(self._into, "") + data

    def apply(self, folder):
        for file in self.files:
            target = folder / file["path"]
            if file["state"] in ("added", ""):
                target.parent.mkdir(parents=True, exist_ok=True)
                target.write_text(file["source"] + "\n" * ("gutter" in file))
            elif file["state"] == "deleted":
                target.unlink()
            elif file["state"] == "changed":
                patch = f"--- a/{file['path']}\t\n+++ b/{file['path']}\t\n{file['hunks']}"
                subprocess.run(["git", "apply", "--whitespace=nowarn"], input=patch.encode(), cwd=folder, check=True)


@PROPERTY
@given(histories(TEXTS))
def test_the_reports_diff_applied_equals_crew_apply(history):
    with tempfile.TemporaryDirectory() as root:
        untouched, applied, run = play(Path(root), history)
        PageAsPatch((run.folder / "report.html").read_text()).apply(untouched)
        assert contents(untouched) == contents(applied)


@PROPERTY
@given(histories(ANY_BYTES))
def test_crew_diff_applied_equals_crew_apply_to_the_byte(history):
    with tempfile.TemporaryDirectory() as root:
        untouched, applied, run = play(Path(root), history)
        if patch := crew("diff", run.folder).raw:
            subprocess.run(["git", "apply", "--whitespace=nowarn"], input=patch, cwd=untouched, check=True)
        assert contents(untouched) == contents(applied)


def test_a_large_files_diff_is_shown_and_holds_only_what_changed(tmp_path):
    lines = [f"line number {number} of a long file\n" for number in range(30_000)]
    edited = "".join(["first\n", *lines[1:-1], "last\n"]).encode()
    history = {"a.txt": "".join(lines).encode()}, [{"a.txt": edited}], 0
    untouched, applied, run = play(tmp_path, history)
    page = PageAsPatch((run.folder / "report.html").read_text())
    page.apply(untouched)
    assert contents(untouched) == contents(applied)
    assert page.files[0]["hunks"].count("\n") == 12
