import codecs
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crewboard.errors import Mistake
from crewboard.workspace import MAX_FILE_BYTES, Tree, apply_edit, clean_path
from crewboard.workspace.encoding import decode, encode


@pytest.mark.parametrize(
    ("raw", "clean"),
    [("./a//b.py", "a/b.py"), ("a\\b.py", "a/b.py"), (" 登录.py\n", "登录.py"), (".gitignore", ".gitignore")],
)
def test_a_path_is_made_normal(raw, clean):
    assert clean_path(raw) == clean


@pytest.mark.parametrize(
    "raw",
    [
        *("", ".", "/etc/x", "../x", "a/../../x", "a/../x", "..\\x", "C:\\x", "c:x", "\\\\host\\share", "~/x", "a/"),
        *(".git/config", "a/.GIT/hooks/x", "GIT~1/x", ".g\u200cit/x", "a\0b", "a\nb", "\x1b[0m", "a\u202eb", "\ud800"),
        *("x" * 201, "字" * 70, "a/" * 400 + "b", "nul", "*.py", "a /b", "a.", "-rf"),
    ],
    ids=lambda raw: ascii(raw[:20]),
)
def test_a_path_that_is_no_file_in_the_workspace_is_refused(raw):
    with pytest.raises(Mistake, match="relative to the workspace"):
        clean_path(raw)


def test_an_overlay_adds_changes_and_removes_and_leaves_the_original_alone(tree):
    old = tree({"a": "1", "b": "2"})
    new = old.overlay({"a": old.store("a", "3"), "b": None, "c/d": old.store("c/d", "4")})
    assert dict(new) == {"a": b"3", "c/d": b"4"}
    assert dict(old) == {"a": b"1", "b": b"2"}


@pytest.mark.parametrize(
    "added",
    [["README.MD"], ["pkg"], ["Pkg/b.py"], ["readme.md/x"], ["x", "X"], ["x/y", "x"], ["\xe9", "e\u0301"], ["../x"]],
)
def test_names_that_clash_on_some_file_system_are_refused(tree, added):
    base = tree({"README.md": "", "pkg/a.py": ""})
    with pytest.raises(Mistake):
        base.overlay(dict.fromkeys(added, base.store("x", "")))


def test_a_file_may_become_a_folder_and_a_repository_keeps_its_own_clashes(tree):
    base = tree({"pkg": "", "Makefile": "", "makefile": ""})
    digest = base.store("x", "new")
    assert list(base.overlay({"pkg": None, "pkg/a": digest, "makefile": digest})) == ["Makefile", "makefile", "pkg/a"]


def test_a_file_has_a_size_limit(tree):
    tree().store("a", "x" * MAX_FILE_BYTES)
    with pytest.raises(Mistake, match="the limit is 2,000,000"):
        tree().store("a", "x" * (MAX_FILE_BYTES + 1))


def test_reading_a_missing_or_binary_file_is_a_mistake(tree):
    files = tree({"src/login.py": "", "logo.png": b"\x89PNG\0"})
    with pytest.raises(Mistake, match=r"Did you mean src/login\.py"):
        files.text("login.py")
    with pytest.raises(Mistake, match="binary"):
        files.text("logo.png")


@pytest.mark.parametrize(
    ("mark", "encoding", "text"),
    [
        (b"", "utf-8", "é\r\nold\r\n"),
        (b"", "utf-8", "a\r\nb\nold\r\nc\r\nd\n\re"),
        (codecs.BOM_UTF8, "utf-8", "é\nold"),
        (codecs.BOM_UTF16_LE, "utf-16-le", "字\r\nold\r\n"),
        (codecs.BOM_UTF16_BE, "utf-16-be", "字\nold\n"),
        (b"", "latin-1", "café\nold\n"),
        (b"", "utf-8", 'const options = { encoding: "hex" };\nold\n'),
        (b"", "utf-8", "# cost of encoding: 500 ms\nold\n"),
        (b"", "latin-1", "# coding: cp932\n\xfa\x40\x87\x90\nold\n"),
        (b"", "latin-1", "# coding: utf-8\ncafé\nold\n"),
        (b"", "gbk", "# coding: gbk\n# 登录\nold\n"),
    ],
)
def test_an_edit_changes_no_other_byte(tree, journal, mark, encoding, text):
    files = tree({"a": mark + text.encode(encoding)})
    assert files.text("a") == text.replace("\r\n", "\n")
    edited = files.store("a", apply_edit(files.text("a"), "old", "new"))
    assert journal.get(edited) == mark + text.replace("old", "new").encode(encoding)


@settings(database=None, deadline=None)
@given(st.lists(st.sampled_from([b"\r", b"\n", b"a", b"\xe9", b"\xc3\xa9", codecs.BOM_UTF8, b"\xff\xfe"])))
def test_text_that_is_stored_unchanged_keeps_its_bytes(parts):
    content = b"".join(parts)
    assert encode(decode(content), content) == content


def test_a_character_that_the_file_cannot_hold_is_a_mistake(tree):
    with pytest.raises(Mistake, match="latin-1"):
        tree({"a": b"caf\xe9"}).store("a", "字")


def test_an_export_replaces_the_folder_and_keeps_modes(tree, tmp_path):
    tree({"old": ""}).export(tmp_path / "out")
    tree({"bin/run": "x", "new.sh": "#!/bin/sh"}, {"bin/run": 0o750}).export(tmp_path / "out")
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["bin", "new.sh", "out", "run"]
    assert (tmp_path / "out/bin/run").stat().st_mode & 0o777 == 0o750
    assert os.access(tmp_path / "out/new.sh", os.X_OK)


def test_a_failed_export_leaves_the_old_folder_whole(tree, journal, tmp_path):
    good = tree({"a": "kept"})
    good.export(tmp_path / "out")
    with pytest.raises(Exception, match="lacks the file content"):
        Tree(journal, {**good.hashes, "b": "0" * 64}).export(tmp_path / "out")
    with pytest.raises(ValueError, match="outside"):
        Tree(journal, {"../b": good.hashes["a"]}).export(tmp_path / "out")
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["a", "out"]
