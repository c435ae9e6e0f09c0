"""Adding to long-term memory."""

from typing import Annotated

from pydantic import Field, StringConstraints

from crewboard import Context, tool


@tool(group="memory")
def remember(
    text: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000)],
    context: Context,
    days: Annotated[float | None, Field(gt=0, le=36500, description="If it holds only for so long")] = None,
) -> str:
    """Keep one self-contained fact for later runs, when the user asks you to. Not for your own notes or for secrets."""
    context.note(text, remember=True, seconds=days and days * 86400)
    return "Noted. It is kept when the run ends, unless long-term memory is off."
