"""Checks the examples and links of every page: commands parse, links resolve, files load and plug-ins run."""

import re
import shlex
import tomllib
from dataclasses import dataclass
from itertools import groupby, pairwise
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
import typer
from markdown_it import MarkdownIt
from ruamel.yaml import YAML
from typer.main import get_command

from crewboard import cli, load_crew
from crewboard.evals.suite import load_suite
from crewboard.folders import config_folder
from crewboard.settings import load_settings
from crewboard.testing import tool_call
from crewboard.workspace.project_settings import read_project_settings
from crewboard.workspace.toolchain import toolchains

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
COMMAND_LINE = get_command(cli.build())
MARKDOWN = MarkdownIt().enable("table")


@dataclass(frozen=True)
class Block:
    page: str
    line: int
    language: str
    title: str
    text: str

    def __str__(self):
        return f"{self.page}:{self.line}"


def tokens_of(page):
    return MARKDOWN.parse(page.read_text(encoding="utf-8"))


BLOCKS = [
    Block(page.name, token.map[0] + 1, *re.match(r'(\w*)(?: title="(.+)")?', token.info).groups(""), token.content)
    for page in PAGES
    for token in tokens_of(page)
    if token.type == "fence"
]


def blocks_in(language, page=None):
    return [block for block in BLOCKS if block.language == language and page in (None, block.page)]


def crew_commands(block):
    """Yield the arguments of each `crew` command, wherever it stands in a line of shell."""
    for line in block.text.replace("\\\n", " ").splitlines():
        if found := re.search(r"(?:^|^\$ |run: |&& |^\w+=\S+ +)(?:\./)?(crew .*)", line):
            words = shlex.shlex(found[1], posix=True, punctuation_chars=True)
            words.whitespace_split = True
            commands = [list(group) for _, group in groupby(words, key=lambda word: word[:1] in tuple("&|;<>"))]
            yield from (arguments for program, *arguments in commands if program == "crew")


def parse(arguments, command=COMMAND_LINE, parent=None):
    """Parse the arguments as the real command line does, down to the last subcommand, and run nothing."""
    context = command.make_context("crew", list(arguments), parent)
    # A group keeps the name of its subcommand apart from the other arguments, and `eval` may supply that name.
    if hasattr(command, "commands") and (rest := [*context._protected_args, *context.args]):
        _, subcommand, rest = command.resolve_command(context, rest)
        parse(rest, subcommand, context)


def links_in(page):
    inline = [child for token in tokens_of(page) for child in token.children or ()]
    return [child.attrs.get("href") or child.attrs["src"] for child in inline if child.type in ("link_open", "image")]


def anchors_in(page):
    """Return the anchors that GitHub gives to the page's headings."""
    headings = [text.content for opening, text in pairwise(tokens_of(page)) if opening.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(link, page):
    address = urlsplit(link)
    target = page.parent / unquote(address.path) if address.path else page
    return bool(address.scheme) or (
        target.exists() and (not address.fragment or address.fragment in anchors_in(target))
    )


def yaml_of(block):
    return YAML(typ="safe").load(block.text)


def is_suite(block):
    return block.page == "evaluation.md" and "tasks" in yaml_of(block)


# Installing completion acts while it is parsed, so it is only looked up among the options.
EAGER = ["--install-completion"]
COMMANDS = [
    pytest.param(arguments, id=f"{block} {' '.join(arguments)[:40]}")
    for block in BLOCKS
    for arguments in crew_commands(block)
]
# The blocks with a title are files that tests/definition/test_docs.py writes and runs.
UNTITLED_YAML = [block for block in blocks_in("yaml") if not block.title and isinstance(yaml_of(block), dict)]


@pytest.mark.parametrize("arguments", COMMANDS)
def test_each_command_parses(arguments):
    if arguments == EAGER:
        assert EAGER in [option.opts for option in COMMAND_LINE.params]
    else:
        parse(arguments)


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("crew kickof x", "kickof"),
        ("crew diff && crew apply --brunch x  # take it", "--brunch"),
        ("KEY=... crew kickoff x --max-calls many", "many"),
        ("$ crew memory add x --expire-in 3d", "--expire-in"),
        ("- run: crew eval --ad RUN || true", "--ad"),
    ],
)
def test_a_wrong_command_would_be_caught(line, complaint):
    *_, arguments = crew_commands(Block("", 0, "sh", "", line))
    with pytest.raises(typer.BadParameter.__base__) as raised:
        parse(arguments)
    assert complaint in raised.value.format_message()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_link_leads_to_a_file_and_a_heading(page):
    assert [link for link in links_in(page) if not resolves(link, page)] == []


def test_a_broken_link_would_be_caught():
    assert resolves("docs/reviewing.md#a-runs-folder", PAGES[0])
    assert not any(resolves(link, PAGES[0]) for link in ("docs/none.md", "docs/reviewing.md#none", "#none"))


def test_the_readme_links_to_every_page():
    assert {f"docs/{page.name}" for page in PAGES[1:]} <= set(links_in(PAGES[0]))


@pytest.mark.parametrize("block", [block for block in UNTITLED_YAML if not is_suite(block)], ids=str)
def test_each_crew_loads_and_so_does_each_part_of_one(block, crew_file, tmp_path):
    keys = yaml_of(block)
    (tmp_path / "docs").mkdir()
    (tmp_path / "handbook.pdf").touch()
    agent = next(iter(keys.get("agents", ["writer"])))
    task = "" if keys.keys() & {"use", "tasks"} else f"tasks:\n  work: {{agent: {agent}, description: Work}}\n"
    crew = load_crew(crew_file(block.text + task))
    assert (list(crew.warnings), list(crew.notices)) == ([], [])


@pytest.mark.parametrize("block", [block for block in UNTITLED_YAML if is_suite(block)], ids=str)
def test_each_suite_loads(block, tmp_path):
    (tmp_path / "suite.yaml").write_text(block.text)
    assert [task.id for task in load_suite(str(tmp_path / "suite.yaml")).tasks] == list(yaml_of(block)["tasks"])


@pytest.mark.parametrize("block", [block for block in blocks_in("toml") if block.page != "toolchains.md"], ids=str)
def test_each_settings_file_is_accepted(block):
    Path("crewboard.toml").write_text(block.text)
    keys = tomllib.loads(block.text)
    assert read_project_settings(Path.cwd(), None).model_fields_set == keys.pop("project", {}).keys()
    assert {name for name, source in load_settings({}).sources.items() if source == "crewboard.toml"} == keys.keys()


def test_the_example_toolchain_is_accepted_with_its_rule():
    (config_folder() / "toolchains").mkdir()
    text = "\n".join(block.text for block in blocks_in("toml", "toolchains.md"))
    (config_folder() / "toolchains/perl.toml").write_text(text)
    perl = toolchains()["perl"]
    assert perl.is_test("t/sum.t")
    assert perl.is_run_by("prove -l t/sum.t")
    assert [rule.run.split()[0] for rule in perl.commands.lint] == ["perlcritic"]


def save_example(page, path):
    (example,) = blocks_in("python", page)
    path.parent.mkdir()
    path.write_text(example.text)


def test_the_example_tool_takes_its_option_and_corrects_the_model(play, tmp_path):
    save_example("tools.md", tmp_path / "tools/lines.py")
    crew = """
agents:
  coder: {role: Developer, tools: [{use: long_lines, with: {width: 8}}]}
tasks:
  code: {description: Write, writes: [a.py]}
  measure: {description: Measure}
"""
    calls = [tool_call("long_lines", path="a.txt"), tool_call("long_lines", path="a.py")]
    run = play({"code": ["```\nA = 1\nB = 1234567\n```"], "measure": [*calls, "Line 2."]}, crew, trust=True)
    assert run.status == "accepted"
    assert "give the path of a Python file" in run.prompts("measure")[1]
    assert run.endpoint.requests[-1].body["messages"][-1]["content"] == "[2]"


@pytest.mark.parametrize(
    ("claim", "arbiter", "at_fault"),
    [("It allows an injection", "security-first", "work"), ("It is too long", "priority", "objection")],
    ids=["rules", "hands on"],
)
def test_the_example_arbiter_rules_only_on_security(claim, arbiter, at_fault, play, tmp_path):
    save_example("arbiters.md", tmp_path / "arbiters/security.py")
    crew = """
agents: {author: {role: Writer, rank: 1}, critic: {role: Critic}}
tasks:
  draft: {agent: author, description: Write}
  review: {agent: critic, description: Review, reviews: [draft]}
arbiter: [security-first, priority]
"""
    script = {
        "draft": ["A query.", tool_call("contest", reason="It is fine"), "A safer query."],
        "review": [{"objections": [{"claim": claim}]}, {"objections": []}],
    }
    run = play(script, crew, trust=True, strict=False)
    (ruling,) = run.messages("ruling")
    assert (run.status, ruling.arbiter.replace("_", "-"), ruling.at_fault) == ("accepted", arbiter, at_fault)
