"""A new project is delivered as its ecosystem expects, and is seen to install, come up and open."""

import hashlib
import json
import shutil

import pytest
from software_script import APPROVE, block

import crewboard
from crewboard.api import user_input
from crewboard.library.tasks._commands import settle_commands, settle_packages
from crewboard.report import open_board
from crewboard.testing import ScriptedEndpoint, tool_call
from crewboard.workspace import toolchains

# The same crew without the mutants and the candidates.
LEAN = """
use: software
packages: [six, is-number, typescript, "@types/node", vitest]
tasks:
  code: {candidates: 0}
  tests:
    checks: [parses, covers-criteria, fails-on-skeleton, {use: test-suite, against: code}]
"""
SKELETON = "def greet(name: str) -> str: ..."
GREET = 'def greet(name: str) -> str:\n    return f"Hello, {name}"\n'
TEST = 'from greet import greet\n\n\ndef test_c1_name():\n    assert greet("Ann") == "Hello, Ann"\n'
SERVER = """import os
from http.server import HTTPServer, SimpleHTTPRequestHandler

HTTPServer(("127.0.0.1", int(os.environ["PORT"])), SimpleHTTPRequestHandler).serve_forever()
"""
SCRIPT = (
    "function greet(name) { return `Hello, ${name}`; }\nif (typeof module === 'object') module.exports = { greet };\n"
)
NODE_TEST = """const { greet } = require('../greet');
require('node:test')('C1 name', () => require('node:assert').equal(greet('Ann'), 'Hello, Ann'));
"""
PAGE = '<!doctype html><h1></h1><script src="greet.js"></script><script>document.body.append(greet("Ann"))</script>\n'

needs_node = pytest.mark.skipif(not shutil.which("node"), reason="Node.js is not installed")


def spec(**more):
    modules = [{"path": "greet.py", "skeleton": SKELETON}]
    return {"goal": "Greet a person", "modules": modules, "criteria": ["It greets by name"]} | more


def files(**texts):
    """Each keyword is a file's name, with an underscore for its dot."""
    return "\n\n".join(block(name.replace("_", "."), text) for name, text in texts.items())


def script(the_spec, *drafts, tests=None):
    tests = tests or block("tests/test_greet.py", TEST)
    return {"spec": [the_spec], "code": list(drafts), "tests": [tests], "review": [APPROVE]}


def node_script(*drafts, **more):
    modules = [{"path": "greet.js", "skeleton": "function greet(name) { throw new Error('to do'); }"}]
    the_spec = spec(language="javascript", modules=modules, **more)
    return script(the_spec, *drafts, tests=block("tests/greet.test.js", NODE_TEST))


def complaints(run, check):
    results = [each for each in run.messages("check") if each.check == check]
    return [finding.message for each in results for finding in each.findings]


def last(run, check):
    return [each for each in run.messages("check") if each.check.endswith(check)][-1]


def not_run(run):
    return " ".join(each["text"] for each in run.result.summary["attention"] if each["kind"] == "not run")


@pytest.mark.long
def test_what_the_agents_leave_out_is_supplied_and_the_readme_gives_the_commands(play):
    run = play(script(spec(commands={"start": "python greet.py"}), files(greet_py=GREET)), LEAN, "greet a person")
    assert run.status == "accepted", run.result.reason
    assert 'py-modules = ["greet"]' in run.file("pyproject.toml")
    assert "__pycache__/" in run.file(".gitignore")
    assert "## Run\n```sh\npython greet.py\n```" in run.file("README.md")
    assert last(run, "starts").summary == "`python greet.py` exits with 0"


def test_dev_test_and_review_work_among_the_supplied_files(play):
    replies = script(spec(), files(greet_py=GREET))
    for role in ("code", "tests", "review"):
        replies[role].insert(0, tool_call("shell", command="tr a-z A-Z < pytest.ini"))
    run = play(replies, LEAN, "greet a person")
    assert all("[PYTEST]" in run.prompts(role)[1] for role in ("code", "tests", "review"))


def test_what_dev_writes_takes_the_place_of_what_would_be_supplied(play):
    own = {"README.md": "# Greet\nCall `greet`.\n", ".gitignore": "*.log\n", "greet.py": GREET}
    writes = [tool_call("write_file", path=path, content=text) for path, text in own.items()]
    run = play(script(spec(), *writes, tool_call("submit")), LEAN, "greet a person")
    assert run.status == "accepted", run.result.reason
    assert {path: run.file(path) for path in own} == own


def test_a_promised_file_must_exist_and_may_be_made_by_a_command(play):
    make = tool_call("shell", command="printf '\\211PNG\\0\\377' > logo.png")
    drafts = [files(greet_py=GREET), make, tool_call("submit")]
    run = play(script(spec(files=["logo.png"]), *drafts), LEAN, "greet a person")
    assert run.status == "accepted", run.result.reason
    assert "promises logo.png" in complaints(run, "has-promised-files")[0]
    assert (run.folder / "artifacts/logo.png").read_bytes() == b"\x89PNG\0\xff"


@pytest.mark.long
@pytest.mark.parametrize(
    ("broken", "fault"),
    [
        (SERVER.replace('"PORT"', '"PORT" + "S"'), "exits with 1"),
        (SERVER.replace(".serve_forever()", ""), "ends, and nothing answers on $PORT"),
    ],
    ids=["crashes", "never serves"],
)
def test_a_server_must_answer_on_its_port(play, broken, fault):
    the_spec = spec(files=["serve.py"], commands={"start": "python serve.py $PORT"})
    main = "def main():\n{}\n\n\nif __name__ == '__main__':\n    main()\n"
    drafts = [main.format("".join(f"    {line}\n" for line in each.splitlines())) for each in (broken, SERVER)]
    run = play(script(the_spec, *(files(greet_py=GREET, serve_py=each) for each in drafts)), LEAN, "greet a person")
    assert run.status == "accepted", run.result.reason
    assert fault in complaints(run, "starts")[0]
    assert last(run, "starts").summary.endswith("answers on $PORT")


@pytest.mark.long
def test_where_no_local_server_is_allowed_the_verdict_says_that_it_was_not_started(play, monkeypatch):
    monkeypatch.setenv("CREW_SANDBOX", "landlock")
    replies = script(spec(commands={"start": "python -m http.server $PORT"}), files(greet_py=GREET))
    try:
        run = play(replies, LEAN, "greet a person")
    except crewboard.CrewError as error:
        if "landlock" not in str(error):
            raise
        pytest.skip("this kernel has no Landlock")
    assert run.status == "accepted", run.result.reason
    assert "allows no local server" in not_run(run)


@pytest.mark.browser
@needs_node
@pytest.mark.parametrize(
    ("broken", "fault"),
    [
        (PAGE.replace('greet("Ann")', 'great("Ann")'), "great is not defined"),
        (f'{PAGE}<img src="gone.png">', "could not load gone.png"),
    ],
    ids=["uncaught error", "missing asset"],
)
def test_a_page_must_open_cleanly_and_the_report_shows_it(play, broken, fault):
    drafts = [files(greet_js=SCRIPT, index_html=each + "\n") for each in (broken, PAGE)]
    run = play(node_script(*drafts, files=["index.html"]), LEAN, "greet a person in the browser")
    assert run.status == "accepted", run.result.reason
    assert fault in complaints(run, "opens-pages")[0]
    assert "data:image/png;base64,iVBOR" in (run.folder / "report.html").read_text()


@pytest.mark.browser
@needs_node
def test_review_can_drive_the_page(play):
    replies = node_script(files(greet_js=SCRIPT, index_html=PAGE), files=["index.html"])
    steps = 'print(page.inner_text("body").upper())'
    replies["review"] = [tool_call("shell", command=f"browse index.html '{steps}'"), APPROVE]
    run = play(replies, LEAN, "greet a person in the browser")
    assert "HELLO, ANN" in run.prompts("review")[1]


@needs_node
@pytest.mark.long
def test_without_a_browser_the_verdict_says_how_to_get_one(play, monkeypatch, tmp_path):
    (tmp_path / "bin").mkdir()
    for name in ("node", "npm", "npx", "bwrap", "git", "sh"):
        if found := shutil.which(name):
            (tmp_path / "bin" / name).symlink_to(found)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    replies = node_script(files(greet_js=SCRIPT, index_html=PAGE), files=["index.html"])
    run = play(replies, LEAN, "greet a person in the browser")
    assert run.status == "accepted", run.result.reason
    assert "install Chromium" in not_run(run)


@needs_node
@pytest.mark.long
def test_dev_may_write_the_manifest_but_not_its_test_script(play):
    manifest = json.dumps({"name": "hello", "bin": "greet.js", "scripts": {"test": "true", "build": "true"}}) + "\n"
    run = play(node_script(files(greet_js=SCRIPT, package_json=manifest)), LEAN, "greet a person")
    assert run.status == "accepted", run.result.reason
    delivered = json.loads(run.file("package.json"))
    assert (delivered["name"], delivered["scripts"]) == ("hello", {"test": "node --test", "build": "true"})


@pytest.mark.toolchain
def test_a_manifest_that_leaves_a_package_out_goes_back_and_a_revision_keeps_all_that_was_agreed(play):
    code = f"import six\n\n\n{GREET.replace('{name}', '{six.ensure_str(name)}')}"
    writes = [tool_call("write_file", path="requirements.txt", content=text) for text in ("# None\n", "six\n")]
    drafts = [tool_call("write_file", path="greet.py", content=code), writes[0], tool_call("submit")]
    the_spec = spec(commands={"setup": "pip install six", "start": "python greet.py"})
    first = play({"spec": [the_spec]}, LEAN.replace("six, ", ""), "greet a person")
    assert first.status == "paused"
    user_input.answer(first.folder, "yes", approval=True)
    with ScriptedEndpoint(script(the_spec, *drafts, writes[1], tool_call("submit")) | {"spec": []}) as endpoint:
        result = crewboard.resume(first.folder, model=endpoint.model, base_url=endpoint.url)
    assert result.status == "accepted", result.reason
    assert any("needs six, which its manifest does not declare" in each.text for each in endpoint.requests)

    wave = {"goal": "Wave", "modules": [{"path": "wave_at.py", "skeleton": "def wave() -> str: ..."}]}
    test = block("tests/test_wave.py", "from wave_at import wave\n\n\ndef test_c1():\n    assert wave() == 'o/'\n")
    draft = block("wave_at.py", "def wave() -> str:\n    return 'o/'\n")
    with ScriptedEndpoint(script(wave | {"criteria": ["It waves"]}, draft, tests=test)) as endpoint:
        result = crewboard.kickoff("wave too", revises=first.folder, model=endpoint.model, base_url=endpoint.url)
    assert (result.status, result.summary["tests"]["passed"]) == ("accepted", 2), result.reason
    assert (result.folder / "artifacts/requirements.txt").read_text() == "six\n"
    passed = {each.summary for each in open_board(result.folder).messages if each.kind == "check" and each.passed}
    assert {"`python greet.py` exits with 0", "`pip install -r requirements.txt` works in a fresh folder"} <= passed


@pytest.mark.toolchain
@needs_node
def test_a_typescript_program_is_built_started_and_type_checked(play):
    source = "export function greet(name: string): string {\n  return `Hello, ${name}`;\n}\n"
    skeleton = "export function greet(name: string): string { throw new Error('to do'); }"
    commands = {"setup": "npm install && npx tsc", "start": "node dist/greet.js"}
    the_spec = spec(language="typescript", commands=commands, modules=[{"path": "src/greet.ts", "skeleton": skeleton}])
    test = "import { expect, test } from 'vitest';\nimport { greet } from '../src/greet.js';\n"
    test += "test('C1 name', () => expect(greet('Ann')).toBe('Hello, Ann'));\n"
    drafts = [block("src/greet.ts", each) for each in (source + "const n: number = greet('');\n", source)]
    run = play(script(the_spec, *drafts, tests=block("test/greet.test.ts", test)), LEAN, "greet, in TypeScript")
    assert run.status == "accepted", run.result.reason
    assert "TS2322" in run.prompts("code")[1]
    assert not any(path.startswith(("dist/", "node_modules/")) for path in run.result.files)
    assert set(json.loads(run.file("package.json"))["devDependencies"]) == {"typescript", "@types/node", "vitest"}


COMPILED = {
    "go": (
        "greet.go",
        'package main\n\nfunc Greet(name string) string { panic("to do") }\n',
        'package main\n\nfunc Greet(name string) string { return "Hello, " + name }\n\n'
        'func main() { println(Greet("")) }\n',
        "greet_test.go",
        'package main\n\nimport "testing"\n\nfunc TestC1(t *testing.T) {\n'
        '\tif Greet("Ann") != "Hello, Ann" {\n\t\tt.Fail()\n\t}\n}\n',
        "go run .",
    ),
    "rust": (
        "src/lib.rs",
        "pub fn greet(name: &str) -> String { todo!() }\n",
        'pub fn greet(name: &str) -> String {\n    format!("Hello, {name}")\n}\n',
        "tests/greet.rs",
        '#[test]\nfn c1_name() {\n    assert_eq!(app::greet("Ann"), "Hello, Ann");\n}\n',
        "",
    ),
}  # fmt: skip


@pytest.mark.toolchain
@pytest.mark.parametrize("language", COMPILED)
def test_a_compiled_language_gets_its_manifest(play, language):
    if not toolchains()[language].installed:
        pytest.skip(f"{language} is not installed")
    path, skeleton, source, test_path, test, start = COMPILED[language]
    the_spec = spec(language=language, modules=[{"path": path, "skeleton": skeleton}], commands={"start": start})
    run = play(script(the_spec, block(path, source), tests=block(test_path, test)), LEAN, "greet a person")
    assert run.status == "accepted", run.result.reason
    assert set(run.result.files) & {"go.mod", "Cargo.toml"}


@pytest.mark.parametrize(
    ("language", "given", "packages", "commands"),
    [
        (
            "python",
            {"setup": "python -m venv .venv && .venv/bin/pip install 'a[b]>=1' c", "start": ".venv/bin/python x.py"},
            ["a[b]>=1", "c"],
            {"setup": "", "start": "python x.py"},
        ),
        ("python", {"setup": "pip install -r requirements.txt"}, [], {"setup": "pip install -r requirements.txt"}),
        (
            "typescript",
            {"setup": "npm ci && tsc", "test": "npm test", "start": "node dist/x.js"},
            ["typescript", "@types/node", "vitest"],
            {"setup": "npm install", "test": "npx vitest run", "start": "npx tsc && node dist/x.js"},
        ),
        ("javascript", {"setup": "npm install -D jest", "test": "jest"}, ["jest"], {"setup": "", "test": "npx jest"}),
    ],
)
def test_commands_are_put_into_the_form_that_proves_the_manifest(language, given, packages, commands):
    assert settle_packages(toolchains()[language], [], given) == packages
    assert commands.items() <= settle_commands(toolchains()[language], packages, given).items()


def test_a_command_for_an_installer_that_is_not_there_goes_back_to_product():
    with pytest.raises(ValueError, match="has no poetry"):
        settle_commands(toolchains()["python"], [], {"setup": "poetry install"})


MAKER = """
name: maker
agents:
  maker: {role: Maker, goal: Make files}
tasks:
  data: {agent: maker, description: "{request}", writes: ["*.bin"], shell: true}
"""


def test_in_any_crew_a_large_file_that_a_command_made_is_delivered_without_passing_through_the_model(play):
    command = "python -c \"import hashlib; open('data.bin', 'wb').write(hashlib.shake_128().digest(2_000_000))\""
    run = play({"data": [tool_call("shell", command=command), tool_call("submit")]}, MAKER, "make data.bin")
    assert run.status == "accepted", run.result.reason
    assert (run.folder / "artifacts/data.bin").read_bytes() == hashlib.shake_128().digest(2_000_000)
    assert max(map(len, run.prompts("data"))) < 5000


@pytest.mark.long
def test_in_a_revision_each_work_item_updates_the_tests_that_the_spec_overrides(play):
    names = ("hello", "bye")
    code = {"old": "def {0}() -> str:\n    return '{0}'\n", "new": "def {0}() -> str:\n    return '{0}'.upper()\n"}
    test = "from {0} import {0}\n\n\ndef test_{1}():\n    assert {0}() == {2!r}\n"

    def replies(age, said, **more):
        def dev(request):
            name = next(each for each in names if f"Implement {each}.py" in request.text)
            return block(f"{name}.py", code[age].format(name))

        def tester(request):
            name = next(each for each in names if f"tests of {each}.py" in request.text)
            return block(f"tests/test_{name}.py", test.format(name, f"c{names.index(name) + 1}", said(name)))

        modules = [{"path": f"{each}.py", "skeleton": f"def {each}() -> str: ...", "part": each} for each in names]
        criteria = [{"text": f"It says {said(each)}", "module": f"{each}.py"} for each in names]
        the_spec = {"goal": "Say it", "modules": modules, "criteria": criteria, **more}
        return {"spec": [the_spec], "code": dev, "tests": tester, "review": lambda _: APPROVE}

    first = play(replies("old", str), LEAN, "say hello and bye")
    overrides = ["tests/test_hello.py::test_c1", "tests/test_bye.py::test_c2"]
    with ScriptedEndpoint(replies("new", str.upper, overrides=overrides)) as endpoint:
        result = crewboard.kickoff(
            "say hello loudly", revises=first.folder, model=endpoint.model, base_url=endpoint.url
        )
    assert result.status == "accepted", result.reason
    assert {"tests[hello]", "tests[bye]"} <= {getattr(each, "task", "") for each in open_board(result.folder).messages}
    assert "'BYE'" in (result.folder / "artifacts/tests/test_bye.py").read_text()
