"""Working memory."""

from crewboard import Mistake, tool

MOST_SLOTS = 20
MOST_CHARACTERS = 4000


@tool(group="slots")
def slots(name: str = "", value: str | None = None, *, held: dict[str, str] | None = None) -> str:
    """Keep a short fact or plan under a name, safe from the shortening of a long conversation. Not for file contents.

    Give `name` and `value` to write, an empty `value` to clear, `name` alone to read, or nothing to read all.
    """
    held = {} if held is None else held  # In a run, the turn supplies it.
    if value is None:
        if name and name not in held:
            raise Mistake(f"there is no slot {name!r}. Your slots: {', '.join(held) or 'none'}.")
        return held[name] if name else "\n".join(f"{key}: {text}" for key, text in held.items()) or "No slots yet."
    if not name:
        raise Mistake("give the slot a name.")
    if not value:
        held.pop(name, None)
        return f"Cleared {name}."
    after = held | {name: value}
    if len(after) > MOST_SLOTS or sum(len(key) + len(text) for key, text in after.items()) > MOST_CHARACTERS:
        raise Mistake(f"there is room for {MOST_SLOTS} slots and {MOST_CHARACTERS} characters. Shorten or clear one.")
    held[name] = value
    return f"Kept {name}."
