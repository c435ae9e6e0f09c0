import asyncio
import json
from pathlib import Path

import pytest

from crewboard.evals.dispute_sets import DisputeSet, load_dispute_sets
from crewboard.evals.dispute_workspace import TESTS, DisputeWorkspace
from crewboard.evals.grading import tree_of
from crewboard.library.arbiters._weighing import answer
from crewboard.testing import ScriptedEndpoint
from crewboard.workspace import choose_sandbox, run_tests

DOCKET = {
    "task_id": "double",
    "spec": 'def double(n):\n    """Twice n.\n    >>> double(1)\n    2\n    """\n',
    "entry_point": "double",
    "witnesses": [
        "    return 0\n",
        "    return n + n\n",
        "    return (\n",
        "    return n << 1\n",
        "    return n * 2\n",
    ],
    "tests": ["assert double(0) == 0", "assert double(5) == 10", "assert double(("],
    "disputes": [
        {"code": "    return n + 1\n", "test": "assert double(5) == 10", "at_fault": "code"},
        {"code": "    return 2 * n\n", "test": "assert double(4) == 9", "at_fault": "test"},
        {"code": "    return n * n\n", "test": "assert double(4) == 9", "at_fault": "both"},
    ],
}


def written(dispute_set=DOCKET):
    Path("disputes.jsonl").write_text(json.dumps(dispute_set) + "\n")
    return "disputes.jsonl"


def test_recorded_disputes_are_scored_without_a_model(crew_eval):
    results = crew_eval("disputes", written(), "--json").json
    assert [one["ruled"] for one in results["rulings"]] == ["code", "test", "both"]
    assert [(results[name]["count"], results[name]["of"]) for name in ("two_way", "three_way")] == [(2, 2), (3, 3)]
    assert results["usage"]["calls"] == 0


def test_the_labels_change_the_score_and_never_the_rulings(crew_eval):
    relabelled = DOCKET | {"disputes": [one | {"at_fault": "test"} for one in DOCKET["disputes"]]}
    results = crew_eval("disputes", written(relabelled), "--json").json
    assert [one["ruled"] for one in results["rulings"]] == ["code", "test", "both"]
    assert results["three_way"]["count"] == 1


def test_no_more_witnesses_are_heard_than_asked_for(crew_eval):
    results = crew_eval("disputes", written(), "--witnesses", 1, "--json").json
    assert {one["witnesses"] for one in results["rulings"]} == {1}


def test_any_arbiter_can_be_scored(crew_eval):
    done = crew_eval("disputes", written(), "--arbiter", "blame-code")
    assert done.code == 0 and "blame-code on 3 disputes" in done.out and "1/3 33.3%" in done.out


def test_live_witnesses_see_only_the_spec_and_are_paid_for_once(crew_eval):
    def witness(request):
        return f"```python\ndef double(n):\n    return n * 2 + 0 * {request.body['seed']}\n```"

    agrees = {"expected": "twice n", "test_is": "wrong", "at_fault": "objection", "reason": "it is not twice n"}
    with ScriptedEndpoint({"code": witness, "arbiter": lambda _: agrees}) as endpoint:
        command = ["disputes", written(), "--live", "--model", endpoint.model, "--base-url", endpoint.url, "--json"]
        first, second = crew_eval(*command).json, crew_eval(*command).json
    assert first == second and first["three_way"]["count"] == 3
    witnesses = [request.text for request in endpoint.requests if request.task == "code"]
    assert len(endpoint.requests) == first["usage"]["calls"] and 0 < len(witnesses) <= 5
    assert not any("assert" in text or "n + 1" in text for text in witnesses)


@pytest.mark.parametrize(
    ("changes", "flags", "said"),
    [
        ({}, ["--arbiter", "judge"], "--live"),
        ({}, ["--arbiter", "human"], "cannot be scored"),
        ({}, ["--arbiter", "nobody"], "nobody"),
        ({}, ["--model", "m"], "--live"),
        ({"disputes": []}, [], "no disputes"),
        ({"disputes": [{"code": "", "test": "assert (", "at_fault": "code"}]}, [], "disputes.jsonl:1"),
        ({"witnesses": [{"replace": "x", "by": "y"}]}, [], "exactly once"),
    ],
)
def test_bad_usage_is_explained(crew_eval, changes, flags, said):
    done = crew_eval("disputes", written(DOCKET | changes), *flags)
    assert done.code == 2 and said in done.err


def test_a_batch_says_what_pytest_would_and_survives_bad_programs():
    bodies = ["return n + 1", "return [n]", "raise KeyError(n)", "import os; os._exit(0)", "while n == 5: print(n)"]
    dispute_set = DisputeSet.model_validate(DOCKET | {"witnesses": [f"    {body}\n" for body in bodies]})

    async def run():
        workspace = DisputeWorkspace(dispute_set, await choose_sandbox(), 5, None)
        await workspace.prepare()
        trees = [workspace.files | {"solution.py": dispute_set.program(one)} for one in dispute_set.witnesses]
        batched = [await workspace.test(files, [TESTS], 30) for files in trees]
        return batched, [await workspace.test(files | {"other": ""}, [TESTS], 30) for files in trees[1:3]]

    def answers(ran):
        return {case.id: answer(case.message)[:3] for case in ran.cases}

    batched, real = asyncio.run(run())
    assert [answers(ran) for ran in batched[1:3]] == [answers(ran) for ran in real]
    assert [len(ran.failures) for ran in batched] == [3] * 5


def test_the_stateful_labels_are_what_the_reference_solutions_show():
    disputes = [
        (dispute_set, dispute) for dispute_set in load_dispute_sets("stateful") for dispute in dispute_set.disputes
    ]
    files = {}
    for number, (dispute_set, dispute) in enumerate(disputes):
        for side, program in (("reference", dispute_set.reference), ("code", dispute_set.program(dispute.code))):
            files[f"{side}{number}.py"] = program
            files[f"test_{side}{number}.py"] = f"from {side}{number} import *\n{dispute_set.setup}\n{dispute.test}"

    async def run():
        return await run_tests(await choose_sandbox(), tree)

    with tree_of(files) as tree:
        did = {case.id.partition(".")[0]: answer(case.message)[:3] for case in asyncio.run(run()).cases}
    assert len(disputes) == 20 and len(did) == 40
    for number, (_, dispute) in enumerate(disputes):
        right, code, passing = did[f"test_reference{number}"], did[f"test_code{number}"], answer("")[:3]
        assert code != passing
        assert dispute.at_fault == ("code" if right == passing else "test" if right == code else "both")
