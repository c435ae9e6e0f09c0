"""What an agent is told between its steps: the user's messages, and the answers that others were given."""

import re
from collections.abc import Iterator

from ..board.messages import ARBITER, RUNNER, Answer, Question, UserMessage
from .audience import addressees, hears_answer, hears_message, sees_asker
from .context import TaskContext
from .graph import Job, closure

_LEFT_OUT = "[code left out]"
_FENCED = re.compile(r"(`{3,}|~{3,}).*?(?:\1|\Z)", re.DOTALL)
_CODE_SPAN = re.compile(r"`([^`\n]*\s[^`\n]*)`")
# A shorter line, such as `return None`, is as likely to be a part of the question itself.
_SHORTEST_QUOTE = 16


def news_for(context: TaskContext) -> dict[str, str]:
    """Return, by key, all that bears on this context's work. The arbiter hears everything."""
    told = sorted([*_from_the_user(context), *_answers(context)])
    return {key: text for _, key, text in told}


def _from_the_user(context: TaskContext) -> Iterator[tuple[int, str, str]]:
    run, job, is_arbiter = context.current_run, context.job, context.author == ARBITER
    for message in list(run.board.all(UserMessage)):
        if is_arbiter or hears_message(job, message, run.graph, run.state):
            is_own = not is_arbiter and job in addressees(message, run.graph, run.state)
            lead = "The user says" if is_own or not message.to else f"The user told {message.to}"
            text = f"# {lead}, during the run\nWhere this differs from the request or the spec, it holds.\n\n"
            yield message.id, message.key, text + message.text


def _answers(context: TaskContext) -> Iterator[tuple[int, str, str]]:
    """An approval or a choice settles one action, and says nothing of the work."""
    run, job, is_arbiter = context.current_run, context.job, context.author == ARBITER
    for answer in list(run.board.all(Answer)):
        question = run.board[answer.reply_to or 0]
        if not isinstance(question, Question) or question.choices or answer.author == RUNNER or not answer.text:
            continue
        is_from_this_turn = question.key.startswith(f"{context.key}/")
        if not is_from_this_turn and (is_arbiter or hears_answer(job, question, run.graph)):
            is_blind = not (is_arbiter or sees_asker(job, question, run.graph))
            asked, said = ((is_blind and each.blind_text) or each.text for each in (question, answer))
            text = f"# A question from {question.author}\n{asked}\n\nThe answer of {answer.author}:\n{said}"
            yield answer.id, question.key, text


def blind_texts(asker: TaskContext, addressee: Job | None, question: str, answer: str = "") -> tuple[str, str]:
    """Return a question and its answer without what they quote of the asker's work. One that quotes none is empty.

    The tester may be told both, and must not learn of the change by them.
    """
    run = asker.current_run
    shared = run.outputs(closure(run.graph, filter(None, [addressee.name if addressee else None, run.crew.authority])))
    shared.pop(asker.task, None)
    common, seen = run.tree(shared), asker.files.tree
    changed = [path for path, hashed in seen.hashes.items() if hashed != common.hashes.get(path)]
    known = "\n".join([asker.request, *(each.text for each in shared.values()), *map(common.text_or_empty, changed)])
    work = "\n".join([*map(seen.text_or_empty, changed), *(block[0] for block in _FENCED.finditer(question))])

    def blinded(text: str) -> str:
        pieces = {line.strip() for line in work.splitlines()} | set(_CODE_SPAN.findall(text))
        quotes = [each for each in pieces if len(each) >= _SHORTEST_QUOTE and each in text and each in work]
        for quote in sorted((each for each in quotes if each not in known), key=lambda each: (-len(each), each)):
            text = text.replace(quote, _LEFT_OUT)
        return text

    asked, said = blinded(_FENCED.sub(_LEFT_OUT, question)), blinded(answer)
    return asked * (asked != question), said * (said != answer)
