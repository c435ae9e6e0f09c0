import pytest

from crewboard.library.arbiters._worded_examples import passage_that_states


@pytest.mark.parametrize(
    ("passage", "claims"),
    [
        ("For a side of 3 the area is 9.", {"area(3)": 9}),
        ('With n = 12, whose digits add up to 3, the result should be "III".', {"numeral(12)": "III"}),
        ('"ab cd" becomes `"Ab Cd"`', {"title('ab cd')": "Ab Cd"}),
        ("Given [1, 2, 3] and 2, it returns: [[1, 2], [3]]", {"chunk([1, 2, 3], size=2)": [[1, 2], [3]]}),
        ("The list's head for [-4] is -4, because 1 is 1.", {"head([-4])": -4}),
        ("1900 gives False", {"is_leap(1900)": False}),
        ("Input: word = 'abc', times = 2\nOutput: 'abcabc'", {"repeat('abc', 2)": "abcabc"}),
        ("prices = [2, 3]\ncounts = [4, 5]\nresult = 2 * 4 + 3 * 5\nresult = 23", {"total([2, 3], [4, 5])": 23}),
    ],
)
def test_a_result_that_the_request_states_is_found(passage, claims):
    assert passage_that_states(claims, f"Write it.\n{passage}\nBe brief.") == passage.replace("\n", " ")


@pytest.mark.parametrize(
    ("passage", "claims"),
    [
        ("For a side of 3 the area is 9.", {"area(3)": 6}),
        ("For a side of 3 the area is 9.", {"area(9)": 9}),
        ("For a side of 3 the area is 9.", {"area(3)": "9"}),
        ("For a side of 3 the area is 9.", {"area(4)": 16, "area(3)": 9}),
        ("For a side of 3 the area is 9.", {"area()": 9}),
        ("For a side of 3 the area is 9.", {}),
        ("For a side of 3 the area must not be 6.", {"area(3)": 6}),
        ("For a side of 3 the area is 6 or more.", {"area(3)": 6}),
        ("A side is at least 3. The limit is 9.", {"area(3)": 9}),
        ("For 3 the perimeter is 12, since half of it is 6.", {"perimeter(3)": 6}),
        ("For [1, 2, 3] it returns 3", {"longest([1, 2])": 3}),
        ("Input: 3\nOutput: 9\nInput: 4\nOutput: 16", {"area(3)": 16}),
        ("Input: 3\n\nAn error returns None", {"area(3)": None}),
        ("For 7 the factors are (7)", {"factors(7)": 7}),
        ("For 1 it returns 1", {"is_odd(1)": True}),
    ],
)
def test_a_result_that_the_request_does_not_state_is_not_found(passage, claims):
    assert passage_that_states(claims, passage) == ""
