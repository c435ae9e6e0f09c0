import sys
from collections import Counter
from pathlib import Path

import pytest

from crewboard import UsageError, load_crew
from crewboard.definition import resolve
from crewboard.definition.library import definitions
from crewboard.definition.references import built_in_modules, folded

BASE = """
    name: base
    agents:
      maker: {role: Maker, goal: Make, model: small, limits: {steps: 3, calls: 9}}
    tasks:
      plan: {agent: maker, description: Plan}
      code: {agent: maker, description: Code, context: [plan], writes: ["*.py"], expected_output: Files}
      tests:
        {agent: maker, description: Test, context: [plan], writes: ["test_*"], checks: [{run: x, against: code}]}
      review: {agent: writer, description: Review, context: [plan], reviews: [code, tests]}
    authority: plan
    limits: {calls: 40, rounds: 2}
"""


@pytest.fixture(autouse=True)
def base(write):
    write("crews/base.yaml", BASE)


def one_task(more, agent=""):
    return f"agents: {{a: {{role: A, {agent}}}}}\ntasks: {{t: {{description: x, {more}}}}}\n"


def test_a_used_crew_is_overridden_key_by_key(load):
    crew = load("""
        use: base
        agents:
          maker: {llm: large, max_iter: 5}
          writer: {role: Poet}
          arbiter: {model: wise}
        tasks:
          code: {description: Code well, expected_output: null}
          audit: {agent: maker, description: Audit}
        limits: {calls: 80}
    """)
    maker, code = crew.agents["maker"], crew.tasks["code"]
    assert (maker.role, maker.model, maker.limits.steps, maker.limits.calls) == ("Maker", "large", 5, 9)
    assert (crew.agents["writer"].role, crew.agents["writer"].goal) == (
        "Poet",
        load_crew("research").agents["writer"].goal,
    )
    assert (crew.agents["arbiter"].model, bool(crew.agents["arbiter"].role)) == ("wise", True)
    assert (code.description, code.expected_output, code.writes) == ("Code well", "", ("*.py",))
    assert list(crew.tasks) == ["plan", "code", "tests", "review", "audit"]
    assert crew.tasks["audit"].context == ("plan", "code", "tests", "review")
    assert (crew.limits.calls, crew.limits.rounds) == (80, 2)


def test_a_new_description_replaces_the_inherited_small_brief_too(write, load):
    write("tasks/greet.yaml", "description: Greet at length\nsmall_brief: Greet\nagent: writer\n")
    crew = load("tasks: {same: greet, other: {use: greet, description: Take leave}}")
    assert [task.small_brief for task in crew.tasks.values()] == ["Greet", ""]


def test_a_removed_task_is_taken_out_of_all_that_was_inherited(load):
    crew = load("use: base\ntasks: {plan: null, code: null}")
    assert (crew.authority, crew.tasks["tests"].context, crew.tasks["tests"].checks) == (None, (), ())
    assert crew.tasks["review"].reviews == ("tests",)
    assert "checks against the removed task `code` are left out (task `tests`)" in crew.notices


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("use: bsae", "no crew `bsae` to use; did you mean `base`?"),
        ("use: base\ntasks: {reviw: null}", "none to remove; did you mean `review`?"),
        ("use: base\nagents: {writer: null}", "its agent `writer` was removed"),
        ("use: base\ntasks: {plan: null, code: {context: plan}}", "unknown task `plan` in `context`"),
        ("use: base\ntasks: {more: {use: take-nots}}", "did you mean `take-notes`?"),
        ("tasks: {code: {use: write-code, agent: dev}}", "inherited at crew.yaml:1; override it there"),
        ("use: ./crew.yaml", "`use` makes a cycle: crew.yaml -> crew.yaml"),
    ],
)
def test_a_wrong_use_is_one_mistake(mistakes, text, cause):
    [found] = mistakes(text)
    assert cause in found


def test_a_mistake_is_laid_at_the_file_that_has_it(write, mistakes):
    write("agents/odd.yaml", "role: Odd\nrank: high\n")
    assert mistakes("use: base\ntasks: {plan: {agent: odd}}")[0].startswith("agents/odd.yaml:2: agent `odd`: `rank`")


def test_the_users_library_comes_first_and_may_build_on_its_namesake(write):
    write("agents/writer.yaml", "use: writer\nrole: Poet\n")
    write("crews/research.yaml", "use: research\nmodel: m\n")
    mine, built_in = load_crew("crews/research.yaml"), load_crew("research")
    assert (mine.agents["writer"].role, built_in.agents["writer"].role) == ("Poet", "Writer")
    assert mine.agents["writer"].goal == built_in.agents["writer"].goal


def test_python_is_found_without_being_run_and_imported_only_when_resolved(write, load):
    write("tasks/_shared.py", "ANSWER = 42\n")
    write(
        "tasks/shapes.py",
        """
        from pathlib import Path
        from ._shared import ANSWER
        Path("ran").touch()
        class FactSheet: ...
        class Plan: ...
        def plan(context, *, depth=1): return ANSWER
        """,
    )
    task = load(one_task("output: plan, checks: [{use: plan, with: {depth: 2}}]")).tasks["t"]
    sheet = load(one_task("output: fact-sheet")).tasks["t"].output
    assert not Path("ran").exists()
    assert (resolve(task.output).__name__, resolve(sheet).__name__) == ("Plan", "FactSheet")
    assert (resolve(task.checks[0].use)(None), task.checks[0].use.options) == (42, {"depth": 2})
    assert "shapes" not in sys.modules


def test_an_edit_to_a_users_module_is_seen_by_the_same_process(write, load):
    for answer in ("one", "three"):
        write("tasks/mine.py", f"def mine(context): return {answer!r}\n")
        assert resolve(load(one_task("tidy: mine")).tasks["t"].tidy)(None) == answer


def test_a_module_that_fails_to_import_is_the_users_error_with_its_line(write, load):
    write("tasks/mine.py", "def mine(context): ...\nimport not_installed_anywhere\n")
    with pytest.raises(UsageError, match=r"mine.py:2: cannot import `mine`: ModuleNotFoundError"):
        resolve(load(one_task("tidy: mine")).tasks["t"].tidy)


@pytest.mark.parametrize(
    ("file", "source", "tool", "cause"),
    [
        ("mine", "def shout(text): ...", "shout", "is not a function marked @tool"),
        ("_mine", "@tool\ndef shout(text): ...", "shout", "unknown tool `shout`"),
        ("mine", "@tool\ndef shout(text, *, volume=1): ...", "{use: shout, with: {volum: 2}}", "mean `volume`?"),
        ("mine", "@tool\ndef shout(text:\n", "shout", "tools/mine.py:2: is not valid Python"),
        ("mine", "", "'not_installed_anywhere.x:Tool'", "is not installed"),
    ],
)
def test_a_tool_that_cannot_be_used_says_why(write, mistakes, file, source, tool, cause):
    write(f"tools/{file}.py", source)
    assert cause in "\n".join(mistakes(one_task(f"tools: [{tool}]")))


def test_a_tool_may_be_any_class_of_an_installed_package_or_of_a_file_beside_the_crew(write, load):
    write("kit.py", "class Probe: ...\n")
    installed, local = load(one_task("tools: ['json.decoder:JSONDecoder', 'kit:Probe']")).tasks["t"].tools
    assert (installed.module, resolve(installed).__name__) == ("json.decoder", "JSONDecoder")
    assert resolve(local).__name__ == "Probe"


def test_skills_and_knowledge_are_found_beside_the_crew_file_from_anywhere(write):
    named = write("team/.agents/skills/style/SKILL.md", "x").parent
    by_path = write("team/more/tone/SKILL.md", "x").parent
    documents = [write(f"team/{name}", "x") for name in ("knowledge/faq.md", "docs/a.txt", "docs/b.txt")]
    agent = "skills: [style, more/tone], knowledge: [faq.md, 'docs/*.txt']"
    found = load_crew(write("team/crews/c.yaml", one_task("", agent))).agents["a"]
    assert (found.skills, found.knowledge) == ((str(named), str(by_path)), tuple(map(str, documents)))


def test_a_missing_skill_or_document_is_a_mistake(write, mistakes):
    write(".agents/skills/style/SKILL.md", "x")
    write("docs/guide.md", "x")
    skill, document = mistakes(one_task("", "skills: styl, knowledge: docs/gide.md"))
    assert skill.endswith("did you mean `style`?")
    assert document.endswith("did you mean `docs/guide.md`?")


def test_servers_are_named_among_tools_and_keep_their_variables_unexpanded(write, load, monkeypatch):
    monkeypatch.setenv("DB_TOKEN", "secret")
    script = write("server.py", "")
    write(
        ".mcp.json",
        """{"mcpServers": {"db": {"command": "python", "args": ["server.py", 8], "env": {"TOKEN": "${DB_TOKEN}"}},
                           "idle": {"url": "http://127.0.0.1:1/mcp"}}}""",
    )
    crew = load(one_task("", "tools: [db, calculator]") + "mcpServers: .mcp.json")
    assert (crew.agents["a"].mcp, [tool.name for tool in crew.agents["a"].tools]) == (("db",), ["calculator"])
    assert list(crew.mcp_servers) == ["db"]
    assert (crew.mcp_servers["db"].args, crew.mcp_servers["db"].env) == ((str(script), "8"), {"TOKEN": "${DB_TOKEN}"})
    assert any("`idle`" in notice for notice in crew.notices)


def test_an_inherited_condition_on_a_removed_task_is_dropped(write, load):
    write("crews/planned.yaml", "use: base\ntasks: {code: {when: plan.size > 1}, tests: {when: repo}}")
    crew = load("use: planned\ntasks: {plan: null}")
    assert (crew.tasks["code"].when, crew.tasks["tests"].when) == (None, "repo")


@pytest.mark.parametrize("folder", ["tasks", "tools", "arbiters"])
def test_no_two_built_ins_share_a_name(folder):
    symbols = [each for path, module in built_in_modules(folder) for each in definitions(path.read_bytes(), module)]
    names = Counter((folded(each.name), each.kind == "class") for each in symbols if each.kind != "value")
    assert [name for name, count in names.items() if count > 1] == []


def test_a_function_that_gives_no_outcome_is_no_check(mistakes):
    [mistake] = mistakes("tasks: {code: {agent: dev, description: Write, checks: [tidy-code]}}")
    assert "is not a function that returns an Outcome" in mistake
