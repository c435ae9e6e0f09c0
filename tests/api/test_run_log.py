import json

from loguru import logger

from crewboard.testing import tool_call

CREW = "agents: {a: {role: A, tools: calculator}}\ntasks: {say: {description: '{request}'}}"


def test_run_log_has_real_levels_while_the_host_program_hears_nothing_from_debug_up(play):
    heard = []
    sink = logger.add(heard.append, level="DEBUG")
    played = play({"say": [tool_call("calculator", expression="1/0"), "Hello"]}, CREW)
    logger.remove(sink)
    records = [json.loads(line)["record"] for line in (played.folder / "run.log").read_text().splitlines()]
    levels = {record["message"]: (record["level"]["name"], record["level"]["no"]) for record in records}
    assert [levels[kind] for kind in ("call", "submission", "ended", "tool")] == [
        ("DEBUG", 10),
        ("INFO", 20),
        ("SUCCESS", 25),
        ("WARNING", 30),
    ]
    assert heard == []
