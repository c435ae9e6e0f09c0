from hypothesis import given, settings
from hypothesis import strategies as st

from crewboard.board import digest
from crewboard.gateway import Call, count_tokens
from crewboard.gateway.running_totals import RunningTotals

HISTORIES = st.lists(st.lists(st.sampled_from(["a", "字", 'say "x"', ""]), max_size=4), max_size=6)


@settings(database=None, deadline=None)
@given(HISTORIES, st.sampled_from(["", "root ::= x"]))
def test_they_are_what_a_whole_pass_gives_however_the_history_changes(histories, grammar):
    totals = RunningTotals()
    for texts in histories:
        messages = [{"role": "user", "content": text} for text in texts]
        call = Call("key", "task", "agent", messages, ({"name": "t"},), {"b": 1, "a": 2}, seed=3, grammar=grammar)
        stored = digest(messages, call.tools, call.schema, None, 3, (), *filter(None, [grammar]))
        assert (totals.fingerprint(call), totals.tokens(messages)) == (stored, count_tokens(messages))
