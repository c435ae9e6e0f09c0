import pytest

from crewboard import UsageError
from crewboard.definition import fill, needed_inputs, require_inputs

CREW = """
    inputs: {tone: dry}
    agents: {a: {role: "{field} expert"}, idle: {role: "{unused}"}}
    tasks:
      plan:
        agent: a
        description: |
          Plan {request} in a {tone} tone, as {"k": 1}.
          It is about {topic}.
        schema: {type: object}
        checks: [{run: "python -c 'print(f\\"{x}\\")'"}]
      part: {agent: a, for_each: plan.parts, description: "{item} {item.name} {plan.goal}", when: deep and repo}
"""


def test_only_known_names_are_filled_and_only_once():
    values = {"a": "{b} \\1", "b": "B", "item.name": "N", "主题": "蜜蜂", "my-key": "K"}
    text = '{a} {"a": 1} { a } {c} {{b}} {item.name} {主题} {my-key} {'
    assert fill(text, values) == '{b} \\1 {"a": 1} { a } {c} {B} N 蜜蜂 K {'


def test_a_crew_needs_the_names_that_it_uses_and_has_no_default_for(load):
    assert list(needed_inputs(load(CREW))) == ["request", "topic", "deep", "field"]


def test_each_missing_input_is_reported_with_its_line(load):
    with pytest.raises(UsageError) as caught:
        require_inputs(load(CREW), {"request": " ", "topik": "bees", "deep": "no", "field": ""})
    assert caught.value.message.splitlines()[1:] == [
        "  crew.yaml:7: task `plan` uses {request}, but no request was given",
        "  crew.yaml:8: task `plan` uses {topic}, but the input `topic` is missing; did you mean it by `topik`?",
    ]
    assert "--input topic=..." in caught.value.hint


def test_a_misspelt_input_is_not_passed_over_for_the_default_but_any_other_spare_one_is(load):
    crew = load("inputs: {audience: adults}\ntasks: {t: {agent: writer, description: 'For {audience}'}}")
    require_inputs(crew, {"year": "2026", "audit": "no"})
    require_inputs(crew, {"audience": "children", "audiences": "both"})
    with pytest.raises(UsageError, match="no input `audiance`; did you mean `audience`"):
        require_inputs(crew, {"audiance": "children"})
