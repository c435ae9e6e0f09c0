import asyncio
import json
import re
import shutil
import signal
import threading

import pytest

from crewboard.api.batch import FALSE_STARTS, BatchInterrupted, batch_async
from crewboard.api.batch_input import BatchLine, read_batch
from crewboard.errors import CrewError, UsageError
from crewboard.testing import Fault, ScriptedEndpoint

from ..report.commands import crew, crew_process

ONE_STEP = """
agents:
  writer: {role: Writer, goal: Write}
tasks:
  say: {agent: writer, description: "Say {request}"}
"""
TWO_STEPS = ONE_STEP + "  again: {agent: writer, description: 'Again {request}'}\n"


def orders(count):
    return [f"order-{number}-end" for number in range(count)]


def named(text):
    return set(re.findall(r"order-\d+-end", text))


def echo(request):
    return " ".join(named(request.text))


@pytest.fixture
def start(tmp_path, crew_file):
    def begin(endpoint, given, crew=ONE_STEP, **options):
        options = {"model": endpoint.model, "base_url": endpoint.url, "out": tmp_path / "out"} | options
        return batch_async(given, crew=crew_file(crew), **options)

    return begin


@pytest.fixture
def batch(start):
    """Returns the result, and the requests that it made."""

    def run(given, reply=echo, crew=ONE_STEP, **options):
        with ScriptedEndpoint({"*": reply}) as endpoint:
            return asyncio.run(start(endpoint, given, crew, **options)), endpoint.requests

    return run


def statuses(result):
    return [outcome.status for outcome in result.outcomes]


def test_runs_go_on_at_once_and_none_sees_anothers_text(batch, tmp_path):
    together = threading.Barrier(12, timeout=120)

    def when_all_have_asked(request):
        together.wait()
        return echo(request)

    result, requests = batch(orders(12), when_all_have_asked, TWO_STEPS, concurrency=12)
    assert (result.exit_code, len(requests)) == (0, 24)
    assert all(len(named(request.text)) == 1 for request in requests)
    assert sorted((tmp_path / "out").iterdir()) == sorted(outcome.folder for outcome in result.outcomes)
    for order, outcome in zip(orders(12), result.outcomes, strict=True):
        files = [path for path in outcome.folder.rglob("*") if path.is_file()]
        assert {"run.json", "RESULT.md", "report.html", "run.log", "journal.sqlite"} <= {path.name for path in files}
        assert named(" ".join(path.read_text("latin-1") for path in files)) == {order}


def test_no_more_than_so_many_are_under_way(batch):
    under_way = [0]

    def count(message):
        under_way.append(under_way[-1] + {"started": 1, "ended": -1}.get(message.kind, 0))

    batch(orders(5), concurrency=2, on_message=count)
    assert max(under_way) == 2


def test_a_failure_is_its_runs_own_and_only_it_is_tried_again(batch, tmp_path):
    result, _ = batch(orders(5), lambda request: "ok" if "order-4" in request.text else Fault(400), concurrency=1)
    assert (statuses(result), result.exit_code) == (["paused"] * 4 + ["accepted"], 4)

    again, requests = batch(orders(6)[::-1])
    assert statuses(again) == ["accepted"] * 6
    assert [outcome.skipped for outcome in again.outcomes] == [False, True, False, False, False, False]
    assert (len(requests), len(list((tmp_path / "out").iterdir()))) == (5, 6)


def test_a_repeated_line_is_another_run_and_so_is_other_work(batch):
    assert len(batch(["same", "same"], lambda request: "ok")[1]) == 2
    assert len(batch(["same", "same", "same", BatchLine("same", seed=1)], lambda request: "ok")[1]) == 2
    assert len(batch(["same"], lambda request: "ok", ONE_STEP.replace("Say", "Shout"))[1]) == 1


def test_the_total_budget_holds_across_runs_and_across_reruns(batch):
    result, requests = batch(orders(6), crew=TWO_STEPS, total={"calls": 5}, concurrency=2)
    assert (len(requests), result.exit_code) == (5, 4)
    assert result.outcomes[-1].summary["reason"] == "not started: the batch reached its limit of 5 calls"
    assert batch(orders(6), crew=TWO_STEPS, total={"calls": 5})[1] == []

    result, requests = batch(orders(6), crew=TWO_STEPS, total={"calls": 12})
    assert (len(requests), result.exit_code) == (7, 0)


def test_one_rate_limit_holds_for_all_and_a_cancellation_pauses_them(start):
    async def cancel_after_the_first(endpoint):
        first = asyncio.Event()
        hourly = {"requests_per_minute": 1 / 60}
        working = asyncio.ensure_future(
            start(endpoint, orders(6), settings=hourly, concurrency=3, on_outcome=lambda _: first.set())
        )
        await first.wait()
        working.cancel()
        with pytest.raises(BatchInterrupted) as stopped:
            await working
        return stopped.value.result

    with ScriptedEndpoint({"*": echo}) as endpoint:
        result = asyncio.run(cancel_after_the_first(endpoint))
    assert (len(endpoint.requests), result.exit_code) == (1, 130)
    assert sorted(statuses(result)) == ["accepted"] + ["paused"] * 5


def test_a_batch_gives_up_on_an_endpoint_that_is_down(start):
    with ScriptedEndpoint({}) as endpoint:
        result = asyncio.run(start(endpoint, orders(8), base_url=f"{endpoint.url}/nothing", concurrency=1))
    assert [bool(outcome.folder) for outcome in result.outcomes] == [True] * FALSE_STARTS + [False] * (8 - FALSE_STARTS)
    assert result.exit_code


def test_bad_usage_that_all_runs_share_is_told_once(batch, tmp_path):
    with pytest.raises(UsageError, match="price"):
        batch(orders(5), total={"cost": 1})
    assert not list((tmp_path / "out").iterdir())
    (tmp_path / "file").touch()
    with pytest.raises(UsageError, match="cannot write"):
        batch(orders(5), out=tmp_path / "file" / "out")


def test_a_damaged_run_fails_alone_and_a_half_written_folder_is_mended(batch):
    damaged, unwritten, _ = (outcome.folder for outcome in batch(orders(3))[0].outcomes)
    (damaged / "journal.sqlite").write_text("not a database" * 100)
    shutil.rmtree(unwritten / "artifacts")
    result, requests = batch(orders(3))
    assert (statuses(result), result.exit_code, requests) == (["error", "accepted", "accepted"], 1, [])
    assert (unwritten / "artifacts" / "RESULT.md").is_file()


def test_one_batch_does_not_run_twice_at_once(start):
    async def twice(endpoint):
        return await asyncio.gather(*(start(endpoint, orders(2)) for _ in range(2)), return_exceptions=True)

    with ScriptedEndpoint({"*": echo}) as endpoint:
        results = asyncio.run(twice(endpoint))
    assert sum(isinstance(result, CrewError) for result in results) == 1
    assert len(endpoint.requests) == 2


def test_a_file_holds_requests_or_json():
    text = 'plain\r\n\n{name} is a placeholder\n{"request": "a\u2028b", "inputs": {"n": 1}, "topic": "x", "seed": 2}\n'
    assert read_batch(text) == [
        BatchLine("plain", line=1),
        BatchLine("{name} is a placeholder", line=3),
        BatchLine("a\u2028b", {"n": "1", "topic": "x"}, 2, line=4),
    ]


@pytest.mark.parametrize(
    "line", ['{"request": "cut', "[1]", '{"request": 1}', '{"inputs": []}', '{"seed": "1"}', '{"input": {"a": 1}}']
)
def test_a_bad_line_is_refused_by_its_number(line):
    with pytest.raises(UsageError, match=r"^line 2: "):
        read_batch(f'"fine"\n{line}\n', "a.jsonl")


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.txt", "# To do\n\n## Later\n#12 crashes\n[bug] mend it\n", [("#12 crashes", 4), ("[bug] mend it", 5)]),
        ("-", '[\n  "one",\n\n  {"request":\n "two"}, "three"\n]\n', [("one", 2), ("two", 4), ("three", 5)]),
        ("a.json", '# Mine\n["one", "two"]', [("one", 2), ("two", 2)]),
        ("a.jsonl", '# Mine\n"one"\n', [("one", 2)]),
        (
            "a.csv",
            'Request\r\n"one, and\r\n# more"\r\n\r\n# not this\r\ntwo\r\n',
            [("one, and\n# more", 2), ("two", 6)],
        ),
        ("a.csv", 'build one\n"two, too"\n', [("build one", 1), ("two, too", 2)]),
        ("a.txt", "log each request, then go on\n", [("log each request, then go on", 1)]),
    ],
)
def test_brackets_headers_and_comments_are_no_requests(name, text, expected):
    assert [(each.request, each.line) for each in read_batch(text, name)] == expected


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("name", ["a.csv", "-"])
def test_a_tables_other_columns_are_inputs_and_the_seed(name, separator):
    text = "topic,request,seed,\ntides,explain,2,\n,,,\n,list\n".replace(",", separator)
    assert read_batch(text, name) == [BatchLine("explain", {"topic": "tides"}, 2, line=2), BatchLine("list", line=4)]


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("a.txt", "one\n#build two\n", "line 2: is this a comment"),
        ("a.json", '[\n"one",\n]', "opens a JSON array, but is none: line"),
        ("a.csv", "request\nadd one, then two\n", "line 2: it has a cell under no column"),
        ("a.csv", "add one, then two\n", "line 1: the first row"),
        ("a.csv", "request,request\na,b\n", "line 1: the first row"),
        ("a.csv", 'request\n"never closed\nmore\n', "line 2: not a row"),
        ("a.csv", "request,seed\none,1.5\n", "line 2: `seed`"),
    ],
)
def test_a_file_that_could_be_meant_in_two_ways_is_refused(name, text, words):
    with pytest.raises(UsageError, match=words):
        read_batch(text, name)


def test_a_missing_input_refuses_the_batch_before_any_run(batch, tmp_path):
    with pytest.raises(UsageError, match=r"^line 2: .*topic"):
        batch([BatchLine("a", {"topic": "x"}), "b"], crew=ONE_STEP.replace("Say", "On {topic} say"))
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(("content", "said"), [(None, "cannot read"), (b"\xe9t\xe9", "neither UTF-8")])
def test_the_command_refuses_a_file_that_it_cannot_read(tmp_path, content, said):
    if content:
        (tmp_path / "orders").write_bytes(content)
    told = crew("batch", tmp_path / "orders")
    assert told.code == 2
    assert said in told.err


@pytest.mark.long
def test_the_command_pauses_on_ctrl_c_and_then_goes_on(batch, tmp_path, crew_file):
    (tmp_path / "orders").write_text("\n".join(orders(3)))
    asked, over = threading.Event(), threading.Event()

    def stall_on_the_second(request):
        if "order-1" in request.text:
            asked.set()
            over.wait(120)
        return "ok"

    command = [
        "batch",
        tmp_path / "orders",
        "--crew",
        crew_file(ONE_STEP),
        "--out",
        tmp_path / "out",
        "--concurrency",
        1,
    ]
    with (
        ScriptedEndpoint({"*": stall_on_the_second}) as endpoint,
        crew_process(*command, "--json", "--model", endpoint.model, "--base-url", endpoint.url) as process,
    ):
        assert asked.wait(120)
        process.send_signal(signal.SIGINT)
        *runs, total = map(json.loads, process.communicate(timeout=120)[0].splitlines())
        over.set()
    assert process.returncode == 130
    assert [(run["line"], run["status"], bool(run["id"])) for run in runs] == [
        (1, "accepted", True),
        (2, "paused", True),
        (3, "paused", False),
    ]
    assert (total["status"], total["accepted"], total["paused"], total["usage"]["calls"]) == ("paused", 1, 2, 1)

    assert len(batch(orders(3))[1]) == 2
    with crew_process(*command) as process:
        assert "3 runs: 3 accepted (3 skipped" in process.communicate(timeout=120)[0]
    assert process.returncode == 0
