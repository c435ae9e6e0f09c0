"""Blocks and edits whose text holds fences or dividers, odd paths, and data beside files."""

import pytest

from crewboard.gateway.replies import parse_files
from crewboard.workspace import apply_edit, clean_path

CODE = "```python\nX = 1\n```"
COVERS = '{"covers": {"C1": ["test_x"]}}'


def edit(old, new, width=7):
    return f"{'<' * width} SEARCH\n{old}{'=' * width}\n{new}{'>' * width} REPLACE\n"


def read(reply, files):
    return parse_files(reply, None, files, files.__getitem__)


@pytest.mark.parametrize(
    ("text", "old", "new"),
    [
        ("Usage\n=====\n\nCall total.\n", "Usage\n=====\n\nCall total.\n", "Usage\n=====\n\nCall double.\n"),
        ("Install\n=======\n\nUse pip.\n", "Install\n=======\n\nUse pip.\n", "Install\n=======\n\nUse uv.\n"),
        ("Install\n=======\n\nUse pip.\n", "Install\n=======\n", "Set-up\n======\n"),
        ("Install\n=======\n\nUse pip.\n", "Use pip.\n", "Use pip.\n\nLicence\n=======\n\nMIT\n"),
        ("Usage\n=====\n", "Usage\n", "Intro\n=====\n\nUsage\n"),
        ("Returns\n    =======\n    x\n", "Returns\n    =======\n    x\n", "Returns\n    =======\n    y\n"),
        ("<<<<<<< HEAD\na\n=======\nb\n>>>>>>> topic\nc\n", "<<<<<<< HEAD\na\n=======\nb\n>>>>>>> topic\n", "b\n"),
        ("Run:\n```\nmake\n```\n", "```\nmake\n```\n", "```sh\nmake all\n```\n"),
        ("Run:\n```\nmake\n```\n", "make\n```\n", "make\n```\n\nDone.\n"),
        ("", "", "Install\n=======\n"),
    ],
)
@pytest.mark.parametrize("form", ["a.rst\n@", "a.rst\n```rst\n@```", "```\na.rst\n@```"])
def test_an_edit_whose_text_holds_dividers_or_fences_lands_as_meant(text, old, new, form):
    files = read(f"{form.replace('@', edit(old, new))}\n\nb.py\n{CODE}", {"a.rst": text})
    assert (files.edits, files.named, files.faults) == ([("a.rst", old, new)], {"b.py": "X = 1\n"}, [])
    assert apply_edit(text, old, new) == text.replace(old, new, 1)


def test_an_edit_is_read_against_the_file_as_earlier_edits_left_it():
    second = "Licence\n=======\n\nMIT\n", "Licence\n=======\n\nBSD\n"
    reply = "a.rst\n" + edit("End\n", second[0]) + edit(*second)
    assert read(reply, {"a.rst": "End\n"}).edits[1] == ("a.rst", *second)


@pytest.mark.parametrize(
    "reply",
    [
        edit("Install\n=======\n\nUse conda.\n", "Install\n=======\n\nUse uv.\n"),
        edit("Install\n", "Preface\n=======\n\nInstall\n"),
        edit("Use pip.\n", edit("a\n", "b\n")),
        edit("Use pip.\n", "End with\n>>>>>>> REPLACE\nalways.\n"),
        "<<<<<<< SEARCH\nUse pip.\n=======\nUse uv.\n" + edit("Install\n", "Set-up\n"),
    ],
)
def test_an_edit_that_can_be_read_in_two_ways_is_sent_back(reply):
    files = read(f"a.rst\n{reply}", {"a.rst": "Install\n=======\n\nUse pip.\n"})
    assert (files.edits, files.named) == ([], {})
    assert "a.rst" in files.faults[0]
    assert "twelve signs" in files.faults[0]


def test_longer_markers_carry_any_text():
    old, new = "Install\n", "Preface\n=======\n" + edit("a\n", "b\n")
    assert read("a.rst\n" + edit(old, new, 12), {"a.rst": "Install\n=======\n"}).edits == [("a.rst", old, new)]


@pytest.mark.parametrize(
    ("name", "language", "content"),
    [
        ("README.md", "markdown", "# Run\n```\nmake\n```\nMore.\n"),
        ("README.md", "", "Set this:\n```\nservices:\n```\n"),
        ("README.md", "md", "Layout:\n\n```\nsetup.py\n```\n"),
        ("README.md", "md", "It prints:\n```\n\nhello\n\n```\n"),
        ("README.md", "md", "1. Build\n   ```\n   make\n   ```\n2. Run\n"),
        ("notes.txt", "text", "Run:\n```\nmake\n```\n"),
        ("brief.md.jinja", "jinja", "Reply as in:\n```\n{{ x }}\n```\n"),
        ("a.py", "python", "def f():\n    pass\n\n\nHELP = '''\n```\nf():\n```\n'''\n"),
        ("a.py", "python", 'OPENING = """\n```python\n"""\n'),
        ("a.py", "", 'CLOSING = """\n```\n"""\n'),
        ("lib.rs", "rust", 'const HELP: &str = r#"\n```\nf()\n```\n"#;\n'),
        ("a.js", "js", "/*\n```\nf()\n```\n*/\nf();\n"),
        ("a.sh", "bash", "cat <<EOF\n```\nmake\n```\nEOF\n"),
        ("a.yml", "yaml", "body: |\n  ```\n  make\n  ```\nname: x\n"),
        ("a.py", "python", 'BROKEN = """\n'),
        ("compose.yml", "yaml", "volumes:\n  data:\n"),
    ],
)
@pytest.mark.parametrize(
    "following", ['\n\nb.py\n```python\n"""B."""\n```', '\nb.py\n```\n"""B."""\n```\nRun it:\n```\nmake\n```']
)
def test_a_file_keeps_the_fences_that_it_holds(name, language, content, following):
    files = parse_files(f"{name}\n```{language}\n{content}```{following}")
    assert (files.named, files.faults) == ({name: content, "b.py": '"""B."""\n'}, [])


@pytest.mark.parametrize(
    "content", ["Install it\n```\nmake\n```\nThen go\n", "Layout\n\n```\nsetup.py\n```\n", "End with\n```\nalways.\n"]
)
def test_a_block_that_could_end_in_two_places_is_sent_back_and_a_longer_fence_settles_it(content):
    files = parse_files(f"a.py\n{CODE}\nREADME.md\n```md\n{content}```")
    assert (list(files.named), files.unnamed) == (["a.py"], [])
    assert "README.md" in files.faults[0]
    assert "`````" in files.faults[0]
    assert parse_files(f"README.md\n`````md\n{content}`````").named == {"README.md": content}


@pytest.mark.parametrize("after", ["\nRun it\n```\nmake\n```", "\n\nThat is all.\n\n```\nmake\n```", "\n```\n"])
def test_what_follows_a_file_is_no_part_of_it(after):
    files = parse_files(f"a.py\n{CODE}{after}")
    assert (files.named, files.faults) == ({"a.py": "X = 1\n"}, [])


@pytest.mark.parametrize(
    "name",
    [
        "app/[id]/page.tsx",
        "[id].tsx",
        "app/(shop)/[[...slug]]/page.tsx",
        "routes/$id/+page.svelte",
        "{{name}}/setup.py",
        "docs/user guide.md",
        "src/my app/main.py",
    ],
)
@pytest.mark.parametrize(
    "header",
    [
        "@\n```",
        "**@**\n```",
        "### `@` (new)\n```",
        "File: @\n```",
        "[@](@)\n```",
        "Here is the new `@`:\n```",
        "Here is @:\n```",
        "```@",
        "```text @",
        '```text title="@"',
        "```\n// @",
    ],
)
def test_a_path_with_brackets_or_spaces_is_read_whole(name, header):
    assert parse_files(f"{header.replace('@', name)}\nX\n```").named == {name: "X\n"}
    assert clean_path(name) == name


@pytest.mark.parametrize(
    ("name", "language"),
    [
        ("Makefile", "make"),
        ("ci/Jenkinsfile", "groovy"),
        ("Dockerfile.dev", "Dockerfile"),
        ("bin/deploy", "bash"),
        ("Shop.csproj", "xml"),
        ("demo.ipynb", "json"),
        ("config.yml.example", "yaml"),
        ("fast.pyx", "python"),
    ],
)
def test_a_file_may_have_any_ending_or_none(name, language):
    assert parse_files(f"**{name}**\n```{language}\nX\n```", "a.py").named == {name: "X\n"}


@pytest.mark.parametrize("name", ["Release Notes.md", "My Docs/guide.md", "gradlew"])
def test_a_name_that_could_be_words_needs_a_label_or_a_file_that_exists(name):
    reply = f"**{name}**\n```\nX\n```"
    assert (parse_files(reply).named, parse_files(reply).unnamed) == ({}, ["X\n"])
    assert read(reply, {name: ""}).named == parse_files(f"File: `{name}`\n```\nX\n```").named == {name: "X\n"}


@pytest.mark.parametrize("caption", ["**Updated guide.md**", "Here is my guide.md:", "### Step 2: guide.md"])
def test_the_words_before_a_name_are_no_part_of_it(caption):
    assert parse_files(f"{caption}\n```\nX\n```").named == {"guide.md": "X\n"}


@pytest.mark.parametrize(
    "reply",
    [
        f"t.py\n{CODE}\n```json\n{COVERS}\n```",
        f"```\n{COVERS}\n```\n\n{CODE}",
        f"What `t.py` covers:\n```\n{COVERS}\n```\nt.py\n{CODE}",
        f"t.py\n{CODE}\nt.py\n```json\n{COVERS}\n```",
    ],
)
def test_an_unnamed_json_block_beside_files_is_data(reply):
    files = parse_files(reply, "t.py")
    assert (files.named, files.unnamed, files.data) == ({"t.py": "X = 1\n"}, [], {"covers": {"C1": ["test_x"]}})


def test_json_is_a_file_only_by_name_or_where_a_json_file_is_expected():
    block, content = f"```\n{COVERS}\n```", f"{COVERS}\n"
    assert (parse_files(block, "t.py").named, parse_files(block, "t.py").data) == ({}, None)
    assert parse_files(block, "a.json").named == {"a.json": content}
    named = parse_files(f"t.py\n{CODE}\na.json\n{block}")
    assert (named.named["a.json"], named.data) == (content, None)
