import json
import threading
import time

import pytest

from crewboard import Context, Mistake, tool
from crewboard.board import Board, SqliteJournal
from crewboard.board.messages import Answer, Started, ToolCall
from crewboard.errors import Pause
from crewboard.library.tools.slots import slots
from crewboard.turn.observations import Stuck
from crewboard.turn.signature import as_tool
from crewboard.turn.toolbox import Toolbox
from crewboard.workspace import ChangedFiles

from .scripted_steps import play


class Crash(BaseException):
    pass


def new_board():
    board = Board(SqliteJournal(":memory:", create=True))
    board.post(Started(run="r", version="0", request="", crew={}, base={"old.py": board.journal.put([b"old"])[0]}))
    return board


class User:
    """Answers each question once, from a script, and remembers the answer as a board would."""

    def __init__(self, *script):
        self.script, self.answers = list(script), {}

    def __call__(self, text):
        if text not in self.answers:
            if not self.script:
                raise Pause(text)
            choice, _, reason = self.script.pop(0).partition(" ")
            self.answers[text] = Answer(choice=choice, text=reason)
        return self.answers[text]


class Turn:
    """A toolbox and the context behind it."""

    def __init__(self, *functions, board=None, user=None, key="code/0", **more):
        self.board, self.user, self.steps = board or new_board(), user or User(), 0
        self.files = ChangedFiles(self.board.started.base)
        tools = [as_tool(each) if callable(each) else each for each in functions]
        self.box = Toolbox(
            tools, board=self.board, key=key, agent="dev", task="code", context=self, changes=self.files, **more
        )

    @property
    def changes(self):
        return self.files.snapshot()

    def write(self, path, content):
        self.files.update({path: content and self.board.journal.put([content.encode()])[0]})

    def question(self, text, *, choices=()):
        return self.user(text)

    def step(self, *calls):
        self.steps += 1
        spelled = [(name, given if isinstance(given, str) else json.dumps(given)) for name, given in calls]
        return [each.text for each in play(self.box, [spelled], first=self.steps).seen[0]]

    def call(self, tool_name, **arguments):
        return self.step((tool_name, arguments))[0]

    def offered(self):
        return [each.name for each in self.box.offered()]


def add(a: int, b: int):
    return a + b


@tool(group="files")
def put(path: str, content: str | None, context: Context):
    context.write(path, content)


def counting(*faults, **traits):
    """A tool named `act` that raises each of `faults` in turn, then works; and the list of its calls."""
    calls = []

    @tool(**traits)
    def act(what: str = ""):
        calls.append(what)
        if len(calls) <= len(faults):
            raise faults[len(calls) - 1]
        return f"did {what}"

    return act, calls


def test_a_call_is_journaled_under_its_step_with_its_result():
    turn = Turn(add)
    assert turn.call("add", a=1, b=2) == "3"
    [entry] = turn.board.all(ToolCall)
    assert (entry.key, entry.author, entry.task, entry.ok) == ("code/0/1.0", "dev", "code", True)
    assert (entry.arguments, entry.result) == ({"a": 1, "b": 2}, "3")


@pytest.mark.parametrize(
    ("name", "arguments", "cause"),
    [
        ("ad", "{}", "no such tool. Did you mean add?"),
        ("add", '{"a": 1', "not valid JSON"),
        ("add", "[" * 100_000, "not valid JSON"),
        ("add", '{"a": ' + "[" * 400 + "]" * 400 + "}", "nested too deeply"),
        ("add", "[1, 2]", "one JSON object"),
        ("add", '{"a": NaN, "b": 1}', "bad arguments: a"),
        ("add", "", "a: Field required"),
        ("act", "{}", "KeyError: 'lost'"),
    ],
    ids=lambda value: value[:16],
)
def test_every_failure_comes_back_in_one_shape(name, arguments, cause):
    turn = Turn(add, counting(KeyError("lost"))[0])
    [observation] = turn.step((name, arguments))
    assert observation.startswith(f"Error from {name}: ") and cause in observation
    assert [(entry.ok, entry.refused) for entry in turn.board.all(ToolCall)] == [(False, name == "ad")]


def test_a_tool_that_exits_does_not_end_the_process():
    assert Turn(counting(SystemExit(3))[0]).call("act") == "Error from act: SystemExit: 3"


def test_a_mistake_marked_as_a_refusal_is_recorded_as_one():
    class Trespass(Mistake):
        refused = True

    turn = Turn(counting(Trespass("not yours"))[0])
    assert turn.call("act") == "Error from act: not yours"
    assert turn.board.all(ToolCall)[0].refused


def test_arguments_encoded_twice_are_understood():
    assert Turn(add).step(("add", json.dumps('{"a": 1, "b": 2}'))) == ["3"]


def test_independent_calls_run_together_and_are_observed_in_order():
    together = threading.Barrier(3, timeout=20)

    def meet(name: str, context: Context):
        together.wait()
        context.write(name, name)
        return name

    turn = Turn(meet)
    assert turn.step(*[("meet", {"name": name}) for name in "abc"]) == ["a", "b", "c"]
    assert {entry.result: list(entry.writes) for entry in turn.board.all(ToolCall)} == {n: [n] for n in "abc"}


def test_a_call_sees_the_files_written_before_it_in_the_step_and_none_after():
    def look(context: Context):
        return sorted(context.changes)

    writes = [("put", {"path": path, "content": "x"}) for path in "ab"]
    assert Turn(put, look).step(writes[0], ("look", {}), writes[1])[1] == '["a"]'


@pytest.mark.parametrize("stop", [Pause("limit"), Crash()])
def test_a_stop_passes_through_after_its_siblings_are_journaled(stop):
    act, calls = counting(stop)

    def slow():
        while not calls:
            time.sleep(0.01)
        time.sleep(0.05)
        return "finished"

    turn = Turn(act, slow)
    with pytest.raises(type(stop)):
        turn.step(("act", {}), ("slow", {}))
    assert [entry.result for entry in turn.board.all(ToolCall)] == ["finished"]


def test_a_call_that_times_out_is_reported_and_can_no_longer_write():
    release, over = threading.Event(), threading.Event()

    @tool(timeout=0.05)
    def hang(context: Context):
        write = context.write
        release.wait(20)
        try:
            write("late.py", "x")
        finally:
            over.set()

    turn = Turn(hang)
    assert "no result after 0.05 s" in turn.call("hang")
    release.set()
    assert over.wait(20) and turn.changes == {}


def test_waiting_for_a_person_does_not_count_against_the_time_out():
    @tool(timeout=0.3)
    def consult(context: Context):
        return context.question("Which?").text

    @tool(timeout=0.01, group="board")
    def colleague():
        time.sleep(0.1)
        return "hello"

    turn = Turn(consult, colleague, user=lambda _: time.sleep(0.5) or Answer(text="that one"))
    assert turn.step(("consult", {}), ("colleague", {})) == ["that one", "hello"]


@pytest.mark.parametrize(
    ("faults", "traits", "tries", "works"),
    [
        ([ConnectionError()], {}, 2, True),
        ([TimeoutError()] * 2, {"retries": 1}, 2, False),
        ([ValueError()], {}, 1, False),
        ([ConnectionError()], {"risk": "medium"}, 1, False),
    ],
)
def test_only_passing_faults_of_safe_tools_are_retried(faults, traits, tries, works):
    act, calls = counting(*faults, **traits)
    assert (Turn(act, user=User("yes")).call("act", what="it") == "did it") == works
    assert len(calls) == tries


def test_a_pure_tool_runs_once_for_the_same_arguments_in_any_turn_but_a_failure_is_not_cached():
    act, calls = counting(ValueError(), pure=True)
    shared = as_tool(act)
    results = [Turn(shared, key=str(key)).call("act", what=what) for key, what in enumerate("aaab")]
    assert results[1:] == ["did a", "did a", "did b"] and calls == ["a", "a", "b"]


def test_a_pure_tool_that_takes_the_context_runs_again_after_a_change():
    @tool(pure=True)
    def count(context: Context):
        return len(context.changes)

    turn = Turn(count, put)
    assert turn.step(("count", {}), ("put", {"path": "a", "content": "x"}), ("count", {})) == ["0", "Done.", "1"]


def test_a_repeated_call_gets_one_nudge_and_then_ends_the_turn():
    turn = Turn(add)
    assert turn.step(*[("add", {"a": 1, "b": 2})] * 3) == ["3"] * 3
    assert turn.call("add", a=5, b=5) == "10"
    assert "made this call before" in turn.call("add", b=2, a=1)
    with pytest.raises(Stuck, match="dev kept calling add"):
        turn.call("add", a=1, b=2)


def test_a_repeat_after_a_change_or_a_compaction_is_no_loop():
    turn = Turn(add, put)
    for content in "abc":
        turn.call("put", path="f", content=content)
        assert turn.call("add", a=1, b=2) == "3"
    turn.box.forget_repeats()
    assert turn.call("add", a=1, b=2) == "3"


LONG = "".join(f"line {number}\n" for number in range(1000))


def dump():
    return LONG


def test_a_long_result_is_cut_and_can_be_read_to_its_end():
    turn = Turn(dump, window=4096)
    assert turn.offered() == ["dump"]
    page, read = turn.call("dump"), ""
    assert turn.offered() == ["dump"] and len(page) < 2200
    while "[cut at" in page:
        read += page.rpartition("\n[cut at")[0]
        assert page.endswith(f"read_more(result=1, offset={len(read)})]")
        page = turn.call("read_more", result=1, offset=len(read))
    assert read + page == LONG
    assert "no result 2" in turn.call("read_more", result=2, offset=0)
    assert "offset must be" in turn.call("read_more", result=1, offset=-1)


def test_a_key_reaches_neither_the_model_nor_the_journal():
    turn = Turn(counting(ValueError("bad key sk-1234567890"))[0], slots)
    turn.board.hide(["sk-1234567890"])
    seen = turn.call("act") + turn.call("slots", name="key", value="sk-1234567890") + turn.box.pinned()
    assert "[redacted]" in seen and "sk-123" not in seen + "".join(turn.board.journal.entries())


def many(count, group):
    made = [tool(group=group)(lambda: "ok") for _ in range(count)]
    for number, function in enumerate(made):
        function.__name__ = f"{group}{number}"
    return made


def test_past_eight_tools_are_offered_by_group():
    assert len(Turn(put, slots, *many(8, "git")).offered()) == 10
    turn = Turn(put, *many(7, "git"), *many(2, "db"))
    assert turn.offered() == ["put", "open_tools"]
    assert "- db: db0, db1" in turn.box.offered()[1].description
    assert "The groups: git, db" in turn.call("open_tools", group="sql")
    turn.call("open_tools", group="db")
    assert turn.offered() == ["put", "db0", "db1", "open_tools"]


def test_tools_that_share_a_name_are_both_kept():
    theirs = many(1, "disk")[0]
    theirs.__name__ = "put"
    turn = Turn(theirs, put)
    assert turn.offered() == ["disk_put", "put"] and turn.call("disk_put") == "ok"


def test_slots_are_written_read_cleared_and_bounded():
    turn = Turn(slots)
    assert turn.box.pinned() == ""
    turn.step(("slots", {"name": "plan", "value": "a, b"}), ("slots", {"name": "port", "value": 80}))
    assert turn.call("slots", name="port") == "80"
    assert "there is room for" in turn.call("slots", name="plan", value="x" * 5000)
    turn.call("slots", name="port", value="")
    assert turn.box.pinned() == "Your slots:\n- plan: a, b"
    assert "no slot 'port'" in turn.call("slots", name="port")


@pytest.mark.parametrize("replay", [False, True], ids=["resumed", "replayed"])
def test_a_recorded_turn_gets_its_results_and_effects_back_without_running_a_tool(replay):
    act, calls = counting()

    def play(**more):
        turn = Turn(act, put, slots, dump, *many(9, "git"), window=4096, **more)
        writes = [("new.py", "new"), ("old.py", "changed"), ("old.py", "old"), ("gone.py", "x"), ("gone.py", None)]
        seen = turn.step(("act", {}), ("dump", {}), *[("put", {"path": p, "content": c}) for p, c in writes])
        seen += turn.step(("slots", {"name": "a", "value": "b"}), ("open_tools", {"group": "git"}))
        seen += turn.step(("read_more", {"result": 1, "offset": 3000}), ("act", {}))
        return turn, (seen, turn.changes, turn.offered(), turn.box.pinned())

    first, expected = play()
    entries = len(first.board.messages)
    second, got = play(recorded=first.board) if replay else play(board=first.board)
    assert got == expected and list(second.changes) == ["new.py"] and len(calls) == 2
    assert len(second.board.messages) == entries
    assert second.board.journal.get(second.changes["new.py"]) == b"new"


def test_a_replay_pauses_at_a_call_that_was_never_made():
    act, calls = counting()
    with pytest.raises(Pause, match="no result for the call of act"):
        Turn(act, recorded=new_board()).call("act")
    assert calls == []


def test_a_turn_begun_afresh_does_not_get_a_result_from_other_files():
    def show(context: Context):
        return sorted(context.changes)

    board = new_board()
    for path in "ab":
        turn = Turn(put, show, board=board)
        turn.call("put", path=path, content="x")
        assert turn.call("show") == f'["{path}"]'


@pytest.mark.parametrize(("risk", "asked"), [("low", 0), ("medium", 1), ("high", 2)])
def test_low_risk_runs_medium_asks_and_high_asks_twice(risk, asked):
    turn = Turn(counting(risk=risk)[0], user=User("yes", "yes", "yes"))
    assert turn.call("act", what="deploy") == "did deploy"
    assert len(turn.user.answers) == asked and all('{"what": "deploy"}' in text for text in turn.user.answers)


def test_a_refusal_goes_back_with_its_reason_and_a_yes_holds_for_one_call_only():
    act, calls = counting(risk="medium")
    turn = Turn(act, user=User("yes", "no not on a Friday"))
    assert turn.step(("act", {}), ("act", {}))[1].startswith("Error from act: the user refused this call: not on a Fri")
    assert len(calls) == 1


def test_nobody_is_asked_to_approve_bad_arguments():
    assert "bad arguments" in Turn(counting(risk="high")[0]).call("act", wat="x")


def test_a_risky_call_that_a_crash_interrupted_is_asked_about_each_time():
    act, calls = counting(Crash(), Crash(), risk="medium")
    board, user = new_board(), User()

    def resume():
        return Turn(act, board=board, user=user).call("act")

    for question in ("Allow dev", "was interrupted.*try 2"):
        with pytest.raises(Pause, match=question):
            resume()
        user.script.append("yes")
        with pytest.raises(Crash):
            resume()
    with pytest.raises(Pause, match="try 3"):
        resume()
    user.script.append("no")
    assert "may have taken effect; the user refused to repeat it" in resume()
    assert len(calls) == 2
