"""Questions on the board: to the user, or from one agent to another."""

import threading

from ..board.messages import USER, Answer, Posted, Question
from ..board.views import waiting_questions
from ..errors import Mistake, Pause, UsageError
from .context import TaskContext
from .decisions import approval_key
from .graph import Job
from .run import Run
from .turns import answer_colleague

# There is one terminal, however many agents and runs want it.
_TERMINAL = threading.Lock()


def read_answer(question: Question, said: str) -> Answer:
    """Turn the user's words into an answer.

    an answer. Where there are choices, the first word picks one and the rest is the reason.
    """
    choice, text = None, said.strip()
    if question.choices:
        first, _, text = text.partition(" ")
        word = first.lower().rstrip(":,.")
        matches = [each for each in question.choices if each.lower() == word] or [
            each for each in question.choices if word and each.lower().startswith(word)
        ]
        if len(matches) != 1:
            raise UsageError(
                f"{first!r} is not one of the choices", f"start with one of: {', '.join(question.choices)}"
            )
        choice = matches[0]
    elif not (text or question.optional):
        raise UsageError("the answer is empty")
    return Answer(author=USER, to=question.task, reply_to=question.id, text=text.strip(), choice=choice)


def put_question(
    context: TaskContext, key: str, text: str, to: str, choices: tuple[str, ...], optional: bool = False
) -> Answer:
    """Post a question and return its answer. A resumed run reuses the question, and its answer if there is one."""
    run, board = context.current_run, context.current_run.board
    addressee = None if to == USER else _addressee(context, to)
    asked = {each.id: each for each in board.all(Question) if each.key == key}
    if answer := next((each for each in board.all(Answer) if each.reply_to in asked), None):
        return answer
    standing = [each for each in asked.values() if addressee or each in waiting_questions(board)]
    question = next(iter(standing), None) or board.post(
        Question(
            author=context.author,
            task=context.task,
            to=addressee.name if addressee else USER,
            key=key,
            text=text,
            choices=choices,
            optional=optional,
        )
    )
    if addressee is None:
        return board.post(_ask_user(run, question))

    said = answer_colleague(context, addressee, question)
    author = addressee.task.agent or ""
    return board.post(Answer(author=author, task=addressee.name, to=context.task, reply_to=question.id, text=said))


def seek_approval(run: Run, job: Job) -> list[Posted]:
    context = TaskContext(run, job, [job.name], key=f"{job.name}/approval")
    output = context.outputs[job.name]
    shown = [f"--- {path}\n{context.read(path)}" for path in context.paths(job.name)] or [output.text]
    put_question(context, approval_key(output), "\n\n".join([f"Approve {job.name}?", *shown]), USER, ("yes", "no"))
    return []


def _addressee(context: TaskContext, name: str) -> Job:
    others = [
        job
        for job in context.current_run.graph.values()
        if job.task.agent and not job.skipped and job.name != context.task
    ]
    for job in others:
        if name.lower() in (job.name.lower(), str(job.task.agent).lower()):
            return job
    raise Mistake(f"There is no {name!r} to ask. Ask one of: {', '.join(job.name for job in others) or 'nobody'}.")


def _ask_user(run: Run, question: Question) -> Answer:
    if run.recorded:
        asked = {each.id for each in run.recorded.all(Question) if each.key == question.key}
        for answer in run.recorded.all(Answer):
            if answer.reply_to in asked:
                return answer.model_copy(update={"reply_to": question.id})
    if run.ask is None and question.optional:
        return Answer(to=question.task, reply_to=question.id, text="")
    if run.ask is None:
        command = "crew approve" if question.choices == ("yes", "no") else 'crew answer "..."'
        raise Pause(f"waiting for you: {question.text.splitlines()[0]}", f"`{command}` goes on")
    with _TERMINAL:
        return read_answer(question, run.ask(question))
