"""crew apply --branch and --merge."""

import json
import subprocess
from pathlib import Path

import pytest
from repo_script import CART, CART_TEST, MEAN, MEAN_TEST, SHOP, make_repo, writes

import crewboard
from crewboard.report.commit_message import subject_like
from crewboard.testing import ScriptedEndpoint

from ..fixtures.launcher import crew
from ..fixtures.replies import FILES, contents

PADDED = "".join(f"LINE_{number} = {number}\n" for number in range(9))
BEFORE = SHOP | {"cart.py": PADDED + CART, "old.txt": "unused\n"}
CHANGE = {"cart.py": PADDED + CART + MEAN, "tests/test_mean.py": MEAN_TEST, "old.txt": None, "go": "#!/bin/sh\n"}


@pytest.fixture(autouse=True)
def no_settings_of_the_developers(monkeypatch, tmp_path):
    (tmp_path / "gitconfig").write_text("[user]\nname = Ann\nemail = ann@example.org\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")


@pytest.fixture
def repo(tmp_path):
    return make_repo(tmp_path / "repo", BEFORE)


def git(repo, *words):
    return subprocess.check_output(["git", *words], cwd=repo).decode()


def run_on(repo, change=CHANGE, request="add a mean to the cart", **options):
    Path("crew.yaml").write_text(FILES)
    with ScriptedEndpoint({"code": [writes(change)]}) as endpoint:
        where = options or {"crew": "crew.yaml", "repo": repo}
        return crewboard.kickoff(request, model=endpoint.model, base_url=endpoint.url, **where)


def edit(file, old, new):
    file.write_text(file.read_text().replace(old, new))


def working_files(repo):
    return {path: content for path, content in contents(repo).items() if not path.startswith(".git/")}


def test_a_branch_starts_at_the_runs_commit_and_leaves_all_else_alone(repo):
    began, result = git(repo, "rev-parse", "HEAD"), run_on(repo)
    edit(repo / "cart.py", "LINE_0 = 0", "LINE_0 = 10")
    git(repo, "commit", "-qam", "Move on")
    (repo / "staged.txt").write_text("mine\n")
    git(repo, "add", "staged.txt")
    (repo / ".git/hooks/pre-commit").write_text("#!/bin/sh\nexit 1\n")
    (repo / ".git/hooks/pre-commit").chmod(0o755)
    before = working_files(repo), git(repo, "status", "--porcelain", "--branch")

    done = crew("apply", "--branch", "crew/mean", "--json")
    assert (done.code, done.err, done.last["commit"]) == (0, "", git(repo, "rev-parse", "crew/mean").strip())
    assert (working_files(repo), git(repo, "status", "--porcelain", "--branch")) == before
    assert git(repo, "rev-parse", "crew/mean^") == began
    assert git(repo, "show", "crew/mean:cart.py") == CHANGE["cart.py"]
    summary = git(repo, "show", "--summary", "--format=%an: %s", "crew/mean")
    assert all(words in summary for words in ("Ann: Add a mean to the cart", "100755 go", "delete mode 100644 old.txt"))
    assert "accepted, unchecked" in Path(done.last["summary"]).read_text()
    assert result.id in git(repo, "log", "-1", "--format=%b", "crew/mean")


def test_a_branch_has_the_whole_of_a_revised_change_in_a_folder_of_a_larger_repository(tmp_path):
    top = make_repo(tmp_path / "top", {f"shop/{path}": text for path, text in BEFORE.items()} | {"other.txt": "x\n"})
    first = run_on(top / "shop")
    run_on(None, {"notes.txt": "mean\n"}, "note it", revises=first.folder)
    assert crew("apply", "--branch", "mean").code == 0
    changed = git(top, "diff", "--name-only", "HEAD", "mean").split()
    assert changed == sorted(f"shop/{path}" for path in [*CHANGE, "notes.txt"])


def test_work_that_was_not_committed_stays_off_the_branch_and_is_named(repo):
    edit(repo / "cart.py", "LINE_0 = 0", "LINE_0 = 10")
    (repo / "scratch.txt").write_text("mine\n")
    (repo / "tests/test_cart.py").unlink()
    run_on(repo, CHANGE | {"cart.py": (repo / "cart.py").read_text() + MEAN})
    done = crew("apply", "--branch", "mean")
    assert done.code == 0 and "does not have: cart.py, scratch.txt, tests/test_cart.py" in done.err
    assert git(repo, "show", "mean:cart.py") == CHANGE["cart.py"]
    assert "scratch.txt" not in git(repo, "ls-tree", "-r", "mean")


def test_a_change_that_builds_on_work_that_was_not_committed_makes_no_branch(repo):
    (repo / "scratch.txt").write_text("mine\n")
    run_on(repo, {"scratch.txt": "mine\nand more\n"})
    done = crew("apply", "--branch", "more")
    assert (done.code, "not committed, at scratch.txt" in done.err, git(repo, "branch", "--list", "more")) == (
        1,
        True,
        "",
    )


def test_a_branch_is_stored_with_the_line_ends_that_git_would_give_it(tmp_path):
    repo = make_repo(tmp_path / "repo", {".gitattributes": "*.txt text eol=crlf\n", "a.txt": b"one\r\n"})
    run_on(repo, {"a.txt": "one\ntwo\n"})
    done = crew("apply", "--branch", "two")
    assert (done.err, git(repo, "show", "two:a.txt")) == ("", "one\ntwo\n")


def test_without_a_name_for_git_the_commit_is_made_all_the_same(repo, tmp_path):
    (tmp_path / "gitconfig").write_text("[user]\nuseConfigOnly = true\n")
    run_on(repo)
    assert "--reset-author" in crew("apply", "--branch", "mean").err
    assert git(repo, "log", "-1", "--format=%an", "mean") == "crewboard\n"


def test_a_branch_that_cannot_be_made_is_refused_in_one_line(repo, tmp_path):
    run_on(repo)
    git(repo, "branch", "taken")
    refs = git(repo, "for-each-ref")
    names = {"taken": "already", "a b": "cannot be", "": "cannot be", "@{-1}": "cannot be", "taken/too": "no branch"}
    for name, words in names.items():
        assert words in crew("apply", f"--branch={name}").err
    assert crew("apply", "--branch", "b", "--merge").code == 2
    assert git(repo, "for-each-ref") == refs
    (tmp_path / "plain").mkdir()
    run_on(tmp_path / "plain", {"a.txt": "a\n"})
    assert "has no commit" in crew("apply", "--branch", "b").err


@pytest.mark.parametrize(
    ("subjects", "expected"),
    [
        ([], "Handle an empty cart"),
        (["Add totals", "Mend the parser", "wip"], "Handle an empty cart"),
        (["add totals.", "mend the parser."], "handle an empty cart."),
        (["feat: add totals", "chore(deps): bump x", "Merge"], "fix: handle an empty cart"),
        (["feat(cart): add totals", "fix(api)!: drop v1"], "fix(cart): handle an empty cart"),
        (["ENH: Add totals", "BUG: Mend the parser", "DOC: Reword"], "BUG: Handle an empty cart"),
        (["shop: add totals", "net/http: mend it"], "shop: handle an empty cart"),
        (["[api] Add totals", "[cart] Mend it"], "[cart] Handle an empty cart"),
        (["SHOP-1: Add totals", "SHOP-7: Mend it"], "SHOP-9: Handle an empty cart"),
    ],
)
def test_the_subject_is_written_as_most_of_the_projects_are(subjects, expected):
    paths = ["tests/test_cart.py", "shop/cart.py"]
    assert subject_like(subjects, "handle an empty cart.", "fix", paths, "as UTF-8, see SHOP-9") == expected


def test_a_subject_keeps_the_case_of_a_name_and_fits_a_line():
    assert subject_like(["Add x"], "parse_url drops the port", "fix", []) == "parse_url drops the port"
    assert subject_like(["add x"], "HTTPError is raised", "fix", []) == "HTTPError is raised"
    assert subject_like(["Add x"], "word " * 40, "fix", []) == "Word" + " word" * 13


@pytest.mark.long
def test_apply_offers_a_merge_which_keeps_both_changes_and_can_be_undone(repo):
    run_on(repo)
    edit(repo / "cart.py", "LINE_0 = 0", "LINE_0 = 10")
    (repo / "tests/test_red.py").write_text("def test_red():\n    assert False\n")
    before = working_files(repo)
    refused = crew("apply")
    assert refused.code == 1 and refused.err.rstrip().endswith("--merge")
    done = crew("apply", "--merge")
    assert done.code == 0 and "2 passed, 1 failed" in done.err, done.err
    assert (repo / "cart.py").read_text() == CHANGE["cart.py"].replace("LINE_0 = 0", "LINE_0 = 10")
    assert "Nothing to do" in crew("apply", "--merge").out
    assert len(crew("runs", "--json").out.splitlines()) == 1
    assert crew("undo").code == 0
    assert working_files(repo) == before


@pytest.mark.long
def test_a_merge_follows_a_file_that_was_renamed(repo):
    run_on(repo, {"cart.py": CHANGE["cart.py"]})
    (repo / "cart.py").rename(repo / "basket.py")
    edit(repo / "tests/test_cart.py", "from cart", "from basket")
    assert crew("apply", "--merge", "--json").last["files"] == {"basket.py": "changed"}
    assert (repo / "basket.py").read_text() == CHANGE["cart.py"]


@pytest.mark.parametrize(
    ("path", "text", "place"),
    [
        ("cart.py", PADDED + CART + "\n\ndef other():\n    pass\n", "cart.py:14"),
        ("old.txt", "used after all\n", "old.txt"),
        ("go", "mine\n", "go:1"),
    ],
)
def test_a_conflict_changes_nothing_and_says_where(repo, path, text, place):
    run_on(repo)
    (repo / path).write_text(text)
    before, done = contents(repo), crew("apply", "--merge")
    assert (done.code, f"conflict at {place}\n" in done.err, contents(repo)) == (1, True, before), done.err


@pytest.mark.long
@pytest.mark.parametrize(
    ("files", "failing"),
    [
        ({"cart.py": "len = None\n" + PADDED + CART}, "test_mean"),
        ({"tests/test_cart.py": CART_TEST + "\n\ndef test_old():\n    open('old.txt')\n"}, "test_old"),
    ],
    ids=["a test of the run's", "a test of the user's"],
)
def test_a_merge_that_fails_a_test_changes_nothing_and_names_it(repo, files, failing):
    run_on(repo)
    for path, text in files.items():
        (repo / path).write_text(text)
    before, done = contents(repo), crew("apply", "--merge")
    assert (done.code, failing in done.err, contents(repo)) == (1, True, before), done.err


@pytest.mark.long
@pytest.mark.parametrize("is_applied", [False, True])
def test_a_revision_is_merged_whole_whether_or_not_the_run_before_it_was_applied(repo, is_applied):
    first = run_on(repo)
    if is_applied:
        crew("apply")
    revised = CHANGE["cart.py"].replace("/ len(xs)", "/ max(1, len(xs))")
    run_on(None, {"cart.py": revised}, "allow no items", revises=first.folder)
    edit(repo / "cart.py", "LINE_0 = 0", "LINE_0 = 10")
    assert crew("apply", "--merge").code == 0
    assert (repo / "cart.py").read_text() == revised.replace("LINE_0 = 0", "LINE_0 = 10")
    assert (repo / "go").exists() and not (repo / "old.txt").exists()


def test_a_file_that_was_committed_with_crlf_keeps_it(tmp_path):
    repo = make_repo(tmp_path / "repo", {"a.txt": b"one\r\n"})
    git(repo, "config", "core.autocrlf", "input")
    run_on(repo, {"a.txt": "one\ntwo\n"})
    assert (crew("apply", "--branch", "two").err, git(repo, "show", "two:a.txt")) == ("", "one\r\ntwo\r\n")


def test_a_run_whose_record_lacks_the_newer_keys_is_committed(repo):
    record = run_on(repo).folder / "run.json"
    newer = ("criteria", "baseline", "resume_with")
    record.write_text(
        json.dumps({key: value for key, value in json.loads(record.read_text()).items() if key not in newer})
    )
    assert crew("apply", "--branch", "mean").code == 0


@pytest.mark.long
def test_one_file_that_was_moved_is_not_taken_for_its_whole_folder(tmp_path):
    repo = make_repo(tmp_path / "repo", {"pkg/a.py": PADDED, "pkg/b.py": ""})
    run_on(repo, {"pkg/a.py": PADDED + MEAN, "pkg/new.py": "NEW = 1\n"})
    (repo / "lib").mkdir()
    (repo / "pkg/a.py").rename(repo / "lib/a.py")
    assert crew("apply", "--merge", "--json").last["files"] == {"lib/a.py": "changed", "pkg/new.py": "added"}
