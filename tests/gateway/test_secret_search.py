from dataclasses import replace

import pytest

pytestmark = pytest.mark.anyio
SECRET = "a-value-that-turns-out-secret"


def said(*texts):
    return [{"role": "user", "content": text} for text in texts]


@pytest.mark.parametrize("kind", ["key", "token"])
async def test_a_secret_that_is_learned_later_is_hidden_in_the_older_messages_too(rig, kind):
    endpoint = rig.serve(["one", "two", "three"])
    gateway, board = await rig.open(endpoint)
    history = said(f"it says {SECRET}", "go on", "and on")
    await gateway.complete(replace(rig.call(), messages=history[:1]))
    (board.hide if kind == "key" else board.masks.add)([SECRET])
    for length in (2, 3):
        await gateway.complete(replace(rig.call(), messages=history[:length]))
    assert [SECRET in request.text for request in endpoint.requests] == [True, False, False]


@pytest.mark.parametrize("texts", [("first", "second", SECRET), (SECRET, "second", "third"), (SECRET,)])
async def test_a_secret_is_hidden_whether_a_history_grew_or_was_rewritten(rig, texts):
    endpoint = rig.serve(["one", "two"])
    gateway, board = await rig.open(endpoint)
    board.hide([SECRET])
    for messages in (said("first", "second"), said(*texts)):
        await gateway.complete(replace(rig.call(), messages=messages))
    assert "[redacted]" in endpoint.requests[1].text and SECRET not in endpoint.requests[1].text
    assert SECRET not in "".join(board.journal.entries())
