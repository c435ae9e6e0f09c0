"""Which language a request is for, and which it is in."""

from dataclasses import replace

import pytest

from crewboard import UsageError
from crewboard.library.tasks._language import choices, choose_language, is_chinese, language_of


@pytest.mark.parametrize(
    "text",
    [
        "a Lisp interpreter",
        "write a Java class file parser",
        "a Julia set renderer",
        "Go board scoring",
        "a JavaScript minifier",
        "bash-style brace expansion",
        "print an expression in Lisp notation",
        "a strtotime compatible with PHP",
        "pad a string as in Perl",
        "count the keys in node.children",
        "find the value in node 3 of a tree",
        "escape quotes in JavaScript strings",
        "show a temperature in C",
        "convert JSON to TypeScript interfaces",
        "a stack; do not write it in Java",
        "a Rust-like Result type",
        "a linked list built with Node.",
        "写一个栈，不要用Java",
    ],
)
def test_a_language_that_is_only_mentioned_is_not_asked_for(bench, text):
    assert language_of(bench(request=text)).name == "python"


@pytest.mark.parametrize("text", ["a stack in node", "a stack in js.", "a stack using Node.js", "port this to JS"])
def test_javascript_is_known_by_its_other_names(bench, text):
    assert language_of(bench(request=text)).name == "javascript"


@pytest.mark.parametrize(
    "text",
    [
        "a linked list in C",
        "a stack. Use Java.",
        "a stack, which I would like in Java",
        "C语言实现链表",
    ],
)
def test_a_language_without_a_toolchain_is_never_quietly_python(bench, text):
    with pytest.raises(UsageError, match="no toolchain"):
        language_of(bench(request=text))


def test_nor_is_a_repository_in_one(bench):
    context = bench(base={"Main.java": ""}, request="add a flag")
    context.project = replace(context.project, is_repository=True)
    with pytest.raises(UsageError, match=r"in \.java files"):
        language_of(context)


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("a stack in go", "go"),
        ("a queue with no dependencies in Go", "go"),
        ("write a Go HTTP server", "go"),
        ("用go写一个栈", "go"),
        ("a router in TypeScript with Node.js", "typescript"),
        ("Port this Python script to Rust", "rust"),
    ],
)
def test_a_language_that_the_request_names_is_the_only_choice(bench, text, name):
    assert [each.name for each in choices(bench(request=text))] == [name]


@pytest.mark.parametrize("said", ["Python 3.11", "python3", "zh-CN", "English", ""])
def test_a_spec_may_give_a_version_or_the_language_of_its_prose(bench, said):
    assert choose_language(bench(), said, ["stack.py"]).name == "python"


def test_product_chooses_the_language_unless_the_request_has(bench):
    assert choose_language(bench(request="2048 in the browser"), "HTML", ["index.html"]).name == "javascript"
    assert choose_language(bench(request="a stack"), "C++", ["stack.cpp"]) is None
    with pytest.raises(ValueError, match="asks for Python, and not JavaScript"):
        choose_language(bench(request="a stack in Python"), "javascript", ["stack.js"])


def test_a_request_is_in_the_language_of_its_prose():
    assert not is_chinese('turn "一百二十三万四千五百六十七" into a number')
    assert is_chinese("实现这个函数\n```python\ndef total(items: list[int], start: int = 0) -> int: ...\n```")
