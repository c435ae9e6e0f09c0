"""A small shop project, and what a capable model might answer when asked to change it."""

import subprocess

from software_script import APPROVE, block

from crewboard.testing import tool_call

CART = "def total(xs):\n    return sum(xs)\n"
CART_TEST = "from cart import total\n\n\ndef test_total():\n    assert total([1, 2]) == 3\n"
SHOP = {"cart.py": CART, "tests/test_cart.py": CART_TEST}
MEAN = "\n\ndef mean(xs):\n    return sum(xs) / len(xs)\n"
MEAN_TEST = "from cart import mean\n\n\ndef test_mean():\n    assert mean([1, 3]) == 2\n"
SPEC = {"goal": "Add mean to the cart", "files": ["cart.py"], "criteria": [{"text": "mean([1, 3]) is 2"}]}
CONTEST = {"stance": "contest", "reason": "It is right as it is"}
# The software crew without what makes a run slow: mutants, fresh candidates and witnesses.
LEAN = """
use: software
arbiter: judge
tasks:
  code: {candidates: 0}
  tests:
    checks:
      - parses
      - tests-mean-something
      - covers-criteria
      - fails-on-skeleton
      - {use: test-suite, against: code, alone: true}
      - {use: keeps-expected-data, against: code, alone: true}
      - {use: lint, against: code, alone: true}
"""


def make_repo(folder, files):
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content if isinstance(content, bytes) else content.encode())
    for command in ("init -q", "add -A", "-c user.name=A -c user.email=a@example.org commit -qm First"):
        subprocess.run(["git", *command.split()], cwd=folder, check=True)
    return folder


def writes(files, **submitted):
    """One reply that writes the files, or with None removes them, and submits."""
    calls = [
        tool_call("delete_file", path=path) if text is None else tool_call("write_file", path=path, content=text)
        for path, text in files.items()
    ]
    return [*calls, tool_call("submit", **submitted)]


def adds_mean(**changes):
    code, tests = block("cart.py", CART + MEAN), block("tests/test_mean.py", MEAN_TEST)
    return {"spec": [SPEC], "code": [code], "tests": [tests], "review": [APPROVE]} | changes


def rules(at_fault):
    return [{"at_fault": at_fault, "reason": "So the evidence shows"}]


def attention(run, kind):
    return [point["text"] for point in run.result.summary["attention"] if point["kind"] == kind]


def findings(run, check):
    return " ".join(
        each.message for result in run.messages("check") if result.check == check for each in result.findings
    )


def criteria(run):
    return {each["id"]: each["state"] for each in run.result.summary["criteria"]}
