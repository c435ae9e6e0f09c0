"""What an agent is told between its steps: the user's messages, and the answers that others were given."""

import re
from collections.abc import Iterator
from functools import partial

from ..board.messages import ARBITER, Answer, Question, Submission, ToolCall, UserMessage
from ..workspace import Tree
from .audience import addressees, hears_answer, hears_message, sees_asker
from .context import TaskContext
from .state import is_news

_LEFT_OUT = "[code left out]"
_FENCED = re.compile(r"(`{3,}|~{3,}).*?(?:\1|\Z)", re.DOTALL)
_CODE_SPAN = re.compile(r"`([^`\n]*\s[^`\n]*)`")
# A shorter line, such as `return None`, is as likely to be a part of the question itself.
_SHORTEST_QUOTE = 16


def news_for(context: TaskContext, *, is_blind: bool = False) -> dict[str, str]:
    """Return, by key, the messages and answers that bear on this context's work. The arbiter hears everything.

    One that `is_blind` is shown no more of its own task's files than the context holds, as it is answering another.
    """
    told = sorted([*_from_the_user(context), *_answers(context, is_blind)])
    return {key: text for _, key, text in told}


def _from_the_user(context: TaskContext) -> Iterator[tuple[int, str, str]]:
    run, job, is_arbiter = context.current_run, context.job, context.author == ARBITER
    for message in list(run.board.all(UserMessage)):
        if is_arbiter or hears_message(job, message, run.graph, run.state):
            is_own = not is_arbiter and job in addressees(message, run.graph, run.state)
            lead = "The user says" if is_own or not message.to else f"The user told {message.to}"
            text = f"# {lead}, during the run\nWhere this differs from the request or the spec, it holds.\n\n"
            yield message.id, message.key, text + message.text


def _answers(context: TaskContext, is_blind: bool) -> Iterator[tuple[int, str, str]]:
    run, job, is_arbiter = context.current_run, context.job, context.author == ARBITER
    for answer in list(run.board.all(Answer)):
        question = run.board[answer.reply_to or 0]
        if not (isinstance(question, Question) and is_news(question, answer)):
            continue
        is_from_this_turn = question.key.startswith(f"{context.key}/")
        if not is_from_this_turn and (is_arbiter or hears_answer(job, question, run.graph)):
            sees = not is_blind and (is_arbiter or sees_asker(job, question, run.graph))
            blinded = partial(_without_hidden_work, context, question, answer)
            asked, said = (question.text, answer.text) if sees else run.once(("blind", context.key, answer.id), blinded)
            text = f"# A question from {question.author}\n{asked}\n\nThe answer of {answer.author}:\n{said}"
            yield answer.id, question.key, text


def _without_hidden_work(reader: TaskContext, question: Question, answer: Answer) -> tuple[str, str]:
    """Return a question and its answer without what they quote of files that this reader may not see."""
    run, seen = reader.current_run, reader.files.tree
    earlier = run.board.messages[: answer.id]
    written = [
        each.files if isinstance(each, Submission) else each.writes
        for each in earlier
        if isinstance(each, Submission | ToolCall)
    ]
    hidden = {
        (path, hashed)
        for files in written
        for path, hashed in files.items()
        if hashed and hashed != seen.hashes.get(path)
    }
    texts = [Tree(run.board.journal, {path: hashed}).text_or_empty(path) for path, hashed in hidden]
    work = "\n".join([*texts, *(block[0] for block in _FENCED.finditer(question.text))])
    own = [seen.text_or_empty(path) for path, _ in hidden if path in seen]
    known = "\n".join([reader.request, *(each.text for each in reader.outputs.values() if not each.files), *own])

    def blinded(text: str) -> str:
        pieces = {line.strip() for line in work.splitlines()} | set(_CODE_SPAN.findall(text))
        quotes = [each for each in pieces if len(each) >= _SHORTEST_QUOTE and each in text and each in work]
        for quote in sorted((each for each in quotes if each not in known), key=lambda each: (-len(each), each)):
            text = text.replace(quote, _LEFT_OUT)
        return text

    asked = blinded(_FENCED.sub(_LEFT_OUT, question.text))
    # The code in the answer to a question about code is most likely that code, corrected.
    return asked, blinded(answer.text if asked == question.text else _FENCED.sub(_LEFT_OUT, answer.text))
