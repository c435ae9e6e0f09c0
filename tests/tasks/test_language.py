"""Which language a request is for, and which it is in."""

import pytest

from crewboard import UsageError
from crewboard.library.tasks._language import is_chinese, language_of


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
        "a stack in go",
        "a queue with no dependencies in Go",
        "a stack. Use Java.",
        "a stack, which I would like in Java",
        "a router in TypeScript with Node.js",
        "Port this Python script to Rust",
        "write a Go HTTP server",
        "用go写一个栈",
        "C语言实现链表",
    ],
)
def test_a_language_without_a_toolchain_is_never_quietly_python(bench, text):
    with pytest.raises(UsageError, match="no toolchain"):
        language_of(bench(request=text))


def test_nor_is_a_repository_in_one(bench):
    with pytest.raises(UsageError, match=r"in \.go files"):
        language_of(bench(base={"main.go": ""}, request="add a flag"))


def test_a_spec_may_give_a_version_or_the_language_of_its_prose(bench):
    python = language_of(bench())
    said = ["Python 3.11", "python3", "zh-CN", "English", "Go", "C++"]
    assert [each for each in said if is_another(each, python)] == ["Go", "C++"]


def test_a_request_is_in_the_language_of_its_prose():
    assert not is_chinese('turn "一百二十三万四千五百六十七" into a number')
    assert is_chinese("实现这个函数\n```python\ndef total(items: list[int], start: int = 0) -> int: ...\n```")
