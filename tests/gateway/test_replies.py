import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crewboard.errors import Mistake
from crewboard.gateway.abilities import Abilities
from crewboard.gateway.profiles import UNKNOWN
from crewboard.gateway.protocols.chat_replies import ChatReply
from crewboard.gateway.protocols.completion import Progress
from crewboard.gateway.replies import parse_files, parse_json, strip_thinking
from crewboard.gateway.request import Request
from crewboard.gateway.routes import Route

seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None)
CODE = "```python\nX = 1\n```"
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text("ab'\"{}[]\\/#`\n: é😀", max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text('ab{"', max_size=3), inner, max_size=3),
    max_leaves=6,
)
objects = st.dictionaries(st.text("abc}'", max_size=4), values, min_size=1, max_size=3)
pieces = [
    *"{}[]\"'\n\\#:, ",
    "```",
    "~~~",
    "a.py",
    "md",
    "<<<<<<< SEARCH\n",
    "=======\n",
    ">>>>>>> REPLACE\n",
    "\0",
    "1",
]
noise = st.lists(st.sampled_from(pieces), max_size=30).map("".join)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('Sure! It\'s here:\n```json\n{"a": 1}\n```\nUse {name} as you like.', {"a": 1}),
        ("{'a': True, 'b': None, 'c': (1, 2)}", {"a": True, "b": None, "c": [1, 2]}),
        ('{"ok": true, "notes": """salt\nevery "hash" }"""}', {"ok": True, "notes": 'salt\nevery "hash" }'}),
        ('{"a": [1, 2,], }', {"a": [1, 2]}),
        ('{a: 1, // it\'s one\n "url": "http://x/#y" /* } */}', {"a": 1, "url": "http://x/#y"}),
        ('{"a": "two\nlines"}', {"a": "two\nlines"}),
        (r'{"pattern": "\d+"}', {"pattern": r"\d+"}),
        ('Not {"objections": []} but {"objections": [{"claim": "x"}]}', {"objections": [{"claim": "x"}]}),
        ('\ufeff{"标题": "登录"}', {"标题": "登录"}),
        ('{"empty": "", "code": "```\\n{\\n```"}', {"empty": "", "code": "```\n{\n```"}),
    ],
)
def test_an_object_is_found_however_it_is_dressed(text, expected):
    assert parse_json(text) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (" \n", "empty"),
        ("Looks good to me.", "no JSON object"),
        ('[{"claim": "a"}]', "is a list"),
        ('{"objections": [{"claim": "a"}, {"claim": "b', "cut off"),
        ('Like {"objections": []}. Mine: {"objections": [{"claim": "a"}', "cut off"),
        ('{"a": 1 "b": {"c": 2}}', "delimiter"),
        ('{"a": [1, ...]}', "not valid JSON"),
        ('{"a": len("x")}', "not valid JSON"),
        pytest.param('{"a":' * 3000 + "1" + "}" * 3000, "not valid JSON", id="deep"),
    ],
)
def test_what_is_not_an_object_is_refused_with_the_cause(text, cause):
    with pytest.raises(Mistake, match=cause):
        parse_json(text)


@seeded
@given(objects, st.sampled_from([json.dumps, repr]), st.sampled_from(["@", "It's:\n```json\n@\n```\nDone."]))
def test_any_object_survives_its_quoting_and_wrapping(value, write, wrapping):
    assert parse_json(wrapping.replace("@", write(value))) == value


@seeded
@given(objects, st.sampled_from([json.dumps, repr]))
def test_no_part_of_an_object_passes_for_a_whole_one(value, write):
    text = write(value)
    for end in range(len(text)):
        with pytest.raises(Mistake):
            parse_json(text[:end])


@seeded
@given(noise)
def test_noise_raises_nothing_but_a_mistake(text):
    files = parse_files(text, "main.py")
    assert all(line in text for content in files.named.values() for line in content.split("\n"))
    try:
        assert isinstance(parse_json(text), dict)
    except Mistake as mistake:
        assert "object" in str(mistake)


@pytest.mark.parametrize(
    "caption",
    [
        "@",
        "**[`@`]**:",
        "### 2. `@` (updated)",
        "File: @",
        "**Filename:** `@`",
        "- @:",
        "__@__",
        "[@](@)",
        "<b>@</b>",
        "=== @ ===",
        "📄 @",
        "文件：@",
        "Here is the new `@`:",
        "## The module in @",
        "下面是@：",
        "@\n-----\n",
        "// @",
    ],
)
@pytest.mark.parametrize("name", ["auth/login.py", "__init__.py"])
def test_decoration_is_no_part_of_a_name(caption, name):
    assert parse_files(f"Hello.\n\n{caption.replace('@', name)}\n{CODE}").named == {name: "X = 1\n"}


@pytest.mark.parametrize(
    "opening",
    [
        "```python\n# a/b.py\n",
        "```python\n# File: a/b.py\n\n",
        "```\n/* a/b.py */\n",
        "~~~\n<!-- a/b.py -->\n",
        "```python:a/b.py\n",
        '```python title="a/b.py"\n',
        "```a/b.py\n",
        "This goes with c.py:\n```python\n# a/b.py\n",
    ],
)
def test_a_name_may_stand_in_a_comment_or_on_the_fence(opening):
    assert parse_files(f"{opening}X = 1\n{'~~~' if '~' in opening else '```'}").named == {"a/b.py": "X = 1\n"}


@pytest.mark.parametrize(
    "name",
    ["../x.py", "/tmp/x.py", "/etc/passwd", "a/../../x.py", "..\\x.py", "C:\\x.py", "~/x.py", ".env", "Makefile"],
)
@pytest.mark.parametrize("form", ["@\n```\nX\n```", "**`@`**:\n```\nX\n```", "```\n# @\nX\n```"])
def test_a_path_is_never_made_to_look_innocent(name, form):
    assert list(parse_files(form.replace("@", name), "main.py").named) == [name]


@pytest.mark.parametrize(
    "text",
    [
        f"Save as:\n{CODE}",
        f"### Stack.push\n{CODE}",
        f"Example use of slug.py:\n{CODE}",
        f"Both a.py and b.py need this:\n{CODE}",
        f"That was all of slug.py.\n{CODE}",
        f"Input/Output\n{CODE}",
        f"For Node.js:\n{CODE}",
        f"...\n{CODE}",
        "```python\n# os.path\nX = 1\n```",
        "```python\n#!/usr/bin/python\nX = 1\n```",
        "test_slug.py\n```bash\npytest\n```",
    ],
)
def test_a_block_is_not_given_a_name_that_was_only_mentioned(text):
    files = parse_files(text)
    assert (files.named, len(files.unnamed)) == ({}, 1)


def test_a_named_and_an_unnamed_block_are_kept_apart():
    files = parse_files("**[`shop/cart.py`]**:\n```python\nA = 1\n```\nStore this too:\n```python\nB = 2\n```", "x.py")
    assert (files.named, files.unnamed) == ({"shop/cart.py": "A = 1\n"}, ["B = 2\n"])


def test_only_a_lone_block_in_the_right_language_takes_the_default():
    assert parse_files(f"{CODE}\nThen:\n```bash\npytest\n```", "a.py") == parse_files(f"a.py\n{CODE}")
    assert parse_files(f"{CODE}\n{CODE}", "a.py").named == {}
    assert parse_files("```php\n<?php\n```", "a.py").named == {}


def test_code_in_prose_is_no_file():
    assert parse_files("Done: def add(a, b): return a + b. That is add.py.", "add.py") == parse_files("")


@pytest.mark.parametrize(
    ("name", "opening", "content"),
    [
        ("README.md", "```markdown", "# Use\n\n```python\nf()\n```\n\nMore.\n"),
        ("README.md", "```markdown", "Run:\n\n```\npython app.py\n```\n\nOr:\n```\nmake\n```\n"),
        ("README.md", "````", "```\nlone\n"),
        ("README.md", "~~~", "```\nlone\n"),
        ("doc.py", "```python", 'def f():\n    """\n    ```\n    f()\n    ```\n    """\n'),
        ("doc.py", "```python", 'HELP = """\n```\nf()\n```\n"""\n'),
        ("quote.py", "```python", 'QUOTE = \'"""\'\n'),
        ("patch.py", "```python", 'A = 1\nB = """\n<<<<<<< SEARCH\n"""\n'),
        ("pkg/__init__.py", "```python", ""),
    ],
)
@pytest.mark.parametrize("following", [f"\n\nb.py\n{CODE}", "\nb.py\n```\nX = 1\n```"])
def test_fences_inside_a_file_stay_inside(name, opening, content, following):
    text = f"{name}\n{opening}\n{content}{opening.rstrip('markdownpyth')}{following}"
    assert parse_files(text).named == {name: content, "b.py": "X = 1\n"}


def test_a_block_in_a_list_loses_its_indent_and_windows_line_ends():
    text = "1. `a.py`\r\n   ```python\r\n   if x:\r\n       y()\r\n   ```\r\n"
    assert parse_files(text).named == {"a.py": "if x:\n    y()\n"}


def test_a_forgotten_closing_fence_does_not_merge_two_files():
    files = parse_files(f"a.py\n```python\nA = 1\n\nb.py\n{CODE}")
    assert (files.named, files.unclosed) == ({}, True)


@seeded
@given(
    st.dictionaries(
        st.sampled_from(["a.py", "b/c.py", "d.txt", "README.md"]),
        st.lists(st.sampled_from(["x = 1", "", "  y", "e.py", "`z`", "\x0c", "é\u2028"]), max_size=4),
        max_size=3,
    ),
    st.sampled_from(["```", "````", "~~~"]),
)
def test_any_files_come_back_whole_and_a_cut_reply_yields_no_partial_one(lines, fence):
    files = {name: "".join(f"{line}\n" for line in body) for name, body in lines.items()}
    text = "\n\n".join(f"{name}\n{fence}text\n{content}{fence}" for name, content in files.items())
    assert parse_files(text).named == files
    for end in range(len(text)):
        assert parse_files(text[:end]).named.items() <= files.items()


EDIT = "<<<<<<< SEARCH\nA = 1\n...\n=======\nA = 9\n>>>>>>> REPLACE\n"


@pytest.mark.parametrize(
    ("text", "paths"),
    [
        (EDIT, [None]),
        (f"cfg.py\n{EDIT}\n{EDIT}", ["cfg.py", "cfg.py"]),
        (f"cfg.py\n```python\n{EDIT}{EDIT}```", ["cfg.py", "cfg.py"]),
        (f"```python\ncfg.py\n{EDIT}b.py\n{EDIT}```", ["cfg.py", "b.py"]),
    ],
)
def test_edits_are_read_exactly_and_are_never_taken_for_a_file(text, paths):
    files = parse_files(text, "cfg.py")
    assert (files.named, files.edits) == ({}, [(path, "A = 1\n...\n", "A = 9\n") for path in paths])


def test_half_an_edit_is_nothing():
    files = parse_files("cfg.py\n```python\n<<<<<<< SEARCH\nA = 1\n=======\nA = 9\n```")
    assert (files.named, files.edits, files.unclosed) == ({}, [], True)


def test_only_a_leading_thought_is_stripped():
    assert strip_thinking("<think>never ends") == ""
    for text in ["a.py\n```\n</think>\n```", "Tags such as <think> and </think>\nare hidden.", '{"a": "</think>"}']:
        assert strip_thinking(text) == text


fields = [
    "choices",
    "delta",
    "message",
    "content",
    "tool_calls",
    "function",
    "name",
    "arguments",
    "index",
    "id",
    "usage",
]
shapes = st.recursive(
    st.none() | st.integers(-1, 2) | st.sampled_from(["", "a", "{}"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(fields), inner, max_size=3),
    max_leaves=6,
)
parts = st.fixed_dictionaries({}, optional=dict.fromkeys(["function", "id", "index"], shapes))
deltas = st.fixed_dictionaries({}, optional={"content": shapes, "tool_calls": shapes | st.lists(parts, max_size=2)})


@seeded
@given(st.lists(st.tuples(deltas, shapes), min_size=1, max_size=3))
def test_chunks_of_any_shape_make_a_message_that_can_be_used(chunks):
    assembly = ChatReply(Request(Route("m", "m", "", UNKNOWN), Abilities(), []), Progress())
    for delta, usage in chunks:
        assembly.add({"choices": [{"delta": delta}], "usage": usage})
    message = assembly.completion().message
    calls = message.get("tool_calls", [])
    assert isinstance(message["content"], str) or calls
    assert len({call["id"] for call in calls} - {""}) == len(calls)
    assert all(isinstance(value, str) for call in calls for value in call["function"].values())
