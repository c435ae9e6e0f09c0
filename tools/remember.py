"""Adding to long-term memory."""

from typing import Annotated

from pydantic import StringConstraints

from crewboard import Context, tool


@tool(group="memory")
def remember(
    text: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000)], context: Context
) -> str:
    """Keep one self-contained fact for later runs, when the user asks you to. Not for your own notes or for secrets."""
    context.note(text, remember=True)
    return "Noted. It is kept when the run ends, unless long-term memory is off."
