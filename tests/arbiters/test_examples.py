import pytest

from crewboard.library.tasks.python._examples import find_examples


@pytest.mark.parametrize(
    "text",
    [
        *(f"f(1, 'a') {link} [2]" for link in ("==", "=>", "==>", "->", "➞", "=", "returns", "should return", "#")),
        "f(1, 'a')  # returns [2]",
        "* `f(1, 'a')` returns `[2]`.",
        'assert f(1,"a") == [ 2 ]  # as it is not odd',
        ">>> f(1, 'a')\n[2]\n\nMore text.",
        ">>> f(1, 'a') == [2]\nTrue",
        ">>> from m import f\n>>> f(1, 'a')\n[2]",
        "def f(n, s):\n    For n = 1, s = 'a' the output should be [2].",
        "def f(n, s):\n    Input: s = 'a', n = 1\n    Output: [2] # two",
        "A bug.\nf(1, 'a') returns []\nf(1, 'a') should return [2]",
    ],
)
def test_an_example_is_found_in_each_form(text):
    assert find_examples(text) == [("f(1, 'a')", "[2]")]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("f(1) == 2.5. It is exact.", ["2.5"]),
        ("f(1) => true", ["True"]),
        ("f(1) == 2, f(2) == 4 and f(3) == 6", ["2", "4", "6"]),
        ("f(')') == '# . '", ["'# . '"]),
        (">>> f([])\n>>> f([1])\n1", ["None", "1"]),
        ("f(1) == 2\nf(1) == 3", ["2", "3"]),
    ],
)
def test_the_value_is_read_whole(text, expected):
    assert [example.expected for example in find_examples(text)] == expected


@pytest.mark.parametrize("call", ["round(f(1), 2)", "sorted(f('ba'))", "len(set(f(1)))"])
@pytest.mark.parametrize("form", [">>> {}  # a note\n2", "{} == 2"])
def test_a_result_may_be_shown_through_a_built_in(call, form):
    (example,) = find_examples(form.format(call))
    assert (example.function, example.call) == ("f", call)


@pytest.mark.parametrize(
    "text",
    [
        "f(n) == 2",
        "f(1) == 2 + f(0)",
        "f(1) returns 2 items",
        "f(1) returns 1,000",
        "f(1) returns 2 or 3",
        "f(1) != 2",
        "f([1, ...]) == 2",
        "f(1) ==> ('a')",
        "next_id() == 1",
        "stack.pop(0) == 1",
        "len('ab') == 2",
        "len(str(12)) == 2",
        "round(f(1), digits) == 2",
        "eval(f(1)) == 2",
        "register('a', 'b')\nlen(users('a')) == 1",
        "f(1) currently returns 2",
        "f(1) returns 2. It should return 3.",
        "f(1) returns 2, but that is wrong",
        "There is a bug.\nf(1) returns 2",
        "After three tries, login('a', 'b') returns False",
        ">>> register('a', 'b')\n>>> login('a', 'b')\nTrue",
        ">>> allow('k')\nTrue\n>>> allow('k')\nFalse",
        ">>> register('a', 'b')\nTrue\n>>> login('a', 'b')\nTrue\n>>> logout('a')\n>>> login('a', 'b')\nFalse",
        "register('a', 'b')\nlogin('a', 'b') == True",
        ">>> f(1)\nTraceback (most recent call last):\nValueError",
        "f(__import__('os').getcwd()) == 1",
        "def g(n):\n    f(1) == 2",
        "series(1) = 3\nseries(2) = [3, 4]",
        "f(" * 3000,
    ],
)
def test_what_is_in_doubt_is_no_example(text):
    assert [one for one in find_examples(text) if one.function != "register"] == []
