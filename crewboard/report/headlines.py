"""Sums up any message in one line, for the terminal and the timeline alike."""

import json
from dataclasses import dataclass
from typing import Any, Literal, assert_never

from ..board import messages as m
from .words import FAULTS, counted, duration, one_line, rounded

Tone = Literal["good", "bad", "warn", "quiet", "plain"]


@dataclass(frozen=True)
class Headline:
    verb: str
    text: str
    tone: Tone


def headline(message: m.Message, width: int = 200) -> Headline:
    verb, text, tone = _parts(message)
    return Headline(one_line(verb, 24), one_line(text, width), tone)


def _parts(message: m.Message) -> tuple[str, str, Tone]:
    match message:
        case m.Started():
            return "started", message.request or message.run, "plain"
        case m.Opened():
            return "opened", f"{message.settings.get('model') or 'no model yet'}, sandbox {message.sandbox}", "quiet"
        case m.Working():
            return "began", _doing(message), "quiet"
        case m.Submission():
            changes = ", ".join(path if content else f"{path} (deleted)" for path, content in message.files.items())
            gist = changes or _first_line(message)
            return (
                "revised" if message.round else "submitted",
                "; ".join([f"{message.task}: {gist}", *message.notes]),
                "plain",
            )
        case m.Failure():
            return "failed", f"{message.task}: {message.reason}", "bad"
        case m.CheckResult():
            gist = message.summary or (message.findings[0].message if message.findings else "")
            name = f"{message.check} ({'final' if message.final else message.to or message.task})"
            text = f"{name}: {gist}" if gist else name
            if message.not_run:
                return "not run", f"{name}: {message.not_run}", "plain"
            return ("passed", text, "good") if message.passed else ("failed", text, "bad")
        case m.Objection():
            text = f"{message.to}: {message.claim}"
            return ("objects", f"to {text}", "warn") if message.blocking else ("advises", text, "plain")
        case m.Response():
            reason = message.reason or "for the change's author" * (message.author == m.RUNNER)
            return f"{message.stance}s", reason, "warn" if message.stance == "contest" else "plain"
        case m.Dispute():
            return (
                "dispute",
                f"{message.to or 'an objection'} against {message.task} goes to the arbiter ({message.cause})",
                "warn",
            )
        case m.Evidence():
            return "evidence", message.text, "plain"
        case m.Ruling():
            return "rules", f"{FAULTS[message.at_fault]}: {message.reason}", "warn" if message.at_fault else "bad"
        case m.Question():
            opening = message.text.strip().partition("\n\n")[0]
            return "asks", f"{message.to}: {opening}", "warn" if message.to == m.USER else "plain"
        case m.Answer():
            return "answers", message.text or message.choice or "nothing, so the agent decides", "plain"
        case m.UserMessage():
            return "says", f"to {message.to}: {message.text}" if message.to else message.text, "warn"
        case m.Read(key=""):
            return "takes up", "what you said: work that was done without it is done again", "plain"
        case m.Read():
            subjects = [line[2:] for line in message.text.splitlines() if line.startswith("# ")]
            return "reads", "; ".join(subjects[: len(message.news)]), "quiet"
        case m.Notice():
            return ("warning", message.text, "warn") if message.warning else ("note", message.text, "plain")
        case m.ModelCall():
            used = message.usage
            spent = f"{rounded(used.prompt_tokens)} in, {rounded(used.completion_tokens)} out"
            aside = " (fresh attempt)" if "/attempt" in message.key else ""
            return "model", f"{spent}, {duration(message.seconds)}, {message.model}{aside}", "quiet"
        case m.ToolCall():
            text = f"{message.tool} {_subject(message.arguments)}"
            return ("refused", text, "bad") if message.refused else ("tool", text, "quiet")
        case m.Ended():
            tones: dict[str, Tone] = {"accepted": "good", "unproven": "warn", "paused": "warn"}
            return message.status, message.reason, tones.get(message.status, "bad")
    assert_never(message)


def _doing(message: m.Working) -> str:
    """Say what an agent began, and on which task. The first release stored "works", which names no task."""
    doing = "at work" if message.doing == "works" else message.doing
    return doing if message.task in doing else f"{doing}, on {message.task}"


def _first_line(output: m.Submission) -> str:
    data = output.data or {}
    if isinstance(objections := data.get("objections"), list):
        return counted(len(objections), "objection") if objections else "no objections"
    if isinstance(goal := data.get("goal"), str):
        return goal
    if data and output.text.lstrip().startswith("{"):
        return json.dumps(data, ensure_ascii=False)
    lines = (line.strip("# ") for line in output.text.splitlines())
    return next((line for line in lines if line and not line.startswith("```")), "done")


def _subject(arguments: dict[str, Any]) -> str:
    return one_line(str(arguments.get("path") or next(iter(arguments.values()), "")), 80)


def without_bulk(message: m.Message) -> dict[str, Any]:
    """Return a message as JSON, without a call's prompt or a start's crew and file list."""
    return message.model_dump(mode="json", exclude={"prompt", "crew", "base", "modes"})
