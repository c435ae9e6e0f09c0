import json
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from crewboard import UsageError, load_crew
from crewboard.definition import forms, needed_inputs, parse_duration
from crewboard.definition.crew import Crew, Limits

AGENTS = "agents: {a: {role: A}}\n"
LISTING = "{agent: a, description: x, schema: {properties: {parts: {type: array}}}}"


def tasks(**written):
    return AGENTS + "tasks:\n" + "".join(f"  {name}: {task}\n" for name, task in written.items())


def plain(more=""):
    return f"{{agent: a, description: x, {more}}}"


def test_context_is_all_earlier_tasks_unless_given_and_takes_in_what_a_task_reads(load):
    crew = load(
        tasks(
            plan=LISTING,
            code=plain(),
            alone=plain("context: [], checks: [{run: 'true', against: review}]"),
            review=plain("context: [], reviews: code"),
            each=plain("context: alone, for_each: plan.parts"),
            maybe=plain("context: [], when: 'len(plan.parts) > 1 and code'"),
        )
    )
    assert {name: sorted(task.context) for name, task in crew.tasks.items()} == {
        "plan": [],
        "code": ["plan"],
        "alone": [],
        "review": ["code"],
        "each": ["alone", "plan"],
        "maybe": ["code", "plan"],
    }


def test_a_single_value_or_names_with_commas_stand_for_a_list(load):
    crew = load(AGENTS + "tasks:\n  t:\n    description: x\n    writes: a.py, b.py\n    checks: {run: 'echo a, b'}\n")
    assert crew.tasks["t"].writes == ("a.py", "b.py")
    assert [check.run for check in crew.tasks["t"].checks] == ["echo a, b"]


@pytest.mark.parametrize(
    ("text", "seconds"), [("600", 600), ("10m", 600), ("1h30m", 5400), ("1.5 Hours", 5400), ("500ms", 0.5), (9, 9)]
)
def test_a_time_is_seconds_or_has_units(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "soon", "-5", "0", "1h30", "10 parsecs", "1:30", "nan"])
def test_a_time_that_is_unclear_is_refused(text):
    with pytest.raises(ValueError, match="should be a time"):
        parse_duration(text)


@pytest.mark.parametrize("tokens", ["200000", "200k", "0.2M", "'200,000'", "200_000", "2e5"])
def test_limits_are_read_as_people_write_them(load, tokens):
    crew = load(tasks(t=plain()) + f"limits: {{tokens: {tokens}, cost: $2, time: 15m, rounds: 0}}")
    assert crew.limits == Limits(tokens=200_000, cost=2, time=900, rounds=0)


def test_crewais_keys_are_ours_or_are_named_as_having_no_effect(load):
    crew = load("""
        process: sequential
        agents:
          a: {role: A, llm: {model: llama3, provider: ollama, temperature: 0.1}, max_iter: 7, verbose: true}
          b: {role: B, llm: gpt-x, verbose: true, planning: true}
        tasks: {t: {agent: a, description: x, human_input: true}}
    """)
    a, b = crew.agents["a"], crew.agents["b"]
    assert (a.model, a.temperature, a.limits.steps) == ("ollama/llama3", 0.1, 7)
    assert (b.model, b.planning, crew.tasks["t"].approval) == ("gpt-x", "plan-and-execute", True)
    assert "`verbose` has no effect here (agent `a`, agent `b`)" in crew.notices
    assert any(notice.startswith("`process` has no effect") for notice in crew.notices)


def test_all_mistakes_come_at_once_and_none_brings_others_in_its_wake(mistakes):
    assert mistakes("""
        budget: {usd: 2}
        agents:
          coder:
            role: Developer
            temperature: warm
            tools: [calculater]
        tasks:
          code:
            agent: codr
            descripton: Implement {request}
          review:
            agent: coder
            description: Review it
            reviews:
              - cod
        arbiter: jugde
    """) == [
        "crew.yaml:1: the crew: unknown key `budget`; did you mean `limits`?",
        "crew.yaml:1: the crew: unknown key `usd` in `limits`; did you mean `cost`?",
        "crew.yaml:5: agent `coder`: `temperature` should be a number such as 0.5, not `warm`",
        "crew.yaml:6: agent `coder`: unknown tool `calculater`; did you mean `calculator`?",
        "crew.yaml:9: task `code`: unknown agent `codr`; did you mean `coder`?",
        "crew.yaml:10: task `code`: unknown key `descripton`; did you mean `description`?",
        "crew.yaml:15: task `review`: unknown task `cod` in `reviews`; did you mean `code`?",
        "crew.yaml:16: the crew: unknown arbiter `jugde`; did you mean `judge`?",
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (AGENTS, "has no `tasks`"),
        (AGENTS + f"task: {{t: {plain()}}}", "did you mean `tasks`?"),
        (tasks(t="{agent: a}"), "`description` is missing"),
        (tasks(t=""), "task `t` is empty"),
        (tasks(t=plain("context: u"), u=plain()), "cycle: t -> u -> t; `u` has no `context`"),
        (tasks(t=plain("context: v"), u=plain("context: t"), v=plain("context: u")), "cycle: t -> v -> u -> t"),
        (tasks(t=plain("reviews: t")), "names the task itself"),
        (tasks(t=plain("checks: [{run: x, against: nobody}]")), "unknown task `nobody` in `against`"),
        (tasks(t=plain("checks: [{run: x, agianst: t}]")), "did you mean `against`?"),
        (tasks(t=plain("checks: [pytest -q]")), "write `run: pytest -q`"),
        (tasks(t=plain("checks: [{name: x}]")), "either `run`"),
        (tasks(t=plain("writes: '*.py'"), u=plain("writes: '*.py'")), "already task `t`'s"),
        (tasks(t=plain("output_file: A.md"), u=plain("output_file: ./A.md")), "already task `t`'s"),
        (tasks(t=plain("output_file: ../A.md")), "leaves the workspace"),
        (tasks(t=plain("output_file: /tmp/A.md")), "leaves the workspace"),
        (tasks(t=plain("output_file: 'C:\\A.md'")), "leaves the workspace"),
        (tasks(t=plain("writes: a/../../*")), "leaves the workspace"),
        (tasks(t=plain("output_file: docs/")), "should name a file"),
        (tasks(t=plain("writes: a.py, output_file: B.md")), "cannot be used together"),
        (tasks(t=plain("schema: {type: array}")), "should describe an object"),
        (tasks(t=plain("schema: {properties: {a: {type: text}}}")), "at `properties.a.type`"),
        (tasks(t=plain("schema: {$ref: other.json}")), "only references inside"),
        (tasks(t=LISTING, u=plain("for_each: t.part")), "no field `part`; did you mean `parts`?"),
        (tasks(t=plain(), u=plain("for_each: t.parts")), "`t` has no `schema` or `output`"),
        (tasks(t=LISTING, u=plain("for_each: t")), "should be `task.field`"),
        (tasks(t=LISTING, u=plain("for_each: t.parts, output_file: A.md")), "would share one"),
        (tasks(t=plain("writes: '{item.files}'")), "has no `for_each`"),
        (tasks(plan=LISTING, u=plain("when: plna.parts")), "did you mean `plan`?"),
        (tasks(t=plain("when: open('x')")), "cannot have `open('x')`"),
        (tasks(t=plain()) + "authority: u", "unknown task `u` in `authority`"),
        (tasks(t=plain()) + "limits: {calls: -1}", "greater than or equal to 0"),
        (tasks(t=plain()) + "limits: {cost: nan}", "`limits.cost` should be"),
        (tasks(t=plain()) + "limits: {max_calls: 3}", "did you mean `calls`?"),
        (tasks(arbiter=plain()), "is reserved"),
        (tasks(**{"'a[1]'": plain()}), "should be up to 100 letters"),
        (tasks(t=plain()).replace("role: A", "role: A, llm: x, model: y"), "are the same key"),
        (tasks(t=plain()) + "mcpServers: {s: {args: [x]}}", "either a `command` or a `url`"),
    ],
)
def test_one_mistake_gets_one_line_with_its_cause(mistakes, text, cause):
    [found] = mistakes(text)
    assert cause in found
    assert found.startswith("crew.yaml:")


def test_the_arbiter_is_evidence_unless_the_crew_or_the_caller_says_otherwise(load):
    assert [ref.name for ref in load(tasks(t=plain())).arbiter] == ["evidence"]
    text = tasks(t=plain("arbiter: human")) + "arbiter: [{use: evidence, with: {witnesses: 2}}, judge]"
    assert [(ref.name, ref.options) for ref in load(text).arbiter] == [("evidence", {"witnesses": 2}), ("judge", {})]
    overridden = load(text, arbiter="vote, priority")
    assert ([ref.name for ref in overridden.arbiter], overridden.tasks["t"].arbiter) == (["vote", "priority"], ())
    with pytest.raises(UsageError, match=r"--arbiter: unknown arbiter `vot`; did you mean `vote`"):
        load(text, arbiter="vot")


def test_a_crew_is_found_by_name_by_file_and_by_folder(write):
    path = write("team/crews/team.yaml", tasks(t=plain()))
    write("team/crews/other.yaml", tasks(u=plain()))
    write("crews/mine.yml", tasks(t=plain()))
    assert {load_crew(way).source for way in ("team", "team/crews/team", path)} == {str(path)}
    assert load_crew("mine").name == "mine"


def test_a_folder_does_not_hide_the_built_in_crew_of_its_name(write):
    write("research/crew.yaml", tasks(t=plain()))
    assert load_crew("research").source is None
    assert "./research" in load_crew("research").notices[0]
    assert list(load_crew("./research").tasks) == ["t"]


@pytest.mark.parametrize(
    ("name", "cause"),
    [("reserch", "did you mean `research`?"), ("no/such.yaml", "no crew at"), (".", "holds no crew"), ("", "empty")],
)
def test_a_crew_that_is_not_there_is_a_usage_error(mistakes, name, cause):
    assert cause in mistakes(at=name)[0]


WORDS = [*forms.keys(forms.CrewForm), *forms.keys(forms.AgentForm), *forms.keys(forms.TaskForm)]
WORDS += ["a", "t", "run", "with", "against", "llm", "max_iter", "command", "t.x", "", "<<", "~x", "x.json", "solo"]
WORD = st.sampled_from(WORDS)
VALUE = st.recursive(
    WORD | st.none() | st.integers(-1, 3), lambda v: st.lists(v, max_size=2) | st.dictionaries(WORD, v, max_size=2)
)
CHANGES = st.dictionaries(WORD, VALUE, max_size=2)


@settings(max_examples=60, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(CHANGES, CHANGES, CHANGES, st.booleans())
def test_any_shape_of_file_gives_a_crew_or_a_usage_error(write, crew, agent, task, as_crewai):
    agents, tasks = {"a": {"role": "A"} | agent}, {"t": {"agent": "a", "description": "x"} | task}
    write("own/crew.yaml", json.dumps({"agents": agents, "tasks": tasks} | crew))
    write("theirs/agents.yaml", json.dumps(agents))
    write("theirs/tasks.yaml", json.dumps(tasks))
    with suppress(UsageError):
        loaded = load_crew(Path("theirs" if as_crewai else "own"))
        assert Crew.model_validate_json(loaded.model_dump_json()) == loaded
        assert all(needed_inputs(loaded))
