"""What a run takes over from the one that it revises."""

from ..board import Board, Journal
from ..board.messages import RULED, Dispute, EarlierResult, Objection, Ruling, Submission, ToolCall, UserMessage
from ..board.views import ending
from ..workspace import Tree

_LONGEST_HISTORY = 12_000
_LONGEST_RESULT, _MOST_RESULTS = 8000, 30
# What these say is about files or a turn that have moved on since, or is on the board anyway.
_NOT_KEPT = (
    *("read_file", "list_files", "search_files", "write_file", "edit_file", "delete_file", "move_file", "run_checks"),
    *("shell", "slots", "open_tools", "read_more", "load_skill", "remember", "search_memory", "ask_agent", "blocked"),
)


def files_left_by(parent: Board, journal: Journal) -> Tree:
    started, ended = parent.started, ending(parent)
    assert ended is not None
    made = {} if ended.result is not None else ended.files
    hashes = {path: hashed for path, hashed in {**started.base, **made}.items() if path not in ended.deleted}
    journal.put(map(parent.journal.get, set(hashes.values())))
    return Tree(journal, hashes, started.modes)


def history_of(parent: Board) -> str:
    """Say what was asked and what came of it, oldest first. A long history loses its beginning."""
    started, ended = parent.started, ending(parent)
    assert ended is not None
    parts = [started.history, f"The user asked: {started.request}"]
    parts += [f"The user added: {message.text}" for message in parent.all(UserMessage)]
    agreed = [each.text for each in parent.all(Submission) if each.task == started.crew.get("authority")]
    parts += agreed[-1:]
    for ruling in parent.all(Ruling):
        dispute = parent[ruling.reply_to or 0]
        objection = parent[dispute.reply_to or 0]
        if ruling.at_fault and isinstance(dispute, Dispute) and isinstance(objection, Objection):
            parts.append(f"This objection {RULED[ruling.at_fault]}: {objection.claim[:300]}")
    parts.append(f"The answer was: {ended.result}" if ended.result is not None else f"That run was {ended.status}.")
    return "\n\n".join(filter(None, parts))[-_LONGEST_HISTORY:]


def tool_results_of(parent: Board) -> tuple[EarlierResult, ...]:
    """Return the latest results that each task had from its tools, in that run and in those before it."""
    results = list(parent.started.earlier_results)
    for call in parent.all(ToolCall):
        if call.ok and call.result and call.tool not in _NOT_KEPT:
            text = call.result[:_LONGEST_RESULT] + " [cut]" * (len(call.result) > _LONGEST_RESULT)
            results.append(EarlierResult(task=call.task, tool=call.tool, arguments=call.arguments, result=text))
    by_task: dict[str, list[EarlierResult]] = {}
    for result in results:
        others = [
            each
            for each in by_task.get(result.task, ())
            if (each.tool, each.arguments) != (result.tool, result.arguments)
        ]
        by_task[result.task] = [*others, result][-_MOST_RESULTS:]
    return tuple(result for own in by_task.values() for result in own)
