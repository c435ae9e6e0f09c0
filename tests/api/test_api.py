"""The Python API."""

import asyncio
import subprocess
import sys

import pytest

import crewboard
from crewboard.testing import Completion, ScriptedEndpoint, tool_call

from ..fixtures.replies import FILES, GOOD, ONE, always, contents, file, resume

TWO_FILES = """
agents: {a: {role: Developer}}
tasks:
  code: {agent: a, description: "Implement {request}", writes: ["*.py"]}
  docs: {agent: a, description: "Document {request}", writes: ["*.md"]}
"""


def test_importing_crewboard_does_no_work():
    program = "import sys; old = {*sys.modules}; import crewboard; print(*sorted({*sys.modules} - old))"
    new = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert [name for name in new if name.split(".")[0] not in sys.stdlib_module_names] == [
        "crewboard",
        "crewboard.version",
    ]


def test_every_public_name_exists():
    assert all(getattr(crewboard, name) for name in crewboard.__all__)


def test_a_result_tells_how_the_run_ended_and_a_watcher_sees_every_message(play):
    seen = []
    run = play({"say": [Completion("Hello", usage=(70, 3))]}, ONE, on_message=seen.append)
    assert (run.result.exit_code, run.result.id, list(run.result.files)) == (0, run.folder.name, ["RESULT.md"])
    assert run.result.usage.items() >= {"calls": 1, "prompt_tokens": 70, "completion_tokens": 3, "cost": None}.items()
    assert seen == list(run.board.messages)


def test_a_watcher_that_fails_costs_neither_the_run_nor_its_folder(play):
    def broken(message):
        if message.kind in ("call", "ended"):
            raise BrokenPipeError

    assert play({"say": ["Hello"]}, ONE, on_message=broken).file("RESULT.md") == "Hello\n"


def test_a_misspelt_argument_or_limit_is_refused(play):
    with pytest.raises(TypeError, match="limit"):
        play({}, ONE, limit={"calls": 1})
    with pytest.raises(crewboard.UsageError, match="no limit 'call'"):
        play({}, ONE, limits={"call": 1})


def test_inputs_fill_the_crew_and_a_missing_one_is_refused(play):
    crew = ONE.replace("{request}", "{topic}")
    assert "Answer bees" in play({"say": ["Hello"]}, crew, "", inputs={"topic": "bees"}).prompts("say")[0]
    with pytest.raises(crewboard.UsageError, match="topic"):
        play({}, crew, "")


def test_a_question_goes_to_the_callers_function(play):
    crew = ONE.replace("role: Writer", "role: Writer, tools: [ask_user]")
    run = play(
        {"say": [tool_call("ask_user", question="To whom?"), "Hello"]}, crew, ask=lambda each: f"{each.text} Ada"
    )
    assert "To whom? Ada" in run.prompts("say")[1]


def test_runs_that_share_a_loop_keep_their_logs_and_results_apart(crew_file):
    async def both(**options):
        return await asyncio.gather(*(crewboard.kickoff_async(word, **options) for word in ("ants", "bees")))

    with ScriptedEndpoint({"say": lambda request: "ants" if "ants" in request.text else "bees"}) as endpoint:
        ants, bees = asyncio.run(both(crew=crew_file(ONE), model=endpoint.model, base_url=endpoint.url))
    assert (ants.summary["result"], bees.summary["result"]) == ("ants", "bees")
    assert bees.id not in (ants.folder / "run.log").read_text()


def test_the_blocking_form_is_refused_inside_a_loop(play):
    async def inside():
        play({}, ONE)

    with pytest.raises(crewboard.UsageError, match="event loop"):
        asyncio.run(inside())


def test_a_callers_timeout_pauses_the_run_and_is_raised_as_a_timeout(crew_file, tmp_path):
    async def impatient():
        loop = asyncio.get_running_loop()

        def hang(_):
            loop.call_soon_threadsafe(timeout.reschedule, 0)
            return Completion("Never heard", delay=600)

        with ScriptedEndpoint({"say": [hang]}) as endpoint:
            async with asyncio.timeout(None) as timeout:
                await crewboard.kickoff_async(
                    "hi", crew=crew_file(ONE), model=endpoint.model, base_url=endpoint.url, out=tmp_path / "out"
                )

    try:
        asyncio.run(impatient())
    except BaseException as error:
        raised = error
    assert isinstance(raised, TimeoutError)
    (folder,) = (tmp_path / "out").iterdir()
    assert resume(folder, {"say": ["Hello"]})[0].status == "accepted"


def test_a_revision_delivers_the_earlier_files_with_its_changes(play):
    first = play({"code": [f"{GOOD}\n{file('size.py', 'SIZE = 1')}"]}, FILES)
    second = play({"code": [file("size.py", "SIZE = 2")]}, FILES, "double the size", revises=first.folder)
    assert contents(second.folder / "artifacts") == contents(first.folder / "artifacts") | {"size.py": b"SIZE = 2\n"}


def test_in_a_revision_a_task_may_leave_its_files_as_they_are(play):
    first = play({"code": [GOOD], "docs": [file("usage.md", "Call it")]}, TWO_FILES)
    script = {"code": always(GOOD), "docs": [file("usage.md", "Call it twice")]}
    second = play(script, TWO_FILES, "reword the docs", revises=first.folder, strict=False)
    assert (second.status, set(second.result.files)) == ("accepted", {"slug.py", "usage.md"}), second.result.reason


def test_a_revision_that_changes_nothing_still_delivers_the_output_file(play):
    crew = ONE.replace("agent: a,", "agent: a, output_file: poem.md,")
    first = play({"say": ["Roses"]}, crew)
    assert play({"say": ["Roses"]}, crew, "check it", revises=first.folder).result.files == first.result.files
