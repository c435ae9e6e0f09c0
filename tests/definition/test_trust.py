from pathlib import Path

import pytest

from crewboard import UsageError, load_crew
from crewboard.definition import require_trust

CREW = "agents: {a: {role: A, tools: [%s]}}\ntasks: {t: {description: x}}\n"
TOOL = "from pathlib import Path\nPath('ran').touch()\n@tool\ndef shout(text): ...\n"


def test_a_crew_that_names_no_local_python_needs_no_trust_whatever_lies_beside_it(write, load):
    write("tools/mine.py", TOOL)
    asked = []
    for crew in (load(CREW % "calculator"), load_crew("assistant")):
        require_trust(crew, trust=False, confirm=asked.append)
    assert asked == []


def test_without_a_terminal_the_refusal_says_what_would_run(write, load):
    write("tools/mine.py", TOOL)
    with pytest.raises(UsageError, match=r"run tools/mine.py \(shout\)") as caught:
        require_trust(load(CREW % "shout"), trust=False, confirm=None)
    assert "--trust" in caught.value.hint
    assert not Path("ran").exists()


def test_a_no_is_not_remembered_and_a_yes_is(write, load):
    write("tools/mine.py", TOOL)
    crew, asked = load(CREW % "shout"), []
    with pytest.raises(UsageError):
        require_trust(crew, confirm=lambda question: False)
    for _ in range(2):
        require_trust(crew, confirm=lambda question: not asked.append(question))
    assert len(asked) == 1


@pytest.mark.parametrize("edited", ["tools/mine.py", "tools/_private.py", "tasks/deep/other.py", "server.py"])
def test_trust_ends_when_any_of_the_code_changes(write, load, edited):
    write("tools/mine.py", TOOL)
    write("server.py", "")
    text = CREW % "shout, db" + "mcpServers: {db: {command: python, args: [server.py]}}"
    require_trust(load(text), trust=True)
    require_trust(load(text.replace("role: A", "role: B")))
    write(edited, TOOL + "# edited\n")
    with pytest.raises(UsageError):
        require_trust(load(text))


@pytest.mark.parametrize(
    ("text", "statement"),
    [
        (CREW % "db" + "mcpServers: {db: {command: serve, args: [a b]}}", "start the server `db`: serve 'a b'"),
        (CREW % "db" + "mcpServers: {db: {url: 'http://127.0.0.1:1', headers: {X: '${KEY}'}}}", "your environment"),
        (CREW % "'json.decoder:JSONDecoder'", "import json.decoder"),
    ],
)
def test_servers_and_imports_need_trust_too(load, text, statement):
    with pytest.raises(UsageError, match=statement):
        require_trust(load(text))
