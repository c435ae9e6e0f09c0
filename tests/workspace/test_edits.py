import pytest

from crewboard.errors import Mistake
from crewboard.workspace import apply_edit

TEXT = "def add(a, b):\n    return a + b\n\n\ndef double(a):\n    return a * 2\n"


def test_the_one_occurrence_is_replaced():
    assert apply_edit(TEXT, "a * 2", "a + a") == TEXT.replace("a * 2", "a + a")
    assert apply_edit(TEXT, "(a):\r\n", "(b):\r\n") == TEXT.replace("(a)", "(b)")
    assert apply_edit("", "", "first") == "first"


@pytest.mark.parametrize(
    ("text", "old", "told"),
    [
        (TEXT, "return", "more than once (lines 2, 6)"),
        ("aaa", "aa", "more than once"),
        (TEXT, "", "is empty"),
        ("", "x", "The file is empty"),
        (TEXT, "def double(x):\n    return x * 2", "5 to 6:\ndef double(a):\n    return a * 2"),
        (TEXT, "def add(a, b):\n\treturn a + b", "1 to 2, which differ only in white space"),
    ],
)
def test_an_edit_that_is_not_exact_and_unique_is_refused_with_what_is_there(text, old, told):
    with pytest.raises(Mistake) as refusal:
        apply_edit(text, old, "new")
    assert told in str(refusal.value)
