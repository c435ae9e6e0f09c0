"""Questions, put on the board."""

from crewboard import Context, Mistake, tool


@tool(group="board")
def ask_agent(context: Context, to: str, question: str) -> str:
    """Ask the agent of another task what your brief does not tell you."""
    if to == "user":
        raise Mistake("The user cannot be asked with this tool. State an assumption instead.")
    return context.question(question, to=to).text


@tool(group="board")
def blocked(context: Context, reason: str) -> str:
    """Stop the run for the user, only if nobody in the crew can mend what keeps you from your task."""
    answer = context.question(f"`{context.task}` is blocked: {reason}\nWhat should it do?")
    return f"The user says: {answer.text}"


@tool(group="board")
def ask_user(context: Context, question: str) -> str:
    """Ask the user, and wait. Only where a wrong guess would waste the work; else state an assumption."""
    return context.question(question).text


@tool(group="board")
def ask_user_once(context: Context, question: str) -> str:
    """Ask the user, only if the request can be read in ways that lead to different work, and no default is safe.

    You have one call, so number all your questions in it, each with what you would assume.
    """
    asked = [each for each in context.board() if each.kind == "question" and each.task == context.task]
    if any(each.optional and each.text != question for each in asked):
        raise Mistake("You have had your round of questions. State an assumption instead.")
    return context.question(question, optional=True).text or "The user leaves it to you. State your assumptions."
