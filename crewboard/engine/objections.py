"""Raising objections: which are new, which have come back and go to the arbiter, and which are already ruled out."""

import re
from collections.abc import Iterable
from typing import Literal

from ..board import digest
from ..board.messages import CheckResult, Dispute, Objection, Posted, Submission
from .graph import REVIEW_TEST, Job
from .run import Run
from .state import State, content, failure_key

_WORDS = re.compile(r"[a-z0-9_]+|[^\W_]")
_SAME_CLAIM = 0.8
EXPERIMENT = "\nThe reviewer's "
"""In a claim, this leads from the reviewer's words to what its test or command showed."""


def from_findings(run: Run, job: Job, result: CheckResult) -> list[Posted]:
    """Turn a check's findings into objections, to be posted right after its result."""
    state, target = run.state, result.to or job.name
    if not result.passed and (not result.to or any(finding.own for finding in result.findings)):
        return []
    objections = {}
    for finding in result.findings:
        key = finding.key or digest(finding.message)
        objection = Objection(
            task=job.name,
            to=job.name if finding.own else target,
            claim=finding.message,
            key=key,
            submission=result.basis[job.name if finding.own else target],
            source="opinion" if finding.waivable else "check",
            subject=finding.subject,
            regression=finding.regression,
        )
        if result.check.startswith(REVIEW_TEST):
            first = next(each for each in state.objections[target] if each.key == key and each.is_backed)
            objection = first.model_copy(update={"submission": objection.submission})
        objections[key] = objection
    return lodge(state, objections.values())


def contest_of(result: CheckResult) -> Objection:
    """Turn the failure of a task's own check into the objection that the task contests."""
    return Objection(
        task=result.task,
        to=result.task,
        reply_to=result.id,
        claim=f"The check {result.check} fails. " + "\n".join(finding.message for finding in result.findings),
        key=failure_key(result.check, result.findings),
        submission=result.basis[result.task],
        source="check",
        subject=result.findings[0].subject,
    )


def lodge(state: State, objections: Iterable[Objection]) -> list[Posted]:
    """Prepare objections to be posted as replies to the message just before them.

    One that returns after a revision is followed by its dispute. One that was overruled is dropped, unless it comes
    from a failed check.
    """
    messages: list[Posted] = []
    for objection in objections:
        objection = objection.model_copy(update={"id": 0, "reply_to": -1 - len(messages)})
        ruling = state.ruling_on(objection)
        if ruling and ruling.at_fault == "objection" and objection.source != "check":
            continue
        messages.append(objection)
        earlier = [each for each in state.objections.get(objection.to, ()) if each.key == objection.key]
        if objection.blocking and not ruling and any(state.answered(each.to, each) for each in earlier):
            messages.append(dispute(objection, "repeated"))
    return messages


def dispute(objection: Objection, cause: Literal["contested", "repeated", "undone"]) -> Dispute:
    """Make the dispute about an objection. If that is not yet posted, it must come right before the dispute."""
    return Dispute(task=objection.to, to=objection.task, reply_to=objection.id or -1, cause=cause)


def reopened_by(state: State, revision: Submission) -> list[Posted]:
    """Reopen the objections that were conceded on an older version, if this revision restores that version."""
    *older, latest = state.submissions.get(revision.task) or [revision]
    if content(latest) == content(revision):
        return []
    restored = {version.id for version in older if content(version) == content(revision)}
    conceded = {
        objection.key: objection
        for objection in state.objections.get(revision.task, ())
        # The runner will raise a check's objections again by itself.
        if objection.submission in restored and objection.source == "review" and not objection.is_backed
        if state.answered(revision.task, objection) and not state.fell(objection)
    }
    messages: list[Posted] = []
    for objection in conceded.values():
        again = objection.model_copy(update={"id": 0, "reply_to": None})
        ruling = state.ruling_on(again)
        if not ruling:
            messages += [again, dispute(again, "undone")]
        elif ruling.at_fault != "objection":
            messages.append(again)
    return messages


def claim_key(state: State, target: str, claim: str) -> str:
    """Return the key of an earlier objection that says the same in nearly the same words, or else a new one."""
    words = set(_WORDS.findall(claim.lower()))
    for earlier in state.objections.get(target, ()):
        theirs = set(_WORDS.findall(earlier.claim.partition(EXPERIMENT)[0].lower()))
        differing = words ^ theirs
        if any(word == "not" or any(map(str.isdigit, word)) for word in differing):
            continue
        if earlier.source == "review" and len(words & theirs) >= _SAME_CLAIM * len(words | theirs):
            return earlier.key
    return digest(claim)[:8]
