import contextlib
import json
import os
import re
import threading

import pytest

from crewboard.board import messages as m
from crewboard.cli.ending import print_ending
from crewboard.cli.progress import Progress
from crewboard.report.headlines import headline

from ..report import stage


@pytest.fixture(autouse=True)
def no_terminal(monkeypatch):
    for name in ("FORCE_COLOR", "NO_COLOR", "TTY_COMPATIBLE", "TTY_INTERACTIVE"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def terminal(monkeypatch, no_terminal):
    for name, value in {"TTY_COMPATIBLE": "1", "TERM": "xterm", "COLUMNS": "110"}.items():
        monkeypatch.setenv(name, value)


def play(messages, **options):
    with Progress(**options) as progress:
        for message in messages:
            progress(message)


def last_view(printed):
    """The lines under the rule, as they were last drawn."""
    return [
        " ".join(line.split()) for line in re.sub(r"\x1b\[[\d;?]*\w", "", printed).rpartition("─" * 110)[2].splitlines()
    ]


def test_off_a_terminal_it_is_plain_lines_on_stderr(tmp_path, capsys):
    play(stage.accepted(tmp_path).board.messages)
    out, err = capsys.readouterr()
    assert (out, "\x1b" in err) == ("", False)
    assert re.search(r"0:09 dev +began +writing the code\n", err)
    assert re.search(r"arbiter +rules +the objection is overruled", err)


def test_json_lines_have_every_message_but_no_prompt(tmp_path, capsys):
    board = stage.accepted(tmp_path).board
    play(board.messages, json_lines=True)
    out, err = capsys.readouterr()
    assert [json.loads(line)["id"] for line in out.splitlines()] == [message.id for message in board.messages]
    assert ("salted hashes" in out, err) == (False, "")


def test_a_terminal_has_a_row_for_each_agent_and_spend_against_the_limits(tmp_path, capsys, terminal):
    play(stage.disputed(tmp_path).board.messages[:10])
    view = last_view(capsys.readouterr().err)
    assert "· dev submitted code: login.py 1.9k tokens" in view
    assert "· review waiting" in view
    assert any(re.match(r"[⠀-⣿] test writing the tests", line) for line in view)
    assert any(re.search(r"calls 2/60 tokens 3.5k/400k cost \$0.0080/\$2.00", line) for line in view)


def test_a_resumed_run_counts_what_it_spent_before_without_telling_it_again(tmp_path, capsys, terminal):
    run = stage.paused(tmp_path)
    history = list(run.board.messages)
    run.open()
    run.post(m.Working(author="dev", task="code", doing="revising"))
    play(run.board.messages[len(history) :], history=history)
    printed = capsys.readouterr().err
    assert any("calls 4/60" in line for line in last_view(printed))
    assert "expects four" not in printed


def test_no_color_holds(tmp_path, capsys, terminal, monkeypatch):
    run = stage.rejected(tmp_path)
    for colourless in ("", "1"):
        monkeypatch.setenv("NO_COLOR", colourless)
        play(run.board.messages)
        print_ending(run.record, run.folder)
        assert bool(re.search(r"\x1b\[(\d+;)*3\dm", "".join(capsys.readouterr()))) != bool(colourless)


def test_what_a_model_wrote_stays_text_on_a_terminal(tmp_path, capsys, terminal):
    run = stage.hostile(tmp_path, "[/bold]\x1b]0;title\x07")
    play(run.board.messages[:-1])
    print_ending(run.record, run.folder)
    for printed in capsys.readouterr():
        assert r"[/bold]\x1b]0;title\x07" in printed
        assert "\x1b]" not in printed


def test_a_prompt_has_the_terminal_to_itself_and_holds_nobody_up(capsys):
    with Progress() as progress:
        with progress.suspended():
            poster = threading.Thread(target=progress, args=[m.Notice(topic="t", text="meanwhile")])
            poster.start()
            poster.join()
            assert capsys.readouterr().err == ""
        assert "meanwhile" in capsys.readouterr().err


@pytest.mark.parametrize("json_lines", [False, True])
def test_a_reader_that_has_gone_away_does_not_stop_the_run(tmp_path, json_lines):
    run = stage.Stage(tmp_path)
    reader, writer = os.pipe()
    os.close(reader)
    with (
        contextlib.suppress(BrokenPipeError),
        os.fdopen(writer, "w") as pipe,
        contextlib.redirect_stdout(pipe),
        contextlib.redirect_stderr(pipe),
        Progress(json_lines) as progress,
    ):
        run.board.watch(progress)
        for text in ("first", "second"):
            run.post(m.Notice(topic="t", text=text))
    assert run.board.messages[-1].text == "second"


def test_the_ending_prints_a_text_result_and_labels_it_unchecked(tmp_path, capsys):
    run = stage.Stage(tmp_path).end(
        "accepted", "all tasks are done", {"RESULT.md": "A\nhaiku"}, result="A\nhaiku", checked=False
    )
    print_ending(run.record, run.folder)
    assert capsys.readouterr().out.startswith("\nA\nhaiku\n\n✓ Accepted, unchecked  all tasks are done")


def ending_of(run, capsys):
    print_ending(run.record, run.folder)
    return [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]


@pytest.mark.parametrize(
    ("hint", "resume_with", "told"),
    [
        ("raise it: crew resume --max-calls 400", {"--max-calls": "400"}, []),
        ("raise it: crew resume --max-calls N", None, ["Hint raise it: crew resume --max-calls N"]),
        ("add credit, then `crew resume`", None, ["Hint add credit, then resume"]),
        ("`crew resume` goes on", None, []),
    ],
)
def test_the_ending_of_a_pause_has_the_way_on_and_any_hint_that_adds_to_it(capsys, hint, resume_with, told):
    run = stage.Stage("crew-output").end("paused", "it stopped", hint=hint, resume_with=resume_with)
    lines = ending_of(run, capsys)
    assert [line for line in lines if line.startswith("Hint")] == told
    assert lines[-1].endswith(f"crew resume {run.folder.absolute()}" + " --max-calls 400" * bool(resume_with))


def test_a_waiting_question_keeps_its_lines(capsys):
    run = stage.Stage("crew-output")
    run.post(m.Question(to="user", key="q", text="Run this?\nmake clean\nmake all", choices=("yes", "no")))
    lines = ending_of(run.end("paused", "waiting"), capsys)
    assert lines[-5:-2] == ["Question Run this?", "make clean", "make all"]
    assert lines[-2].endswith(f"crew approve {run.folder.absolute()}")


def test_the_model_and_sandbox_are_named_once(capsys):
    openings = ({}, {"model": "chosen"}, {"model": "chosen"})
    play(m.Opened(version="0", settings=settings, limits={}, sandbox="landlock") for settings in openings)
    assert capsys.readouterr().err.split() == ["0:00", "runner", "opened", "chosen,", "sandbox", "landlock"]


def test_a_check_gets_a_line_only_if_it_fails_or_has_something_to_say(capsys):
    results = {"quiet": (True, ""), "telling": (True, "7 of 8"), "failing": (False, "")}
    play(m.CheckResult(check=name, passed=passed, summary=summary) for name, (passed, summary) in results.items())
    assert [line.split()[3] for line in capsys.readouterr().err.splitlines()] == ["telling", "failing"]


def test_a_typed_answer_is_told_by_its_fields_and_not_by_its_opening_brace():
    data = {"chapters": ["酵母", "oven"]}
    output = m.Submission(task="outline", text=json.dumps(data, indent=2), data=data)
    assert headline(output).text == 'outline: {"chapters": ["酵母", "oven"]}'
