import os

import pytest

from crewboard.errors import Mistake, UsageError
from crewboard.workspace import repo_map, snapshot

DUMMY_KEY = "-----BEGIN " + "PRIVATE KEY-----\ndummy\n"


def test_a_snapshot_honours_nested_ignore_files(folder, journal):
    kept = ["a.py", "keep.log", "sub/b.log", "sub/top.txt", "out/keep", "local.txt", "sub/build"]
    ignored = ["a.log", "top.txt", "build/x", "build/keep.log", "sub/local.txt", "out/x", "mine", ".git/config"]
    generated = ["node_modules/a/i.js", "e/pyvenv.cfg", "e/lib/a.py", "runs/1/journal.sqlite", "runs/1/artifacts/a.py"]
    rules = {
        ".gitignore": "*.log\n!keep.log\n/top.txt\nbuild/\nout/*\n!out/keep\n!\n\\",
        "sub/.gitignore": "!*.log\nlocal.*",
    }
    root = folder({**dict.fromkeys(kept + ignored + generated, ""), **rules, ".git/info/exclude": "mine"})
    assert set(snapshot(root, journal)) == {*kept, *rules}


def test_part_of_a_repository_keeps_its_rules_unless_it_is_itself_ignored(folder, journal):
    root = folder({".git/HEAD": "", ".gitignore": "*.log\nb/", "a/x.py": "", "a/x.log": "", "b/x.py": ""})
    assert list(snapshot(root / "a", journal)) == list(snapshot(root / "b", journal)) == ["x.py"]


def test_secrets_never_reach_the_journal(folder, journal):
    names = [".env", "a/.env.production", "id_rsa", "tls.key", "x.pem", ".npmrc", "secrets.yaml", "credentials.json"]
    secrets = {**dict.fromkeys(names, "dummy"), "deploy": DUMMY_KEY, ".aws/config": "dummy"}
    kept = {".env.example": "", "secrets.py": "", "ca.pem": "-----BEGIN CERTIFICATE-----", "test_k.py": DUMMY_KEY}
    told = {}
    assert set(snapshot(folder(secrets | kept), journal, told.__setitem__)) == set(kept)
    assert told == dict.fromkeys([*names, "deploy", ".aws"], "it may hold secrets")


def test_links_are_kept_as_links_and_resolve_only_within_the_tree(folder, journal, tmp_path):
    root = folder({"docs/a.md": "inside", ".env": "dummy"})
    (tmp_path / "outside").write_text("dummy")
    links = {
        "b.md": "docs/a.md",
        "d": "docs",
        "out": "../outside",
        "up": "..",
        "env": ".env",
        "docs/loop": ".",
        "x": "x",
    }
    for name, target in links.items():
        (root / name).symlink_to(target)
    os.mkfifo(root / "pipe")
    tree = snapshot(root, journal)
    assert (dict(tree), tree.links) == ({"docs/a.md": b"inside"}, links)
    assert {tree.resolve(path) for path in ("b.md", "d/a.md", "d/loop/loop/a.md", "docs/a.md")} == {"docs/a.md"}
    assert [tree.resolve(path) for path in ("out", "up/outside", "x")] == ["out", "up/outside", "x"]
    with pytest.raises(Mistake, match="d is a symbolic link to docs"):
        tree.overlay({"d/new.md": tree.hashes["docs/a.md"]})


def test_bytes_and_modes_survive_the_round_trip(folder, journal, tmp_path):
    files = {"a.bat": (b"a\r\nb\n", 0o600), "run": (b"\0\xff", 0o755), "odd: name?": (b"#!/bin/sh", 0o644)}
    root = folder({name: content for name, (content, _) in files.items()})
    for name, (_, mode) in files.items():
        (root / name).chmod(mode)
    snapshot(root, journal).export(tmp_path / "out")
    assert {f.name: (f.read_bytes(), f.stat().st_mode & 0o777) for f in (tmp_path / "out").iterdir()} == files


def test_a_missing_folder_is_the_users_mistake(journal, tmp_path):
    with pytest.raises(UsageError, match="not a folder"):
        snapshot(tmp_path / "nothing", journal)


def repository(size):
    files = {f"app/part{n % 40}/module{n}.py": f"def work{n}(user):\n    pass\n" for n in range(size)}
    files["app/web/deep/views.py"] = "class Views:\n    def login(self,\n      user) -> bool:\n        pass\n"
    return files | {"app/limiter.py": "", "logo.png": b"\0login"}


def test_the_map_puts_what_the_request_is_about_first(tree):
    lines = repo_map(tree(repository(200)), "Add rate limiting to the user's login", 1000).splitlines()
    assert lines[:5] == [
        "203 files, in app/ (202). The most relevant first:",
        "app/limiter.py",
        "app/web/deep/views.py",
        "  1: class Views",
        "  2:   def login(self, user) -> bool",
    ]
    assert repo_map(tree(repository(200)), "login, as in module77.py", 1000).splitlines()[1].endswith("module77.py")


@pytest.mark.parametrize("size", [0, 2000])
def test_the_map_never_outgrows_its_bound(tree, size):
    files = tree(repository(size))
    assert all(len(repo_map(files, "登录", bound)) <= bound for bound in (0, 30, 200, 2000))


def test_the_map_outlines_what_the_request_names_and_puts_migrations_last(tree):
    recipes = "".join(f"def first_{n}(): ...\n" for n in range(30)) + "def first_true(): ...\n"
    files = {"app/recipes.py": recipes, "app/migrations/0001_first_true.py": "class Migration: first_true\n"}
    listed = repo_map(tree(files), "Add last_true next to first_true")
    assert "31: def first_true()" in listed
    assert listed.index("app/recipes.py") < listed.index("app/migrations/0")
