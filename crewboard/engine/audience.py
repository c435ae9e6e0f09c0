"""These functions decide which jobs are told of a user's message or of an answered question."""

from ..board.messages import USER, Question, UserMessage
from .graph import Graph, Job, closure
from .state import State, content


def addressees(message: UserMessage, graph: Graph, state: State) -> list[Job]:
    """List the jobs that must heed a message. If those that it names turn out to have no work, that is all of them."""
    staffed = [job for job in graph.values() if job.task.agent]
    named = [job for job in staffed if message.to in (job.name, job.task.name, job.task.agent)]

    def may_have_work(job: Job) -> bool:
        return not job.skipped or any(not (graph[name].skipped or state.current(name)) for name in job.context)

    return [job for job in (named if any(map(may_have_work, named)) else staffed) if not job.skipped]


def hears_message(job: Job, message: UserMessage, graph: Graph, state: State) -> bool:
    """Tell whether a job is shown a user's message.

    A reviewer hears what was said to those whom it reviews, or it would fault them for heeding it.
    """
    return any(each.name in (job.name, *job.reviews) for each in addressees(message, graph, state))


def hears_answer(job: Job, question: Question, graph: Graph) -> bool:
    """Tell whether a job is shown the answer to a question.

    An answer bears on both parties, on all that builds on the asker, and on what else rests on the answerer.
    """
    if sees_asker(job, question, graph) or job.name == question.to:
        return True
    asker = graph.get(question.task)
    is_same_part = asker is None or asker.item is None or job.item in (None, asker.item)
    return is_same_part and (question.to == USER or question.to in closure(graph, [job.name]))


def sees_asker(job: Job, question: Question, graph: Graph) -> bool:
    return question.task in closure(graph, [job.name])


def unread_messages(job: Job, graph: Graph, state: State) -> list[UserMessage]:
    """List the user's messages that are for this job, and that its current work was done without."""
    current = state.current(job.name)
    unread = [message for message in state.said if not (current and message.key in current.read)]
    return [message for message in unread if job in addressees(message, graph, state)]


def has_unread_answer(job: Job, graph: Graph, state: State) -> bool:
    """Tell whether the authority has clarified something to the other side of a check, such as code against tests.

    It counts once the asker has changed its work. So what follows does not depend on who was quicker, and two who
    only go on asking do not hand each other turns for ever.
    """
    if not (job.task.agent and (current := state.current(job.name))):
        return False
    for question, answer in state.clarifications:
        asker, versions = graph.get(question.task), state.submissions.get(question.task, [])
        before = next((each for each in reversed(versions) if each.id < answer.id), None)
        has_changed = any(each.id > answer.id and content(each) != content(before) for each in versions)
        if asker and asker is not job and has_changed and question.key not in current.read:
            pairs = {(each.name, check.against) for each in (job, asker) for check in each.checks}
            if pairs & {(job.name, asker.name), (asker.name, job.name)} and hears_answer(job, question, graph):
                return True
    return False
