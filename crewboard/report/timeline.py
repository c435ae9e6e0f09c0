"""The board as data for the page's timeline."""

import json
from collections.abc import Iterator
from typing import Any

from pydantic_core import to_json

from ..board import Board
from ..board import messages as m
from .activity import Activity
from .headlines import headline
from .words import plain

HUES = 5
GROUPS = {
    "work": ("submission", "failure"),
    "checks": ("check",),
    "disputes": ("objection", "response", "dispute", "evidence", "ruling"),
    "questions": ("question", "answer", "say", "read"),
    "notices": ("started", "opened", "notice", "ended"),
    "calls": ("call",),
    "tools": ("tool",),
    "working": ("working",),
}
_GROUP_OF = {kind: group for group, kinds in GROUPS.items() for kind in kinds}


def timeline(board: Board, after: int = 0) -> dict[str, Any]:
    """Describe the messages past `after`. Each text is stored once, and a prompt names the one that it continues."""
    texts: dict[str, int] = {}
    references: dict[tuple[str, str], tuple[str, int]] = {}
    entries = []

    def refer(part: tuple[str, str]) -> tuple[str, int]:
        if part not in references:
            references[part] = plain(part[0]), texts.setdefault(part[1], len(texts))
        return references[part]

    activity = Activity()
    for message in board.messages:
        activity.take(message)
        if message.id <= after:
            continue
        said, continued = headline(message), board.prompts.continued.get(message.id)
        own = (
            message.model_copy(update={"prompt": message.prompt[continued[1] :]})
            if continued and isinstance(message, m.ModelCall)
            else message
        )
        entries.append(
            {
                "id": message.id,
                "at": round(activity.elapsed, 2),
                "took": round(getattr(message, "seconds", 0), 2),
                "who": plain(message.author),
                "task": plain(message.task),
                "group": _GROUP_OF[message.kind],
                "verb": said.verb,
                "text": said.text,
                "tone": said.tone,
                "links": _links(message),
                "parts": [refer(part) for part in parts(own) if part[1]],
                "continues": continued,
            }
        )
    return {
        "lanes": [[plain(name), hue] for name, hue in lane_hues(activity).items()],
        "entries": entries,
        "texts": [plain(board.masks.hide(text)) for text in texts],
    }


def lane_hues(activity: Activity) -> dict[str, str]:
    """Map each lane, in order, to its colour's CSS class. The runner and the user come last, in grey."""
    agents = [name for name in activity.lanes if name not in (m.RUNNER, m.USER)]
    others = [name for name in (m.RUNNER, m.USER) if name in activity.lanes]
    return {name: f"hue-{number % HUES}" for number, name in enumerate(agents)} | dict.fromkeys(others, "hue-grey")


def _links(message: m.Message) -> list[int]:
    linked = (message.reply_to, *getattr(message, "answers", ()), *getattr(message, "cites", ()))
    return [number for number in dict.fromkeys(linked) if number]


def parts(message: m.Message) -> Iterator[tuple[str, str]]:
    """Yield all that a message holds, as labelled texts. Some may be empty."""
    match message:
        case m.Started():
            yield "request", message.request
            yield "inputs", _pretty(message.inputs)
            yield "history", message.history
        case m.Opened():
            yield "settings", _pretty({key: value for key, value in message.settings.items() if value is not None})
            yield "limits", _pretty(message.limits)
        case m.Submission():
            yield "text", message.text or _pretty(message.data)
            yield "files", "\n".join(path if kept else f"{path} (deleted)" for path, kept in message.files.items())
            yield "notes", "\n".join(message.notes)
        case m.CheckResult():
            yield "summary", message.summary
            yield from (("finding", finding.message) for finding in message.findings)
            yield "tests", "\n".join(f"{case.outcome:<8}{case.id}" for case in message.tests)
        case m.Objection():
            yield from (("claim", message.claim), ("about", message.subject), ("test", message.test))
        case m.Failure() | m.Response() | m.Ruling():
            yield "reason", message.reason
        case m.Evidence() | m.Notice():
            yield from (("text", message.text), ("data", _pretty(message.data)))
        case m.Question():
            yield from (("question", message.text), ("choices", "\n".join(message.choices)))
        case m.Answer():
            yield from (("choice", message.choice or ""), ("answer", message.text))
        case m.UserMessage() | m.Read():
            yield "text", message.text
        case m.ModelCall():
            yield from ((f"prompt: {said.get('role', '')}", _chat_text(said) or "(empty)") for said in message.prompt)
            yield "tools offered", ", ".join(message.tools)
            yield "reasoning", str(message.reply.get("reasoning_content") or message.reply.get("reasoning") or "")
            yield "reply, cut short" if message.finish == "length" else "reply", _chat_text(message.reply) or "(empty)"
        case m.ToolCall():
            for name, value in message.arguments.items():
                yield name, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            yield "result" if message.ok else "error", message.result or ""
        case m.Ended():
            yield from (("reason", message.reason), ("hint", message.hint), ("result", message.result or ""))


def _chat_text(said: dict[str, Any]) -> str:
    """Return a chat message as text. It is as an endpoint sent it, so no shape can be taken for granted."""
    content, calls = said.get("content") or "", said.get("tool_calls") or []
    lines = [content if isinstance(content, str) else _pretty(content)]
    for call in calls if isinstance(calls, list) else [calls]:
        function = call.get("function") if isinstance(call, dict) else None
        named = isinstance(function, dict) and f"→ {function.get('name')}({function.get('arguments') or ''})"
        lines.append(named or _pretty(call))
    return "\n".join(filter(None, lines))


def _pretty(value: Any) -> str:
    return to_json(value, indent=2).decode() if value else ""
