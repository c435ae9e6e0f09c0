import json
import os
import shutil
import subprocess
import sys
import zipfile

import pytest
from software_script import APPROVE, CODE, SPEC, TESTS, block, code, script, suite

import crewboard
from crewboard.testing import ScriptedEndpoint, tool_call

REQUEST = "build login module"
CONTEST = {"stance": "contest", "reason": "The spec does not say so"}
WRONG = (
    TESTS
    + "\n\ndef test_c1_names_ignore_case():\n    a = Accounts()\n"
    + '    a.register("ann", "pw")\n    assert a.login("ANN", "pw")\n'
)
# The same crew without the mutants, which are most of a run's checks.
LEAN = """
use: software
tasks:
  tests:
    checks: [parses, tests-mean-something, covers-criteria, fails-on-skeleton, {use: test-suite, against: code}]
"""

SUPPLIED = ("README.md", ".gitignore")


def failed(run):
    return {each.check: " ".join(f.message for f in each.findings) for each in run.messages("check") if not each.passed}


def test_an_easy_request_costs_one_pass_and_its_artifacts_stand_alone(play, tmp_path):
    run = play(script(), "software", REQUEST)
    assert run.status == "accepted", run.result.reason
    assert set(run.result.files) == {"login.py", "tests/test_login.py", *SUPPLIED, "pytest.ini", "pyproject.toml"}
    assert "scrypt" not in run.prompts("tests")[0]
    assert "test_c2" not in run.prompts("code")[0]
    assert "2 of 2 tests pass" in run.prompts("review")[0]
    copy = shutil.copytree(run.folder / "artifacts", tmp_path / "elsewhere")
    assert subprocess.run([sys.executable, "-P", "-m", "pytest", "-q"], cwd=copy).returncode == 0


@pytest.mark.long
def test_stubs_a_wrong_interface_and_undefined_names_outrank_approval(play):
    stub = CODE.partition("        salt, key")[0] + "        raise NotImplementedError\n"
    drafts = [
        stub,
        CODE.replace("os.urandom(16)", "new_salt()"),
        CODE.replace("def login(self, name", "def login(self, user, name"),
    ]
    crew = LEAN + "  code: {candidates: 0}\n"
    run = play(script(code=[code(draft) for draft in [*drafts, CODE]]), crew, REQUEST)
    assert run.status == "accepted"
    assert list(failed(run)) == ["no-stubs", "no-undefined-names", "matches-interface"]


def test_witnesses_overrule_a_wrong_test_and_the_other_tests_stay_as_they_were(play):
    witnesses = iter(CODE.replace("1024", str(2**power)) for power in range(2, 10))
    weakened = TESTS.replace('    assert not accounts.login("ann", "other")\n', "")
    replies = iter([code(), CONTEST])
    arbiter = {"expected": "False", "test_is": "wrong", "at_fault": "objection", "reason": "Names are case-sensitive"}
    run = play(
        script(
            code=lambda _: next(replies, None) or code(next(witnesses)),
            tests=[suite(WRONG), suite(weakened)],
            arbiter=lambda _: arbiter,
        ),
        LEAN,
        REQUEST,
    )
    assert run.status == "accepted", run.result.reason
    (ruling,) = run.messages("ruling")
    assert (ruling.arbiter, ruling.at_fault) == ("evidence", "objection")
    assert run.file("tests/test_login.py") == TESTS
    notes = " ".join(note for each in run.messages("submission") for note in each.notes)
    assert "dropped test tests/test_login.py::test_c1_names_ignore_case" in notes
    assert "put back" in notes


@pytest.mark.long
def test_a_fresh_candidate_is_chosen_over_a_repair_that_still_fails(play):
    lax = CODE.replace("if name in self._users", "if not name")
    run = play(script(code=[code(lax), code(lax + "\n\nLIMIT = 1\n"), code()]), LEAN, REQUEST)
    assert run.status == "accepted"
    assert run.file("login.py") == CODE


def test_a_secret_kept_in_clear_is_objected_to(play):
    clear = CODE.partition("        salt = os")[0] + (
        "        self._users[name] = password\n\n"
        "    def login(self, name: str, password: str) -> bool:\n        return self._users.get(name) == password\n"
    )
    run = play(script(code=[code(clear), code()]), LEAN, REQUEST)
    assert run.status == "accepted"
    assert "stored in clear" in run.messages("objection")[0].claim


@pytest.mark.long
def test_tests_that_pass_on_the_skeleton_or_miss_a_criterion_go_back(play):
    partial = TESTS.partition("\n\ndef test_c2")[0]
    idle = partial + "\n\ndef test_c2_exists():\n    assert Accounts is not None\n"
    run = play(script(tests=[suite(partial), suite(idle), suite()]), LEAN, REQUEST)
    assert run.status == "accepted"
    assert "No test covers C2" in failed(run)["covers-criteria"]
    assert "test_c2_exists passes even if nothing is implemented" in failed(run)["fails-on-skeleton"]


SIGN = {
    "goal": "The sign of a number",
    "modules": [{"path": "sign.py", "skeleton": "def sign(n: int) -> int: ..."}],
    "criteria": [{"text": "It gives -1, 0 or 1", "examples": [{"call": "sign(5)", "returns": 1}]}],
}
SIGN_CODE = block("sign.py", "def sign(n: int) -> int:\n    return (n > 0) - (n < 0)\n")
SIGN_TEST = "from sign import sign\n\n\ndef test_c1_positive():\n    assert sign(5) == 1\n"


@pytest.mark.long
def test_mutants_that_survive_go_back_to_the_tester_once(play):
    tests = [block("tests/test_sign.py", SIGN_TEST)] * 2
    run = play(
        {"spec": [SIGN], "code": [SIGN_CODE], "tests": tests, "review": [APPROVE]}, "software", "a sign function"
    )
    assert run.status == "accepted"
    assert "No test notices" in run.prompts("tests")[1]


@pytest.mark.long
def test_a_weak_test_catches_no_mutant_by_being_slow(play):
    slow = "import time\nfrom sign import sign\n\n\ndef test_c1():\n    time.sleep(3)\n    assert sign(0) != 9\n"
    crew = "use: software\ntasks:\n  tests: {checks: [{use: mutants, against: code, advisory: true, with: {most: 2}}]}"
    replies = {"spec": [SIGN], "code": [SIGN_CODE], "tests": [block("tests/test_sign.py", slow)], "review": [APPROVE]}
    run = play(replies, crew, "a sign function", limits={"rounds": 0})
    summaries = [each.summary for each in run.messages("check") if each.check == "mutants"]
    assert summaries == ["the tests catch 0 of 2 mutants"]


@pytest.mark.long
def test_the_users_own_examples_become_tests_that_nothing_can_drop(play):
    wrong = block("sign.py", "def sign(n: int) -> int:\n    return int(n > 0)\n")
    replies = {"spec": [SIGN], "code": [wrong, CONTEST, SIGN_CODE], "tests": [block("tests/test_sign.py", SIGN_TEST)]}
    run = play(replies | {"review": [APPROVE]}, LEAN, "a sign function: sign(-3) == -1")
    assert run.status == "accepted"
    assert "assert sign(-3) == -1" in run.file("tests/test_request_examples.py")
    assert not run.messages("dispute")


def test_the_spec_of_something_else_and_a_spec_that_lacks_keys_are_asked_for_again(play):
    run = play({"spec": [SIGN, {"目标": "邮费"}, "{"]}, "software", "a parcel postage calculator", limits={"calls": 3})
    assert run.status == "paused"
    assert "spec of something else" in run.prompts("spec")[1]
    assert "goal: Field required" in run.prompts("spec")[2]


def test_a_request_in_chinese_gets_its_spec_and_readme_in_chinese(play):
    chinese = SPEC | {"goal": "一个把账户保存在内存里的登录模块"}
    run = play(script(spec=[SPEC, chinese]), LEAN, "做一个登录模块")
    assert "验收标准" in (run.folder / "SPEC.md").read_text()
    assert "## 测试" in run.file("README.md")


@pytest.mark.parametrize(
    "text", ["build a login module in PHP, no Python", "write a Verilog parity checker", "用Java写一个栈"]
)
def test_a_language_without_a_toolchain_is_refused_before_any_call(play, text):
    with pytest.raises(crewboard.UsageError, match="no toolchain"):
        play({}, "software", text)


@pytest.mark.skipif(not shutil.which("node"), reason="Node.js is not installed")
@pytest.mark.long
def test_a_request_for_javascript_is_built_and_tested_with_node(play):
    skeleton = "function sign(n) { throw new Error('not implemented'); }\nmodule.exports = { sign };\n"
    test = "const test = require('node:test');\nconst assert = require('node:assert');\n"
    test += "const { sign } = require('../sign');\n"
    replies = {
        "spec": [SIGN | {"modules": [{"path": "sign.js", "skeleton": skeleton}]}],
        "code": [block("sign.js", skeleton), block("sign.js", "const sign = Math.sign;\nmodule.exports = { sign };\n")],
        "tests": [block("tests/sign.test.js", test + "test('C1 positive', () => assert.equal(sign(5), 1));\n")],
        "review": [APPROVE],
    }
    run = play(replies, "software", "a sign function in JavaScript")
    assert run.status == "accepted", run.result.reason
    assert set(run.result.files) == {"sign.js", "tests/sign.test.js", *SUPPLIED, "package.json"}


def test_on_a_repository_a_change_that_breaks_a_passing_test_goes_back(play, tmp_path):
    repo = tmp_path / "repo"
    (repo / "tests").mkdir(parents=True)
    (repo / "sign.py").write_bytes(b"def double(n):\r\n    return 2 * n\r\n")
    (repo / "tests/test_old.py").write_text(
        "from sign import double\n\n\ndef test_double():\n    assert double(2) == 4\n"
    )
    (repo / "AGENTS.md").write_text("Never use lambda.")
    kept = block(
        "sign.py", "def double(n):\n    return 2 * n\n\n\ndef sign(n: int) -> int:\n    return (n > 0) - (n < 0)\n"
    )
    replies = {
        "spec": [SIGN],
        "code": [SIGN_CODE, kept],
        "tests": [block("tests/test_sign.py", SIGN_TEST)],
        "review": [APPROVE],
    }
    run = play(replies, LEAN, "add a sign function", repo=repo)
    assert run.status == "accepted", run.result.reason
    assert set(run.result.files) == {"sign.py", "tests/test_sign.py"}
    assert "test_double passed before" in failed(run)["keeps-passing"]
    assert "Never use lambda." in run.prompts("code")[0]
    assert (run.folder / "artifacts/sign.py").read_bytes().count(b"\r\n") == 6


@pytest.mark.long
def test_a_revision_starts_from_the_earlier_files_and_keeps_their_tests(play):
    first = play(
        {"spec": [SIGN], "code": [SIGN_CODE], "tests": [block("tests/test_sign.py", SIGN_TEST)], "review": [APPROVE]},
        LEAN,
        "sign",
    )
    spec = {
        "goal": "Flip a sign",
        "modules": [{"path": "sign.py", "skeleton": "def flip(n: int) -> int: ..."}],
        "criteria": [{"text": "It negates", "examples": [{"call": "flip(1)", "returns": "-1"}]}],
    }
    replies = {
        "spec": [spec],
        "code": [SIGN_CODE.removesuffix("```") + "\n\ndef flip(n: int) -> int:\n    return -n\n```"],
        "tests": [
            block("tests/test_sign.py", "from sign import flip\n\n\ndef test_c1_flip():\n    assert flip(1) == -1\n")
        ],
        "review": [APPROVE],
    }
    with ScriptedEndpoint(replies) as endpoint:
        result = crewboard.kickoff("add flip", revises=first.folder, model=endpoint.model, base_url=endpoint.url)
    assert result.status == "accepted", result.reason
    assert "The sign of a number" in endpoint.requests[0].text
    tests = (result.folder / "artifacts/tests/test_sign.py").read_text()
    assert "test_c1_positive" in tests
    assert "test_c1_flip" in tests


@pytest.mark.long
def test_work_items_go_through_dev_test_and_review_each_and_a_failed_one_sends_the_plan_back(play):
    def plan(text):
        return {
            "goal": "Signs and their names",
            "modules": [
                SIGN["modules"][0] | {"part": "sign"},
                {"path": "names.py", "skeleton": "def name(n: int) -> str: ...", "part": "names", "needs": ["sign.py"]},
            ],
            "criteria": [
                SIGN["criteria"][0] | {"module": "sign.py"},
                {"text": text, "examples": [{"call": "name(5)", "returns": "'plus'"}], "module": "names.py"},
            ],
        }

    def dev(request):
        if "Implement sign.py" in request.text:
            return SIGN_CODE
        body = "return ['zero', 'plus', 'minus'][sign(n)]" if "zero, plus" in request.text else "pass"
        return block("names.py", f"from sign import sign\n\n\ndef name(n: int) -> str:\n    {body}\n")

    def tester(request):
        if "tests of sign.py" in request.text:
            return block("tests/test_sign.py", SIGN_TEST)
        return block(
            "tests/test_names.py", "from names import name\n\n\ndef test_c2_plus():\n    assert name(5) == 'plus'\n"
        )

    replies = {"spec": [plan("It names it"), plan("It says zero, plus or minus")], "code": dev, "tests": tester}
    run = play(
        replies | {"review": lambda _: APPROVE}, LEAN + "  code: {candidates: 0}\n", "name signs", limits={"rounds": 1}
    )
    assert run.status == "accepted", run.result.reason
    assert "could not be built" in run.prompts("spec")[1]
    assert {"review[sign]", "review[names]", "integration"} <= {each.task for each in run.messages("submission")}
    assert json.loads((run.folder / "run.json").read_text())["files"].keys() >= {"sign.py", "names.py"}


def test_the_quick_crew_needs_two_calls(play):
    run = play({"code": [SIGN_CODE], "tests": [block("tests/test_sign.py", SIGN_TEST)]}, "quick", "a sign function")
    assert run.status == "accepted", run.result.reason


@pytest.mark.long
def test_a_package_is_installed_only_if_the_user_allows_it_and_a_refusal_sends_the_spec_back(
    play, tmp_path, monkeypatch
):
    with zipfile.ZipFile(tmp_path / "signum-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("signum.py", "def of(n):\n    return (n > 0) - (n < 0)\n")
        wheel.writestr("signum-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: signum\nVersion: 1.0\n")
        wheel.writestr("signum-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("signum-1.0.dist-info/RECORD", "")
    settings = {
        "PIP_NO_INDEX": "1",
        "PIP_FIND_LINKS": tmp_path,
        "PIP_CONFIG_FILE": os.devnull,
        "CREW_CACHE": tmp_path / "cache",
    }
    for name, value in settings.items():
        monkeypatch.setenv(name, str(value))
    replies = {
        "spec": [SIGN | {"packages": ["leftpad"]}, SIGN | {"packages": ["signum"]}],
        "code": [block("sign.py", "import signum\n\n\ndef sign(n: int) -> int:\n    return signum.of(n)\n")],
        "tests": [block("tests/test_sign.py", SIGN_TEST)],
        "review": [APPROVE],
    }
    run = play(replies, LEAN, "a sign function", ask=lambda question: "yes" if "signum" in question.text else "no")
    assert run.status == "accepted", run.result.reason
    assert "does not allow leftpad" in run.prompts("spec")[1]


def test_product_may_ask_the_user_and_have_the_spec_approved_before_any_code(play):
    answers = iter(["Zero is 0", "no say what zero gives", "yes"])
    replies = {
        "spec": [tool_call("ask_user", question="And zero?"), SIGN, SIGN | {"assumptions": ["sign(0) is 0"]}],
        "code": [SIGN_CODE],
        "tests": [block("tests/test_sign.py", SIGN_TEST)],
        "review": [APPROVE],
    }
    run = play(
        replies, LEAN + "  spec: {tools: [ask_user], approval: true}\n", "a sign function", ask=lambda _: next(answers)
    )
    assert run.status == "accepted", run.result.reason
    assert "Zero is 0" in run.prompts("spec")[1]
    assert "say what zero gives" in run.prompts("spec")[2]
    assert "sign(0) is 0" in run.prompts("code")[0]


def test_an_objection_must_cite_something_and_say_what_goes_wrong(play):
    quoted = {"objections": [{"cites": "C1", "claim": "It gives -1, 0 or 1."}]}
    reviews = [quoted, {"objections": [{"claim": "It is slow"}]}, APPROVE]
    replies = {
        "spec": [SIGN],
        "code": [SIGN_CODE],
        "tests": [block("tests/test_sign.py", SIGN_TEST)],
        "review": reviews,
    }
    run = play(replies, LEAN, "a sign function")
    assert run.status == "accepted"
    assert "only quotes the spec" in run.prompts("review")[1]
    assert "cites: Field required" in run.prompts("review")[2]
