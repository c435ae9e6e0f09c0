"""The scripted endpoint, as the stock `openai` client sees it."""

import openai
import pytest

from crewboard.testing import Completion, Fault, Hangup, ScriptedEndpoint, tool_call


def ask(endpoint, task, **options):
    with openai.OpenAI(base_url=endpoint.url, api_key="none", max_retries=0) as client:
        messages, headers = [{"role": "user", "content": "hello"}], {"X-Crew-Task": task} if task else {}
        reply = client.chat.completions.create(
            model=endpoint.model, messages=messages, extra_headers=headers, **options
        )
        return list(reply) if options.get("stream") else reply.choices[0]


def test_each_task_follows_its_own_script_and_a_probe_uses_none():
    script = {"code": ["one", [tool_call("a", name="x"), tool_call("b")]], "review": [{"ok": 1}], "*": lambda r: r.task}
    with ScriptedEndpoint(script) as endpoint:
        texts = [ask(endpoint, task).message.content for task in ("review", None, "code", "other")]
        calls = ask(endpoint, "code").message.tool_calls
    assert texts == ['{"ok": 1}', "ok", "one", "other"]
    assert [(call.function.name, call.function.arguments) for call in calls] == [("a", '{"name": "x"}'), ("b", "{}")]
    assert [request.task for request in endpoint.requests] == ["review", "code", "other", "code"]
    assert endpoint.requests[0].text == "hello"


def test_it_streams_when_asked():
    with ScriptedEndpoint({"code": [Completion("long " * 200, finish="length", usage=(3, 4))]}) as endpoint:
        *chunks, last = ask(endpoint, "code", stream=True)
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == "long " * 200
    assert (chunks[-1].choices[0].finish_reason, last.usage.total_tokens) == ("length", 7)


def test_it_fails_as_scripted():
    with ScriptedEndpoint({"code": [Fault(429), Hangup()]}, tools=False) as endpoint:
        with pytest.raises(openai.BadRequestError, match="does not support tools"):
            ask(endpoint, "code", tools=[{"type": "function", "function": {"name": "a"}}])
        for error in (openai.RateLimitError, openai.APIConnectionError):
            with pytest.raises(error):
                ask(endpoint, "code")
    assert (len(endpoint.refused), len(endpoint.requests)) == (1, 2)


def test_an_unused_step_fails_unless_allowed():
    with ScriptedEndpoint({"code": ["a"]}, strict=False):
        pass
    with pytest.raises(AssertionError, match="never used"), ScriptedEndpoint({"code": ["a"]}):
        pass


@pytest.mark.parametrize(("steps", "error"), [([], AssertionError), (lambda _: 1 / 0, ZeroDivisionError)])
def test_an_extra_call_or_a_failing_script_fails_the_block(steps, error):
    with pytest.raises(error), ScriptedEndpoint({"code": steps}, strict=False) as endpoint:
        ask(endpoint, "code")
